"""Yes-or-no signatures of classes, and the rule that scores a class by its signature."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fieldmark.errors import InputError
from fieldmark.methods.classic import ClassicMethod
from fieldmark.storable import Record
from fieldmark.task import Catalog, Weights

Cut = Literal["column", "table"]

# No single attribute may veto a class.
_LEAST_PROBABILITY = 1e-5


class Attributes(Record, kind="attributes"):
    """Cuts the columns of descriptions into attributes at `thresholds`.

    `columns` are those that tell seen classes apart, and `prior` the share of seen classes that have each.
    """

    shapes: ClassVar = {"thresholds": "k", "columns": "k", "prior": "k"}

    sources: tuple[str, ...]
    thresholds: np.ndarray
    columns: np.ndarray
    prior: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.columns.shape

    @classmethod
    def of(cls, catalog: Catalog, cut: Cut, sources: tuple[str, ...] = ()) -> Self:
        """Learn from the seen classes, on the named sources or on all."""
        sources = sources or tuple(catalog.classes.sources)
        cells = _cells(catalog, sources)[: catalog.n_seen]
        known = np.ma.masked_invalid(cells.astype(float))
        means = np.ma.filled(known.mean(axis=0 if cut == "column" else None), 0)
        thresholds = np.full(cells.shape[1], means)
        yes, no = (cells > thresholds).sum(axis=0), (cells <= thresholds).sum(axis=0)
        columns = np.flatnonzero((yes > 0) & (no > 0))
        prior = yes[columns] / (yes + no)[columns]
        return cls(sources, thresholds[columns], columns, prior.astype(np.float32))

    def signatures(self, catalog: Catalog) -> np.ndarray:
        """(C, k): 1 where a class has an attribute, -1 where it lacks it, 0 where that is unknown."""
        cells = _cells(catalog, self.sources)[:, self.columns]
        return (cells > self.thresholds).astype(np.float32) - (cells <= self.thresholds)

    def scores(self, probabilities: np.ndarray, signatures: np.ndarray) -> np.ndarray:
        """(n, C) sums of log p(a = a_c | x) - log p(a = a_c) over each class's known attributes."""
        present = probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        evidence = np.log(np.hstack([present / self.prior, (1 - present) / (1 - self.prior)]))
        return evidence @ np.hstack([signatures > 0, signatures < 0]).T.astype(np.float32)


class SignatureMethod(ClassicMethod):
    """A method that estimates attributes, and whose weights hold their `Attributes` as "attributes".

    Parameters
    ----------
    cut : a class has an attribute if its value is above the mean of that "column", or, as in the papers,
        of the whole "table". The second needs traits that share one scale.
    """

    description_scaling: str = "none"
    cut: Cut = "column"

    def fit(self, X: ArrayLike | None = None, y: ArrayLike | None = None, **details: Any) -> Self:
        # Checked last, because a rehearsal on fewer classes may well have no attributes.
        if not len(super().fit(X, y, **details).fitted_.weights["attributes"].columns):
            del self.fitted_
            raise InputError(
                "No trait tells the classes with training rows apart. Fill in their rows in the class table."
            )
        return self

    def probabilities(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        """(n, k): the probability that each row has each attribute."""
        raise NotImplementedError

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        return {"signatures": weights["attributes"].signatures(catalog)}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return weights["attributes"].scores(self.probabilities(weights, X), weights["signatures"])


def _cells(catalog: Catalog, sources: tuple[str, ...]) -> np.ndarray:
    """The scaled descriptions, with unknown cells left as NaN."""
    raw, scaled = catalog.classes.sources, catalog.describe.sources(catalog.classes)
    return np.hstack(
        [np.where(np.isnan(raw[source]), np.nan, scaled[source]) for source in dict.fromkeys(sources)]
    )
