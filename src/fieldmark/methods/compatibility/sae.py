"""A linear autoencoder whose code is the class description."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

import numpy as np

from fieldmark.decision.selection import Settings
from fieldmark.methods.classic import ClassicMethod, published
from fieldmark.methods.compatibility.bilinear import class_sums
from fieldmark.methods.linear_models import Spectrum
from fieldmark.scaling import unit_rows
from fieldmark.task import Catalog, Task, Weights


class SAE(ClassicMethod, kind="sae"):
    """A linear map to descriptions whose transpose must also rebuild the features.

    Kodirov, Xiang and Gong, CVPR 2017. With each row's description in S, minimising
    |X - S W|^2 + l |X W' - S|^2 is the Sylvester equation S'S W + l W X'X = (1 + l) S'X, solved here on
    the principal axes of both sides. Classes are compared by cosine.

    Departure: the authors' code rescales the rows of W to length 1 before predicting; the paper and
    this class do not.

    Parameters
    ----------
    encoder_weight : l.
    direction : compare in description space ("encoder") or in feature space ("decoder").
    """

    grid: ClassVar = {
        "encoder_weight": (0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1e3),
        "direction": ("encoder", "decoder"),
    }
    shapes: ClassVar = {"matrix": "m d", "prototypes": "c e"}
    presets: ClassVar = {
        f"sae-{data}": published("unit", "unit", encoder_weight=weight, direction="decoder")
        for data, weight in {"cub": 0.2, "awa2": 0.2, "sun": 0.16}.items()
    }

    encoder_weight: float | None = None
    direction: Literal["encoder", "decoder"] | None = None

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        A = task.seen_descriptions.astype(float)
        codes, features = Spectrum.of(A * np.sqrt(np.bincount(task.y))[:, None]), Spectrum.of(task.X)
        product = (A @ codes.axes).T @ (class_sums(task).T @ features.axes)
        for settings in candidates:
            weight = settings["encoder_weight"]
            turned = (1 + weight) * product / (codes.values[:, None] + weight * features.values)
            matrix = (codes.axes @ turned).astype(np.float32) @ features.axes.T
            yield {"matrix": matrix, "direction": settings["direction"]}

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        A = catalog.descriptions
        return {"prototypes": unit_rows(A if weights["direction"] == "encoder" else A @ weights["matrix"])}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        rows = X @ weights["matrix"].T if weights["direction"] == "encoder" else X
        return unit_rows(rows) @ weights["prototypes"].T
