"""When two spellings name the same class."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from fieldmark.errors import InputError

_CATALOGUE_NUMBER = re.compile(r"^\d+\.(?=[^\W\d])")
_SEPARATORS = re.compile(r"[\s_]+|(?<=\w)[-+](?=\w)")
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_UNSPOKEN = re.compile(r"['\u2018\u2019\u02bc]|(?<=[^\W\d])\.$|(?<=\d)\.0$")


def spoken(name: object) -> str:
    """A name as words: `001.Black_footed_Albatross` becomes `Black footed Albatross`."""
    text = _CATALOGUE_NUMBER.sub("", unicodedata.normalize("NFC", str(name)).strip())
    return " ".join(re.sub(r"_|(?<=\w)\+(?=\w)", " ", text).split())


def name_key(name: object) -> str:
    """The form in which names are compared: no letter case, apostrophes, full stop or choice of separator."""
    text = _DASHES.sub("-", unicodedata.normalize("NFKC", spoken(name)))
    return " ".join(_UNSPOKEN.sub("", _SEPARATORS.sub(" ", text)).casefold().split())


def find(wanted: Iterable[object], known: Iterable[object]) -> np.ndarray:
    """Position in `known` of each wanted name, or -1. An exact spelling comes before a loose one."""
    exact = {str(name): position for position, name in enumerate(known)}
    names = [str(name) for name in wanted]
    positions = np.array([exact.get(name, -1) for name in names], dtype=np.int64)
    if (positions < 0).any():
        loose: dict[str, int] = {}
        for name, position in exact.items():
            key = name_key(name)
            loose[key] = -1 if key in loose else position
        for row in np.flatnonzero(positions < 0):
            positions[row] = loose.get(name_key(names[row]), -1)
    return positions


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def nearest(name: object, known: Iterable[object]) -> str | None:
    """The known name that `name` is probably a misspelling of."""
    by_key = {name_key(other): str(other) for other in known}
    close = difflib.get_close_matches(name_key(name), by_key, n=1)
    # A spreadsheet turns 007 into 7.
    close = [key for key in by_key if key.isdigit() and key.lstrip("0") == str(name).lstrip("0")] or close
    return by_key[close[0]] if close else None


def listing(names: Sequence[object] | np.ndarray, known: Iterable[object] = (), limit: int = 8) -> str:
    """Names for a message, each with the nearest known name if there is one."""
    known = list(known)
    hints = [nearest(name, known) for name in names[:limit]]
    parts = [
        f"'{name}'" + (f" (did you mean '{hint}'?)" if hint else "")
        for name, hint in zip(names, hints, strict=False)
    ]
    return ", ".join(parts) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def locate(labels: Sequence[object] | np.ndarray, known: np.ndarray, *, problem: str, fix: str) -> np.ndarray:
    """Position in `known` of every label. Labels that are not there raise '{problem}: {names}. {fix}'."""
    distinct, inverse = np.unique(np.asarray(labels).astype(str), return_inverse=True)
    positions = find(distinct, known)
    if (positions < 0).any():
        unused = np.delete(known, positions[positions >= 0])
        raise InputError(f"{problem}: {listing(distinct[positions < 0], unused)}. {fix}")
    return positions[inverse]


def separated(entries: Iterable[object], known: Iterable[object]) -> list[str]:
    """Split entries such as `a,b` at their commas, except those that are a known name as they stand."""
    texts = [str(entry) for entry in entries]
    parts = (
        [text] if position >= 0 else text.split(",")
        for text, position in zip(texts, find(texts, known), strict=True)
    )
    return [name.strip() for names in parts for name in names if name.strip()]
