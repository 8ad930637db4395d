"""The score that the compatibility methods share."""

from typing import ClassVar

import numpy as np

from fieldmark.methods.classic import ClassicMethod
from fieldmark.shapes import Shapes
from fieldmark.task import Catalog, Task, Weights


class Bilinear(ClassicMethod):
    """Scores x' W a, for the (d, m) matrix W that `train` yields as "matrix"."""

    shapes: ClassVar[Shapes] = {"matrix": "d m", "classifiers": "d c"}

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        return {"classifiers": weights["matrix"] @ catalog.descriptions.T}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return X @ weights["classifiers"]


def class_sums(task: Task) -> np.ndarray:
    """(d, n_seen): X'Y for labels Y of 0 and 1."""
    return task.means.T * np.bincount(task.y).astype(np.float32)
