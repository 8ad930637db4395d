"""All that stands between a method's calibrated logits and the model's answer."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from fieldmark.adaptation import untrained
from fieldmark.adaptation.adding import likeness_to_before
from fieldmark.adaptation.blend import Blend, fit_blend
from fieldmark.adaptation.examples import Anchors, Examples
from fieldmark.adaptation.hubness import hub_biases
from fieldmark.adaptation.pool import PoolMeans, learn_pool
from fieldmark.adaptation.rehearsal import Rehearsal, makeshift_trial, rehearse
from fieldmark.adaptation.space import Sample, Space, take_sample, untaught_space
from fieldmark.decision.calibration import Calibration
from fieldmark.decision.folds import Trial, inseparable
from fieldmark.decision.outlook import Outlook
from fieldmark.errors import warn
from fieldmark.names import find
from fieldmark.scaling import class_means
from fieldmark.storable import Record
from fieldmark.task import Catalog, Task

# Every fold holds its own copy of the sample.
_MOST_FOLDS, _MOST_REHEARSED_ROWS = 4, 80_000
_ROWS_FOR_BLEND, _ROWS_FOR_POOL = 600, 4000
_MOST_POOL_ROWS, _MOST_POOL_SCORES = 20_000, 10**8


class Adapter(Record, kind="adaptation"):
    """Applies hub biases, the pool's means and later examples, in that order. Each may be absent.

    `anchors` is None for a model with fewer than two trained classes. Its pool then has a space of its own.
    """

    shapes: ClassVar = {"hubs": "c"}

    space: Space
    anchors: Anchors | None
    blend: Blend
    examples: Examples
    hubs: np.ndarray | None = None
    pool: PoolMeans | None = None
    pool_space: Space | None = None

    def __call__(self, logits: np.ndarray, X: np.ndarray, n_classes: int) -> np.ndarray:
        """(n, `n_classes`) logits of unscaled rows, from those of the classes that the method scores."""
        if self.hubs is not None:
            logits = logits - self.hubs
        if self.pool is None and not len(self.examples.columns):
            return logits
        Z, n_scored = self.space(X), logits.shape[1]
        if self.pool is not None:
            logits = self.pool(logits, self.pool_space(X) if self.pool_space else Z)
        if len(self.examples.columns):
            logits = np.pad(logits, ((0, 0), (0, n_classes - n_scored)))
            if self.anchors is None:
                untrained.blend_into(logits, Z, n_scored, self.examples, self.blend)
            else:
                self.examples.blend_into(logits, Z, n_scored, self.anchors, self.blend)
        return logits

    def following(self, before: Catalog, after: Catalog) -> Self:
        """For a changed list of classes."""
        old = find(after.scored.classes.names, before.scored.classes.names)
        hubs, pool = self.hubs, self.pool
        if hubs is not None:
            hubs = np.where(old >= 0, hubs[old], np.median(hubs[before.n_seen % len(hubs) :]))
        if pool is not None:
            pool = pool.moved(old, likeness_to_before(before.scored, after.scored, old))
        examples = self.examples.moved(find(before.classes.names, after.classes.names))
        return replace(self, hubs=hubs, pool=pool, examples=examples)

    def unknown(self, X: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The rows that are not yet examples of their classes, each once."""
        rows = np.sort(np.unique(np.c_[inseparable(X), columns], axis=0, return_index=True)[1])
        rows = rows[~self.examples.holds(self.space(X[rows]), columns[rows])]
        if len(rows) < len(X):
            logging.getLogger("fieldmark").info(
                f"Skipped {len(X) - len(rows):,} of {len(X):,} examples that the model already has."
            )
        return rows

    def including(self, X: np.ndarray, columns: np.ndarray) -> Self:
        return replace(self, examples=self.examples.including(self.space(X), columns, self.anchors))

    def measured(self, logits: Callable[[np.ndarray], np.ndarray]) -> Self:
        """After any change. Without trained classes, crowding comes from the method's own `logits`."""
        if self.anchors is not None or not len(self.examples.columns):
            return self
        return replace(self, examples=untrained.with_crowding(self.examples, logits(self.examples.sums)))


def fit_adapter(
    task: Task,
    keys: Sequence[np.ndarray],
    trials: Sequence[Trial],
    training: Trial | None,
    calibration: Calibration,
    outlook: Outlook | None,
    scores: Callable[[np.ndarray], np.ndarray],
    hubness: str,
) -> Adapter:
    """`task` is unscaled, and `scores` takes its rows. `training` holds the scores of some of them."""
    rng = np.random.default_rng(task.seed)
    sample = take_sample(task, rng) if task.n_seen > 1 else None
    sets = inseparable(task.X, *keys) * task.n_seen + task.y if keys else np.arange(len(task.X))

    def rehearsals(trials: Sequence[Trial], most: int) -> list[Rehearsal]:
        assert sample is not None
        count = np.clip(_MOST_REHEARSED_ROWS // len(sample.y), 1, _MOST_FOLDS)
        folds = (rehearse(trial, calibration, task.X, sets, sample, most) for trial in trials[:count])
        return [fold for fold in folds if fold]

    adapter = Adapter(Space(), None, untrained.UNTRAINED_BLEND, Examples.none())
    if sample:
        honest = rehearsals(trials, _ROWS_FOR_BLEND)
        makeshift = [makeshift_trial(training, rng)] if training and not honest else []
        blend = fit_blend(honest or rehearsals(makeshift, _ROWS_FOR_BLEND), bool(honest), task.n_seen, rng)
        means = class_means(sample.space.whitened(sample.reduced), sample.y, task.n_seen)
        anchors = Anchors(means, np.bincount(task.y[task.originals], minlength=task.n_seen).clip(1))
        adapter = replace(adapter, space=sample.space, anchors=anchors, blend=blend)
    seen = np.arange(len(task.classes)) < task.n_seen
    if task.pool is None:
        if hubness == "none" or training is None:
            return adapter
        logits = calibration.logits(training.scores, seen)
        return replace(adapter, hubs=hub_biases(hubness, logits, task.n_seen, training.y))
    most = min(_MOST_POOL_ROWS, _MOST_POOL_SCORES // len(seen))
    pool = task.pool[rng.permutation(len(task.pool))[:most]]
    logits = calibration.logits(scores(pool), seen)
    if hubness != "none":
        adapter = replace(adapter, hubs=hub_biases(hubness, logits, task.n_seen))
        logits -= adapter.hubs
    if seen.all():
        warn("The unlabelled pool is not searched for unseen classes: every class has training rows.")
        return adapter
    # Two seen classes allow no folds, and teach next to nothing.
    if outlook.low <= outlook.chance < 1 if outlook else task.n_seen == 2:
        warn(
            "The unlabelled pool is not searched for unseen classes: nothing shows that their descriptions "
            "can tell which is which. Train on more classes, or add a labelled example of each."
        )
        return adapter
    return _with_pool(
        adapter, task, pool, logits, sample, rehearsals(trials, _ROWS_FOR_POOL) if sample else [], rng
    )


def _with_pool(
    adapter: Adapter,
    task: Task,
    pool: np.ndarray,
    logits: np.ndarray,
    sample: Sample | None,
    rehearsals: Sequence[Rehearsal],
    rng: np.random.Generator,
) -> Adapter:
    if sample:
        space, labelled, y = sample.space, sample.space.whitened(sample.reduced), sample.y
    else:
        guesses = logits.argmax(axis=1)
        space = untaught_space(pool, guesses, task.blocks if len(task.X) else (), rng)
        space = space.taught(space.reduced(pool), guesses)
        labelled, y = space(task.X.reshape(-1, pool.shape[1])[:_ROWS_FOR_POOL]), task.y[:_ROWS_FOR_POOL]
    means = learn_pool(space(pool), logits, labelled, y, task.shares, rehearsals)
    trust = means.trust[task.n_seen :]
    logging.getLogger("fieldmark").info(
        f"Found {(trust > 0.5).sum()} of {len(trust)} unseen classes among {len(pool):,} unlabelled rows."
    )
    return replace(adapter, pool=means, pool_space=None if sample else space)
