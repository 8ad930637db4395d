"""Class descriptions."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fieldmark.errors import InputError
from fieldmark.names import find, listing, repeated
from fieldmark.storable import Record
from fieldmark.tables.building import class_fields
from fieldmark.tables.coding import ColumnCoding, Numbers
from fieldmark.tables.table import frame_table, is_frame

Texts = tuple[tuple[str, ...], ...]


class ClassSet(Record, kind="classes"):
    """Every class, seen or unseen, with all that describes it. Row i of each field belongs to `names[i]`.

    Make one from names and a matrix of traits, or from a DataFrame alone: `ClassSet(frame)`.

    Attributes
    ----------
    names : (C,) strings, or integers if all were given as integers.
    traits : (C, m) numbers in their own units; NaN is unknown. m is 0 when there are no traits.
    trait_names : m strings.
    descriptions, prompts : for each class, its free texts and the prompts that replace its name.
    vectors : other sources as (C, k) arrays, such as "names", "text" and "words". A class that lacks
        a source has a row of NaN.
    aligned : the sources in `vectors` that live in the photos' own space, each with the feature column
        at which that space starts.
    trait_vectors : (m, k) word vectors of the trait names, for methods that relate names to traits.
    columns : the table's text columns as written, for grouping classes.
    coding : how the table's cells became traits, so that later rows are coded the same way.
    """

    shapes: ClassVar = {"trait_vectors": "_ _"}

    names: np.ndarray
    traits: np.ndarray
    trait_names: tuple[str, ...]
    descriptions: Texts
    prompts: Texts
    vectors: Mapping[str, np.ndarray]
    aligned: Mapping[str, int]
    trait_vectors: np.ndarray | None
    columns: Mapping[str, tuple[str, ...]]
    coding: tuple[ColumnCoding, ...] | None

    def __init__(
        self,
        names: Iterable[Any],
        traits: ArrayLike | None = None,
        trait_names: Sequence[str] | None = None,
        *,
        descriptions: Sequence[str | Sequence[str]] | None = None,
        prompts: Sequence[str | Sequence[str]] | None = None,
        vectors: Mapping[str, ArrayLike] | None = None,
        aligned: Mapping[str, int] | None = None,
        trait_vectors: np.ndarray | None = None,
        columns: Mapping[str, Sequence[str]] | None = None,
        coding: tuple[ColumnCoding, ...] | None = None,
    ) -> None:
        if is_frame(names):
            given = {
                "traits": traits,
                "trait_names": trait_names,
                "descriptions": descriptions,
                "prompts": prompts,
            }
            fields = {name: value for name, value in given.items() if value is not None}
            read: dict[str, Any] = class_fields([frame_table(names)]) | fields
            ClassSet.__init__(self, **read, vectors=vectors, aligned=aligned, trait_vectors=trait_vectors)
            return
        labels = _distinct_names(names)
        count = len(labels)
        if is_frame(traits):
            traits = _in_order_of(labels, traits)
            trait_names = list(traits.columns) if trait_names is None else trait_names
        table = np.empty((count, 0), np.float32) if traits is None else _matrix(traits, count, "traits")
        if trait_names is None:
            trait_names = [f"trait_{column}" for column in range(table.shape[1])]
        if len(trait_names) != table.shape[1]:
            raise InputError(f"There are {len(trait_names)} trait names for {table.shape[1]} traits.")
        vars(self).update(
            names=labels,
            traits=table,
            trait_names=tuple(map(str, trait_names)),
            descriptions=_texts(descriptions, count, "descriptions"),
            prompts=_texts(prompts, count, "prompts"),
            vectors={source: _matrix(rows, count, source) for source, rows in (vectors or {}).items()},
            aligned=dict(aligned or {}),
            trait_vectors=trait_vectors,
            columns={name: tuple(cells) for name, cells in (columns or {}).items()},
            coding=coding,
        )

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        sources = ", ".join(f"{rows.shape[1]} {source}" for source, rows in self.sources.items())
        return f"ClassSet({len(self)} classes; {sources or 'names only'})"

    @property
    def sources(self) -> dict[str, np.ndarray]:
        """Every numeric description, by source."""
        return ({"traits": self.traits} if self.trait_names else {}) | dict(self.vectors)

    def coding_of(self, trait_name: str) -> ColumnCoding | None:
        """How the table's column that gave this trait was coded, if a table gave it."""
        return next((coding for coding in self.coding or () if trait_name in coding.trait_names), None)

    def shown(self, trait: int, value: float) -> str:
        """A value of the trait at this position as the table would have it: `1200 g`, `yes` or `unknown`."""
        if np.isnan(value):
            return "unknown"
        name = self.trait_names[trait]
        coding = self.coding_of(name)
        if coding is None or isinstance(coding, Numbers):
            return (coding or Numbers(name)).shown(value)
        # Any other value is an average over classes.
        return {1: "yes", 0: "no", 0.5: "sometimes"}.get(float(value), f"{value:.0%} yes")

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        """The classes at these positions, in this order."""
        return replace(
            self,
            names=self.names[rows],
            traits=self.traits[rows],
            descriptions=tuple(self.descriptions[row] for row in rows),
            prompts=tuple(self.prompts[row] for row in rows),
            vectors={source: values[rows] for source, values in self.vectors.items()},
            columns={name: tuple(cells[row] for row in rows) for name, cells in self.columns.items()},
        )

    def lacks(self, source: str) -> np.ndarray:
        """(C,) true for the classes of which that source says nothing."""
        return np.isnan(self.sources[source]).all(axis=1)

    def without(self, source: str, rows: np.ndarray | slice) -> Self:
        """With that source blank for these classes."""
        values = self.sources[source].copy()
        values[rows] = np.nan
        if source == "traits":
            return replace(self, traits=values)
        return replace(self, vectors={**self.vectors, source: values})

    def updated(self, other: "ClassSet") -> Self:
        """These classes, with the rows of `other` replacing those of the same name and the rest appended.

        Traits are joined by name. A trait or source that `other` does not have stays as it is, and is
        unknown for a new class.
        """
        rows = find(other.names, self.names)
        new = rows < 0
        rows[new] = len(self) + np.arange(new.sum())

        def grown(values: np.ndarray) -> np.ndarray:
            return np.pad(values, ((0, new.sum()), (0, 0)), constant_values=np.nan)

        def merged(ours: Sequence[Any], theirs: Sequence[Any], blank: Any) -> tuple[Any, ...]:
            cells = [*ours, *[blank] * new.sum()]
            for row, cell in zip(rows, theirs, strict=False):
                cells[row] = cell or cells[row]
            return tuple(cells)

        traits = grown(self.traits)
        shared = find(other.trait_names, self.trait_names)
        if (shared < 0).any():
            strange = np.array(other.trait_names)[shared < 0]
            raise InputError(
                f"The model has no traits named {listing(strange, self.trait_names)}. "
                "Use the traits it was fitted with, or fit it again."
            )
        traits[np.ix_(rows, shared)] = other.traits
        vectors = {source: grown(values) for source, values in self.vectors.items()}
        for source in vectors.keys() & other.vectors.keys():
            if other.vectors[source].shape[1] != vectors[source].shape[1]:
                raise InputError(f"The model's '{source}' vectors are {vectors[source].shape[1]} wide.")
            given = ~other.lacks(source)
            vectors[source][rows[given]] = other.vectors[source][given]
        return replace(
            self,
            names=np.array([*self.names.tolist(), *other.names[new].tolist()]),
            traits=traits,
            descriptions=merged(self.descriptions, other.descriptions, ()),
            prompts=merged(self.prompts, other.prompts, ()),
            vectors=vectors,
            columns={
                name: merged(cells, other.columns.get(name, ()), "") for name, cells in self.columns.items()
            },
        )


def _distinct_names(names: Iterable[Any]) -> np.ndarray:
    if isinstance(names, str | os.PathLike | Mapping):
        raise InputError("A ClassSet takes a list of names or a DataFrame. Read a file with read_classes().")
    labels = np.array(list(names))
    if labels.ndim != 1 or not len(labels):
        raise InputError("Give one name for each class, and at least one class.")
    if labels.dtype.kind not in "iu":
        labels = labels.astype(str)
    if twice := repeated(labels.tolist()):
        raise InputError(f"These classes are named more than once: {listing(twice)}. Keep one row for each.")
    return labels


def _in_order_of(names: np.ndarray, frame: Any) -> Any:
    """A DataFrame that is indexed by the names is joined by them. Row numbers are no names."""
    rows = find(names, frame.index)
    return (
        frame.iloc[rows]
        if names.dtype.kind == "U" and frame.index.dtype.kind == "O" and (rows >= 0).all()
        else frame
    )


def _matrix(values: ArrayLike, count: int, what: str) -> np.ndarray:
    try:
        matrix = np.asarray(values, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be numbers: {error}.") from error
    if matrix.ndim != 2 or len(matrix) != count:
        raise InputError(
            f"The {what} need one row for each of {count} classes, but have shape {matrix.shape}."
        )
    if np.isinf(matrix).any():
        raise InputError(f"The {what} hold an infinite value. Use NaN for one that is unknown.")
    return matrix


def _texts(texts: Sequence[str | Sequence[str]] | None, count: int, what: str) -> Texts:
    if texts is None:
        return ((),) * count
    if len(texts) != count:
        raise InputError(f"There are {len(texts)} {what} for {count} classes.")
    entries = (
        [entry] if isinstance(entry, str) or not isinstance(entry, Iterable) else entry for entry in texts
    )
    # pandas has NaN for a missing text.
    return tuple(tuple(text for text in entry if isinstance(text, str) and text) for entry in entries)
