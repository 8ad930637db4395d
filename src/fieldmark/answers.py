"""From a method's scores to answers: candidates, groups, confidence and review."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import softmax

from fieldmark.decision.calibration import estimate_unseen_share
from fieldmark.errors import InputError
from fieldmark.estimator import Method
from fieldmark.inputs import Batch
from fieldmark.names import find, listing, locate

REVIEW_BELOW = 0.5
# An input is probably none of the candidates if, among all classes, they get less than this.
_LEAST_CANDIDATE_SHARE = 0.2
_SHARE_BINS = 1000
_FAR_SHARE = 0.25
# Scores are worked on in blocks that stay in the processor's cache.
_BLOCK_SCORES = 2**17


class Guess(NamedTuple):
    label: str
    confidence: float


class Prediction(NamedTuple):
    """The answer for one input.

    `confidence` is the chance that `label` is right, and `seen` says whether that class has had examples.
    `review` is true for an input that is doubtful, belongs to no class or could not be read. With an
    `error`, there is no label.
    """

    id: str
    label: str | None
    confidence: float | None
    seen: bool | None
    review: bool
    top: tuple[Guess, ...]
    error: str | None

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"top": [guess._asdict() for guess in self.top]}


@dataclass(frozen=True)
class Answers:
    """A batch of predictions as arrays. `labels` and `confidences` are (n, k), best first."""

    ids: Sequence[str]
    labels: np.ndarray
    confidences: np.ndarray
    seen: np.ndarray
    review: np.ndarray
    errors: Sequence[str | None]

    def __iter__(self) -> Iterator[Prediction]:
        columns = self.labels, self.confidences, self.seen, self.review
        for id_, error, labels, confidences, seen, review in zip(
            self.ids, self.errors, *(column.tolist() for column in columns), strict=True
        ):
            if error is None:
                top = tuple(map(Guess, labels, confidences))
                yield Prediction(id_, labels[0], confidences[0], seen, review, top, None)
            else:
                yield Prediction(id_, None, None, None, True, (), error)


class Answerer:
    """Answers batches for one request, and keeps count of how many of their rows look unseen.

    Parameters
    ----------
    top : how many guesses to give for each input.
    only : the classes that may be answered.
    group_by : a column of the class table, whose values become the labels, with summed confidences.
    unseen_share : the share of inputs expected to be of unseen classes, if not the model's own.
    review_below : the confidence under which an answer is sent to review.
    coverage : instead, review all but this share of answers, as measured on held-out classes.
    """

    def __init__(
        self,
        method: Method,
        *,
        top: int = 3,
        only: Sequence[str] | None = None,
        group_by: str | None = None,
        unseen_share: float | None = None,
        review_below: float = REVIEW_BELOW,
        coverage: float | None = None,
    ) -> None:
        if top < 1:
            raise InputError(f"Ask for at least one guess, not {top}.")
        self.method = method if unseen_share is None else method.with_unseen_share(unseen_share)
        self.review_below = review_below if coverage is None else _threshold(self.method, coverage)
        names, self._seen = method.fitted_.classes.names, method.fitted_.seen
        self._candidates = None if only is None else candidate_columns(only, names)
        columns = slice(None) if self._candidates is None else self._candidates
        self.labels, self._label_seen, self._members = names[columns], self._seen[columns], None
        if group_by is not None:
            self.labels, group = np.unique(_groups(method, group_by)[columns], return_inverse=True)
            self._members = scipy.sparse.csr_array(
                (np.ones(len(group), np.float32), (np.arange(len(group)), group))
            )
            self._label_seen = np.bincount(group, self._label_seen) > 0
        self.top = min(top, len(self.labels))
        self.request = {
            "top": self.top,
            "only": None if self._candidates is None else names[columns].tolist(),
            "group_by": group_by,
            "unseen_share": unseen_share,
            "review_below": self.review_below,
        }
        self._sides = np.zeros((2, len(names)), np.float32)
        self._sides[0, ~self._seen] = self._sides[1, columns] = 1
        self._unseen_counts = np.zeros(_SHARE_BINS, np.int64)

    def __call__(self, batch: Batch) -> Answers:
        readable = np.array([error is None for error in batch.errors], bool)
        best = np.zeros((len(readable), self.top), np.int64)
        confidences, review = np.zeros(best.shape), np.ones(len(readable), bool)
        if readable.any():
            X = batch.X if readable.all() else batch.X[readable]
            best[readable], confidences[readable], review[readable] = self.decide(X, self.method.logits(X))
        return Answers(
            batch.ids, self.labels[best], confidences, self._label_seen[best[:, 0]], review, batch.errors
        )

    def decide(self, X: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row, its best positions in `labels`, their confidences, and whether to review it.

        `logits` come from `Method.logits`, and are overwritten.
        """
        narrowed = None if self._candidates is None else logits[:, self._candidates]
        if self._members is not None:
            summed = softmax(logits if narrowed is None else narrowed, axis=1) @ self._members
            narrowed = np.log(np.maximum(summed, np.finfo(np.float32).tiny), order="C")
        best, confidences, (unseen, candidate) = _rank(
            logits, self.top if narrowed is None else 1, self._sides
        )
        if narrowed is not None:
            best, confidences, _ = _rank(narrowed, self.top, np.empty((0, narrowed.shape[1]), np.float32))
        belonging = self.method.fitted_.belonging(X)
        # A lone class wins every row, so without a check for strangers its answers say nothing.
        unchecked = belonging is None and len(self._seen) == 1
        belongs = np.ones(len(X)) if belonging is None else belonging
        self._count_unseen(unseen[belongs == 1])
        confidences = confidences * belongs[:, None]
        review = (
            (belongs < 1) | (candidate < _LEAST_CANDIDATE_SHARE) | (confidences[:, 0] < self.review_below)
        )
        return best, confidences.round(6), review | unchecked

    def _count_unseen(self, unseen: np.ndarray) -> None:
        share = self.method.fitted_.calibration.unseen_share
        even = unseen / share / (unseen / share + np.maximum(1 - unseen, 0) / (1 - share))
        self._unseen_counts += np.histogram(even.clip(0, 1), _SHARE_BINS, (0, 1))[0]

    def unseen_share(self, fewest_rows: int = 200) -> float | None:
        """An estimate of the share of unseen classes among the rows so far, if they are enough."""
        if self._unseen_counts.sum() < fewest_rows or self._candidates is not None:
            return None
        if self._seen.all() or not self._seen.any():
            return None
        return estimate_unseen_share((np.arange(_SHARE_BINS) + 0.5) / _SHARE_BINS, self._unseen_counts)

    def remark_on_share(self) -> None:
        found, assumed = self.unseen_share(), self.method.fitted_.calibration.unseen_share
        if found is not None and abs(found - assumed) > _FAR_SHARE:
            logging.getLogger("fieldmark").info(
                f"About {found:.0%} of these inputs look unseen, but the model assumes {assumed:.0%}. "
                f"For better answers, use --unseen-share {min(max(found, 0.01), 0.99):.2f}."
            )


def candidate_columns(only: Sequence[str], names: np.ndarray) -> np.ndarray:
    if not len(only):
        raise InputError("The list of candidates is empty. Name at least one class.")
    return np.unique(
        locate(only, names, problem="The model has no class", fix="`fieldmark info` lists its classes.")
    )


def _rank(logits: np.ndarray, count: int, subsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's best columns, their probabilities, and the probability of each 0/1 row of `subsets`."""
    best, confidences = np.empty((len(logits), count), np.int64), np.empty((len(logits), count))
    totals = np.empty((len(subsets), len(logits)))
    step = max(1, _BLOCK_SCORES // logits.shape[1])
    for start in range(0, len(logits), step):
        part = slice(start, start + step)
        block = logits[part]
        best[part] = _best_columns(block, count)
        block -= np.take_along_axis(block, best[part, :1], axis=1)
        np.exp(block, out=block)
        whole = block.sum(axis=1)
        confidences[part] = np.take_along_axis(block, best[part], axis=1) / whole[:, None]
        totals[:, part] = np.vecdot(subsets[:, None], block) / whole
    return best, confidences, totals


def _best_columns(scores: np.ndarray, count: int) -> np.ndarray:
    if count > 32:
        return np.argsort(-scores, axis=1, kind="stable")[:, :count]
    # A few passes of argmax are several times faster than a partition.
    rows, best, taken = np.arange(len(scores)), [], []
    for _ in range(count):
        best.append(scores.argmax(axis=1))
        taken.append(scores[rows, best[-1]])
        scores[rows, best[-1]] = -np.inf
    scores[rows, np.array(best)] = taken
    return np.transpose(best)


def _groups(method: Method, column: str) -> np.ndarray:
    """Each class's group. A class with a blank cell is a group of its own."""
    classes = method.fitted_.classes
    columns = list(classes.columns)
    if (position := find([column], columns)[0]) < 0:
        raise InputError(
            f"The class table had no text column {listing([column], columns)}. "
            f"You can group by: {listing(columns) or 'nothing'}."
        )
    groups = [
        cell or str(name)
        for name, cell in zip(classes.names, classes.columns[columns[position]], strict=True)
    ]
    return np.array(groups)


def _threshold(method: Method, coverage: float) -> float:
    outlook = method.fitted_.outlook
    if not 0 < coverage <= 1:
        raise InputError(f"The coverage must lie between 0 and 1, such as 0.9, not {coverage}.")
    if outlook is None:
        raise InputError(
            "This model was fitted without folds, so it has no coverage. Set a confidence instead."
        )
    return outlook.threshold(coverage, method.fitted_.calibration.unseen_share)
