"""Encode any number of photos in flat memory. Threads read and decode one batch ahead of the network."""

import functools
import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from fieldmark.dataset import Dataset
from fieldmark.encoders.cache import cache_key
from fieldmark.encoders.encoder import Encoder
from fieldmark.encoders.photos import Photo, open_photo, read_photo
from fieldmark.encoders.views import N_VIEWS, take_view
from fieldmark.errors import InputError
from fieldmark.progress import track

_MAX_READERS = 16
_Snapshot = str | os.PathLike[str] | bytes | Image.Image | InputError


@dataclass(frozen=True)
class Encoded:
    """A batch of rows, in input order.

    Attributes
    ----------
    X : (n, d) float32 features, the encoders' side by side. A row that failed is all zeros.
    errors : for each row, why it failed, or None.
    blocks : the width of each encoder's part of `X`.
    """

    X: np.ndarray
    errors: list[str | None]
    blocks: tuple[int, ...]


@dataclass
class _Prepared:
    """One photo: `keys[encoder][view]` leads to a cached vector, or to pixels still to be encoded."""

    n_views: int
    keys: list[list[bytes]] = field(default_factory=list)
    vectors: dict[bytes, np.ndarray] = field(default_factory=dict)
    pixels: dict[bytes, np.ndarray] = field(default_factory=dict)
    error: str | None = None


def encode_photos(
    encoders: Sequence[Encoder], photos: Iterable[Photo], *, view: int = 0, total: int | None = None
) -> Iterator[Encoded]:
    """One row for each photo, in batches. `total` lets the progress bar show the time left."""
    if view not in range(N_VIEWS):
        raise InputError(f"There is no view {view}. They run from 0 to {N_VIEWS - 1}.")
    if total is None and isinstance(photos, Sized):
        total = len(photos)
    return _stream(encoders, ((photo, [int(view)]) for photo in photos), total)


def embed(dataset: Dataset, encoders: Sequence[Encoder], *, views: int = 1) -> tuple[Dataset, dict[str, str]]:
    """The readable rows with their features, and why each other path failed.

    With several views, each row is repeated for each of them, except that test rows keep only view 0.
    """
    if views not in range(1, N_VIEWS + 1):
        raise InputError(f"The number of views must be from 1 to {N_VIEWS}, not {views}.")
    if dataset.paths is None or not len(dataset):
        raise InputError(f"There are no photos to encode in {dataset.source}.")
    paths = dataset.paths
    counts = (
        np.full(len(paths), views) if dataset.split is None else np.where(dataset.split == "test", 1, views)
    )
    owners = np.repeat(np.arange(len(paths)), counts)
    view = np.arange(len(owners)) - np.repeat(counts.cumsum() - counts, counts)

    X, blocks = np.empty((0, 0), np.float32), tuple[int, ...]()
    errors: list[str | None] = []
    kept = 0
    for batch in _stream(encoders, zip(paths, map(range, counts), strict=True), len(paths)):
        if not errors:
            X, blocks = np.empty((len(owners), batch.X.shape[1]), np.float32), batch.blocks
        readable = batch.X[[error is None for error in batch.errors]]
        X[kept : kept + len(readable)] = readable
        kept += len(readable)
        errors += batch.errors

    failures = {str(paths[owner]): error for owner, error in zip(owners, errors, strict=True) if error}
    keep = np.array([error is None for error in errors])
    rows = dataset.take(owners[keep])
    if views > 1:
        rows = replace(rows, view=view[keep], ids=rows.paths if rows.ids is None else rows.ids)
    return replace(rows, X=X[:kept], encoders=tuple(each.id for each in encoders), blocks=blocks), failures


def _stream(
    encoders: Sequence[Encoder], jobs: Iterable[tuple[Photo, Sequence[int]]], total: int | None
) -> Iterator[Encoded]:
    if not encoders:
        raise InputError("Photos need an encoder. Name one, or give features instead.")
    # Here, a bad encoder stops the run; in a reader, it would look like a bad photo.
    for encoder in encoders:
        _ = encoder.preprocessing, encoder.fingerprint
    batch_size = min(encoder.batch_size for encoder in encoders)
    readers = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_READERS), "fieldmark-reader")

    def batches() -> Iterator[list[Future[_Prepared]]]:
        ahead: list[Future[_Prepared]] = []
        batch: list[Future[_Prepared]] = []
        n_rows = 0
        for photo, views in jobs:
            batch.append(readers.submit(_prepare, encoders, _snapshot(photo), views))
            n_rows += len(views)
            if n_rows >= batch_size:
                if ahead:
                    yield ahead
                ahead, batch, n_rows = batch, [], 0
        yield from filter(None, (ahead, batch))

    try:
        with track("Encoding photos", total, unit="photo") as advance:
            waited = 0.0
            for batch in batches():
                started = time.perf_counter()
                prepared = [photo.result() for photo in batch]
                waited += time.perf_counter() - started
                encoded = _encode(encoders, prepared)
                advance(len(batch), seconds_waiting_for_files=round(waited))
                yield encoded
    finally:
        readers.shutdown(cancel_futures=True)


def _snapshot(photo: Photo) -> _Snapshot:
    """Copy a photo that is in memory, as its owner may close or overwrite it before a reader gets to it."""
    try:
        return photo if isinstance(photo, str | os.PathLike | bytes) else open_photo(photo)
    except InputError as error:
        return error


def _prepare(encoders: Sequence[Encoder], photo: _Snapshot, views: Sequence[int]) -> _Prepared:
    if isinstance(photo, InputError):
        return _Prepared(len(views), error=str(photo))
    prepared = _Prepared(len(views))
    try:
        source = read_photo(photo) if isinstance(photo, str | os.PathLike) else photo
        if isinstance(source, Image.Image):
            content: object = source.size, hashlib.sha256(source.tobytes()).digest()
        else:
            content = hashlib.sha256(source).digest()
        decode = functools.cache(lambda min_side: open_photo(source, min_side=min_side))
        for encoder in encoders:
            keys = [cache_key(encoder.fingerprint, encoder.min_side, content, view) for view in views]
            prepared.keys.append(keys)
            prepared.vectors |= encoder.cache.get(keys)
            for key, view in zip(keys, views, strict=True):
                if key not in prepared.vectors:
                    prepared.pixels[key] = encoder.preprocessing.pixels(
                        take_view(decode(encoder.min_side), view)
                    )
    except InputError as error:
        return _Prepared(len(views), error=str(error))
    return prepared


def _encode(encoders: Sequence[Encoder], photos: list[_Prepared]) -> Encoded:
    errors = [photo.error for photo in photos for _ in range(photo.n_views)]
    readable = [photo for photo in photos if photo.error is None]
    vectors = {key: vector for photo in readable for key, vector in photo.vectors.items()}
    pixels = {key: values for photo in readable for key, values in photo.pixels.items()}
    parts = []
    for position, encoder in enumerate(encoders):
        keys = [key for photo in readable for key in photo.keys[position]]
        if missing := [key for key in dict.fromkeys(keys) if key not in vectors]:
            made = encoder.encode_pixels(np.stack([pixels[key] for key in missing]))
            fresh = dict(zip(missing, made, strict=True))
            encoder.cache.put(fresh)
            vectors |= fresh
        part = np.zeros((len(errors), len(vectors[keys[0]]) if keys else encoder.width), np.float32)
        if keys:
            part[[error is None for error in errors]] = [vectors[key] for key in keys]
        parts.append(part)
    return Encoded(np.hstack(parts), errors, tuple(part.shape[1] for part in parts))
