"""From whatever `predict` is given to batches of features."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from fieldmark.dataset import Dataset
from fieldmark.encoders import Encoder, encode_photos
from fieldmark.readers import find_photos, read_inputs
from fieldmark.readers.streams import Stream, stream_inputs
from fieldmark.tables.table import is_frame
from fieldmark.validation import check_features

# After each product NumPy's threads spin for a while, taking cores from the encoder. So score seldom.
_BATCHES_SCORED_TOGETHER = 8


@dataclass(frozen=True)
class Batch:
    """Consecutive inputs, with float32 features. Those of a row that has an error mean nothing."""

    ids: Sequence[str]
    X: np.ndarray
    errors: Sequence[str | None]


def gather(inputs: Any, encoding: str = "utf-8") -> Dataset:
    """All the rows at once."""
    found = _sort_out(inputs)
    return found if isinstance(found, Dataset) else read_inputs(found, encoding=encoding)


def open_stream(inputs: Any, encoding: str = "utf-8") -> Stream:
    """The rows a piece at a time. Those without ids get their row numbers."""
    if isinstance(inputs, Stream):
        return inputs
    found = _sort_out(inputs)
    stream = Stream.of(found) if isinstance(found, Dataset) else stream_inputs(found, encoding=encoding)

    def pieces() -> Iterator[Dataset]:
        start = 0
        for piece in stream.pieces():
            numbers = np.arange(start, start := start + len(piece))
            ids = next(ids for ids in (piece.ids, piece.paths, numbers) if ids is not None)
            yield replace(piece, ids=ids.astype(str, copy=False))

    return Stream(pieces, stream.total)


def feature_batches(data: Dataset, X: np.ndarray, size: int) -> Iterator[Batch]:
    ids = np.arange(len(X)) if data.ids is None else data.ids
    for start in range(0, len(X), size):
        rows = slice(start, start + size)
        errors = [None] * len(X[rows]) if data.errors is None else data.errors[rows].tolist()
        yield Batch(ids[rows].astype(str).tolist(), X[rows], errors)


def photo_batches(
    pieces: Iterable[Dataset], encoders: Sequence[Encoder], total: int | None
) -> Iterator[Batch]:
    waiting: deque[str] = deque()

    def photos(piece: Dataset) -> list[Any]:
        assert piece.ids is not None and piece.paths is not None
        waiting.extend(piece.ids.tolist())
        return piece.paths.tolist()

    stream = encode_photos(encoders, itertools.chain.from_iterable(map(photos, pieces)), total=total)
    while group := list(itertools.islice(stream, _BATCHES_SCORED_TOGETHER)):
        errors = [error for encoded in group for error in encoded.errors]
        yield Batch([waiting.popleft() for _ in errors], np.vstack([encoded.X for encoded in group]), errors)


def _sort_out(inputs: Any) -> Dataset | list[Any]:
    """Rows that are in memory, or else paths to read.

    A float array of one or two dimensions is features. Any other array is a photo, or a stack of photos.
    """
    if isinstance(inputs, Dataset):
        return inputs
    if hasattr(inputs, "to_frame") and inputs.dtype.kind in "fiub":  # One row of a DataFrame.
        inputs = inputs.to_frame().T
    if is_frame(inputs):
        rows = read_inputs(inputs) if len(inputs) else Dataset()
        return replace(rows, ids=np.array(inputs.index.map(str), str)) if rows.ids is None else rows
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind == "f" and inputs.ndim <= 2:
        return Dataset(X=np.atleast_2d(inputs), source="the array")
    items = [inputs] if _is_one(inputs) else list(inputs)
    if items and all(map(_is_path, items)):
        return items
    if items and isinstance(inputs, list | tuple) and isinstance(items[0], Real):
        return Dataset(X=check_features([items]), source="the list")
    if items and (isinstance(items[0], list | tuple) or getattr(items[0], "ndim", 0) == 1):
        return Dataset(X=check_features(items), source="the list")
    photos = [photo for item in items for photo in (find_photos(item) if _is_folder(item) else [item])]
    ids = [os.fspath(photo) if _is_path(photo) else str(row) for row, photo in enumerate(photos)]
    return Dataset(
        paths=np.fromiter(photos, object, len(photos)), ids=np.array(ids, str), source="the inputs"
    )


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_folder(item: Any) -> bool:
    return _is_path(item) and os.path.isdir(item)  # noqa: PTH112 (Path's raises on long names)


def _is_one(inputs: Any) -> bool:
    if isinstance(inputs, np.ndarray):
        return inputs.dtype.kind not in "UO" and inputs.ndim < 4
    return isinstance(inputs, str | bytes) or not hasattr(inputs, "__iter__")
