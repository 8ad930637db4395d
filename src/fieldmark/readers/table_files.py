"""Any file that holds a table."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from fieldmark.errors import InputError
from fieldmark.readers.delimited import read_delimited
from fieldmark.readers.files import StrPath, existing, reading
from fieldmark.readers.json_tables import read_json
from fieldmark.readers.workbooks import read_sheets
from fieldmark.tables.headers import names_a_role
from fieldmark.tables.limits import check_size
from fieldmark.tables.naming import best_match
from fieldmark.tables.table import Table, frame_table

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_JSON = (".json", ".jsonl", ".ndjson")
_TEXT = (".csv", ".tsv", ".tab", ".txt", ".psv", ".lst")
_KINDS = "CSV, TSV, XLSX, ODS, Parquet or JSON"


def is_table(source: StrPath) -> bool:
    return _suffix(_sheet_of(source)[0]) in (*_WORKBOOKS, *_PARQUET, *_JSON, *_TEXT)


def table_path(source: StrPath) -> Path:
    """The file itself, without a `#sheet`."""
    return existing(_sheet_of(source)[0])


def read_table(
    source: StrPath, encoding: str, *, of_classes: bool = False, known: Sequence[str] = ()
) -> Table:
    """`book.xlsx#Traits` names a sheet; otherwise it is the one with most of the `known` class names."""
    path, sheet = table_path(source), _sheet_of(source)[1]
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a table in {_KINDS}.")
    with reading(path, "a table", f"Save it again as {_KINDS}."):
        with path.open("rb") as file:
            start = file.read(4)
        if start == b"PAR1" or _suffix(path) in _PARQUET:
            return _read_parquet(path, of_classes)
        if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return _likeliest(read_sheets(path, sheet, of_classes=of_classes), known)
        if _suffix(path) == ".mat":
            raise InputError(f"{path} is a MATLAB file, not a table. Give its xlsa17 folder as DATA instead.")
        if _suffix(path) in _JSON:
            return read_json(path, encoding, by_line=_suffix(path) != ".json")
        return read_delimited(path, encoding, of_classes=of_classes)


def _suffix(path: StrPath) -> str:
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def _sheet_of(source: StrPath) -> tuple[StrPath, str | None]:
    book, _, sheet = os.fspath(source).rpartition("#")
    return (book, sheet) if book.lower().endswith(_WORKBOOKS) and Path(book).is_file() else (source, None)


def _likeliest(tables: list[Table], known: Sequence[str]) -> Table:
    if len(tables) == 1:
        return tables[0]

    def merit(table: Table) -> tuple[int, bool, int]:
        titled = any(
            map(names_a_role, table.names[:1] + [n for n in table.names if n.lower() != "description"])
        )
        return best_match(table, known)[0], titled, len(table) * len(table.columns)

    best = max(tables, key=merit)
    logging.getLogger("fieldmark").info(
        f"Reading the sheet {best.source}. Name another after the # to use that."
    )
    return best


def _read_parquet(path: Path, of_classes: bool) -> Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        shape = file.metadata
        check_size(path, columns=shape.num_columns)
        if of_classes:
            groups = [shape.row_group(number) for number in range(shape.num_row_groups)]
            check_size(path, rows=shape.num_rows, unpacked=sum(group.total_byte_size for group in groups))
            # On a damaged footer `column` aborts the process. This raises instead, and keeps no values.
            file.scan_contents()
            cells = sum(group.column(i).num_values for group in groups for i in range(shape.num_columns))
            check_size(path, cells=cells)
        return frame_table(file.read().to_pandas(), str(path))
