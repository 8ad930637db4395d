"""Numbered pieces of work on Ray Data, which schedules them and replaces workers that die."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from fieldmark.errors import FieldmarkError, InputError, import_extra

if TYPE_CHECKING:
    from fieldmark.batch.engines import Engine, WorkerMaker

_LOOPBACK = ("127.", "localhost:", "[::1]:")


@contextmanager
def on_loopback() -> Iterator[Any]:
    """Yield `ray`, set up so that nodes started here listen on loopback and contact no other address."""
    # Ray reads these in its own processes too. Despite its name, the second holds on Linux.
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        patch.dict(os.environ, settings),
        patch.object(import_extra("ray._private.ray_constants", "ray"), "ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage reports off, this server asks cloud metadata addresses where it
        # is running. No option stops that, and Ray Data does not need it.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield import_extra("ray", "ray")


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address == "local":  # Ray's word for starting one of its own.
        address = None
    with ExitStack() as stack:
        # Ray's core reports, as an error, the harmless way in which Ray Data hands arguments to its actors.
        stack.enter_context(patch.dict(os.environ, {"RAY_BACKEND_LOG_LEVEL": "fatal", **os.environ}))
        if address is None or address.startswith(_LOOPBACK):
            stack.enter_context(on_loopback())
        ray = import_extra("ray", "ray")
        if not ray.is_initialized():
            own = {} if address else {"include_dashboard": False}
            try:
                ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **own)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise InputError(f"Cannot reach Ray at {address or 'this machine'}: {error}") from error
            stack.callback(ray.shutdown)
        yield ray


class _Actor:
    def __init__(self, make_worker: "WorkerMaker", hide_gpus: bool) -> None:
        if hide_gpus:  # Ray shows every GPU to a worker that it has given none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self.make_worker = make_worker
        self.work: Callable[[int], Any] | None = None

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        (number,) = batch["item"].tolist()
        try:
            self.work = self.work or self.make_worker()
            outcome = [number, self.work(number), None]
        except (FieldmarkError, OSError) as error:
            # Raised here, the message would reach the user inside Ray's tracebacks.
            outcome = [number, None, str(error)]
        return {"outcome": [json.dumps(outcome)]}


def run_on_ray(
    engine: "Engine", make_worker: "WorkerMaker", numbers: Sequence[int]
) -> Iterator[tuple[int, Any]]:
    with _connected(engine.address) as ray:
        data = import_extra("ray.data", "ray")
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        gpus, room = _room(engine, ray.cluster_resources())
        items = data.from_items(list(numbers), override_num_blocks=len(numbers))
        items.context.enable_progress_bars = False
        outcomes = items.map_batches(
            _Actor,
            fn_constructor_args=[make_worker, engine.gpus == 0],
            batch_size=1,
            num_cpus=engine.cpus,
            num_gpus=gpus,
            # A pool that may start small never waits for a cluster that others are using.
            compute=data.ActorPoolStrategy(min_size=1, initial_size=min(room, len(numbers)), max_size=room),
        )
        for row in outcomes.iter_rows():
            number, result, error = json.loads(row["outcome"])
            if error is not None:
                raise InputError(error)
            yield number, result


def _room(engine: "Engine", resources: dict[str, float]) -> tuple[float, int]:
    """The GPUs for each worker, and how many workers to run."""
    cpus, all_gpus = resources.get("CPU", 0), resources.get("GPU", 0)
    gpus = min(all_gpus, 1) if engine.gpus is None else engine.gpus
    fit = int(min(cpus / engine.cpus, all_gpus / gpus if gpus else cpus))
    if fit < (engine.workers or 1):
        raise InputError(
            f"Ray has {cpus:g} cores and {all_gpus:g} GPUs: room for {fit} workers "
            f"with {engine.cpus} cores and {gpus:g} GPUs each. Ask for less, or add nodes."
        )
    return gpus, engine.workers or fit
