"""The defaults that the published generative methods share."""

import copy
from collections.abc import Iterator, Sequence
from typing import ClassVar

from fieldmark.component import Count
from fieldmark.methods.generative.heads import Head
from fieldmark.methods.generative.method import Generative
from fieldmark.task import Task, Weights
from fieldmark.training import Run

_FEWEST_ITERATIONS = 200
_ITERATIONS_PER_FEATURE = 3
_ROWS_PER_ITERATION = 8
_NARROWEST, _WIDEST = 128, 512


class Recipe(Generative):
    """Defaults sized for a laptop: narrow whitened features, small networks, a high rate and a short run.

    The generator's weights are averaged, and the final softmax has a penalty. The presets have the published
    settings instead.

    With `iterations` None, the length of training grows with the number of rows and their width, up to
    `most_iterations`. With `backbone__hidden` None, it is twice the rows' width, within 128 to 512.
    """

    most_iterations: ClassVar[int] = 600

    head: str | Head = "softmax"
    folds: int = 1
    ways: Count = 64
    queries: Count = 2
    shots: Count = 2
    average_weights: bool = True
    # A critic's gradient penalty fixes a scale, so the length of the rows matters.
    scaling: str = "auto,whiten:256,sphere,length:3"

    def learn(self, task: Task, run: Run, stops: Sequence[int | None]) -> Iterator[Weights]:
        n_rows, width = task.X.shape
        wanted = max(_FEWEST_ITERATIONS, _ITERATIONS_PER_FEATURE * width, n_rows // _ROWS_PER_ITERATION)
        usual = min(wanted, self.most_iterations)
        method = copy.copy(self)
        if self.part("backbone").hidden is None:
            method.set_params(backbone__hidden=min(max(2 * width, _NARROWEST), _WIDEST))
        return super(Recipe, method).learn(task, run, [usual if stop is None else stop for stop in stops])
