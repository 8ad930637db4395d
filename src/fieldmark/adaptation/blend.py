"""How much a class's examples count against its description, learnt by showing hidden classes a few.

Both kinds of evidence are leads over the row's best seen classes, which puts any method's logits and the
cosines to examples on one footing. A class with n examples gets the logit

    best seen logits + a(n) lead of the description + b(n) lead of the examples + c(n) crowding + d(n)

where crowding is how close its examples lie to seen classes. The slopes maximise the likelihood of held-out
rows. The offset d(n) makes such classes win as many rows as they lose, unless a described class would then
keep fewer of its own rows than it did before. A description may mislead, so its class's odds are mixed with
those that the examples alone would give.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, logsumexp

from fieldmark.adaptation.rehearsal import Rehearsal
from fieldmark.scaling import class_means, unit_rows
from fieldmark.storable import Record

SHOTS = (1, 3, 10)
# (a, b, c, d) for each of SHOTS, typical of photo features, and how far each is expected to stray.
_USUAL_BARE = np.array([[0, 24, -8, 6], [0, 29, -6, 4.5], [0, 32, -4, 3]])
_USUAL_DESCRIBED = np.array([[0.7, 15, -6, 3], [0.5, 22, -5, 3], [0.3, 27, -4, 2]])
_LEEWAY = np.array([0.2, 10, 5, 5])
_REFERENCES = 5
_MOST_SHOWN = 64
# With this many trained classes, a description is as likely to mislead as not.
_DOUBTFUL_CLASSES = 8
# In logits: descriptions do better in the final model than in a fold, which learns from fewer classes.
_FULL_FIT_GAIN = 0.6
# The even offset lies below the likeliest one, which would leave the likeliest slopes too unsure.
_SHARPENING = 1.2


class Blend(Record, kind="adaptation:blend"):
    """A row of (a, b, c, d) for each of SHOTS, for classes with a description and for bare ones.

    The offsets are for classes that are `favour` times as common as seen ones. `floors` holds the least
    offset of a described class for each of SHOTS. `doubt` is the chance that a description misleads, so that
    its class is better scored as a bare one.
    """

    shapes: ClassVar = {"described": "l t", "bare": "l t", "floors": "l"}

    described: np.ndarray
    bare: np.ndarray
    floors: np.ndarray
    favour: float
    doubt: float = 0.0

    def at(self, counts: np.ndarray, described: np.ndarray, favour: np.ndarray | float = 1) -> np.ndarray:
        """(4, len(counts)) coefficients, for classes that are `favour` times as common as seen ones."""
        both, bare, (floors,) = (
            np.array([np.interp(np.log(counts), np.log(SHOTS), column) for column in table.T])
            for table in (self.described, self.bare, self.floors[:, None])
        )
        both[3] = np.maximum(both[3], floors)
        coefficients = np.where(described, both, bare)
        coefficients[3] += np.log(favour / self.favour)
        return coefficients.astype(np.float32)


def best_few(scores: np.ndarray) -> np.ndarray:
    """(n, 1) mean of each row's highest scores."""
    few = min(_REFERENCES, scores.shape[1])
    return np.partition(scores, -few)[:, -few:].mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class _Round:
    """A rehearsal in which m hidden classes were shown examples. All logits are leads.

    `terms` is (4, n, m), `rest` and `best` sum up the other columns, and `truth` is m for a row of those.
    """

    terms: np.ndarray
    rest: np.ndarray
    best: np.ndarray
    truth: np.ndarray
    weights: np.ndarray


def fit_blend(rehearsals: Sequence[Rehearsal], honest: bool, n_seen: int, rng: np.random.Generator) -> Blend:
    """`honest` says that the logits of hidden classes came from their descriptions alone."""
    described, bare = _USUAL_DESCRIBED.copy(), _USUAL_BARE.copy()
    floors = np.full(len(SHOTS), np.nan)
    stages = [_Stage.of(rehearsal) for rehearsal in rehearsals]
    for level, shots in enumerate(SHOTS):
        # Classes are shown examples all together, and then among others that have only descriptions.
        rounds = [stage.round(shots, step, rng) for stage in stages for step in ((1, 2) if honest else (1,))]
        played = [each for each in rounds if each is not None]
        if level:
            for table, usual in ((bare, _USUAL_BARE), (described, _USUAL_DESCRIBED)):
                table[level] += table[level - 1] - usual[level - 1]
                table[level, 0] = max(table[level, 0], 0)
        if played:
            bare[level] = _fitted(played, bare[level], first=1)
        if played and honest:
            described[level] = _fitted(played, described[level], first=0)
            floors[level] = _harmless_offset(played, described[level])
        elif played:
            described[level, 1:] = bare[level, 1:] * _USUAL_DESCRIBED[level, 1] / _USUAL_BARE[level, 1]
    favours = [each.n_seen / (each.logits.shape[1] - each.n_seen) for each in rehearsals]
    floors = np.where(np.isnan(floors), described[:, 3] - 3, floors)
    doubt = _DOUBTFUL_CLASSES / (_DOUBTFUL_CLASSES + n_seen)
    return Blend(described, bare, floors, float(np.mean(favours or [3])), doubt)


@dataclass(frozen=True)
class _Stage:
    """What all rounds on one rehearsal share."""

    rehearsal: Rehearsal
    anchors: np.ndarray
    leads: np.ndarray
    nearest: np.ndarray

    @classmethod
    def of(cls, rehearsal: Rehearsal) -> "_Stage":
        anchors = unit_rows(rehearsal.means)
        leads = rehearsal.logits - best_few(rehearsal.logits[:, : rehearsal.n_seen])
        return cls(rehearsal, anchors, leads, best_few(rehearsal.Z @ anchors.T))

    def round(self, shots: int, step: int, rng: np.random.Generator) -> _Round | None:
        """Show `shots` examples to every `step`th hidden class that has rows to spare."""
        fold = self.rehearsal
        sizes = np.bincount(fold.other_y, minlength=self.leads.shape[1])
        able = fold.n_seen + np.flatnonzero(sizes[fold.n_seen :] > 1.5 * shots)
        shown = np.sort(rng.permutation(able)[::step][:_MOST_SHOWN])
        if not len(shown):
            return None
        picks = np.concatenate([rng.choice(np.flatnonzero(fold.other_y == c), shots, False) for c in shown])
        asked = ~np.isin(fold.sets, fold.other_sets[picks])
        means = unit_rows(class_means(fold.others[picks], np.arange(len(picks)) // shots, len(shown)))
        leads, y = self.leads[asked], fold.y[asked]
        if not np.isin(y, shown).any():
            return None
        likeness = fold.Z[asked] @ means.T - self.nearest[asked]
        terms = np.broadcast_arrays(leads[:, shown], likeness, best_few(means @ self.anchors.T).T, 1)
        rest = np.delete(leads, shown, axis=1)
        # Every hidden class keeps its share of the inputs, although the examples are taken from its rows.
        weights = fold.weights[asked] * (np.bincount(fold.y)[y] / np.bincount(y)[y])
        truth = np.where(np.isin(y, shown), np.searchsorted(shown, y), len(shown))
        return _Round(np.array(terms, np.float32), logsumexp(rest, axis=1), rest.max(axis=1), truth, weights)


def _fitted(rounds: Sequence[_Round], guess: np.ndarray, first: int) -> np.ndarray:
    """The coefficients from the `first` on, held near `guess` as far as the rows are too few to tell."""
    # The rows of one class share its examples, and so are worth only a few independent ones.
    n_rows = sum(min(len(each.truth) / 2, 4 * each.terms.shape[2]) for each in rounds)
    guess, leeway = guess / _SHARPENING, np.where(np.arange(4) < first, 0, _LEEWAY)

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = steps @ steps / 2 / n_rows, steps / n_rows
        for each in rounds:
            logits = np.c_[
                np.tensordot((guess + leeway * steps).astype(np.float32), each.terms, 1), each.rest
            ]
            logits -= logits.max(axis=1, keepdims=True)
            odds = np.exp(np.maximum(logits, -50))
            total, true = odds.sum(axis=1), (np.arange(len(odds)), each.truth)
            weights = each.weights / (2 * len(rounds))
            value += weights @ (np.log(total) - logits[true])
            odds[true] -= total
            surplus = odds[:, :-1] * (weights / total).astype(np.float32)[:, None]
            slope = slope + leeway * np.tensordot(each.terms, surplus, 2)
        return value, slope

    fitted = guess + leeway * minimize(loss, np.zeros(4), jac=True, options={"gtol": 2e-3}).x
    fitted[:2] = np.maximum(fitted[:2], 0)
    fitted *= _SHARPENING
    gaps = np.concatenate([np.tensordot(fitted, each.terms, 1).max(axis=1) - each.best for each in rounds])
    due = np.concatenate([each.truth < each.terms.shape[2] for each in rounds])
    fitted[3] -= even_threshold(gaps, due, np.concatenate([each.weights for each in rounds]))
    return fitted


def _harmless_offset(rounds: Sequence[_Round], coefficients: np.ndarray) -> float:
    """The offset at which a class that alone has examples wins as many of its rows as it did without."""
    before, after = [], []
    for each in rounds:
        rows = np.flatnonzero(each.truth < each.terms.shape[2])
        own, rivals = each.terms[:, rows, each.truth[rows]], each.terms[0, rows]
        rivals[np.arange(len(rows)), each.truth[rows]] = -np.inf
        best = np.maximum(rivals.max(axis=1), each.best[rows])
        before.append(own[0] - best)
        after.append(coefficients[:3] @ own[:3] - best)
    gaps = np.concatenate(after)
    return -even_threshold(gaps, np.concatenate(before) > 0, np.ones(len(gaps))) + _FULL_FIT_GAIN


def even_threshold(gaps: np.ndarray, due: np.ndarray, weights: np.ndarray) -> float:
    """The gap above which lie as many rows as are `due` to. Midway, if it parts them cleanly."""
    blur = max(gaps.std() / 15, 1e-3)

    def surplus(threshold: float) -> float:
        over = (gaps - threshold) / blur
        return weights @ np.where(due, -expit(-over), expit(over))

    low, high = gaps.min() - 5 * blur, gaps.max() + 5 * blur
    if surplus(low) <= 0 or surplus(high) >= 0:
        return low if surplus(low) <= 0 else high
    return brentq(surplus, low, high, xtol=0.01)
