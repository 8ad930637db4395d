"""From every source that describes a class to one vector per class."""

from collections.abc import Mapping

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.errors import InputError
from fieldmark.scaling import NARROWEST_EMBEDDING, TINY, Affine, unit_rows
from fieldmark.shapes import check_shapes, in_batches
from fieldmark.storable import Record

# Of a table this narrow, the length is too large a part to throw away.
_FEW_TRAITS = 16
# So few traits keep their length even beside other sources, which they are too short to drown.
_VERY_FEW_TRAITS = 4
# It takes this many columns to tell that they are on one scale, or to infer one from the others.
_MANY = 32
_MOST_CLASSES_TO_RELATE = 1024


class Completion(Record, kind="description-completion"):
    """Infers unknown traits from the known ones that go with them in other classes.

    `factors` times its transpose is C (C + c I)^-1, for the covariance C of the traits after `centred`.
    """

    centred: Affine
    factors: np.ndarray

    def __call__(self, traits: np.ndarray) -> np.ndarray:
        pieces = {"factors": self.factors, "gain": self.centred.gain}
        check_shapes(pieces, {"factors": "k _", "gain": "k"}, k=traits.shape[1])
        return in_batches(self._filled, traits, max(self.factors.shape))

    def _filled(self, traits: np.ndarray) -> np.ndarray:
        gaps = np.isnan(traits).any(axis=1)
        unknown, rows = np.isnan(traits[gaps]), np.nan_to_num(self.centred(traits[gaps]))
        for _ in range(10):
            rows = np.where(unknown, rows @ self.factors @ self.factors.T, rows)
        traits = traits.copy()
        traits[gaps] = np.where(unknown, rows / self.centred.gain + self.centred.shift, traits[gaps])
        return traits


class DescriptionScaler(Record, kind="description-scale"):
    """Fills unknown cells and brings each source to a common size. `fills` holds each column's mean."""

    fills: Mapping[str, np.ndarray]
    steps: Mapping[str, Affine]
    unit: bool
    completion: Completion | None = None
    narrow: bool = False

    @property
    def is_narrow(self) -> bool:
        """Whether the task has so few traits or features that lengths must be kept."""
        return self.narrow or sum(map(len, self.fills.values())) <= _VERY_FEW_TRAITS

    def source(self, classes: ClassSet, name: str) -> np.ndarray:
        """One source, as a finite (C, k) array."""
        rows, fills, step = classes.sources[name], self.fills[name], self.steps[name]
        check_shapes({"fills": fills, "gain": step.gain}, {"fills": "k", "gain": "k"}, k=rows.shape[1])
        if name == "traits" and self.completion:
            rows = self.completion(rows)
        rows = step(np.where(np.isnan(rows), fills, rows))
        keeps_length = rows.shape[1] <= _VERY_FEW_TRAITS or (self.narrow and len(self.fills) == 1)
        return unit_rows(rows) if self.unit and not (name == "traits" and keeps_length) else rows

    def sources(self, classes: ClassSet) -> dict[str, np.ndarray]:
        return {name: self.source(classes, name) for name in classes.sources}

    def __call__(self, classes: ClassSet) -> np.ndarray:
        joined = np.hstack(list(self.sources(classes).values()))
        if self.unit and self.is_narrow:
            joined = np.pad(joined, ((0, 0), (0, 1)), constant_values=1)
        return unit_rows(joined) if self.unit else joined


def fit_description_scaler(recipe: str, classes: ClassSet, width: int = 0) -> DescriptionScaler:
    """Learn a scaler from descriptions alone. `recipe` is a comma-separated choice of:

    balance
        No trait drowns another through its unit of measure.
    center
        Subtract the mean description.
    unit
        Every source, and then the joined vector, has length 1. With few traits, or features of a small
        `width`, it first gets a constant column, which keeps "a little of each" apart from "much of each".
    """
    chosen = set(filter(None, map(str.strip, recipe.split(",")))) - {"none"}
    if unknown := chosen - {"balance", "center", "unit"}:
        raise InputError(
            f"'{min(unknown)}' is not a description scaling. Choose from: balance, center, unit, none."
        )
    fills, steps = {}, {}
    for source, rows in classes.sources.items():
        fills[source] = np.ma.masked_invalid(rows).mean(axis=0).filled(0).astype(np.float32)
        shift, gain = np.zeros_like(fills[source]), np.ones_like(fills[source])
        if source == "traits" and "balance" in chosen:
            shift, gain = _balance(np.where(np.isnan(rows), fills[source], rows))
        steps[source] = Affine(fills[source] if "center" in chosen else shift, gain)
    completion = (
        _fit_completion(classes.traits, fills["traits"]) if len(classes.trait_names) >= _MANY else None
    )
    narrow = 0 < width < NARROWEST_EMBEDDING or sum(map(len, fills.values())) <= _FEW_TRAITS
    return DescriptionScaler(fills, steps, "unit" in chosen, completion, narrow)


def _fit_completion(traits: np.ndarray, means: np.ndarray) -> Completion:
    filled = np.where(np.isnan(traits), means, traits)
    gain = _balance(filled)[1]
    centred, sample = (
        Affine(means, np.where(gain > 0, gain, 1)),
        slice(None, None, len(traits) // _MOST_CLASSES_TO_RELATE + 1),
    )
    traits, filled = traits[sample], filled[sample]
    for _ in range(3 if np.isnan(traits).any() else 1):
        _, sizes, axes = np.linalg.svd(centred(filled), full_matrices=False)
        completion = Completion(
            centred, axes.T * sizes / np.sqrt(sizes**2 + sizes @ sizes / len(means) + TINY)
        )
        filled = completion(traits)
    return completion


def _balance(traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shift and gain that give each column a range of 1, unless many columns plainly share a scale.

    On a shared scale (percentages, the entries of a sentence vector) a small range means that a trait says
    little, and stretching it only adds noise. There ranges keep their proportions, from 1/4 to 1.
    """
    low, high = traits.min(axis=0), traits.max(axis=0)
    ranges = high.astype(float) - low
    varied = ranges > 0
    shift, wanted = low, np.ones(len(ranges))
    if varied.sum() >= _MANY:
        narrow, wide = np.percentile(ranges[varied], [25, 75])
        if wide < 5 * narrow:
            shift = np.clip(0, low, high)
            # A column in another unit, or a yes/no column, is not a faint member of the scale.
            foreign = (ranges < wide / 50) | ((traits == low) | (traits == high)).all(axis=0)
            wanted = np.where(foreign, 1, np.clip(ranges / wide, 0.25, 1))
    return shift, (wanted * varied / np.maximum(ranges, 1e-30)).astype(np.float32)
