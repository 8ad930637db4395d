"""One bilinear model trained to rank the true class first, in four variants."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from fieldmark.component import Count
from fieldmark.methods.compatibility.bilinear import Bilinear
from fieldmark.task import Catalog, Task, Weights
from fieldmark.training import Linear, NeuralMethod, Rows, Run, Step, to_numpy, train_in_stages

# With many classes the first steps meet hundreds of violations, and would overshoot.
_LONGEST_GRADIENT = 0.5


class Ranking(Bilinear, NeuralMethod):
    """Plain SGD on the violations [margin + F(x, c) - F(x, y)]+ of the wrong classes c.

    As in the papers, the regulariser is early stopping on held-out classes. Unlike theirs, a step averages
    over a batch and its length is capped, so one learning rate suits any number of classes.

    Parameters
    ----------
    margin : by how much the true class should lead.
    """

    grid: ClassVar = {"iterations": (10, 20, 40, 70, 100, 150, 220, 320, 450, 640, 900, 1300, 1800)}
    patience = 3

    folds: int = 1
    learning_rate: float = 3.0
    margin: float = 1.0
    batch_size: Count = 256

    def loss(self, violations: Tensor) -> Tensor:
        """(n,) losses from (n, n_seen) violations, which are 0 for the true class."""
        return violations.sum(dim=1)

    def learn(self, task: Task, run: Run, stops: Sequence[int]) -> Iterator[Weights]:
        rows, A = Rows.of(run, task), run.tensor(task.seen_descriptions)
        model = self._start(run, task.X.shape[1], A.shape[1])

        def objective() -> Tensor:
            X, y = rows.batch(self.batch_size)
            scores = self._compatibility(model(X), A)
            violations = (self.margin + scores - scores.gather(1, y[:, None])).relu()
            return self.loss(violations.scatter(1, y[:, None], 0)).mean()

        step = Step(
            "ranking",
            model.parameters(),
            objective,
            self.learning_rate,
            optimizer="sgd",
            clip_norm=_LONGEST_GRADIENT,
        )
        for _ in train_in_stages(run, model, [step], stops):
            yield {"matrix": to_numpy(model.weight).T}

    def _start(self, run: Run, width: int, described: int) -> Linear:
        return Linear(run, width, described, std=0.0, bias=False)

    def _compatibility(self, embedded: Tensor, A: Tensor) -> Tensor:
        return embedded @ A.T


class DeViSE(Ranking, kind="devise"):
    """A bilinear score, trained on the sum of every wrong class's margin violation.

    Frome et al., NeurIPS 2013. Checked against a third party's code, not the paper.

    Departures: the features stay fixed; steps are batched; the margin is 1, not 0.1; and all
    violations count, as in the paper's loss, although its training stops at the first that it meets.
    """


class ALE(Ranking, kind="ale"):
    """A bilinear score, trained on a ranking loss that cares most about the top of the list.

    Akata, Perronnin, Harchaoui and Schmid, CVPR 2013 and TPAMI 2016: the mean of a row's r violations
    times 1 + 1/2 + ... + 1/r. The sampled form was checked against a third party's code.

    Departures: steps are batched, and r is counted rather than estimated by sampling.
    """

    learning_rate: float = 5.0

    def loss(self, violations: Tensor) -> Tensor:
        ranks = torch.arange(1, violations.shape[1] + 1, device=violations.device)
        shares = (1 / ranks).cumsum(dim=0) / ranks
        return shares[((violations > 0).sum(dim=1) - 1).clamp(min=0)] * violations.sum(dim=1)


class SJE(Ranking, kind="sje"):
    """A bilinear score, trained as a structured SVM: only the worst violation counts.

    Akata, Reed, Walter, Lee and Schiele, CVPR 2015. Checked against a third party's code.

    Departures: steps are batched, and several kinds of description are joined into one vector, where
    the paper also tries a matrix for each.
    """

    learning_rate: float = 10.0

    def loss(self, violations: Tensor) -> Tensor:
        return violations.amax(dim=1)


class LATEM(Ranking, kind="latem"):
    """Several bilinear scores, of which each pair of photo and class uses its best.

    Xian, Akata, Sharma, Nguyen, Hein and Schiele, CVPR 2016: F(x, c) = max_i x' W_i a_c, with the
    hinge of one random wrong class. Checked against a copy of the authors' code.

    Departures: steps are batched and sum over all wrong classes, which is the paper's expected direction.
    K is an option, neither tuned nor pruned; the paper tries 2 to 10.

    Parameters
    ----------
    matrices : K.
    """

    shapes: ClassVar = {"matrix": "d _", "classifiers": "_ d c"}

    matrices: Count = 2

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        # Once they are stored, the classifiers say how many there are, whatever a file's option does.
        matrices = np.hsplit(weights["matrix"], len(weights.get("classifiers", ())) or self.matrices)
        return {"classifiers": np.stack([matrix @ catalog.descriptions.T for matrix in matrices])}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return reduce(np.maximum, (X @ classifiers for classifiers in weights["classifiers"]))

    def _start(self, run: Run, width: int, described: int) -> Linear:
        # Matrices that start alike never part.
        return Linear(run, width, self.matrices * described, std=width**-0.5, bias=False)

    def _compatibility(self, embedded: Tensor, A: Tensor) -> Tensor:
        return (embedded.unflatten(1, (self.matrices, -1)) @ A.T).amax(dim=1)
