"""A column of numbers: which decimal mark and unit its cells share, and which cells are in doubt."""

import math
import re
from collections import Counter

import numpy as np

from fieldmark.errors import InputError, warn
from fieldmark.tables.quantities import AMBIGUOUS, Quantity, marks_shown, quantity, read_number
from fieldmark.tables.table import Column, Table
from fieldmark.tables.units import convert, dimension, split_unit, symbol

_BLANKS = frozenset(["", "?", "-", "NA", "N/A", "n/a", "na", "null", "#N/A"])


def with_decimal_mark(table: Table) -> Table:
    """Tell each column which decimal mark the table uses, for cells that do not show it themselves."""
    votes: Counter[str] = Counter()
    for column in table.columns:
        if isinstance(column.cells, list):
            sample = [
                cell for cell in column.cells[:200] if len(cell) < 25 and cell.lstrip("-")[:1].isdigit()
            ]
            votes.update(marks_shown("\n".join(sample)))
    # One column of version numbers or stray cells does not outvote the rest.
    marks = [mark for mark, count in votes.items() if 4 * count >= 3 * votes.total()]
    return table.with_decimal(marks[0]) if marks else table


def plain_numbers(column: Column) -> np.ndarray | None:
    """The quick way, for a column of nothing but finite numbers and blanks."""
    cells = column.cells
    if isinstance(cells, list):
        joined = "\n".join(cells)
        written = [mark for mark in ".," if mark in joined]
        if "_" in joined or len(written) == 2 or not any(digit in joined for digit in "0123456789"):
            return None
        if written and written[0] not in (marks_shown(joined) or column.decimal or _guess(joined)):
            return None
        if written == [","]:
            cells = joined.replace(",", ".").split("\n")
    try:
        numbers = np.array(cells, dtype=float)
    except ValueError:
        try:
            numbers = np.array(["nan" if cell in _BLANKS else cell for cell in cells], dtype=float)
        except ValueError:
            return None
    return numbers if len(numbers) == len(column.cells) and not np.isinf(numbers).any() else None


def read_numbers(
    column: Column, unit: str = "", plain: np.ndarray | None = None
) -> tuple[np.ndarray, str, np.ndarray]:
    """The values, their unit, and the rows that could not be read. Those and unknown cells are NaN.

    Values are given in `unit`, else in the header's unit, else in the commonest one.
    A range gives its middle. `plain` saves the work of `plain_numbers`, if that has been done.
    """
    stated = symbol(column.unit) if column.unit else split_unit(column.name)[1]
    if unit and dimension(stated) != dimension(unit):
        stated = ""
    numbers = plain_numbers(column) if plain is None else plain
    if numbers is not None and (not stated or not unit or stated == unit):
        return numbers, unit or stated, np.empty(0, int)

    joined = "\n".join(column.known)
    marks = "".join(marks_shown(joined)) or column.decimal or _guess(joined)
    marks = marks if isinstance(column.cells, list) else "."
    quantities = {cell: found for cell in column.known if (found := quantity(cell, marks))}
    used: Counter[str] = Counter()
    for cell, found in quantities.items():
        # Zero is zero in any unit.
        if found[-1][0]:
            used[found[-1][1]] += column.known[cell]
    # Above masses, the M of `mass (M)` is no unit.
    if used and all(written and dimension(written) != dimension(stated) for written in used):
        stated = ""
    bare = stated or unit or _unit_of_bare_numbers(used)
    target = unit or stated or _commonest_unit(used)
    values = {cell: _middle(found, bare, target) for cell, found in quantities.items()}
    if target == "%" and not stated:
        # A spreadsheet stores 30% as 0.3, but `20-40%` as text.
        values = {
            cell: value for cell, value in values.items() if quantities[cell][-1][1] or not 0 < value <= 1
        }
    numbers = np.array([values.get(cell, math.nan) for cell in column.texts])
    unread = [row for row in np.flatnonzero(np.isnan(numbers)) if column.texts[row] in column.known]
    return numbers, target, np.array(unread, int)


def warn_if_ambiguous(column: Column) -> None:
    """Say which reading was taken, if nothing in the table tells a decimal mark from a thousands mark."""
    if not isinstance(column.cells, list) or len(column.decimal) == 1:
        return
    joined = "\n".join(column.cells)
    doubtful = "," if "," in joined else "." if "0\n" in f"{joined}\n" and "." in joined else ""
    if not doubtful or marks_shown(joined) or not (found := AMBIGUOUS[doubtful].search(joined)):
        return
    if doubtful == "," or any(cell.isdigit() for cell in column.cells):
        row = next(row for row, cell in enumerate(column.cells) if found[0] in cell)
        value = read_number(found[0], column.decimal or _guess(joined))
        warn(
            f"{column.quote([row])}, where {found[0]} is read as {value:g}. "
            "If that is wrong, write the column without thousands marks and with decimal points."
        )


def refuse_doubtful_signs(column: Column, unread: np.ndarray) -> None:
    """Accountants write negative numbers as `(3)` or `3-`, and naturalists a rare value or an open range."""
    if len(unread) and all(re.fullmatch(r"\(\d[\d., ]*\)|\d[\d., ]*-", column.texts[row]) for row in unread):
        raise InputError(
            f"{column.quote(unread)}, which may or may not be negative. "
            "Write plain numbers, with any minus sign in front."
        )


def _guess(text: str) -> str:
    """Commas group thousands, unless a number over 999 does without one."""
    return ".," if "," in text and re.search(r"(?<![\d.,])\d{4}", text) else "."


def _commonest_unit(used: Counter[str]) -> str:
    """None at all, if most numbers have none."""
    return (
        ""
        if 2 * used[""] > used.total()
        else max(sorted(filter(None, used)), key=used.__getitem__, default="")
    )


def _unit_of_bare_numbers(used: Counter[str]) -> str:
    """Bare numbers share their neighbours' unit only if there is no doubt which that is."""
    return _commonest_unit(used) if len(used.keys() - {""}) == 1 else ""


def _middle(found: Quantity, bare: str, target: str) -> float:
    if (found[0][1] or bare) == target == (found[-1][1] or bare):
        return (found[0][0] + found[-1][0]) / 2
    ends = [(value, unit or bare or (target if value == 0 else "")) for value, unit in found]
    if any(dimension(unit) != dimension(target) for _, unit in ends):
        return math.nan
    return sum(convert(value, unit, target) for value, unit in ends) / len(ends)
