"""Classifiers blended from those of phantom classes."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.metrics.pairwise import euclidean_distances

from fieldmark.decision.selection import Settings
from fieldmark.methods.classic import ClassicMethod
from fieldmark.methods.linear_models import SQUARED_HINGE, LinearClassifiers, one_versus_rest
from fieldmark.shapes import in_batches
from fieldmark.task import Catalog, Task, Weights


class SYNC(ClassicMethod, kind="sync"):
    """Each class's linear classifier is a blend of base classifiers, weighted by likeness of description.

    Changpinyo, Chao, Gong and Sha, CVPR 2016, in the fast one-versus-rest form of IJCV 2020. The bases
    have the seen classes' descriptions b, class c takes the shares S_c = softmax(-k |a_c - b|^2), and
    the base classifiers are pinv(S_seen) W for squared-hinge classifiers W of the seen classes.

    Departure: the classifiers have a bias, blended like the weights, because centred features need one.

    Parameters
    ----------
    penalty : on the classifiers, against a loss that is summed over rows and classes.
    sharpness : k.
    """

    grid: ClassVar = {"penalty": (100.0, 30.0, 10.0, 3.0, 1.0), "sharpness": (0.03, 0.15, 0.3, 0.6, 1.2, 2.5)}
    shapes: ClassVar = {"bases": "s m", "base_classifiers": "s e", "sharpness": "", "classifiers": "e c"}

    penalty: float | None = None
    sharpness: float | None = None

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        bases = task.seen_descriptions
        classifiers = LinearClassifiers(task.X, task.y, one_versus_rest(task.n_seen), SQUARED_HINGE)
        inverse = cache(lambda sharpness: np.linalg.pinv(_shares(bases, bases, sharpness), rcond=1e-9))
        for settings in candidates:
            seen = np.vstack(classifiers.fit(settings["penalty"]))
            sharpness = settings["sharpness"]
            yield {"bases": bases, "base_classifiers": inverse(sharpness) @ seen.T, "sharpness": sharpness}

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        def blended(descriptions: np.ndarray) -> np.ndarray:
            return _shares(descriptions, weights["bases"], weights["sharpness"]) @ weights["base_classifiers"]

        return {"classifiers": in_batches(blended, catalog.descriptions, catalog.n_seen).T.astype(np.float32)}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return X @ weights["classifiers"][:-1] + weights["classifiers"][-1]


def _shares(descriptions: np.ndarray, bases: np.ndarray, sharpness: float) -> np.ndarray:
    distances = euclidean_distances(descriptions.astype(float), bases.astype(float), squared=True)
    return softmax(-sharpness * distances, axis=1)
