"""Layers that take their randomness from a run, never from torch's global generator."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fieldmark.training.products import product
from fieldmark.training.run import Run

LEAK = 0.2


def leaky(x: Tensor) -> Tensor:
    """Leaky ReLU. It overwrites `x` where no gradient is wanted."""
    return F.leaky_relu(x, LEAK, inplace=not x.requires_grad)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "relu": F.relu,
    "leaky": leaky,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


class Linear(nn.Module):
    """x W' + b. It starts as PyTorch's layer does or, given `std`, with normal weights and no offset.

    `fan_in` is for a layer that is one part of a wider one, and should start as that would.
    """

    def __init__(
        self,
        run: Run,
        n_in: int,
        n_out: int,
        *,
        std: float | None = None,
        bias: bool = True,
        fan_in: int | None = None,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(n_out, n_in, device=run.device))
        self.bias = nn.Parameter(torch.zeros(n_out, device=run.device)) if bias else None
        if self.weight.is_meta:
            return
        if std is None:
            bound = (fan_in or n_in) ** -0.5
            for values in self.parameters():
                nn.init.uniform_(values, -bound, bound, generator=run.generator)
        else:
            nn.init.normal_(self.weight, std=std, generator=run.generator)

    def raw(self, x: Tensor) -> Tensor:
        """The output in the working precision, for a caller that feeds it to another layer."""
        return product(x, self.weight, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.raw(x).to(self.weight.dtype)


class MLP(nn.Module):
    """Linear layers of the given `sizes`, input first. Several inputs are joined side by side.

    `hidden` and `output` name activations: none, relu, leaky, sigmoid or tanh.
    """

    def __init__(
        self,
        run: Run,
        sizes: Sequence[int],
        *,
        hidden: str = "leaky",
        output: str = "none",
        std: float | None = None,
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Linear(run, *shape, std=std) for shape in itertools.pairwise(sizes))
        self.hidden, self.output = hidden, output

    @property
    def linears(self) -> list[Linear]:
        return [layer for layer in self.layers if isinstance(layer, Linear)]

    def logits(self, *inputs: Tensor) -> Tensor:
        """The output before its activation."""
        x = torch.cat(inputs, dim=-1) if len(inputs) > 1 else inputs[0]
        *inner, last = self.linears
        for layer in inner:
            x = ACTIVATIONS[self.hidden](layer.raw(x))
        return last(x)

    def forward(self, *inputs: Tensor) -> Tensor:
        return ACTIVATIONS[self.output](self.logits(*inputs))
