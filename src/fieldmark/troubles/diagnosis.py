"""The five measures in plain words, each with its remedy."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from fieldmark.estimator import Method
from fieldmark.names import listing
from fieldmark.troubles.scored import Scored
from fieldmark.troubles.scores import crossings, occurrences, placed_accuracies, skewness
from fieldmark.troubles.traits import WEAK, reliance_on_weak, transfer, untaught_and_missed, untaught_traits

_NEEDS_UNSEEN = "This needs rows of at least two unseen classes"


@dataclass(frozen=True)
class Trouble:
    """One trouble's measure. `value` is None when the rows or the model do not allow it to be measured."""

    name: str
    value: float | None
    unit: str
    worry: bool
    finding: str
    remedy: str


def diagnose(method: Method, X: ArrayLike, y: ArrayLike) -> list[Trouble]:
    """Measure each of the five troubles on labelled rows that the method was not trained on."""
    scored = Scored.of(method, X, y)
    return [each(scored) for each in (_seen_bias, _hubness, _domain_shift, _semantic_loss, _weak_transfer)]


def _seen_bias(scored: Scored) -> Trouble:
    remedy = (
        "Set the share of inputs that you expect to be of unseen classes (--unseen-share)."
        if scored.method.calibrate
        else "Fit with --set calibrate=true, which takes an offset from the seen classes' scores."
    )
    unmeasured = "This needs rows of both seen and unseen classes."
    trouble = Trouble("seen-class bias", None, "points", False, unmeasured, remedy)
    if (found := crossings(scored)) is None:
        return trouble
    to_seen, to_unseen = found
    finding = (
        f"{to_seen:.0f}% of the rows of unseen classes were given a seen class, "
        f"and {to_unseen:.0f}% of the rows of seen classes an unseen one."
    )
    return replace(trouble, value=to_seen - to_unseen, worry=abs(to_seen - to_unseen) > 20, finding=finding)


def _hubness(scored: Scored) -> Trouble:
    remedy = "Fit with --set hubness=inverted-softmax or csls, best together with unlabelled photos."
    trouble = Trouble("hubness", None, "skewness", False, f"{_NEEDS_UNSEEN}.", remedy)
    if scored.unseen is None:
        return trouble
    counts = occurrences(scored.unseen, 1)
    hub = scored.method.fitted_.classes.names[scored.unseen.columns[counts.argmax()]]
    finding = (
        f"Among unseen classes, '{hub}' is chosen most: {counts.max():.1f} times its fair share. "
        f"{(counts < 0.25).sum()} of {len(counts)} get less than a quarter of theirs."
    )
    value = skewness(counts)
    return replace(trouble, value=value, worry=bool(value > 1 and counts.max() > 2.5), finding=finding)


def _domain_shift(scored: Scored) -> Trouble:
    remedy = "Fit with unlabelled photos that include these classes (--unlabeled), or add a few examples."
    trouble = Trouble(
        "domain shift", None, "points", False, f"{_NEEDS_UNSEEN}, three or more of each.", remedy
    )
    if (found := placed_accuracies(scored)) is None:
        return trouble
    real, model = found
    gain = f"give {real:.0f}%" if round(real) > round(model) else "not help"
    finding = (
        f"The model tells the unseen classes apart {model:.0f}% of the time. "
        f"Knowing where their rows really lie would {gain}."
    )
    return replace(trouble, value=real - model, worry=real - model > 15, finding=finding)


def _semantic_loss(scored: Scored) -> Trouble:
    remedy = "Train on classes that differ in those traits, or compare with a method that reconstructs (sae)."
    trouble = Trouble("semantic loss", None, "%", False, f"{_NEEDS_UNSEEN}, and two trained classes.", remedy)
    if (found := untaught_and_missed(scored)) is None:
        return trouble
    untaught, missed = found
    finding = (
        f"{untaught:.0f}% of what sets the unseen classes' descriptions apart never sets seen classes apart, "
        f"and the model's answers miss {missed:.0f}%."
    )
    if names := _above(untaught_traits(scored.method), 0.8):
        finding += f" Least taught: {listing(names, limit=3)}."
    return replace(trouble, value=missed, worry=missed > 10, finding=finding)


def _weak_transfer(scored: Scored) -> Trouble:
    remedy = "Let the default method weigh the traits, or replace the weak ones with traits that photos show."
    unmeasured = f"{_NEEDS_UNSEEN}, traits, and eight trained classes."
    trouble = Trouble("weak transfer", None, "%", False, unmeasured, remedy)
    explained = transfer(scored)
    if (reliance := reliance_on_weak(scored, explained)) is None:
        return trouble
    weak = _above({name: -share for name, share in explained.items()}, -WEAK)
    finding = (
        f"Appearance predicts {len(explained) - len(weak)} of {len(explained)} traits of held-out classes."
    )
    if weak:
        finding += f" {reliance:.0f}% of the unseen scores rests on the others: {listing(weak, limit=3)}."
    return replace(trouble, value=reliance, worry=reliance > 15, finding=finding)


def _above(values: Mapping[str, float], limit: float) -> list[str]:
    """The names whose values pass the limit, highest first."""
    return sorted((name for name in values if values[name] > limit), key=values.__getitem__, reverse=True)
