"""What single cells say: nothing, yes or no, or some values."""

import re
import unicodedata
from typing import Any

import numpy as np

from fieldmark.names import name_key

# Joins the items of a cell that was given as a list.
LIST_MARK = "\x1f"
# Text that a spreadsheet would run, after any apostrophes that already guard it.
FORMULA = re.compile(r"'*\s*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]")
DATE = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d(?:[T ].*)?|\d\d?[./]\d\d?[./]\d{4}"
    r"|(?:\d\d?\.?[ -][a-z]{3,9}\.?[ -]|[a-z]{3,9}\.? \d\d?, )\d{4}"
    r"|\d\d?[-. ]+(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    re.IGNORECASE,
)

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0\x1a\xad\u200b\u200e\u200f\u2060\ufeff]")
_QUOTED_FORMULA = re.compile(r'^="([^"]*)"$')
_UNKNOWN = re.compile(
    r"[?.\-\u2013\u2014]*|n[./ ]?[ad]\.?|-?nan|nat|<na>|null|\\n|unknown|unk|missing|no data|tbd"
    r"|not (?:known|available|applicable|recorded|measured)|#(?:n/a|nv|[a-z/0]+[!?])|err:\d+",
    re.IGNORECASE,
)
_VALUE_SEPARATOR = re.compile(rf"[|{LIST_MARK}]|[;,/\n](?![^()]{{0,80}}\))")
TICKS = frozenset("x\u2713\u2714\u2611\u2705")
_ANSWERS = {
    1.0: f"yes y true t present 1 + ja oui si s\u00ed sim wahr vrai verdadero {' '.join(TICKS)}",
    0.5: "sometimes maybe partly partial partially",
    0.0: "no n false f absent none 0 nein nee non n\u00e3o falsch faux falso \u2717 \u2718 \u274c",
}
_TRUTH = {word: value for value, words in _ANSWERS.items() for word in words.split()}


def tidy(cells: Any) -> list[str]:
    """Text cells without outer spaces, invisible characters or a spreadsheet's guards."""
    stripped = list(map(str.strip, cells))
    joined = "".join(stripped)
    if joined.isascii() and not any(mark in joined for mark in "'=\0\x1a\x1b"):
        return stripped
    tidied = {cell: _tidy(cell) for cell in set(stripped)}
    return [tidied[cell] for cell in stripped]


def _tidy(cell: str) -> str:
    cell = unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)).replace("\xa0", " ").strip()
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else _QUOTED_FORMULA.sub(r"\1", cell)


def as_text(value: Any) -> str:
    """A typed cell, from a workbook, JSON or a DataFrame, as someone would have typed it."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        text = "" if np.isnan(value) else str(value).removesuffix(".0")
        # With three decimals it could be taken for a number with a thousands point.
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(value, list | tuple | np.ndarray):
        return LIST_MARK.join(map(as_text, value))
    if isinstance(value, set | frozenset):
        return as_text(sorted(map(as_text, value)))
    if isinstance(value, bytes):
        return value.decode()
    return "" if value is None else str(value)


def is_unknown(cell: str) -> bool:
    return _UNKNOWN.fullmatch(cell) is not None


def truth(cell: str) -> float | None:
    """1 for yes, 0 for no, a half for sometimes."""
    return _TRUTH.get(name_key(cell).rstrip("\ufe0f"))


def values_of(cell: str) -> set[str]:
    """The categories in a cell such as `Red | black`, in their compared form."""
    if is_unknown(cell):
        return set()
    return {name_key(part) for part in _VALUE_SEPARATOR.split(cell) if not is_unknown(part.strip())}


def items_of(cell: str, separators: str = "") -> tuple[str, ...]:
    """The separate texts in a cell, as written."""
    parts = map(str.strip, re.split(f"[{LIST_MARK}{separators}]", cell))
    return tuple(dict.fromkeys(part for part in parts if not is_unknown(part)))
