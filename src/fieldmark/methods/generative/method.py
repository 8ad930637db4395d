"""A backbone and a head as one zero-shot method."""

import copy
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fieldmark.classes import ClassSet
from fieldmark.component import Count
from fieldmark.errors import InputError
from fieldmark.methods.generative.backbones import Backbone, Lesson, Nets, Sizes, make_backbone
from fieldmark.methods.generative.cost import Cost, multiplications
from fieldmark.methods.generative.heads import Head, make_head
from fieldmark.methods.generative.parts import is_replayable
from fieldmark.methods.generative.trained import TrainedBackbone, TrainedHead
from fieldmark.names import listing, locate
from fieldmark.shapes import Shapes
from fieldmark.task import Catalog, Task, Weights, lack_descriptions
from fieldmark.training import Losses, NeuralMethod, Rows, Run, Step, train_in_stages

SeenSupport = Literal["real", "resampled", "generated"]

_PARTS = ("backbone", "head", "test_head")
# What a generator can make, by its last activation.
_REACH = {"sigmoid": (0, 1), "tanh": (-1, 1), "relu": (0, np.inf)}


class Generative(NeuralMethod):
    """Train a backbone on its own loss, generate examples of the unseen classes, and give them to a head.

    A published method is a subclass that sets these options' defaults.

    Parameters
    ----------
    backbone, head : names or objects. Their options are reached as `backbone__hidden` and so on.
    ways, queries : n_W and n_Q. A batch has `queries` real rows from each of `ways` classes.
    shots : n_S, the rows generated for each of those classes in the generator's step.
    unseen_shots : the examples generated for each unseen class at test time.
    seen_support : whether seen classes are known to the head by "real" or "generated" examples, or by real
        ones "resampled" to the same number for every class.
    seen_shots : m_S, how many. None is every real row, or `unseen_shots` of the other two kinds.
    average_weights : keep a running mean of the generator's recent weights, which steadies a GAN.
    """

    # The options that a backbone or head gets in this method, when it is given by name.
    part_options: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    shapes: ClassVar[Shapes] = {"real_support": ("_ e",), "pool": "_ _"}

    backbone: str | Backbone = "f-vaegan"
    head: str | Head = "linear"
    ways: Count = 32
    queries: Count = 4
    shots: Count = 4
    unseen_shots: Count = 100
    seen_support: SeenSupport = "real"
    seen_shots: Count | None = None
    average_weights: bool = False
    scaling: str = "auto,whiten:384:4,sphere,length:4"
    description_scaling: str = "balance,center,unit"

    def learn(self, task: Task, run: Run, stops: Sequence[int]) -> Iterator[Weights]:
        backbone, nets, lesson, snapshot = self._begin(task, run)

        def loss() -> Losses:
            real = lesson.draw()
            fake = backbone.generate(nets, run, lesson.conditions[real.classes], self.shots)
            return backbone.losses(nets, lesson, real, fake)

        steps = [*backbone.steps(nets, lesson), self._averaged(backbone.generator_step(nets, lesson, loss))]
        for _ in train_in_stages(run, nets, steps, stops, replayable=is_replayable(backbone)):
            yield self._weights(task, snapshot())

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        return {"memory": weights["head"].enroll(self.supports(weights, catalog), catalog.seed)}

    def supports(self, weights: Weights, catalog: Catalog) -> list[np.ndarray]:
        """Each class's examples, real or generated, as the head keeps them."""
        self._check_cost(weights, catalog)
        backbone, head = weights["backbone"], weights["head"]
        conditions, supports = backbone.conditions(catalog), list(weights["real_support"])
        for index, shots in self._shots(weights, catalog).items():
            run = _run_for(catalog.classes.names[index], catalog.seed)
            supports.append(head.condense(backbone.support(run, conditions[index], shots)))
        return supports

    def cost(self, weights: Weights, catalog: Catalog) -> Cost:
        """What `enroll` would take."""
        backbone, head, n_classes = weights["backbone"], weights["head"], len(catalog.classes)
        real, shots = weights["real_support"], self._shots(weights, catalog).values()
        pair = backbone.transform(np.zeros((2, backbone.sizes.width), np.float32))
        condensed = head.condense(pair)
        n_rows = sum(map(len, real)) + (sum(shots) if len(condensed) == 2 else len(shots))
        width = max(rows.shape[1] for rows in (pair, condensed, *real))
        layers = [array for part in (backbone, head) for array in part.arrays.values() if array.ndim == 2]
        making = Cost(
            (n_rows + max(shots, default=0)) * (width + 1) + n_classes * backbone.sizes.conditions,
            sum(shots) * sum(multiplications(*layer.shape) for layer in layers),
        )
        return making + head.head.cost(n_rows, width, n_classes)

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return weights["head"].scores(weights["memory"], weights["backbone"].transform(X))

    def sample(self, classes: str | Sequence[str] | ClassSet, n: int, *, random_state: int = 0) -> np.ndarray:
        """(len(classes) * n, d) generated features, class by class, for known names or new descriptions.

        They are in the space that the model works in: compare them with `transform_features(X)`.
        """
        check_is_fitted(self)
        if not isinstance(n, int | np.integer) or n < 1:
            raise InputError(f"The number of rows to generate must be 1 or more, not {n!r}.")
        catalog, backbone = self.fitted_.catalog, self.fitted_.weights["backbone"]
        if isinstance(classes, ClassSet):
            catalog = replace(catalog, classes=catalog.classes.updated(classes))
        names = np.atleast_1d(classes.names if isinstance(classes, ClassSet) else classes)
        known = catalog.classes.names
        wanted = locate(
            names, known, problem="The model does not know", fix="Pass a ClassSet that describes them."
        )
        if len(blank := wanted[lack_descriptions(catalog.classes)[wanted]]):
            raise InputError(
                f"There is no description to generate from for {listing(known[blank])}. Add one."
            )
        conditions = backbone.conditions(catalog)
        rows = [backbone.generate(_run_for(known[i], random_state), conditions[i], n) for i in wanted]
        return np.array(rows, np.float32).reshape(-1, backbone.sizes.width)

    def transform_features(self, X: ArrayLike) -> np.ndarray:
        """Real features after `scaling`: the space in which `sample` generates."""
        check_is_fitted(self)
        return self.fitted_.scaler(self.fitted_.features(X))

    def part(self, option: str, choice: Any = None) -> Any:
        """The object that stands for "backbone", "head" or "test_head", or would for another `choice`."""
        choice = getattr(self, option) if choice is None else choice
        part = make_backbone(choice) if option == "backbone" else make_head(choice)
        return (
            part.set_params(**self.part_options.get(choice.lower(), {})) if isinstance(choice, str) else part
        )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        for name in _PARTS:
            if deep and isinstance(params.get(name), str):
                # As everywhere in scikit-learn, a wrong value is for `fit` to refuse.
                with suppress(InputError):
                    params |= {f"{name}__{key}": value for key, value in self.part(name).get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        for name in _PARTS:
            part = params.get(name, getattr(self, name, None))
            if part is not None and any(key.startswith(f"{name}__") for key in params):
                # A copy, because the part may be shared with other models.
                params[name] = copy.copy(self.part(name, part))
        return super().set_params(**params)

    def check_options(self, prefix: str = "") -> None:
        super().check_options(prefix)
        for name in _PARTS:
            if name != "test_head" or getattr(self, name, None) is not None:
                self.part(name)

    def _begin(self, task: Task, run: Run) -> tuple[Backbone, Nets, Lesson, Callable[[], TrainedBackbone]]:
        """The backbone, its new networks, their data, and a function that copies them as they stand."""
        backbone = copy.copy(self.part("backbone"))
        low, high = _REACH.get(backbone.output, (-np.inf, np.inf))
        if not low - 1e-3 <= task.X.min() <= task.X.max() <= high + 1e-3:
            raise InputError(
                f"A generator that ends in a {backbone.output} needs features between {low} and {high}. "
                "End `scaling` with 'span' or 'minmax', or set backbone__output=none."
            )
        studied = backbone.study(task)
        conditions = run.tensor(backbone.conditions(studied, task))
        sizes = Sizes(task.X.shape[1], conditions.shape[1], task.n_seen)
        nets = backbone.build(run, sizes)
        lesson = Lesson(
            run, task, Rows.of(run, task), conditions, self.learning_rate, self.ways, self.queries
        )
        snapshot = partial(TrainedBackbone.of, backbone, sizes, studied, nets)
        # Better to be refused now than after hours of training.
        self._check_cost(self._weights(task, snapshot()), task)
        backbone.prepare(nets, lesson)
        return backbone, nets, lesson, snapshot

    def _averaged(self, step: Step) -> Step:
        return replace(step, average=self.average_weights)

    def _last_head(self) -> Head:
        """The head that classifies once training is over."""
        return self.part("head")

    def _weights(self, task: Task, backbone: TrainedBackbone, head: TrainedHead | None = None) -> Weights:
        """All that `enroll` needs once the training rows are gone. By default the head is untrained."""
        head = head or TrainedHead.untrained(self._last_head(), backbone.transform(task.X), task.seed)
        real = () if self.seen_support == "generated" else self._real_examples(task, backbone)
        return {"backbone": backbone, "head": head, "real_support": tuple(map(head.condense, real))}

    def _real_examples(self, task: Task, backbone: TrainedBackbone) -> Iterator[np.ndarray]:
        rows, run = np.random.default_rng(task.seed).permutation(len(task.y)), Run(task.seed)
        rows = rows[np.argsort(task.y[rows], kind="stable")]
        for members in np.split(rows, np.cumsum(np.bincount(task.y))[:-1]):
            whole = members[task.originals[members]] if task.originals[members].any() else members
            if self.seen_support == "real":
                yield backbone.transform(task.X[whole[: self.seen_shots]])
            else:
                yield backbone.resample(run, task.X[np.resize(whole, self.seen_shots or self.unseen_shots)])

    def _shots(self, weights: Weights, catalog: Catalog) -> dict[int, int]:
        """How many examples to generate for each class that has no real ones."""
        return {
            index: (self.seen_shots if index < catalog.n_seen else None) or self.unseen_shots
            for index in range(len(weights["real_support"]), len(catalog.classes))
        }

    def _check_cost(self, weights: Weights, catalog: Catalog) -> None:
        self.cost(weights, catalog).check(stored=sum(rows.size for rows in weights["real_support"]))


def _run_for(name: str, seed: int) -> Run:
    """Each class has its own noise, so that its examples do not depend on the other classes."""
    return Run(zlib.crc32(f"{seed} {name}".encode()))
