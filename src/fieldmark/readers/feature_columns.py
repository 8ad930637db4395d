"""The columns of a features table, as numbers."""

import re

import numpy as np

from fieldmark.errors import InputError
from fieldmark.names import listing, repeated
from fieldmark.tables.cells import truth
from fieldmark.tables.numbers import plain_numbers, read_numbers, refuse_doubtful_signs, warn_if_ambiguous
from fieldmark.tables.quantities import is_number
from fieldmark.tables.table import Column
from fieldmark.tables.units import split_unit

# Columns go into the matrix this many at a time, which is quicker than singly and needs no second copy.
_BLOCK = 64


def feature_matrix(columns: list[Column]) -> tuple[np.ndarray, tuple[str, ...]]:
    """X, and the names of its columns."""
    if twice := repeated(column.name for column in columns):
        raise InputError(
            f"{columns[0].source} has several columns named {listing(twice)}. Give each its own name."
        )
    columns = _in_order(columns)
    X = np.empty((len(columns[0].cells), len(columns)), np.float32)
    names: list[str] = []
    for start in range(0, len(columns), _BLOCK):
        titles, values = zip(*map(_feature, columns[start : start + _BLOCK]), strict=True)
        X[:, start : start + _BLOCK] = np.array(values).T
        names += titles
    return X, tuple(names)


def holds_numbers(column: Column) -> bool:
    if not isinstance(column.cells, list):
        return not np.isnan(column.cells).all()
    sample = column.take(np.unique(np.linspace(0, len(column.cells) - 1, 60).astype(int)))
    if plain_numbers(sample) is not None:
        return True
    numbers = sum(is_number(cell.strip("()-")) for cell in sample.known)
    return bool(sample.known) and (
        2 * numbers >= len(sample.known) or all(truth(c) is not None for c in sample.known)
    )


def _in_order(columns: list[Column]) -> list[Column]:
    """`f10, f2, f1` are positions in a vector, and go back in their order."""
    parts = [re.fullmatch(r"(\D*)(\d{1,9})", column.words) for column in columns]
    if len({part and part[1] for part in parts}) != 1 or None in parts:
        return columns
    positions = np.array([int(column.words.split()[-1]) for column in columns])
    # Other numbers, such as wavelengths, keep the order that the user's own arrays have.
    is_vector = positions.min() <= 1 and np.ptp(positions) == len(columns) - 1
    return [columns[i] for i in positions.argsort()] if is_vector else columns


def _feature(column: Column) -> tuple[str, np.ndarray]:
    """A unit that only the cells give joins the name, so that a later file cannot pass in another."""
    numbers, unit, unread = read_numbers(column)
    refuse_doubtful_signs(column, unread)
    warn_if_ambiguous(column)
    for row in np.flatnonzero(np.isnan(numbers)):
        numbers[row] = np.nan if (answer := truth(column.texts[row])) is None else answer
    if len(bad := np.flatnonzero(~(np.abs(numbers) <= np.finfo(np.float32).max))):
        raise InputError(
            f"{column.quote(bad)}, where a feature must be a finite number. Fill it in, "
            "or delete the row or column."
        )
    is_stated = not unit or column.unit or split_unit(column.name)[1] == unit
    return column.name if is_stated else f"{column.name} ({unit})", numbers
