"""Find bursts: near copies of one photo, which would flatter a fold that had them on both sides."""

import logging

import numpy as np
from scipy.sparse.csgraph import connected_components

from fieldmark.scaling import Unit, is_embedding, split_blocks
from fieldmark.task import Task

# Rows are near copies if their squared distance is under this share of a large one in their class.
_NEAR = 0.15
# Any collection has a few, which do no harm.
_COMMON = 0.25
# A burst's photos are listed together, so a large class is searched in blocks.
_BLOCK, _TRIED_BLOCKS = 256, 32


def burst_keys(task: Task) -> list[np.ndarray]:
    """A key that the rows of each burst share, if bursts are common; otherwise none."""
    rows = np.flatnonzero(task.originals)
    if not len(rows) or not all(is_embedding(part, task.y) for part in split_blocks(task.X, task.blocks)):
        return []
    unit = Unit(task.blocks)
    rows = rows[np.argsort(task.y[rows], kind="stable")]
    classes = np.split(rows, np.flatnonzero(np.diff(task.y[rows])) + 1)
    blocks = [block for own in classes for block in np.array_split(own, -(-len(own) // _BLOCK))]
    tried = [_bursts(unit(task.X[block])) for block in blocks[:: -(-len(blocks) // _TRIED_BLOCKS)]]
    if np.concatenate([np.bincount(bursts)[bursts] > 1 for bursts in tried]).mean() < _COMMON:
        return []
    key = np.arange(len(task.X))
    for block in blocks:
        key[block] = block[_bursts(unit(task.X[block]))]
    logging.getLogger("fieldmark").info(
        f"The {len(rows):,} training rows form {len(np.unique(key[rows])):,} sets of near copies. "
        "Each set stays together in validation."
    )
    return [key]


def _bursts(rows: np.ndarray) -> np.ndarray:
    """A number below `len(rows)` for each unit row of one class."""
    distances = 1 - rows @ rows.T
    return connected_components(distances < _NEAR * np.quantile(distances, 0.75), directed=False)[1]
