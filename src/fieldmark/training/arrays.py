"""Networks to and from the arrays that a model file holds."""

from collections.abc import Callable, Mapping
from typing import ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from fieldmark.errors import InputError
from fieldmark.shapes import in_batches, longest_side
from fieldmark.storable import Record
from fieldmark.training.layers import ACTIVATIONS, MLP
from fieldmark.training.run import Run

Network = TypeVar("Network", bound=nn.Module)


def to_numpy(tensor: Tensor) -> np.ndarray:
    """A copy that further training leaves alone."""
    return tensor.detach().to("cpu", copy=True).numpy()


def to_arrays(network: nn.Module) -> dict[str, np.ndarray]:
    """A copy of every parameter and buffer, by name."""
    return {name: to_numpy(values) for name, values in network.state_dict().items()}


def restore(build: Callable[[Run], Network], arrays: Mapping[str, np.ndarray]) -> Network:
    """The network that `build` makes, ready to predict on the CPU. It shares memory with `arrays`.

    It takes no memory of its own, so options that ask for other sizes than those of `arrays` cost nothing.
    """
    network, run = build(Run.blank()), Run()
    wanted = {name: tuple(values.shape) for name, values in network.state_dict().items()}
    if wanted != {name: values.shape for name, values in arrays.items()}:
        raise InputError("the network that its options ask for does not fit its arrays")
    network.load_state_dict({name: run.tensor(values) for name, values in arrays.items()}, assign=True)
    return network.requires_grad_(False).eval()


class Perceptron(Record, kind="perceptron"):
    """A trained `MLP` as a storable function from arrays to arrays."""

    shapes: ClassVar = {"weights": ("_ _",), "biases": ("_",)}

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    activations: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int]:
        """The widths of its input and its output."""
        return self.weights[0].shape[1], max(len(self.weights[-1]), len(self.biases[-1]))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return in_batches(self._through, X, longest_side(self))

    def _through(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(np.float32, copy=False)
        for weight, bias, activation in zip(self.weights, self.biases, self.activations, strict=True):
            x = ACTIVATIONS[activation](torch.from_numpy(x @ weight.T + bias)).numpy()
        return x


def freeze(network: MLP) -> Perceptron:
    layers = network.linears
    return Perceptron(
        tuple(to_numpy(layer.weight) for layer in layers),
        tuple(to_numpy(layer.get_parameter("bias")) for layer in layers),
        (network.hidden,) * (len(layers) - 1) + (network.output,),
    )
