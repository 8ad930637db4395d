"""A Gaussian process from descriptions to class means."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.optimize import minimize

from fieldmark.methods.gaussian.kernels import View, compare, distance_slope, fit_view, profile
from fieldmark.scaling import Affine
from fieldmark.storable import Record
from fieldmark.task import Catalog

_NOISE = 0.2
# The variance of what all classes share. Were it small, centred means would give away the one left out.
_LEVEL = 1e5
_LEARNT_SHAPES = 3
_MOST_CLASSES_TO_LEARN_FROM = 300


class MeanProcess(Record, kind="gaussian:process"):
    """Predicts a class's mean as a weighted sum of the seen classes' means.

    `mix` holds the weight of each kernel of each view, and `inverse` the seen classes' inverse covariance.
    """

    shapes: ClassVar = {"mix": "v _", "inverse": "s s"}

    views: tuple[View, ...]
    mix: np.ndarray
    inverse: np.ndarray

    def borrowing(self, catalog: Catalog) -> np.ndarray:
        """(C, n_seen) weight of each seen class in the prediction of each class."""
        return self._covariance_times(catalog, self.inverse)

    def predict(self, catalog: Catalog, means: np.ndarray) -> np.ndarray:
        """(C, d) means from descriptions alone: a seen class is predicted from the other seen classes."""
        predicted = self._covariance_times(catalog, self.inverse @ means)
        predicted[: len(means)] = means - self.errors(means)
        return predicted

    def errors(self, means: np.ndarray) -> np.ndarray:
        """Each seen class's mean less its prediction from all the others (Rasmussen and Williams, 5.12)."""
        return (self.inverse @ means / np.diag(self.inverse)[:, None]).astype(np.float32)

    def _covariance_times(self, catalog: Catalog, matrix: np.ndarray) -> np.ndarray:
        batches = (view.kernels(catalog, mix) for view, mix in zip(self.views, self.mix, strict=True))
        return np.vstack(
            [sum(kernels, _LEVEL) @ matrix for kernels in zip(*batches, strict=True)], dtype=np.float32
        )


def mean_process(views: Sequence[View], mix: np.ndarray, noise: np.ndarray | float) -> MeanProcess:
    """The process with these kernel weights, and this noise on each seen class's mean."""
    kernels = [_kernels(view.anchors, view.known, mix.shape[1])[0] for view in views]
    return MeanProcess(tuple(views), mix, _inverse(mix, np.array(kernels), noise))


def fit_mean_process(
    catalog: Catalog, means: np.ndarray, counts: np.ndarray | None = None, trait_weights: bool = True
) -> MeanProcess:
    """The process that best predicts each of the (n_seen, d) `means` from the others.

    It learns the weights of the kernels and of the traits, and how much less to trust a class whose entry
    in `counts` is small.
    """
    views = [fit_view(catalog, source) for source in catalog.classes.sources]
    rarity = np.zeros(len(means)) if counts is None else np.median(counts) / counts
    sample = np.random.default_rng(catalog.seed).permutation(len(means))[:_MOST_CLASSES_TO_LEARN_FROM]
    loss = LeaveOneOut(
        [replace(view, anchors=view.anchors[sample], known=view.known[sample]) for view in views],
        means[sample],
        rarity[sample],
        trait_weights and views[0].source == "traits",
    )
    found = minimize(
        loss, loss.start, jac=True, bounds=[(-9, 7)] * len(loss.start), options={"maxiter": 25, "ftol": 1e-6}
    )
    mix, scatter, stretch = loss.unpack(found.x)
    first = views[0]
    gain = (first.coding.gain * stretch).astype(np.float32)
    views[0] = replace(first, coding=Affine(first.coding.shift, gain), anchors=first.anchors * stretch)
    return mean_process(views, mix, _NOISE + scatter * rarity)


class LeaveOneOut:
    """The error of predicting each class from the others, and its gradient by the log of every weight."""

    def __init__(self, views: Sequence[View], means: np.ndarray, rarity: np.ndarray, weigh: bool) -> None:
        self.views, self.rarity, self.weigh = views, rarity, weigh
        gram = means.astype(float) @ means.T
        self.gram = gram / np.trace(gram) if gram.any() else np.eye(len(gram))
        self.kernels = np.array([_kernels(view.anchors, view.known, _LEARNT_SHAPES)[0] for view in views])
        self.count = len(views) * _LEARNT_SHAPES
        traits = np.zeros(views[0].anchors.shape[1] if weigh else 0)
        # The prior spread of the log of a trait's weight: wide if there are many classes per trait.
        self.freedom = min(1.5 * np.sqrt(len(gram) / max(len(traits), 1)), 3)
        self.start = np.r_[np.full(self.count, -np.log(self.count)), -3, traits]

    def unpack(self, logs: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        """The kernel weights, the noise of a class of the usual size, and each trait's stretch."""
        stretch = np.exp(logs[self.count + 1 :] * self.freedom / 2) if self.weigh else np.ones(1)
        return np.exp(logs[: self.count]).reshape(-1, _LEARNT_SHAPES), np.exp(logs[self.count]), stretch

    def __call__(self, logs: np.ndarray) -> tuple[float, np.ndarray]:
        mix, scatter, stretch = self.unpack(logs)
        traits, known, free = self.views[0].anchors * stretch, self.views[0].known, logs[self.count + 1 :]
        if self.weigh:
            self.kernels[0], squared = _kernels(traits, known, _LEARNT_SHAPES)
        inverse = _inverse(mix, self.kernels, _NOISE + scatter * self.rarity)
        diagonal = np.diag(inverse)
        moments = inverse @ self.gram @ inverse
        errors = np.diag(moments) / diagonal**2
        # The loss's derivative by each entry of the covariance.
        slope = (inverse / diagonal) @ (errors[:, None] * inverse - moments / diagonal[:, None])
        slope = (slope + slope.T) * len(errors) / errors.sum()
        gradient = [
            (mix * np.tensordot(self.kernels, slope, 2)).ravel(),
            [scatter * np.diag(slope) @ self.rarity],
        ]
        if self.weigh:
            by_distance = slope * distance_slope(mix[0], self.kernels[0], squared)
            by_product = mix[0, 0] * slope * np.outer(known, known) - 2 * by_distance
            by_product += 2 * np.diag(by_distance.sum(axis=1))
            gradient.append(self.freedom * ((by_product @ traits) * traits).sum(axis=0) + free)
        return len(errors) * np.log(errors.sum()) + free @ free / 2, np.concatenate(gradient)


def _kernels(anchors: np.ndarray, known: np.ndarray, shapes: int) -> tuple[np.ndarray, np.ndarray]:
    """The first kernels among the seen classes, and their squared distances."""
    products, squared = compare(anchors, anchors)
    # A class that lacks the source is like no other, but it varies as much.
    pairs = np.outer(known, known) | np.eye(len(known), dtype=bool)
    np.fill_diagonal(squared, 0)
    products *= np.outer(known, known)
    return np.array([profile(shape, products, squared) * pairs for shape in range(shapes)]), squared


def _inverse(mix: np.ndarray, kernels: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    return np.linalg.inv(_LEVEL + np.tensordot(mix, kernels, 2) + noise * np.eye(kernels.shape[-1]))
