"""How one column becomes traits. A model stores these, so that classes added later are coded alike."""

import numpy as np

from fieldmark.errors import InputError, warn
from fieldmark.names import listing
from fieldmark.storable import Record
from fieldmark.tables.cells import DATE, truth, values_of
from fieldmark.tables.numbers import read_numbers, refuse_doubtful_signs, warn_if_ambiguous
from fieldmark.tables.table import Column

_MISSING_CODES = (-99, -999, -9999, -99999)


class Numbers(Record, kind="number-column"):
    """One trait, in `unit`. With `log`, it is the logarithm to base 10."""

    column: str
    unit: str = ""
    log: bool = False

    @property
    def trait_names(self) -> tuple[str, ...]:
        return (f"log({self.column})" if self.log else self.column,)

    @property
    def meaning(self) -> str:
        return (
            "numbers" + (f" in {self.unit}" if self.unit else "") + (", on a log scale" if self.log else "")
        )

    def shown(self, value: float) -> str:
        number = 10 ** float(value) if self.log else float(value)
        return f"{number:{'.0f' if 1000 <= abs(number) < 1e12 else '.4g'}} {self.unit}".strip()

    def encode(self, column: Column) -> np.ndarray:
        values, _, unread = read_numbers(column, self.unit)
        return self.scaled(column, checked_numbers(column, values, self.unit, unread))

    def scaled(self, column: Column, values: np.ndarray) -> np.ndarray:
        if self.log and len(rows := np.flatnonzero(values <= 0)):
            raise InputError(
                f"{column.quote(rows)}, but the model has this trait on a log scale. "
                "Write a number above zero, or leave the cell blank."
            )
        return (np.log10(values) if self.log else values)[:, None]


class YesNo(Record, kind="yes-no-column"):
    """One trait, 1 for yes and 0 for no. With `ticks`, a blank is a no."""

    column: str
    ticks: bool = False

    @property
    def trait_names(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def meaning(self) -> str:
        return "ticks, where a blank is no" if self.ticks else "yes or no"

    def encode(self, column: Column) -> np.ndarray:
        answers = {cell: truth(cell) for cell in column.known}
        if self.ticks:
            answers |= {"": 0.0, "-": 0.0}
        if "+" in answers:
            answers["-"] = 0.0
        if odd := {cell for cell, answer in answers.items() if answer is None}:
            rows = [row for row, cell in enumerate(column.texts) if cell in odd]
            warn(f"{column.quote(rows)}, which counts as unknown. Write yes or no.")
        return np.array([answers.get(cell) for cell in column.texts], dtype=float)[:, None]


class Categories(Record, kind="category-column"):
    """One trait for each of `values`. A class may have several."""

    column: str
    values: tuple[str, ...]

    @property
    def trait_names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={value}" for value in self.values)

    @property
    def meaning(self) -> str:
        return f"{len(self.values)} categories: {listing(self.values, limit=30)}"

    def encode(self, column: Column) -> np.ndarray:
        positions = {value: position for position, value in enumerate(self.values)}
        cells = {cell: row for row, cell in enumerate(dict.fromkeys(column.texts))}
        codes = np.zeros((len(cells), len(positions)), np.float32)
        new: set[str] = set()
        for cell, row in cells.items():
            values = values_of(cell)
            codes[row, [positions[value] for value in values if value in positions]] = 1
            new |= values - positions.keys()
            if not values:
                codes[row] = np.nan
        if new:
            warn(
                f"Column '{column.name}' of {column.source} has values that the model was not fitted with: "
                f"{listing(sorted(new), self.values)}. They count as none of the known ones."
            )
        return codes[[cells[cell] for cell in column.texts]]


class NoTrait(Record, kind="other-column"):
    """A column with another `role`: "name", "description", "prompt", "aliases" or "ignored"."""

    column: str
    role: str
    reason: str = ""

    @property
    def trait_names(self) -> tuple[str, ...]:
        return ()

    @property
    def meaning(self) -> str:
        roles = {
            "name": "the class names",
            "description": "free text",
            "prompt": "prompts",
            "aliases": "aliases",
        }
        return roles.get(self.role, f"not a trait, as {self.reason}")


ColumnCoding = Numbers | YesNo | Categories | NoTrait


def checked_numbers(column: Column, values: np.ndarray, unit: str, unread: np.ndarray) -> np.ndarray:
    """`values` without codes for a missing value, with a caution for the cells that were passed over."""
    refuse_doubtful_signs(column, unread)
    warn_if_ambiguous(column)
    unread = np.union1d(unread, np.flatnonzero(np.abs(values) > np.finfo(np.float32).max))
    if len(unread) and DATE.fullmatch(column.texts[unread[0]]):
        warn(
            f"{column.quote(unread)}, which counts as unknown. A spreadsheet turns a range such as 3-5 into "
            "a date: write 3 to 5."
        )
    elif len(unread):
        fix = (
            f"a number in {unit}, with its unit," if unit else "a number (with any unit in the column's name)"
        )
        warn(f"{column.quote(unread)}, which counts as unknown. Write {fix} or leave the cell blank.")
    values[unread] = np.nan
    negative = np.flatnonzero(values < 0)
    if len(negative) and values[negative[0]] in _MISSING_CODES and np.ptp(values[negative]) == 0:
        warn(f"{column.quote(negative)}, which is taken as a code for unknown. Leave such cells blank.")
        values[negative] = np.nan
    return values
