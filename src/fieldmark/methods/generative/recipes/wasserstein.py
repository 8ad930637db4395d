"""Methods built on a conditional Wasserstein GAN."""

from typing import ClassVar

import numpy as np
from scipy.special import entr, softmax

from fieldmark.component import Count
from fieldmark.errors import InputError
from fieldmark.methods.generative.backbones import Backbone
from fieldmark.methods.generative.cost import Cost, multiplications
from fieldmark.methods.generative.heads import Head
from fieldmark.methods.generative.recipes import published
from fieldmark.methods.generative.recipes.base import Recipe
from fieldmark.methods.generative.trained import TrainedBackbone, TrainedHead
from fieldmark.task import Catalog, Task, Weights

_MOST_POOL_ROWS = 10_000


class WGAN(Recipe, kind="wgan"):
    """A generator learns to fool a Wasserstein critic, and a softmax is fitted to the rows it makes.

    The f-WGAN of Xian, Lorenz, Schiele and Akata, "Feature Generating Networks for Zero-Shot Learning",
    CVPR 2018. Both networks see the description, and the critic has a gradient penalty.

    Departures: those of `Recipe`. The generator's output is linear, because the features are centred.
    The critic takes three steps in each iteration, not five.
    """

    presets: ClassVar = published.WGAN
    part_options: ClassVar = {"wgan": {"critic_steps": 3}}

    backbone: str | Backbone = "wgan"


class FCLSWGAN(Recipe, kind="f-clswgan"):
    """A Wasserstein GAN whose rows must also be named rightly by a classifier that was fitted to real ones.

    Xian, Lorenz, Schiele and Akata, "Feature Generating Networks for Zero-Shot Learning", CVPR 2018.
    The classifier is a linear softmax over the seen classes, and stays frozen.

    Departures: those of `WGAN`.
    """

    presets: ClassVar = published.F_CLSWGAN

    backbone: str | Backbone = "f-clswgan"


class LisGAN(Recipe, kind="lisgan"):
    """f-CLSWGAN, with generated rows held near a few cluster centres of their class, its "soul samples".

    Li, Jing, Lu, Ding, Zhu and Huang, "Leveraging the Invariant Side of Generative Zero-Shot Learning",
    CVPR 2019. Given unlabelled rows, a second stage adds those whose prediction has the least entropy to
    their predicted classes, and fits the classifier again.

    Departures: those of `WGAN`. The term on class means uses the batch's generated rows, not 20 more for
    every seen class. The second stage reads the pool, never the rows to be predicted; the model keeps up
    to 10,000 rows of it, and the second classifier starts afresh. The authors' code ranks by an entropy of
    log-probabilities, and this by that of probabilities.

    Parameters
    ----------
    confident_share : the share of the pool that the second stage adds.
    """

    presets: ClassVar = published.LISGAN

    backbone: str | Backbone = "lisgan"
    shots: Count = 4
    confident_share: float = 0.2

    def supports(self, weights: Weights, catalog: Catalog) -> list[np.ndarray]:
        supports = super().supports(weights, catalog)
        if "pool" not in weights:
            return supports
        head, pool = weights["head"], weights["pool"]
        scores = head.scores(head.enroll(supports, catalog.seed), pool)
        entropy = entr(softmax(scores, axis=1)).sum(axis=1)
        confident = np.argsort(entropy, kind="stable")[: round(self.confident_share * len(pool))]
        rows, labels = pool[confident], scores[confident].argmax(axis=1)
        return [
            np.vstack([support, head.condense(rows[labels == label])]) if label in labels else support
            for label, support in enumerate(supports)
        ]

    def cost(self, weights: Weights, catalog: Catalog) -> Cost:
        cost = super().cost(weights, catalog)
        if "pool" not in weights:
            return cost
        head, (n_rows, width), n_classes = weights["head"].head, weights["pool"].shape, len(catalog.classes)
        # At worst, a head compares each row of the pool with every number that it holds.
        scoring = Cost(4 * n_rows * n_classes, multiplications(n_rows, cost.numbers))
        return cost + cost + scoring + head.cost(n_rows, width, n_classes)

    def check_options(self, prefix: str = "") -> None:
        super().check_options(prefix)
        if self.confident_share > 1:
            raise InputError(f"The option confident_share takes 0 to 1, not {self.confident_share}.")

    def _weights(self, task: Task, backbone: TrainedBackbone, head: TrainedHead | None = None) -> Weights:
        weights = super()._weights(task, backbone, head)
        if task.pool is not None and len(task.pool) and self.confident_share:
            kept = np.random.default_rng(task.seed).permutation(len(task.pool))[:_MOST_POOL_ROWS]
            weights["pool"] = backbone.transform(task.pool[kept])
        return weights


class ZSML(Recipe, kind="zsml"):
    """A GAN is meta-learnt, so that what it learns from some classes carries over to other classes.

    Verma, Brahma and Rai, "Meta-Learning for Generalized Zero-Shot Learning", AAAI 2020. The support and
    query classes of a task are disjoint, and a linear SVM predicts. The loss is the paper's Wasserstein
    one, and the gradients are first-order as in the authors' code.

    Departures: those of `WGAN`. An iteration has one task, not ten, and one inner step, not five. The critic
    also takes ordinary steps between tasks, with a gradient penalty, and all outer updates are Adam's.
    The networks have one hidden layer, without dropout or batch normalisation. Noise has the same spread
    in training and in synthesis. The published settings are known too incompletely for a preset.
    """

    backbone: str | Backbone = "zsml"
    head: str | Head = "svm"
    queries: Count = 3
    shots: Count = 1
