"""What the charts show, as coordinates from 0 to 100. The templates draw them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.manifold import TSNE

from fieldmark.evaluation import Evaluation
from fieldmark.scaling import unit_rows

_CURVE_POINTS = 300
_RELIABILITY_BINS = 10
_MAP_LEADING, _MAP_OTHERS, _MAP_ROWS = 16, 24, 14
_DISC_GAP = 4


@dataclass(frozen=True)
class Bin:
    low: float
    high: float
    confidence: float
    accuracy: float
    rows: int


@dataclass(frozen=True)
class MappedClass:
    """A class's real rows and the model's idea of it. `leading` classes are the ones to look at."""

    name: str
    leading: bool
    rows: np.ndarray
    prototype: np.ndarray

    @property
    def centre(self) -> np.ndarray:
        return np.median(self.rows, axis=0)


def trade_off(evaluation: Evaluation) -> np.ndarray | None:
    """(k, 2) unseen and seen accuracies, as the offset runs from one extreme to the other."""
    if evaluation.harmonic is None:
        return None
    _, unseen, seen = evaluation.contest.curve()
    travelled = unseen - seen
    marks = np.searchsorted(travelled, np.linspace(travelled[0], travelled[-1], _CURVE_POINTS))
    return 100 * np.c_[unseen, seen][np.unique(marks.clip(max=len(seen) - 1))]


def reliability(confidence: np.ndarray, right: np.ndarray) -> list[Bin]:
    """How often answers were right, for each band of confidence that has any."""
    band = np.minimum((confidence * _RELIABILITY_BINS).astype(int), _RELIABILITY_BINS - 1)
    width = 100 / _RELIABILITY_BINS
    members = {index: band == index for index in np.unique(band).tolist()}
    return [
        Bin(width * at, width * (at + 1), 100 * confidence[rows].mean(), 100 * right[rows].mean(), rows.sum())
        for at, rows in members.items()
    ]


def class_map(evaluation: Evaluation) -> list[MappedClass]:
    """A sample of rows and their classes' prototypes, laid out together by t-SNE."""
    method, truth, rng = evaluation.method, evaluation.truth, np.random.default_rng(0)
    assert evaluation.data.X is not None
    present = rng.permutation(np.unique(truth))
    unseen = present[~method.seen_[present]]
    leading = np.sort((unseen if len(unseen) else present)[:_MAP_LEADING])
    others = present[method.seen_[present] & ~np.isin(present, leading)][:_MAP_OTHERS]
    shown = np.r_[leading, others]
    rows = np.concatenate([rng.permutation(np.flatnonzero(truth == own))[:_MAP_ROWS] for own in shown])
    X = evaluation.data.X[rows]
    scaled = method.fitted_.scaler(X)
    points = unit_rows(np.vstack([scaled, _prototypes(evaluation, shown, X, scaled)]))
    if len(rows) < 4 or points.shape[1] < 2 or np.ptp(points, axis=0).max() < 1e-6:
        return []
    places = TSNE(perplexity=min(25, len(rows) / 3), max_iter=400, random_state=0).fit_transform(points)
    places = 100 * (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    prototypes = places[len(rows) :]
    prototypes[: len(leading)] = _parted(prototypes[: len(leading)])
    return [
        MappedClass(str(method.classes_[own]), own in leading, places[: len(rows)][truth[rows] == own], place)
        for own, place in zip(shown, prototypes, strict=True)
    ]


def _parted(discs: np.ndarray) -> np.ndarray:
    """Discs moved just enough that none hides another."""
    discs = discs + 1e-3 * np.arange(len(discs))[:, None]
    for _ in range(30):
        offsets = discs[:, None] - discs
        distances = np.linalg.norm(offsets, axis=2, keepdims=True)
        discs = discs + (offsets / (distances + 1e-9) * np.maximum(_DISC_GAP - distances, 0)).sum(axis=1) / 3
    return discs.clip(-2, 102)


def _prototypes(evaluation: Evaluation, shown: np.ndarray, X: np.ndarray, scaled: np.ndarray) -> np.ndarray:
    """The method's class means, or else the mean of the rows, weighted by its belief in each class."""
    method = evaluation.method
    fitted = method.fitted_
    if hasattr(method, "class_means"):
        return method.class_means(fitted.weights, fitted.catalog)[np.argsort(fitted.classes.names)[shown]]
    beliefs = softmax(method.decision_function(X).astype(float), axis=1)[:, shown] + 1e-300
    return (beliefs / beliefs.sum(axis=0)).T @ scaled
