"""Heads on their own, as few-shot learners."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from fieldmark.component import Component, Count
from fieldmark.errors import InputError
from fieldmark.methods.generative.backbones.base import BETAS
from fieldmark.methods.generative.heads import Head, make_head
from fieldmark.methods.generative.trained import TrainedHead
from fieldmark.scaling import fit_scaler
from fieldmark.training import Rows, Run, Step, train
from fieldmark.training.run import Precision
from fieldmark.validation import check_column, check_features, column_names, named_columns


def train_head(
    run: Run,
    head: Head,
    net: nn.Module,
    episode: Callable[[], Tensor],
    shots: int,
    episodes: int,
    rate: float,
    label: str,
    replayable: bool = False,
) -> None:
    """Train `net` on episodes of (ways, n, d) rows, of which each class's first `shots` are the support."""

    def loss() -> Tensor:
        rows = episode()
        return head.loss(net, rows[:, :shots], rows[:, shots:])

    step = Step("head", net.parameters(), loss, rate, betas=BETAS)
    if head.episodic and step.parameters:
        train(run, net, [step], episodes, label=label, replayable=replayable)


class EpisodicAccuracy(NamedTuple):
    """The mean over episodes from 0 to 100, and the half-width of its 95% confidence interval."""

    mean: float
    margin: float


class FewShot(Component, kind="few-shot"):
    """A head without a generator: it learns to compare on some classes, and tells others apart by examples.

    Parameters
    ----------
    head : a name or an object.
    episodes, ways, shots, queries, learning_rate : of training.
    scaling : the steps applied to features; see `fieldmark.scaling`.
    """

    head: str | Head = "prototypical"
    episodes: int = 500
    ways: Count = 20
    shots: Count = 5
    queries: Count = 5
    learning_rate: float = 1e-4
    scaling: str = "auto,whiten:384"
    device: str = "auto"
    precision: Precision = "auto"
    random_state: int = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the scaling and the embedding from the base classes."""
        self.check_options()
        rows = check_features(X)
        names, labels = _labels(rows, y)
        if len(names) < 2:
            raise InputError("A head learns from examples of at least two classes.")
        scaler, scaled = fit_scaler(self.scaling, rows, labels)
        start = TrainedHead.untrained(make_head(self.head), scaled, self.random_state)
        run = Run(self.random_state, self.device, self.precision)
        net, base = start.trainable(run), Rows(run, scaled, labels)

        def episode() -> Tensor:
            return base.episode(self.ways, self.shots + self.queries).X

        train_head(
            run, start.head, net, episode, self.shots, self.episodes, self.learning_rate, "Training the head"
        )
        self.n_features_in_, self.scaler_, self._columns = rows.shape[1], scaler, column_names(X)
        self.head_ = TrainedHead.of(start.head, start.width, net)
        return self

    def classify(self, X: ArrayLike, examples: ArrayLike, labels: ArrayLike) -> np.ndarray:
        """The label of each row of `X`, among the `labels` of the `examples`."""
        check_is_fitted(self)
        support = self._scaled(examples)
        names, codes = _labels(support, labels)
        return names[self._choose([support[codes == code] for code in range(len(names))], self._scaled(X))]

    def evaluate(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        ways: int = 5,
        shots: int = 1,
        queries: int = 15,
        episodes: int = 600,
    ) -> EpisodicAccuracy:
        """`ways`-way `shots`-shot accuracy, among the classes that have `shots` + `queries` rows."""
        check_is_fitted(self)
        if min(ways, episodes) < 2 or min(shots, queries) < 1:
            raise InputError("An evaluation needs at least 2 ways, 2 episodes, 1 shot and 1 query.")
        rows = self._scaled(X)
        labels = _labels(rows, y)[1]
        # A smaller class would have to repeat its support among its queries.
        enough = np.flatnonzero(np.bincount(labels) >= shots + queries)
        if len(enough) < ways:
            raise InputError(
                f"{ways}-way episodes need {ways} classes with {shots + queries} rows each, "
                f"and there are {len(enough)}. Use fewer ways, shots or queries."
            )
        kept = np.isin(labels, enough)
        novel = Rows(Run(self.random_state), rows[kept], np.searchsorted(enough, labels[kept]))
        truth, accuracies = np.repeat(np.arange(ways), queries), []
        for _ in range(episodes):
            drawn = novel.episode(ways, shots + queries).X.numpy()
            chosen = self._choose(list(drawn[:, :shots]), np.concatenate(drawn[:, shots:]))
            accuracies.append(100 * np.mean(chosen == truth))
        return EpisodicAccuracy(
            float(np.mean(accuracies)), float(1.96 * np.std(accuracies, ddof=1) / episodes**0.5)
        )

    def _scaled(self, X: ArrayLike) -> np.ndarray:
        return self.scaler_(check_features(named_columns(X, self._columns), self.n_features_in_))

    def _choose(self, supports: list[np.ndarray], queries: np.ndarray) -> np.ndarray:
        memory = self.head_.enroll([self.head_.condense(support) for support in supports], self.random_state)
        return self.head_.scores(memory, queries).argmax(axis=1)


def _labels(rows: np.ndarray, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and each row's place among those."""
    if not len(rows):
        raise InputError("There are no labelled rows. Give at least one example of each class.")
    return np.unique(check_column(y, len(rows), "labels"), return_inverse=True)
