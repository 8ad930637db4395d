"""Where a manifest's photos are, whichever system wrote it."""

# ruff: noqa: PTH110, PTH111, PTH117, PTH118 - os.path has ten times the speed of Path, and does not raise on long names.

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fieldmark.errors import InputError
from fieldmark.readers.folders import is_photo


def locate_photos(files: list[str], folders: Sequence[list[str]], home: Path) -> tuple[list[str], np.ndarray]:
    """Each photo's path as the manifest has it, and as it opens from the working folder.

    `folders` are the columns that may hold each file's folder, and `home` is the manifest's own.
    The reading that finds a photo is taken: `folder` may be just a note, and `path` the whole path.
    """
    readings = [*in_folders(files, folders), *folders]
    if re.match(r"(?:https?|s3|gs)://", link := readings[0][0]):
        raise InputError(f"The manifest lists links such as {link}. Download the photos, and list the files.")
    bases = ["" if home == Path() else str(home), ""]
    step = len(files) // 20 + 1
    found = (
        (written, base)
        for written in readings
        for base in bases
        if any(map(os.path.isfile, (_under(base, path) for path in written[::step])))
    )
    written, base = next(found, (readings[0], bases[0]))
    return written, np.array([_under(base, path) for path in written])


def in_folders(files: list[str], folders: Sequence[list[str]]) -> list[list[str]]:
    """The files joined to each column of folders in turn, and then as they are."""
    return [*(list(map(_joined, folder, files)) for folder in folders), files]


def _joined(folder: str, file: str) -> str:
    if not folder or os.path.isabs(file) or file.startswith((f"{folder}/", f"{folder}\\")):
        return file
    return file if is_photo(folder) else folder.rstrip("/\\") + "/" + file


def _under(base: str, path: str) -> str:
    joined = os.path.join(base, os.path.expanduser(path))
    if (path.isascii() and "\\" not in path) or os.path.exists(joined):
        return joined
    slashed = path.replace("\\", "/")
    forms = [os.path.join(base, form) for form in (slashed, unicodedata.normalize("NFD", slashed))]
    return next(filter(os.path.exists, forms), forms[0])
