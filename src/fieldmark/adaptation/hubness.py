"""Biases that stop a few classes from being near to every row. They are stored, so no batch is needed."""

from typing import Literal

import numpy as np
from scipy.special import log_softmax, logsumexp

Remedy = Literal["none", "csls", "inverted-softmax"]

_NEAREST_ROWS = 10


def attraction(remedy: str, scores: np.ndarray) -> np.ndarray:
    """What the remedy takes from each column of (n, C) `scores`, in which -inf means "leave out".

    "csls" (Conneau et al., ICLR 2018) takes half the mean score of the class's nearest rows, and
    "inverted-softmax" (Smith et al., ICLR 2017) the log of its summed exponential over all rows.
    """
    if remedy == "inverted-softmax":
        return logsumexp(scores, axis=0)
    nearest = np.sort(scores, axis=0)[-_NEAREST_ROWS:]
    return np.ma.masked_invalid(nearest).mean(axis=0).filled(-np.inf) / 2


def hub_biases(remedy: str, logits: np.ndarray, n_seen: int, y: np.ndarray | None = None) -> np.ndarray:
    """(C,) amounts to take from logits, from those of a pool, or of training rows with labels `y`.

    Log-probabilities stand in for the papers' cosines, as logits of different rows cannot be compared.
    A training row is left out for its own class. The balance between seen and unseen classes stays.
    """
    scores = logits.copy()
    if y is not None:
        scores[np.arange(len(y)), y] = -np.inf
    if remedy == "csls" and y is None:
        # In a pool, every class's nearest rows are its own, at a probability of 1 that tells nothing.
        scores -= scores.mean(axis=1, keepdims=True)
    else:
        scores = log_softmax(scores, axis=1)
    biases = np.nan_to_num(attraction(remedy, scores), neginf=0)
    for side in (slice(n_seen), slice(n_seen, None)):
        part = np.ma.masked_invalid(scores[:, side])
        if part.size:
            biases[side] -= np.ma.median(part.max(axis=1) - (part - biases[side]).max(axis=1))
    return biases.astype(np.float32)
