"""Which parts of a job are this run's, and the locks that keep runs in one folder apart."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock

from fieldmark.errors import InputError

_SECONDS_TO_ENTER = 120


@dataclass(frozen=True)
class Shard:
    """Every `count`th part, from number `index` on."""

    index: int = 0
    count: int = 1

    @classmethod
    def of(cls, text: str | None) -> "Shard":
        if text is None:
            return cls()
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(text))
        if not match or int(match[1]) >= int(match[2]):
            raise InputError(f"There is no shard '{text}'. Count from 0: eight shards are 0/8 to 7/8.")
        return cls(int(match[1]), int(match[2]))

    def among(self, n_parts: int) -> range:
        return range(self.index, n_parts, self.count)

    @contextmanager
    def claim(self, folder: Path, prepare: Callable[[], None]) -> Iterator[None]:
        """Keep out every run that could want the same parts. Runs call `prepare` one at a time."""
        split = f"-of-{self.count}.lock"
        with ExitStack() as held:
            with _locked(folder / ".lock", _SECONDS_TO_ENTER):
                prepare()
                for other in folder.glob(".*-of-*.lock"):
                    if not other.name.endswith(split):
                        with _locked(other):
                            pass
                held.enter_context(_locked(folder / f".{self.index}{split}"))
            yield


@contextmanager
def _locked(path: Path, seconds: float = 0) -> Iterator[None]:
    """A lock ends with its process."""
    lock = filelock.FileLock(path)
    try:
        with suppress(NotImplementedError):  # Some network disks have no locks.
            lock.acquire(seconds)
    except filelock.Timeout as error:
        raise InputError(
            f"Another run is writing the same parts to {path.parent}. "
            f"Wait for it, or, if none is, delete {path}."
        ) from error
    try:
        yield
    finally:
        lock.release()
