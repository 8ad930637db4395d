"""CIZSL."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fieldmark.methods.generative.backbones.base import Lesson, Nets, Sizes
from fieldmark.methods.generative.backbones.gazsl import PivotGAN
from fieldmark.training import Episode, Losses, Run

# The range of a mixture's proportions, and of both orders of the divergence.
_LOW, _HIGH = 0.2, 0.8


def invent(run: Run, conditions: Tensor, count: int) -> Tensor:
    """Mixtures of random pairs of `conditions`, as long as those are on average."""
    first, second = conditions[run.integers(len(conditions), 2, count)]
    mixed = torch.lerp(first, second, _LOW + (_HIGH - _LOW) * run.uniform(count, 1))
    return F.normalize(mixed, dim=-1) * conditions.norm(dim=-1).mean()


def sharma_mittal(logits: Tensor, order: Tensor, degree: Tensor) -> Tensor:
    """The divergence of each row's softmax from the uniform distribution."""
    log_overlap = (order * logits.log_softmax(dim=-1)).logsumexp(dim=-1) - (1 - order) * math.log(
        logits.shape[-1]
    )
    return (log_overlap * (1 - degree) / (1 - order)).expm1() / (degree - 1)


class CreativeGAN(PivotGAN, kind="backbone:cizsl"):
    """GAZSL, whose rows for invented classes must look real and yet new (Elhoseiny and Elfeki, ICCV 2019).

    Parameters
    ----------
    realism_weight : on the critic's opinion of those rows.
    creativity_weight : λ, on the divergence of their class probabilities from the uniform.
    """

    trained: ClassVar[tuple[str, ...]] = ("generator", "orders")
    replayable: ClassVar[bool] = True

    realism_weight: float = 1.0
    creativity_weight: float = 0.1

    def build(self, run: Run, sizes: Sizes) -> nn.ModuleDict:
        nets = super().build(run, sizes)
        nets["orders"] = nn.ParameterList([torch.zeros(2, device=run.device)])
        return nets

    def losses(self, nets: Nets, lesson: Lesson, real: Episode, fake: Tensor) -> Losses:
        invented = invent(lesson.run, lesson.conditions[: lesson.task.n_seen], fake.shape[:2].numel())
        rows = self.generate(nets, lesson.run, invented, 1)
        order, degree = _LOW + (_HIGH - _LOW) * nets.orders[0].sigmoid()
        divergences = sharma_mittal(nets.critic.classify(rows), order, degree)
        least, most = divergences.amin(), divergences.amax()
        return {
            **super().losses(nets, lesson, real, fake),
            "realism": -self.realism_weight * nets.critic(rows).mean(),
            "creativity": self.creativity_weight * (divergences.mean() - least) / (most - least + 1e-6),
        }
