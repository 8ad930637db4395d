"""A quick look through a zipped workbook before it is parsed.

One stray cell far from the table makes a sheet huge, and the parser ends the process if memory runs out.
The size that a sheet states is no guide: it counts cells that are only formatted, and some programs omit it.
"""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from fieldmark.tables.limits import check_size

_REFERENCE = re.compile(rb" r=.([A-Za-z]+)(\d+)")
_ROWS_REPEATED = re.compile(rb"[^>]*number-rows-repeated=.(\d+)")
_COLUMNS_REPEATED = re.compile(rb"number-columns-repeated=.(\d+)")
_SPAN = re.compile(rb"number-rows-spanned=.(\d+)")
_WIDE_SPAN = re.compile(rb"number-columns-spanned=.(?![01]\D)")

# The row and column of a merged range's first and last cells.
Merge = tuple[tuple[int, int], tuple[int, int]]


def scan_workbook(path: Path) -> dict[int, list[Merge]]:
    """Refuse a workbook past the limits. Returns the merges on each ODS sheet, which the parser lacks."""
    merges: dict[int, list[Merge]] = {}
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".bin", ".rels"))]
        check_size(path, unpacked=sum(part.file_size for part in parts))
        # Reading each part to its end also proves the size that the archive states.
        for part in parts:
            with archive.open(part) as file:
                if part.filename == "content.xml":
                    merges = _scan_ods(file, path)
                else:
                    _scan_xlsx(file, path)
    return merges


def _scan_xlsx(file: IO[bytes], path: Path) -> None:
    height = width = 0
    for row in _split(file, b"row>"):
        last_value = max(row.rfind(b"v>"), row.rfind(b"is>"), 0)
        if (start := row.rfind(b" r=", 0, last_value)) >= 0 and (cell := _REFERENCE.match(row, start)):
            column = sum(letter % 32 * 26**place for place, letter in enumerate(cell[1][:-9:-1]))
            height, width = max(height, int(cell[2])), max(width, column)
    check_size(path, cells=height * width)


def _scan_ods(file: IO[bytes], path: Path) -> dict[int, list[Merge]]:
    merges = defaultdict(list)
    sheet, above, height, width, earlier = -1, 0, 0, 0, 0
    for row in _split(file, b"<table:table-row"):
        # Otherwise it is a group of rows, or the start of the file.
        if row[:1] in b"/> \t\r\n":
            for span in _SPAN.finditer(row):
                end = row.find(b">", span.end())
                if not _WIDE_SPAN.search(row, row.rfind(b"<", 0, end), end):
                    column = _ods_width(row, end) - 1
                    merges[sheet].append(((above, column), (above + int(span[1]) - 1, column)))
            above += int(repeated[1]) if (repeated := _ROWS_REPEATED.match(row)) else 1
            if (last_value := row.rfind(b"office:value-type")) >= 0:
                height, width = above, max(width, _ods_width(row, row.find(b">", last_value)))
                check_size(path, cells=earlier + height * width)
        if opened := row.count(b"<table:table "):
            sheet, above, height, width, earlier = sheet + opened, 0, 0, 0, earlier + height * width
    return merges


def _ods_width(row: bytes, end: int) -> int:
    written = row.count(b"<table:table-cell", 0, end) + row.count(b"<table:covered-table-cell", 0, end)
    return written + sum(max(int(count) - 1, 0) for count in _COLUMNS_REPEATED.findall(row, 0, end))


def _split(file: IO[bytes], mark: bytes) -> Iterator[bytes]:
    rest = b""
    while chunk := file.read(max(2**20, len(rest))):
        *whole, rest = (rest + chunk).split(mark)
        yield from whole
    yield rest
