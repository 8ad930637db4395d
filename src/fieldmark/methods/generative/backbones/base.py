"""What a backbone is, and what it is given to learn from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from torch import Tensor, nn

from fieldmark.component import Component, Count
from fieldmark.errors import InputError
from fieldmark.methods.generative.backbones.networks import Conditional
from fieldmark.shapes import Shapes
from fieldmark.storable import Record
from fieldmark.task import Catalog, Task, Weights
from fieldmark.training import Episode, Losses, Rows, Run, Step

BETAS = (0.5, 0.999)
# Narrow descriptions differ little at length 1, and the noise beside them would drown them in a short run.
_NARROW_SPREAD = 3.0

# An `nn.ModuleDict`, whose members a type checker cannot know.
Nets = Any


class Sizes(Record, kind="backbone:sizes"):
    """The widths of a row and of a condition, and the number of seen classes."""

    width: int
    conditions: int
    n_seen: int


@dataclass(frozen=True, eq=False)
class Lesson:
    """The data and pace of one training run. `conditions` is (C, m), seen classes first."""

    run: Run
    task: Task
    rows: Rows
    conditions: Tensor
    learning_rate: float
    ways: int
    queries: int

    def draw(self) -> Episode:
        """A fresh batch of real rows: `queries` from each of `ways` seen classes."""
        return self.rows.episode(self.ways, self.queries)

    def step(
        self, name: str, parameters: Iterable[Tensor], loss: Callable[[], Tensor | Losses], **options: Any
    ) -> Step:
        """A step with the run's rate and the usual Adam, unless `options` say otherwise."""
        options = {"learning_rate": self.learning_rate, "betas": BETAS, **options}
        return Step(name, parameters, loss, **options)


class Backbone(Component):
    """Makes rows of a class from its condition, which is normally its description.

    A backbone holds options only; its networks live in the `nets` that `build` returns. A new one writes
    `losses`, and overrides whatever else differs from a perceptron on noise and condition.

    Parameters
    ----------
    hidden : the generator's hidden widths. None picks one layer to suit the features.
    noise : the width of the noise, or "description" for as wide as a description.
    output : the generator's last activation. "sigmoid", as in the papers, needs features between 0 and 1.
    clip : the bound on each entry of the generator's gradient, or None.
    """

    # The networks that the generator's step moves, and those that a fitted model keeps.
    trained: ClassVar[tuple[str, ...]] = ("generator", "encoder")
    kept: ClassVar[tuple[str, ...]] = ("generator",)
    # What a model file must give the arrays of `study`. d is the width of a row.
    shapes: ClassVar[Shapes] = {"gain": ""}
    # True if its steps never read a tensor's value or the iteration; see `train_in_stages`. Not inherited.
    replayable: ClassVar[bool] = False

    hidden: int | tuple[int, ...] | None = None
    noise: Count | Literal["description"] = 32
    output: Literal["sigmoid", "relu", "tanh", "none"] = "none"
    clip: float | None = 5.0

    def widths(self, sizes: Sizes) -> tuple[int, ...]:
        if self.hidden is None:
            return (min(1024, max(128, 4 * sizes.width)),)
        widths = tuple(np.atleast_1d(self.hidden).tolist())
        if not widths or not all(isinstance(width, int) and width > 0 for width in widths):
            raise InputError(f"`hidden` must be a width or a list of widths, not {self.hidden!r}.")
        return widths

    def noise_width(self, sizes: Sizes) -> int:
        return sizes.conditions if self.noise == "description" else self.noise

    def study(self, task: Task) -> Weights:
        """Whatever `conditions` needs to know of the training rows."""
        if not (task.describe.unit and task.describe.is_narrow):
            return {}
        return {"gain": _NARROW_SPREAD / (float(np.linalg.norm(task.seen_descriptions.std(axis=0))) or 1)}

    def conditions(self, studied: Weights, catalog: Catalog) -> np.ndarray:
        """(C, m) what the networks are told about each class: its description, then anything more."""
        return catalog.descriptions * studied.get("gain", 1)

    def build(self, run: Run, sizes: Sizes) -> nn.ModuleDict:
        """Every network, by name. It is also called to load a model, so it sees no data.

        Its tensors must be parameters or buffers on `run.device`, which loading replaces with stored ones.
        """
        layers = [*self.widths(sizes), sizes.width]
        generator = Conditional(run, self.noise_width(sizes), sizes.conditions, layers, self.output)
        return nn.ModuleDict({"generator": generator})

    def prepare(self, nets: Nets, lesson: Lesson) -> None:
        """Work before the main loop, such as filling buffers or training a classifier."""

    def generate(self, nets: Nets, run: Run, conditions: Tensor, shots: int) -> Tensor:
        """(k, shots, d) new rows for (k, m) conditions."""
        return nets.generator(run.normal(len(conditions), shots, nets.generator.n_in), conditions)

    def losses(self, nets: Nets, lesson: Lesson, real: Episode, fake: Tensor) -> Losses:
        """The generator's own loss terms. `fake` holds rows generated for `real.classes`."""
        return {}

    def steps(self, nets: Nets, lesson: Lesson) -> list[Step]:
        """The steps that come before the generator's in each iteration, such as a critic's."""
        return []

    def generator_step(self, nets: Nets, lesson: Lesson, loss: Callable[[], Losses]) -> Step:
        """The step that minimises `loss`: `losses`, plus whatever the method adds to them."""
        parameters = [values for name in self.trained if name in nets for values in nets[name].parameters()]
        return lesson.step("generator", parameters, loss, clip_value=self.clip)

    def transform(self, nets: Nets, X: Tensor) -> Tensor:
        """Rows (..., d) as the head sees them."""
        return X

    def resample(self, nets: Nets, run: Run, X: Tensor) -> Tensor:
        """As `transform`, but drawn at random where the backbone gives a row a distribution."""
        return self.transform(nets, X)

    def support(self, nets: Nets, run: Run, conditions: Tensor, shots: int) -> Tensor:
        """(k, shots, width of `transform`) made-up examples for the head at test time."""
        return self.transform(nets, self.generate(nets, run, conditions, shots))
