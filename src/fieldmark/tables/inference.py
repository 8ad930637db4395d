"""Work out what a column holds."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fieldmark.names import name_key
from fieldmark.tables import headers
from fieldmark.tables.cells import DATE, LIST_MARK, TICKS, truth, values_of
from fieldmark.tables.coding import Categories, ColumnCoding, NoTrait, Numbers, YesNo, checked_numbers
from fieldmark.tables.limits import check_size
from fieldmark.tables.numbers import plain_numbers, read_numbers, refuse_doubtful_signs
from fieldmark.tables.quantities import is_number
from fieldmark.tables.table import Column
from fieldmark.tables.units import dimension

# With fewer rows than this, a real trait can differ in every row, or rise by one, by chance.
_FEWEST_ROWS_TO_JUDGE = 8
_MOST_CATEGORIES = 1000
_SHARE_OF_NUMBERS = 0.6
_WORDS_IN_PROSE = 6
_AMOUNT = re.compile(r"\b(?:mass|weight|area|volume|population)\b")
_LINK_OR_DATE = re.compile(rf"https?://\S+|.*\.(?:jpe?g|png|tiff?)|{DATE.pattern}", re.IGNORECASE)
EMPTY, FREE_TEXT = "it is empty", "it is free text"

Coded = tuple[ColumnCoding, np.ndarray | None]


def counts_rows(column: Column) -> bool:
    """Whether a column is a stray index or another numbering of the rows."""
    count = len(column.cells)
    start = column.take(range(min(count, 3))).texts
    if not column.words or column.words.startswith("unnamed"):
        numbers = plain_numbers(column)
        return (
            numbers is not None
            and bool((numbers % 1 == 0).all())
            and (numbers[0] == 0 or 2 * len(column.known) > count)
        )
    last_word = column.words.split()[-1] if count >= 2 * _FEWEST_ROWS_TO_JUDGE else column.words
    if (headers.may_count_rows(column.words) or headers.may_count_rows(last_word)) and is_number(start[0]):
        numbers = read_numbers(column)[0]
        return bool((numbers % 1 == 0).all()) and len(np.unique(numbers)) == count
    if count < _FEWEST_ROWS_TO_JUDGE or start not in (["0", "1", "2"], ["1", "2", "3"]):
        return False
    return bool((np.diff(read_numbers(column)[0]) == 1).all())


def shares_of_sample(columns: Sequence[Column]) -> Iterator[NoTrait]:
    """The columns after a sample size that add up to it, such as the numbers of females and males."""
    for position, total in enumerate(columns):
        if headers.why_no_trait(total.words, ()) != headers.SAMPLE_SIZE:
            continue
        if (sizes := plain_numbers(total)) is None or (rows := sizes > 0).sum() < 3:
            continue
        left, shares = sizes[rows], []
        for column in columns[position + 1 :]:
            if (numbers := plain_numbers(column)) is None or (numbers[rows] > left).mean() > 0.1:
                break
            left = left - np.nan_to_num(numbers[rows])
            shares.append(NoTrait(column.name, "ignored", f"it is part of the count in '{total.name}'"))
            if len(shares) > 1 and (left == 0).mean() >= 0.9:
                yield from shares
                break


def role_from_header(column: Column, others: Collection[str]) -> NoTrait | None:
    """The role that a column's name gives it, unless its cells are plainly measurements."""
    reason = headers.why_no_trait(column.words, others)
    if not reason and not headers.holds_texts(column.words):
        return None
    # Under `seen` a yes or no is bookkeeping. Under `split` or `link` it is a trait.
    may_be_yes_no = reason not in (headers.BOOKKEEPING, headers.INFERRED) or column.words == "split"
    numbers = plain_numbers(column)
    if numbers is not None and not np.isnan(numbers).all():
        is_yes_no = may_be_yes_no and len(numbers) > 2 and np.nanmax(numbers) <= 1
        if is_yes_no or not reason or (numbers % 1 > 0).any():
            return None
    elif may_be_yes_no and column.known and all(truth(cell) is not None for cell in column.known):
        return None
    if reason:
        return NoTrait(column.name, "ignored", reason)
    if headers.PROMPT.fullmatch(column.words):
        return NoTrait(column.name, "prompt")
    return NoTrait(column.name, "aliases" if headers.ALIASES.fullmatch(column.words) else "description")


def infer(column: Column, *, chosen: bool = False) -> Coded:
    """How to code a column, and its (C, k) traits. A `chosen` column is never passed over."""
    plain = plain_numbers(column)
    if plain is not None and not np.isnan(plain).all():
        return _as_numbers(column, *read_numbers(column, plain=plain))
    if not column.known:
        return NoTrait(column.name, "ignored", EMPTY), None
    counts = column.known
    coding: ColumnCoding | None = _as_yes_no(column, counts)
    if coding is None:
        values, unit, unread = read_numbers(column)
        refuse_doubtful_signs(column, unread)
        if _mostly_numbers(column, counts, unread):
            return _as_numbers(column, values, unit, unread)
        coding = _as_categories(column, counts, chosen)
    return coding, coding.encode(column) if isinstance(coding, YesNo | Categories) else None


def is_prose(cells: Collection[str]) -> bool:
    """Whether cells are sentences rather than labels, or lists of labels."""
    words = sum(
        cell.count(" ") + 1 if cell.isascii() else max(cell.count(" "), len(cell) // 7) for cell in cells
    )
    parts = sum(1 + sum(map(cell.count, f"|;,/{LIST_MARK}")) for cell in cells)
    return words >= _WORDS_IN_PROSE * len(cells) > 0 and words > 3 * parts


def _mostly_numbers(column: Column, counts: Counter[str], unread: np.ndarray) -> bool:
    odd = [column.texts[row] for row in unread]
    if len(odd) < counts.total() and all(map(DATE.fullmatch, odd)):
        return True
    if any("|" in cell or LIST_MARK in cell for cell in odd):
        return False
    # Numbers in clashing units are still numbers: a caution serves better than categories.
    clashing = (
        sum(bool(re.fullmatch(r"[\d.,]+(?: \S+)?", cell)) for cell in odd) if len(odd) < counts.total() else 0
    )
    return counts.total() - len(odd) + clashing > _SHARE_OF_NUMBERS * counts.total()


def _as_numbers(column: Column, values: np.ndarray, unit: str, unread: np.ndarray) -> Coded:
    values = checked_numbers(column, values, unit, unread)
    known = values[~np.isnan(values)]
    # Scores and percentages can be skewed too, so only what is plainly an amount gets the lower bar.
    is_amount = dimension(unit) in ("mass", "length", "area", "volume", "time") or _AMOUNT.search(
        column.words
    )
    spans_magnitudes = len(known) > 2 and 0 < known.min() * (50 if is_amount else 1000) <= known.max()
    coding = Numbers(column.name, unit, log=bool(spans_magnitudes and np.median(known) < known.max() / 10))
    return coding, coding.scaled(column, values)


def _as_yes_no(column: Column, counts: Counter[str]) -> YesNo | None:
    # Beside another word for yes, an x is a no or something else entirely.
    if len(counts) > 50 or {name_key(cell) for cell in counts if truth(cell) == 1} > {"x"}:
        return None
    answers = {cell: truth(cell) for cell in counts}
    odd = [cell for cell, answer in answers.items() if answer is None]
    only_slips = (
        all(counts[cell] == 1 and not cell[0].isdigit() for cell in odd) and 5 * len(odd) <= counts.total()
    )
    worded = any(answer is not None and not cell[0].isdigit() for cell, answer in answers.items())
    if odd and not (only_slips and worded and {0, 1} <= set(answers.values())):
        return None
    return YesNo(column.name, ticks=all(cell[0].lower() in TICKS for cell in counts))


def _as_categories(column: Column, counts: Counter[str], chosen: bool) -> Categories | NoTrait:
    if not chosen and is_prose(counts) and 2 * len(counts) > counts.total():
        return NoTrait(column.name, "ignored", FREE_TEXT)
    values = {cell: values_of(cell) for cell in counts}
    uses: Counter[str] = Counter()
    for cell, count in counts.items():
        uses.update(dict.fromkeys(values[cell], count))
    sharing = sum(count for cell, count in counts.items() if any(uses[value] > 1 for value in values[cell]))
    reasons = {
        "it holds links, files or dates": all(_LINK_OR_DATE.fullmatch(cell) for cell in counts),
        "it only identifies": counts.total() >= _FEWEST_ROWS_TO_JUDGE and 4 * sharing < counts.total(),
        "it is the same for every class": len(uses) <= 1 < len(column.cells),
        f"it has over {_MOST_CATEGORIES} different values": len(uses) > _MOST_CATEGORIES,
    }
    if not chosen and any(reasons.values()):
        return NoTrait(column.name, "ignored", next(reason for reason, holds in reasons.items() if holds))
    check_size(f"Column '{column.name}', once coded,", columns=len(uses), cells=len(uses) * len(column.cells))
    return Categories(column.name, tuple(sorted(uses)))
