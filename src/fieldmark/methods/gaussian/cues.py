"""The cues: simple scores of a row for each class, which the blend adds up."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from fieldmark.errors import InputError
from fieldmark.methods.gaussian.blend import Blend
from fieldmark.methods.gaussian.gaps import Gap, kinds_of
from fieldmark.methods.gaussian.model import ClassModel, aligned_vectors, root_mean_square
from fieldmark.storable import Record
from fieldmark.task import Catalog

_CROWD = 5


class Cue(NamedTuple):
    """A score that is the product of one of `ClassModel.parts` and each class's row of `weights`."""

    name: str
    part: str
    weights: np.ndarray


class Classifier(Record, kind="gaussian:classifier"):
    """A blend of cues, folded into one (C, width) matrix over the named parts of a row."""

    shapes: ClassVar = {"weights": "c _"}

    parts: tuple[str, ...]
    weights: np.ndarray

    def __post_init__(self) -> None:
        if len(set(self.parts)) < len(self.parts):
            raise InputError("its classifier names a part twice")

    def __call__(self, parts: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.hstack([parts[name] for name in self.parts]) @ self.weights.T


def blended(cues: Iterable[Cue], blend: Blend, catalog: Catalog, gaps: Sequence[Gap] = ()) -> Classifier:
    kinds = kinds_of(catalog, gaps)

    def by_class(weights: Sequence[float]) -> np.ndarray:
        return np.fromiter(weights, np.float32)[kinds, None]

    parts = {"constant": by_class(blend.get("offset", (0, 0)))}
    for name, part, weights in cues:
        if name in blend:
            parts[part] = parts.get(part, 0) + by_class(blend[name]) * weights
    return Classifier(tuple(parts), np.hstack(list(parts.values())))


def cues(model: ClassModel, catalog: Catalog) -> Iterator[Cue]:
    predicted = model.predicted(catalog)
    prototypes = model.posterior(predicted)
    yield from _prototype_cues(model, prototypes)
    yield from _description_cues(model, catalog, predicted)
    yield from _aligned_cues(model, catalog)
    yield from _likelihood_cues(model, catalog, prototypes)


def _prototype_cues(model: ClassModel, prototypes: np.ndarray) -> Iterator[Cue]:
    """The cosine to each prototype in every metric, and what makes a prototype win too often."""
    for name, metric in model.metrics.items():
        scale = model.size / root_mean_square(metric.lengths(model.means))
        yield Cue(name, "direction", scale * metric.classifiers(prototypes))
    main = model.metrics["main"]
    lengths = main.lengths(prototypes)
    yield from _crowding(
        "prototype", prototypes / lengths @ main.gram @ (model.means / main.lengths(model.means)).T
    )
    yield Cue("length", "constant", np.log(lengths / model.size + 0.01))
    yield Cue("product", "direction", prototypes @ main.pull / model.size)
    yield Cue("square", "constant", (lengths / model.size) ** 2)
    yield Cue("rarity", "constant", np.pad(model.noise, (0, len(prototypes) - len(model.noise)))[:, None])


def _description_cues(model: ClassModel, catalog: Catalog, predicted: np.ndarray) -> Iterator[Cue]:
    """The cosine to what descriptions alone predict, also for the seen classes."""
    main = model.metrics["main"]
    yield Cue("described", "direction", main.classifiers(predicted))
    for name, process in model.opinions.items():
        silent = catalog.classes.lacks(process.views[0].source)[:, None]
        yield Cue(
            name,
            "direction",
            main.classifiers(np.where(silent, predicted, process.predict(catalog, model.means))),
        )


def _aligned_cues(model: ClassModel, catalog: Catalog) -> Iterator[Cue]:
    """The encoder's own match between a photo and a name or a text."""
    for source in model.slopes:
        vectors = aligned_vectors(catalog, source, model.process, model.basis)
        vectors /= max(root_mean_square(vectors[: catalog.n_seen]), 0.01) * root_mean_square(model.means)
        yield Cue(source, "direction", model.size * vectors @ model.basis)
        # What taking rows from the centre removed from that match.
        yield Cue(f"{source} usual", "constant", vectors @ model.basis @ model.centre[:, None])
        yield from _crowding(source, vectors @ model.means.T)


def _likelihood_cues(model: ClassModel, catalog: Catalog, prototypes: np.ndarray) -> Iterator[Cue]:
    """For tables: Gaussian log-likelihoods, with each class's own spread and with a shared one."""
    if model.spread_process is None:
        return
    for name, spread in model.spreads.items():
        means, usual = prototypes @ model.basis, spread.log_ratios.mean(axis=0)
        ratios = usual + model.spread_process.predict(catalog, spread.log_ratios - usual)
        ratios[: catalog.n_seen] = spread.log_ratios
        yield Cue(name, name, spread.likelihoods(means, ratios))
        yield Cue(f"{name} shared", name, spread.likelihoods(means, np.zeros_like(means)))


def _crowding(name: str, likeness: np.ndarray) -> Iterator[Cue]:
    """How strongly each class attracts the seen classes' means, from their (C, n_seen) likeness."""
    np.fill_diagonal(likeness, 0)
    nearest = np.sort(likeness, axis=1)[:, -_CROWD:]
    yield Cue(f"{name} nearest", "constant", nearest[:, -1:])
    yield Cue(f"{name} crowd", "constant", nearest.mean(axis=1, keepdims=True))
    yield Cue(f"{name} reach", "constant", likeness.std(axis=1, keepdims=True))
