"""Rehearsals of the zero-shot task, made from training rows by hiding some of their classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from fieldmark.errors import InputError
from fieldmark.metrics import Contest

HELD_SHARE = 1 / 8


@dataclass(frozen=True)
class Fold:
    """Row numbers to fit on and to score. Scored classes that have no fitting rows are the hidden ones."""

    fit_rows: np.ndarray
    held_rows: np.ndarray


@dataclass(frozen=True)
class Trial:
    """A fold's (n, C) scores and true columns. The first `n_seen` columns were fitted on.

    The others are the hidden classes and then the really unseen ones, which compete although they have
    no rows. `classes` gives each column's position among the classes of the whole fit, and `rows` each
    row's among its rows.
    """

    scores: np.ndarray
    y: np.ndarray
    n_seen: int
    classes: np.ndarray
    rows: np.ndarray | None = None

    @property
    def seen(self) -> np.ndarray:
        return np.arange(self.scores.shape[1]) < self.n_seen

    def contest(self) -> Contest:
        return Contest.of(self.scores, self.y, self.seen)

    def merit(self) -> float:
        """What settings are chosen by: AUSUC, which rewards both sides and ignores the offset."""
        contest = self.contest()
        return contest.area() if contest.seen.any() else contest.accuracy(~contest.seen)

    def thinned(self, n_unseen: int, rng: np.random.Generator) -> "Trial":
        """Let each row meet as many unseen classes as the real task has; the others score -inf."""
        if not 0 < n_unseen < self.scores.shape[1] - self.n_seen:
            return self
        scores = self.scores.copy()
        lots = rng.random(scores.shape, dtype=np.float32)
        lots[np.arange(len(self.y)), self.y] = -1
        lots = lots[:, self.n_seen :]
        scores[:, self.n_seen :][lots > np.partition(lots, n_unseen - 1)[:, [n_unseen - 1]]] = -np.inf
        return replace(self, scores=scores)


def inseparable(X: np.ndarray, *keys: np.ndarray | None) -> np.ndarray:
    """Number the sets of rows that must stay together: exact duplicates, and rows that share any key."""
    bits = np.ascontiguousarray(X, np.float32).view(np.uint32)
    multipliers = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64)
    fingerprints = np.concatenate([part @ multipliers for part in np.array_split(bits, len(X) // 4096 + 1)])
    links = []
    for key in (fingerprints, *keys):
        if key is not None:
            _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
            # A blank key says nothing about its row.
            links.append(
                np.where(key == "", np.arange(len(X)), first[inverse])
                if key.dtype.kind == "U"
                else first[inverse]
            )
    rows = np.tile(np.arange(len(X)), len(links))
    graph = scipy.sparse.coo_array((np.ones(len(rows), bool), (rows, np.concatenate(links))), (len(X),) * 2)
    return connected_components(graph, directed=False)[1]


def class_folds(y: np.ndarray, groups: np.ndarray, n_splits: int, rng: np.random.Generator) -> Iterator[Fold]:
    """Hide each class once over `n_splits` folds, holding out an eighth of the other classes' rows too.

    `y` and `groups` are numbered from 0. No group has rows on both sides of a fold.
    """
    if n_splits < 2:
        raise InputError(f"The seen classes must be cut into at least 2 splits, not {n_splits}.")
    n_classes = y.max() + 1
    home, turns = _held_groups(y, groups, rng)
    parts = np.array_split(rng.permutation(n_classes), min(n_splits, n_classes))
    for hidden, turn in zip(parts, turns, strict=False):
        held = (turn | np.isin(home, hidden))[groups]
        fitted = ~held & ~np.isin(y, hidden)
        if len(np.unique(y[fitted])) > 1 and not np.isin(y[held], y[fitted]).all():
            yield Fold(np.flatnonzero(fitted), np.flatnonzero(held))


def row_folds(y: np.ndarray, groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> Iterator[Fold]:
    """Hold out rows in the same way, but hide no class: for when none can be spared."""
    for turn in islice(_held_groups(y, groups, rng)[1], n_folds):
        held = turn[groups]
        if held.any() and np.isin(y, y[~held]).all():
            yield Fold(np.flatnonzero(~held), np.flatnonzero(held))


def _held_groups(
    y: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """Each group's class, and endless masks of groups to hold out: a new eighth of every class in turn."""
    n_classes, n_groups = y.max() + 1, groups.max() + 1
    home = np.zeros(n_groups, np.int64)
    home[groups] = y
    # Groups that span classes (sites, lots) are drawn together, as if they were one more class.
    home[groups[home[groups] != y]] = n_classes
    by_home = np.lexsort((rng.random(n_groups), home))
    sizes = np.bincount(home)[home]
    rank = np.empty(n_groups, np.int64)
    rank[by_home] = np.arange(n_groups) - np.searchsorted(home[by_home], home[by_home])
    quota = np.where(sizes > 1, np.ceil(sizes * HELD_SHARE), 0)
    return home, ((rank - index * quota) % sizes < quota for index in count())
