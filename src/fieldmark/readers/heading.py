"""Find a sheet's header: below any titles, in one row or two, and with or without a row of units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldmark.names import name_key, repeated
from fieldmark.readers.folders import is_photo
from fieldmark.tables.cells import as_text, is_unknown
from fieldmark.tables.headers import names_a_role
from fieldmark.tables.quantities import is_number
from fieldmark.tables.table import header_names
from fieldmark.tables.units import is_unit

HEAD_ROWS = 80
_RULE_OR_COMMENT = re.compile(r"#[# ].*|#|```\w*|:?-{3,}:?", re.DOTALL)

Row = Sequence[Any]


@dataclass(frozen=True)
class Heading:
    """Column names, made up unless `written`; their units; and the index of the first row of data."""

    names: list[str]
    units: list[str]
    start: int
    written: bool = True


def find_heading(head: Sequence[Row]) -> Heading:
    """`head` is a sheet's first rows that are not blank."""
    width = max(map(len, head))
    rows = [[*header_names(map(as_text, row)), *[""] * (width - len(row))] for row in head]
    first = _header_row(rows)
    top, body = rows[first], rows[first + 1 :]
    numeric = _numeric_columns(body)
    if _is_data(top, body, numeric):
        return Heading([f"column {i + 1}" for i in range(width)], [""] * width, first, written=False)
    if first and (not all(top) or _has_repeats(top)) and sum(map(bool, rows[first - 1])) > 1:
        top = _under(rows[first - 1], top, blanks_only=not _has_repeats(top))
    units, start = [""] * width, first + 1
    for row in body[:2]:
        if len(body) > 1 and _holds_units(row, top, numeric):
            units = [
                cell.strip("()[]") if is_unit(cell) and i in numeric else "" for i, cell in enumerate(row)
            ]
        elif len(body) > 1 and _continues_header(row, top, numeric):
            top = _under(top, row, blanks_only=False)
        else:
            break
        start += 1
    return Heading(top, units, start)


def is_comment(row: Row) -> bool:
    first = row[0] or (row[1] if len(row) > 1 else "")
    if not isinstance(first, str) or not _RULE_OR_COMMENT.fullmatch(first.strip()):
        return False
    return all(not cell or _RULE_OR_COMMENT.fullmatch(as_text(cell).strip()) for cell in row)


def _header_row(rows: list[list[str]]) -> int:
    """The first row that spans the table, or a slightly later one that is more like a header."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled[len(filled) // 2 :])[len(filled) // 4]
    titled = [any(map(names_a_role, row)) for row in rows]
    spanning = (
        i
        for i, row in enumerate(rows)
        if not is_comment(row)
        and (2 * filled[i] > usual or (titled[i] and filled[i] > 1 and i + 1 < len(rows)))
    )
    best = next(spanning, 0)
    numeric = _numeric_columns(rows[best + 1 :])
    for i in range(best + 1, min(best + 20, len(rows) - 1)):
        row = rows[i]
        if any(map(is_photo, rows[i - 1])) or (
            filled[i] >= usual and _has_numbers(row, numeric) and not titled[i]
        ):
            break
        once = titled[i] and not any(
            names_a_role(cell) and name_key(cell) == name_key(other[column])
            for column, cell in enumerate(row)
            for other in (rows[i + 1 :] if names_a_role(cell) else ())
        )
        wider = filled[i] > filled[best] + (not rows[best][0]) or _has_repeats(rows[best])
        wordy = bool(numeric) and all(not is_unknown(row[c]) and not is_number(row[c]) for c in numeric)
        if titled[best]:
            better = once and wider and not _has_numbers(row, numeric)
        else:
            level = filled[i] == filled[best] and not _has_numbers(row, numeric) and _is_surely_header(row)
            better = (once and (wider or level)) or (wordy and wider and not _holds_units(row, row, numeric))
        best = i if better else best
    return best


def _is_surely_header(row: list[str]) -> bool:
    """One word such as `label` or `photo` is not enough, as a class can be called that too."""
    roles = [name_key(cell) for cell in row if names_a_role(cell)]
    return len(roles) > 1 or any(re.search("class|species|taxon|path|name", role) for role in roles)


def _numeric_columns(body: list[list[str]]) -> set[int]:
    """Judged on the later rows, as the first few may still belong to the header."""
    sample = body[min(2, len(body) // 2) :][-6:]
    columns = ([cell for cell in column if not is_unknown(cell)] for column in zip(*sample, strict=True))
    return {i for i, cells in enumerate(columns) if 2 * sum(map(_looks_numeric, cells)) > len(cells)}


def _looks_numeric(cell: str) -> bool:
    return cell.lstrip("-+.")[:1].isdigit() and (
        cell.lstrip("-").replace(".", "").isdigit() or is_number(cell)
    )


def _has_numbers(row: list[str], numeric: set[int]) -> bool:
    return any(_looks_numeric(row[column]) for column in numeric)


def _has_repeats(row: list[str]) -> bool:
    return any(repeated(row))


def _is_data(top: list[str], body: list[list[str]], numeric: set[int]) -> bool:
    if any(map(is_photo, top)):
        return True
    if any(map(names_a_role, top)):
        return False
    if all(sum(map(bool, row)) <= 1 for row in (top, *body)):
        return True
    if not numeric or not all(_looks_numeric(top[column]) for column in numeric):
        return False
    # Positions, years and wavelengths are numbers too, but they rise steadily.
    numbers = [top[column] for column in sorted(numeric)]
    steps = np.diff([float(cell) for cell in numbers if re.fullmatch(r"\d+(?:\.\d+)?", cell)])
    return not (
        len(steps) == len(numbers) - 1 > 0
        and (steps > 0).all()
        and (len(steps) > 5 or ((steps == 1).all() and numbers[0].isdigit()))
    )


def _holds_units(row: list[str], top: list[str], numeric: set[int]) -> bool:
    said = [row[column] for column in numeric if not is_unknown(row[column])]
    rest = [cell for column, cell in enumerate(row) if column not in numeric and cell.strip("-\u2013")]
    if any(re.fullmatch(r"-?[\d.,]+", cell) for cell in said):
        return False
    if any(name_key(cell).strip("()[]:") in ("unit", "units") for cell in rest):
        return True
    if said and all(map(is_unit, said)):
        return all(is_unit(cell) or cell[0] in "([" for cell in rest)
    # Other words pass for units only in a row that names no class, under a header that is whole.
    return (
        bool(numeric)
        and not rest
        and not _is_partial(top, numeric)
        and not all(map(_looks_numeric, said or [""]))
    )


def _is_partial(top: list[str], numeric: set[int]) -> bool:
    return _has_repeats(top) or any(not top[column] for column in numeric if column)


def _continues_header(row: list[str], top: list[str], numeric: set[int]) -> bool:
    if not any(a and b for a, b in zip(top, row, strict=True)):
        return not _has_numbers(row, numeric) and any(map(names_a_role, row))
    said = [row[column] for column in numeric if not is_unknown(row[column])]
    return _is_partial(top, numeric) and bool(said) and not _has_numbers(row, numeric)


def _under(groups: list[str], names: list[str], *, blanks_only: bool) -> list[str]:
    """Names from two rows. A group's name spans the blanks to its right, as a merged cell does."""
    if blanks_only:
        return [
            name or (group if names_a_role(group) else "") for group, name in zip(groups, names, strict=True)
        ]
    spans = list(groups)
    for i in range(1, len(spans)):
        spans[i] = spans[i] or spans[i - 1]
    return [
        group if not name else name if names_a_role(name) or name == span else f"{span} {name}".strip()
        for group, span, name in zip(groups, spans, names, strict=True)
    ]
