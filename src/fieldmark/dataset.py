"""Rows of data: photos that are still to be encoded, or their features."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.storable import Record


class EncoderId(Record, kind="encoder"):
    """Which encoder made some features. An empty field was not recorded.

    Attributes
    ----------
    name : a hub name or a local folder.
    revision : "origin+network": the hub commit or a hash of the folder, then a hash of the network itself.
    preprocessing : JSON that states how a photo becomes the network's input.
    """

    name: str
    revision: str = ""
    preprocessing: str = ""

    def __post_init__(self) -> None:
        if not all(isinstance(value, str) for value in vars(self).values()):
            raise TypeError("an encoder's name, revision and preprocessing must be text")


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """n rows. Every array has one entry per row; `X` is None until the photos in `paths` are encoded.

    Attributes
    ----------
    X : (n, d) features, of any float type.
    paths : each photo's file, as a string that can be opened from the working folder.
    y : class names.
    ids : what identifies a photo; its views share one.
    split : "train" or "test".
    group : rows with the same value (a burst, a site, a lot) stay on one side of any validation split.
    view : 0 for the whole photo, 1 to 9 for its crops and mirror images.
    errors : why a row has no real features, or None; only saved parts have such rows.
    encoders : what made `X`, in column order; empty when that is not known.
    blocks : the widths of the parts of `X`, when it joins several encoders' features.
    feature_names : the names of the columns of `X`, when they came from a table.
    classes : the descriptions, for layouts that bring their own.
    source : where the rows came from, for messages.
    notes : what the reader found worth telling, such as the variant of a benchmark split.
    """

    X: np.ndarray | None = None
    paths: np.ndarray | None = None
    y: np.ndarray | None = None
    ids: np.ndarray | None = None
    split: np.ndarray | None = None
    group: np.ndarray | None = None
    view: np.ndarray | None = None
    errors: np.ndarray | None = None
    encoders: tuple[EncoderId, ...] = ()
    blocks: tuple[int, ...] = ()
    feature_names: tuple[str, ...] = ()
    classes: ClassSet | None = None
    source: str | Path = "the data"
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return max(map(len, self._per_row().values()), default=0)

    def _per_row(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: value[rows] for name, value in self._per_row().items()})

    def part(self, split: Literal["train", "test"]) -> Self:
        """The rows for fitting or for testing: all of them if there is no split. Testing uses view 0."""
        keep = np.ones(len(self), bool) if self.split is None else self.split == split
        rows = self if keep.all() else self.take(keep)
        return rows.whole_photos() if split == "test" else rows

    def whole_photos(self) -> Self:
        """Without the crops and mirror images."""
        return self if self.view is None or not self.view.any() else self.take(self.view == 0)
