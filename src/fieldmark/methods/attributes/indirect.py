"""Methods that go through a classifier of the seen classes."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from fieldmark.component import Count
from fieldmark.decision.selection import Settings
from fieldmark.methods.attributes.signatures import Attributes, SignatureMethod
from fieldmark.methods.classic import ClassicMethod
from fieldmark.methods.linear_models import SOFTMAX, LinearClassifiers, one_versus_rest
from fieldmark.scaling import unit_rows
from fieldmark.task import Catalog, Task, Weights


class ThroughSeenClasses(ClassicMethod):
    """Learns p(k | x) over the seen classes k, by softmax regression."""

    penalty: float | None = None

    def _classifiers(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        classifiers = LinearClassifiers(task.X, task.y, one_versus_rest(task.n_seen), SOFTMAX)
        for settings in candidates:
            matrix, bias = classifiers.fit(settings["penalty"])
            yield settings | {"matrix": matrix, "bias": bias}

    def _posterior(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return softmax(X @ weights["matrix"] + weights["bias"], axis=1)


class IAP(SignatureMethod, ThroughSeenClasses, kind="iap"):
    """Attribute probabilities mixed from the seen classes' signatures, then scored as in DAP.

    Lampert, Nickisch and Harmeling, CVPR 2009 and TPAMI 2014: p(a_j | x) = sum_k p(k | x) a_kj. The
    scoring rule was checked against the authors' code; the rest is from memory.

    Departures: those of `DAP`. A seen class's unknown cell counts as the attribute's prior.

    Parameters
    ----------
    penalty : on the classifier, against a loss that is summed over rows.
    """

    grid: ClassVar = {"penalty": (10.0, 3.0, 1.0, 0.3, 0.1)}
    shapes: ClassVar = {"attributes": "k", "matrix": "d s", "bias": "s", "mixed": "s k", "signatures": "c k"}

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        attributes = Attributes.of(task, self.cut)
        seen = attributes.signatures(task)[: task.n_seen]
        mixed = np.where(seen == 0, attributes.prior, seen > 0)
        for classifier in self._classifiers(task, candidates):
            yield classifier | {"attributes": attributes, "mixed": mixed}

    def probabilities(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return self._posterior(weights, X) @ weights["mixed"]


class ConSE(ThroughSeenClasses, kind="conse"):
    """A photo becomes a weighted mean of its likeliest seen classes' descriptions; the nearest class wins.

    Norouzi et al., ICLR 2014: e(x) = sum_t p(k_t | x) a_kt over the T likeliest seen classes, compared
    with each description by cosine. Only the paper's abstract could be consulted; the rest is from memory.

    Departure: the classifier is a softmax on fixed features, not a whole network.

    Parameters
    ----------
    penalty : on the classifier, against a loss that is summed over rows. It also sets how soft p is.
    top : T. The paper's best is 10.
    """

    grid: ClassVar = {"penalty": (10.0, 3.0, 1.0, 0.3, 0.1), "top": (3, 10, 100)}
    shapes: ClassVar = {"matrix": "d s", "bias": "s", "top": "", "prototypes": "c m"}

    top: Count | None = None

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        return self._classifiers(task, candidates)

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        return {"prototypes": unit_rows(catalog.descriptions)}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        shares = self._posterior(weights, X)
        top = min(weights["top"], shares.shape[1])
        shares[shares < np.partition(shares, -top, axis=1)[:, [-top]]] = 0
        prototypes = weights["prototypes"]
        return unit_rows(shares @ prototypes[: shares.shape[1]]) @ prototypes.T
