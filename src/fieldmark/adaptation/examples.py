"""Labelled examples that arrive after training, kept as one sum per class."""

import math
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from scipy.spatial import KDTree

from fieldmark.adaptation.blend import Blend, best_few
from fieldmark.scaling import class_means, unit_rows
from fieldmark.storable import Record

# A class with examples is expected at most this many times as often as a trained one: described, or bare.
_MOST_FAVOUR = 4, 2
_SKETCH_WIDTH = 16
# Rows are one example if their columns typically differ by less, as when one photo is encoded in two ways.
_ROUNDING = 0.005


class Anchors(Record, kind="adaptation:anchors"):
    """The trained classes' mean rows, and how many rows each had."""

    shapes: ClassVar = {"means": "s k", "counts": "s"}

    means: np.ndarray
    counts: np.ndarray


class Examples(Record, kind="adaptation:examples"):
    """For each class at one of the `columns`: its number of examples, their sum and its crowding.

    Each example leaves one of the `sketches`, by which it is known again, and its column in `owners`.
    """

    shapes: ClassVar = {
        **dict.fromkeys(("columns", "counts", "crowding"), "e"),
        **{"sums": "e _", "sketches": "n _", "owners": "n"},
    }

    columns: np.ndarray
    counts: np.ndarray
    sums: np.ndarray
    crowding: np.ndarray
    sketches: np.ndarray | None = None
    owners: np.ndarray | None = None

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0), np.empty((0, 0), np.float32), np.empty(0, np.float32))

    def moved(self, places: np.ndarray) -> Self:
        """For classes that are now at these `places`."""
        owners = None if self.owners is None else places[self.owners]
        return replace(self, columns=places[self.columns], owners=owners)

    def holds(self, Z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which rows are already examples of their class."""
        if self.sketches is None:
            return np.zeros(len(y), bool)
        # Columns are whole numbers, so they put different classes out of reach.
        reach = min(_ROUNDING * np.sqrt(Z.shape[1]), 0.15)
        known = KDTree(np.c_[self.sketches, self.owners])
        return np.isfinite(known.query(np.c_[_sketches(Z), y], distance_upper_bound=reach)[0])

    def including(self, Z: np.ndarray, y: np.ndarray, anchors: Anchors | None) -> Self:
        columns, which = np.unique(np.r_[self.columns, y], return_inverse=True)
        parts = np.vstack([self.sums.reshape(-1, Z.shape[1]), Z])
        sums = class_means(parts, which, len(columns)) * np.bincount(which).astype(np.float32)[:, None]
        crowding = np.zeros(len(columns), np.float32)
        if anchors is not None:
            crowding = best_few(unit_rows(sums) @ unit_rows(anchors.means).T)[:, 0]
        counts, sketches = np.bincount(which, np.r_[self.counts, np.ones(len(y))]), _sketches(Z)
        if self.sketches is not None:
            sketches, y = np.vstack([self.sketches, sketches]), np.r_[self.owners, y]
        return type(self)(columns, counts, sums, crowding, sketches, y)

    def blend_into(
        self, logits: np.ndarray, Z: np.ndarray, n_described: int, anchors: Anchors, blend: Blend
    ) -> None:
        """Change the columns that have examples, and no others. From `n_described` on they are blank."""
        n_seen = len(anchors.means)
        new, old = self.columns >= n_seen, self.columns[self.columns < n_seen]
        to_anchors, best = Z @ unit_rows(anchors.means).T, best_few(logits[:, :n_seen])
        described = self.columns[new] < n_described
        cosines, before = Z @ unit_rows(self.sums[new]).T, logits[:, self.columns[new]]
        leads, likeness = before - best, cosines - best_few(to_anchors)

        def blended(described: np.ndarray) -> np.ndarray:
            most_favour = np.where(described, *_MOST_FAVOUR)
            favour = np.minimum(n_seen / max(logits.shape[1] - n_seen, 1), most_favour)
            a, b, c, d = blend.at(self.counts[new], described, favour)
            return best + a * leads + b * likeness + (c * self.crowding[new] + d)

        after = blended(described)
        if blend.doubt:
            bare = blended(np.zeros_like(described))
            after = np.logaddexp(after + math.log1p(-blend.doubt), bare + math.log(blend.doubt))
        # Whatever small folds taught: a row that is nearer to the examples than to any trained class never
        # scores less for them, and a row that all but repeats them beats every class without examples.
        nearest = to_anchors.max(axis=1, keepdims=True)
        closeness = (cosines - nearest) / np.maximum(1 - nearest, 1e-6)
        after += described * np.clip(closeness / 0.2, 0, 1) * np.maximum(before - after, 0)
        rival = np.delete(logits[:, :n_described], self.columns[new][described], axis=1).max(axis=1)
        after += np.clip((closeness - 0.7) / 0.2, 0, 1) * np.maximum(rival[:, None] + 1 - after, 0)
        logits[:, self.columns[new]] = after
        # A trained class gains or loses as much as its mean moves.
        moved = unit_rows(anchors.means[old] * anchors.counts[old, None] + self.sums[~new])
        logits[:, old] += blend.bare[-1, 1] * (Z @ moved.T - to_anchors[:, old])


def _sketches(Z: np.ndarray) -> np.ndarray:
    """A few sums over each row's columns, which lie about as far apart as the rows do."""
    return np.add.reduceat(Z, np.arange(0, Z.shape[1], -(-Z.shape[1] // _SKETCH_WIDTH)), axis=1)
