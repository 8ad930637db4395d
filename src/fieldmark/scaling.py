"""Feature preprocessing, learnt from training rows and named by a recipe such as "auto,center"."""

import inspect
from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np
import scipy.linalg
import scipy.sparse

from fieldmark.errors import InputError
from fieldmark.shapes import check_shapes, in_batches
from fieldmark.storable import Record

TINY = 1e-12
# Statistics are taken this many rows at a time, so that a large table is not copied.
_BATCH = 8192
NARROWEST_EMBEDDING = 64


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Each row at length 1; a zero row stays zero."""
    lengths = np.sqrt(np.einsum("...j,...j->...", rows, rows))
    return rows / np.maximum(lengths, TINY)[..., None]


def row_lengths(rows: np.ndarray) -> np.ndarray:
    """In float64, since the squares of large readings overflow float32."""
    return np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))


def class_means(X: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
    """(n_classes, d) means of the rows of each label; zero for a label without rows."""
    members = scipy.sparse.csr_array((np.ones(len(y), X.dtype), (y, np.arange(len(y)))), (n_classes, len(y)))
    return (members @ X) / np.maximum(np.bincount(y, minlength=n_classes), 1).astype(X.dtype)[:, None]


class Step(Protocol):
    def __call__(self, X: np.ndarray) -> np.ndarray: ...


class Root(Record, kind="scale:root"):
    """Signed square roots of the marked columns."""

    shapes: ClassVar = {"columns": "d"}

    columns: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return np.where(self.columns, np.copysign(np.sqrt(np.abs(X)), X), X) if self.columns.any() else X


class Unit(Record, kind="scale:unit"):
    """Rows of length 1, to which every block contributes equally."""

    blocks: tuple[int, ...]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        if len(self.blocks) == 1:
            return unit_rows(X)
        return unit_rows(np.hstack([unit_rows(part) for part in split_blocks(X, self.blocks)]))


class Lift(Record, kind="scale:lift"):
    """Rows of length 1 that still tell how long they were: each first gets a column that holds `height`."""

    shapes: ClassVar = {"height": ""}

    height: float

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return unit_rows(np.pad(X, ((0, 0), (0, 1)), constant_values=self.height))


class Affine(Record, kind="scale:affine"):
    """(X - shift) times `gain`: one number per column, or a matrix."""

    shift: np.ndarray
    gain: np.ndarray

    def __post_init__(self) -> None:
        check_shapes(vars(self), {"shift": "d", "gain": "d _" if np.ndim(self.gain) == 2 else "d"})

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (X - self.shift) @ self.gain if self.gain.ndim == 2 else (X - self.shift) * self.gain


class Blockwise(Record, kind="scale:blockwise"):
    """A step of its own for each block; together they are as long as one."""

    blocks: tuple[int, ...]
    steps: tuple[Step, ...]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        parts = [step(part) for step, part in zip(self.steps, split_blocks(X, self.blocks), strict=True)]
        return np.hstack(parts) / len(parts) ** 0.5


class FeatureScaler(Record, kind="scale"):
    steps: tuple[Step, ...]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return in_batches(self._through, X, X.shape[1]) if self.steps else X

    def _through(self, X: np.ndarray) -> np.ndarray:
        for step in self.steps:
            X = step(X)
        return X


UNSCALED = FeatureScaler(())


def fit_scaler(
    recipe: str, X: np.ndarray, y: np.ndarray, blocks: tuple[int, ...] = (), narrow: bool = False
) -> tuple[FeatureScaler, np.ndarray]:
    """Learn the comma-separated steps of `recipe` in order; return the scaler and the scaled rows.

    `y` holds labels 0..C-1. A step takes its arguments after colons, as in "whiten:256:0.5".
    "sphere" is "unit", or "lift" in a `narrow` task, where a row's length says too much to be thrown away.
    """
    steps: list[Step] = []
    given = X
    for text in filter(None, map(str.strip, recipe.split(","))):
        fit, arguments = _parse("lift" if narrow and text == "sphere" else text)
        widths = blocks if sum(blocks) == X.shape[1] else (X.shape[1],)
        steps.append(fit(X, y, widths, *arguments))
        if steps[-1] is not UNSCALED:
            X = in_batches(steps[-1], X, X.shape[1], overwrite=not np.may_share_memory(X, given))
    return FeatureScaler(tuple(steps)), X


def _parse(text: str) -> tuple[Callable[..., Step], list[float]]:
    name, *arguments = text.split(":")
    if name not in _STEPS:
        raise InputError(f"'{name}' is not a scaling step. Choose from: {', '.join(_STEPS)}.")
    takes = list(inspect.signature(_STEPS[name]).parameters)[3:]
    try:
        numbers = [float(argument) for argument in arguments]
    except ValueError:
        numbers = [np.nan]
    if len(numbers) > len(takes) or not all(0 <= number < np.inf for number in numbers):
        form = ":".join([name, *map(str.upper, takes)])
        raise InputError(
            f"Cannot read the scaling step '{text}'. Write it as {form}, with no negative number."
        )
    return _STEPS[name], numbers


def split_blocks(X: np.ndarray, blocks: tuple[int, ...]) -> list[np.ndarray]:
    if min(blocks) < 1 or sum(blocks) != X.shape[1]:
        raise InputError(f"Blocks of the widths {blocks} do not make up {X.shape[1]} columns.")
    return np.hsplit(X, np.cumsum(blocks)[:-1])


def _inverse(spread: np.ndarray | np.floating) -> np.ndarray:
    return (1 / np.where(spread > 0, spread, 1)).astype(np.float32)


def _mean(X: np.ndarray) -> np.ndarray:
    return X.mean(axis=0, dtype=np.float64).astype(np.float32)


def _root(X: np.ndarray, y: np.ndarray, blocks: tuple[int, ...]) -> Step:
    """Square roots tame the long tails of features that come out of a ReLU."""
    return Root(np.repeat([part.min() >= 0 for part in split_blocks(X, blocks)], blocks))


def _spread(X: np.ndarray) -> np.ndarray:
    """Each column's standard deviation; exactly 0 for a constant one."""
    mean = X.mean(axis=0, dtype=np.float64)
    squares = sum(((part - mean) ** 2).sum(axis=0) for part in np.array_split(X, len(X) // _BATCH + 1))
    return np.where(np.ptp(X, axis=0) > 0, np.sqrt(squares / len(X)), 0)


def _span(X: np.ndarray, y: np.ndarray, blocks: tuple[int, ...]) -> Step:
    """Onto 0..1 with one shift and one gain for all columns, so that distances keep their shape."""
    return Affine(np.full(X.shape[1], X.min()), np.full(X.shape[1], _inverse(np.ptp(X))))


def _length(X: np.ndarray, y: np.ndarray, blocks: tuple[int, ...], length: float = 1) -> Step:
    """Centre, then one gain for all columns so that rows have this root mean squared `length`."""
    return Affine(_mean(X), np.full(X.shape[1], length * _inverse(np.linalg.norm(_spread(X))), np.float32))


def _whiten(
    X: np.ndarray, y: np.ndarray, blocks: tuple[int, ...], width: float = 512, damping: float = 1
) -> Step:
    """Keep the `width` leading principal axes, and even out the spread within classes along them."""
    mean = _mean(X)
    centred = X - mean
    total = centred.T @ centred
    between = class_means(centred, y, y.max() + 1) * np.sqrt(np.bincount(y), dtype=np.float32)[:, None]
    axes = scipy.linalg.eigh(total, driver="evd")[1][:, -int(width) :]
    spread, turn = scipy.linalg.eigh(axes.T @ (total - between.T @ between) @ axes / len(X), driver="evd")
    spread = np.maximum(spread, 0)
    return Affine(
        mean, (axes @ turn * _inverse(np.sqrt(spread + damping * spread.mean()))).astype(np.float32)
    )


def is_embedding(X: np.ndarray, y: np.ndarray) -> bool:
    """Whether only a row's direction matters: many columns on one scale, and classes of like length."""
    if X.shape[1] < NARROWEST_EMBEDDING:
        return False
    stride = len(X) // _BATCH + 1
    X, y = X[::stride], y[::stride]
    spread = _spread(X)
    spread = spread[spread > 0]
    # The channels of a wide ReLU layer share a scale, however rarely some of them fire.
    rectified = X.shape[1] >= 512 and X.min() >= 0
    if not len(spread) or not (rectified or spread.max() < 100 * spread.min()):
        return False
    lengths = class_means(row_lengths(X)[:, None], y, y.max() + 1)[y]
    return bool(lengths.std() < 0.25 * lengths.mean())


def _auto(X: np.ndarray, y: np.ndarray, blocks: tuple[int, ...]) -> Step:
    """Rows of about unit length: an embedding gets "root,unit", and a table of readings "standard"."""
    steps: list[Step] = []
    for part in split_blocks(X, blocks):
        width = (part.shape[1],)
        if is_embedding(part, y):
            steps.append(FeatureScaler((_root(part, y, width), Unit(width))))
        else:
            spread = _spread(part)
            gain = _inverse(spread * np.sqrt(np.count_nonzero(spread))) * (spread > 0)
            steps.append(Affine(_mean(part), gain))
    return steps[0] if len(steps) == 1 else Blockwise(blocks, tuple(steps))


_STEPS: dict[str, Callable[..., Step]] = {
    "auto": _auto,
    "none": lambda X, y, blocks: UNSCALED,
    "root": _root,
    "unit": lambda X, y, blocks: Unit(blocks),
    "sphere": lambda X, y, blocks: Unit(blocks),
    "lift": lambda X, y, blocks: Lift(float(np.linalg.norm(_spread(X))) or 1.0),
    "center": lambda X, y, blocks: Affine(_mean(X), np.ones(X.shape[1], np.float32)),
    "standard": lambda X, y, blocks: Affine(_mean(X), _inverse(_spread(X))),
    "span": _span,
    "length": _length,
    "minmax": lambda X, y, blocks: Affine(X.min(axis=0), _inverse(np.ptp(X, axis=0))),
    "whiten": _whiten,
}
