"""Training rows on the device, drawn as batches or as episodes without any word from the host."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from fieldmark.task import Task
from fieldmark.training.run import Run

# An episode picks from this many neighbouring photos of a class, so that large classes cost no more.
_WINDOW = 2048


class Episode(NamedTuple):
    """`classes` is (ways,) labels and `X` is (ways, shots, d)."""

    classes: Tensor
    X: Tensor


class Rows:
    """Labelled rows, with labels from 0. Draws are independent, so the run's generator is the only state.

    `photos` numbers the photo of each row, where a photo has several views. An episode then draws
    different photos, and one view of each at random.
    """

    def __init__(self, run: Run, X: np.ndarray, y: np.ndarray, photos: np.ndarray | None = None) -> None:
        self.run, self.X, self.y = run, run.tensor(X), run.tensor(y)
        self.n_classes = int(y.max()) + 1
        photos = np.arange(len(y)) if photos is None else photos
        order = np.lexsort((photos, y))
        first_view = np.flatnonzero(np.r_[True, (np.diff(photos[order]) != 0) | (np.diff(y[order]) != 0)])
        sizes = np.bincount(y[order[first_view]])
        self._order = run.tensor(order)
        self._first_view, self._n_views = (
            run.tensor(first_view),
            run.tensor(np.diff(first_view, append=len(y))),
        )
        self._first_photo, self._sizes = run.tensor(np.cumsum(sizes) - sizes), run.tensor(sizes)
        self._places = torch.arange(min(int(sizes.max()), _WINDOW), device=run.device)

    @classmethod
    def of(cls, run: Run, task: Task) -> Self:
        return cls(run, task.X, task.y, task.photos)

    def batch(self, size: int) -> tuple[Tensor, Tensor]:
        """(size, d) rows drawn with replacement, and their labels."""
        rows = self.run.integers(len(self.X), size)
        return self.X.index_select(0, rows), self.y[rows]

    def balanced_batch(self, size: int) -> tuple[Tensor, Tensor]:
        """A batch in which every class is equally likely."""
        labels = self.run.integers(self.n_classes, size)
        photos = self._first_photo[labels] + self.run.integers(2**31, size) % self._sizes[labels]
        return self._views(photos), labels

    def episode(self, ways: int, shots: int) -> Episode:
        """`ways` different classes, or all there are, with `shots` rows each."""
        classes = self.run.choice(self.n_classes, ways)
        return Episode(classes, self.examples(classes, shots))

    def examples(self, classes: Tensor, shots: int) -> Tensor:
        """(len(classes), shots, d). A class repeats a photo only after using all that it has."""
        sizes = self._sizes[classes, None]
        lots = self.run.uniform(len(classes), len(self._places)).masked_fill_(self._places >= sizes, -1)
        shuffled = lots.topk(min(shots, len(self._places))).indices
        places = shuffled.gather(1, torch.arange(shots, device=self.run.device) % sizes.clamp(max=_WINDOW))
        if len(self._places) == _WINDOW:
            places = (places + self.run.integers(2**31, len(classes), 1)) % sizes
        return self._views(self._first_photo[classes, None] + places)

    def _views(self, photos: Tensor) -> Tensor:
        views = self.run.integers(2**31, *photos.shape) % self._n_views[photos]
        rows = self._order[self._first_view[photos] + views]
        return self.X.index_select(0, rows.flatten()).unflatten(0, rows.shape)
