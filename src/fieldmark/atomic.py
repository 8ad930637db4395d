"""Write a file whole or not at all."""

import errno
import mimetypes
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fieldmark.errors import InputError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_writable(path: str | Path, *inputs: str | Path | None) -> Path:
    """Refuse an impossible output, or one that would replace an input, before any long work is done."""
    path = Path(path)
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "a device or a pipe"
        raise InputError(f"{path} is {what}. Give a file name to write to.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
    if path.exists() and any(map(path.samefile, filter(os.path.exists, filter(None, inputs)))):
        raise InputError(f"{path} is also an input, and would be lost. Write to another name.")
    # Photos are inputs too, although only their folder or their manifest was named.
    if inputs and path.exists() and (mimetypes.guess_type(path.name, False)[0] or "").startswith("image/"):
        raise InputError(f"{path} is a photo, and would be lost. Write to another name.")
    if not all(os.access(each, os.W_OK) for each in (path.resolve().parent, path) if each.exists()):
        raise PermissionError(f"Cannot write {path}: it or its folder is read-only. Write somewhere else.")
    return path


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` if the block succeeds."""
    path = check_writable(path).resolve()
    # With its own suffix, so that a search for `*.parquet` never finds half a file.
    scratch = path.with_name(f".{path.stem[:50]}.{secrets.token_hex(4)}.partial")
    try:
        with needing_room(path):
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            if path.exists():
                with suppress(OSError):  # Some disks have no permissions.
                    shutil.copymode(path, scratch)
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def needing_room(path: Path) -> Iterator[None]:
    """A full disk's own error names no file, or only a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM or not error.strerror:
            raise
        named = OSError(f"Cannot write {path}: {os.strerror(error.errno)}. Make room, and run this again.")
        named.errno = error.errno
        raise named from error
