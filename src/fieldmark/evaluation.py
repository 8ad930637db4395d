"""How a fitted method does on labelled rows."""

from dataclasses import dataclass, field

import numpy as np

from fieldmark.answers import Answerer
from fieldmark.dataset import Dataset
from fieldmark.estimator import Method
from fieldmark.metrics import Contest, Metrics, calibration_error
from fieldmark.validation import true_columns

_BATCH_SCORES = 2**22


@dataclass(frozen=True)
class Evaluation(Metrics):
    """The metrics, with the rows behind them. `truth` and `predicted` are positions in `method.classes_`."""

    method: Method = field(repr=False)
    data: Dataset = field(repr=False)
    truth: np.ndarray = field(repr=False)
    predicted: np.ndarray = field(repr=False)
    confidence: np.ndarray = field(repr=False)
    review: np.ndarray = field(repr=False)
    contest: Contest = field(repr=False)

    @property
    def calibration_error(self) -> float:
        """How far confidence is from accuracy, in points."""
        return 100 * calibration_error(self.confidence, self.predicted == self.truth)

    def per_class(self) -> dict[str, float]:
        """The accuracy, from 0 to 100, of each class that has rows."""
        present, which = np.unique(self.truth, return_inverse=True)
        accuracies = 100 * np.bincount(which, self.predicted == self.truth) / np.bincount(which)
        return dict(zip(self.method.classes_[present].tolist(), accuracies.tolist(), strict=True))


def batch_rows(method: Method) -> int:
    """How many rows to score at once, so that memory does not grow with their number."""
    return int(np.clip(_BATCH_SCORES // len(method.fitted_.classes), 256, 4096))


def evaluate(method: Method, data: Dataset) -> Evaluation:
    """Score every row of `data`, which has float32 features and labels."""
    assert data.X is not None and data.y is not None
    truth = true_columns(data.y, len(data.X), method.classes_)
    answerer, seen, size = Answerer(method, top=1), method.fitted_.seen, batch_rows(method)
    order = np.argsort(method.fitted_.classes.names)
    contests, decisions = [], []
    for start in range(0, len(truth), size):
        X = data.X[start : start + size]
        logits = method.logits(X)
        contests.append(Contest.of(logits, order[truth[start : start + size]], seen))
        decisions.append(answerer.decide(X, logits))
    best, confidences, review = map(np.concatenate, zip(*decisions, strict=True))
    predicted = np.argsort(order)[best[:, 0]]
    contest = Contest.joined(contests, truth)
    return Evaluation(
        **Metrics.of_contest(contest, truth, predicted).as_dict(),
        method=method,
        data=data,
        truth=truth,
        predicted=predicted,
        confidence=confidences[:, 0],
        review=review,
        contest=contest,
    )
