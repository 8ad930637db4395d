"""The default method."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from fieldmark.component import Count
from fieldmark.decision.folds import Trial, class_folds, inseparable
from fieldmark.decision.selection import Settings, can_tune
from fieldmark.estimator import Method
from fieldmark.methods.gaussian.blend import Blend, fit_blends, with_gap
from fieldmark.methods.gaussian.cues import blended, cues
from fieldmark.methods.gaussian.gaps import likely_gaps, present_gaps
from fieldmark.methods.gaussian.model import ClassModel, fit_class_model
from fieldmark.methods.gaussian.rehearsal import MOST_FIT_ROWS, Rehearsal
from fieldmark.task import Catalog, Task, Weights

_MOST_HELD_ROWS = 16_000
_WORK_PER_FOLD = 4 * 10**10
# Where learning starts, and what is used without folds.
_COSINES = {"main": (25, 25), "described": (3, 0), "prototype nearest": (0, -2), "prototype crowd": (0, -2)}
_LIKELIHOODS = {"tight": (1, 0), "loose": (0, 1)}
_WIDEST_FOR_LIKELIHOODS = 128
_CLASSES_TO_TRUST = 32
_NAME_WEIGHT, _TELLING_SLOPE = 20, 0.2


class Gaussian(Method, kind="gaussian"):
    """A Gaussian process predicts each class's mean from its description, and a row goes to the nearest.

    Z2FSL's idea in closed form: the process is the backbone, and the head compares a row with each
    prototype in several ways, called cues. How much each cue counts is learnt on classes that the folds
    hide, and ends up in `settings_["blend"]` as a weight for seen and a weight for unseen classes. Further
    weights are for unseen classes that lack the sources in each of `settings_["gaps"]`.

    Parameters
    ----------
    trait_weights : learn how much each trait says about appearance. Otherwise all count the same.
    rounds : how often to repeat the folds with a new draw of classes. By default, more when they are few.
    """

    splits: int = 6
    folds: int = 6
    scaling: str = "auto"
    description_scaling: str = "balance"
    trait_weights: bool = True
    rounds: Count | None = None

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        model = fit_class_model(task, self.trait_weights)
        for settings in candidates:
            yield {"model": model, "blend": _fixed_blend(model)} | settings

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        found = cues(weights["model"], catalog)
        return {"classifier": blended(found, weights["blend"], catalog, weights.get("gaps", ()))}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return weights["classifier"](weights["model"].parts(X))

    def class_means(self, weights: Weights, catalog: Catalog) -> np.ndarray:
        """(C, d) mean scaled row of each class: measured for the seen classes, predicted for the others."""
        model = weights["model"]
        return model.centre + model.posterior(model.predicted(catalog)) @ model.basis

    def borrowing(self, weights: Weights, catalog: Catalog) -> np.ndarray:
        """(C, n_seen) weight of each seen class in the mean that each class's description predicts."""
        return weights["model"].process.borrowing(catalog)

    def tune(self, task: Task, keys: Sequence[np.ndarray]) -> tuple[Settings, list[Trial]]:
        """Learn the blend on the folds. Each fold's trial uses a blend that was learnt on the others."""
        if not self.folds:
            return {}, []
        rng, groups = np.random.default_rng(task.seed), inseparable(task.X, *keys)
        plans = [
            list(itertools.islice(class_folds(task.y, groups, self.splits, rng), self.folds))
            for _ in range(self.rounds or _affordable_rounds(task))
        ]
        most_held = _MOST_HELD_ROWS // max(sum(map(len, plans)), 4)
        # "auto" must take the features for the same kind of thing in every fold.
        task, recipe = (task.scaled("auto"), "none") if self.scaling == "auto" else (task, self.scaling)
        rounds = [
            [Rehearsal.of(task, fold, recipe, self.trait_weights, most_held, rng) for fold in plan]
            for plan in plans
        ]
        folds = list(itertools.chain.from_iterable(rounds))
        if not can_tune(task.n_seen, bool(folds) and all(fold.has_both_sides for fold in folds)):
            return {}, [fold.trial(_fixed_blend(fold.model)) for fold in folds]
        start = _fixed_blend(folds[0].model)
        evidence = [[fold.evidence(start, rng) for fold in own] for own in rounds]
        blend, blends = fit_blends(evidence, start, task.n_seen)
        present = present_gaps(task)
        for gap in present:
            gapped = [fold.evidence(start, rng, gap) for fold in folds]
            blend = with_gap(blend, gap, gapped, task.n_seen)
            for fold, own in enumerate(blends):
                blends[fold] = with_gap(
                    own, gap, [*gapped[:fold], *gapped[fold + 1 :]] or gapped, task.n_seen
                )
        likely = [gap for gap in dict.fromkeys(likely_gaps(task)) if gap not in present]
        for gap in likely:
            # No class needs these weights yet, so half of the folds will do.
            blend = with_gap(blend, gap, [fold.evidence(start, rng, gap) for fold in folds[::2]], task.n_seen)
        trials = [fold.trial(own, present) for fold, own in zip(folds, blends, strict=True)]
        return {"blend": blend, "gaps": (*present, *likely)}, trials


def _affordable_rounds(task: Task) -> int:
    """Few classes give little evidence in one round, and further rounds of them are usually cheap."""
    width = task.X.shape[1]
    work = (min(len(task.X), MOST_FIT_ROWS) + width) * width**2
    return max(1, min(4, 100 // task.n_seen, _WORK_PER_FOLD // work))


def _fixed_blend(model: ClassModel) -> Blend:
    if model.spreads and len(model.centre) <= _WIDEST_FOR_LIKELIHOODS:
        return _LIKELIHOODS
    blend: dict[str, tuple[float, float]] = dict(_COSINES)
    for source, slope in model.slopes.items():
        # Names start with a say in so far as the seen means follow them, so part codes start with none.
        weight = _NAME_WEIGHT * min(slope / _TELLING_SLOPE, 1)
        blend[source] = blend[f"{source} usual"] = (0.6 * weight, weight)
        blend[f"{source} crowd"] = (0, -0.4 * weight)
    # Prototypes made from a few classes lie on top of them, so their cosines must count for less.
    trust = min(len(model.means) / _CLASSES_TO_TRUST, 1) ** 0.5
    return {name: (seen, trust * unseen) for name, (seen, unseen) in blend.items()}
