"""CSV and its kin."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.errors import InputError
from fieldmark.readers.files import check_extent, text_lines
from fieldmark.readers.folders import is_photo
from fieldmark.readers.heading import HEAD_ROWS, Row, find_heading
from fieldmark.readers.layout import is_blank, sheet_table
from fieldmark.tables.cells import tidy
from fieldmark.tables.headers import header_words, is_identifier, names_a_role
from fieldmark.tables.limits import MOST_BYTES, MOST_COLUMNS, check_size
from fieldmark.tables.quantities import marks_shown
from fieldmark.tables.table import Column, Table

_SEPARATORS = "\t;,|"
_ONE_COLUMN = "\x1e"
_LARGE_FILE = 4 * 2**20
_LONGEST_LINE = 16 * 2**20
_STATED_SEPARATOR = re.compile(r'"?sep=([^"\n])"?\s*', re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r" *-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?|NA|\?|")


def read_delimited(path: Path, encoding: str, *, of_classes: bool) -> Table:
    # The limit is process-wide, and only ever raised: a description can be of any length.
    csv.field_size_limit(max(csv.field_size_limit(), MOST_BYTES))
    first_lines = list(itertools.islice(text_lines(path, encoding, _LONGEST_LINE), 4 * HEAD_ROWS))
    separator = _separator(first_lines)
    check_size(path, columns=max((len(row) for row in _head(first_lines, separator)), default=0))
    if of_classes:
        check_extent(path, separator)
    if path.stat().st_size > _LARGE_FILE and (table := _read_regular(path, encoding, separator, first_lines)):
        return table
    if not of_classes:
        check_extent(path, separator)
    rows = _rows(text_lines(path, encoding, _LONGEST_LINE), separator, path)
    table = sheet_table(rows, str(path), of_classes=of_classes)
    # Semicolons are what a spreadsheet writes where the comma is the decimal mark.
    return table.with_decimal(".,") if separator == ";" else table


def _head(lines: Iterable[str], separator: str) -> list[list[str]]:
    return list(itertools.islice(itertools.filterfalse(is_blank, _reader(lines, separator)), HEAD_ROWS))


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(lines: list[str]) -> str:
    """The one that splits a header out, and most rows into equally many cells."""
    if lines and (stated := _STATED_SEPARATOR.fullmatch(lines[0])):
        return stated[1]

    def merit(separator: str) -> tuple[bool, float]:
        rows = [row for row in _head(lines, separator) if len(row) > 1 or row[0][:1] not in "#`"]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        titled = any(1 < len(row) <= MOST_COLUMNS and any(map(names_a_role, row)) for row in rows[:20])
        return titled, max(widths.values(), default=0) / max(len(rows), 1)

    lines = lines[: max(20, 2**20 // max(map(len, lines), default=1))]
    merits = {
        separator: merit(separator) for separator in _SEPARATORS if any(separator in line for line in lines)
    }
    best = max(merits, key=merits.__getitem__, default="")
    if best and (merits[best][0] or merits[best][1] > 0.6):
        return best
    spaced = _head((line.strip() for line in lines), " ")
    if len(spaced) > 1 and merit(" ")[1] > 0.6:
        numbers = sum(_PLAIN_NUMBER.fullmatch(cell) is not None for cell in spaced[-1])
        if (
            numbers > 1
            or is_photo(spaced[-1][0])
            or (numbers and len(spaced[0]) > 1 and any(map(names_a_role, spaced[0])))
        ):
            return " "
    return _ONE_COLUMN


def _rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[tuple[int, Row]]:
    """Numbered rows. A stray quote is let pass, unless it swallows the lines below."""
    taken: list[str] = []

    def noted() -> Iterator[str]:
        # A quote that the last line leaves open swallows one more.
        for line in itertools.chain(lines, "\n"):
            taken.append(line.strip(" \n") + "\n" if separator == " " else line)
            yield taken[-1]

    reader = _reader(noted(), separator)
    for number, row in enumerate(reader, 1):
        try:
            if len(taken) > 1:
                next(_reader(taken, separator, strict=True))
        except csv.Error as error:
            raise InputError(
                f'The quotes (") from line {reader.line_num - len(taken) + 1} of {path} on do not pair up. '
                'Close the quote, or double it ("") inside a quoted cell.'
            ) from error
        if number > 1 or not _STATED_SEPARATOR.fullmatch(taken[0]):
            yield number, row
        taken.clear()


def _read_regular(path: Path, encoding: str, separator: str, first_lines: list[str]) -> Table | None:
    """A large file with nothing unusual in it, read with typed columns. None if it turns out otherwise."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    head = _head(first_lines, separator)[:20]
    if len(head) < 3 or separator not in _SEPARATORS or any(len(row) != len(head[0]) for row in head):
        return None
    heading = find_heading(head)
    marks = marks_shown("\n".join(cell for row in head for cell in row if len(cell) < 25))
    if heading.start != 1 or not heading.written or separator not in first_lines[0] or len(marks) > 1:
        return None
    decimal = min(marks, default=".")
    # Codes that name a row, such as 007, must stay text.
    numeric = [
        all(_PLAIN_NUMBER.fullmatch(cell.replace(decimal, ".")) for cell in cells)
        and (2 < i < len(heading.names) - 1 or any(decimal in cell for cell in cells))
        and not (names_a_role(name) or is_identifier(header_words(name)))
        for i, (name, *cells) in enumerate(zip(heading.names, *head[1:], strict=True))
    ]
    types = {str(i): pa.float64() if is_numeric else pa.string() for i, is_numeric in enumerate(numeric)}
    try:
        arrow = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(
                column_names=[*types], skip_rows_after_names=1, encoding=encoding, block_size=2**24
            ),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=types, null_values=["", "NA", "?"], decimal_point=decimal),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.arange(2, len(arrow) + 2)
    columns = [
        Column(name, np.array(cells) if is_numeric else tidy(cells.to_pylist()), str(path), lines)
        for name, is_numeric, cells in zip(heading.names, numeric, arrow.columns, strict=True)
    ]
    table = Table([column for column in columns if column.name or any(column.texts)])
    return None if _is_irregular(table) else table.with_decimal("".join(marks))


def _is_irregular(table: Table) -> bool:
    """Whether there are blank rows, comments, repeated headers or stray quotes."""
    texts = [column for column in table.columns if isinstance(column.cells, list)]
    header = tuple(column.name for column in texts)
    rows = zip(*(column.texts for column in texts), strict=True)
    return any(not any(row) or row[0].startswith("#") or row == header for row in rows) or any(
        mark in "".join(column.texts) for column in texts for mark in '"\n'
    )
