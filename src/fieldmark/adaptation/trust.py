"""Whether to believe that a pool's clusters are the unseen classes that they are named after."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fieldmark.adaptation.blend import best_few
from fieldmark.scaling import TINY

# In log-odds of trust. Chosen on good and poor pools from class splits of training rows, for the greatest
# mean gain at which losses of more than a point of H are rare.
_SOUNDNESS_COST, _FIT_COST = 3, 7
_FEWNESS_COST, _MANY_CLASSES = 2.7, 40
_ODDNESS_COST, _USUAL_ODDNESS = 5, 0.1


class Quality(NamedTuple):
    """How a pool's clusters look as a whole.

    `soundness` is the log-odds that a cluster of some size is right. `fit` is how far descriptions favour
    their clusters over the seen classes; look-alikes form crisp clusters too, but fit less well.
    """

    soundness: float
    fit: float


@dataclass(frozen=True)
class Clusters:
    """Every class's mean, and the rest for each unseen one: its rows' number, and the signs below."""

    means: np.ndarray
    sizes: np.ndarray
    odds: np.ndarray
    fits: np.ndarray
    tightness: np.ndarray

    @property
    def _say(self) -> np.ndarray:
        return np.minimum(self.sizes, 10) + TINY

    @property
    def quality(self) -> Quality:
        soundness = logit((self._say @ expit(self.odds) + 2.5) / (self._say.sum() + 5))
        return Quality(float(soundness), float(np.average(self.fits, weights=self._say)))

    def trust(self, usual: Quality) -> np.ndarray:
        """From 0 to 1 for each cluster, given the `usual` quality of a pool that holds every class.

        A pool that falls short of it lacks classes or holds others, which casts doubt on all its clusters.
        So do clusters that are looser than trained classes (merged ones) or tighter (strangers), and a short
        list of unseen classes: any cluster suits one of a few, and an error costs more.
        """
        shortfall = np.maximum(np.subtract(usual, self.quality), 0) @ (_SOUNDNESS_COST, _FIT_COST)
        fewness = np.log(max(_MANY_CLASSES / len(self.odds), 1))
        oddness = max(abs(np.average(self.tightness, weights=self._say)) - _USUAL_ODDNESS, 0)
        trust = expit(4 + 0.6 * self.odds - shortfall - _FEWNESS_COST * fewness - _ODDNESS_COST * oddness)
        return (trust * self.sizes / (self.sizes + 1)).astype(np.float32)


def odds_of_being_right(members: np.ndarray, first: np.ndarray) -> np.ndarray:
    """A class that is absent gathers rows too, so weigh the signs that a cluster is really its own.

    The weights come from a logistic regression over whole, tiny, lopsided and stranger-filled pools, all
    drawn from training rows.
    """
    sizes = members.sum(axis=0) + TINY
    agreed = (members * first).sum(axis=0)
    foreseen, captured = agreed / sizes, agreed / (first.sum(axis=0) + TINY)
    crisp = (members * members).sum(axis=0) / sizes
    return 0.84 * np.log(foreseen + 0.01) + 0.6 * np.log(captured + 0.01) + 3.04 * crisp + 0.61


def description_fits(members: np.ndarray, logits: np.ndarray, n_seen: int) -> np.ndarray:
    """Each unseen class's mean lead over the best seen classes among its rows, on a log scale."""
    leads = logits[:, n_seen:] - best_few(logits[:, : n_seen or None])
    means = (members * leads).sum(axis=0) / (members.sum(axis=0) + TINY)
    return np.sign(means) * np.log1p(np.abs(means))


def relative_tightness(means: np.ndarray, counts: np.ndarray, n_seen: int) -> np.ndarray:
    """The log of the cosine between two rows of each unseen class, over that of a typical seen class."""
    cosines = (((means * means).sum(axis=1) * counts - 1) / np.maximum(counts - 1, 0.5)).clip(0.01, 1)
    measured = cosines[:n_seen][counts[:n_seen] >= 2]
    return np.log(cosines[n_seen:] / np.median(measured)) if len(measured) else np.zeros(len(means) - n_seen)
