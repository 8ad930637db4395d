"""What a head is."""

import itertools
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fieldmark.component import Component
from fieldmark.methods.generative.cost import Cost
from fieldmark.shapes import check_shapes
from fieldmark.task import Weights
from fieldmark.training import Run, to_numpy

# Queries are scored in pieces, so that no more than about this many pairs exist at once.
_MOST_PAIRS = 2**24


class Head(Component):
    """Classifies queries by examples of each class, the support, whether those are real or generated.

    A head holds options only. A new one writes `compare`, and `build` if it learns an embedding.
    One that is fitted to its support, and so passes no gradient back, writes `enroll` and `scores` instead
    and sets `episodic` to False.
    """

    episodic: ClassVar[bool] = True
    # See `Backbone.replayable`. Not inherited.
    replayable: ClassVar[bool] = False

    def build(self, run: Run, width: int) -> nn.Module:
        """The embedding, from (..., width) to (..., e)."""
        return nn.Identity()

    def prepare(self, net: nn.Module, X: Tensor) -> None:
        """Adjust a new embedding to the (n, width) training rows."""

    def condense(self, support: Tensor) -> Tensor:
        """What is worth keeping of (..., shots, e) embedded examples of one class, as (..., fewer, e)."""
        return support

    def compare(self, support: Tensor, queries: Tensor) -> Tensor:
        """(n, k) logits of (n, e) queries for (k, shots, e) condensed support. Each column stands alone."""
        raise NotImplementedError

    def loss(self, net: nn.Module, support: Tensor, queries: Tensor) -> Tensor:
        """An episode's cross-entropy: (k, shots, d) support and (k, n, d) queries of the same classes."""
        logits = self.compare(self.condense(net(support)), net(queries).flatten(0, 1))
        truth = torch.arange(len(logits), device=logits.device) // queries.shape[1]
        return F.cross_entropy(logits, truth)

    def enroll(self, run: Run, supports: Sequence[Tensor]) -> Weights:
        """What `scores` needs, from each class's condensed (shots, e) support. `shots` may differ."""
        return {
            "support": tuple(
                to_numpy(torch.stack(list(same))) for _, same in itertools.groupby(supports, len)
            )
        }

    def cost(self, n_rows: int, width: int, n_classes: int) -> Cost:
        """What `enroll` takes for so much support, besides holding it."""
        return Cost()

    def scores(self, memory: Weights, queries: Tensor) -> Tensor:
        """(n, C) scores of (n, e) embedded queries."""
        check_shapes(memory, {"support": ("_ _ e",)}, e=queries.shape[1])
        columns = []
        for support in map(Run().tensor, memory["support"]):
            pieces = queries.split(max(1, _MOST_PAIRS // support.shape[:2].numel()))
            columns.append(torch.cat([self.compare(support, piece) for piece in pieces]))
        return torch.cat(columns, dim=1)
