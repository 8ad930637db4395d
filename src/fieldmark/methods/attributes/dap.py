"""Direct attribute prediction."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np
from scipy.special import expit

from fieldmark.decision.selection import Settings
from fieldmark.methods.attributes.signatures import Attributes, SignatureMethod
from fieldmark.methods.linear_models import LOGISTIC, LinearClassifiers
from fieldmark.shapes import Shapes
from fieldmark.task import Task, Weights


class DAP(SignatureMethod, kind="dap"):
    """One yes-or-no classifier for each attribute; a class scores the likelihood of its signature.

    Lampert, Nickisch and Harmeling, CVPR 2009 and TPAMI 2014:
    score(c) = sum_j log p(a_j = a_cj | x) - log p(a_j = a_cj). Checked against the authors' scoring code.

    Departures: logistic regression stands in for kernel SVMs with Platt scaling. Each trait is cut at its
    own mean unless `cut="table"`. Unknown cells, and attributes on which all seen classes agree, are left
    out.

    Parameters
    ----------
    penalty : on the classifiers, against a loss that is summed over rows.
    """

    grid: ClassVar[Mapping[str, Sequence[float]]] = {"penalty": (3.0, 1.0, 0.3, 0.1)}
    shapes: ClassVar[Shapes] = {"attributes": "k", "matrix": "d k", "bias": "k", "signatures": "c k"}

    penalty: float | None = None

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        return self._detectors(task, Attributes.of(task, self.cut), candidates)

    def probabilities(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return expit(X @ weights["matrix"] + weights["bias"])

    def _detectors(
        self, task: Task, attributes: Attributes, candidates: Sequence[Settings]
    ) -> Iterator[Weights]:
        classifiers = LinearClassifiers(task.X, task.y, attributes.signatures(task), LOGISTIC)
        for settings in candidates:
            matrix, bias = classifiers.fit(settings["penalty"])
            yield {"attributes": attributes, "matrix": matrix, "bias": bias}
