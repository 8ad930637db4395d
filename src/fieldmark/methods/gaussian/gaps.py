"""Unseen classes that lack some sources of description. Each such gap has a blend of its own."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fieldmark.task import Catalog

Gap = tuple[str, ...]

_MOST_PRESENT, _MOST_GAPS = 3, 6


def present_gaps(catalog: Catalog) -> list[Gap]:
    """The commonest among the unseen classes."""
    sources = np.array(list(catalog.classes.sources))
    counts = Counter(tuple(sources[row].tolist()) for row in _lacks(catalog)[catalog.n_seen :] if row.any())
    return [gap for gap, _ in counts.most_common(_MOST_PRESENT)]


def likely_gaps(catalog: Catalog) -> list[Gap]:
    """Those of classes that may be added later: with an unknown name, no text, or nothing but a name."""
    sources = tuple(catalog.classes.sources)
    gaps: list[Gap] = [(source,) for source in ("names", "text") if source in sources]
    if "names" in sources:
        gaps.append(tuple(source for source in sources if source != "names"))
    return [gap for gap in gaps if 0 < len(gap) < len(sources)]


def kinds_of(catalog: Catalog, gaps: Sequence[Gap]) -> np.ndarray:
    """Each class's place in a blend: 0 if seen, 1 if unseen, or from 2 on for the likest of `gaps`."""
    sources = catalog.classes.sources
    known = np.array([[source in gap for source in sources] for gap in ((), *gaps[:_MOST_GAPS])])
    kinds = 1 + (_lacks(catalog)[:, None] != known).sum(axis=2).argmin(axis=1)
    kinds[: catalog.n_seen] = 0
    return kinds


def _lacks(catalog: Catalog) -> np.ndarray:
    return np.column_stack([catalog.classes.lacks(source) for source in catalog.classes.sources])
