"""Several feature files as one: other features of the same rows, or further rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.names import listing, name_key


def side_by_side(parts: Sequence[Dataset]) -> Dataset:
    """Join features by `ids` and view. The rows come in the first file's order."""
    first, keys = parts[0], _row_keys(parts[0])
    parts = [first, *(_aligned(part, keys, first) for part in parts[1:])]
    features: list[Any] = [part.X for part in parts]
    return replace(
        first,
        X=np.hstack(features),
        y=_agreed("y", parts),
        split=_agreed("split", parts),
        group=next((part.group for part in parts if part.group is not None), None),
        encoders=sum((part.encoders for part in parts), ()) if all(part.encoders for part in parts) else (),
        blocks=sum((part.blocks or X.shape[1:] for part, X in zip(parts, features, strict=True)), ()),
        feature_names=sum((part.feature_names for part in parts), ())
        if all(part.feature_names for part in parts)
        else (),
        source=" + ".join(str(part.source) for part in parts),
    )


def stacked(parts: Sequence[Dataset]) -> Dataset:
    """The rows of one file after another's, without their labels."""
    first = parts[0]
    features: list[Any] = [part.X for part in parts]
    for number, part in enumerate(parts):
        if part.feature_names and sorted(part.feature_names) == sorted(first.feature_names):
            features[number] = features[number][:, [*map(part.feature_names.index, first.feature_names)]]
        elif part.feature_names != first.feature_names or features[number].shape[1] != features[0].shape[1]:
            raise InputError(f"{part.source} and {first.source} have different features. Give one at a time.")
        if [encoder.name for encoder in part.encoders] != [encoder.name for encoder in first.encoders]:
            raise InputError(
                f"{part.source} and {first.source} are from different encoders. Give one at a time."
            )
    ids = [
        [f"{part.source}:{row}" for row in range(len(part))] if part.ids is None else part.ids
        for part in parts
    ]
    views = [np.zeros(len(part), int) if part.view is None else part.view for part in parts]
    return Dataset(
        X=np.vstack(features),
        ids=np.concatenate(ids),
        view=np.concatenate(views) if any(part.view is not None for part in parts) else None,
        encoders=first.encoders,
        blocks=first.blocks,
        feature_names=first.feature_names,
        source=", ".join(str(part.source) for part in parts),
    )


def share_rows(parts: Sequence[Dataset]) -> bool:
    """Whether these are different features of the same rows."""
    kinds = {
        (tuple(encoder.name for encoder in part.encoders), *sorted(part.feature_names)) for part in parts
    }
    return len(kinds) == len(parts) and all(part.ids is not None for part in parts)


def _row_keys(part: Dataset) -> list[tuple[str, int]]:
    if part.X is None or part.ids is None:
        raise InputError(
            f"Only feature files with ids can be joined, and {part.source} is not one. "
            "Write each with `fieldmark embed`, or give only one."
        )
    return list(
        zip(part.ids.tolist(), [0] * len(part) if part.view is None else part.view.tolist(), strict=True)
    )


def _aligned(part: Dataset, keys: list[tuple[str, int]], first: Dataset) -> Dataset:
    own = _row_keys(part)
    if own == keys:
        return part
    rows = {key: row for row, key in enumerate(own)}
    if odd := sorted({name for name, _ in rows.keys() ^ set(keys)}):
        raise InputError(
            f"{first.source} and {part.source} do not hold the same photos and views: "
            f"{listing(odd, limit=3)} are in only one. Embed the same folder, by the same path, for both."
        )
    if not len(rows) == len(own) == len(keys):
        raise InputError(
            f"The ids in {first.source} or {part.source} repeat. Give each row an id of its own."
        )
    return part.take(np.array([rows[key] for key in keys]))


def _agreed(field: str, parts: Sequence[Dataset]) -> np.ndarray | None:
    having = [part for part in parts if getattr(part, field) is not None]
    for part in having[1:]:
        pairs = set(zip(getattr(having[0], field).tolist(), getattr(part, field).tolist(), strict=True))
        if clash := sorted((a, b) for a, b in pairs if name_key(a) != name_key(b)):
            raise InputError(
                f"A row is '{clash[0][0]}' in {having[0].source} but '{clash[0][1]}' in {part.source}. "
                "Make both files from the same data."
            )
    return getattr(having[0], field) if having else None
