"""The seen/unseen offset and the temperature that turn raw scores into log-probabilities."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from fieldmark.decision.folds import Trial
from fieldmark.metrics import Contest, harmonic_mean
from fieldmark.storable import Record

# Offsets whose H is this close to the best are as good as the folds can tell.
_PLATEAU = 0.003
# Without held-out rows of seen classes, the offset lets at most this share of hidden rows go to their side.
_MOST_HIDDEN_WINS = 0.9


class Calibration(Record, kind="calibration"):
    """`offset` is taken from seen scores, in the method's own units, for an even mix of the two sides.

    `unseen_share` is the share of inputs that are expected to be of unseen classes.
    """

    offset: float = 0.0
    temperature: float = 1.0
    unseen_share: float = 0.5

    def logits(self, scores: np.ndarray, seen: np.ndarray) -> np.ndarray:
        prior = np.log(self.unseen_share / (1 - self.unseen_share))
        logits = scores * np.float32(1 / self.temperature)
        logits -= np.float32(self.offset / self.temperature + prior) * seen
        return logits


def balanced_offset(contest: Contest) -> float:
    """The offset in the middle of those with the best H (calibrated stacking: Chao et al., ECCV 2016)."""
    gaps, unseen, seen = contest.curve()
    harmonic = harmonic_mean(unseen, seen)
    good = np.flatnonzero(harmonic >= harmonic.max() - _PLATEAU)
    return float(gaps[max(good[0] - 1, 0)] + gaps[min(good[-1], len(gaps) - 1)]) / 2


def affordable_offset(trials: Sequence[Trial]) -> float:
    """For want of hidden classes: most of the lead that held-out rows give to seen classes.

    The more alike the rows' leads are, the more of the usual one can be taken at little cost.
    """
    low, usual = np.quantile(_pooled(trials).gap, [0.15, 0.5])
    return float(max(0.9 * low, 0.7 * usual))


def cautious_offset(training: Trial) -> float:
    """For want of held-out rows: half the lead that training rows give to seen classes."""
    gaps = training.contest().gap
    return float(np.median(gaps)) / 2 if np.isfinite(gaps).all() else 0.0


def fit_temperature(trials: Sequence[Trial], offset: float) -> float:
    """The temperature at which the top class's probability best foretells whether it is right."""
    behind, right, weight = [], [], []
    for trial in trials:
        scores = trial.scores - np.float32(offset) * trial.seen
        rivals = min(scores.shape[1], 256)
        behind.append(np.partition(scores - scores.max(axis=1, keepdims=True), -rivals)[:, -rivals:])
        right.append(scores.argmax(axis=1) == trial.y)
        weight.append(trial.contest().weight)
    lags = np.concatenate([part[np.isfinite(part) & (part < 0)] for part in behind])
    if not len(lags):
        return 1.0
    # A few right rows cannot vouch for certainty (Platt's smoothed targets).
    n_rows = sum(map(len, right))
    targets = (np.concatenate(right) * n_rows + 1) / (n_rows + 2)
    weights = np.concatenate(weight)

    def loss(log_temperature: float) -> float:
        sharpness = np.float32(np.exp(-log_temperature))
        confidence = np.concatenate([softmax(part * sharpness, axis=1).max(axis=1) for part in behind])
        confidence = confidence.astype(float).clip(1e-6, 1 - 1e-6)
        return -weights @ (targets * np.log(confidence) + (1 - targets) * np.log1p(-confidence))

    typical = np.log(-np.median(lags))
    found = minimize_scalar(
        loss, bounds=(typical - 7, typical + 3), method="bounded", options={"xatol": 0.01}
    )
    return float(np.exp(found.x))


def calibrate(trials: Sequence[Trial], offset: float | None = None) -> Calibration:
    """Fit the temperature, and the offset unless it is given."""
    if offset is None:
        offset = balanced_offset(_pooled(trials))
    return Calibration(offset, fit_temperature(trials, offset))


def choose_calibration(trials: Sequence[Trial], training: Trial | None, *, with_offset: bool) -> Calibration:
    """From the folds as far as they allow, and otherwise from the scores of training rows."""
    if training is None:
        return Calibration()
    if trials and all((trial.y < trial.n_seen).all() for trial in trials):
        return calibrate(trials, affordable_offset(trials) if with_offset else 0.0)
    if any((trial.y < trial.n_seen).any() for trial in trials):
        return calibrate(trials, None if with_offset else 0.0)
    offset = cautious_offset(training)
    if trials:
        # With one photo or group of each class, training rows lead by far more than new rows will.
        enough = float(np.quantile(_pooled(trials).gap, _MOST_HIDDEN_WINS))
        offset = enough if training.seen.all() else min(offset, enough)
    return calibrate(trials or [training], offset if with_offset else 0.0)


def estimate_unseen_share(evidence: np.ndarray, weights: np.ndarray) -> float:
    """The likeliest share of unseen rows in a batch (Saerens, Latinne and Decaestecker, 2002).

    `evidence` holds probabilities of "unseen" under an even mix, and `weights` how many rows had each.
    """

    def loss(share: float) -> float:
        return -weights @ np.log(share * evidence + (1 - share) * (1 - evidence))

    return float(minimize_scalar(loss, bounds=(1e-4, 1 - 1e-4), method="bounded").x)


def _pooled(trials: Sequence[Trial]) -> Contest:
    return Contest.pooled([trial.contest() for trial in trials])
