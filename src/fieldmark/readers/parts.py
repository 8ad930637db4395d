"""A folder of Parquet parts, as large jobs write it, with its job file."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.dataset import Dataset, EncoderId
from fieldmark.errors import InputError
from fieldmark.readers.files import StrPath, reading

FORMAT_VERSION = 1
# Parquet readers pass over names that begin with an underscore.
JOB_FILE = "_job.json"
_REDO = "Delete it, and run its job again to finish it."


def part_path(folder: Path, index: int) -> Path:
    return folder / f"part-{index:06}.parquet"


def read_job(folder: StrPath) -> dict[str, Any] | None:
    path = Path(folder, JOB_FILE)
    if not path.is_file():
        return None
    with reading(path, "a job file", "Start the job again in an empty folder."):
        job = json.loads(path.read_bytes())
        if job["format"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer fieldmark. Upgrade to read it.")
        if not all(type(job[count]) is int and job[count] >= 0 for count in ("rows", "parts")):
            raise ValueError("its rows and parts are not counts")
        if job["kind"] != "answers" and not [EncoderId(**record) for record in job["encoders"]]:
            raise ValueError("it names no encoder")
    return job


def count_rows(part: Path) -> int:
    import pyarrow.parquet as pq

    with reading(part, "a part", _REDO):
        return pq.read_metadata(part).num_rows


def text_array(cells: Any) -> Any:
    """File names need not be valid Unicode; Parquet strings must."""
    import pyarrow as pa

    return pa.array([cell and cell.encode(errors="backslashreplace") for cell in cells], pa.string())


def rows_table(rows: Dataset) -> Any:
    """A `pyarrow.Table` of `id`, then `features` or `path`, and `error`."""
    import pyarrow as pa

    assert rows.ids is not None
    if rows.X is None:
        assert rows.paths is not None
        content = {"path": pa.array([os.fsencode(path) for path in rows.paths.tolist()], pa.binary())}
    else:
        values = pa.array(np.asarray(rows.X, np.float32).ravel())
        content = {"features": pa.FixedSizeListArray.from_arrays(values, rows.X.shape[1])}
    errors = [None] * len(rows) if rows.errors is None else rows.errors
    return pa.table({"id": text_array(rows.ids.tolist()), **content, "error": text_array(errors)})


def read_part(path: Path, encoders: Any = ()) -> Dataset:
    """The inverse of `rows_table`. `encoders` is the job file's record of them."""
    import pyarrow.parquet as pq

    with reading(path, "a part", _REDO), pq.ParquetFile(path) as file:
        table = file.read()
        shared: dict[str, Any] = {
            "ids": np.array(table["id"].to_pylist(), str),
            "errors": np.array(table["error"].to_pylist(), object),
            "source": path,
        }
        if "path" in table.column_names:
            return Dataset(
                paths=np.array([os.fsdecode(name) for name in table["path"].to_pylist()]), **shared
            )
        X = table["features"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
        return Dataset(X=X, encoders=tuple(EncoderId(**record) for record in encoders), **shared)
