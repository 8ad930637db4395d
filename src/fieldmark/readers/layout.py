"""From a sheet's rows to its table, without the comments and notes around the data."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from fieldmark.errors import InputError, warn
from fieldmark.readers.heading import HEAD_ROWS, Heading, Row, find_heading, is_comment
from fieldmark.tables.cells import as_text, tidy
from fieldmark.tables.headers import names_a_role
from fieldmark.tables.limits import MOST_CLASSES, check_size
from fieldmark.tables.summary_rows import statistic
from fieldmark.tables.table import Column, Table, no_rows, typed_cells

_FOOTNOTE = re.compile(
    r"(?:sources?|notes?|key|legend|n)\s*[:=].*|[*\u2020\u00a9].*|\(\d+ rows\)", re.I | re.DOTALL
)


def sheet_table(sheet: Iterable[tuple[int, Row]], source: str, *, of_classes: bool = False) -> Table:
    """The table among some rows, each of which comes with its number in `source`."""
    rows: dict[int, Row] = {}
    for line, row in sheet:
        if not is_blank(row):
            rows[line] = row
        if of_classes and len(rows) > MOST_CLASSES + HEAD_ROWS:
            check_size(source, rows=len(rows))
    if not rows:
        raise no_rows(source)
    check_size(source, columns=max(map(len, rows.values())))
    head = list(itertools.islice(rows.values(), HEAD_ROWS))
    heading = find_heading(head)
    header = head[heading.start - 1] if heading.written else ()
    lines = [n for n in list(rows)[heading.start :] if not is_comment(rows[n]) and rows[n] != header]
    while len(lines) > 1 and _is_note(rows[lines[-1]], after_gap=lines[-1] > lines[-2] + 1):
        logging.getLogger("fieldmark").info(f"Row {lines.pop()} of {source} is a note, not data.")
    if not lines:
        raise no_rows(source)
    body, numbers = [rows[line] for line in lines], np.array(lines)
    check_size(source, cells=len(body) * len(heading.names))
    names, units = _fitted(heading, len(header), body, numbers, source)
    columns = [
        Column(name, typed_cells(cells), source, numbers, unit)
        for name, unit, cells in zip(names, units, itertools.zip_longest(*body, fillvalue=""), strict=False)
    ]
    filled = [column for column in columns if (column.name and header) or any(column.texts)]
    if not filled:
        raise no_rows(source)
    needed = max((i + 1 for i, name in enumerate(heading.names) if name), default=len(names))
    if short := [n for n in lines if 1 < len(rows[n]) < needed and not statistic(as_text(rows[n][0]))]:
        warn(
            f"{len(short)} of the rows in {source}, first row {short[0]}, have too few cells. "
            "Their last columns count as blank: check that no separator is missing."
        )
    return Table(filled, headed=bool(header))


def is_blank(row: Row) -> bool:
    return not any(not isinstance(cell, str) or cell.strip(" \t\r\n\xa0\0\x1a,;") for cell in row)


def _is_note(row: Row, *, after_gap: bool) -> bool:
    cells = list(filter(None, tidy(map(as_text, row))))
    return len(cells) == 1 and bool(_FOOTNOTE.fullmatch(cells[0]) or (after_gap and cells[0].count(" ") > 4))


def _fitted(
    heading: Heading, header_width: int, body: list[Row], lines: np.ndarray, source: str
) -> tuple[list[str], list[str]]:
    """Names and units for the body's columns, unless a row is longer than the header."""
    names, units = heading.names, heading.units
    widths = Counter(map(len, body))
    # R writes no name above the row names.
    one_over = set(widths) == {header_width + 1} and len(body) > 1 and all(row[-1] for row in body[:3])
    if header_width and one_over and (body[0][0] in ("0", "1") or not names_a_role(names[0])):
        return ["", *names], ["", *units]
    width = header_width or widths.most_common(1)[0][0]
    if long := [i for i, row in enumerate(body) if len(row) > width and not is_blank(row[width:])]:
        raise InputError(
            f"Row {lines[long[0]]} of {source} has {len(body[long[0]])} cells, where the table has "
            f"{width} columns. Put quotes around cells that hold the separator, such as decimal commas."
        )
    spare = [""] * (width - len(names))
    return [*names, *spare], [*units, *spare]
