"""What a method is given to learn from, and to score."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.description_scaling import DescriptionScaler
from fieldmark.scaling import UNSCALED, FeatureScaler, class_means, fit_scaler

# What a method learnt, by name: arrays, numbers, text and storable records.
Weights = dict[str, Any]

_MOST_TRIAL_ROWS = 4000
_MOST_TRIAL_SCORES = 2 * 10**7


def lack_descriptions(classes: ClassSet) -> np.ndarray:
    return np.all([classes.lacks(source) for source in classes.sources], axis=0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Catalog:
    """The C classes to be scored. The `n_seen` that were trained on come first, and keep their places."""

    classes: ClassSet
    n_seen: int
    describe: DescriptionScaler
    seed: int

    @cached_property
    def descriptions(self) -> np.ndarray:
        """(C, m) float32: every source, scaled and joined."""
        return self.describe(self.classes)

    @property
    def seen_descriptions(self) -> np.ndarray:
        return self.descriptions[: self.n_seen]

    def stand_ins(self, count: int, n_trained: int) -> np.ndarray:
        """For each of `count` hidden classes, a really unseen one: those come after the first `n_trained`."""
        unseen = np.arange(n_trained, len(self.classes))
        return np.resize(np.random.default_rng(self.seed).permutation(unseen), count)

    def like_unseen(self, n_trained: int) -> Self:
        """For a fold that hides its classes up to `n_trained`: each lacks what some unseen class lacks."""
        classes, hidden = self.classes, np.arange(self.n_seen, n_trained)
        if n_trained == len(classes):
            return self
        models = self.stand_ins(len(hidden), n_trained)
        for source in classes.sources:
            if (blank := self.classes.lacks(source)[models]).any():
                classes = classes.without(source, hidden[blank])
        return replace(self, classes=classes)

    @cached_property
    def scored(self) -> "Catalog":
        """Without the classes at the end that are known from examples alone, which no method can score."""
        count = len(self.classes) - lack_descriptions(self.classes)[self.n_seen :].sum()
        classes = self.classes if count == len(self.classes) else self.classes.take(np.arange(count))
        return Catalog(classes=classes, n_seen=self.n_seen, describe=self.describe, seed=self.seed)


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(Catalog):
    """A catalog with training rows.

    Attributes
    ----------
    X : (n, d) float32, after `scaler`.
    y : (n,) labels from 0 to `n_seen` - 1.
    originals : (n,) false for the crops and mirror images of a photo.
    photos : (n,) a number that the views of one photo share, or None if there are no views.
    blocks : the widths of each encoder's part of the unscaled features.
    pool : unlabelled rows after `scaler`, or None. Their order is not the user's.
    shares : the shares of the unseen classes among their rows in the pool, if they are known.
    """

    X: np.ndarray
    y: np.ndarray
    originals: np.ndarray
    blocks: tuple[int, ...]
    photos: np.ndarray | None = None
    pool: np.ndarray | None = None
    shares: np.ndarray | None = None
    scaler: FeatureScaler = UNSCALED

    @cached_property
    def means(self) -> np.ndarray:
        """(n_seen, d) mean row of each seen class."""
        return class_means(self.X, self.y, self.n_seen)

    def sample(self, rows: np.ndarray) -> np.ndarray:
        """As many of `rows` as a trial needs."""
        most = min(_MOST_TRIAL_ROWS, _MOST_TRIAL_SCORES // len(self.classes))
        return rows if len(rows) <= most else np.random.default_rng(self.seed).choice(rows, most, False)

    def scaled(self, recipe: str) -> Self:
        if not len(self.X):
            return self
        scaler, X = fit_scaler(recipe, self.X, self.y, self.blocks, self.describe.is_narrow)
        return replace(self, X=X, scaler=scaler, pool=None if self.pool is None else scaler(self.pool))

    def narrowed(self, rows: np.ndarray | slice) -> tuple[Self, np.ndarray]:
        """The task of learning from `rows` alone, and the old position of each of its classes."""
        seen, y = np.unique(self.y[rows], return_inverse=True)
        order = np.r_[seen, np.setdiff1d(np.arange(len(self.classes)), seen)]
        task = replace(
            self,
            classes=self.classes.take(order),
            n_seen=len(seen),
            X=self.X[rows],
            y=y,
            originals=self.originals[rows],
            photos=None if self.photos is None else self.photos[rows],
            shares=None,
        )
        return task, order
