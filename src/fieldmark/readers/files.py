"""Paths, and the messages for files that cannot be read."""

import gzip
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fieldmark.errors import FieldmarkError, InputError
from fieldmark.tables.limits import MOST_BYTES, check_size

StrPath = str | os.PathLike[str]


def existing(source: StrPath) -> Path:
    path = Path(source)
    if not os.fspath(source) or not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on long names
        raise InputError(f"There is no file or folder named '{source}'. Check the path.")
    return path


@contextmanager
def reading(path: StrPath, kind: str, fix: str = "Save or copy it again.") -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into one message."""
    try:
        _refuse_failed_download(Path(path))
        yield
    except FieldmarkError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    # Parsers of damaged files raise anything from IndexError to zlib.error.
    except Exception as error:
        raise InputError(f"Cannot read {path} as {kind}: {error}. {fix}") from error


def _refuse_failed_download(path: Path) -> None:
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(256)
    if not start:
        raise ValueError("it is empty")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise ValueError("it is a web page, as a failed download leaves")
    if start.startswith(b"version https://git-lfs"):
        raise ValueError("it is only a Git LFS pointer to the real file")


def open_bytes(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def text_lines(path: Path, encoding: str, longest: int = MOST_BYTES) -> Iterator[str]:
    try:
        with open_bytes(path) as content, io.TextIOWrapper(content, encoding) as file:
            for number, line in enumerate(iter(partial(file.readline, longest), ""), 1):
                if len(line) == longest:
                    raise InputError(f"Line {number} of {path} is past the limit of {longest:,} characters.")
                yield line.removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding with --encoding, such as "
            "cp1252 for Excel's plain CSV or utf-16 for its Unicode text."
        ) from error


def check_extent(path: Path, separator: str) -> None:
    """Refuse a text file of too many cells, without keeping any."""
    cells = 0
    with open_bytes(path) as file:
        while chunk := file.read(2**20):
            cells += chunk.count(separator.encode()) + chunk.count(b"\n")
            check_size(path, cells=cells, unpacked=file.tell())
