"""How alike two classes are, by one source of description."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import scipy.linalg

from fieldmark.scaling import TINY, Affine, unit_rows
from fieldmark.storable import Record
from fieldmark.task import Catalog

# In a long table of graded traits, "a little" against "none" says more than "all" against "most".
_MANY_TRAITS, _POWER = 32, 0.7
_MOST_CLASSES_TO_WHITEN = 1024
_BATCH = 256

LINEAR, SMOOTH, ROUGH, LOCAL = range(4)


def source_rows(catalog: Catalog, source: str) -> np.ndarray:
    rows = catalog.describe.source(catalog.classes, source)
    if source != "traits":
        return unit_rows(rows)
    return np.copysign(np.abs(rows) ** _POWER, rows) if rows.shape[1] >= _MANY_TRAITS else rows


class View(Record, kind="gaussian:view"):
    """One source in coordinates in which the seen classes are centred, at a mean squared length of 1.

    `anchors` are the seen classes' coordinates, and `known` marks those that have the source.
    """

    shapes: ClassVar = {"anchors": "s k", "known": "s"}

    source: str
    coding: Affine
    anchors: np.ndarray
    known: np.ndarray

    def kernels(self, catalog: Catalog, mix: np.ndarray) -> Iterator[np.ndarray]:
        """The (C, n_seen) sum of the kernels, weighted by `mix`, for a batch of classes at a time."""
        rows, known = self.coding(source_rows(catalog, self.source)), ~catalog.classes.lacks(self.source)
        for start in range(0, len(rows), _BATCH):
            products, squared = compare(rows[start : start + _BATCH].astype(float), self.anchors)
            total = sum(
                mix[shape] * profile(shape, products, squared) for shape in np.flatnonzero(mix).tolist()
            )
            yield total * np.outer(known[start : start + _BATCH], self.known)


def compare(rows: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The dot product and the squared distance of each pair."""
    products = rows @ anchors.T
    return products, np.maximum((rows**2).sum(axis=1)[:, None] + (anchors**2).sum(axis=1) - 2 * products, 0)


def profile(shape: int, products: np.ndarray, squared: np.ndarray) -> np.ndarray:
    """A kernel's values. Each varies about as much as the linear one."""
    if shape == LINEAR:
        return products
    if shape == ROUGH:
        return 2 * np.exp(-0.5 * np.sqrt(squared + 1e-6))
    return np.exp(-0.15 * squared) / 0.3 if shape == SMOOTH else np.exp(-squared)


def distance_slope(mix: np.ndarray, kernels: np.ndarray, squared: np.ndarray) -> np.ndarray:
    """The derivative of the smooth and the rough kernel together, by the squared distance."""
    return -0.15 * mix[SMOOTH] * kernels[SMOOTH] - mix[ROUGH] * kernels[ROUGH] / (4 * np.sqrt(squared + 1e-6))


def fit_view(catalog: Catalog, source: str, whitened: bool = False) -> View:
    """`whitened` brings out the small differences between descriptions, which tell close classes apart."""
    rows, known = source_rows(catalog, source), ~catalog.classes.lacks(source)[: catalog.n_seen]
    gain = _half_whitening(rows) if whitened else np.ones(rows.shape[1], np.float32)
    seen = rows[: catalog.n_seen]
    centre = seen[known].mean(axis=0) if known.any() else rows[0]
    size = np.sqrt((Affine(centre, gain)(seen[known]) ** 2).sum() / max(known.sum(), 1))
    coding = Affine(centre, (gain / size if size > 1e-5 else 0 * gain).astype(np.float32))
    return View(source, coding, coding(seen).astype(float), known)


def _half_whitening(rows: np.ndarray) -> np.ndarray:
    """Standardise the columns, and then give each principal axis the square root of its spread."""
    rows = rows[:: len(rows) // _MOST_CLASSES_TO_WHITEN + 1]
    gain = 1 / np.where(rows.std(axis=0) > 1e-6, rows.std(axis=0), np.inf)
    _, sizes, axes = scipy.linalg.svd((rows - rows.mean(axis=0)) * gain, full_matrices=False)
    return gain[:, None] * axes.T * (sizes**2 + 0.01 * np.mean(sizes**2) + TINY) ** -0.25
