"""Where a training run happens, and its one source of randomness."""

import copy
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fieldmark.hardware import has_bfloat16, pick_device

Precision = Literal["auto", "bfloat16", "float32"]


class Run:
    """A seed, a device and a precision. Every random number of a run comes from its `generator`.

    Parameters
    ----------
    precision : "bfloat16" multiplies by large layers in that type during training. Weights, updates and
        losses are always float32. "auto" picks it where the hardware has it.
    checkpoints : a folder that belongs to this run alone, or None.

    Attributes
    ----------
    iteration : how many iterations the current loop has finished, for schedules such as warm-ups.
    """

    def __init__(
        self,
        seed: int = 0,
        device: str = "cpu",
        precision: Precision = "float32",
        *,
        checkpoints: Path | None = None,
    ) -> None:
        self.device = pick_device(device)
        self.bfloat16 = has_bfloat16(self.device) if precision == "auto" else precision == "bfloat16"
        self.generator = torch.Generator(self.device).manual_seed(seed)
        self.checkpoints = checkpoints
        self.iteration = 0
        self.loops = 0

    @classmethod
    def blank(cls) -> "Run":
        """A run whose networks have shapes but take no memory, until saved weights are put into them."""
        run = cls()
        run.device = torch.device("meta")
        return run

    def fork(self) -> "Run":
        """A run for side work during a pause, which leaves this one's random numbers as they were."""
        fork = copy.copy(self)
        fork.generator = torch.Generator(self.device).manual_seed(self.generator.initial_seed() + 1)
        fork.checkpoints = None
        return fork

    def tensor(self, array: ArrayLike) -> Tensor:
        """`array` on the device, as float32 or int64. On a CPU it may share memory, so never write to it."""
        array = np.asarray(array)
        dtype = {"f": np.float32, "b": np.bool_}.get(array.dtype.kind, np.int64)
        return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def integers(self, high: int, *shape: int) -> Tensor:
        return torch.randint(high, shape, generator=self.generator, device=self.device)

    def choice(self, high: int, count: int) -> Tensor:
        """`count` different numbers below `high`, or all of them, in random order."""
        return self.uniform(high).topk(min(count, high)).indices
