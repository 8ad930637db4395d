"""The options that say where a command's work runs."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from fieldmark.batch.engines import Engine


def _engine(
    *,
    engine: Annotated[str, Option(metavar="NAME", help="local, or ray to spread the work.")] = "local",
    ray_address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="A Ray cluster to join, in place of a local one.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="How many Ray workers. [default: as many as fit]")
    ] = None,
    cpus_per_worker: Annotated[int, Option(min=1, help="Cores for each Ray worker.")] = 1,
    gpus_per_worker: Annotated[
        float | None, Option(min=0, help="GPUs for each Ray worker. [default: 1 if there are any]")
    ] = None,
) -> Engine:
    return Engine(engine, ray_address, workers, cpus_per_worker, gpus_per_worker)


def with_engine(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options above, and pass them to it as its keyword `engine`."""
    options, own = inspect.signature(_engine).parameters, inspect.signature(command).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        engine = _engine(**{name: given.pop(name) for name in options})
        command(**given, engine=engine)

    # Typer reads both of these.
    run.__signature__ = inspect.Signature([*{**own, **options}.values()])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | _engine.__annotations__
    return run
