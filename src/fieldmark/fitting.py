"""The steps of every fit: tune on folds, train on all rows, then calibrate and adapt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fieldmark.adaptation.adapter import fit_adapter
from fieldmark.decision.bursts import burst_keys
from fieldmark.decision.calibration import choose_calibration
from fieldmark.decision.familiarity import fit_familiarity
from fieldmark.decision.folds import Fold, Trial, inseparable, row_folds
from fieldmark.decision.name_check import fit_name_check, warn_of_unknown_names
from fieldmark.decision.outlook import foretell, look_alikes
from fieldmark.decision.selection import Settings
from fieldmark.errors import warn
from fieldmark.fitted import Fitted
from fieldmark.task import Task
from fieldmark.validation import tied_rows, useful_pool

if TYPE_CHECKING:
    from fieldmark.estimator import Method


def fit_method(method: "Method", task: Task, keys: Sequence[np.ndarray]) -> Fitted:
    """Rows that share a value in any of the `keys` stay on one side of every fold."""
    rows = task.sample(np.flatnonzero(task.originals))
    familiarity = fit_familiarity(task.X[rows], task.y[rows], task.blocks)
    task = replace(task, pool=useful_pool(task, familiarity))
    # A method that learns nothing from rows has only the names to go by.
    if name_check := fit_name_check(task, rows) if method.needs_rows else None:
        checked = name_check(task.classes, task.n_seen)
        warn_of_unknown_names(task.classes, checked)
        task = replace(task, classes=checked)

    keys = [*keys, *burst_keys(task)]
    settings, whole_trials = _tune_on_tied_rows(method, task, keys)
    scaled = task.scaled(method.scaling)
    weights = method.enrolled(next(method.train(scaled, [settings])), scaled)

    def scores(X: np.ndarray) -> np.ndarray:
        return method.checked_scores(weights, scaled.scaler(X))

    rng, columns = np.random.default_rng(task.seed), np.arange(len(task.classes))
    trials = [trial.thinned(len(columns) - task.n_seen, rng) for trial in whole_trials]
    training = Trial(scores(task.X[rows]), task.y[rows], task.n_seen, columns, rows) if len(rows) else None
    held_out = trials or _row_trials(method, task, keys, settings)
    calibration = choose_calibration(held_out, training, with_offset=method.calibrate)
    outlook = foretell(trials, calibration, task.n_seen)
    if outlook and outlook.near_chance:
        warn("Unseen classes may do no better than chance. Check the descriptions and options.")

    return Fitted(
        classes=task.classes,
        n_seen=task.n_seen,
        describe=task.describe,
        seed=task.seed,
        width=task.X.shape[1] or (None if task.pool is None else task.pool.shape[1]),
        scaler=scaled.scaler,
        settings=settings,
        weights=weights,
        calibration=calibration,
        familiarity=familiarity,
        name_check=name_check,
        outlook=outlook,
        look_alikes=look_alikes(training.scores, ~training.seen) if training else np.empty((0, 2), int),
        adapter=fit_adapter(task, keys, whole_trials, training, calibration, outlook, scores, method.hubness),
    )


def _tune_on_tied_rows(
    method: "Method", task: Task, keys: Sequence[np.ndarray]
) -> tuple[Settings, list[Trial]]:
    """A view that nothing ties to its photo would show a fold the photos that it holds out."""
    rows = tied_rows(task, keys)
    if len(rows) == len(task.X):
        return method.tune(task, keys)
    part, order = task.narrowed(rows)
    settings, trials = method.tune(part, [key[rows] for key in keys])
    return settings, [replace(t, classes=order[t.classes], rows=rows[t.rows]) for t in trials]


def _row_trials(method: "Method", task: Task, keys: Sequence[np.ndarray], settings: Settings) -> list[Trial]:
    """With two seen classes none can be hidden, but held-out rows still show by how much they lead."""
    if not (method.folds and 2 <= task.n_seen < len(task.classes)):
        return []
    rows = tied_rows(task, keys)
    groups = inseparable(task.X[rows], *(key[rows] for key in keys))
    return [
        next(method.rehearse(task, Fold(rows[fold.fit_rows], rows[fold.held_rows]), [settings]))
        for fold in row_folds(task.y[rows], groups, method.folds, np.random.default_rng(task.seed))
    ]
