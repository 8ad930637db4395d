"""`predict` and `embed` for any number of inputs, straight to disk."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.atomic import check_writable
from fieldmark.batch.engines import Engine
from fieldmark.batch.shards import Shard
from fieldmark.batch.totals import Totals
from fieldmark.dataset import Dataset, EncoderId
from fieldmark.encoders import Encoder
from fieldmark.errors import InputError
from fieldmark.failures import MAX_ERROR_RATE, Failures
from fieldmark.inputs import open_stream, photo_batches
from fieldmark.loading import EncoderNames, load_encoders
from fieldmark.outputs import arrow_table, check_output, write_answers
from fieldmark.readers import read_names
from fieldmark.readers.files import StrPath
from fieldmark.readers.parts import rows_table
from fieldmark.readers.streams import Stream
from fieldmark.recognizer import Recognizer


def wants_parts(out: StrPath | None, engine: Engine, shard: str | None) -> bool:
    """Whether `out` is a folder of parts rather than one file."""
    spread = engine.name == "ray" or shard is not None
    if out is not None:
        path = Path(out)
        names_a_folder = not path.suffix or (spread and path.suffix.lower() == ".parquet")
        if path.is_dir() or (names_a_folder and not path.is_file()):
            return True
    if spread:
        raise InputError("Shards and Ray's workers write Parquet parts. Give a folder as --out.")
    return False


def predict_to(
    model: Recognizer,
    inputs: Any,
    out: StrPath,
    *,
    engine: Engine | str = "local",
    shard: str | None = None,
    max_error_rate: float = MAX_ERROR_RATE,
    encoding: str = "utf-8",
    **request: Any,
) -> Totals:
    """Write `model.predict(inputs, **request)` to a .csv, .jsonl or .parquet file, or to a folder of parts.

    A job that writes to a folder resumes when it is run again. With a `shard` such as "2/8", it makes and
    counts only that share of the parts.
    """
    engine, out = Engine.of(engine), Path(out)
    named = [*_paths_in(inputs), *_paths_in(request.get("only"))]
    if request.get("only") is not None:
        request["only"] = read_names(request["only"], known=model.classes.names, encoding=encoding)
    answerer = model.answerer(**request)
    if not wants_parts(out, engine, shard):
        check_writable(check_output(out), *named)
        batches = model.answer(inputs, answerer, encoding=encoding, failures=Failures(max_error_rate))
        totals = Totals()
        write_answers(map(totals.count, batches), out, answerer.top)
        return totals

    from fieldmark.batch.parts import write_parts

    stream = open_stream(inputs, encoding)

    def pieces() -> Iterator[Dataset]:
        for piece in stream.pieces():
            if piece.X is None:
                model.photo_encoders()
            yield piece if piece.X is None else replace(piece, X=model.features_of(piece))

    checksum = model.checksum()
    identity = {
        "kind": "answers",
        "model": checksum,
        "options": answerer.request,
        "precision": model.precision,
    }
    return write_parts(
        out,
        Stream(pieces, stream.total),
        identity,
        lambda cache: partial(_answering, replace(model, cache=cache and model.cache), checksum, request),
        engine=engine,
        shard=Shard.of(shard),
        max_error_rate=max_error_rate,
    )


def embed_to(
    photos: Any,
    out: StrPath,
    *,
    encoder: EncoderNames = None,
    engine: Engine | str = "local",
    shard: str | None = None,
    max_error_rate: float = MAX_ERROR_RATE,
    encoding: str = "utf-8",
    device: str = "auto",
    precision: str = "auto",
) -> Totals:
    """Write the features of photos to a folder of parts, which `predict` can score again and again."""
    from fieldmark.batch.parts import write_parts

    stream = open_stream(photos, encoding)
    if any(piece.X is not None for piece in itertools.islice(stream.pieces(), 1)):
        raise InputError("These inputs are features already. Give a folder of photos, or a manifest.")
    known = [each.id for each in load_encoders(encoder, device, precision)]
    identity = {"kind": "features", "encoders": [*map(asdict, known)], "precision": precision}
    return write_parts(
        Path(out),
        stream,
        identity,
        lambda cache: partial(_embedding, known, device=device, precision=precision, cache=cache),
        engine=Engine.of(engine),
        shard=Shard.of(shard),
        max_error_rate=max_error_rate,
    )


def _paths_in(given: Any) -> list[Any]:
    items = given if isinstance(given, list | tuple) else [given]
    return [item for item in items if isinstance(item, str | Path)]


def _answering(model: Recognizer, checksum: str, request: dict[str, Any]) -> Callable[[Dataset], Any]:
    import pyarrow as pa

    answerer = model.answerer(**request)

    def convert(rows: Dataset) -> Any:
        table = pa.concat_tables(arrow_table(answerer(batch)) for batch in model.batches(rows))
        return table.append_column("model", pa.repeat(checksum, len(table)).dictionary_encode())

    return convert


def _embedding(known: list[EncoderId], **options: Any) -> Callable[[Dataset], Any]:
    encoders = [Encoder(each, **options) for each in known]

    def convert(rows: Dataset) -> Any:
        batches = list(photo_batches([rows], encoders, len(rows)))
        errors = np.array([error for batch in batches for error in batch.errors], object)
        return rows_table(replace(rows, X=np.vstack([batch.X for batch in batches]), errors=errors))

    return convert
