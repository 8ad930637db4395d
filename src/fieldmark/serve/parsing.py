"""From an HTTP request to photos or features, and options. Nothing in a request is ever opened or fetched."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.names import listing
from fieldmark.serve.schemas import NewClass, Options
from fieldmark.validation import check_features

MOST_PHOTOS, MOST_ROWS = 256, 4096
_HOW = (
    'Send photos as multipart files or as the body itself, or JSON such as {"features": [[0.1, 0.2]]}. '
    "The server never opens a path or a URL."
)
Schema = TypeVar("Schema", bound=BaseModel)


@dataclass(frozen=True)
class Question:
    """Either `photos` has the files' bytes, or `data` has features. `data.ids` names them."""

    data: Dataset
    photos: list[bytes]
    options: Options
    new_class: NewClass | None

    @property
    def ids(self) -> list[str]:
        assert self.data.ids is not None
        return self.data.ids.tolist()


async def read_question(request: Request) -> Question:
    """Options may be in the query, in form fields or beside the features."""
    fields, files, features = _fields(request.query_params.multi_items()), [], None
    kind = request.headers.get("content-type", "").lower()
    if kind.startswith("multipart/form-data"):
        # The guard limits the whole body, so a field needs no limit of its own.
        async with request.form(max_files=MOST_PHOTOS, max_part_size=sys.maxsize) as form:
            parts = form.multi_items()
            fields |= _fields((name, part) for name, part in parts if isinstance(part, str))
            files = [(part.filename, await part.read()) for _, part in parts if not isinstance(part, str)]
    elif body := await request.body():
        # `curl -d` calls everything a form, so the first character decides.
        if kind.startswith("application/json") or body[:100].lstrip().startswith((b"{", b"[")):
            given = _json(body, "The body")
            fields |= given if isinstance(given, dict) else {"features": given}
        else:
            files = [(None, body)]
    features, ids = fields.pop("features", fields.pop("X", None)), fields.pop("ids", None)
    new_class = fields.pop("new_class", None)
    if bool(files) == (features is not None):
        problem = "both photos and features" if files else "no photos and no features"
        raise InputError(f"The request has {problem}. {_HOW}")
    if strange := sorted(fields.keys() - Options.model_fields.keys()):
        known = list(Options.model_fields)
        raise InputError(f"There is no option {listing(strange, known)}. Choose from: {', '.join(known)}.")
    if isinstance(fields.get("only"), str):
        fields["only"] = [fields["only"]]
    if files:
        data = Dataset(ids=np.array([name or str(row) for row, (name, _) in enumerate(files)], object))
    else:
        data = _features(features, ids)
    return Question(
        data,
        [content for _, content in files],
        _checked(Options, fields),
        None if new_class is None else _checked(NewClass, _unpacked(new_class, "new_class")),
    )


def _fields(items: Iterable[tuple[str, str]]) -> dict[str, Any]:
    pairs = list(items)
    only = [value for name, value in pairs if name == "only"]
    return dict(pairs) | ({"only": only} if only else {})


def _json(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not valid JSON: {error}. {_HOW}") from error


def _unpacked(value: Any, name: str) -> Any:
    """A form or a query holds structured values as JSON text."""
    return _json(value, f"'{name}'") if isinstance(value, str) else value


def _features(rows: Any, ids: Any) -> Dataset:
    """One row or a list of rows, each a list of numbers or, for a model fitted on a table, an object."""
    rows = _unpacked(rows, "features")
    if not isinstance(rows, list | dict) or not rows:
        raise InputError(f"'features' must be a list with at least one row of numbers. {_HOW}")
    if isinstance(rows, dict) or not isinstance(rows[0], list | dict):
        rows = [rows]
    if len(rows) > MOST_ROWS:
        raise HTTPException(413, f"The request has {len(rows):,} rows. Send at most {MOST_ROWS:,} at a time.")
    columns = tuple(rows[0]) if isinstance(rows[0], dict) else ()
    if columns:
        if not all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows):
            raise InputError("Every row of 'features' must have the same columns.")
        rows = [[row[column] for column in columns] for row in rows]
    if ids is not None and not (isinstance(ids, list) and len(ids) == len(rows)):
        raise InputError(f"'ids' must be a list with one entry for each of the {len(rows)} rows.")
    if not all(isinstance(row, list) and set(map(type, row)) <= {int, float} for row in rows):
        raise InputError(f"The features must all be numbers. {_HOW}")
    try:
        X = check_features(rows)
    except OverflowError as error:
        raise InputError("The features hold a number that is too large.") from error
    names = np.array(list(map(str, ids or range(len(rows)))), object)
    return Dataset(X=X, ids=names, feature_names=columns, source="the request")


def _checked(schema: type[Schema], values: Any) -> Schema:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][:2])) or "new_class"
        raise InputError(f"'{where}' is not valid: {first['msg']}.") from error
