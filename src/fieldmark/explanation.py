"""Why a model gave an answer, found by editing descriptions and scoring again."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from fieldmark.answers import Prediction
from fieldmark.classes import ClassSet
from fieldmark.errors import InputError
from fieldmark.estimator import Method
from fieldmark.scaling import unit_rows

WORD_SOURCES = {"names": "its name", "text": "its description", "words": "its word vector"}
_MOST_TRIED = 320
_LEAST_EFFECT = 0.005  # Less would be shown as zero.


@dataclass(frozen=True)
class Reason:
    """The class's score is `effect` higher, in log-odds, with `trait` at `value` than at `instead`.

    Those two are as in `ClassSet.traits`; the `_shown` forms are as the table would write them.
    """

    trait: str
    value: float
    instead: float
    effect: float
    value_shown: str
    instead_shown: str


@dataclass(frozen=True)
class Explanation:
    """An answer, with the traits behind it.

    Attributes
    ----------
    supporting, opposing : traits of `label` that raise, and lower, its score, against their usual values.
    deciding : traits that raise its score, against the runner-up's values.
    words : how much the class's "names", "text" or "words" vector adds to its score, beside its traits.
    borrows : for an unseen class, the seen classes that it is most made from, with their weights.
    seen : the class has had examples, which may outweigh its traits. The reasons then say how well its
        description alone would fit the input.
    """

    id: str
    label: str
    confidence: float
    seen: bool
    review: bool
    runner_up: str | None
    supporting: tuple[Reason, ...]
    opposing: tuple[Reason, ...]
    deciding: tuple[Reason, ...]
    words: Mapping[str, float]
    borrows: tuple[tuple[str, float], ...]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def refuse_groups(group_by: str | None) -> None:
    if group_by is not None:
        raise InputError("Only classes can be explained, not groups. Leave out group_by.")


def explain(method: Method, x: np.ndarray, answer: Prediction, count: int) -> Explanation:
    """Up to `count` reasons of each kind for the `answer` that the row of features `x` got."""
    if answer.label is None or answer.confidence is None:
        raise InputError(f"Cannot explain {answer.id}: {answer.error}")
    # A pool turns scores into probabilities, which no edit moves once they are near 1.
    fitted = method.fitted_
    method = method.with_fitted(replace(fitted, adapter=replace(fitted.adapter, pool=None)))
    runner_up = answer.top[1].label if len(answer.top) > 1 else None
    classes, names = fitted.classes, fitted.classes.names.tolist()
    own = names.index(answer.label)
    supporting = opposing = deciding = tuple[Reason, ...]()
    words = {}
    # A class may be known from its examples alone, and a runner-up may be a group of classes.
    if classes.trait_names and not classes.lacks("traits")[own]:
        usual = fitted.describe.fills["traits"]
        supporting, opposing = _strongest(method, x, own, usual, count, (1, -1))
        words = _word_effects(method, x, own)
        if runner_up in names:
            (deciding,) = _strongest(method, x, own, classes.traits[names.index(runner_up)], count, (1,))
    return Explanation(
        id=answer.id,
        label=answer.label,
        confidence=answer.confidence,
        seen=bool(answer.seen),
        review=answer.review,
        runner_up=runner_up,
        supporting=supporting,
        opposing=opposing,
        deciding=deciding,
        words=words,
        borrows=_borrowed(method, own, count),
    )


def _strongest(
    method: Method, x: np.ndarray, own: int, instead: np.ndarray, count: int, signs: tuple[int, ...]
) -> list[tuple[Reason, ...]]:
    classes = method.fitted_.classes
    values = classes.traits[own]
    ranges = np.ma.masked_invalid(classes.traits).ptp(axis=0).filled(0)
    changes = np.nan_to_num(np.abs(values - instead) / np.where(ranges > 0, ranges, 1))
    traits = np.argsort(-changes, kind="stable")[: min(_MOST_TRIED, np.count_nonzero(changes))]
    # All edits are tried at once, as extra classes beside an unedited copy.
    copies = _copies(classes, own, len(traits) + 1)
    copies.traits[np.arange(1, len(copies)), traits] = instead[traits]
    scores = _scores(method, x, copies)
    effects = dict(zip(traits.tolist(), (scores[0] - scores[1:]).tolist(), strict=True))

    def measured(trait: int) -> Reason:
        effect = effects[trait]
        if not method.fitted_.seen[own]:
            # Extra classes can sway a method that fits its classifier to all classes, so make the real edit.
            edited = classes.take([own])
            edited.traits[0, trait] = instead[trait]
            effect = float(unedited - _scores(method, x, edited)[0])
        pair = float(values[trait]), float(instead[trait])
        return Reason(
            classes.trait_names[trait], *pair, effect, *(classes.shown(trait, value) for value in pair)
        )

    unedited = method.decision_function(x[None])[0, np.searchsorted(method.classes_, classes.names[own])]
    ranked = []
    for sign in signs:
        leading = sorted((t for t in effects if sign * effects[t] > 0), key=lambda t: -abs(effects[t]))
        kept = [reason for reason in map(measured, leading[:count]) if sign * reason.effect >= _LEAST_EFFECT]
        ranked.append(tuple(sorted(kept, key=lambda reason: -abs(reason.effect))))
    return ranked


def _word_effects(method: Method, x: np.ndarray, own: int) -> dict[str, float]:
    classes = method.fitted_.classes
    sources = [source for source in classes.vectors if not classes.lacks(source)[own]]
    copies = _copies(classes, own, len(sources) + 1)
    for row, source in enumerate(sources, 1):
        copies.vectors[source][row] = np.nan
    whole, *without = _scores(method, x, copies).tolist() if sources else [0.0]
    return {source: whole - score for source, score in zip(sources, without, strict=True)}


def _copies(classes: ClassSet, own: int, count: int) -> ClassSet:
    def repeated(rows: np.ndarray) -> np.ndarray:
        return np.repeat(rows[[own]], count, axis=0)

    return ClassSet(
        [f"{classes.names[own]} (edited copy {number})" for number in range(count)],
        repeated(classes.traits),
        classes.trait_names,
        vectors={source: repeated(rows) for source, rows in classes.vectors.items()},
    )


def _scores(method: Method, x: np.ndarray, classes: ClassSet) -> np.ndarray:
    """The scores that `classes` get once they are in the model."""
    changed = method.add(classes)
    columns = np.searchsorted(changed.classes_, classes.names.astype(changed.classes_.dtype))
    return changed.decision_function(x[None])[0, columns]


def _borrowed(method: Method, own: int, count: int) -> tuple[tuple[str, float], ...]:
    """The method's own weights if it has them, or else the likeness of the descriptions."""
    fitted = method.fitted_
    if fitted.seen[own] or not fitted.n_seen:
        return ()
    if hasattr(method, "borrowing"):
        weights = method.borrowing(fitted.weights, fitted.catalog)[own]
    else:
        descriptions = fitted.catalog.descriptions
        centred = unit_rows(descriptions - descriptions[: fitted.n_seen].mean(axis=0))
        weights = centred[: fitted.n_seen] @ centred[own]
    leading = np.argsort(-weights)[:count]
    return tuple((str(fitted.classes.names[row]), float(weights[row])) for row in leading if weights[row] > 0)
