"""What a job has written, in numbers."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.answers import Answers
from fieldmark.errors import InputError
from fieldmark.readers.files import StrPath, reading
from fieldmark.readers.parts import read_job


@dataclass
class Totals:
    """`rows` is `done` plus `errors`. `review` and `unseen` count among the done, and are 0 for features."""

    rows: int = 0
    done: int = 0
    errors: int = 0
    review: int = 0
    unseen: int = 0

    @classmethod
    def of_parts(cls, parts: Iterable[Path]) -> "Totals":
        import pyarrow.parquet as pq

        totals = cls()
        for part in parts:
            with reading(part, "a part", "Delete it, and run its job again."), pq.ParquetFile(part) as file:
                table = file.read(["error", "review", "seen"])
                done = table["error"].is_null().to_numpy()
                totals._count_rows(done)
                if "seen" in table.column_names:
                    totals._count_answers(*(table[name].to_numpy()[done] for name in ("review", "seen")))
        return totals

    def count(self, answers: Answers) -> Answers:
        """Add a batch on its way to a file."""
        done = np.array([error is None for error in answers.errors], bool)
        self._count_rows(done)
        self._count_answers(answers.review[done], answers.seen[done])
        return answers

    def _count_rows(self, done: np.ndarray) -> None:
        self.rows += len(done)
        self.done += int(done.sum())
        self.errors = self.rows - self.done

    def _count_answers(self, review: np.ndarray, seen: np.ndarray) -> None:
        self.review += int(review.sum())
        self.unseen += len(seen) - int(seen.sum())

    def __str__(self) -> str:
        text = f"{self.rows} rows, of which {self.errors} are errors"
        if self.review or self.unseen:
            review, unseen = self.review / self.done, self.unseen / self.done
            text += f". Of the answers, {review:.1%} are for review and {unseen:.1%} name an unseen class"
        return text


def job_info(folder: StrPath) -> dict[str, Any]:
    """What a folder of parts was made with, its `Totals` so far, and how many rows are still `pending`."""
    if (job := read_job(folder)) is None:
        raise InputError(
            f"{folder} holds no job. Give a model file, or the folder of a job that writes parts."
        )
    totals = Totals.of_parts(Path(folder).glob("part-*.parquet"))
    return job | asdict(totals) | {"pending": job["rows"] - totals.rows}
