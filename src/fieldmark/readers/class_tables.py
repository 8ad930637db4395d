"""Class tables: one row per class, as files or DataFrames."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from fieldmark.classes import ClassSet
from fieldmark.errors import InputError, warn
from fieldmark.names import find, separated
from fieldmark.readers.files import existing, reading, text_lines
from fieldmark.readers.heading import is_comment
from fieldmark.readers.table_files import is_table, read_table
from fieldmark.tables.building import Names, class_fields
from fieldmark.tables.cells import tidy
from fieldmark.tables.headers import names_a_role
from fieldmark.tables.naming import named
from fieldmark.tables.table import Table, frame_table, is_frame


def read_classes(
    tables: Any,
    *,
    name_column: str | None = None,
    traits: Names = None,
    ignore: Names = None,
    only: Any = None,
    encoding: str = "utf-8",
    known: Iterable[object] | None = None,
    like: ClassSet | None = None,
) -> ClassSet:
    """Read the classes from a table, or from a list of tables that are joined by name.

    Parameters
    ----------
    tables : paths to CSV, TSV, XLSX, ODS, Parquet or JSON files, or DataFrames. A ClassSet is passed on.
    name_column : the column of names. By default the one that holds the `known` names, else `class`,
        else the first that can be names.
    traits, ignore : the only columns to use as traits, and columns not to use. `wing*` is a pattern.
    only : the classes to keep besides the `known` ones: names, or a file of names.
    known : the classes of the data.
    like : the classes of a fitted model. The new rows are coded as those were.
    """
    if isinstance(tables, ClassSet):
        if any(option is not None for option in (name_column, traits, ignore, only)):
            raise InputError(
                "--name-column, --traits, --ignore and --only choose from a class table, but these classes "
                "are read already. Give a table, or leave those options out."
            )
        return tables
    sources = list(tables) if isinstance(tables, list | tuple) else [tables]
    if not sources:
        raise InputError("Give at least one class table.")
    names = [] if known is None else list(dict.fromkeys(map(str, known)))
    fields = class_fields(
        [_table(source, encoding, names) for source in sources],
        name_column=name_column,
        traits=traits,
        ignore=ignore,
        only=None if only is None else [*chain(*_listed_and_typed(only, names, encoding))],
        known=names,
        like=like,
    )
    return ClassSet(**fields)


def read_names(entries: Any, *, known: Iterable[object] = (), encoding: str = "utf-8") -> list[str]:
    """Class names, typed with commas between or in a file: a name per line, or a class table."""
    names = list(map(str, known))
    listed, typed = _listed_and_typed(entries, names, encoding)
    return list(dict.fromkeys([*listed, *separated(typed, names)]))


def _listed_and_typed(entries: Any, known: list[str], encoding: str) -> tuple[list[str], list[str]]:
    """The names in those entries that are tables, and the other entries or their lines."""
    listed, typed = [], []
    for entry in [entries] if isinstance(entries, str) or not isinstance(entries, Iterable) else entries:
        text = str(entry)
        names_a_file = text not in known and (is_table(text) or os.path.isfile(text))  # noqa: PTH113
        if not (isinstance(entry, os.PathLike) or names_a_file):
            typed.append(text)
        elif lines := _lines_of_names(text, known, encoding):
            typed += lines
        else:
            listed += named(read_table(text, encoding, of_classes=True, known=known), None, known)[0].texts
    return listed, typed


def _lines_of_names(source: str, known: list[str], encoding: str) -> list[str]:
    """The lines of a plain list, where a comma may be part of a name. Nothing, if the file is a table."""
    if Path(source).suffix.lower() not in ("", ".txt", ".lst"):
        return []
    with reading(path := existing(source), "a list of names", "Write a name on each line."):
        lines = [line for line in tidy(text_lines(path, encoding)) if line and not is_comment([line])]
    if any("\t" in line for line in lines):
        return []
    has_header = bool(lines) and names_a_role(lines[0]) and find(lines[:1], known)[0] < 0
    return lines[1:] if has_header else lines


def _table(source: Any, encoding: str, known: list[str]) -> Table:
    if is_frame(source):
        return frame_table(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A class table is a path or a DataFrame, not a {type(source).__name__}.")
    table = read_table(source, encoding, of_classes=True, known=known)
    if not table.headed and (len(table.columns) > 1 or not os.fspath(source).lower().endswith(".txt")):
        first = table.columns[0].texts[0][:40]
        warn(
            f"{table.source} seems to have no header, so its first row ('{first}') is a class. "
            "If it is the header, call the column of names 'class'."
        )
    return table
