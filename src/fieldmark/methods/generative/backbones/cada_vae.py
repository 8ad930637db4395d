"""CADA-VAE."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from fieldmark.component import Count
from fieldmark.methods.generative.backbones.base import Lesson, Nets, Sizes
from fieldmark.methods.generative.backbones.networks import Conditional
from fieldmark.methods.generative.backbones.pool_critic import PoolCritic
from fieldmark.methods.generative.backbones.vae import divergence, draw_latent
from fieldmark.training import MLP, Episode, Losses, Run, Step

# The published warm-ups: from and until which share of `warm_up` each weight rises.
_KL_RISE, _CROSS_RISE, _ALIGNMENT_RISE = (0, 0.93), (0.21, 0.75), (0.06, 0.22)


def gaussian_distance(first: Tensor, second: Tensor) -> Tensor:
    """The mean 2-Wasserstein distance between diagonal Gaussians, each given as means and log-variances."""
    (mean, log_variance), (other_mean, other_log_variance) = first.chunk(2, dim=-1), second.chunk(2, dim=-1)
    spreads = (log_variance / 2).exp() - (other_log_variance / 2).exp()
    return torch.cat([mean - other_mean, spreads], dim=-1).norm(dim=-1).mean()


class Units(nn.Module):
    """A shift and one gain on rows."""

    def __init__(self, run: Run, width: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(width, device=run.device))
        self.spread = nn.Buffer(torch.ones(1, device=run.device))

    def forward(self, X: Tensor) -> Tensor:
        return (X - self.centre) / self.spread

    def undo(self, X: Tensor) -> Tensor:
        return X * self.spread + self.centre


class AlignedVAEs(PoolCritic, kind="backbone:cada-vae"):
    """A VAE of rows and a VAE of descriptions share one latent space (Schönfeld et al., CVPR 2019).

    The head works in that space, on latents drawn for a description. `noise` is its width.

    Parameters
    ----------
    kl_weight : β.
    cross_weight : gamma, on the error of decoding each latent with the other VAE's decoder.
    alignment_weight : δ, on the distance between the latent distributions of a row and its description.
    warm_up : the iterations over which those three weights rise from zero.
    standardize : centre rows and bring them to unit spread first, so that those weights suit any `scaling`.
    """

    trained: ClassVar[tuple[str, ...]] = (
        "generator",
        "encoder",
        "description_encoder",
        "description_decoder",
    )
    kept: ClassVar[tuple[str, ...]] = ("generator", "encoder", "description_encoder", "units")

    noise: Count | Literal["description"] = 64
    kl_weight: float = 0.25
    cross_weight: float = 2.37
    alignment_weight: float = 2.0
    warm_up: Count = 400
    standardize: bool = True

    def build(self, run: Run, sizes: Sizes) -> nn.ModuleDict:
        widths, latent = self.widths(sizes), self.noise_width(sizes)
        return nn.ModuleDict(
            {
                "units": Units(run, sizes.width),
                "encoder": MLP(run, [sizes.width, *widths, 2 * latent]),
                "generator": Conditional(run, latent, 0, [*widths, sizes.width], self.output),
                "description_encoder": MLP(run, [sizes.conditions, *widths, 2 * latent]),
                "description_decoder": MLP(run, [latent, *widths, sizes.conditions]),
            }
        )

    def prepare(self, nets: Nets, lesson: Lesson) -> None:
        if self.standardize and self.output == "none":
            nets.units.centre.copy_(lesson.rows.X.mean(dim=0))
            nets.units.spread.fill_(float(lesson.rows.X.var(dim=0).mean().sqrt()) or 1)
        super().prepare(nets, lesson)

    def losses(self, nets: Nets, lesson: Lesson, real: Episode, fake: Tensor) -> Losses:
        run, conditions = lesson.run, lesson.conditions[real.classes, None]
        rows = nets.units(real.X)
        of_rows = nets.encoder(rows)
        of_descriptions = nets.description_encoder(conditions).expand_as(of_rows)
        mean, log_variance = torch.stack([of_rows, of_descriptions]).chunk(2, dim=-1)
        latents = draw_latent(run, mean, log_variance)
        row_from_row, row_from_description = _l1(nets.generator(latents), rows)
        description_from_row, description_from_itself = _l1(nets.description_decoder(latents), conditions)

        def risen(start: float, end: float) -> float:
            return min(1, max(0, (run.iteration / self.warm_up - start) / (end - start)))

        distance = gaussian_distance(of_rows, of_descriptions)
        return {
            **super().losses(nets, lesson, real, fake),
            "reconstruction": row_from_row + description_from_itself,
            # `divergence` averages over the two VAEs.
            "kl": self.kl_weight * risen(*_KL_RISE) * 2 * divergence(mean, log_variance),
            "cross": self.cross_weight * risen(*_CROSS_RISE) * (row_from_description + description_from_row),
            "alignment": self.alignment_weight * risen(*_ALIGNMENT_RISE) * distance,
        }

    def generator_step(self, nets: Nets, lesson: Lesson, loss: Callable[[], Losses]) -> Step:
        return replace(super().generator_step(nets, lesson, loss), optimizer="amsgrad", betas=(0.9, 0.999))

    def generate(self, nets: Nets, run: Run, conditions: Tensor, shots: int) -> Tensor:
        return nets.units.undo(nets.generator(self.support(nets, run, conditions, shots)))

    def transform(self, nets: Nets, X: Tensor) -> Tensor:
        return nets.encoder(nets.units(X)).chunk(2, dim=-1)[0]

    def resample(self, nets: Nets, run: Run, X: Tensor) -> Tensor:
        return draw_latent(run, *nets.encoder(nets.units(X)).chunk(2, dim=-1))

    def support(self, nets: Nets, run: Run, conditions: Tensor, shots: int) -> Tensor:
        encoded = nets.description_encoder(conditions)[:, None].expand(-1, shots, -1)
        return draw_latent(run, *encoded.chunk(2, dim=-1))


def _l1(decoded: Tensor, target: Tensor) -> Tensor:
    """The mean L1 error of each of the two (k, shots, width) parts of `decoded`."""
    return (decoded - target).abs().sum(dim=-1).mean(dim=(1, 2))
