"""A job that writes one Parquet part for each slice of its inputs, and resumes where it was killed.

A part appears whole or not at all, and always holds the same inputs, so doing one twice is harmless.
"""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fieldmark.atomic import needing_room, replacing
from fieldmark.batch.engines import Engine
from fieldmark.batch.shards import Shard
from fieldmark.batch.stamps import is_outdated, stamped, stamps_of
from fieldmark.batch.totals import Totals
from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.failures import Failures, warn_of_failures
from fieldmark.progress import show_progress, track
from fieldmark.readers.parts import FORMAT_VERSION, JOB_FILE, part_path, read_job, read_part, rows_table
from fieldmark.readers.streams import Stream

log = logging.getLogger("fieldmark")

# Made once in each worker; turns a slice of the inputs into its part, with `id` and `error` columns.
Converter = Callable[[], Callable[[Dataset], pa.Table]]
# Above this many inputs, parts are larger and the feature cache is not filled.
LARGE_JOB = 100_000
# Ray retries without end, even a part that kills every worker that takes it.
_MOST_TRIES = 6
_CHANGES = {
    "kind": "another command",
    "model": "another model",
    "encoders": "another encoder",
    "options": "other options",
    "precision": "another precision",
    "inputs": "other inputs",
}


def write_parts(
    folder: Path,
    stream: Stream,
    identity: dict[str, Any],
    converter: Callable[[bool], Converter],
    *,
    engine: Engine,
    shard: Shard,
    max_error_rate: float,
) -> Totals:
    """Run or resume a shard of a job. `identity` is all, apart from the inputs, that its parts depend on.

    `converter` is told whether to use the feature cache.
    """
    rows, digest = _survey(stream)
    size = 4096 if rows > LARGE_JOB else 256
    n_parts = -(-rows // size)
    job = {"format": FORMAT_VERSION, **identity, "inputs": digest, "rows": rows, "parts": n_parts}
    sizes = {index: min(size, rows - index * size) for index in shard.among(n_parts)}
    expected = sum(sizes.values())
    # The cache is an SQLite file, which several machines cannot safely share.
    cache = rows <= LARGE_JOB and shard.count == 1 and engine.address is None
    worker = partial(_Worker, folder.absolute(), Path.cwd(), converter(cache), max_error_rate)

    _check_free(folder, job)
    folder.mkdir(parents=True, exist_ok=True)
    with shard.claim(folder, partial(_record, folder, job)):
        slices = ((index, table) for index, table in enumerate(_slices(stream, size, rows)) if index in sizes)
        pending = _hand_out(folder, slices)
        if len(pending) < len(sizes):
            log.info(f"{len(sizes) - len(pending)} of {len(sizes)} parts are in {folder} already.")
        done = expected - sum(sizes[index] for index in pending)
        try:
            with track("Writing parts", expected, unit="input", done=done) as advance:
                for index, _ in engine.run(worker, pending):
                    advance(sizes[index])
        except InputError:
            _drop_cut_parts(folder, pending)
            raise
        _remove_scratch(folder, {part_path(folder, index).stem for index in sizes})
    totals = Totals.of_parts(part_path(folder, index) for index in sizes)
    if totals.rows != expected:
        raise InputError(
            f"The parts in {folder} hold {totals.rows} rows, not {expected}. Use an empty folder."
        )
    warn_of_failures(totals.errors, totals.rows)
    return totals


class _Worker:
    """Paths count from `home`, since workers on other machines have other working folders."""

    def __init__(self, folder: Path, home: Path, converter: Converter, max_error_rate: float) -> None:
        self.folder, self.home, self.convert, self.max_error_rate = folder, home, converter(), max_error_rate

    def __call__(self, index: int) -> None:
        with needing_room(self.folder), _scratch(self.folder, index, "tries").open("ab") as tries:
            tries.write(b".")
            if tries.tell() > _MOST_TRIES:
                raise InputError(
                    f"{_MOST_TRIES} workers died while making {part_path(self.folder, index)}, "
                    "perhaps for lack of memory. Run this again with fewer --workers."
                )
        rows = read_part(_scratch(self.folder, index, "inputs"))
        paths = [] if rows.paths is None else [os.fspath(self.home / path) for path in rows.paths.tolist()]
        stamps = stamps_of(paths)
        with show_progress(False):
            table = self.convert(replace(rows, paths=np.array(paths)) if paths else rows)
        failures = Failures(self.max_error_rate)
        failures.count(table["id"].to_pylist(), table["error"].to_pylist())
        failures.judge()
        with replacing(part_path(self.folder, index)) as scratch:
            pq.write_table(stamped(table, stamps), scratch)


def _survey(stream: Stream) -> tuple[int, str]:
    """The number of inputs, and a digest of their ids, paths and features."""
    rows, digest = 0, hashlib.sha256()
    for piece in stream.pieces():
        rows += len(piece)
        assert piece.ids is not None
        if piece.paths is not None and piece.paths.dtype.kind != "U":
            raise InputError("Parts are made from files. Save these photos first, or use `predict`.")
        digest.update(ascii([piece.ids.tolist(), piece.paths is None or piece.paths.tolist()]).encode())
        digest.update(b"" if piece.X is None else np.ascontiguousarray(piece.X).data)
    return rows, digest.hexdigest()


def _check_free(folder: Path, job: dict[str, Any]) -> None:
    """Refuse a folder that holds anything but this job."""
    # Listed first, since another shard may write the job file at any moment.
    used = folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*")))
    if (earlier := read_job(folder)) is None:
        if used:
            raise InputError(f"{folder} holds other files. Give a new or empty folder for the parts.")
        return
    job = json.loads(json.dumps(job))
    shared = earlier.keys() & job.keys()
    if changed := [words for key, words in _CHANGES.items() if key in shared and earlier[key] != job[key]]:
        raise InputError(
            f"Cannot resume in {folder}: its parts were made with {' and '.join(changed)}, "
            f"as its {JOB_FILE} shows. Write to a new folder, or delete this one."
        )


def _record(folder: Path, job: dict[str, Any]) -> None:
    _check_free(folder, job)  # Another job may have started here since the first look.
    if read_job(folder) is None:
        with replacing(folder / JOB_FILE) as scratch:
            scratch.write_text(json.dumps(job, indent=1), encoding="utf-8")


def _slices(stream: Stream, size: int, rows: int) -> Iterator[pa.Table]:
    left, found = None, 0
    for piece in stream.pieces():
        found += len(piece)
        left = rows_table(piece) if left is None else pa.concat_tables([left, rows_table(piece)])
        while len(left) >= size:
            yield left.slice(0, size)
            left = left.slice(size)
    if found != rows:
        raise InputError("The inputs changed while they were being listed. Wait until they are complete.")
    if left is not None and len(left):
        yield left


def _hand_out(folder: Path, slices: Iterator[tuple[int, pa.Table]]) -> list[int]:
    """The parts to make. Their inputs are left in files, so that no worker walks the folder or manifest."""
    pending = []
    for index, table in slices:
        part = part_path(folder, index)
        paths = table["path"].to_pylist() if "path" in table.column_names else []
        if not part.exists() or is_outdated(part, paths):
            pending.append(index)
            with needing_room(folder):
                pq.write_table(table, _scratch(folder, index, "inputs"))
            _scratch(folder, index, "tries").unlink(missing_ok=True)
    return pending


def _scratch(folder: Path, index: int, kind: str) -> Path:
    return folder / f".{part_path(folder, index).stem}.{kind}"


def _drop_cut_parts(folder: Path, indexes: list[int]) -> None:
    """A disk is lost in the middle of some part, whose later rows deserve another try."""
    for part in filter(Path.exists, (part_path(folder, index) for index in indexes)):
        if pq.read_table(part, columns=["error"])["error"][-1].is_valid:
            part.unlink()


def _remove_scratch(folder: Path, stems: set[str]) -> None:
    """That includes parts that a kill left half written. Other shards may be using theirs."""
    for scratch in list(folder.glob(".part-*")):
        if scratch.name.split(".")[1] in stems:
            scratch.unlink(missing_ok=True)
