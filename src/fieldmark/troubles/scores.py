"""Troubles that show in which classes win: seen-class bias, hubness and domain shift.

Each measure takes a fitted method and labelled rows that it was not trained on, and is None if those rows
cannot tell.
"""

import numpy as np
from numpy.typing import ArrayLike

from fieldmark.estimator import Method
from fieldmark.metrics import Contest, per_class_accuracy
from fieldmark.scaling import TINY, class_means
from fieldmark.troubles.scored import Scored, Unseen

_FEWEST_ROWS_PER_CLASS = 3


def seen_bias(method: Method, X: ArrayLike, y: ArrayLike) -> float | None:
    """The percentage of unseen rows that get a seen class, less that of seen rows that get an unseen one."""
    found = crossings(Scored.of(method, X, y))
    return None if found is None else found[0] - found[1]


def hubness(method: Method, X: ArrayLike, y: ArrayLike, k: int = 1) -> float | None:
    """The skewness of how often each unseen class is among a row's `k` best (Radovanovic et al., 2010).

    Every class's rows count equally, so unequal classes do not pass for hubs.
    """
    unseen = Scored.of(method, X, y).unseen
    return None if unseen is None else skewness(occurrences(unseen, k))


def domain_shift(method: Method, X: ArrayLike, y: ArrayLike) -> float | None:
    """The points of accuracy that unseen classes lose by not lying where the model expects them.

    That is the accuracy of each class's real mean, from its other rows, less the model's.
    """
    found = placed_accuracies(Scored.of(method, X, y))
    return None if found is None else found[0] - found[1]


def crossings(scored: Scored) -> tuple[float, float] | None:
    """The percentages of unseen rows that go to the seen side, and of seen rows that go to the unseen."""
    seen = scored.method.fitted_.seen
    if len(np.unique(seen[scored.y])) < 2:
        return None
    contest = Contest.of(scored.logits, scored.y, seen)
    crossed = contest.weight * ((contest.gap > 0) != contest.seen)
    return 100 * float(crossed[~contest.seen].sum()), 100 * float(crossed[contest.seen].sum())


def occurrences(unseen: Unseen, k: int) -> np.ndarray:
    """How often each class is among the `k` best, as a multiple of its fair share."""
    k = int(np.clip(k, 1, len(unseen.columns)))
    best = np.argpartition(unseen.logits, -k)[:, -k:]
    counts = np.bincount(best.ravel(), np.repeat(unseen.weights, k), len(unseen.columns))
    return counts / counts.mean()


def skewness(values: np.ndarray) -> float:
    spread = values.std()
    return float(((values - values.mean()) ** 3).mean() / spread**3) if spread > 1e-9 else 0.0


def placed_accuracies(scored: Scored) -> tuple[float, float] | None:
    """The accuracy among unseen classes, in percent, of their real means and of the model.

    The means of few rows can do worse than the model, which then stands for both.
    """
    unseen = scored.unseen
    if unseen is None or np.median(counts := np.bincount(unseen.y)) < _FEWEST_ROWS_PER_CLASS:
        return None
    Z = scored.method.fitted_.adapter.space(unseen.X)
    sums = class_means(Z, unseen.y, len(counts)) * counts[:, None].astype(np.float32)
    cosines = Z @ sums.T / np.maximum(np.linalg.norm(sums, axis=1), TINY)
    others = sums[unseen.y] - Z
    own = (Z * others).sum(axis=1) / np.maximum(np.linalg.norm(others, axis=1), 1e-6)
    cosines[np.arange(len(Z)), unseen.y] = own
    rows = counts[unseen.y] > 1
    real, model = (
        per_class_accuracy(unseen.y[rows], s[rows].argmax(axis=1)) for s in (cosines, unseen.logits)
    )
    return 100 * max(real, model), 100 * model
