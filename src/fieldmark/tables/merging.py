"""One row per class and one column per name, from any number of tables."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fieldmark.errors import InputError, warn
from fieldmark.names import find, listing, name_key
from fieldmark.tables.cells import LIST_MARK, is_unknown
from fieldmark.tables.inference import is_prose
from fieldmark.tables.quantities import quantity
from fieldmark.tables.table import Column
from fieldmark.tables.units import symbol

# A table's column of names, and its other columns.
Named = tuple[Column, list[Column]]


def merged(tables: Sequence[Named], may_differ: Callable[[Column], bool]) -> tuple[list[str], list[Column]]:
    """Join by name. A class's rows must agree, except in columns that `may_differ`: those keep every cell."""
    names: list[str] = []
    pieces: dict[str, list[tuple[Column, np.ndarray]]] = defaultdict(list)
    places = []
    for name_column, columns in tables:
        written = [" ".join(name.split()) for name in name_column.texts]
        distinct = list(dict.fromkeys(written))
        rows = find(distinct, names) if names else np.full(len(distinct), -1)
        new = np.flatnonzero(rows < 0)
        rows[new] = len(names) + np.arange(len(new))
        names += [distinct[row] for row in new]
        row_of = dict(zip(distinct, rows.tolist(), strict=True))
        places.append(np.array([row_of[name] for name in written]))
        for key, column in zip(_column_keys(columns), columns, strict=True):
            pieces[key].append((column, places[-1]))
    _warn_of_gaps(tables, places, names)
    return names, [_joined(parts, names, may_differ) for parts in pieces.values()]


def _column_keys(columns: Sequence[Column]) -> list[str]:
    """Columns are joined loosely, unless two of one table differ only in letter case or the like."""
    keys = [name_key(column.name) for column in columns]
    return keys if len(set(keys)) == len(keys) else [column.name for column in columns]


def _warn_of_gaps(tables: Sequence[Named], places: Sequence[np.ndarray], names: list[str]) -> None:
    if len({frozenset(_column_keys(columns)) for _, columns in tables}) == 1:
        return
    if len(names) == sum(len(np.unique(rows)) for rows in places):
        sources = ", ".join(name_column.source for name_column, _ in tables)
        warn(f"The tables {sources} share no class name. If they should, check their name columns.")
        return
    for (name_column, _), rows in zip(tables, places, strict=True):
        if missing := [names[row] for row in np.setdiff1d(np.arange(len(names)), rows)]:
            warn(
                f"{name_column.source} has no row for {listing(missing, name_column.texts)}, so its columns "
                "are unknown for them. If a name is misspelt, correct it: each spelling is a class."
            )


def _joined(
    parts: list[tuple[Column, np.ndarray]], names: list[str], may_differ: Callable[[Column], bool]
) -> Column:
    first, rows = parts[0]
    if len(parts) == 1 and (np.bincount(rows, minlength=len(names)) == 1).all():
        return first if (np.diff(rows) > 0).all() else first.take(np.argsort(rows))
    if other := next((column for column, _ in parts if symbol(column.unit) != symbol(first.unit)), None):
        raise InputError(
            f"The rows of units in {first.source} and {other.source} differ for '{first.name}'. "
            "Use one unit, or write it in each cell."
        )
    cells, lines = [""] * len(names), np.zeros(len(names), int)
    gathers = may_differ(first) or is_prose(first.texts[:50])
    for column, rows in parts:
        for position, (row, cell) in enumerate(zip(rows.tolist(), column.texts, strict=True)):
            if not cell or cell == cells[row]:
                continue
            if not cells[row] or is_unknown(cells[row]):
                cells[row], lines[row] = cell, column.lines[position]
            elif gathers:
                cells[row] += LIST_MARK + cell
            elif not is_unknown(cell) and not _same(cell, cells[row]):
                raise InputError(
                    f"{column.quote([position])}, but another row for '{names[row]}' has '{cells[row][:40]}' "
                    f"(row {lines[row]} of {first.source}). Keep one row for each class, "
                    "or choose the column of names with --name-column."
                )
    decimals = {column.decimal for column, _ in parts}
    return replace(first, cells=cells, lines=lines, decimal=first.decimal if len(decimals) == 1 else ".,")


def _same(a: str, b: str) -> bool:
    return (quantity(a, ".,") or name_key(a)) == (quantity(b, ".,") or name_key(b))
