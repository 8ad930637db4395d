"""A class table for the user to fill in."""

import io
from pathlib import Path
from typing import Any

from fieldmark.atomic import replacing
from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.names import name_key
from fieldmark.readers import read_data
from fieldmark.readers.files import StrPath
from fieldmark.readers.spreadsheet import write_rows

_TEMPLATE_COLUMNS = ("class", "description", "trait 1", "trait 2", "trait 3")


def template(photos: Any, out: StrPath | None = None, *, encoding: str = "utf-8") -> str:
    """A starter class table as CSV, with a row for each class of some data. `out` must be a new file."""
    if out is not None and Path(out).exists():
        raise InputError(f"{out} exists already, and may hold your work. Choose another name.")
    if out is not None and Path(out).suffix.lower() != ".csv":
        raise InputError(
            f"The starter table is CSV, which any spreadsheet opens. End the name {out} in .csv."
        )
    data = photos if isinstance(photos, Dataset) else read_data(photos, encoding=encoding)
    if data.y is None:
        raise InputError(f"{data.source} names no classes. Put the photos in one sub-folder per class.")
    names = sorted(set(map(str, data.y.tolist())), key=lambda name: (name_key(name), name))
    text = io.StringIO(newline="")
    write_rows(text, [_TEMPLATE_COLUMNS, *([name] + [""] * (len(_TEMPLATE_COLUMNS) - 1) for name in names)])
    table = text.getvalue()
    if out is not None:
        with replacing(Path(out)) as scratch:
            # Without a byte order mark, Excel garbles accents.
            scratch.write_bytes(table.encode("ascii" if table.isascii() else "utf-8-sig", "replace"))
    return table.replace("\r\n", "\n")
