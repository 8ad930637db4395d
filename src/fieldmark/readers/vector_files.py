"""word2vec, GloVe and fastText files, which are streamed and never held whole."""

import itertools
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fieldmark.errors import InputError
from fieldmark.progress import track
from fieldmark.readers.files import open_bytes, reading

_FASTTEXT_MODEL = b"\xba\x16\x4f\x2f"
_LONGEST_LINE = 2**20

Entries = Iterator[tuple[bytes, np.ndarray | None]]


def read_vectors(path: Path, wanted: set[str]) -> dict[str, np.ndarray]:
    """The vectors of those `wanted` tokens that the file has."""
    keys = {token.encode(errors="replace") for token in wanted}
    vectors: dict[str, np.ndarray] = {}
    with reading(path, "word vectors", "Download, unpack or save it again."), open_bytes(path) as file:
        count, entries = _entries(file, keys, path)
        seen = 0
        with track("Reading word vectors", count, unit="word") as advance:
            for seen, (token, vector) in enumerate(entries, 1):
                if vector is not None and vector.any():
                    if not np.isfinite(vector).all():
                        raise ValueError(f"the vector of '{token.decode()}' is not finite")
                    vectors.setdefault(token.decode(), vector)
                if not seen % 2**14:
                    advance(2**14)
        if count is not None and seen < count:
            raise ValueError(f"it ends after {seen:,} of its {count:,} words")
    return vectors


def _entries(file: BinaryIO, keys: set[bytes], path: Path) -> tuple[int | None, Entries]:
    lines = iter(partial(file.readline, _LONGEST_LINE), b"")
    first = next(lines, b"").removeprefix(b"\xef\xbb\xbf")
    if first.startswith(_FASTTEXT_MODEL):
        raise InputError(f"{path} is a whole fastText model. Use the .vec file that is published beside it.")
    if first.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a zip archive. Unpack it, and give one of the files inside.")
    if b"\r" in first.strip():
        raise ValueError("its lines end in CR alone, where LF or CR LF is needed")
    if not (header := re.fullmatch(rb"\s*(\d+)\s+(\d+)\s*", first)):
        width = len(list(itertools.takewhile(_is_float, first.split()[:0:-1])))
        if not width:
            raise ValueError("its first line is neither a count and a width, nor a word and its numbers")
        return None, _text_entries(itertools.chain([first], lines), keys, width)
    count, width = map(int, header.groups())
    start = file.tell()
    fields = file.readline(_LONGEST_LINE).split()
    file.seek(start)
    is_text = (
        len(fields) > 1
        and all(map(_is_float, fields[-min(width, len(fields) - 1) :]))
        and len(fields) > width / 2
    )
    return count, _text_entries(lines, keys, width) if is_text else _binary_entries(file, keys, width, count)


def _text_entries(lines: Iterator[bytes], keys: set[bytes], width: int) -> Entries:
    last = b""
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        last = line
        token = line.lstrip()[:200].split(None, 1)[0]
        # Some tokens hold spaces, so the vector is counted from the end.
        fields = line.rsplit(None, width) if token in keys else ()
        if 0 < len(fields) <= width:
            raise ValueError(f"entry {number:,} has {len(fields) - 1} numbers instead of {width}")
        yield token, np.array(fields[1:], dtype=np.float32) if fields and fields[0].strip() == token else None
    if len(last.split()) < width:
        raise ValueError("its last line is cut short")


def _binary_entries(file: BinaryIO, keys: set[bytes], width: int, count: int) -> Entries:
    buffer, start = b"", 0
    for _ in range(count):
        while (space := buffer.find(b" ", start)) < 0 or len(buffer) < space + 1 + 4 * width:
            more = file.read(2**20)
            if not more or len(buffer) - start > _LONGEST_LINE:
                return
            buffer, start = buffer[start:] + more, 0
        token, start = buffer[start:space].lstrip(b"\n"), space + 1 + 4 * width
        yield token, np.frombuffer(buffer, "<f4", width, space + 1).copy() if token in keys else None


def _is_float(field: bytes) -> bool:
    return re.fullmatch(rb"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)", field, re.IGNORECASE) is not None
