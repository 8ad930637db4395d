"""One cell's number as people write it: decimal commas, thousands marks, units and ranges."""

import math
import re
import unicodedata

from fieldmark.tables.units import symbol

_NUMBER = r"(?:\d+ )?\d{1,2}/\d{1,2}|[-+]?(?:\d+(?:[.,']\d+| \d{3}(?!\d))*\.?|[.,]\d+)(?:e[-+]?\d+)?"
_UNIT = r"(?:sq\.? ?|\u00b0 ?)?(?:[^\W\d_]|[%/\u00b0$\u20ac\u00a3'\"])+(?:\^?[23])?\.?"
_QUANTITY = re.compile(
    rf"(?:(?:about|approx\.?|approximately|around|circa|ca?\.?|up to|[~\u2248\u2264\u2265]|[<>]=?) ?)?"
    rf"(?P<currency>[$\u20ac\u00a3])? ?(?P<low>{_NUMBER})"
    rf"(?: ?(?P<low_unit>{_UNIT})?? ?(?:-|to|~|\.\.) ?(?P<high>{_NUMBER})| ?(?:\u00b1|\+/?-) ?(?:{_NUMBER}))?"
    rf"\+? ?(?P<unit>{_UNIT})? ?[?*]?"
)
# Most cells are of this form, which is quicker to read.
_SIMPLE = re.compile(r"(\d+(?:\.\d+)?)(?:-(\d+(?:\.\d+)?))? ?([A-Za-z%]*)", re.ASCII)
_FEET_AND_INCHES = re.compile(r"(\d+) ?(?:'|ft) ?(\d+) ?(?:\"|in)")
_PLAIN_SIGNS = str.maketrans("\u2212\u2010\u2011\u2012\u2013\u2014\u2019\u2044", "------'/")
# `1,234` and `1.234` are each either a little over one, or over a thousand.
AMBIGUOUS = {mark: re.compile(rf"(?<![\d.,])[1-9]\d{{0,2}}[{mark}]\d{{3}}(?![\d.,e])") for mark in ".,"}
_SURELY_DECIMAL = {
    mark: re.compile(
        rf"(?<![\d.,])(?:\d+[{mark}](?:\d\d?|\d{{4,}})"
        rf"|(?:0|\d{{4,}}|\d+(?:[{other} ]\d{{3}})+)[{mark}]\d+)(?![\d.,])"
    )
    for mark, other in (".,", ",.")
}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[ '.,]\d{2,3})*[ '.,]\d{3}")

# The ends of a range, or one number, each with its unit.
Quantity = tuple[tuple[float, str], ...]


def is_number(cell: str) -> bool:
    return quantity(cell, ".") is not None


def quantity(cell: str, decimal_marks: str) -> Quantity | None:
    if len(cell) > 60:
        return None
    if ("." in decimal_marks or "." not in cell) and (simple := _SIMPLE.fullmatch(cell)):
        low, high, unit = float(simple[1]), float(simple[2] or simple[1]), symbol(simple[3])
        return None if low > high else ((low, unit), (high, unit)) if simple[2] else ((low, unit),)
    # Folding would run a digit into a fraction or a power that follows it.
    text = re.sub(r"(?<=\d)(?=[\xbc-\xbe\u2150-\u215e\xb2\xb3\xb9\u2070-\u207b])", " ", cell)
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS).casefold().split())
    if height := _FEET_AND_INCHES.fullmatch(text):
        return ((12.0 * int(height[1]) + int(height[2]), "in"),)
    if not (found := _QUANTITY.fullmatch(text)):
        return None
    unit = symbol(found["unit"] or found["currency"] or found["low_unit"] or "")
    ends = [(read_number(found["low"], decimal_marks), symbol(found["low_unit"] or "") or unit)]
    if found["high"]:
        ends.append((read_number(found["high"], decimal_marks), unit))
    backwards = ends[0][1] == ends[-1][1] and ends[0][0] > max(ends[-1][0], 0)
    return tuple(ends) if all(math.isfinite(value) for value, _ in ends) and not backwards else None


def read_number(text: str, decimal_marks: str) -> float:
    if "/" in text:
        *whole, above, below = map(int, re.split("[ /]", text))
        return sum(whole) + above / below if above < below else math.nan
    digits, power, exponent = text.removesuffix(".").partition("e")
    cut = max(digits.rfind("."), digits.rfind(","))
    mark = digits[cut] if cut >= 0 else ""
    is_decimal = bool(mark) and digits.count(mark) == 1
    if is_decimal and mark not in decimal_marks and AMBIGUOUS[mark].fullmatch(text.lstrip("+-")):
        is_decimal = False
    integer, fraction = (digits[:cut], digits[cut + 1 :]) if is_decimal else (digits, "")
    if _GROUPED.fullmatch(integer):
        integer = re.sub("[ '.,]", "", integer)
    try:
        return float(f"{integer}.{fraction}{power}{exponent}")
    except ValueError:
        return math.nan


def marks_shown(text: str) -> set[str]:
    """The marks that some number in the text can only be using for its decimals."""
    return {mark for mark, pattern in _SURELY_DECIMAL.items() if mark in text and pattern.search(text)}
