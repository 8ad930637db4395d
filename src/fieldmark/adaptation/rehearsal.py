"""A fold as adaptation needs it: calibrated logits, and rows in a space that never met the hidden classes."""

from dataclasses import dataclass

import numpy as np

from fieldmark.adaptation.space import Sample
from fieldmark.decision.calibration import Calibration
from fieldmark.decision.folds import Trial
from fieldmark.metrics import side_weights
from fieldmark.scaling import class_means


@dataclass(frozen=True)
class Rehearsal:
    """Held-out rows `Z` with their `logits` and true columns `y`. The columns after `n_seen` are hidden.

    `others` are further rows, of the columns `other_y`. Those of seen columns were fitted on.
    `sets` and `other_sets` give a number that the rows of one class and group or burst share.
    """

    logits: np.ndarray
    Z: np.ndarray
    y: np.ndarray
    sets: np.ndarray
    n_seen: int
    others: np.ndarray
    other_y: np.ndarray
    other_sets: np.ndarray

    @property
    def labelled(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that were fitted on, and their columns."""
        fitted = self.other_y < self.n_seen
        return self.others[fitted], self.other_y[fitted]

    @property
    def means(self) -> np.ndarray:
        return class_means(*self.labelled, self.n_seen)

    @property
    def weights(self) -> np.ndarray:
        return side_weights(self.y, self.y < self.n_seen)


def rehearse(
    trial: Trial, calibration: Calibration, X: np.ndarray, sets: np.ndarray, sample: Sample, most: int
) -> Rehearsal | None:
    """Up to `most` of the trial's rows, from the training rows `X`. None unless both sides have rows."""
    if trial.rows is None:
        return None
    part = slice(None, None, -(-len(trial.y) // most))
    rows, y = trial.rows[part], trial.y[part]
    # Unseen classes without rows would take rows and never lose any, which upsets every balance.
    kept = np.union1d(np.arange(trial.n_seen), y)
    column = np.full(len(trial.classes), -1)
    column[trial.classes[kept]] = np.arange(len(kept))
    other_y = column[sample.y]
    fitted = (other_y >= 0) & (other_y < trial.n_seen) & ~np.isin(sample.rows, trial.rows)
    if not (y.min() < trial.n_seen <= y.max() and fitted.any()):
        return None
    space = sample.space.taught(sample.reduced[fitted], other_y[fitted])
    others = fitted | (other_y >= trial.n_seen)
    return Rehearsal(
        logits=calibration.logits(trial.scores[part][:, kept], kept < trial.n_seen),
        Z=space(X[rows]),
        y=np.searchsorted(kept, y),
        sets=sets[rows],
        n_seen=trial.n_seen,
        others=space.whitened(sample.reduced[others]),
        other_y=other_y[others],
        other_sets=sets[sample.rows[others]],
    )


def makeshift_trial(training: Trial, rng: np.random.Generator) -> Trial:
    """For want of folds: call a quarter of the trained classes hidden. Only the others' scores mean much."""
    order = rng.permutation(training.n_seen)
    n_seen = training.n_seen - max(1, training.n_seen // 4)
    y = np.argsort(order)[training.y]
    held = (y >= n_seen) | (rng.random(len(y)) < 1 / 4)
    assert training.rows is not None
    return Trial(training.scores[held][:, order], y[held], n_seen, order, training.rows[held])
