"""The metrics in which a row is compared with a prototype."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import scipy.linalg

from fieldmark.scaling import TINY
from fieldmark.storable import Record
from fieldmark.task import Task

# Distances are measured against W + shrinkage s I + doubt E'E / C. name: (shrinkage, doubt).
METRICS = {"main": (1, 0.4), "sharp": (0.1, 0.4), "plain": (7, 0.4), "wary": (1, 4)}
# A new class also strays in directions that no seen class took, so s grows with the errors E.
_STRAYING, _LEAST_SHRINKAGE, _MOST_SHRINKAGE = 5, 0.1, 8
# With one row of each class, this share of their variance is taken to lie within classes.
_WITHIN_SHARE = 0.3
_BATCH = 8192


class Metric(Record, kind="gaussian:metric"):
    """A precision matrix P as it acts on an orthonormal basis B: `pull` is B P and `gram` is B P B'."""

    shapes: ClassVar = {"pull": "r d", "gram": "r r"}

    pull: np.ndarray
    gram: np.ndarray

    def lengths(self, prototypes: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(((prototypes @ self.gram) * prototypes).sum(axis=1, keepdims=True), TINY))

    def classifiers(self, prototypes: np.ndarray) -> np.ndarray:
        """(C, d) vectors whose product with a row is its length along each of the (C, r) prototypes."""
        return prototypes / self.lengths(prototypes) @ self.pull

    def span(self, prototypes: np.ndarray) -> np.ndarray:
        """(d, k) axes that give a row's coordinates in the space that the prototypes span."""
        sizes, turn = scipy.linalg.eigh((prototypes @ self.gram @ prototypes.T).astype(float), driver="evd")
        kept = sizes > 1e-5 * sizes[-1] + TINY
        return ((turn[:, kept] / np.sqrt(sizes[kept])).astype(np.float32).T @ prototypes @ self.pull).T


def within_covariance(task: Task) -> np.ndarray:
    """W, the covariance of rows about their own class's mean."""
    if len(task.X) == task.n_seen:
        return np.diag(_WITHIN_SHARE * task.means.var(axis=0) + TINY)
    # Without a floor, classes of equal rows would make every difference infinitely sure.
    total = np.diag(1e-4 * task.means.var(axis=0) + TINY)
    for start in range(0, len(task.X), _BATCH):
        rows = task.X[start : start + _BATCH] - task.means[task.y[start : start + _BATCH]]
        total += rows.T @ rows / max(len(task.X) - task.n_seen, 1)
    return total


def prototype_basis(means: np.ndarray, named: np.ndarray) -> np.ndarray:
    """(r, d) orthonormal rows that span every prototype: the means, and the columns marked in `named`."""
    basis = np.eye(len(named), dtype=np.float32)
    if len(means) >= (~named).sum():
        return basis
    rest = np.zeros((len(means), len(named)), np.float32)
    rest[:, ~named] = scipy.linalg.qr(means[:, ~named].T, mode="economic")[0].T
    return np.vstack([basis[named], rest])


def fit_metrics(
    within: np.ndarray, blocks: tuple[int, ...], basis: np.ndarray, errors: np.ndarray
) -> Mapping[str, Metric]:
    """From W and the (C, r) leave-one-out errors, which show where predictions go astray."""
    floor = _floor(np.diag(within), np.mean((errors @ basis) ** 2, axis=0), blocks)
    solved = {}
    for shrinkage in {shrinkage for shrinkage, _ in METRICS.values()}:
        factor = scipy.linalg.cho_factor(within + np.diag(shrinkage * floor), overwrite_a=True)
        solved[shrinkage] = scipy.linalg.cho_solve(factor, basis.T).T
    metrics = {}
    for name, (shrinkage, doubt) in METRICS.items():
        # Woodbury's identity adds the errors at the cost of a C x C system.
        pulled = errors @ solved[shrinkage]
        along = (pulled @ basis.T).astype(float)
        inner = along @ errors.T + len(errors) / doubt * np.eye(len(errors))
        pull = solved[shrinkage] - np.linalg.solve(inner, along).T.astype(np.float32) @ pulled
        metrics[name] = Metric(pull, pull @ basis.T)
    return metrics


def _floor(within: np.ndarray, errors: np.ndarray, blocks: tuple[int, ...]) -> np.ndarray:
    """Each column's s, from the variances within classes and of the errors in its encoder's block."""
    widths = blocks if sum(blocks) == len(within) else (len(within),)
    own, wrong = (np.add.reduceat(part, np.cumsum((0, *widths[:-1]))) / widths for part in (within, errors))
    floors = np.clip(_STRAYING * wrong, _LEAST_SHRINKAGE * own, _MOST_SHRINKAGE * own)
    return np.repeat(floors, widths).astype(np.float32)
