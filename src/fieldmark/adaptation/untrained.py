"""Examples for a model without trained classes, whose encoder reads the class names.

There are no folds to learn from, so the constants were chosen on SigLIP 2 features of birds and flowers.
"""

from dataclasses import replace

import numpy as np

from fieldmark.adaptation.blend import SHOTS, Blend
from fieldmark.adaptation.examples import Examples
from fieldmark.scaling import unit_rows

UNTRAINED_BLEND = Blend(
    described=np.array([[0.75, 18, 0.57, -0.45], [0.75, 30, 0.85, -0.75], [0.75, 50, 0.9, -0.6]]),
    bare=np.array([[0, 60, 0, -1], [0, 70, 0, -0.3], [0, 90, 0, 0.6]]),
    floors=np.full(len(SHOTS), -1.0),
    favour=1.0,
)
# The cosine of two photos of one class, unless the examples are less alike.
_ALIKE = 0.84
# The most logits that a name can count against examples.
_VETO = 12
# A class that the names prefer to all those without examples has its lead multiplied by this.
_HOLD = 3
# A row whose likeness to the examples is lower than this is not one of them.
_LEAST_LIKENESS = -0.12


def with_crowding(examples: Examples, logits: np.ndarray) -> Examples:
    """Crowding is how far a class's own name falls short of the best, in the `logits` of its examples' mean.

    Rows of that class will fall short by as much, so it is given back to them.
    """
    named = np.flatnonzero(examples.columns < logits.shape[1])
    crowding = np.zeros(len(logits), np.float32)
    crowding[named] = logits[named].max(axis=1) - logits[named, examples.columns[named]]
    return replace(examples, crowding=np.minimum(crowding, _VETO))


def blend_into(logits: np.ndarray, Z: np.ndarray, n_described: int, examples: Examples, blend: Blend) -> None:
    """Change the columns that have examples, and no others. From `n_described` on they are blank."""
    described = examples.columns < n_described
    a, b, c, d = blend.at(examples.counts, described)
    best = logits[:, :n_described].max(axis=1, keepdims=True)
    others = np.delete(logits[:, :n_described], examples.columns[described], axis=1)
    hold = (_HOLD - 1) * (best - others.max(axis=1, keepdims=True)) if others.size else 0
    leads = np.maximum(logits[:, examples.columns] - best, -_VETO)
    logits[:, examples.columns] = (
        best + hold + a * leads + b * _likeness(Z, examples) + c * examples.crowding + d
    )


def like_examples(Z: np.ndarray, examples: Examples) -> np.ndarray:
    """1 for a row that could be one of some class's examples, falling towards 0 for strangers."""
    return np.exp(100 * np.minimum(_likeness(Z, examples).max(axis=1) - _LEAST_LIKENESS, 0))


def _likeness(Z: np.ndarray, examples: Examples) -> np.ndarray:
    """Each row's cosine to each class's examples, less that of a typical row of the class."""
    counts = examples.counts
    pairs = counts @ (counts - 1)
    alike = np.clip(((examples.sums**2).sum() - counts.sum() + _ALIKE) / (pairs + 1), 0.01, _ALIKE)
    # The cosine to a mean grows with the number of rows in it.
    return Z @ unit_rows(examples.sums).T - alike / np.sqrt(alike + (1 - alike) / counts)
