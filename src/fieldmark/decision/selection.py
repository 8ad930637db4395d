"""Choose a method's settings by rehearsal."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fieldmark.decision.folds import Fold, Trial
from fieldmark.errors import warn

Settings = dict[str, Any]
Rehearse = Callable[[Fold, Sequence[Settings]], Iterator[Trial]]

_FEWEST_CLASSES = 6
_KEPT_BYTES = 2**26


def can_tune(n_seen: int, has_folds: bool) -> bool:
    """Whether the folds say enough to choose settings by. If not, the user is told."""
    if n_seen >= _FEWEST_CLASSES and has_folds:
        return True
    warn(f"Too few seen classes ({n_seen}), rows or groups to tune on: using safe fixed settings.")
    return False


def combinations(grid: Mapping[str, Sequence[Any]]) -> list[Settings]:
    """Every combination; the last name varies fastest."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def choose(
    candidates: Sequence[Settings], folds: Sequence[Fold], rehearse: Rehearse, patience: int | None
) -> tuple[Settings, list[Trial]]:
    """The candidate with the best merit over the folds, and its trial on each.

    With `patience`, the search ends after that many candidates in a row have failed to lead.
    """
    merits = np.zeros(len(candidates))
    kept: list[dict[int, Trial]] = []
    for fold in folds:
        trials: dict[int, Trial] = {}
        for index, trial in enumerate(rehearse(fold, candidates)):
            merits[index] += trial.merit()
            trials[index] = trial
            if len(trials) > max(1, _KEPT_BYTES // trial.scores.nbytes):
                del trials[min(reversed(trials), key=merits.__getitem__)]
            if patience and not kept and index - merits[: index + 1].argmax() >= patience:
                candidates, merits = candidates[: index + 1], merits[: index + 1]
                break
        kept.append(trials)
    best = int(merits.argmax())
    return candidates[best], [
        trials.get(best) or next(rehearse(fold, [candidates[best]]))
        for fold, trials in zip(folds, kept, strict=True)
    ]
