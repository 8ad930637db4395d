"""A learnt projection, then the nearest class."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from fieldmark.component import Count
from fieldmark.methods.prototypes.networks import PrototypeNetwork, cosines
from fieldmark.task import Catalog, Task, Weights
from fieldmark.training import MLP, Rows, Run, Step, freeze, train_in_stages


class DeepEmbedding(PrototypeNetwork, kind="deep-embedding"):
    """Small networks bring features and descriptions into one space, where the nearest class wins.

    The textbook scheme, which has no single paper. Nearness is by cosine.

    Parameters
    ----------
    space : "semantic" maps features to descriptions and "visual" maps descriptions to features, both
        trained towards the true partner; expect the most hubs from "semantic". "shared" maps both to a
        new space, trained by cross-entropy.
    hidden : the width of each network's hidden layer.
    width : of the shared space.
    scale : multiplies the cosines in the cross-entropy.
    """

    shapes: ClassVar = {"features": "d e", "descriptions": "m e", "prototypes": "c e"}

    space: Literal["semantic", "visual", "shared"] = "shared"
    hidden: Count = 1024
    width: Count = 256
    scale: float = 5.0
    batch_size: Count = 256
    weight_decay: float = 1e-3

    def learn(self, task: Task, run: Run, stops: Sequence[int]) -> Iterator[Weights]:
        rows, A = Rows.of(run, task), run.tensor(task.seen_descriptions)
        d, m = task.X.shape[1], A.shape[1]
        shapes = {
            "semantic": {"features": (d, m)},
            "visual": {"descriptions": (m, d)},
            "shared": {"features": (d, self.width), "descriptions": (m, self.width)},
        }[self.space]
        networks = {
            side: MLP(run, [n_in, self.hidden, n_out], hidden="relu")
            for side, (n_in, n_out) in shapes.items()
        }

        def objective() -> Tensor:
            X, y = rows.batch(self.batch_size)
            points = networks["features"](X) if "features" in networks else X
            prototypes = networks["descriptions"](A) if "descriptions" in networks else A
            if self.space == "shared":
                return F.cross_entropy(self.scale * cosines(points, prototypes), y)
            return (points - prototypes.index_select(0, y)).square().sum(dim=1).mean()

        both = nn.ModuleDict(networks)
        step = Step(
            self.space, both.parameters(), objective, self.learning_rate, weight_decay=self.weight_decay
        )
        for _ in train_in_stages(run, both, [step], stops):
            yield {side: freeze(network) for side, network in networks.items()}

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        A = catalog.descriptions
        return {"prototypes": weights["descriptions"](A) if "descriptions" in weights else A}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return super().scores(weights, weights["features"](X) if "features" in weights else X)
