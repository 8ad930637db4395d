"""All that is learnt in closed form from the training rows."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from fieldmark.errors import InputError
from fieldmark.methods.gaussian.kernels import LINEAR, LOCAL, fit_view, source_rows
from fieldmark.methods.gaussian.metric import Metric, fit_metrics, prototype_basis, within_covariance
from fieldmark.methods.gaussian.process import MeanProcess, fit_mean_process, mean_process
from fieldmark.methods.gaussian.spread import Spread, fit_spreads
from fieldmark.scaling import TINY
from fieldmark.shapes import Shapes, check_shapes
from fieldmark.storable import Record
from fieldmark.task import Catalog, Task

# Second opinions from each source alone. name: (whitened, kernel, noise).
_OPINIONS = {"fine": (True, LINEAR, 0.03), "local": (False, LOCAL, 0.1)}
_FLOOR = 0.5


class ClassModel(Record, kind="gaussian:model"):
    """Where the classes lie. Rows are taken from `centre`; `means` are coordinates in the rows of `basis`.

    Attributes
    ----------
    noise : (n_seen,) the share of each seen mean's distance from its prediction that is sampling error.
    process, opinions : the learnt process, and fixed ones that see one source each.
    slopes : for each source in the photos' own space, how much of its vector a class's mean follows.
    span : a row's coordinates among the seen means, in the main metric, are its product with this.
    size : the root mean square length of the seen means there.
    spreads, spread_process : each seen class's spread, and its prediction from descriptions. Only tables
        have them: the rows of an embedding all have length 1.
    """

    shapes: ClassVar = {"centre": "d", "basis": "r d", "means": "s r", "noise": "s", "span": "d _"}

    centre: np.ndarray
    basis: np.ndarray
    means: np.ndarray
    noise: np.ndarray
    process: MeanProcess
    opinions: Mapping[str, MeanProcess]
    slopes: Mapping[str, float]
    metrics: Mapping[str, Metric]
    span: np.ndarray
    size: float
    spreads: Mapping[str, Spread]
    spread_process: MeanProcess | None

    def __post_init__(self) -> None:
        pieces = {
            "means": self.means,
            "basis": self.basis,
            "slopes": list(self.slopes.values()),
            "metrics": [metric.pull for metric in self.metrics.values()],
            "spreads": [spread.log_ratios for spread in self.spreads.values()],
        }
        shapes: Shapes = {"slopes": ("",), "metrics": ("r d",), "spreads": ("s d",)}
        check_shapes(pieces, {"means": "s r", "basis": "r d", **shapes})

    def predicted(self, catalog: Catalog) -> np.ndarray:
        """(C, r) means from descriptions; a seen class is predicted from the others."""
        prior = np.zeros((len(catalog.classes), len(self.basis)), np.float32)
        for source, slope in self.slopes.items():
            prior += slope * aligned_vectors(catalog, source, self.process, self.basis)
        return prior + self.process.predict(catalog, self.means - prior[: catalog.n_seen])

    def posterior(self, predicted: np.ndarray) -> np.ndarray:
        """`predicted`, with each seen class moved as far toward its measured mean as its rows warrant."""
        seen = self.means + self.noise[:, None] * (predicted[: len(self.means)] - self.means)
        return np.vstack([seen, predicted[len(seen) :]])

    def parts(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """The functions of a row in which every cue is linear."""
        X = X - self.centre
        # A row near the centre has no direction to speak of, so it is not stretched all the way.
        lengths = np.sqrt(((X @ self.span) ** 2).sum(axis=1, keepdims=True) + (_FLOOR * self.size) ** 2)
        parts = {"direction": X / lengths * (1 + _FLOOR**2) ** 0.5, "constant": np.ones_like(lengths)}
        return parts | {name: spread.terms(X) for name, spread in self.spreads.items()}


def aligned_vectors(catalog: Catalog, source: str, process: MeanProcess, basis: np.ndarray) -> np.ndarray:
    """(C, r) vectors of a source in the photos' space, centred. A class that lacks one gets a prediction."""
    view = next(view for view in process.views if view.source == source)
    vectors, missing = source_rows(catalog, source) - view.coding.shift, catalog.classes.lacks(source)
    if missing.any():
        vectors[missing] = 0
        vectors[missing] = process.predict(catalog, vectors[: catalog.n_seen])[missing]
    start = catalog.classes.aligned[source]
    return vectors @ basis[:, start : start + vectors.shape[1]].T


def fit_class_model(task: Task, trait_weights: bool) -> ClassModel:
    counts, centre = np.bincount(task.y), task.means.mean(axis=0)
    aligned = _aligned_columns(task)
    named = np.zeros(len(centre), bool)
    for columns in aligned.values():
        named[columns] = True
    basis = prototype_basis(task.means - centre, named)
    means = (task.means - centre) @ basis.T
    process = fit_mean_process(task, means, counts, trait_weights)

    errors, slopes = process.errors(means), {}
    for source in aligned:
        hints = process.errors(aligned_vectors(task, source, process, basis)[: task.n_seen])
        slopes[source] = max(0.0, float((errors * hints).sum() / max((hints**2).sum(), TINY)))
        errors -= slopes[source] * hints

    within = within_covariance(task)
    metrics = fit_metrics(within, task.blocks, basis, errors)
    sampling = np.trace(within) / counts
    unexplained = max(np.mean((errors**2).sum(axis=1) - sampling), sampling.mean())
    spreads, spread_process = {}, None
    if not np.allclose(np.linalg.norm(task.X[:1000], axis=1), 1, atol=0.01):
        spreads = fit_spreads(task, within, errors @ basis)
        ratios = spreads["tight"].log_ratios
        spread_process = fit_mean_process(task, ratios - ratios.mean(axis=0), counts, trait_weights)
    return ClassModel(
        centre=centre,
        basis=basis,
        means=means,
        noise=(sampling / (sampling + unexplained)).astype(np.float32),
        process=process,
        opinions=_opinions(task),
        slopes=slopes,
        metrics=metrics,
        span=metrics["main"].span(means),
        size=root_mean_square(metrics["main"].lengths(means)),
        spreads=spreads,
        spread_process=spread_process,
    )


def root_mean_square(rows: np.ndarray) -> float:
    """Of the rows' lengths; never 0."""
    return float(np.sqrt((rows**2).sum() / len(rows) + TINY))


def _aligned_columns(task: Task) -> dict[str, slice]:
    """Where the space of each aligned source lies, as long as the scaling has left the columns in place."""
    if sum(task.blocks) != task.X.shape[1]:
        return {}
    columns = {
        source: slice(start, start + task.classes.vectors[source].shape[1])
        for source, start in task.classes.aligned.items()
    }
    for source, part in columns.items():
        if part.stop > task.X.shape[1]:
            raise InputError(
                f"The features are {task.X.shape[1]} wide, but the '{source}' vectors lie in columns "
                f"{part.start} to {part.stop}. Use the encoder that made the features to read the {source}."
            )
    return columns


def _opinions(catalog: Catalog) -> dict[str, MeanProcess]:
    return {
        f"{name} {source}": mean_process(
            [fit_view(catalog, source, whitened)], np.eye(kernel + 1)[[kernel]], noise
        )
        for source in catalog.classes.sources
        for name, (whitened, kernel, noise) in _OPINIONS.items()
    }
