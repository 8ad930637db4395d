"""An explanation in the words of the class table, as the pages show it."""

from typing import Any

import numpy as np

from fieldmark.answers import Prediction
from fieldmark.classes import ClassSet
from fieldmark.estimator import Method
from fieldmark.explanation import WORD_SOURCES, Reason, explain
from fieldmark.tables.coding import Categories, Numbers, YesNo

_SIDES = {"supporting": "usually", "opposing": "usually", "deciding": "not"}


def worded_reasons(method: Method, x: np.ndarray, answer: Prediction, count: int) -> dict[str, Any]:
    """The reasons that `Recognizer.explain` finds for one row of features, as plain data."""
    found, classes = explain(method, x, answer, count), method.fitted_.classes
    worded: dict[str, list[dict[str, Any]]] = {
        side: [
            {"text": _phrase(classes, each, versus), "effect": each.effect} for each in getattr(found, side)
        ]
        for side, versus in _SIDES.items()
    }
    for source, effect in found.words.items():
        side = worded["supporting" if effect > 0 else "opposing"]
        side.append({"text": WORD_SOURCES.get(source, source), "effect": effect})
        side.sort(key=lambda reason: -abs(reason["effect"]))
    return worded | {"runner_up": found.runner_up, "borrows": [name for name, _ in found.borrows]}


def _phrase(classes: ClassSet, reason: Reason, versus: str) -> str:
    coding = classes.coding_of(reason.trait)
    if isinstance(coding, Categories):
        category = coding.values[coding.trait_names.index(reason.trait)]
        return f"{coding.column}: {'' if reason.value_shown == 'yes' else 'not '}{category}"
    if isinstance(coding, YesNo):
        return f"{coding.column}: {reason.value_shown}"
    column = coding.column if isinstance(coding, Numbers) else reason.trait
    return f"{column}: {reason.value_shown} ({versus} {reason.instead_shown})"
