"""Pools, examples and the five troubles: python benchmarks/adaptation.py PART [DATA] [--sets NAMES]

pools: all test rows as the pool, with and without known shares.
safety: the change of H under pools that are tiny, lopsided, incomplete or full of strangers.
shots: descriptions, k examples per unseen class, and both.
small: the mean and worst change of H under pools and examples, on small splits of the training rows.
names: what examples for some classes do to `prompts` without photos (give SigLIP 2 sets).
troubles: each measure before and after its remedy.

With --split N the test rows stay unread: a random quarter of the seen classes plays the unseen ones.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path

import numpy as np

import fieldmark as fm
from fieldmark import troubles
from fieldmark.adaptation.blend import SHOTS
from fieldmark.encoders import Encoder, describe
from fieldmark.metrics import calibration_error, class_weights
from fieldmark.names import find

SETS = ["cub/dinov2s", "cub/resnet50", "flowers/resnet50", "animals/handcrafted"]
SIGLIP = "google/siglip2-base-patch16-224"
DRAWS = 5
EVIDENCE = "description", "examples", "both", "both, for half of the classes"


@dataclass(frozen=True)
class Problem:
    classes: fm.ClassSet
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    @property
    def unseen(self) -> np.ndarray:
        return np.setdiff1d(self.y_test, self.y)

    def without(self, names: np.ndarray) -> "Problem":
        """With these unseen classes neither in the table nor in the test."""
        rows = ~np.isin(self.y_test, names)
        classes = self.classes.take(np.flatnonzero(~np.isin(self.classes.names, names)))
        return replace(self, classes=classes, X_test=self.X_test[rows], y_test=self.y_test[rows])

    def split(self, n_seen: int, n_unseen: int, seed: int) -> "Problem":
        """A problem made of training rows alone."""
        rng = np.random.default_rng(seed)
        kept = rng.permutation(np.unique(self.y))[: n_seen + n_unseen]
        train = np.isin(self.y, kept[n_unseen:]) & (rng.random(len(self.y)) >= 0.2)
        test = np.isin(self.y, kept) & ~train
        classes = self.classes.take(find(kept, self.classes.names))
        return Problem(classes, self.X[train], self.y[train], self.X[test], self.y[test])

    def figures(self, model: fm.Method, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """ZSL, U, S, H and ECE. Classes count as unseen if they had no training rows."""
        logits, truth = model.decision_function(self.X_test[rows]), find(self.y_test[rows], model.classes_)
        found = fm.Metrics.of(logits, truth, np.isin(model.classes_, self.y))
        confidence = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
        error = 100 * calibration_error(confidence, logits.argmax(axis=1) == truth)
        return np.array([found.zsl, found.unseen, found.seen, found.harmonic, error])


def load(folder: Path, name: str, split: int | None) -> Problem:
    data = fm.read_data(folder / f"{name}.npz")
    classes = fm.read_classes(folder / name.split("/")[0] / "classes.csv")
    train, test = data.part("train"), data.part("test")
    problem = Problem(classes, train.X.astype(np.float32), train.y, test.X.astype(np.float32), test.y)
    count = len(np.unique(train.y))
    return problem if split is None else problem.split(count - count // 4, count // 4, split)


def show(label: str, figures: np.ndarray, more: str = "") -> None:
    print(
        f"  {label:38}",
        "ZSL {:.1f}  U {:.1f}  S {:.1f}  H {:.1f}  ECE {:.1f}".format(*figures),
        more,
        flush=True,
    )


class Remembering(fm.Gaussian):
    """The default method ignores the pool while it tunes and trains, so one fit serves every pool."""

    def tune(self, task, keys):
        if "tuned" not in vars(self):
            self.tuned = super().tune(task, keys)
            self.trained = next(super().train(task.scaled(self.scaling), [self.tuned[0]]))
        return self.tuned

    def train(self, task, candidates):
        return iter([self.trained]) if "trained" in vars(self) else super().train(task, candidates)


def pools(problem: Problem, _: np.ndarray) -> None:
    model, half = Remembering(problem.classes), np.random.default_rng(0).random(len(problem.y_test)) < 0.5
    show("no pool", problem.figures(model.fit(problem.X, problem.y)))
    show("  on the other half", problem.figures(model, ~half))
    started = time.process_time()
    model.fit(problem.X, problem.y, unlabeled=problem.X_test)
    show("all test rows", problem.figures(model), f"{time.process_time() - started:.1f} s more")
    shares = dict(zip(*np.unique(problem.y_test, return_counts=True), strict=True))
    model.fit(problem.X, problem.y, unlabeled=problem.X_test, shares=shares)
    show("all test rows, known shares", problem.figures(model))
    model.fit(problem.X, problem.y, unlabeled=problem.X_test[half])
    show("half of them, on the other half", problem.figures(model, ~half))


def poor_pools(problem: Problem, strangers: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    rng, X, y = np.random.default_rng(0), problem.X_test, problem.y_test
    unseen, kinds = rng.permutation(problem.unseen), np.unique(y)
    for size in (10, 100):
        yield f"{size} rows", rng.permutation(X)[:size]
    yield "two classes and 2% of the rest", X[np.isin(y, unseen[:2]) | (rng.random(len(y)) < 0.02)]
    yield "a fifth of the classes", X[np.isin(y, rng.permutation(kinds)[: len(kinds) // 5])]
    yield "seen classes only", X[~np.isin(y, unseen)]
    yield "another subject only", strangers
    yield "another subject and 300 rows", np.vstack([strangers, rng.permutation(X)[:300]])


def changes(problem: Problem, pools: Iterable[tuple[str, np.ndarray]]) -> Iterator[tuple[str, float]]:
    """What each pool does to H."""
    model = Remembering(problem.classes)
    before = problem.figures(model.fit(problem.X, problem.y))[3]
    for label, pool in pools:
        yield label, problem.figures(model.fit(problem.X, problem.y, unlabeled=pool))[3] - before


def changes_under_kin(problem: Problem) -> Iterator[tuple[str, float]]:
    kin = np.random.default_rng(0).permutation(problem.unseen)[::2]
    instead = ~np.isin(problem.y_test, np.setdiff1d(problem.unseen, kin))
    pools = {"unlisted kin too": problem.X_test, "unlisted kin instead of unseen": problem.X_test[instead]}
    return changes(problem.without(kin), pools.items())


def safety(problem: Problem, strangers: np.ndarray) -> None:
    for label, change in chain(changes(problem, poor_pools(problem, strangers)), changes_under_kin(problem)):
        print(f"  {label:38} change of H {change:+.1f}", flush=True)


def small(whole: Problem, strangers: np.ndarray) -> None:
    for n_seen, n_unseen in ((8, 4), (12, 12), (30, 10), (20, 50)):
        found = defaultdict(list)
        for draw in range(DRAWS):
            problem = whole.split(n_seen, n_unseen, seed=1000 * n_seen + draw)
            traits = np.random.default_rng(draw).permutation(problem.classes.traits)
            muddled = replace(problem, classes=replace(problem.classes, traits=traits))
            for label, change in chain(
                changes(problem, [("whole", problem.X_test), *poor_pools(problem, strangers)]),
                changes_under_kin(problem),
                changes(muddled, [("whole, shuffled descriptions", problem.X_test)]),
            ):
                found[label].append(change)
            model = fm.Gaussian(problem.classes).fit(problem.X, problem.y)
            for k in SHOTS:
                description, examples, both, _ = with_examples(problem, model, k)[:, 3]
                found[f"k={k}, both over the better alone"].append(both - max(description, examples))
        for label, values in found.items():
            print(f"  {n_seen}+{n_unseen} {label:38} mean {np.mean(values):+.1f}  worst {min(values):+.1f}")


def names(problem: Problem, _: np.ndarray) -> None:
    classes = describe(fm.ClassSet(problem.classes.names), [Encoder(SIGLIP)], use=["names"])
    model, X, y = fm.Prompts(classes).fit(), problem.X_test, problem.y_test
    before = model.predict(X) == y
    # Training rows are the examples, so only classes that have some can be shown.
    for share, k in product((0.1, 0.5), SHOTS):
        found = []
        for draw in range(DRAWS):
            rng = np.random.default_rng(draw)
            shown = rng.permutation(np.unique(problem.y))[: int(share * len(classes))]
            rows = np.concatenate([rng.choice(np.flatnonzero(problem.y == c), k, False) for c in shown])
            change = 100 * (1 * (model.add(X=problem.X[rows], y=problem.y[rows]).predict(X) == y) - before)
            found.append(
                [class_weights(y[side]) @ change[side] for side in (np.isin(y, shown), ~np.isin(y, shown))]
            )
        print(
            "  {:.0%} of classes, k={:<2} with examples {:+.1f}  without {:+.1f}".format(
                share, k, *np.mean(found, 0)
            )
        )


def with_examples(problem: Problem, model: fm.Method, k: int) -> np.ndarray:
    """The mean figures for each kind of EVIDENCE."""
    unseen, traits = problem.unseen, problem.classes.trait_names
    blank, found = fm.ClassSet(unseen, np.full((len(unseen), len(traits)), np.nan), traits), []
    for draw in range(DRAWS):
        rng = np.random.default_rng(draw)
        shown = np.concatenate([rng.choice(np.flatnonzero(problem.y_test == c), k, False) for c in unseen])
        X, y, half = problem.X_test[shown], problem.y_test[shown], len(unseen) // 2 * k
        models = model, model.add(blank, X, y), model.add(X=X, y=y), model.add(X=X[:half], y=y[:half])
        rest = np.setdiff1d(np.arange(len(problem.y_test)), shown)
        found.append([problem.figures(each, rest) for each in models])
    return np.mean(found, axis=0)


def shots(problem: Problem, _: np.ndarray) -> None:
    model = fm.Gaussian(problem.classes).fit(problem.X, problem.y)
    for k in SHOTS:
        for label, figures in zip(EVIDENCE, with_examples(problem, model, k), strict=True):
            show(f"k={k} {label}", figures)


def remedies(problem: Problem, _: np.ndarray) -> None:
    def report(label: str, measure, method: fm.Method, pool: np.ndarray | None = None) -> fm.Method:
        value = measure(method.fit(problem.X, problem.y, unlabeled=pool), problem.X_test, problem.y_test)
        show(label, problem.figures(method), f"{measure.__name__} {value:.2f}")
        return method

    classes, model = problem.classes, Remembering(problem.classes)
    report("sae, no offset", troubles.seen_bias, fm.SAE(classes, calibrate=False))
    report("sae, offset", troubles.seen_bias, fm.SAE(classes))
    report("gaussian", troubles.seen_bias, model)
    report("no pool", troubles.domain_shift, model)
    report("pool", troubles.domain_shift, model, problem.X_test)
    for remedy in ("none", "csls", "inverted-softmax"):
        report(f"gaussian, {remedy}", troubles.hubness, model.set_params(hubness=remedy))
        report(f"eszsl, {remedy}", troubles.hubness, fm.ESZSL(classes, hubness=remedy))
    report("eszsl", troubles.semantic_loss, fm.ESZSL(classes))
    report("sae", troubles.semantic_loss, fm.SAE(classes))
    report("equal traits", troubles.weak_transfer, fm.Gaussian(classes, trait_weights=False))
    report("trait weights", troubles.weak_transfer, model.set_params(hubness="none"))
    # As many traits again that say nothing: the real columns, each shuffled among the classes.
    traits = np.hstack([classes.traits, np.random.default_rng(0).permuted(classes.traits, axis=0)])
    for weights, label in ((False, "equal traits"), (True, "trait weights")):
        padded = fm.Gaussian(fm.ClassSet(classes.names, traits), trait_weights=weights)
        report(f"{label}, half of them shuffled", troubles.weak_transfer, padded)


def main() -> None:
    parts = {part.__name__: part for part in (pools, safety, small, shots, names)} | {"troubles": remedies}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--split", type=int)
    options = parser.parse_args()
    for name in options.sets:
        print(name)
        problem = load(options.data, name, options.split)
        other = options.data / f"{'flowers' if name.startswith('cub') else 'cub'}/{name.split('/')[1]}.npz"
        if other.exists():
            strangers = fm.read_data(other).part("train").X[::2]
        else:  # The same rows with their columns shuffled form classes too, but of nothing in the table.
            strangers = np.random.default_rng(0).permutation(problem.X[::3], axis=1)
        parts[options.part](problem, strangers)


if __name__ == "__main__":
    main()
