"""The default method's accuracy: python benchmarks/default_method.py PART [DATA] [--set KEY=VALUE]...

splits: fresh class splits of the training rows. Choose between ideas by this, never by `test`.
hard: few photos, few classes, poor descriptions and sensor tables, from training rows or made up.
sources: CUB's test rows with each encoder and each kind of description.
test: the test rows of every feature set.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import fieldmark as fm
from fieldmark.encoders import DEFAULT_TEXT_ENCODER, Encoder, describe
from fieldmark.names import find

SETS = [
    "cub/resnet50",
    "cub/dinov2s",
    "cub/siglip2",
    "cub/dinov2s+siglip2",
    "flowers/resnet50",
    "flowers/siglip2",
    "animals/handcrafted",
]
SIGLIP = "google/siglip2-base-patch16-224"


@dataclass(frozen=True)
class Problem:
    classes: fm.ClassSet
    train: fm.Dataset
    test: fm.Dataset

    def split(self, seed: int, n_seen: int | None = None, n_unseen: int | None = None) -> "Problem":
        """A new problem from the training rows alone; by default a quarter of their classes are unseen."""
        rng = np.random.default_rng(seed)
        names = rng.permutation(np.unique(self.train.y))
        n_seen = n_seen or len(names) * 3 // 4
        names = names[: n_seen + (n_unseen or len(names))]
        fitted = np.isin(self.train.y, names[:n_seen]) & (rng.random(len(self.train)) < 0.8)
        held = np.isin(self.train.y, names) & ~fitted
        return Problem(
            self.classes.take(find(names, self.classes.names)), *map(self.train.take, (fitted, held))
        )

    def thinned(self, seed: int, fewest: int, most: int) -> "Problem":
        """With this many training rows per class, drawn evenly on a log scale."""
        rng, y = np.random.default_rng(seed), self.train.y
        sizes = {name: round(fewest * (most / fewest) ** rng.random()) for name in np.unique(y)}
        rows = [rng.permutation(np.flatnonzero(y == name))[:size] for name, size in sizes.items()]
        return replace(self, train=self.train.take(np.concatenate(rows)))

    def described(self, **fields: object) -> "Problem":
        return replace(self, classes=replace(self.classes, **fields))

    def figures(self, make: Callable[[fm.ClassSet], fm.Method]) -> list[float]:
        """ZSL, U, S, H and the seconds that fitting took."""
        started = time.perf_counter()
        model = make(self.classes).fit(self.train.X, self.train.y, blocks=self.train.blocks)
        seconds = time.perf_counter() - started
        truth = find(self.test.y, model.classes_)
        found = fm.Metrics.of(model.decision_function(self.test.X), truth, model.seen_)
        return [found.zsl, found.unseen, found.seen, found.harmonic, seconds]


@cache
def siglip() -> Encoder:
    return Encoder(SIGLIP)


@cache
def name_vectors(table: Path) -> np.ndarray:
    return describe(fm.read_classes(table), [siglip()]).vectors["names"]


@cache
def other_vectors(folder: Path) -> dict[str, np.ndarray]:
    """For CUB: part codes in place of names, and Wikipedia's articles as two encoders read them."""
    classes = fm.read_classes([folder / "cub/classes.csv", folder / "cub/wikipedia.csv"])
    codes = fm.ClassSet(f"PX-{code}" for code in np.random.default_rng(0).permutation(9000)[:200] + 1000)
    return {
        "codes": describe(codes, [siglip()]).vectors["names"],
        "siglip": describe(classes, [siglip()], use=["text"]).vectors["text"],
        "sentences": describe(classes, [], use=["text"], text_encoder=DEFAULT_TEXT_ENCODER).vectors["text"],
    }


@cache
def load(folder: Path, name: str) -> Problem:
    group, encoders = name.split("/")
    data = fm.read_data(folder / group / f"{encoders.split('+')[0]}.npz")
    # The files of one data set hold the same photos in the same order.
    parts = [fm.read_data(folder / group / f"{encoder}.npz").X for encoder in encoders.split("+")]
    data = replace(data, X=np.hstack(parts), blocks=tuple(part.shape[1] for part in parts))
    table = folder / group / "classes.csv"
    problem = Problem(fm.read_classes(table), data.part("train"), data.part("test"))
    if "siglip2" not in encoders:
        return problem
    return problem.described(vectors={"names": name_vectors(table)}, aligned={"names": sum(data.blocks[:-1])})


def made_up(
    seed: int,
    n_seen: int = 30,
    n_unseen: int = 10,
    n_traits: int = 6,
    width: int = 12,
    noise: float = 0.5,
    units: float = 0,
    spreads: float = 0,
) -> Problem:
    """Means that follow the traits, but not exactly. `units` and `spreads` are ranges of powers of ten."""
    rng, count = np.random.default_rng(seed), n_seen + n_unseen
    traits = rng.random((count, n_traits))
    means = (traits - 0.5) @ rng.normal(size=(n_traits, width)) * (6 / n_traits) ** 0.5
    means += 0.2 * noise * rng.normal(size=means.shape)
    spread = noise * 10 ** (spreads * (traits[:, :1] - 0.5))
    unit, zero = 10 ** (units * rng.uniform(-0.5, 0.5, width)), units * rng.normal(size=width)

    def draw(n_classes: int) -> fm.Dataset:
        y = np.repeat(np.arange(n_classes), 30)
        return fm.Dataset(X=(means[y] + spread[y] * rng.normal(size=(len(y), width)) + zero) * unit, y=y)

    return Problem(fm.ClassSet(range(count), traits), draw(n_seen), draw(count))


def blanked(values: np.ndarray, share: float, seed: int, whole_rows: bool = False) -> np.ndarray:
    shape = (len(values), 1) if whole_rows else values.shape
    return np.where(np.random.default_rng(seed).random(shape) < share, np.nan, values)


def hard_cases(folder: Path, seed: int) -> Iterator[tuple[str, Problem]]:
    dino, named = load(folder, "cub/dinov2s"), load(folder, "cub/siglip2")
    split, names = dino.split(seed), named.classes.vectors["names"]
    yield "DINOv2, all photos", split
    yield "  5 photos per class", split.thinned(seed, 5, 5)
    yield "  2 photos per class", split.thinned(seed, 2, 2)
    yield "  1 to 40 photos per class", split.thinned(seed, 1, 40)
    yield "  30% of trait cells unknown", split.described(traits=blanked(split.classes.traits, 0.3, seed))
    for n_seen, n_unseen in ((3, 3), (10, 5), (30, 120)):
        yield f"  {n_seen} seen, {n_unseen} unseen", dino.split(seed, n_seen, n_unseen)
    yield "SigLIP 2, traits and names", named.split(seed)
    yield "  3 seen, 10 unseen", named.split(seed, 3, 10)
    yield (
        "  half lack a name",
        named.described(vectors={"names": blanked(names, 0.5, seed, True)}).split(seed),
    )
    yield (
        "  part codes as names",
        named.described(vectors={"names": other_vectors(folder)["codes"]}).split(seed),
    )
    own, codes = named.split(seed), other_vectors(folder)["codes"]
    seen = np.isin(own.classes.names, own.train.y)[:, None]
    mixed = np.where(seen, own.classes.vectors["names"], codes[: len(seen)])
    yield "  part codes as the unseen names", own.described(vectors={"names": mixed})
    yield "  traits alone", named.described(vectors={}, aligned={}).split(seed)
    yield "Made up: 12 sensors", made_up(seed)
    yield "  units a million apart", made_up(seed, units=6)
    yield "  spreads 10 times apart", made_up(seed, spreads=1)
    yield "  a single trait", made_up(seed, 12, 3, n_traits=1, noise=0.1)
    yield "Made up: 128 wide, 2 traits", made_up(seed, n_traits=2, width=128, noise=1)
    yield "  700 seen, 100 unseen, 40 traits", made_up(seed, 700, 100, n_traits=40, width=128, noise=2)


def source_cases(folder: Path, seed: int) -> Iterator[tuple[str, Problem]]:
    vectors, no_traits = other_vectors(folder), {"traits": None, "trait_names": None}
    for name in ("cub/siglip2", "cub/dinov2s+siglip2"):
        yield f"{name}, traits and codes", load(folder, name).described(vectors={"names": vectors["codes"]})
    named, dino = load(folder, "cub/siglip2"), load(folder, "cub/dinov2s")
    yield "cub/siglip2, traits", named.described(vectors={}, aligned={})
    yield "cub/siglip2, names", named.described(**no_traits)
    yield (
        "cub/siglip2, own text side",
        named.described(vectors={"text": vectors["siglip"]}, aligned={"text": 0}, **no_traits),
    )
    for name, problem in (("cub/siglip2", named), ("cub/dinov2s", dino)):
        yield (
            f"{name}, sentence encoder",
            problem.described(vectors={"text": vectors["sentences"]}, aligned={}, **no_traits),
        )


PARTS = {
    "splits": lambda folder, seed: ((name, load(folder, name).split(seed)) for name in SETS),
    "hard": hard_cases,
    "sources": source_cases,
    "test": lambda folder, seed: ((name, load(folder, name)) for name in SETS),
}


def report(part: str, folder: Path, seeds: int, method: Callable[..., fm.Method]) -> None:
    rows: dict[str, list[list[float]]] = {}
    for seed in range(seeds):
        for label, problem in PARTS[part](folder, seed):
            rows.setdefault(label, []).append(problem.figures(partial(method, random_state=seed)))
    for label, figures in rows.items():
        means = np.mean(figures, axis=0)
        print(
            f"{label:40}",
            "ZSL {:5.1f}  U {:5.1f}  S {:5.1f}  H {:5.1f}  {:4.1f} s".format(*means),
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], help="an option; its value is read as JSON")
    arguments = parser.parse_args()
    options = {key: json.loads(value) for key, value in (text.split("=", 1) for text in arguments.set)}
    warnings.filterwarnings("ignore", "Too few seen classes|The encoder seems not to know")
    report(arguments.part, arguments.data, arguments.seeds, partial(fm.Gaussian, **options))
