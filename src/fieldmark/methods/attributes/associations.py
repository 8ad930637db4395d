"""Attribute signatures predicted from class names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional as F

from fieldmark.classes import ClassSet
from fieldmark.component import Count
from fieldmark.decision.folds import Fold, Trial
from fieldmark.decision.selection import Settings
from fieldmark.errors import InputError
from fieldmark.methods.attributes.dap import DAP
from fieldmark.methods.attributes.signatures import Attributes
from fieldmark.scaling import unit_rows
from fieldmark.storable import Record
from fieldmark.task import Catalog, Task, Weights
from fieldmark.training import Run, Step, to_numpy, train


class Associator(Record, kind="associator"):
    """The probability of each attribute, from the vector of a class's name in `source`."""

    shapes: ClassVar = {"centre": "w", "matrix": "w k", "bias": "k"}

    source: str
    centre: np.ndarray
    matrix: np.ndarray
    bias: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.bias.shape

    def __call__(self, classes: ClassSet) -> np.ndarray:
        """(C, k), with NaN for a class whose name has no vector."""
        vectors = classes.vectors[self.source].reshape(len(classes), len(self.centre))
        return expit(unit_rows(vectors - self.centre) @ self.matrix + self.bias)


class Associations(DAP, kind="associations"):
    """Predicts blank trait cells from the words that name the class and the trait, then scores as DAP does.

    Al-Halah, Tapaswi and Stiefelhagen, CVPR 2016. Class c has attribute j with probability
    sigmoid(v_c' R v_j), where v are word vectors and R belongs to j's relation. Every R is a weighted sum
    of the same rank-one factors. Only the paper's abstract could be consulted; the rest is from memory.

    Departures: those of `DAP`. Relations are always found by clustering the trait names. Each attribute
    has a bias, weight decay replaces the sparsity constraint, and the two thresholds lie evenly about one
    half. Cells that the table gives are used as they are.

    Parameters
    ----------
    doubt : a predicted cell is left out if its probability is nearer than this to one half.
    relations, factors : how many of each.
    weight_decay : on the predictor, against a loss that is summed over the known cells.
    """

    needs_trait_vectors = True
    grid: ClassVar = {"penalty": (3.0, 0.3, 0.1), "doubt": (0.0, 0.1, 0.2, 0.3)}
    shapes: ClassVar = {**DAP.shapes, "associator": "k", "doubt": ""}

    doubt: float | None = None
    relations: Count = 8
    factors: Count = 64
    iterations: int = 200
    learning_rate: float = 0.02
    weight_decay: float = 2.0

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        source = next((name for name in ("words", "names") if name in task.classes.vectors), None)
        if source is None or task.classes.trait_vectors is None or not task.classes.trait_names:
            raise InputError(
                "`associations` needs traits, and word vectors of both the class names and the trait names. "
                "Give a text encoder or word vectors, or use `dap`."
            )
        attributes = Attributes.of(task, self.cut, ("traits",))
        associator = self._associator(task, attributes, source, task.classes.trait_vectors)
        for settings, weights in zip(candidates, self._detectors(task, attributes, candidates), strict=True):
            yield weights | {"associator": associator, "doubt": settings["doubt"]}

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        given = weights["attributes"].signatures(catalog)
        leaning = weights["associator"](catalog.classes) - 0.5
        predicted = np.where(np.abs(leaning) >= weights["doubt"], np.sign(leaning), 0)
        return {"signatures": np.where(given == 0, predicted, given)}

    def _associator(
        self, task: Task, attributes: Attributes, source: str, trait_vectors: np.ndarray
    ) -> Associator:
        run = Run(task.seed)
        centre, names = _centred(task.classes.vectors[source][: task.n_seen])
        traits = _centred(trait_vectors[attributes.columns])[1]
        model = _Relations(run, names.shape[1], traits, attributes.prior, self.relations, self.factors)
        signs, rows = run.tensor(attributes.signatures(task)[: task.n_seen]), run.tensor(names)

        def objective() -> Tensor:
            return (F.softplus(-signs * (rows @ model.matrix() + model.bias)) * signs.abs()).sum()

        step = Step(
            "association", model.parameters(), objective, self.learning_rate, weight_decay=self.weight_decay
        )
        train(run, model, [step], self.iterations)
        return Associator(source, centre, to_numpy(model.matrix()), to_numpy(model.bias))

    def rehearse(self, task: Task, fold: Fold, candidates: Sequence[Settings]) -> Iterator[Trial]:
        """Hidden classes stand in for the unseen ones, so they lose the cells that those lack."""
        traits = task.classes.traits.copy()
        hidden = np.setdiff1d(task.y, task.y[fold.fit_rows])
        if task.n_seen < len(traits):
            blank = np.isnan(traits[task.stand_ins(len(hidden), task.n_seen)])
            traits[hidden] = np.where(blank, np.nan, traits[hidden])
        else:  # Expect that they will be added by name alone.
            traits[hidden] = np.nan
        return super().rehearse(replace(task, classes=replace(task.classes, traits=traits)), fold, candidates)


def _centred(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean vector, and the directions from it; zero where a vector is missing."""
    centre = np.ma.masked_invalid(vectors).mean(axis=0).filled(0).astype(np.float32)
    return centre, np.nan_to_num(unit_rows(vectors - centre))


class _Relations(nn.Module):
    def __init__(
        self, run: Run, width: int, traits: np.ndarray, prior: np.ndarray, relations: int, factors: int
    ) -> None:
        super().__init__()
        groups = fcluster(linkage(traits, "ward"), relations, "maxclust") - 1 if len(traits) > 1 else [0]
        self.traits, self.groups = run.tensor(traits), run.tensor(groups)
        self.left = nn.Parameter(0.1 * run.normal(width, factors))
        self.right = nn.Parameter(0.1 * run.normal(traits.shape[1], factors))
        self.shares = nn.Parameter(run.normal(relations, factors))
        self.bias = nn.Parameter(run.tensor(prior).logit())

    def matrix(self) -> Tensor:
        """(width, k): R v_j for each attribute j."""
        return self.left @ (self.traits @ self.right * self.shares.index_select(0, self.groups)).T
