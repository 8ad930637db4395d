"""The linear softmax classifier."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fieldmark.component import Count
from fieldmark.methods.generative.cost import Cost, multiplications
from fieldmark.methods.generative.heads.base import Head
from fieldmark.shapes import check_shapes
from fieldmark.task import Weights
from fieldmark.training import Linear, Rows, Run, Step, to_numpy, train

# However small an update is, it takes as long as this many multiplications.
_LEAST_UPDATE = 2**23
_USUAL_WIDTH = 64


class LinearSoftmax(Head, kind="head:linear"):
    """One affine layer fitted to the support by cross-entropy: the usual last stage of a generative method.

    Parameters
    ----------
    epochs, batch_size, learning_rate : of Adam. However small the support, it makes at least 100 updates.
    standardize : centre the support and bring it to unit spread first, so that few epochs are enough.
        Rows of fewer than 64 columns then get a rate that is higher in proportion.
    balanced : draw every class equally often, however many examples it has.
    """

    episodic: ClassVar[bool] = False

    epochs: Count = 5
    batch_size: Count = 256
    learning_rate: float = 1e-3
    standardize: bool = True
    balanced: bool = True

    def enroll(self, run: Run, supports: Sequence[Tensor]) -> Weights:
        X, sizes = torch.cat(list(supports)), np.array([len(support) for support in supports])
        centre, gain = torch.zeros_like(X[0]), 1.0
        if self.standardize:
            centre, gain = X.mean(dim=0), 1 / (float(X.var(dim=0).mean().sqrt()) or 1)
        rows = Rows(run, X.sub_(centre).mul_(gain).cpu().numpy(), np.repeat(np.arange(len(sizes)), sizes))
        layer = Linear(run, X.shape[1], len(sizes), std=0)
        draw = rows.balanced_batch if self.balanced else rows.batch

        def loss() -> Tensor:
            return self.misfit(layer, *draw(self.batch_size))

        # Few columns need larger weights for the same logits.
        rate = self.learning_rate * (max(1, _USUAL_WIDTH / X.shape[1]) if self.standardize else 1)
        step = Step("classifier", layer.parameters(), loss, rate, betas=(0.5, 0.999))
        train(run, layer, [step], self._updates(len(X)), label="Fitting the classifier")
        weight = layer.weight * gain
        return {"weight": to_numpy(weight), "bias": to_numpy(layer.get_parameter("bias") - weight @ centre)}

    def cost(self, n_rows: int, width: int, n_classes: int) -> Cost:
        # The layer and a batch each exist several times over: as gradients, moments and activations.
        numbers = 4 * (width * n_classes + self.batch_size * (width + n_classes))
        update = max(_LEAST_UPDATE, multiplications(self.batch_size, width, n_classes))
        return Cost(numbers, self._updates(n_rows) * update)

    def _updates(self, n_rows: int) -> int:
        return max(100, math.ceil(self.epochs * n_rows / self.batch_size))

    def misfit(self, layer: Linear, X: Tensor, labels: Tensor) -> Tensor:
        """The loss on one batch."""
        return F.cross_entropy(layer(X), labels)

    def scores(self, memory: Weights, queries: Tensor) -> Tensor:
        check_shapes(memory, {"weight": "c e", "bias": "c"}, e=queries.shape[1])
        run = Run()
        logits = F.linear(queries, run.tensor(memory["weight"]), run.tensor(memory["bias"]))
        return logits.log_softmax(dim=1)
