"""Full Gaussian likelihoods, for tables of readings: there a row's length and a class's spread both count."""

from typing import ClassVar

import numpy as np
import scipy.linalg

from fieldmark.scaling import class_means
from fieldmark.storable import Record
from fieldmark.task import Task

# A class's own variances are trusted as much as the shared ones once it has this many rows.
_ROWS_TO_TRUST = 8
_BATCH = 8192


class Spread(Record, kind="gaussian:spread"):
    """Axes along which a covariance is the identity, and how each seen class departs from it.

    `within` is the share of each axis's variance that lies within classes, `log_ratios` the (n_seen, d)
    logarithm of each class's own against that, and `log_volume` the log-determinant of `axes`.
    """

    shapes: ClassVar = {"axes": "d d", "within": "d", "log_ratios": "s d"}

    axes: np.ndarray
    within: np.ndarray
    log_ratios: np.ndarray
    log_volume: float

    def terms(self, X: np.ndarray) -> np.ndarray:
        """(n, 2d + 1) terms of which every log-likelihood is a weighted sum."""
        rows = X @ self.axes
        return np.hstack([rows, rows**2, np.ones((len(X), 1), np.float32)])

    def likelihoods(self, means: np.ndarray, log_ratios: np.ndarray) -> np.ndarray:
        """(C, 2d + 1) weights of those terms, for classes with these (C, d) means and spreads."""
        means, variances = means @ self.axes, 1 + self.within * np.expm1(log_ratios.clip(-8, 8))
        constant = self.log_volume - (means**2 / variances + np.log(variances)).sum(axis=1) / 2
        return np.column_stack([means / variances, -0.5 / variances, constant]).astype(np.float32)


def fit_spreads(task: Task, within: np.ndarray, errors: np.ndarray) -> dict[str, Spread]:
    """One spread for measured means, and one that also allows for the (C, d) `errors` of predicted ones."""
    tight = _steadied(within, len(task.X) - task.n_seen)
    loose = tight + _steadied(errors.T @ errors / len(errors), len(errors))
    return {"tight": _fit_spread(task, tight, tight), "loose": _fit_spread(task, tight, loose)}


def _steadied(covariance: np.ndarray, count: int) -> np.ndarray:
    """Few rows say little about directions, so their covariance is drawn toward its diagonal."""
    share = max(len(covariance) / (len(covariance) + count), 1e-3)
    return (1 - share) * covariance.astype(float) + share * np.diag(np.diag(covariance))


def _fit_spread(task: Task, within: np.ndarray, total: np.ndarray) -> Spread:
    scale = np.sqrt(np.diag(total))
    sizes, turn = scipy.linalg.eigh(total / np.outer(scale, scale), driver="evd")
    # Of all whitenings, this one keeps each axis closest to one column.
    axes = (turn / np.sqrt(sizes) @ turn.T / scale[:, None]).astype(np.float32)
    share = ((within @ axes) * axes).sum(axis=0).clip(1e-6, 1).astype(np.float32)
    sums = np.zeros(task.means.shape)
    for start in range(0, len(task.X), _BATCH):
        X, y = task.X[start : start + _BATCH], task.y[start : start + _BATCH]
        squares = ((X - task.means[y]) @ axes) ** 2 / share
        sums += class_means(squares, y, task.n_seen) * np.bincount(y, minlength=task.n_seen)[:, None]
    freedom = np.bincount(task.y)[:, None] - 1
    overall = (sums.sum(axis=1, keepdims=True) + _ROWS_TO_TRUST) / (freedom * len(share) + _ROWS_TO_TRUST)
    ratios = (sums + _ROWS_TO_TRUST * overall) / (freedom + _ROWS_TO_TRUST)
    volume = -np.log(scale).sum() - np.log(sizes).sum() / 2
    return Spread(axes, share, np.log(ratios).astype(np.float32), float(volume))
