"""The gradient loop. A method supplies steps; precision, progress, divergence and checkpoints are here."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from fieldmark.errors import DivergenceError
from fieldmark.progress import track
from fieldmark.training.checkpoints import Checkpoints
from fieldmark.training.descent import Descent
from fieldmark.training.layers import Linear
from fieldmark.training.run import Run
from fieldmark.training.step import Step

# Casting costs more than it saves in a layer with fewer weights than this.
_FEWEST_WEIGHTS_TO_CAST = 2**15
# Reading a loss makes the host wait for a GPU.
_ITERATIONS_BETWEEN_READINGS = 50
_WARM_UP_ITERATIONS = 3

Readings = dict[tuple[Step, str], Tensor]


def train(
    run: Run,
    networks: nn.Module,
    steps: Sequence[Step],
    iterations: int,
    *,
    label: str = "Training",
    replayable: bool = False,
) -> None:
    """Train for a fixed number of iterations; see `train_in_stages`."""
    for _ in train_in_stages(run, networks, steps, [iterations], label=label, replayable=replayable):
        pass


def train_in_stages(
    run: Run,
    networks: nn.Module,
    steps: Sequence[Step],
    stops: Sequence[int],
    *,
    label: str = "Training",
    replayable: bool = False,
) -> Iterator[int]:
    """Take the steps in turn, over and over, and pause after each of the rising iteration counts in `stops`.

    At a pause the networks are in evaluation mode and float32. Draw nothing from `run` then, and a later
    stage ends as it would have without the pause. Whatever changes during training must be a parameter or
    a buffer of `networks`, so that a checkpoint holds it.

    `replayable` promises that every iteration launches the same work and reads nothing back from the device,
    so that a GPU may record one iteration as a CUDA graph and replay it.
    """
    descents = [Descent(step) for step in steps if step.repeats and step.parameters]
    moving = [values for descent in descents for values in descent.parameters]
    state = {id(values): values for values in (*networks.parameters(), *networks.buffers(), *moving)}
    checkpoints = Checkpoints(run, [*state.values(), *(values for d in descents for values in d.state())])
    on_cpu = run.device.type == "cpu"
    run.iteration = 0

    def iterate() -> Readings:
        readings: Readings = {}
        for descent in descents:
            if descent.step.prepare:
                descent.step.prepare()
            for _ in range(descent.step.repeats):
                readings |= {
                    (descent.step, name): loss for name, loss in descent.descend(run.iteration).items()
                }
        return readings

    with track(label, max(stops), unit="iteration") as advance:
        for stage, stop in enumerate(stops):
            if stage:
                _swap_averages(descents)
            before = run.iteration
            checkpoints.resume(stop)
            advance(run.iteration - before)
            with _training(run, networks, state.values()):
                replay = replayable and run.device.type == "cuda" and not any(step.schedule for step in steps)
                iterations = _replayed(run, iterate) if replay else iter(iterate, None)
                while run.iteration < stop:
                    readings = next(iterations)
                    run.iteration += 1
                    read = on_cpu or run.iteration % _ITERATIONS_BETWEEN_READINGS == 0
                    advance(1, **(_figures(readings, label, run) if read else {}))
                    save = checkpoints.is_due(stop)
                    if save or run.iteration == stop:
                        _figures(readings, label, run)
                        _require_finite_weights(descents, label, run)
                    if save:
                        checkpoints.save(stop)
            _swap_averages(descents)
            yield stop


def _swap_averages(descents: Sequence[Descent]) -> None:
    for descent in descents:
        descent.swap_averages()


@contextmanager
def _training(run: Run, networks: nn.Module, state: Iterable[Tensor]) -> Iterator[None]:
    """Training mode, with a bfloat16 working copy of each large matrix if the run wants that."""
    asking = [values for values in state if values.requires_grad]
    large = [
        layer.weight
        for layer in networks.modules()
        if run.bfloat16 and isinstance(layer, Linear) and layer.weight.numel() >= _FEWEST_WEIGHTS_TO_CAST
    ]
    for values in asking:
        values.requires_grad_(False)
    for weight in large:
        vars(weight)["working"] = weight.detach().bfloat16()
    networks.train()
    try:
        yield
    finally:
        networks.eval()
        for weight in large:
            vars(weight).pop("working", None)
        for values in asking:
            values.requires_grad_(True)


def _replayed(run: Run, iterate: Callable[[], Readings]) -> Iterator[Readings]:
    """Iterations on a GPU: a few as usual, which lets libraries set up, and then replays of a recording."""
    side = torch.cuda.Stream(run.device)
    for _ in range(_WARM_UP_ITERATIONS):
        side.wait_stream(torch.cuda.current_stream(run.device))
        with torch.cuda.stream(side):
            readings = iterate()
        torch.cuda.current_stream(run.device).wait_stream(side)
        yield readings
    with torch.cuda.device(run.device):
        graph = torch.cuda.CUDAGraph()
        # Later releases find the generator themselves. Earlier ones keep its state on the current device.
        if torch.__version__ < "2.14":
            graph.register_generator_state(run.generator)
        with torch.cuda.graph(graph, stream=side):
            readings = iterate()
    while True:
        graph.replay()
        yield readings


def _figures(readings: Readings, label: str, run: Run) -> dict[str, float]:
    figures = {}
    for (step, name), loss in readings.items():
        figures[name] = float(loss)
        if not math.isfinite(figures[name]):
            raise _diverged(f"the '{name}' loss became {figures[name]}", step, label, run)
    return figures


def _require_finite_weights(descents: Sequence[Descent], label: str, run: Run) -> None:
    for descent in descents:
        if not all(values.sum().isfinite() for values in descent.parameters):
            raise _diverged("the weights stopped being finite", descent.step, label, run)


def _diverged(cause: str, step: Step, label: str, run: Run) -> DivergenceError:
    return DivergenceError(
        f"{label} diverged by iteration {run.iteration}: {cause} in the {step.name} step. "
        f"Try a learning rate below {step.learning_rate:g}, or check how the features are scaled."
    )
