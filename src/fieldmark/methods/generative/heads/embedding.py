"""The embedding that the prototypical and the matching network learn."""

import torch
from torch import Tensor, nn

from fieldmark.methods.generative.heads.base import Head
from fieldmark.training import MLP, Run


class Embedding(nn.Module):
    def __init__(self, layers: MLP, centre: Tensor) -> None:
        super().__init__()
        self.layers = layers
        self.centre = nn.Buffer(centre)

    def forward(self, X: Tensor) -> Tensor:
        return self.layers(X - self.centre)


class EmbeddingHead(Head):
    """A head with square layers that start near the identity.

    Parameters
    ----------
    hidden_layers : n_h. With 0 there is one layer.
    off_diagonal : the standard deviation of the starting weights beside the diagonal of ones.
        None starts the layers as PyTorch does.
    rectify : end with a ReLU, as the paper does. Otherwise rows are centred first and keep their signs.
    """

    hidden_layers: int = 0
    off_diagonal: float | None = 0.0
    rectify: bool = False

    def build(self, run: Run, width: int) -> nn.Module:
        sizes = [width] * (self.hidden_layers + 2)
        layers = MLP(
            run, sizes, hidden="relu", output="relu" if self.rectify else "none", std=self.off_diagonal
        )
        if self.off_diagonal is not None and run.device.type != "meta":
            for layer in layers.linears:
                layer.weight.detach().fill_diagonal_(1)
        return Embedding(layers, torch.zeros(width, device=run.device))

    def prepare(self, net: nn.Module, X: Tensor) -> None:
        if not self.rectify:
            net.get_buffer("centre").copy_(X.mean(dim=0))
