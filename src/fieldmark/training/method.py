"""The base of the methods that learn by gradient descent."""

import copy
import itertools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from numpy.typing import ArrayLike

from fieldmark import __version__
from fieldmark.decision.selection import Settings
from fieldmark.estimator import Method
from fieldmark.task import Task, Weights
from fieldmark.training.checkpoints import fingerprint
from fieldmark.training.run import Precision, Run
from fieldmark.validation import make_task


class NeuralMethod(Method):
    """A subclass writes `learn` in place of `train`.

    Put "iterations" last in `grid`, rising, and all its lengths are tried in one run.

    Parameters
    ----------
    iterations : the length of training.
    learning_rate : the optimiser's step size.
    device : "auto", "cpu", "cuda" and so on, for training. Prediction runs on the CPU.
    precision : "auto", "bfloat16" or "float32", for training. Prediction is in float32.
    checkpoint : a folder in which long fits save their state. The same fit started again carries on from
        there, and ends as an unbroken one would. A fit that ends removes its files.
    """

    iterations: int | None = None
    learning_rate: float = 1e-3
    device: str = "auto"
    precision: Precision = "auto"
    checkpoint: str | Path | None = None

    def learn(self, task: Task, run: Run, stops: Sequence[int]) -> Iterator[Weights]:
        """Yield the weights after each number of iterations. Here `self` has a value for all of `grid`."""
        raise NotImplementedError

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        for settings, group in itertools.groupby(candidates, lambda each: each | {"iterations": None}):
            method = copy.copy(self)
            method.__dict__.update(settings)
            stops: list[Any] = [each.get("iterations", self.iterations) for each in group]
            run = Run(task.seed, self.device, self.precision)
            if self.checkpoint is not None:
                machine = (__version__, str(torch.__version__), run.device.type, run.bfloat16)
                run.checkpoints = Path(self.checkpoint, method._fingerprint(task, machine))
            yield from method.learn(task, run, stops)

    def fit(self, X: ArrayLike | None = None, y: ArrayLike | None = None, **details: Any) -> Self:
        if self.checkpoint is None:
            return super().fit(X, y, **details)
        # The folds and the final run share a folder, which stays until all of them are done.
        task = make_task(self.classes, X, y, None, (), None, self.description_scaling, self.random_state)
        folder = Path(self.checkpoint, self._fingerprint(task))
        worker = copy.copy(self)
        worker.checkpoint = folder
        self.fitted_ = super(NeuralMethod, worker).fit(X, y, **details).fitted_
        shutil.rmtree(folder, ignore_errors=True)
        return self

    def _fingerprint(self, task: Task, *more: Any) -> str:
        options = self.get_params(deep=False) | {"classes": task.classes, "checkpoint": None}
        return fingerprint(
            self.kind,
            options,
            task.seed,
            task.X,
            task.y,
            task.originals,
            task.photos,
            task.pool,
            task.shares,
            *more,
        )
