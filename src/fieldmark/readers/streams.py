"""Inputs read a piece at a time, so that memory does not grow with their number."""

import itertools
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.readers.data import read_inputs
from fieldmark.readers.features import encoder_fields, is_unicode
from fieldmark.readers.files import StrPath, reading
from fieldmark.readers.folders import find_photos, no_photos, photo_rows
from fieldmark.readers.parts import count_rows, part_path, read_job, read_part
from fieldmark.readers.row_tables import FEWEST_FEATURES_BESIDE_PATHS, LOCATING_WORDS, read_rows
from fieldmark.readers.xlsa17 import is_xlsa17
from fieldmark.tables.headers import PATH_WORDS, header_words
from fieldmark.tables.table import frame_table

_PIECE = 8192
# A smaller file is read whole, which puts up with untidy ones.
_LARGE_FILE = 16 * 2**20


@dataclass(frozen=True)
class Stream:
    """`pieces()` starts from the first row each time. `total` is the number of rows, where that is known."""

    pieces: Callable[[], Iterator[Dataset]]
    total: int | None

    @classmethod
    def of(cls, data: Dataset) -> "Stream":
        return cls(lambda: iter([data] if len(data) else []), len(data))


def stream_inputs(sources: Sequence[StrPath], *, encoding: str = "utf-8") -> Stream:
    """The rows of `read_inputs`, or those of a folder of embedded parts."""
    stream = None
    if all(os.path.isdir(source) and not is_xlsa17(Path(source)) for source in sources):  # noqa: PTH112
        folders = list(map(Path, sources))
        stream = _parts(folders[0]) if len(folders) == 1 and read_job(folders[0]) else _folders(folders)
    elif len(sources) == 1 and os.path.isfile(sources[0]):  # noqa: PTH113 (Path's raises on long names)
        path = Path(sources[0])
        if path.stat().st_size > _LARGE_FILE:
            with reading(path, "a list of inputs"):
                stream = _features(path) if path.suffix.lower() == ".npz" else _manifest(path, encoding)
    return stream or Stream.of(read_inputs(sources, encoding=encoding))


def _folders(folders: Sequence[Path]) -> Stream:
    def pieces() -> Iterator[Dataset]:
        for folder in folders:
            photos = find_photos(folder)
            while paths := list(itertools.islice(photos, _PIECE)):
                yield photo_rows(paths, folder)

    counts = [sum(1 for _ in find_photos(folder)) for folder in folders]
    if 0 in counts:
        raise no_photos(folders[counts.index(0)])
    return Stream(pieces, sum(counts))


def _parts(folder: Path) -> Stream:
    job = read_job(folder) or {}
    if job["kind"] != "features":
        raise InputError(f"{folder} holds answers. Give the photos, or features from `fieldmark embed`.")
    paths = list(itertools.takewhile(Path.is_file, map(partial(part_path, folder), range(job["parts"]))))
    if len(paths) != job["parts"] or sum(map(count_rows, paths)) != job["rows"]:
        raise InputError(f"The job in {folder} is unfinished. Run its `fieldmark embed` command again.")
    return Stream(lambda: (read_part(path, job["encoders"]) for path in paths), job["rows"])


def _manifest(path: Path, encoding: str) -> Stream | None:
    """For a Parquet, CSV or TSV file whose first row names a column of paths, and that holds no features."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    suffix, total = path.suffix.lower(), None
    open_csv = partial(
        pyarrow.csv.open_csv,
        path,
        pyarrow.csv.ReadOptions(encoding=encoding, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter="\t" if suffix == ".tsv" else ",", newlines_in_values=True),
    )
    if suffix == ".parquet":
        schema, total = pyarrow.parquet.read_schema(path), pyarrow.parquet.read_metadata(path).num_rows
    elif suffix in (".csv", ".tsv"):
        try:
            schema = open_csv().schema
        except (ValueError, LookupError):  # The reader of whole files copes, or says what is wrong.
            return None
    else:
        return None
    columns = [
        field.name
        for field in schema
        if header_words(field.name) in LOCATING_WORDS
        and not (field.type.num_fields or "binary" in str(field.type))
    ]
    numbers = sum(pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in schema.types)
    if set(PATH_WORDS).isdisjoint(map(header_words, columns)) or numbers >= FEWEST_FEATURES_BESIDE_PATHS:
        return None

    def pieces() -> Iterator[Dataset]:
        with reading(path, "a manifest"):
            if suffix == ".parquet":
                batches = pyarrow.parquet.ParquetFile(path, buffer_size=2**20).iter_batches(
                    _PIECE, columns=columns
                )
            else:
                batches = open_csv(
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(columns, pa.string()), include_columns=columns
                    ),
                )
            for batch in batches:
                frame = batch.cast(pa.schema(dict.fromkeys(batch.schema.names, pa.string()))).to_pandas()
                yield read_rows(frame_table(frame, str(path)), path.parent, labelled=False)

    return Stream(pieces, total)


def _features(path: Path) -> Stream | None:
    """For a features file whose `X` and `ids` are stored row after row."""
    with np.load(path, allow_pickle=False) as archive, zipfile.ZipFile(path) as members:
        if "X" not in archive or "feature_names" in archive or {"id", "paths"} & set(archive):
            return None
        origin = encoder_fields(archive, path)
        layouts = {name: _layout(members.open(f"{name}.npy")) for name in ("X", "ids") if name in archive}
    shape = layouts["X"][0]
    expected = {"X": ("f", shape[:2] if len(shape) > 1 else None), "ids": ("Uiu", shape[:1])}
    for name, (found, by_column, dtype) in layouts.items():
        if by_column or dtype.kind not in expected[name][0] or found != expected[name][1] or shape[0] < 1:
            return None

    def pieces() -> Iterator[Dataset]:
        with reading(path, "a features file"), zipfile.ZipFile(path) as members:
            ids = _rows(members, "ids") if "ids" in layouts else itertools.repeat(None)
            for X, names in zip(_rows(members, "X"), ids, strict=False):
                yield Dataset(X=X, ids=None if names is None else names.astype(str), source=path, **origin)

    return Stream(pieces, shape[0])


def _layout(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    version = np.lib.format.read_magic(file)
    read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    return read(file)


def _rows(members: zipfile.ZipFile, name: str) -> Iterator[np.ndarray]:
    with members.open(f"{name}.npy") as file:
        shape, _, dtype = _layout(file)
        for start in range(0, shape[0], _PIECE):
            piece = (min(_PIECE, shape[0] - start), *shape[1:])
            rows = np.frombuffer(file.read(math.prod(piece) * dtype.itemsize), dtype)
            if not 0 < rows.size == math.prod(piece) or not is_unicode(rows):
                raise ValueError(f"its array {name} is damaged")
            yield rows.reshape(piece)
