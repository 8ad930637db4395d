"""Tell the names that an encoder knows from those that it does not, such as "Morphospecies A"."""

from typing import ClassVar

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.errors import warn
from fieldmark.names import find, listing
from fieldmark.scaling import class_means, unit_rows
from fieldmark.storable import Record
from fieldmark.task import Task, lack_descriptions

_FEWEST_CLASSES, _MOST_CLASSES = 8, 256
# The share of the seen names' usual spread below which a name says nothing.
_LEAST_SPREAD = 0.45


class NameCheck(Record, kind="name-check"):
    """A known name suits some seen classes' `means` far better than others. An unknown one suits all alike.

    The folds cannot show this, since they hide only seen classes, whose names are often the better known.
    """

    shapes: ClassVar = {"means": "s k"}

    means: np.ndarray
    least: float

    def __call__(self, classes: ClassSet, n_seen: int) -> ClassSet:
        """Without the vector of each unknown name, among the unseen classes that have another description."""
        spreads = (unit_rows(classes.vectors["names"]) @ self.means.T).std(axis=1)
        unknown = (spreads < self.least) & ~lack_descriptions(classes.without("names", slice(None)))
        unknown[:n_seen] = False
        return classes.without("names", unknown) if unknown.any() else classes


def warn_of_unknown_names(given: ClassSet, checked: ClassSet) -> None:
    if "names" in given.vectors and "names" in checked.vectors:
        dropped = checked.lacks("names")[find(given.names, checked.names)] & ~given.lacks("names")
        if dropped.any():
            warn(
                f"The encoder seems not to know the names {listing(given.names[dropped])}, so only their "
                "other descriptions count. If they have better known names, put those in a `prompt` column."
            )


def fit_name_check(task: Task, rows: np.ndarray) -> NameCheck | None:
    """From some training rows. None unless names lie in the photos' space, and enough classes are seen."""
    if "names" not in task.classes.aligned:
        return None
    start, names = task.classes.aligned["names"], task.classes.vectors["names"]
    X = task.X[rows, start : start + names.shape[1]]
    named = np.intersect1d(task.y[rows], np.flatnonzero(~task.classes.lacks("names")))[:_MOST_CLASSES]
    if len(named) < _FEWEST_CLASSES or X.shape[1] != names.shape[1]:
        return None
    means = unit_rows(class_means(unit_rows(X), task.y[rows], task.n_seen)[named])
    matches = unit_rows(names[named]) @ means.T
    # An unseen name has no class of its own among the means.
    np.fill_diagonal(matches, np.nan)
    return NameCheck(means, _LEAST_SPREAD * float(np.median(np.nanstd(matches, axis=1))))
