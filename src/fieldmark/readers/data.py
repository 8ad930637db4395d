"""Which reader a path needs."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.readers.features import read_features
from fieldmark.readers.files import StrPath, existing
from fieldmark.readers.folders import find_photos, is_photo, no_photos, photo_rows, read_folder
from fieldmark.readers.joining import share_rows, side_by_side, stacked
from fieldmark.readers.raw_sets import read_raw_set
from fieldmark.readers.row_tables import read_rows
from fieldmark.readers.table_files import is_table, read_table, table_path
from fieldmark.readers.xlsa17 import is_xlsa17, read_xlsa17
from fieldmark.tables.table import frame_table, is_frame

Sources = StrPath | Sequence[StrPath]


def read_data(source: Sources, *, encoding: str = "utf-8") -> Dataset:
    """Read examples, with their classes if the source gives them.

    `source` is a folder with a sub-folder of photos per class, a manifest, a features file or table, or an
    xlsa17, CUB-200-2011 or Animals with Attributes 2 folder. A list of feature files is joined by `ids`.
    A DataFrame is read as a manifest or a features table.
    """
    if is_frame(source):
        return _read_frame(source, labelled=True)
    parts = [_read_one(path, encoding, labelled=True) for path in _listed(source)]
    if not parts:
        raise InputError("Give some data: a folder of photos, a manifest or a features file.")
    data = parts[0] if len(parts) == 1 else side_by_side(parts)
    for note in data.notes:
        logging.getLogger("fieldmark").info(note)
    return data


def read_inputs(sources: Sources, *, encoding: str = "utf-8") -> Dataset:
    """Read rows to predict: photos, folders at any depth, manifests, or feature files and tables.

    Feature files are joined side by side if they hold different features of the same `ids`, else end to end.
    """
    if is_frame(sources):
        return _read_frame(sources, labelled=False)
    paths = _listed(sources)
    # Among many photos a missing one is just a row with an error.
    parts: list[Any] = [_inputs(path, encoding, may_be_missing=len(paths) > 1) for path in paths]
    if len(parts) == 1:
        return parts[0]
    if all(part.X is None for part in parts):
        return Dataset(
            paths=np.concatenate([np.empty(0, str), *(part.paths for part in parts)]),
            ids=np.concatenate([np.empty(0, str), *(part.ids for part in parts)]),
            source="the inputs",
        )
    if any(part.X is None for part in parts):
        raise InputError("The inputs mix photos with features. Give one kind at a time.")
    return side_by_side(parts) if share_rows(parts) else stacked(parts)


def _read_frame(frame: Any, *, labelled: bool) -> Dataset:
    table = frame_table(frame)
    return read_rows(table, Path(), labelled=labelled, not_features=table.names[: frame.index.nlevels])


def _listed(sources: Sources) -> list[StrPath]:
    listed = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if odd := [source for source in listed if not isinstance(source, str | os.PathLike)]:
        raise InputError(f"Expected the path of a file or folder, not a {type(odd[0]).__name__}.")
    return listed


def _holds_features(source: StrPath) -> bool:
    return Path(source).suffix.lower() in (".npz", ".npy")


def _read_one(source: StrPath, encoding: str, *, labelled: bool) -> Dataset:
    path = table_path(source)
    if is_xlsa17(path):
        return read_xlsa17(path)
    if path.is_dir():
        return read_raw_set(path) or read_folder(path)
    if _holds_features(path):
        return read_features(path)
    if is_photo(path.name):
        raise InputError(f"{path} is one photo. Give a folder with a sub-folder of photos for each class.")
    if not is_table(path) and path.suffix:
        raise InputError(
            f"{path} is not data that fieldmark reads. Give a folder of photos, a features .npz, or a "
            "manifest or features table in CSV, TSV, XLSX, ODS, Parquet or JSON."
        )
    return read_rows(read_table(source, encoding), path.parent, labelled=labelled)


def _inputs(source: StrPath, encoding: str, *, may_be_missing: bool) -> Dataset:
    path = Path(source)
    if is_xlsa17(path) or (not os.path.isdir(path) and (_holds_features(path) or is_table(source))):  # noqa: PTH112
        return replace(_read_one(source, encoding, labelled=False), classes=None)
    if not may_be_missing:
        existing(source)
    photos = list(find_photos(path)) if os.path.isdir(path) else [os.fspath(source)]  # noqa: PTH112
    if not photos:
        raise no_photos(path)
    return photo_rows(photos, path)
