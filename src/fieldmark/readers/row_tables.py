"""Tables with one row per example: manifests of photos, and tables of features."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.dataset import Dataset
from fieldmark.errors import InputError, warn
from fieldmark.names import listing
from fieldmark.readers.feature_columns import feature_matrix, holds_numbers
from fieldmark.readers.folders import is_photo
from fieldmark.readers.manifest_paths import in_folders, locate_photos
from fieldmark.readers.splits import read_split, split_part
from fieldmark.tables import headers
from fieldmark.tables.cells import truth
from fieldmark.tables.inference import counts_rows
from fieldmark.tables.numbers import plain_numbers, with_decimal_mark
from fieldmark.tables.summary_rows import without_summary
from fieldmark.tables.table import Column, Table

_CLASS = (*(w for w in headers.CLASS_WORDS if w not in ("name", "names")), "target", "class id", "label id")
_SPLIT = ("split", "splits", "data split", "partition")
_IS_TRAIN = {"is train": 1, "train": 1, "is training": 1, "is training image": 1, "is test": 0, "test": 0}
_GROUP = ("group", "groups", "group id", "burst", "burst id", "lot", "lot id", "site", "site id")
_IDS = ("id", "ids", "image id", "photo id", "sample id", "row id", "uuid")
_FOLDER = (
    *("relative path", "path", "file path", "folder", "folder name", "folder path", "subfolder"),
    *("directory", "subdirectory", "dir", "subdir", "dirname", "image folder", "image dir"),
)
# The columns that say which photo a row is.
LOCATING_WORDS = (*headers.PATH_WORDS, *_FOLDER, *_IDS)
# A numbered `label` beside the `class` would give the answer away.
_NO_FEATURES = (*_CLASS, *_GROUP, "fold", "index", "timestamp")
# Beside a column of paths, a few numbers are sizes or positions, and many are features.
FEWEST_FEATURES_BESIDE_PATHS = 16


class _Columns:
    """Hands out each column for one role only."""

    def __init__(self, table: Table) -> None:
        self.left = list(table.columns)

    def take(self, column: Column | None) -> Column | None:
        self.left = [other for other in self.left if other is not column]
        return column

    def named(self, words: Sequence[str]) -> Column | None:
        found = [column for wanted in words for column in self.left if column.words == wanted]
        if len(found) > 1 and found[0].words == found[1].words and found[0].texts != found[1].texts:
            raise InputError(
                f"{found[0].source} has two columns named '{found[0].name}'. Rename or delete one."
            )
        return self.take(found[0] if found else None)

    def of_text(self) -> list[Column]:
        return [column for column in self.left if isinstance(column.cells, list) and any(column.cells)]


def read_rows(table: Table, home: Path, *, labelled: bool, not_features: Sequence[str] = ()) -> Dataset:
    """A manifest whose paths start from `home`, or a features table. Labels are read if `labelled`."""
    table = without_summary(with_decimal_mark(table))
    columns = _Columns(table)
    paths = _path_column(columns)
    folders = [column.texts for words in _FOLDER if paths and (column := columns.named([words]))]
    split = _split(columns, labelled)
    group, ids = columns.named(_GROUP), columns.named(_IDS)
    views = _views(columns) if ids or paths else None
    names = _class_column(columns, paths is not None and not table.headed, labelled)
    candidates = [
        column for column in columns.left if column.name not in not_features and not _identifies(column)
    ]
    numeric = list(filter(holds_numbers, candidates))

    shared: dict[str, Any] = {
        "y": np.array(_filled(names, "class")) if names and labelled else None,
        "split": split,
        "group": _groups(group) if group else None,
        "source": table.source,
        "notes": (f"Rows with the same '{group.name}' stay together.",)
        if group and group.words != "group"
        else (),
    }
    if paths and len(numeric) < FEWEST_FEATURES_BESIDE_PATHS and not (numeric and paths.words in _IDS):
        written, located = locate_photos(_filled(paths, "path"), folders, home)
        return Dataset(paths=located, ids=_ids(ids, written), **shared)
    if not numeric:
        raise InputError(
            f"{table.source} has neither a column named path nor columns of numbers: it has "
            f"{listing(table.names)}. A manifest needs path and class; a features table, class and numbers."
        )
    if unused := [column.name for column in columns.left if column not in numeric and column.name]:
        logging.getLogger("fieldmark").info(
            f"These columns of {table.source} are not features: {listing(unused)}."
        )
    X, feature_names = feature_matrix(numeric)
    return Dataset(
        X=X,
        ids=_ids(ids, in_folders(paths.texts, folders)[0] if paths else None),
        view=views,
        feature_names=feature_names if table.headed else (),
        **shared,
    )


def _path_column(columns: _Columns) -> Column | None:
    """One that holds photos' names comes first, since `path` may be only their folder."""
    texts = columns.of_text()
    photos = [c for c in texts if 2 * sum(map(is_photo, c.texts[:50])) > min(len(c.cells), 50)]
    titled = [c for words in headers.PATH_WORDS for c in texts if c.words == words]
    ranked = [c for c in titled if c in photos] + [c for c in titled if c.words == "path"] + photos + titled
    return columns.take(next(iter(ranked), None))


def _class_column(columns: _Columns, follows_paths: bool, labelled: bool) -> Column | None:
    if column := columns.named(_CLASS):
        return column
    for column in columns.left:
        # `y` is also a coordinate.
        if column.words == "y" and (
            (numbers := plain_numbers(column)) is None
            or ((numbers % 1 == 0).all() and not any(other.words == "x" for other in columns.left))
        ):
            return columns.take(column)
    words = [c for c in columns.of_text() if not holds_numbers(c) and not headers.why_no_trait(c.words, ())]
    words = [c for c in words if len(c.known) < len(c.cells) or follows_paths]
    words = words or [c for c in columns.left if c.words == "name" or follows_paths]
    if len(words) != 1:
        return None
    if labelled and not follows_paths:
        warn(f"{words[0].source} has no column named class, so '{words[0].name}' is taken as the classes.")
    return columns.take(words[0])


def _split(columns: _Columns, labelled: bool) -> np.ndarray | None:
    by_values = (c for c in columns.of_text() if c.words not in _CLASS and all(map(split_part, c.texts[:3])))
    column = columns.named(_SPLIT) or columns.take(next(by_values, None))
    if column:
        return read_split(np.array(column.texts), column.source, column.lines) if labelled else None
    flags = (
        c for c in columns.left if c.words in _IS_TRAIN and all(truth(v) in (0, 1) for v in set(c.texts))
    )
    if (column := columns.take(next(flags, None))) and labelled:
        return np.array(
            ["train" if truth(cell) == _IS_TRAIN[column.words] else "test" for cell in column.texts]
        )
    return None


def _views(columns: _Columns) -> np.ndarray | None:
    column = next((column for column in columns.left if column.words == "view"), None)
    views = plain_numbers(column) if column else None
    if views is None or not (views % 1 == 0).all() or 0 not in views:
        return None
    columns.take(column)
    return views.astype(int)


def _filled(column: Column, what: str) -> list[str]:
    if blank := [row for row, cell in enumerate(column.texts) if not cell]:
        raise InputError(
            f"{len(blank)} of the rows in {column.source} have no {what}, first row "
            f"{column.lines[blank[0]]}. Fill them in, or delete those rows."
        )
    return column.texts


def _groups(column: Column) -> np.ndarray:
    """Spellings of one group are merged, and an unknown group is blank."""
    first: dict[str, str] = {}
    spelling = {
        cell: first.setdefault(" ".join(cell.casefold().split()), cell) for cell in sorted(column.known)
    }
    return np.array([spelling.get(cell, "") for cell in column.texts])


def _ids(column: Column | None, otherwise: list[str] | None) -> np.ndarray | None:
    """A row with a blank id goes by its path, or else by its line."""
    if not column or not any(column.texts):
        return None if otherwise is None else np.array(otherwise)
    spares = otherwise or [f"row {line}" for line in column.lines]
    return np.array([cell or spare for cell, spare in zip(column.texts, spares, strict=True)])


def _identifies(column: Column) -> bool:
    if headers.is_identifier(column.words) or column.words in _NO_FEATURES:
        numbers = plain_numbers(column)
        return numbers is None or not (numbers % 1 > 0).any()
    return counts_rows(column)
