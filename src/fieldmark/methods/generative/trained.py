"""Backbones and heads with their weights: storable, and called on arrays, in float32 on the CPU."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from fieldmark.methods.generative.backbones import Backbone, Nets, Sizes
from fieldmark.methods.generative.heads import Head
from fieldmark.shapes import check_shapes, in_batches, longest_side
from fieldmark.storable import Record
from fieldmark.task import Catalog, Weights
from fieldmark.training import Run, restore, to_arrays

_CPU = Run()


def _kept(backbone: Backbone, nets: Nets) -> nn.ModuleDict:
    return nn.ModuleDict({name: nets[name] for name in backbone.kept})


class TrainedBackbone(Record, kind="trained-backbone"):
    backbone: Backbone
    sizes: Sizes
    studied: Weights
    arrays: Mapping[str, np.ndarray]

    def __post_init__(self) -> None:
        check_shapes(self.studied, self.backbone.shapes, d=self.sizes.width)

    @classmethod
    def of(cls, backbone: Backbone, sizes: Sizes, studied: Weights, nets: Nets) -> Self:
        return cls(backbone, sizes, studied, to_arrays(_kept(backbone, nets)))

    @cached_property
    def nets(self) -> Nets:
        return restore(lambda run: _kept(self.backbone, self.backbone.build(run, self.sizes)), self.arrays)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "nets"}

    def conditions(self, catalog: Catalog) -> np.ndarray:
        return self.backbone.conditions(self.studied, catalog)

    def generate(self, run: Run, condition: np.ndarray, shots: int) -> np.ndarray:
        return self._made(self.backbone.generate, run, condition, shots)

    def support(self, run: Run, condition: np.ndarray, shots: int) -> np.ndarray:
        return self._made(self.backbone.support, run, condition, shots)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self._applied(partial(self.backbone.transform, self.nets), X)

    def resample(self, run: Run, X: np.ndarray) -> np.ndarray:
        return self._applied(partial(self.backbone.resample, self.nets, run), X)

    def _made(self, make: Callable[..., Tensor], run: Run, condition: np.ndarray, shots: int) -> np.ndarray:
        conditions = run.tensor(condition[None])
        return self._applied(
            lambda rows: make(self.nets, run, conditions, len(rows))[0], np.empty((shots, 0))
        )

    def _applied(self, step: Callable[[Tensor], Tensor], X: np.ndarray) -> np.ndarray:
        return in_batches(lambda rows: step(_CPU.tensor(rows)).numpy(), X, self._widest)

    @cached_property
    def _widest(self) -> int:
        return longest_side(self.arrays)


class TrainedHead(Record, kind="trained-head"):
    head: Head
    width: int
    arrays: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, head: Head, width: int, net: nn.Module) -> Self:
        return cls(copy.copy(head), width, to_arrays(net))

    @classmethod
    def untrained(cls, head: Head, X: np.ndarray, seed: int) -> Self:
        """`head` as it starts out on rows like `X`."""
        net = head.build(Run(seed), X.shape[1])
        head.prepare(net, _CPU.tensor(X))
        return cls.of(head, X.shape[1], net)

    @cached_property
    def net(self) -> nn.Module:
        return restore(lambda run: self.head.build(run, self.width), self.arrays)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "net"}

    def trainable(self, run: Run) -> nn.Module:
        """A copy of the embedding on the run's device."""
        net = self.head.build(run.fork(), self.width)
        net.load_state_dict({name: run.tensor(values) for name, values in self.arrays.items()})
        return net

    def condense(self, support: np.ndarray) -> np.ndarray:
        """What the head keeps of one class's (shots, width) examples."""
        return self.head.condense(self.net(_CPU.tensor(support))).numpy()

    def enroll(self, supports: Sequence[np.ndarray], seed: int) -> Weights:
        return self.head.enroll(Run(seed), [_CPU.tensor(support) for support in supports])

    def scores(self, memory: Weights, X: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self.head.scores(memory, self.net(_CPU.tensor(X))).numpy()
