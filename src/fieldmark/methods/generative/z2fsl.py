"""Z2FSL: a generator and a few-shot learner, trained end to end."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from fieldmark.component import Count
from fieldmark.decision.folds import Fold, Trial, inseparable
from fieldmark.decision.selection import Settings
from fieldmark.errors import InputError
from fieldmark.methods.generative.backbones import Backbone, Lesson, Nets
from fieldmark.methods.generative.few_shot import train_head
from fieldmark.methods.generative.heads import Head
from fieldmark.methods.generative.method import Generative
from fieldmark.methods.generative.paper import PAPER_PRESETS
from fieldmark.methods.generative.parts import is_replayable
from fieldmark.methods.generative.trained import TrainedHead
from fieldmark.names import find
from fieldmark.task import Task, Weights
from fieldmark.training import Losses, Rows, Run, Step, train_in_stages
from fieldmark.validation import check_column, check_features, column_names, named_columns


class Z2FSL(Generative, kind="z2fsl"):
    """A few-shot learner gets generated support and real queries, and its loss trains the generator.

    Chochlakis, Georgiou and Potamianos, "End-to-end Generative Zero-shot Learning via Few-shot Learning",
    2021. The defaults are sized for a laptop, and the `paper-*` presets have the published settings.
    See `Generative` for the options that all such methods have.

    Parameters
    ----------
    learning_rate, head_learning_rate : the backbone's and the head's rates (alpha_f, alpha_h).
    head_weight : gamma, the weight of the few-shot loss on the generator.
    generative_loss : False trains the generator on the few-shot loss alone.
    description_noise : noise on the descriptions that training's support is generated from, as a share of
        their spread between classes. The head then meets prototypes that are a little off, as those of
        unseen classes will be. The paper has none.
    freeze_head : leave the head as pre-training left it while the generator learns.
    pretrain_episodes : N_h, the episodes of real rows that the head learns from first.
    pretrain_ways, pretrain_queries : their size, where it differs from `ways` and `queries`.
    finetune_episodes : the episodes of generated unseen classes that the head learns from last.
    finetune_learning_rate : their rate, where it differs from `head_learning_rate`.
    test_head : another head to classify with once training is over, as in the paper's ablation.
    """

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"iterations": (150, 300, 600, 1200)}
    patience: ClassVar[int | None] = 1
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = PAPER_PRESETS
    # Beside the VAE's loss and the head's, a light critic is enough.
    part_options: ClassVar = {
        name: {"critic_steps": 2, "critic_hidden": 256, "adversarial_weight": 0.5}
        for name in ("f-vaegan", "tf-vaegan", "gaussian-correction")
    }

    head: str | Head = "prototypical"
    folds: int = 2
    ways: Count = 64
    queries: Count = 2
    shots: Count = 1
    average_weights: bool = True
    head_learning_rate: float = 1e-4
    head_weight: float = 0.5
    generative_loss: bool = True
    description_noise: float = 0.7
    freeze_head: bool = False
    pretrain_episodes: int = 100
    pretrain_ways: Count | None = None
    pretrain_queries: Count | None = None
    finetune_episodes: int = 0
    finetune_learning_rate: float | None = None
    test_head: str | Head | None = None

    # What `fit` got as `pretrain`. It is no option, so that no model file holds the rows.
    _others = cast(Any, None)

    def fit(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        pretrain: tuple[ArrayLike, ArrayLike] | None = None,
        **details: Any,
    ) -> Self:
        """As `Method.fit`. `pretrain` is other labelled features of the same encoder, for the first stage.

        Their classes need no descriptions. Those that are unseen here, or hidden in a fold, are left out.
        """
        if pretrain is None or X is None:
            return super().fit(X, y, **details)
        if not (self.part("head").episodic and self.pretrain_episodes):
            raise InputError("Pre-training needs a few-shot head, and `pretrain_episodes` above 0.")
        others = named_columns(pretrain[0], column_names(X))
        rows = check_features(others, check_features(X).shape[1], "The pre-training features")
        worker = copy.copy(self)
        worker._others = rows, check_column(pretrain[1], len(rows), "pre-training labels")
        self.fitted_ = worker.fit(X, y, **details).fitted_
        return self

    def learn(self, task: Task, run: Run, stops: Sequence[int]) -> Iterator[Weights]:
        backbone, nets, lesson, snapshot = self._begin(task, run)
        head = self.part("head")
        start = TrainedHead.untrained(head, snapshot().transform(task.X), task.seed)
        net = start.trainable(run)
        self._pretrain(backbone, nets, head, net, lesson)
        steps = self._joint_steps(backbone, nets, head, net, lesson)
        everything = nn.ModuleList([nets, net])
        for _ in train_in_stages(
            run, everything, steps, stops, label="Joint training", replayable=is_replayable(backbone, head)
        ):
            trained, final = snapshot(), TrainedHead.of(head, start.width, net)
            if self.test_head is not None or not head.episodic:
                final = TrainedHead.untrained(self._last_head(), trained.transform(task.X), task.seed)
            yield self._weights(task, trained, self._finetuned(backbone, nets, final, lesson))

    def tune(self, task: Task, *details: Any) -> Any:
        # A few short rows are learnt long before the grid's end.
        longest = max(300, 4 * task.X.shape[1], len(task.X) // 8)
        method = copy.copy(self)
        method.__dict__["grid"] = {
            **self.grid,
            "iterations": [n for n in self.grid["iterations"] if n <= longest],
        }
        return super(Z2FSL, method).tune(task, *details)

    def rehearse(self, task: Task, fold: Fold, candidates: Sequence[Settings]) -> Iterator[Trial]:
        """The pre-training rows may include the training rows, and so those that the fold holds out."""
        method, count = copy.copy(self), len(fold.held_rows)
        if self._others is not None:
            copies = inseparable(np.vstack([task.X[fold.held_rows], self._others[0]]))
            kept = ~np.isin(copies[count:], copies[:count])
            method._others = tuple(part[kept] for part in self._others)
        return super(Z2FSL, method).rehearse(task, fold, candidates)

    def _last_head(self) -> Head:
        return self.part("head", self.test_head)

    def _fingerprint(self, task: Task, *more: Any) -> str:
        return super()._fingerprint(task, self._others, *more)

    def _pretrain(self, backbone: Backbone, nets: Nets, head: Head, net: nn.Module, lesson: Lesson) -> None:
        """Stage 1: real support and real queries."""
        ways, size = self.pretrain_ways or self.ways, self.shots + (self.pretrain_queries or self.queries)

        rows = lesson.rows if self._others is None else _other_rows(lesson, *self._others)

        def episode() -> Tensor:
            return backbone.transform(nets, rows.episode(ways, size).X)

        train_head(
            lesson.run,
            head,
            net,
            episode,
            self.shots,
            self.pretrain_episodes,
            self.head_learning_rate,
            "Pre-training the head",
            is_replayable(backbone, head),
        )

    def _joint_steps(
        self, backbone: Backbone, nets: Nets, head: Head, net: nn.Module, lesson: Lesson
    ) -> list[Step]:
        """Stage 2: generated support and real queries. Each step has a draw of its own."""

        described = lesson.conditions[: lesson.task.n_seen, : lesson.task.descriptions.shape[1]]
        spread = self.description_noise * described.std(dim=0, correction=0)

        def fakes(classes: Tensor) -> Tensor:
            conditions = lesson.conditions[classes]
            if self.description_noise:
                conditions[:, : len(spread)] += spread * lesson.run.normal(len(classes), len(spread))
            return backbone.generate(nets, lesson.run, conditions, self.shots)

        def few_shot_loss(support: Tensor, queries: Tensor) -> Tensor:
            return head.loss(net, backbone.transform(nets, support), backbone.transform(nets, queries))

        def head_loss() -> Tensor:
            real = lesson.draw()
            return few_shot_loss(fakes(real.classes), real.X)

        def generator_loss() -> Losses:
            real = lesson.draw()
            support = fakes(real.classes)
            losses = dict(backbone.losses(nets, lesson, real, support)) if self.generative_loss else {}
            if head.episodic and self.head_weight:
                losses["few-shot"] = self.head_weight * few_shot_loss(support, real.X)
            if not losses:
                raise InputError(
                    "The generator has no loss. Keep the backbone's, or a few-shot head with a weight."
                )
            return losses

        steps = backbone.steps(nets, lesson) if self.generative_loss else []
        if head.episodic and not self.freeze_head:
            steps.append(
                self._averaged(
                    lesson.step("head", net.parameters(), head_loss, learning_rate=self.head_learning_rate)
                )
            )
        return [*steps, self._averaged(backbone.generator_step(nets, lesson, generator_loss))]

    def _finetuned(self, backbone: Backbone, nets: Nets, final: TrainedHead, lesson: Lesson) -> TrainedHead:
        """Stage 3, on a copy of the head: support and queries both generated, for unseen classes alone."""
        unseen = lesson.conditions[lesson.task.n_seen :]
        if not self.finetune_episodes or len(unseen) < 2:
            return final
        run = lesson.run.fork()
        net = final.trainable(run)

        @torch.no_grad()
        def episode() -> Tensor:
            return backbone.support(
                nets, run, unseen[run.choice(len(unseen), self.ways)], self.shots + self.queries
            )

        rate = self.finetune_learning_rate or self.head_learning_rate
        train_head(
            run, final.head, net, episode, self.shots, self.finetune_episodes, rate, "Fine-tuning the head"
        )
        return TrainedHead.of(final.head, final.width, net)


def _other_rows(lesson: Lesson, X: np.ndarray, y: np.ndarray) -> Rows:
    names, labels = np.unique(y, return_inverse=True)
    allowed = (find(names, lesson.task.classes.names) < lesson.task.n_seen)[labels]
    kept, labels = np.unique(labels[allowed], return_inverse=True)
    if len(kept) < 2:
        raise InputError("The pre-training features need at least two classes besides the unseen ones.")
    return Rows(lesson.run, lesson.task.scaler(X[allowed]), labels)
