"""Whether the descriptions can tell the classes apart, given which of them have examples."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from difflib import get_close_matches

import numpy as np

from fieldmark.checks.report import Report
from fieldmark.classes import ClassSet
from fieldmark.names import find, listing, name_key
from fieldmark.tables.coding import Categories

_MOST_UNSEEN_PER_SEEN = 4
_MOST_VALUES_TO_COMPARE = 100


def check_descriptions(report: Report, classes: ClassSet, seen: np.ndarray | None, shown: int) -> None:
    """`seen` marks the classes with training rows, if there is any data."""
    names = classes.names
    numbers = np.hstack([classes.traits, *classes.vectors.values()])
    texts = list(zip(classes.descriptions, classes.prompts, strict=True))
    described = ~np.isnan(numbers).all(axis=1) | np.array([any(pair) for pair in texts])
    if described.any() and not described.all():
        report.cautions.append(
            f"These classes have nothing but a name: {listing(names[~described], limit=shown)}. "
            "Fill in their rows, or remove them."
        )
    # Adding zero turns -0 into 0, and there is more than one NaN.
    plain = np.where(np.isnan(numbers), np.inf, numbers + 0)
    rows = np.flatnonzero(described)
    if twins := _alike(names[rows], ((plain[row].tobytes(), texts[row]) for row in rows)):
        report.cautions.append(
            f"These classes have identical descriptions: {listing(twins, limit=shown)}. "
            "Add a trait that differs."
        )
    if twins := _alike(names, map(name_key, names)):
        report.cautions.append(
            "These names differ only in letter case or punctuation, yet each is a class: "
            f"{listing(twins, limit=shown)}. If they are one class, keep one row."
        )
    for coding in classes.coding or ():
        if isinstance(coding, Categories):
            _check_spelling(report, classes, coding)
    if seen is not None and seen.any():
        _check_learnable(report, classes, seen, shown)


def _check_spelling(report: Report, classes: ClassSet, coding: Categories) -> None:
    """A value that one class has, and that is nearly a commoner one."""
    columns = find(coding.trait_names, classes.trait_names)
    if (columns < 0).any() or len(columns) > _MOST_VALUES_TO_COMPARE:
        return
    uses, values = np.nansum(classes.traits[:, columns], axis=0), np.array(coding.values)
    common = [value for value in values[uses > 1].tolist() if value.isalpha()]
    near = {value: get_close_matches(value, common, 1, 0.75) for value in values[uses == 1].tolist()}
    if slips := [
        f"'{value}' beside '{close[0]}'"
        for value, close in near.items()
        if close and abs(len(value) - len(close[0])) < 2
    ]:
        report.cautions.append(
            f"Column '{coding.column}' has {', '.join(slips)}. If they mean the same, spell them alike."
        )


def _alike(names: np.ndarray, keys: Iterable[Hashable]) -> list[str]:
    groups = defaultdict(list)
    for name, key in zip(names.tolist(), keys, strict=True):
        groups[key].append(str(name))
    return [
        " = ".join(group[:6]) + (f" and {len(group) - 6} more" if len(group) > 6 else "")
        for group in groups.values()
        if len(group) > 1
    ]


def _check_learnable(report: Report, classes: ClassSet, seen: np.ndarray, shown: int) -> None:
    def spread(traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.fmin.reduce(traits), np.fmax.reduce(traits)

    (low, high), (seen_low, seen_high) = spread(classes.traits), spread(classes.traits[seen])
    trait_names = np.array(classes.trait_names, dtype=str)
    unlearnable = (low < high) & ~(seen_low < seen_high)
    absent = unlearnable & ~(np.abs(seen_high) > 0)
    for traits, problem, fix in (
        (absent, "No class with examples has these traits", "Add examples of a class that has them."),
        (
            unlearnable & ~absent,
            "All classes with examples agree in these traits",
            "Add a class that differs.",
        ),
        (
            (low == high) & np.isnan(classes.traits).any(axis=0),
            "These traits have one value and blanks, and a blank means unknown",
            "Write no or 0 where a class lacks the trait.",
        ),
    ):
        if traits.any():
            report.cautions.append(
                f"{problem}, so they cannot be learnt: {listing(trait_names[traits], limit=shown)}. {fix}"
            )
    if (~seen).sum() > max(_MOST_UNSEEN_PER_SEEN * seen.sum(), 20):
        report.cautions.append(
            f"{(~seen).sum()} of the {len(classes)} classes in the table have no examples, and every one "
            "is a possible answer. If you expect only some of them, name those with --only."
        )
