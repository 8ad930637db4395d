"""Time one joint iteration of `paper-cub-zsl` at full size, in matrix products of 4096 x 4096 x 4096.

    python benchmarks/z2fsl_speed.py [--precision float32] [--device cuda]

The features are random numbers in the shape of CUB's, since speed does not depend on their values.
"""

import argparse
import sys
import time

import numpy as np
import torch

import fieldmark as fm
from fieldmark.validation import make_task

# The authors' code takes this many products for an iteration.
AUTHORS = 12.7


def product_seconds(device: str) -> list[float]:
    left, right, out = (torch.ones(4096, 4096, device=device) for _ in range(3))
    times = []
    for _ in range(4):
        started = time.perf_counter()
        torch.mm(left, right, out=out)[0, 0].item()
        times.append(time.perf_counter() - started)
    return times[1:]


def iteration_seconds(device: str, precision: str, iterations: int) -> float:
    rng = np.random.default_rng(0)
    classes = fm.ClassSet([f"class {number:03}" for number in range(200)], rng.random((200, 312)))
    X, y = rng.random((7057, 2048), np.float32), classes.names[np.arange(7057) % 150]
    options = {"device": device, "precision": precision, "pretrain_episodes": 0, "finetune_episodes": 0}
    method = fm.Z2FSL(classes).set_params(**{**fm.Z2FSL.presets["paper-cub-zsl"], **options})
    task = make_task(classes, X, y, None, (), None, method.description_scaling, 0)
    # After a warm-up come a short stage and a long one. What a stage costs to start and end cancels out.
    short = 1 if device == "cpu" else 10
    stops = np.cumsum([short, short, short + iterations]).tolist()
    ends = [time.perf_counter() for _ in method.train(task, [{"iterations": stop} for stop in stops])]
    return float(np.diff(ends, 2)[0]) / iterations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--iterations", type=int, default=10)
    options = parser.parse_args()
    before = product_seconds(options.device)
    iteration = iteration_seconds(options.device, options.precision, options.iterations)
    product = np.median(before + product_seconds(options.device))
    print(f"product {product:.3g} s, iteration {iteration:.3g} s = {iteration / product:.2f} products")
    if options.device == "cpu":
        print(f"{AUTHORS * product / iteration:.1f} times the speed of the authors' code")
    print(f"8,000 iterations in {8000 * iteration / 60:.1f} minutes")
    if sys.platform != "win32":
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"peak host memory {peak / 2 ** (30 if sys.platform == 'darwin' else 20):.2f} GiB")


if __name__ == "__main__":
    main()
