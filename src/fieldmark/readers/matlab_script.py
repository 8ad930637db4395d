"""Print some variables of a MATLAB file as an .npz: `python matlab_script.py FILE NAME...`.

It imports nothing of fieldmark, so that it starts quickly.
"""

import math
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

# A damaged shape must not get its memory: no file holds more cells, or packs its numbers more tightly.
_MOST_CELLS = 30_000_000
_MOST_NUMBERS_PER_BYTE = 1100


def _check_shape(path: Path, shape: tuple[int, ...], *, of_cells: bool) -> None:
    most = _MOST_CELLS if of_cells else max(_MOST_CELLS, _MOST_NUMBERS_PER_BYTE * path.stat().st_size)
    if math.prod(size or 1 for size in shape) > most:
        raise ValueError(f"it cannot hold an array of the shape {shape}")


def _read_v5(path: Path, keys: Collection[str]) -> dict[str, np.ndarray]:
    from scipy.io import loadmat, whosmat

    for key, shape, kind in whosmat(path, chars_as_strings=False):
        if key in keys:
            _check_shape(path, shape, of_cells=kind in ("cell", "struct", "object"))
    variables = loadmat(path, variable_names=list(keys), spmatrix=False)
    return {key: _plain(variables[key]) for key in keys if key in variables}


def _plain(value: Any) -> np.ndarray:
    if hasattr(value, "toarray"):
        return value.toarray()
    if value.dtype.kind not in "OU":
        return value
    return np.array([_text(cell) for cell in value.ravel()], dtype=str)


def _text(cell: Any) -> str:
    while isinstance(cell, np.ndarray):
        cell = cell.ravel()[0] if cell.size else ""
    # A character matrix pads its rows with spaces.
    return str(cell).rstrip()


def _read_hdf5(path: Path, keys: Collection[str]) -> dict[str, np.ndarray]:
    import h5py

    def array(node: Any) -> np.ndarray:
        if node.attrs.get("MATLAB_empty"):
            return np.empty(0)
        _check_shape(path, node.shape, of_cells=node.dtype.kind == "O")
        values = node[()]
        if h5py.check_ref_dtype(node.dtype):
            return np.array(
                ["".join(array(file[reference]).astype(str)) for reference in values.ravel()], dtype=str
            )
        if h5py.check_string_dtype(node.dtype):
            return np.array(node.asstr()[()], dtype=str).ravel()
        if node.attrs.get("MATLAB_class") in (b"char", "char"):
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le").rstrip() for row in values.T])
        return values.T

    with h5py.File(path, "r") as file:
        return {key: array(file[key]) for key in keys if key in file}


def _read(path: Path, keys: Collection[str]) -> dict[str, Any]:
    with path.open("rb") as file:
        header = file.read(520)
    return _read_hdf5(path, keys) if b"\x89HDF" in (header[:4], header[512:516]) else _read_v5(path, keys)


if __name__ == "__main__":
    np.savez(sys.stdout.buffer, **_read(Path(sys.argv[1]), sys.argv[2:]))
