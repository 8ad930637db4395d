"""Whether stored arrays fit together, and how many rows they can be applied to at once.

NumPy broadcasts arrays that do not fit together, so a small file could otherwise ask for endless memory.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fieldmark.errors import InputError

# A pattern has a letter for each axis: "d m" is a matrix, and "" a number. A letter stands for one length
# throughout, and "_" for any. A pattern in a tuple is for each member of a sequence.
Shapes = Mapping[str, str | tuple[str]]

_MOST_ROWS = 8192
_MOST_NUMBERS = 2**24


def check_shapes(values: Mapping[str, Any], shapes: Shapes, **lengths: int) -> None:
    """Refuse any of `values` that lacks its shape. `lengths` are those of the letters that are known."""
    for name, pattern in shapes.items():
        if values.get(name) is None:
            continue
        members, axes = ([values[name]], pattern) if isinstance(pattern, str) else (values[name], pattern[0])
        for shape in map(np.shape, members):
            letters = axes.split()
            if len(shape) != len(letters) or any(
                length != lengths.setdefault(letter, length)
                for letter, length in zip(letters, shape, strict=True)
                if letter != "_"
            ):
                raise InputError(f"its `{name}` has the shape {shape}, which does not fit its other pieces")


def longest_side(value: Any) -> int:
    """The longest axis of any array in a tree of records, mappings and sequences."""
    if isinstance(value, np.ndarray):
        return max(value.shape, default=0)
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        value = list(value.values())
    return max(map(longest_side, value), default=0) if isinstance(value, tuple | list) else 0


def batch_size(width: int) -> int:
    """How many rows to work on at once, if the work makes each up to `width` wide."""
    return min(_MOST_ROWS, max(1, _MOST_NUMBERS // max(width, 1)))


def in_batches(
    step: Callable[[np.ndarray], np.ndarray], X: np.ndarray, width: int = 0, overwrite: bool = False
) -> np.ndarray:
    """`step(X)`, a `batch_size` at a time. With `overwrite`, the result may take the place of `X`."""
    size = batch_size(width)
    first = step(X[:size])
    if len(X) <= size:
        return first
    out = X if overwrite and first.shape[1] == X.shape[1] else np.empty((len(X), first.shape[1]), first.dtype)
    for start in range(0, len(X), size):
        out[start : start + size] = step(X[start : start + size]) if start else first
    return out
