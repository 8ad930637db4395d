"""Count the inputs that could not be read, and stop a run in which most cannot."""

from collections.abc import Sequence

from fieldmark.errors import InputError, warn

MAX_ERROR_RATE = 0.5
_STRETCH = 1000
# A handful of bad files is never a sign of a lost disk.
_FEWEST_TO_STOP = 20


class Failures:
    """The rate is judged over each thousand inputs, so that a disk that is lost late is noticed too."""

    def __init__(self, max_rate: float = MAX_ERROR_RATE) -> None:
        self.max_rate, self.rows, self.failed = max_rate, 0, 0
        self._recent_rows, self._recent_errors = 0, list[str]()

    def count(self, ids: Sequence[str], errors: Sequence[str | None]) -> None:
        found = [f"{id_}: {error}" for id_, error in zip(ids, errors, strict=True) if error is not None]
        self.rows += len(errors)
        self.failed += len(found)
        self._recent_rows += len(errors)
        self._recent_errors += found
        if self._recent_rows >= _STRETCH:
            self.judge()

    def judge(self) -> None:
        """Raise if too many have failed since the last judgement."""
        rows, errors = self._recent_rows, self._recent_errors
        self._recent_rows, self._recent_errors = 0, []
        # A short last stretch must not let a few bad files undo a long run.
        judge_rate(errors, max(rows, min(self.rows, _STRETCH)), self.max_rate)


def judge_rate(errors: Sequence[str], rows: int, max_rate: float) -> None:
    if len(errors) >= _FEWEST_TO_STOP and len(errors) > max_rate * rows:
        raise InputError(
            f"Stopped: {len(errors)} of the last {rows} inputs could not be read, such as {errors[-1]} "
            "Check that their disk is mounted. To carry on, `predict` and `embed` take --max-error-rate 1."
        )


def warn_of_failures(failed: int, rows: int) -> None:
    if failed:
        warn(f"{failed} of {rows} inputs could not be read. Their rows give the error.")
