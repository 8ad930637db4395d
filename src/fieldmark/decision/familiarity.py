"""Whether a row looks like anything in the model's field at all."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from fieldmark.scaling import TINY, FeatureScaler, class_means, fit_scaler, row_lengths, unit_rows
from fieldmark.shapes import in_batches
from fieldmark.storable import Record

_USUAL = 0.99
_LENGTH_MARGIN = 3
# A class may itself be an everyday subject.
_TIE = 0.002
# About the factor by which CLIP and SigLIP turn cosines into logits.
LOGIT_SCALE = 100


class Familiarity(Record, kind="familiarity"):
    """Unseen classes lie about as far from seen ones as those do from each other. Strangers lie farther.

    `limit` is the squared distance within which nearly every training row finds the mean of a class other
    than its own, and `margin` is how far that lies above the typical distance. `lengths` bounds a raw row's
    length, which scaling may hide.
    """

    shapes: ClassVar = {"means": "k d", "lengths": "_"}

    scaler: FeatureScaler
    means: np.ndarray
    limit: float
    margin: float
    lengths: tuple[float, float]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """1 for a row within the limit, falling towards 0 beyond it."""
        nearest = -_best(lambda rows: -_squared_distances(rows, self.means), self.scaler(X), self.means)
        excess = (nearest - self.limit) / self.margin
        lengths = row_lengths(X)
        return (
            np.exp(-4 * np.maximum(excess, 0)) * (self.lengths[0] <= lengths) * (lengths <= self.lengths[1])
        )

    def including(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Also know the classes of these examples."""
        labels, y = np.unique(y, return_inverse=True)
        return replace(self, means=np.vstack([self.means, class_means(self.scaler(X), y, len(labels))]))


def above_backdrop(X: np.ndarray, names: np.ndarray, backdrop: np.ndarray) -> np.ndarray:
    """Familiarity without training rows: 1 unless an everyday subject suits a row better than every name."""
    X, names = unit_rows(X), np.nan_to_num(names)
    lead = _best(lambda rows: rows @ names.T, X, names) - _best(lambda rows: rows @ backdrop.T, X, backdrop)
    return np.exp(LOGIT_SCALE * np.minimum(lead + _TIE, 0))


def fit_familiarity(X: np.ndarray, y: np.ndarray, blocks: tuple[int, ...]) -> Familiarity | None:
    labels, y = np.unique(y, return_inverse=True)
    if len(labels) < 2:
        return None
    scaler, rows = fit_scaler("auto,center", X, y, blocks)
    means = class_means(rows, y, len(labels))
    distances = _squared_distances(rows, means)
    distances[np.arange(len(y)), y] = np.inf
    typical, limit = np.quantile(distances.min(axis=1), [0.5, _USUAL])
    lengths = row_lengths(X)
    bounds = float(lengths.min() / _LENGTH_MARGIN), float(lengths.max() * _LENGTH_MARGIN)
    return Familiarity(scaler, means, float(limit), max(float(limit - typical), TINY), bounds)


def _best(match: Callable[[np.ndarray], np.ndarray], X: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each row's highest `match` with any of `others`."""
    return in_batches(lambda rows: match(rows).max(axis=1, keepdims=True), X, len(others))[:, 0]


def _squared_distances(X: np.ndarray, means: np.ndarray) -> np.ndarray:
    return (X * X).sum(axis=1)[:, None] + (means * means).sum(axis=1) - 2 * X @ means.T
