"""One fold of the default method: a model that never met some classes, and rows that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldmark.decision.folds import Fold, Trial
from fieldmark.methods.gaussian.blend import Blend, Evidence, candidates, gather
from fieldmark.methods.gaussian.cues import blended, cues
from fieldmark.methods.gaussian.gaps import Gap
from fieldmark.methods.gaussian.model import ClassModel, fit_class_model
from fieldmark.task import Catalog, Task

MOST_FIT_ROWS = 60_000
_MOST_SCORES = 10**7


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """`catalog` lists the fitted classes, then the hidden ones up to `n_trained`, then the really unseen.

    `order` and `rows` give the positions of its classes and held-out rows in the whole task.
    """

    model: ClassModel
    catalog: Catalog
    n_trained: int
    order: np.ndarray
    rows: np.ndarray
    parts: dict[str, np.ndarray]
    y: np.ndarray

    @classmethod
    def of(
        cls,
        task: Task,
        fold: Fold,
        scaling: str,
        trait_weights: bool,
        most_held: int,
        rng: np.random.Generator,
    ) -> Self:
        part, order = task.narrowed(_even_sample(fold.fit_rows, task.y, MOST_FIT_ROWS, rng))
        part = part.scaled(scaling)
        model = fit_class_model(part, trait_weights)
        held = fold.held_rows[task.originals[fold.held_rows]]
        held = _even_sample(held, task.y, min(most_held, _MOST_SCORES // len(order)), rng)
        catalog = Catalog(classes=part.classes, n_seen=part.n_seen, describe=part.describe, seed=part.seed)
        parts = model.parts(part.scaler(task.X[held]))
        return cls(model, catalog, task.n_seen, order, held, parts, np.argsort(order)[task.y[held]])

    @property
    def has_both_sides(self) -> bool:
        return 0 < (self.y < self.catalog.n_seen).sum() < len(self.y)

    def evidence(self, blend: Blend, rng: np.random.Generator, gap: Gap = ()) -> Evidence:
        """What the cues say about the classes that `blend` finds likeliest, if the hidden ones have `gap`."""
        # The really unseen classes are never right here, so the blend would learn to shun their kind.
        classes = self.catalog.classes.take(np.arange(self.n_trained))
        for source in gap:
            classes = classes.without(source, slice(self.catalog.n_seen, None))
        catalog = replace(self.catalog, classes=classes)
        found = list(cues(self.model, catalog))
        scores = blended(found, blend, catalog)(self.parts)
        columns, stands_for = candidates(scores, self.y, catalog.n_seen, rng)
        said = {
            name: np.take_along_axis(self.parts[part] @ weights.T, columns, axis=1)
            for name, part, weights in found
        }
        return gather(said, stands_for, self.y, catalog.n_seen)

    def trial(self, blend: Blend, gaps: Sequence[Gap] = ()) -> Trial:
        catalog = self.catalog.like_unseen(self.n_trained)
        scores = blended(cues(self.model, catalog), blend, catalog, gaps)(self.parts)
        return Trial(scores, self.y, self.catalog.n_seen, self.order, self.rows)


def _even_sample(rows: np.ndarray, y: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """At most `most` of `rows`; the largest classes give way first."""
    if len(rows) <= most:
        return rows
    rows = rng.permutation(rows)
    by_class = np.argsort(y[rows], kind="stable")
    labels = y[rows][by_class]
    turn = np.empty(len(rows), int)
    turn[by_class] = np.arange(len(rows)) - np.searchsorted(labels, labels)
    return np.sort(rows[np.argsort(turn, kind="stable")[:most]])
