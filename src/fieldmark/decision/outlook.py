"""What to expect of a model on classes for which there is nothing to test it on."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, softmax

from fieldmark.decision.calibration import Calibration
from fieldmark.decision.folds import Trial
from fieldmark.metrics import Contest
from fieldmark.shapes import check_shapes
from fieldmark.storable import Record

_NORMAL_90 = 1.645
_SHARES = 11
# The final model learns from more classes than a fold does. Log-odds of accuracy per log of that ratio.
_LEARNING_GAIN = 0.7


class Outlook(Record, kind="outlook"):
    """Accuracies from 0 to 1, foretold by hiding seen classes.

    Attributes
    ----------
    zsl, low, high : the accuracy on unseen classes when only they compete, and its likely range.
    n_unseen : how many unseen classes that is for.
    unseen, seen : the accuracies when all classes compete.
    seen_alone : the accuracy on seen classes if unseen ones did not compete.
    confidences : the percentiles, 0 to 100, of the confidence of held-out rows. There is a row of them for
        each of several unseen shares, whose log-odds are evenly spread; a single row serves for all.
    """

    zsl: float
    low: float
    high: float
    n_unseen: int
    unseen: float
    seen: float | None
    seen_alone: float | None
    confidences: np.ndarray

    def __post_init__(self) -> None:
        check_shapes({"confidences": np.atleast_2d(self.confidences)}, {"confidences": "_ p"}, p=101)

    @property
    def chance(self) -> float:
        return 1 / self.n_unseen

    @property
    def near_chance(self) -> bool:
        """With few classes the range is wide even for a good model, so the estimate must be poor too."""
        return self.n_unseen > 1 and self.low <= self.chance and self.zsl < (1 + self.chance) / 2

    def threshold(self, coverage: float, unseen_share: float) -> float:
        """The confidence that the share `coverage` of answers reach."""
        rows = np.atleast_2d(self.confidences)
        thresholds = [np.interp(100 * (1 - coverage), np.arange(101), row) for row in rows]
        return float(np.interp(logit(unseen_share), _log_odds(len(rows)), thresholds))


def foretell(trials: Sequence[Trial], calibration: Calibration, n_seen: int) -> Outlook | None:
    """Sum up trials in which as many unseen classes competed as really will."""
    if not trials:
        return None
    contests = [trial.contest() for trial in trials]
    contest = Contest.pooled(contests)
    hidden, has_seen = ~contest.seen, contest.seen.any()
    _, which = np.unique(np.concatenate([t.classes[t.y] for t in trials])[hidden], return_inverse=True)
    by_class = np.bincount(which, contest.right[hidden]) / np.bincount(which)
    n_unseen = int(np.isfinite(trials[0].scores[0, trials[0].n_seen :]).sum())

    growth = np.log(n_seen / np.mean([trial.n_seen for trial in trials]))
    zsl = float(expit(logit(by_class.mean()) + _LEARNING_GAIN * growth))
    # Both the hidden classes and the real ones are samples of classes. However alike the hidden ones did,
    # one class in that many may still fail outright.
    spread = max(by_class.std(ddof=min(1, len(by_class) - 1)), 1 / np.sqrt(len(by_class)))
    reach = _NORMAL_90 * spread * np.sqrt(1 / len(by_class) + 1 / n_unseen) + abs(zsl - by_class.mean()) / 2
    wins = contest.gap > calibration.offset
    return Outlook(
        zsl=zsl,
        low=max(0.0, float(zsl - reach)),
        high=min(1.0, float(zsl + reach)),
        n_unseen=n_unseen,
        unseen=contest.accuracy(hidden & ~wins),
        seen=contest.accuracy(contest.seen & wins) if has_seen else None,
        seen_alone=contest.accuracy(contest.seen) if has_seen else None,
        confidences=_confidences(trials, calibration, contest),
    )


def _log_odds(count: int) -> np.ndarray:
    return np.linspace(-5, 5, count)


def _confidences(trials: Sequence[Trial], calibration: Calibration, contest: Contest) -> np.ndarray:
    """A share sets both the confidence of a row and how common rows of its side are."""
    sides = []
    for trial in trials:
        chances = softmax(calibration.logits(trial.scores, trial.seen), axis=1)
        parts = np.hsplit(chances, [trial.n_seen])
        sides.append([[part.max(axis=1) for part in parts], [part.sum(axis=1) for part in parts]])
    best, total = np.concatenate(sides, axis=2)
    rows = []
    for share in expit(_log_odds(_SHARES)):
        mix = np.array([1 - share, share])
        confidence = (mix[:, None] * best).max(axis=0) / (mix @ total)
        weights = contest.weight * np.where(contest.seen, *mix)
        rows.append(np.percentile(confidence, np.arange(101), weights=weights, method="inverted_cdf"))
    return np.array(rows)


def look_alikes(logits: np.ndarray, unseen: np.ndarray, count: int = 10) -> np.ndarray:
    """(count, 2) columns: the unseen classes likeliest to be confused, each with its nearest rival.

    Two classes are hard to tell apart when their scores move together over the rows.
    """
    profiles = (logits - logits.mean(axis=0)).T
    profiles = np.ascontiguousarray(profiles[:, :: max(1, profiles.shape[1] // 256)])
    squares = (profiles * profiles).sum(axis=1)
    own = np.flatnonzero(unseen)
    rivals, distances = np.zeros(len(own), np.int64), np.zeros(len(own))
    for start in range(0, len(own), 1024):
        part = slice(start, start + 1024)
        apart = squares[own[part], None] + squares - 2 * profiles[own[part]] @ profiles.T
        apart[np.arange(len(apart)), own[part]] = np.inf
        rivals[part], distances[part] = apart.argmin(axis=1), apart.min(axis=1)
    return np.c_[own, rivals][np.argsort(distances, kind="stable")[:count]]
