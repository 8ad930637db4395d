"""What a model keeps of an unlabelled pool: a mean for each class, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from fieldmark.adaptation.blend import best_few
from fieldmark.adaptation.clusters import Clusters, find_clusters
from fieldmark.adaptation.rehearsal import Rehearsal
from fieldmark.decision.calibration import fit_temperature
from fieldmark.decision.folds import Trial
from fieldmark.scaling import TINY
from fieldmark.storable import Record

# Under full trust, a logit is this share of the method's plus this multiple of the cosine to the mean.
_DESCRIPTION, _LIKENESS = 0.25, 22
_MOST_TRUST = 0.97
# For full trust, pools must close this share of the folds' distance from a perfect AUSUC.
_CLEAR_GAIN = 0.05
# The soundness of a whole pool under a very good encoder: the wary guess, for want of folds.
_USUAL_SOUNDNESS = 2.3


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
        """For classes that were at the places `old`, of whose trust the share `kept` remains."""
        return replace(self, means=self.means[old], trust=(self.trust[old] * kept).astype(np.float32))

    def __call__(self, logits: np.ndarray, Z: np.ndarray) -> np.ndarray:
        lengths = np.maximum(np.linalg.norm(self.means, axis=1), TINY)
        cosines = Z @ self.means.T / lengths
        reference = slice(self.n_seen) if self.n_seen else self.trust >= self.trust.max() / 2
        change = (_DESCRIPTION - 1) * (logits - best_few(logits[:, reference]))
        change += _LIKENESS * (cosines - best_few(cosines[:, reference]))
        # If its cluster is the wrong one, a class still has its description.
        change = np.maximum(self.trust * change, np.log1p(-_MOST_TRUST * self.trust))
        # A cluster's own rows have a cosine of about `lengths` to it. A row that is far less like every
        # cluster is of a class that the pool lacked, and keeps the method's answer.
        belongs = np.clip(2 * cosines / lengths - 1.3 + self.overall, 0, 1)
        belongs[:, self.n_seen :] *= np.minimum(2 * self.trust[self.n_seen :], 1)
        return (logits + change * belongs.max(axis=1, keepdims=True)) / np.float32(self.temperature)


def learn_pool(
    Z: np.ndarray,
    logits: np.ndarray,
    labelled: np.ndarray,
    y: np.ndarray,
    shares: np.ndarray | None,
    rehearsals: Sequence[Rehearsal],
) -> PoolMeans:
    """Cluster the pool `Z`. Folds, with their held-out rows as pools, tell how sure of it to be."""
    # A fold that hides one class cannot show whether descriptions tell classes apart.
    rehearsals = [fold for fold in rehearsals if fold.logits.shape[1] > fold.n_seen + 1]
    rehearsed = [find_clusters(fold.Z, fold.logits, *fold.labelled) for fold in rehearsals]
    usual = float(np.mean([each.soundness for each in rehearsed] or [_USUAL_SOUNDNESS]))
    clusters = find_clusters(Z, logits, labelled, y, shares)
    trust = clusters.trust(usual, vouched=shares is not None)
    if not rehearsals:
        return PoolMeans.of(clusters, trust)
    adapted = [PoolMeans.of(found, found.trust(usual)) for found in rehearsed]
    before = [_trial(fold, fold.logits) for fold in rehearsals]
    after = [_trial(fold, each(fold.logits, fold.Z)) for fold, each in zip(rehearsals, adapted, strict=True)]
    # Where classes overlap so much that even whole pools hardly help, a pool is all risk.
    gain = np.mean([new.merit() - old.merit() for old, new in zip(before, after, strict=True)])
    room = 1 - np.mean([old.merit() for old in before])
    pool = PoolMeans.of(clusters, trust * np.float32(np.clip(gain / (_CLEAR_GAIN * room + TINY), 0, 1)))
    # A pool that changes less than the folds' pools did needs less of their correction.
    part = min(1.0, pool.overall / max(float(np.mean([each.overall for each in adapted])), 0.1))
    # Folds of very few classes fail far more often than the final model, and would ask for too much.
    return replace(pool, temperature=float(min(fit_temperature(after, 0.0), 1.4) ** part))


def _trial(fold: Rehearsal, logits: np.ndarray) -> Trial:
    return Trial(logits, fold.y, fold.n_seen, np.arange(logits.shape[1]))
