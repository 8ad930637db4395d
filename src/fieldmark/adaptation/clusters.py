"""Find the rows of each unseen class in an unlabelled pool."""

import numpy as np
import scipy.sparse

from fieldmark.adaptation.trust import Clusters, description_fits, odds_of_being_right, relative_tightness
from fieldmark.scaling import TINY

_NEIGHBOURS = 5
_OWN_VOTES = 3
_ROUNDS = 7
# A row's logit for a class: half of the method's, plus a multiple of the cosine to the class's mean.
_DESCRIPTION, _LIKENESS = 0.5, 20
# Makes up for the crisper means that labelled rows give to seen classes.
_HEAD_START = 3
_BATCH_SCORES = 2**24


def find_clusters(
    Z: np.ndarray, logits: np.ndarray, labelled: np.ndarray, y: np.ndarray, shares: np.ndarray | None = None
) -> Clusters:
    """Alternate between sharing class probabilities among neighbours and averaging each class's rows.

    `Z` holds the pool and `labelled` training rows with labels `y`, all at length 1. The seen classes are
    the first columns of `logits`. `shares` are those of the unseen classes among themselves.
    """
    n_seen, n_classes = y.max(initial=-1) + 1, logits.shape[1]
    graph = _neighbour_graph(Z, labelled)
    among_pool = graph[:, : len(Z)]
    labels = scipy.sparse.csr_array(
        (np.ones(len(y), np.float32), (np.arange(len(y)), y)), (len(y), n_classes)
    )
    votes, known = (graph[:, len(Z) :] @ labels).toarray(), labels.T @ labelled
    first = _probabilities(logits, n_seen, None)
    members = among_pool @ (first if shares is None else _probabilities(logits, n_seen, shares)) + votes
    for _ in range(_ROUNDS):
        blended = _DESCRIPTION * logits + _LIKENESS * _cosines_to_the_others(Z, members, known)
        blended[:, n_seen:] += _HEAD_START
        members = among_pool @ _probabilities(blended, n_seen, shares) + votes
    unseen, n_labelled = members[:, n_seen:], labels.sum(axis=0)
    sizes = members.sum(axis=0) + n_labelled
    means = (known + members.T @ Z) / (sizes + TINY)[:, None]
    # Rows that are shared between classes make a mean as steady as this many whole ones would.
    counts = sizes**2 / ((members * members).sum(axis=0) + n_labelled + TINY)
    return Clusters(
        means=means,
        sizes=sizes[n_seen:],
        odds=odds_of_being_right(unseen, first[:, n_seen:]),
        fits=description_fits(unseen, logits, n_seen),
        tightness=relative_tightness(means, counts, n_seen),
    )


def _neighbour_graph(Z: np.ndarray, labelled: np.ndarray) -> scipy.sparse.csr_array:
    """Weights that average each row with its nearest, among the pool and then the labelled rows."""
    everyone = np.vstack([Z, labelled.reshape(-1, Z.shape[1])])
    k = min(_NEIGHBOURS, len(everyone) - 1)
    nearest = np.empty((len(Z), k), np.int64)
    for rows in np.array_split(np.arange(len(Z)), len(Z) * len(everyone) // _BATCH_SCORES + 1):
        cosines, here = Z[rows] @ everyone.T, np.arange(len(rows))
        cosines[here, rows] = -np.inf
        for rank in range(k):  # For so few neighbours this is quicker than a partition.
            nearest[rows, rank] = cosines.argmax(axis=1)
            cosines[here, nearest[rows, rank]] = -np.inf
    ends = np.repeat(np.arange(len(Z)), k), nearest.ravel()
    links = scipy.sparse.csr_array((np.ones(nearest.size), ends), (len(Z), len(everyone)))
    mutual = links[:, : len(Z)] + links[:, : len(Z)].T + _OWN_VOTES * scipy.sparse.eye_array(len(Z))
    votes = scipy.sparse.hstack([mutual, 2 * links[:, len(Z) :]])
    return scipy.sparse.csr_array(votes / votes.sum(axis=1)[:, None], dtype=np.float32)


def _probabilities(logits: np.ndarray, n_seen: int, shares: np.ndarray | None) -> np.ndarray:
    """The softmax, with the unseen classes scaled towards `shares` by Sinkhorn's iteration."""
    # Smaller numbers would be denormal in products, which is slow.
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -25))
    if shares is not None:
        favour, unseen, rest = (shares > 0).astype(float), odds[:, n_seen:], odds[:, :n_seen].sum(axis=1)
        for _ in range(20):
            sizes = favour * (1 / (unseen @ favour + rest) @ unseen)
            favour *= shares * sizes.sum() / np.maximum(sizes, TINY)
        unseen *= favour.astype(np.float32)
    return odds / odds.sum(axis=1, keepdims=True)


def _cosines_to_the_others(Z: np.ndarray, members: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Of each row to each class's mean without that row, so that no row vouches for itself.

    `known` holds each class's sum of labelled rows.
    """
    weights = members / np.where(known.any(axis=1), 1, np.maximum(members.max(axis=0), TINY))
    sums = known + weights.T @ Z
    products = Z @ sums.T
    squares = (sums * sums).sum(axis=1) - 2 * weights * products + weights * weights
    return (products - weights) / np.sqrt(np.maximum(squares, 1e-3))
