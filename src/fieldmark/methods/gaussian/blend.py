"""Learn how much each cue counts, from rows that were held out (stacking: Wolpert, 1992)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from fieldmark.methods.gaussian.gaps import Gap
from fieldmark.metrics import class_weights

# Each cue's weight for seen classes, for unseen ones, and then for each gap that unseen ones may have.
Blend = Mapping[str, Sequence[float]]

_BEST_RIVALS, _OTHER_RIVALS = 8, 3
_UNSEEN_SHARE = 0.7
# A row that is hopelessly wrong stops pulling on the weights below this probability.
_HOPELESS = 0.02
# The penalty on leaving the fixed blend, times the square of the number of classes.
_CAUTION = 12
# Rarity is a share. If it hardly varies in the folds, a weight that suits them can be vast for the full fit.
_LEAST_RARITY_SPREAD = 0.1


@dataclass(frozen=True)
class Evidence:
    """What each of f cues says on n held-out rows about k seen and then k' unseen candidates.

    Attributes
    ----------
    names : the cues.
    values : (2 f + 1, n, k + k'): each cue for the seen candidates and for the unseen, and then 1 if seen.
    stands_for : (n, k + k') log of the number of classes that each candidate represents.
    truth, weight : each row's true candidate, and its share of the loss.
    """

    names: tuple[str, ...]
    values: np.ndarray
    stands_for: np.ndarray
    truth: np.ndarray
    weight: np.ndarray


def candidates(
    scores: np.ndarray, y: np.ndarray, n_seen: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """On each side, the true class if it is there, the best rivals, and a sample that stands for the rest."""
    scores = scores.copy()
    scores[np.arange(len(y)), y] = np.inf
    columns, stands_for = [], []
    for start, stop in ((0, n_seen), (n_seen, scores.shape[1])):
        order = start + np.argsort(-scores[:, start:stop], axis=1)
        rest = max(stop - start - _BEST_RIVALS, 0)
        best = np.minimum(np.arange(_BEST_RIVALS), stop - start - 1)
        others = stop - start - 1 - rng.integers(max(rest, 1), size=(len(y), _OTHER_RIVALS))
        columns += [order[:, best], np.take_along_axis(order, others, axis=1)]
        stands_for += [np.arange(_BEST_RIVALS) < stop - start, np.full(_OTHER_RIVALS, rest / _OTHER_RIVALS)]
    with np.errstate(divide="ignore"):
        return np.hstack(columns), np.log(np.concatenate(stands_for)).astype(np.float32)


def gather(said: Mapping[str, np.ndarray], stands_for: np.ndarray, y: np.ndarray, n_seen: int) -> Evidence:
    """From what each cue `said` of the (n, k + k') candidates."""
    values = np.array(list(said.values()), np.float32)
    seen, side = y < n_seen, np.arange(values.shape[2]) < values.shape[2] // 2
    weight = np.zeros(len(y))
    weight[seen] = class_weights(y[seen]) * (1 - _UNSEEN_SHARE)
    weight[~seen] = class_weights(y[~seen]) * _UNSEEN_SHARE
    split = np.stack([values * side, values * ~side], axis=1).reshape(-1, *values.shape[1:])
    flag = np.broadcast_to(side, (1, *values.shape[1:]))
    return Evidence(
        tuple(said),
        np.concatenate([split, flag]),
        np.tile(stands_for, (len(y), 1)),
        np.where(seen, 0, side.sum()),
        weight,
    )


def fit_weights(folds: Sequence[Evidence], start: np.ndarray, axes: np.ndarray, caution: float) -> np.ndarray:
    """The likeliest weights of the form `start` + t `axes`, under a penalty of `caution` |t|^2 / 2."""
    values = np.concatenate([fold.values for fold in folds], axis=1)
    truth, weight = (np.concatenate([getattr(fold, name) for fold in folds]) for name in ("truth", "weight"))
    weight, rows = weight / weight.sum(), np.arange(len(truth))
    stands_for, flat = np.vstack([fold.stands_for for fold in folds]), values.reshape(len(values), -1)

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        scores = ((start + steps @ axes).astype(np.float32) @ flat).reshape(stands_for.shape)
        chances = softmax(scores + stands_for, axis=1)
        right = chances[rows, truth].astype(float)
        chances[rows, truth] -= 1
        chances *= (weight * right / (right + _HOPELESS)).astype(np.float32)[:, None]
        gradient = caution * steps + axes @ (flat @ chances.ravel())
        return caution * steps @ steps / 2 - weight @ np.log(right + _HOPELESS), gradient

    found = minimize(
        loss, np.zeros(len(axes)), jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-6}
    )
    return start + found.x @ axes


def fit_blends(
    rounds: Sequence[Sequence[Evidence]], prior: Blend, n_classes: int
) -> tuple[Blend, list[Blend]]:
    """The blend for all folds, and for each fold one from the rest of its round, which hid other classes."""
    folds = [fold for folds in rounds for fold in folds]
    names, axes = folds[0].names, _even_axes(folds)
    start = np.r_[np.ravel([prior.get(name, (0, 0)) for name in names]), 0]
    # One scale and one offset are fitted first, to all folds, so that their blends share a unit.
    start = fit_weights(folds, start, np.array([start, axes[-1]]), 1e-3)

    def blend(folds: Sequence[Evidence]) -> Blend:
        found = fit_weights(folds, start, axes, _CAUTION / n_classes**2) if folds else start
        weights = _rounded([*found, 0])
        return {name: weights[2 * cue : 2 * cue + 2] for cue, name in enumerate([*names, "offset"])}

    return blend(folds), [
        blend([other for other in own if other is not fold]) for own in rounds for fold in own
    ]


def with_gap(blend: Blend, gap: Gap, folds: Sequence[Evidence], n_classes: int) -> Blend:
    """Add the weights for unseen classes that have this gap, from `folds` whose hidden classes had it.

    The seen classes keep theirs, so that every kind of class competes on one scale.
    """
    names, axes = folds[0].names, _even_axes(folds)
    pairs = [(blend[name][0], 0 if name.startswith(gap) else blend[name][1]) for name in names]
    start = np.r_[np.ravel(pairs), blend["offset"][0]]
    unseen = np.arange(len(start)) % 2 == 1
    start = fit_weights(folds, start, np.array([start * unseen, axes[-1]]), 1e-3)
    found = fit_weights(folds, start, np.vstack([axes[unseen], axes[-1]]), _CAUTION / n_classes**2)
    added = _rounded([*found[unseen], blend["offset"][0] - found[-1]])
    return {name: [*blend[name], weight] for name, weight in zip([*names, "offset"], added, strict=True)}


def _rounded(weights: Sequence[float]) -> list[float]:
    return [float(f"{weight:.4g}") for weight in weights]


def _even_axes(folds: Sequence[Evidence]) -> np.ndarray:
    """A step for each weight that moves scores by about 1, and leaves their level to the offset."""
    values = np.concatenate([fold.values for fold in folds], axis=1)
    half, axes = values.shape[2] // 2, np.eye(len(values))
    for index, cells in enumerate(values[:-1]):
        own, sign = (cells[:, half:], 1) if index % 2 else (cells[:, :half], -1)
        axes[index, -1] = sign * own.mean()
        axes[index] /= own.std() + 1e-2 * np.abs(own).mean() + 1e-6
        if folds[0].names[index // 2] == "rarity":
            axes[index] *= min(1, own.std() / _LEAST_RARITY_SPREAD)
    axes[-1] *= 10
    return axes
