"""What a model keeps of an unlabelled pool: a mean for each class, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import log_softmax, softmax

from fieldmark.adaptation.clusters import find_clusters
from fieldmark.adaptation.rehearsal import Rehearsal
from fieldmark.adaptation.trust import Clusters, Quality
from fieldmark.decision.calibration import fit_temperature
from fieldmark.decision.folds import Trial
from fieldmark.scaling import TINY
from fieldmark.storable import Record

# The pool's own logit is this share of the method's plus this multiple of the cosine to the mean.
_DESCRIPTION, _LIKENESS = 0.25, 22
# The method keeps some say on every row, and with it the order of the unlikely classes.
_MOST_TRUST = 0.99
# As shares of the cosine that a class's own rows have to its mean: a row that is not one, and one that is.
_OUTSIDE, _INSIDE = 0.25, 0.55
# For want of folds: the soundness of the very best pools. Fits cannot be compared.
_WARY = Quality(soundness=3, fit=-np.inf)
_VOUCHED = Quality(-np.inf, -np.inf)


class PoolMeans(Record, kind="adaptation:pool"):
    """`means` and `trust` have a row for each class. The first `n_seen` are those of trained classes.

    `overall` is the mean trust in the unseen classes' clusters, and also the trust of each trained class.
    """

    shapes: ClassVar = {"means": "c k", "trust": "c"}

    means: np.ndarray
    trust: np.ndarray
    overall: float
    n_seen: int
    temperature: float = 1.0

    @classmethod
    def of(cls, clusters: Clusters, trust: np.ndarray) -> Self:
        n_seen, overall = len(clusters.means) - len(trust), trust.mean()
        return cls(clusters.means, np.r_[np.full(n_seen, overall), trust], float(overall), n_seen)

    def moved(self, old: np.ndarray, kept: np.ndarray) -> Self:
        """For classes that were at the places `old` (or -1), of whose trust the share `kept` remains."""
        means = self.means[old] * (old >= 0)[:, None]
        return replace(self, means=means, trust=(self.trust[old] * kept).astype(np.float32))

    def __call__(self, logits: np.ndarray, Z: np.ndarray) -> np.ndarray:
        """Move probability to the classes whose means a row is near, as far as they are trusted.

        A class gives up its probability only as far as the pool has shown where that class lies.
        """
        lengths = np.maximum(np.linalg.norm(self.means, axis=1), TINY)
        cosines = Z @ self.means.T / lengths
        inside = np.clip((cosines / lengths - _OUTSIDE) / (_INSIDE - _OUTSIDE), 0, 1)
        claims = softmax(_DESCRIPTION * logits + _LIKENESS * cosines, axis=1)
        claims *= inside * np.minimum(self.trust, _MOST_TRUST)
        before, yielding = log_softmax(logits, axis=1), np.minimum(self.trust / (self.overall + TINY), 1)
        kept = before + np.log1p(-claims.sum(axis=1, keepdims=True) * yielding)
        with np.errstate(divide="ignore"):
            gained = np.log(claims * (np.exp(before) @ yielding)[:, None])
        return np.logaddexp(kept, gained) / np.float32(self.temperature)


def learn_pool(
    Z: np.ndarray,
    logits: np.ndarray,
    labelled: np.ndarray,
    y: np.ndarray,
    shares: np.ndarray | None,
    rehearsals: Sequence[Rehearsal],
) -> PoolMeans:
    """Cluster the pool `Z`. Folds, with their held-out rows as pools, show what a whole pool looks like."""
    clusters = find_clusters(Z, logits, labelled, y, shares)
    # A fold that hides one class cannot show whether descriptions tell classes apart.
    folds = [fold for fold in rehearsals if fold.logits.shape[1] > fold.n_seen + 1]
    rehearsed = [find_clusters(fold.Z, fold.logits, *fold.labelled) for fold in folds]
    # A user who knows the shares knows what the pool holds.
    pool = PoolMeans.of(clusters, clusters.trust(_usual_quality(rehearsed) if shares is None else _VOUCHED))
    return replace(pool, temperature=_temperature(folds, rehearsed, pool.overall)) if folds else pool


def _usual_quality(rehearsed: Sequence[Clusters]) -> Quality:
    if not rehearsed:
        return _WARY
    soundness = np.mean([each.quality.soundness for each in rehearsed])
    return Quality(float(soundness), float(np.median(np.concatenate([each.fits for each in rehearsed]))))


def _temperature(folds: Sequence[Rehearsal], rehearsed: Sequence[Clusters], trust: float) -> float:
    """The factor by which pools that are trusted this much change the folds' best temperature."""
    before, after = [], []
    for fold, clusters in zip(folds, rehearsed, strict=True):
        pool = PoolMeans.of(clusters, np.full(len(clusters.sizes), trust, np.float32))
        before.append(Trial(fold.logits, fold.y, fold.n_seen, np.arange(len(pool.trust))))
        after.append(replace(before[-1], scores=pool(fold.logits, fold.Z)))
    # Folds of very few classes can be all right or mostly wrong, and would ask for too much.
    return float(np.clip(fit_temperature(after, 0.0) / fit_temperature(before, 0.0), 0.65, 1.4))
