"""How a model's list of classes grows."""

import re
from difflib import get_close_matches

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.errors import InputError
from fieldmark.names import find, listing, name_key
from fieldmark.task import Catalog, lack_descriptions


def extended(catalog: Catalog, rows: ClassSet | None, labels: np.ndarray) -> ClassSet:
    """The catalog's classes, updated by `rows`, and any further ones that `labels` name.

    Trained classes keep their places. Later classes without a description come last: no method scores them.
    """
    if not isinstance(rows, ClassSet | None):
        raise InputError("`classes` must be a ClassSet. Give examples by keyword: add(X=..., y=...).")
    classes = catalog.classes if rows is None else catalog.classes.updated(rows)
    distinct = np.unique(labels)
    if new := {name_key(name): name for name in distinct[find(distinct, classes.names) < 0][::-1]}:
        names = list(new.values())[::-1]
        keys = list(map(name_key, classes.names))
        if slips := [name for name in names[:20] if _is_slip(name_key(name), keys)]:
            raise InputError(
                f"These examples would start new classes: {listing(slips, classes.names)}. "
                "Correct the spelling, or give each a row in --classes."
            )
        classes = classes.updated(ClassSet(names))
    last = lack_descriptions(classes) & (np.arange(len(classes)) >= catalog.n_seen)
    return classes.take(np.argsort(last, kind="stable")) if last.any() else classes


def _is_slip(key: str, known: list[str]) -> bool:
    """Names that differ in a number, or in a word of one letter, are often those of a series."""

    def marks(name: str) -> list[str]:
        return re.findall(r"\d+|\b\w\b", name)

    return any(marks(close) == marks(key) for close in get_close_matches(key, known, 3, 0.9))


def likeness_to_before(before: Catalog, after: Catalog, old: np.ndarray) -> np.ndarray:
    """For each class of `after`, which was at `old` (or -1): 1 if its description is the same, falling to 0
    as it moves as far as the nearest other class was."""
    kept = (old >= 0).astype(np.float32)
    moves = ((after.descriptions - before.descriptions[old]) ** 2).sum(axis=1)
    squares = (before.descriptions**2).sum(axis=1)
    for row in np.flatnonzero((old >= 0) & (moves > 0)):
        gaps = squares + squares[old[row]] - 2 * before.descriptions @ before.descriptions[old[row]]
        gaps[old[row]] = np.inf
        kept[row] = np.exp(-3 * moves[row] / max(gaps.min(), 1e-9))
    kept[: after.n_seen] = 1
    return kept
