"""A fitted method's logits on labelled rows: what every measure starts from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fieldmark.estimator import Method
from fieldmark.metrics import class_weights
from fieldmark.validation import check_features, true_columns

_MOST_ROWS, _MOST_SCORES = 20_000, 2 * 10**7


@dataclass(frozen=True)
class Scored:
    """Rows `X` with their `logits` and true columns `y`, in the order of the method's `fitted_.classes`."""

    method: Method
    X: np.ndarray
    y: np.ndarray
    logits: np.ndarray

    @classmethod
    def of(cls, method: Method, X: ArrayLike, y: ArrayLike) -> Self:
        """From a fixed sample of the rows, if they are very many."""
        check_is_fitted(method)
        X, names = check_features(X, method.n_features_in_), method.fitted_.classes.names
        truth = true_columns(y, len(X), names)
        rows = np.sort(
            np.random.default_rng(0).permutation(len(X))[: min(_MOST_ROWS, _MOST_SCORES // len(names))]
        )
        return cls(method, X[rows], truth[rows], method.logits(X[rows]))

    @cached_property
    def unseen(self) -> "Unseen | None":
        """None unless there are rows of at least two unseen classes."""
        rows = ~self.method.fitted_.seen[self.y]
        columns, y = np.unique(self.y[rows], return_inverse=True)
        return Unseen(self.X[rows], y, self.logits[rows][:, columns], columns) if len(columns) > 1 else None


@dataclass(frozen=True)
class Unseen:
    """The rows of unseen classes, among just those classes. `columns` gives their places in the model."""

    X: np.ndarray
    y: np.ndarray
    logits: np.ndarray
    columns: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return class_weights(self.y)
