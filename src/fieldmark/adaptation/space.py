"""The small space in which rows are compared with examples, whatever the method."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import scipy.linalg

from fieldmark.scaling import TINY, UNSCALED, FeatureScaler, class_means, fit_scaler, unit_rows
from fieldmark.storable import Record
from fieldmark.task import Task

_WIDTH = 384
_DAMPING = 0.6
_MOST_ROWS_FOR_SPREAD = 4000
_MOST_ROWS = 20_000
_FEWEST_ROWS_PER_CLASS = 8
_BATCH = 8192


class Space(Record, kind="adaptation:space"):
    """Scaled features, along their leading `axes`, times `gain`, at length 1. None skips a step."""

    shapes: ClassVar = {"axes": "_ k", "gain": "k k"}

    scaler: FeatureScaler = UNSCALED
    axes: np.ndarray | None = None
    gain: np.ndarray | None = None

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.whitened(self.reduced(X))

    def reduced(self, X: np.ndarray) -> np.ndarray:
        return self.scaler(X) if self.axes is None else self.scaler(X) @ self.axes

    def whitened(self, reduced: np.ndarray) -> np.ndarray:
        return unit_rows(reduced if self.gain is None else reduced @ self.gain)

    def taught(self, reduced: np.ndarray, y: np.ndarray) -> Self:
        """With the gain that damps the directions in which rows of one class differ."""
        part = slice(None, None, len(y) // _MOST_ROWS_FOR_SPREAD + 1)
        within = reduced[part] - class_means(reduced, y, y.max() + 1)[y[part]]
        spread, turn = scipy.linalg.eigh(within.T @ within / len(within), driver="evd")
        spread = np.maximum(spread, 0)
        if spread.mean() < TINY:
            return replace(self, gain=None)
        # Fewer rows than columns leave most directions unmeasured.
        damping = _DAMPING + len(spread) / max(len(y) - len(np.unique(y)), 1)
        return replace(self, gain=(turn / np.sqrt(spread / spread.mean() + damping)).astype(np.float32))


def untaught_space(X: np.ndarray, y: np.ndarray, blocks: tuple[int, ...], rng: np.random.Generator) -> Space:
    """Scale and reduce, by a randomised search for the principal axes (Halko et al., 2011)."""
    rows = np.sort(rng.permutation(len(X))[:_MOST_ROWS_FOR_SPREAD])
    scaler, scaled = fit_scaler("auto,center", X[rows], np.unique(y[rows], return_inverse=True)[1], blocks)
    if scaled.shape[1] <= _WIDTH:
        return Space(scaler)
    sketch = scaled.T @ rng.standard_normal((len(rows), _WIDTH), dtype=np.float32)
    # The random part completes the axes where few rows span fewer than their number.
    sketch += np.abs(sketch).mean() * np.float32(1e-3) * rng.standard_normal(sketch.shape, dtype=np.float32)
    if len(rows) > 2 * _WIDTH:
        sketch = scaled.T @ (scaled @ scipy.linalg.qr(sketch, mode="economic")[0])
    return Space(scaler, scipy.linalg.qr(sketch, mode="economic")[0])


@dataclass(frozen=True)
class Sample:
    """Enough training rows of every seen class: their numbers, `reduced` features and labels."""

    space: Space
    rows: np.ndarray
    reduced: np.ndarray
    y: np.ndarray


def take_sample(task: Task, rng: np.random.Generator) -> Sample:
    """Draw the rows, and learn the space from them."""
    # Whole photos come first, as later examples will be such.
    order = np.lexsort((rng.random(len(task.y)), ~task.originals, task.y))
    first = np.searchsorted(task.y[order], task.y[order])
    wanted = task.originals[order] | ~task.originals[order[first]]
    quota = max(_FEWEST_ROWS_PER_CLASS, _MOST_ROWS // task.n_seen)
    rows = order[wanted & (np.arange(len(order)) - first < quota)]
    space = untaught_space(task.X, task.y, task.blocks, rng)
    reduced = np.vstack(
        [space.reduced(task.X[part]) for part in np.array_split(rows, len(rows) // _BATCH + 1)]
    )
    return Sample(space.taught(reduced, task.y[rows]), rows, reduced, task.y[rows])
