"""A part keeps a stamp of each photo's size and time, so that a resumed job notices those that changed."""

import base64
import os
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fieldmark.readers.files import reading

_KEY, _TYPE, _ABSENT = b"fieldmark.stamps", "<u4", 0
_THREADS = 16  # A network disk answers slowly, but many questions at once.


def stamps_of(paths: Sequence[str | bytes]) -> np.ndarray:
    with ThreadPoolExecutor(_THREADS) as threads:
        shares = np.array_split(np.array(paths, object), _THREADS)
        return np.concatenate([*threads.map(lambda share: np.fromiter(map(_stamp, share), _TYPE), shares)])


def stamped(table: pa.Table, stamps: np.ndarray) -> pa.Table:
    return table.replace_schema_metadata({_KEY: base64.b64encode(stamps.tobytes())})


def is_outdated(part: Path, paths: Sequence[str | bytes]) -> bool:
    """Whether a photo has changed or appeared. One that has gone does not cost its row the answer."""
    now = stamps_of(paths)
    with reading(part, "a part", "Delete it, and run this again."):
        then = np.frombuffer(base64.b64decode(pq.read_metadata(part).metadata[_KEY]), _TYPE)
        return bool(((now != then) & (now != _ABSENT)).any())


def _stamp(path: str | bytes) -> int:
    try:
        status = os.stat(path)  # noqa: PTH116 (a path may be bytes)
    except (OSError, ValueError):
        return _ABSENT
    # Whole seconds, since copies and network disks may drop the rest.
    return zlib.crc32(b"%d %d" % (status.st_size, status.st_mtime))
