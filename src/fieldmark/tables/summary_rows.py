"""Rows under a table that sum it up. A dog can be called Max, so a label alone proves little."""

import logging
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fieldmark.errors import warn
from fieldmark.names import find, listing
from fieldmark.tables.cells import is_unknown
from fieldmark.tables.inference import counts_rows
from fieldmark.tables.numbers import read_numbers
from fieldmark.tables.quantities import is_number
from fieldmark.tables.table import Column, Table

# The labels of each statistic, and the values that people mean by it. Some are not worked out.
_STATISTICS: dict[str, Callable[[np.ndarray], Any]] = {
    "totals?|gesamt": lambda values: [values.sum(), values.mean(), len(values)],
    "sum|summe": np.sum,
    "mean|average|avg|mittelwert|moyenne|media|promedio": np.mean,
    "median|50 ?%": np.median,
    "min|minimum": np.min,
    "max|maximum": np.max,
    "range": np.ptp,
    "n|count": len,
    r"s ?d|std?(?: ?dev)?|standard deviation": lambda values: [values.std(), values.std(ddof=1)],
    "var|variance": lambda values: [values.var(), values.var(ddof=1)],
    r"s ?em?|(?:std|standard) ?err(?:or)?": lambda values: values.std(ddof=1) / np.sqrt(len(values)),
    "mode|cv|iqr|q[13]|[27]5 ?%": lambda values: [],
}
_TOTAL = next(iter(_STATISTICS))
_LABEL = re.compile(r"(?:(?:grand|overall|column) )?(.+?)(?: values?)?(?: ?[(\u00b1].*)?")
_MOST_ROWS = 16
_COLUMNS_COMPARED = 20
# No set of classes ends in this many statistics, so such rows go even if their numbers are out of date.
_LABELS_THAT_SUFFICE = 3


def statistic(cell: str) -> str | None:
    """Which statistic a cell such as `Std. dev.` or `Mean (n=12)` labels."""
    label = _LABEL.fullmatch(" ".join(re.sub("[.:_]", " ", cell[:40].casefold()).split()))
    return next((labels for labels in _STATISTICS if label and re.fullmatch(labels, label[1])), None)


def without_summary(table: Table, known: Sequence[str] = ()) -> Table:
    """The table above its summary rows. A row that names a `known` class is never one."""
    labels = _last_labels(table, known)
    if not labels:
        return table
    body = range(min(labels))
    compared = [
        read_numbers(c)[0] for c in table.columns[:_COLUMNS_COMPARED] if not counts_rows(c.take(body))
    ]
    # The summary starts where the most rows add up. Rows before that are classes with such a name.
    agreeing = {start: _agreeing(compared, labels, start) for start in labels}
    most = max(map(len, agreeing.values()))
    starts = [start for start in labels if len(agreeing[start]) == most]
    if len({statistic(label) for label in labels.values() if label[0].isalpha()}) >= _LABELS_THAT_SUFFICE:
        start = starts[0]
    else:
        start = starts[-1] if most else len(table)
        start = min([start, *(row for row, label in labels.items() if statistic(label) == _TOTAL)])
    if start == len(table):
        return table
    left_out = listing([label for row, label in labels.items() if row >= start])
    note = f"The last rows of {table.source} sum up the others, and are left out: {left_out}."
    if start in agreeing[start] or statistic(labels[start]) == _TOTAL:
        logging.getLogger("fieldmark").info(note)
    else:
        warn(f"{note} The numbers of '{labels[start]}' do not bear that out. If it is a class, move it up.")
    return table.take(range(start))


def _last_labels(table: Table, known: Sequence[str]) -> dict[int, str]:
    """The rows at the end that name a statistic, and hold only numbers besides."""
    found: dict[int, Column] = {}
    for row in range(len(table) - 1, max(len(table) - 1 - _MOST_ROWS, 0), -1):
        said = [c for c in table.columns if isinstance(c.cells, list) and not is_unknown(c.cells[row])]
        column = next((c for c in said if statistic(c.cells[row])), None)
        if column is None or not all(c is column or is_number(c.cells[row]) for c in said):
            break
        if len(table.columns) == 1 or find([column.cells[row]], known)[0] >= 0:
            break
        found = {row: column} | found
    for row, column in list(found.items()):
        # A features table repeats the name of a class called `max`. Twice may be a class and its statistic.
        if column.texts.count(label := column.cells[row]) > (1 if statistic(label) == _TOTAL else 2):
            found = {later: found[later] for later in found if later > row}
    return {row: column.cells[row] for row, column in found.items()}


def _agreeing(columns: list[np.ndarray], labels: dict[int, str], start: int) -> list[int]:
    """The rows from `start` on whose numbers are their statistic of the rows above `start`."""
    verdicts: dict[int, list[bool]] = {row: [] for row in labels if row >= start}
    for numbers in columns:
        above = numbers[:start][~np.isnan(numbers[:start])]
        for row, found in verdicts.items():
            if len(above) > 1 and not np.isnan(numbers[row]):
                found.append(_is_rounded(numbers[row], _STATISTICS[statistic(labels[row]) or ""](above)))
    return [row for row, found in verdicts.items() if 5 * sum(found) >= 4 * len(found) > 0]


def _is_rounded(stated: float, exact: Any) -> bool:
    decimals = len(np.format_float_positional(stated).partition(".")[2])
    # Without the second bound, any 0 or 1 could be the mean of a column of them.
    slack = min(0.5 * 10.0**-decimals, max(0.05, 0.1 * abs(stated)))
    return bool(np.isclose(stated, exact, rtol=1e-5, atol=slack).any())
