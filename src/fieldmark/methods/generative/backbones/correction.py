"""A generator that starts from the prototypes of the `gaussian` method."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from torch import Tensor, nn

from fieldmark.methods.gaussian import fit_mean_process
from fieldmark.methods.generative.backbones.base import Sizes
from fieldmark.methods.generative.backbones.networks import Conditional
from fieldmark.methods.generative.backbones.vaegan import VAEGAN
from fieldmark.task import Catalog, Task, Weights
from fieldmark.training import Run


class Corrector(Conditional):
    """Adds `gain` times its output, which starts at zero, to the prototype that ends each condition."""

    def __init__(self, run: Run, noise: int, sizes: Sizes, hidden: tuple[int, ...], gain: float) -> None:
        super().__init__(run, noise, sizes.conditions, [*hidden, sizes.width])
        self.width, self.gain = sizes.width, gain
        for values in self.rest.linears[-1].parameters():
            nn.init.zeros_(values)

    def forward(self, x: Tensor, conditions: Tensor | None = None) -> Tensor:
        assert conditions is not None
        return conditions[:, None, -self.width :] + self.gain * super().forward(x, conditions)


class GaussianCorrection(VAEGAN, kind="backbone:gaussian-correction"):
    """f-VAEGAN that learns only a correction to the class means that a Gaussian process predicts.

    A seen class's mean is predicted from the other seen classes, so that it is as wrong as an unseen one's.
    With `correction=0`, every generated row is the predicted mean itself.
    """

    replayable: ClassVar[bool] = True
    shapes: ClassVar = {"means": "_ d", "centre": "d"}

    output: Literal["none"] = "none"
    correction: float = 1.0

    def study(self, task: Task) -> Weights:
        centre = task.means.mean(axis=0)
        return {
            "process": fit_mean_process(task, task.means - centre),
            "means": task.means - centre,
            "centre": centre,
        }

    def conditions(self, studied: Weights, catalog: Catalog) -> np.ndarray:
        prototypes = studied["centre"] + studied["process"].predict(catalog, studied["means"])
        return np.hstack([catalog.descriptions, prototypes], dtype=np.float32)

    def build(self, run: Run, sizes: Sizes) -> nn.ModuleDict:
        # The networks read the description alone.
        described = replace(sizes, conditions=sizes.conditions - sizes.width)
        nets = super().build(run, described)
        nets["generator"] = Corrector(
            run, self.noise_width(described), described, self.widths(sizes), self.correction
        )
        return nets
