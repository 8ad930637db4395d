"""From tables to the fields of a `ClassSet`."""

import fnmatch
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldmark.errors import InputError
from fieldmark.names import find, listing, locate, repeated, separated
from fieldmark.tables import headers
from fieldmark.tables.cells import LIST_MARK, items_of
from fieldmark.tables.coding import ColumnCoding, NoTrait, Numbers
from fieldmark.tables.inference import (
    FREE_TEXT,
    Coded,
    counts_rows,
    infer,
    role_from_header,
    shares_of_sample,
)
from fieldmark.tables.later_rows import coded_like, coding_of
from fieldmark.tables.limits import check_size
from fieldmark.tables.merging import Named, merged
from fieldmark.tables.naming import named
from fieldmark.tables.numbers import with_decimal_mark
from fieldmark.tables.table import Column, Table
from fieldmark.tables.units import split_unit

Names = str | Iterable[str] | None


def class_fields(
    tables: Sequence[Table],
    *,
    name_column: str | None = None,
    traits: Names = None,
    ignore: Names = None,
    only: Sequence[str] | None = None,
    known: Sequence[str] = (),
    like: Any = None,
) -> dict[str, Any]:
    """The arguments of `ClassSet`. `read_classes` explains the options."""
    earlier = None if like is None else coding_of(like)
    parts = [
        _named(table, name_column, [*known, *separated(only or (), ())], earlier, tables) for table in tables
    ]
    everything = [column.name for names, columns in parts for column in (names, *columns)]
    chosen = _chosen(traits, everything, "--traits")
    ignored = _chosen(ignore, everything, "--ignore") or set()

    numbering = [
        c for _, columns in parts for c in columns if c.name not in (chosen or ()) and counts_rows(c)
    ]
    if earlier is not None:
        coded_before = [coding.column for coding in earlier if coding.trait_names]
        numbering = [column for column in numbering if find([column.name], coded_before)[0] < 0]
    parts = [(names, _distinct([c for c in columns if c not in numbering])) for names, columns in parts]
    others = {headers.header_words(split_unit(name)[0]) for name in everything}
    shares = {share.column: share for _, columns in parts for share in shares_of_sample(columns)}

    def role(column: Column) -> NoTrait | None:
        if column.name in ignored:
            return NoTrait(column.name, "ignored", "--ignore names it")
        if chosen is not None and column.name in chosen:
            return None
        given = shares.get(column.name) or role_from_header(column, others)
        return given or (
            None if chosen is None else NoTrait(column.name, "ignored", "--traits leaves it out")
        )

    names, columns = merged(parts, lambda column: role(column) is not None)
    if only is not None:
        rows = _kept_rows(names, only, known, tables[0].source)
        names, columns = [names[row] for row in rows], [column.take(rows) for column in columns]
    check_size(tables[0].source, rows=len(names))

    roles = list(map(role, columns))
    coded = (
        _inferred(columns, roles, chosen is not None)
        if earlier is None
        else coded_like(earlier, columns, roles)
    )
    coding = (
        *(NoTrait(name_column.name, "name") for name_column, _ in parts),
        *(NoTrait(column.name, "ignored", "it numbers the rows") for column in numbering if column.name),
        *(coding for coding, _ in coded),
    )
    if earlier is None:
        _log_choices(coding, len(names), tables[0].source)
    numbered = all(isinstance(c.cells, np.ndarray) and c.cells.dtype.kind in "iu" for c, _ in parts)
    return {"names": list(map(int, names)) if numbered else names, "coding": coding} | _contents(
        columns, coded
    )


def _named(
    table: Table,
    wanted: str | None,
    known: list[str],
    earlier: Sequence[ColumnCoding] | None,
    tables: Sequence[Table],
) -> Named:
    check_size(table.source, rows=len(table))
    if wanted is not None and find([wanted], table.names)[0] < 0:
        # Of several tables, only one need use that name.
        wanted = None if any(find([wanted], other.names)[0] >= 0 for other in tables) else wanted
    elif wanted is None and earlier is not None:
        before = [
            coding.column for coding in earlier if isinstance(coding, NoTrait) and coding.role == "name"
        ]
        wanted = next((name for name in before if name and find([name], table.names)[0] >= 0), None)
    return named(with_decimal_mark(table), wanted, known)


def _distinct(columns: list[Column]) -> list[Column]:
    """Name the nameless columns, and tell apart those of one name."""
    seen: dict[str, Column] = {}
    for position, column in enumerate(columns):
        name = column.name or f"column {position + 2}"
        if (
            name in seen
            and not headers.holds_texts(column.words)
            and not headers.why_no_trait(column.words, ())
        ):
            if column.texts == seen[name].texts:
                continue
            raise InputError(
                f"{column.source} has two different columns named '{name}'. Rename or delete one."
            )
        name = f"{name} {position + 2}" if name in seen else name
        seen[name] = column if name == column.name else replace(column, name=name)
    return list(seen.values())


def _chosen(patterns: Names, names: list[str], option: str) -> set[str] | None:
    """The columns that some names, lists with commas, or patterns such as `wing*` stand for."""
    if patterns is None:
        return None
    distinct = list(dict.fromkeys(names))
    wanted = separated([patterns] if isinstance(patterns, str) else patterns, distinct)
    chosen: set[str] = set()
    for pattern, position in zip(wanted, find(wanted, distinct), strict=True):
        if position >= 0:
            chosen.add(distinct[position])
        elif found := {name for name in distinct if fnmatch.fnmatchcase(name.casefold(), pattern.casefold())}:
            chosen |= found
        else:
            raise InputError(
                f"{option} names no column: {listing([pattern], distinct)}. Choose from {listing(distinct)}."
            )
    return chosen


def _kept_rows(names: list[str], only: Sequence[str], known: Sequence[str], source: str) -> np.ndarray:
    wanted = locate(
        separated(only, names), np.array(names), problem=f"{source} has no row for", fix="Correct --only."
    )
    rows = np.union1d(wanted, find(known, names))
    if not (rows >= 0).any():
        raise InputError("--only names no class. Give at least one.")
    logging.getLogger("fieldmark").info(
        f"Keeping {(rows >= 0).sum()} of the {len(names)} classes in {source}."
    )
    return rows[rows >= 0]


def _inferred(columns: list[Column], roles: list[NoTrait | None], chosen: bool) -> list[Coded]:
    described = any(role and role.role == "description" for role in roles)
    coded: list[Coded] = []
    width = 0
    for column, role in zip(columns, roles, strict=True):
        coding, values = (role, None) if role else infer(column, chosen=chosen)
        if isinstance(coding, NoTrait) and coding.reason == FREE_TEXT and not described:
            coding = NoTrait(column.name, "description")
        width += len(coding.trait_names)
        check_size(f"{column.source}, once coded,", columns=width, cells=width * len(column.cells))
        coded.append((coding, values))
    return coded


def _contents(columns: list[Column], coded: list[Coded]) -> dict[str, Any]:
    def texts(role: str, separators: str = "") -> list[tuple[str, ...]] | None:
        cells = [
            c.texts
            for c, (coding, _) in zip(columns, coded, strict=True)
            if getattr(coding, "role", "") == role
        ]
        return [items_of(LIST_MARK.join(row), separators) for row in zip(*cells, strict=True)] or None

    blocks = [values for _, values in coded if values is not None]
    trait_names = [name for coding, _ in coded for name in coding.trait_names]
    if twice := repeated(trait_names):
        raise InputError(f"Two columns give the trait {listing(twice)}. Rename or delete one.")
    # Groups are often numbered, so short tables keep their whole numbers as well.
    kept = {
        coding.column: [cell.replace(LIST_MARK, "|") for cell in column.texts]
        for column, (coding, values) in zip(columns, coded, strict=True)
        if getattr(coding, "role", "") not in ("description", "prompt", "aliases")
        and not (
            isinstance(coding, Numbers)
            and values is not None
            and (len(columns) > 100 or (values % 1 > 0).any())
        )
    }
    if aliases := texts("aliases", "|;,"):
        kept["aliases"] = ["|".join(row) for row in aliases]
    return {
        "traits": np.hstack(blocks, dtype=np.float32) if blocks else None,
        "trait_names": trait_names,
        "descriptions": texts("description"),
        "prompts": texts("prompt", "|"),
        "columns": kept,
    }


def _log_choices(coding: Sequence[ColumnCoding], count: int, source: str) -> None:
    others = [entry for entry in coding if isinstance(entry, NoTrait)]
    unasked = [e.column for e in others if e.role == "ignored" and e.column and not e.reason.startswith("--")]
    note = logging.getLogger("fieldmark").info
    if others[0].column and headers.header_words(others[0].column) != "class":
        note(f"The {count} class names come from column '{others[0].column}' of {source}.")
    if unasked:
        note(f"These columns are not used as traits: {listing(unasked)}. `fieldmark check` says why.")
