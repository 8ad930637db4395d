"""Predictions as CSV, JSON lines or Parquet."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from fieldmark.answers import Answers, Prediction
from fieldmark.atomic import check_writable, replacing
from fieldmark.errors import InputError
from fieldmark.readers.parts import text_array
from fieldmark.readers.spreadsheet import write_rows


def check_output(path: str | Path) -> Path:
    if Path(path).suffix.lower() not in (".csv", ".jsonl", ".parquet"):
        raise InputError(
            f"Cannot tell what to write to {path}. End it in .csv, .jsonl or .parquet, or name a folder."
        )
    return check_writable(path)


def write_answers(batches: Iterable[Answers], path: str | Path, top: int) -> None:
    """Write each batch as it comes. The file appears only when it is whole."""
    suffix = check_output(path).suffix.lower()
    predictions = (prediction for batch in batches for prediction in batch)
    with replacing(path) as scratch:
        if suffix == ".parquet":
            _write_parquet(batches, scratch)
            return
        with scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if suffix == ".csv":
                write_csv(predictions, file, top)
            else:
                write_json_lines(predictions, file)


def write_json_lines(predictions: Iterable[Prediction], file: TextIO) -> None:
    file.writelines(json.dumps(prediction.as_dict()) + "\n" for prediction in predictions)
    file.flush()


def write_csv(predictions: Iterable[Prediction], file: TextIO, top: int) -> None:
    """One row per input; the runners-up are in `label_2`, `confidence_2` and so on."""

    def row(p: Prediction) -> list[Any]:
        runners_up: list[Any] = [cell for guess in p.top[1:] for cell in guess] or [None] * (2 * top - 2)
        flags = [None if flag is None else str(flag).lower() for flag in (p.seen, p.review)]
        return [p.id, p.label, p.confidence, *flags, *runners_up, p.error]

    runners_up = [f"{name}_{rank}" for rank in range(2, top + 1) for name in ("label", "confidence")]
    write_rows(file, [["id", "label", "confidence", "seen", "review", *runners_up, "error"]])
    write_rows(file, map(row, predictions))


def arrow_table(answers: Answers) -> Any:
    """The fields of `Prediction` as a `pyarrow.Table`, whose schema never varies."""
    import pyarrow as pa

    failed = np.array([error is not None for error in answers.errors], bool)
    labels, confidences = answers.labels.astype(str), answers.confidences
    guesses = pa.StructArray.from_arrays(
        [
            pa.array(labels[~failed].ravel(), pa.string()),
            pa.array(confidences[~failed].ravel(), pa.float64()),
        ],
        ["label", "confidence"],
    )

    return pa.table(
        {
            "id": text_array(answers.ids),
            "label": pa.array(labels[:, 0], pa.string(), mask=failed),
            "confidence": pa.array(confidences[:, 0], pa.float64(), mask=failed),
            "seen": pa.array(answers.seen, pa.bool_(), mask=failed),
            "review": pa.array(answers.review, pa.bool_()),
            "top": pa.ListArray.from_arrays(
                np.r_[0, np.cumsum(~failed * labels.shape[1])].astype(np.int32), guesses
            ),
            "error": text_array(answers.errors),
        }
    )


def _write_parquet(batches: Iterable[Answers], path: Path) -> None:
    import pyarrow.parquet as pq

    nothing = Answers([], np.empty((0, 1), str), np.empty((0, 1)), np.empty(0, bool), np.empty(0, bool), [])
    with pq.ParquetWriter(path, arrow_table(nothing).schema) as writer:
        for batch in batches:
            writer.write_table(arrow_table(batch))
