"""JSON and JSON Lines, in the shapes that people and pandas write."""

import json
from pathlib import Path
from typing import Any

from fieldmark.errors import InputError
from fieldmark.names import listing, repeated
from fieldmark.readers.files import check_extent, text_lines
from fieldmark.readers.layout import sheet_table
from fieldmark.tables.headers import header_words, holds_texts, names_a_role
from fieldmark.tables.inference import is_prose
from fieldmark.tables.limits import check_size
from fieldmark.tables.table import Table, typed_table


def read_json(path: Path, encoding: str, *, by_line: bool) -> Table:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entries := dict(pairs)) < len(pairs):
            twice = listing(repeated(key for key, _ in pairs))
            raise InputError(f"{path} has the key {twice} twice in one object. Keep one.")
        return entries

    check_extent(path, ",")
    lines = text_lines(path, encoding)
    decode = json.JSONDecoder(object_pairs_hook=without_repeats).decode
    values = []
    for first_line, text in enumerate(lines if by_line else ["".join(lines)], 1):
        try:
            values += [] if text.isspace() else [decode(text.rstrip())]
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path} is not valid JSON in line {first_line + error.lineno - 1}, column {error.colno}: "
                f"{error.msg}. JSON has no comments, code fences or commas before a closing bracket. "
                "Name a file with an object on each line .jsonl, and any other .json."
            ) from error
    return _table(values[0] if len(values) == 1 else values, str(path))


def _table(data: Any, source: str) -> Table:
    match data:
        case {"columns": list(names), "data": list(rows)}:
            index = [("", data["index"])] if "index" in data else []
            return typed_table([*index, *zip(map(str, names), zip(*rows, strict=True), strict=True)], source)
        case [*rows] if all(isinstance(row, dict) for row in rows):
            return _from_records(rows, source)
        case [*rows] if all(isinstance(row, list) for row in rows):
            return sheet_table(enumerate(rows, 1), source)
        case [*names] if all(isinstance(name, str | int) for name in names):
            return typed_table([("class", names)], source)
        case dict() if data:
            return _from_object(data, source)
    raise InputError(
        f'{source} holds no table. Write a list of objects, such as [{{"class": "zebra", "legs": 4}}].'
    )


def _from_object(data: dict[str, Any], source: str) -> Table:
    values = list(data.values())
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:
        return _table(lists[0], source)
    if isinstance(data.get("classes"), dict | list) and sum(isinstance(v, dict | list) for v in values) == 1:
        return _table(data["classes"], source)
    titled = any(map(names_a_role, data))
    if all(isinstance(value, dict) for value in values):
        rows = list(dict.fromkeys(key for value in values for key in value))
        check_size(source, cells=len(rows) * len(values))
        if titled or _keys_are_columns(data, rows):
            columns = [(name, [value.get(row) for row in rows]) for name, value in data.items()]
            return typed_table([("", rows), *columns], source)
        table = _from_records(values, source) if rows else None
        named = table is not None and any(column.words == "class" for column in table.columns)
        keys = typed_table([("id" if named else "class", list(data))], source)
        return Table([*keys.columns, *(table.columns if table else ())])
    if titled and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return typed_table(data.items(), source)
    if titled:
        return _from_records([data], source)
    texts = [text for value in values for text in (value if isinstance(value, list) else [value])]
    wordy = all(isinstance(text, str) for text in texts) and (is_prose(texts) or any(" " in t for t in texts))
    if (
        all(key.isdigit() for key in data)
        and all(isinstance(value, str) for value in values)
        and not is_prose(texts)
    ):
        return typed_table([("class", values), ("id", list(data))], source)
    return typed_table([("class", list(data)), ("description" if wordy else "trait", values)], source)


def _keys_are_columns(data: dict[str, dict[str, Any]], inner: list[str]) -> bool:
    """pandas writes an object per column, and people one per class. A column's values are of one type."""
    if any(names_a_role(key) or holds_texts(header_words(key)) for key in inner):
        return False

    def mixed(groups: Any) -> int:
        return sum(len({isinstance(v, str) for v in group if v is not None}) > 1 for group in groups)

    by_inner = ([value.get(key) for value in data.values()] for key in inner)
    return mixed(value.values() for value in data.values()) < mixed(by_inner)


def _from_records(records: list[dict[str, Any]], source: str) -> Table:
    flat = [_flattened(record) if dict in map(type, record.values()) else record for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    check_size(source, columns=len(names), cells=len(names) * len(flat))
    return typed_table(((name, [record.get(name) for record in flat]) for name in names), source)


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= _flattened(
                value, "" if name in ("traits", "attributes", "features") else f"{prefix}{name} "
            )
        else:
            flat[prefix + name] = value
    return flat
