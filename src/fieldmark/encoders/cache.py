"""Vectors that were computed before, in one SQLite file that processes can share."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

import numpy as np

from fieldmark.cache_folder import cache_folder
from fieldmark.errors import warn

# Raise this whenever a change to decoding, views or text handling changes any vector.
_VERSION = 3


def cache_key(*parts: object) -> bytes:
    """A digest of everything that a vector depends on."""
    return hashlib.sha256(ascii((_VERSION, *parts)).encode()).digest()


def _seal(key: bytes, vector: bytes) -> bytes:
    """With a checksum before it, because SQLite does not notice a changed byte."""
    return zlib.crc32(key + vector).to_bytes(4) + vector


class Cache:
    """A cache only saves time, so a failure to read or write it never stops the work."""

    def __init__(self, enabled: bool = True) -> None:
        self.path = cache_folder() / "features.sqlite"
        self._reading = self._writing = enabled

    def get(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of those keys that have one."""
        if not self._reading:
            return {}
        try:
            with self._connection() as database:
                query = "SELECT key, vector FROM vectors WHERE key = ?"
                rows = [row for key in keys for row in database.execute(query, (key,))]
        except (sqlite3.Error, OSError):
            return {}  # `put` will meet the same problem, and report it.
        return {
            key: np.frombuffer(sealed[4:], "<f4") for key, sealed in rows if sealed == _seal(key, sealed[4:])
        }

    def put(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        if not (self._writing and vectors):
            return
        rows = [(key, _seal(key, vector.astype("<f4").tobytes())) for key, vector in vectors.items()]
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._connection() as database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        except (sqlite3.Error, OSError) as error:
            self._writing = False
            warn(
                f"Features are not being cached, because {self.path} cannot be written ({error}). "
                "Delete it, or set FIELDMARK_CACHE to another folder."
            )

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        # A connection for each use is cheap, and is safe across threads and forks.
        with closing(sqlite3.connect(self.path, timeout=20)) as database, database:
            yield database
