"""Find the class names in a table, whichever way round it was written."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldmark.errors import InputError
from fieldmark.names import find, listing
from fieldmark.tables import headers
from fieldmark.tables.inference import counts_rows, is_prose
from fieldmark.tables.limits import check_size
from fieldmark.tables.numbers import plain_numbers
from fieldmark.tables.summary_rows import without_summary
from fieldmark.tables.table import Column, Table, no_rows

_TRAIT_WORDS = ("trait", "traits", "attribute", "attributes", "variable")


def _matches(cells: Sequence[str], known: Sequence[str]) -> int:
    """How many of the known names are among the cells."""
    return int((find(known, {cell for cell in cells if len(cell) < 200}) >= 0).sum()) if known else 0


def best_match(table: Table, known: Sequence[str]) -> tuple[int, Column | None]:
    """The column that holds the most known names, and how many."""
    numbered = any(name[:1].isdigit() and not re.search(r"[^\W\d]", name) for name in known)
    best: tuple[tuple[int, bool, bool, int], Column | None] = ((0, True, True, len(table)), None)
    for column in table.columns if known else ():
        if _starts_with_numbers(column) and not (numbered and _could_be_codes(column)):
            continue
        distinct = set(column.texts)
        rank = (
            _matches([*distinct], known),
            column.words in headers.CLASS_WORDS,
            bool(column.words),
            len(distinct),
        )
        if rank > best[0]:
            best = rank, column
        if rank[1] and 2 * rank[0] > len(known) and len(table.columns) > 100:
            break
    return best[0][0], best[1]


def named(table: Table, name_column: str | None, known: Sequence[str]) -> tuple[Column, list[Column]]:
    """The column of class names, and the others."""
    across = name_column is None and _runs_across(table, known)
    table = without_summary(_transposed(table) if across else table, known)
    if name_column is not None:
        names = table.column(name_column)
    else:
        names = table.columns[0] if across else _name_column(table, known)
    others = [column for column in table.columns if column is not names]
    if blank := [row for row, name in enumerate(names.texts) if not name]:
        telling = [column for column in others if not counts_rows(column)]
        if nameless := [row for row in blank if any(column.texts[row] for column in telling)]:
            raise InputError(
                f"Row {names.lines[nameless[0]]} of {table.source} has no class name in column "
                f"'{names.name}'. Fill it in, delete the row, or choose another column with --name-column."
            )
        if not len(rows := np.delete(np.arange(len(table)), blank)):
            raise no_rows(table.source)
        names, others = names.take(rows), [column.take(rows) for column in others]
    return names, _widened(others)


def _runs_across(table: Table, known: Sequence[str]) -> bool:
    """Whether the header holds the classes, or the first column names the traits and no other the classes."""
    in_header = _matches(table.names, known)
    if in_header > max(len(known) / 2, 1) and in_header > best_match(table, known)[0]:
        return True
    titled = any(column.words in (*headers.CLASS_WORDS, "value") for column in table.columns)
    lists_traits = len(table.columns) > 2 and table.columns[0].words in _TRAIT_WORDS and not titled
    return lists_traits and not best_match(table, known)[0]


def _name_column(table: Table, known: Sequence[str]) -> Column:
    count, match = best_match(table, known)
    usual = _usual_name_column(table)
    # A trait can hold a class's name by chance: 'forest' is a scene as well as a habitat.
    if match is None or (_repeats(match) and not _repeats(usual) and 2 * count <= len(known)):
        return usual
    return match


def _usual_name_column(table: Table) -> Column:
    order = {words: rank for rank, words in enumerate(headers.CLASS_WORDS)}
    ranked = [
        (order[words], column) for column in table.columns if (words := column.words.rstrip(" 1")) in order
    ]
    titled = [column for _, column in sorted(ranked, key=lambda pair: pair[0])]
    # `class` may also be the taxonomic rank, and `label` a number beside the name.
    for column in titled:
        if not _repeats(column) and (column.words == "class" or not _starts_with_numbers(column)):
            return column
    if titled and titled[0].words != "category":
        return titled[0]
    columns = [column for column in table.columns if _has_padded_codes(column) or not counts_rows(column)]
    first = (columns or table.columns)[0]
    if _has_padded_codes(first) or (_could_be_names(first) and not _repeats(first)):
        return first
    for column in columns:
        if _could_be_names(column) and len(set(column.texts)) == len(table):
            return column
    # Numbers stand for classes only where no words do.
    codes = (
        c
        for c in table.columns[:2]
        if _starts_with_numbers(c) and _could_be_codes(c) and len(set(c.texts)) == len(table)
    )
    if last_resort := next(codes, None) if _starts_with_numbers(first) or _repeats(first) else first:
        return last_resort
    if not _starts_with_numbers(first):
        return first
    raise InputError(
        f"No column of {table.source} looks like class names: it has {listing(table.names)}. "
        "Add a column named class, or choose one with --name-column."
    )


def _starts_with_numbers(column: Column) -> bool:
    return plain_numbers(replace(column, cells=column.cells[:50])) is not None


def _could_be_codes(column: Column) -> bool:
    numbers = plain_numbers(column)
    return numbers is None or not (numbers % 1 > 0).any() or column.words in headers.CLASS_WORDS


def _repeats(column: Column) -> bool:
    return 2 * len(set(column.texts)) <= len(column.cells)


def _has_padded_codes(column: Column) -> bool:
    return any(re.fullmatch(r"0\d+", cell) for cell in column.take(range(min(50, len(column.cells)))).texts)


def _could_be_names(column: Column) -> bool:
    other_role = headers.holds_texts(column.words) or headers.is_identifier(column.words)
    return not other_role and not _starts_with_numbers(column) and not is_prose(column.texts[:50])


def _transposed(table: Table) -> Table:
    first, *rest = [column for column in table.columns if not counts_rows(column)]
    logging.getLogger("fieldmark").info(f"{table.source} has a column for each class, and is read that way.")
    check_size(table.source, columns=len(table))
    lines = np.ones(len(rest), int)
    rows = zip(first.texts, first.lines, zip(*(column.texts for column in rest), strict=True), strict=True)
    return Table(
        [
            replace(first, name="class", cells=[column.name for column in rest], lines=lines),
            *(replace(first, name=name, cells=list(cells), lines=lines * line) for name, line, cells in rows),
        ]
    )


def _widened(columns: list[Column]) -> list[Column]:
    """A long table, with a row for each class and trait, gets a column for each trait."""
    trait = next((column for column in columns if column.words in _TRAIT_WORDS), None)
    value = next((column for column in columns if column.words == "value"), None)
    if trait is None or value is None:
        return columns
    kinds = dict.fromkeys(trait.texts)
    check_size(value.source, columns=len(kinds), cells=len(kinds) * len(value.cells))
    pairs = list(zip(trait.texts, value.texts, strict=True))
    return [
        replace(value, name=name, cells=[cell if kind == name else "" for kind, cell in pairs])
        for name in kinds
    ]
