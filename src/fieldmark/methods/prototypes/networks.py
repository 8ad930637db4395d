"""Networks that turn a description into a point in feature space."""

from typing import ClassVar

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from fieldmark.methods.classic import ClassicMethod
from fieldmark.scaling import unit_rows
from fieldmark.shapes import Shapes
from fieldmark.task import Catalog, Task, Weights
from fieldmark.training import NeuralMethod


class PrototypeNetwork(ClassicMethod, NeuralMethod):
    """Scores a row by its cosine to the prototypes that the "network" makes of the descriptions."""

    grid: ClassVar = {"iterations": (10, 20, 40, 70, 100, 150, 220, 320, 450, 640, 900)}
    patience = 3
    shapes: ClassVar[Shapes] = {"network": "m d", "prototypes": "c d"}

    folds: int = 1

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        return {"prototypes": weights["network"](catalog.descriptions)}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return unit_rows(X) @ unit_rows(weights["prototypes"]).T


def output_for(task: Task) -> str:
    """The papers end on a ReLU, which can only suit features that are never negative."""
    return "relu" if task.X.min() >= 0 else "none"


def cosines(rows: Tensor, prototypes: Tensor) -> Tensor:
    return F.normalize(rows) @ F.normalize(prototypes).T
