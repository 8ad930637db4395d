"""The features file: a NumPy `.npz` archive with no pickles."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.atomic import replacing
from fieldmark.dataset import Dataset, EncoderId
from fieldmark.errors import InputError
from fieldmark.names import listing
from fieldmark.readers.files import StrPath, reading
from fieldmark.readers.splits import read_split

FORMAT_VERSION = 1
# Each per-row array, and the keys under which it is looked for.
_KEYS = {
    "X": ["X", "x", "features", "embeddings"],
    "y": ["y", "Y", "labels", "label", "class"],
    "ids": ["ids", "id", "paths"],
    "split": ["split", "splits"],
    "group": ["group", "groups"],
    "view": ["view", "views"],
}


def read_features(path: Path) -> Dataset:
    """A features `.npz`, or a `.npy` that holds only `X`."""
    with reading(path, "a features file", "Write it again with `fieldmark embed` or numpy.savez."):
        arrays = _load(path)
        origin = encoder_fields(arrays, path)
    encoders, blocks = origin["encoders"], origin["blocks"]
    X = arrays["X"]
    if X.ndim != 2 or X.dtype.kind not in "fiub" or not X.shape[1]:
        raise InputError(
            f"X in {path} must be numbers with one row per example, but it has shape {X.shape} "
            f"and type {X.dtype}."
        )
    if blocks and (sum(blocks) != X.shape[1] or min(blocks) < 1 or len(encoders) not in (0, len(blocks))):
        raise InputError(
            f"The blocks {blocks} in {path} do not fit its {X.shape[1]} columns and its encoders."
        )
    feature_names = tuple(map(str, np.ravel(arrays.get("feature_names", ()))))
    if len(feature_names) not in (0, X.shape[1]):
        raise InputError(
            f"{path} has {len(feature_names)} feature_names for {X.shape[1]} columns. Give one for each."
        )
    rows: dict[str, Any] = {
        key: _per_row(arrays[key], key, len(X), path) for key in _KEYS if key in arrays and key != "X"
    }
    if "split" in rows:
        rows["split"] = read_split(rows["split"], path)
    if "view" in rows and rows["view"].dtype.kind not in "iu":
        raise InputError(f"The views in {path} must be whole numbers, with 0 for the whole photo.")
    return Dataset(
        X=X if X.dtype.kind == "f" else X.astype(np.float32),
        encoders=encoders,
        blocks=blocks,
        feature_names=feature_names,
        source=path,
        **rows,
    )


def write_features(dataset: Dataset, path: StrPath) -> None:
    """Write the rows as a features file, whole or not at all."""
    if dataset.X is None:
        raise InputError(f"The photos of {dataset.source} are not encoded yet. Run `fieldmark embed` first.")
    if Path(path).suffix.lower() != ".npz":
        raise InputError(f"A features file's name must end in .npz, and '{path}' does not.")
    values = {key: getattr(dataset, key) for key in _KEYS}
    arrays: dict[str, Any] = {
        key: array.astype(str) if array.dtype.kind in "OT" else array
        for key, array in values.items()
        if array is not None
    }
    if dataset.feature_names:
        arrays["feature_names"] = dataset.feature_names
    with replacing(Path(path)) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays, **encoder_arrays(dataset))


def _load(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"PK", b"\x93NUMPY")):
            raise ValueError("NumPy did not write it")
        file.seek(0)
        archive = np.load(file, allow_pickle=False)
        if isinstance(archive, np.ndarray):
            return {"X": archive}
        wanted = _KEYS | {key: [key] for key in ("encoder", "blocks", "feature_names", "fieldmark")}
        found = {key: next((name for name in names if name in archive), "") for key, names in wanted.items()}
        if not found["X"]:
            raise InputError(
                f"{path} has no array named X, only {listing(archive.files)}. Save the features as X."
            )
        return {key: _member(archive, name, path) for key, name in found.items() if name}


def _member(archive: Mapping[str, Any], name: str, path: Path) -> np.ndarray:
    try:
        array = archive[name]
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise InputError(
            f"'{name}' in {path} holds Python objects, which are unsafe to load. "
            f"Save it as plain text or numbers, such as np.asarray({name}, dtype=str)."
        ) from error
    if not isinstance(array, np.ndarray) or not array.itemsize or not is_unicode(array):
        raise ValueError(f"its array {name} is damaged")
    return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array


def is_unicode(array: np.ndarray) -> bool:
    """NumPy loads any number as a character, and Python then fails wherever the text is used."""
    codes = array.ravel().view(f"{array.dtype.byteorder}u4") if array.dtype.kind == "U" else np.zeros(1)
    return bool(codes.max(initial=0) <= sys.maxunicode)


def _per_row(array: np.ndarray, key: str, count: int, path: Path) -> np.ndarray:
    if array.shape not in ((count,), (count, 1), (1, count)):
        raise InputError(
            f"{path} has {count} rows in X, but its {key} has shape {array.shape}. Give one for each row."
        )
    array = array.ravel()
    if array.dtype.kind == "f" and np.isfinite(array).all() and (array == array.round()).all():
        array = array.astype(np.int64)
    elif array.dtype.kind == "f":
        # Rows whose group is NaN have none; they are not one large group.
        array = np.where(np.isnan(array), "", array.astype(str))
    return array if array.dtype.kind in "iu" and key != "ids" else array.astype(str, copy=False)


def encoder_arrays(dataset: Dataset) -> dict[str, Any]:
    """What a file records of where its features came from."""
    header = {"format": FORMAT_VERSION, "encoders": [*map(asdict, dataset.encoders)]}
    arrays: dict[str, Any] = {"fieldmark": json.dumps(header)}
    if dataset.encoders:
        arrays["encoder"] = "+".join(encoder.name for encoder in dataset.encoders)
    if len(dataset.blocks) > 1:
        arrays["blocks"] = dataset.blocks
    return arrays


def encoder_fields(arrays: Mapping[str, np.ndarray], path: Path) -> dict[str, Any]:
    """The inverse of `encoder_arrays`: a Dataset's `encoders` and `blocks`."""
    blocks = tuple(map(int, np.ravel(arrays.get("blocks", ()))))
    header = json.loads(str(np.ravel(arrays.get("fieldmark", "{}"))[0]))
    if header.get("format", 1) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer fieldmark. Upgrade to read it.")
    names = set(map(str, np.ravel(arrays.get("encoder", ()))))
    if len(names) > 1:
        raise InputError(f"{path} names several encoders: {listing(sorted(names))}. Write a file for each.")
    name = names.pop().strip() if names else ""
    encoders = tuple(EncoderId(**record) for record in header.get("encoders", ()))
    # The plain name wins over the records, which go stale when someone edits the file.
    if "+".join(encoder.name for encoder in encoders) != name:
        encoders = tuple(map(EncoderId, filter(None, name.split("+") if len(blocks) > 1 else [name])))
    return {"encoders": encoders, "blocks": blocks}
