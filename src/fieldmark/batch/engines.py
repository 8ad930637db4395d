"""Where numbered pieces of work run: in this process, or on Ray Data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fieldmark.errors import InputError

# Made once in each process, then called with each number. Its results are JSON data.
WorkerMaker = Callable[[], Callable[[int], Any]]


@dataclass(frozen=True)
class Engine:
    """Where work runs.

    Attributes
    ----------
    name : "local" or "ray".
    address : a running Ray cluster to join. Without one, a private Ray starts on this machine.
    workers : how many Ray workers; by default as many as there are GPUs, or else cores, for.
    cpus, gpus : what each Ray worker gets. By default, one GPU each if the cluster has any.
    """

    name: str = "local"
    address: str | None = None
    workers: int | None = None
    cpus: int = 1
    gpus: float | None = None

    def __post_init__(self) -> None:
        if self.name not in ("local", "ray"):
            raise InputError(f"There is no engine '{self.name}'. Choose local or ray.")
        if self.name == "local" and (self.address or self.workers or self.gpus or self.cpus != 1):
            raise InputError("Workers, their cores and GPUs, and a Ray address need --engine ray.")

    @classmethod
    def of(cls, engine: "Engine | str") -> "Engine":
        return engine if isinstance(engine, Engine) else cls(engine)

    def run(self, make_worker: WorkerMaker, numbers: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """Each number with its result, in any order. On Ray, a number may be worked on more than once."""
        if not numbers:
            return
        if self.name == "local":
            work = make_worker()
            yield from ((number, work(number)) for number in numbers)
        else:
            from fieldmark.batch.ray_data import run_on_ray

            yield from run_on_ray(self, make_worker, numbers)
