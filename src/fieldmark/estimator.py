"""The base of every method: it supplies scores, and gets checks, tuning, calibration and saving."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fieldmark.adaptation.hubness import Remedy
from fieldmark.classes import ClassSet
from fieldmark.component import Component
from fieldmark.decision.folds import Fold, Trial, class_folds, inseparable
from fieldmark.decision.selection import Settings, can_tune, choose, combinations
from fieldmark.errors import DivergenceError, InputError
from fieldmark.fitted import Fitted
from fieldmark.fitting import fit_method
from fieldmark.shapes import Shapes, in_batches
from fieldmark.task import Catalog, Task, Weights
from fieldmark.validation import (
    check_examples,
    check_key,
    check_shares,
    check_unseen_share,
    column_names,
    make_task,
    named_columns,
    true_columns,
)


class Method(ClassifierMixin, Component):
    """A zero-shot classifier over features.

    A subclass writes `train`, `enroll` and `scores`, none of which changes the estimator. Options that
    default to None and appear in `grid` are chosen on held-out seen classes.

    Parameters
    ----------
    classes : every class, seen or unseen. Those without training rows are unseen.
    calibrate : take an offset from seen scores, so that seen and unseen classes count equally.
    splits, folds : rehearse `folds` times, each hiding one of `splits` parts of the seen classes.
        With `folds=0` the method is fitted once, with the middle of each grid.
    scaling : the steps applied to features; see `fieldmark.scaling`.
    description_scaling : the steps applied to descriptions; see `fieldmark.description_scaling`.
    hubness : "none", "csls" or "inverted-softmax": a stored bias against classes that attract many rows.
    random_state : the seed of everything random.
    """

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}
    # For grids that are stages of one run: stop after this many stages without a gain.
    patience: ClassVar[int | None] = None
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    # What a model file must give the weights; see `Fitted.check_weights`.
    shapes: ClassVar[Shapes] = {}
    needs_rows: ClassVar[bool] = True
    needs_trait_vectors: ClassVar[bool] = False
    # Metadata routing reads the signature of `fit`, which a subclass may shorten to `**details`.
    __metadata_request__fit = dict.fromkeys(("groups", "ids", "views", "blocks", "unlabeled", "shares"))

    classes: ClassSet = field(kw_only=False)
    calibrate: bool = True
    splits: int = 4
    folds: int = 4
    scaling: str = "auto,center"
    description_scaling: str = "balance,unit"
    hubness: Remedy = "none"
    random_state: int | None = 0

    def train(self, task: Task, candidates: Sequence[Settings]) -> Iterator[Weights]:
        """Yield what is learnt under each candidate in turn, sharing whatever work they have in common."""
        raise NotImplementedError

    def enroll(self, weights: Weights, catalog: Catalog) -> Weights:
        """The weights that depend on the list of classes, such as prototypes. Runs again when it changes."""
        return {}

    def scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        """(n, C) scores of scaled rows, higher for likelier classes, from trained and enrolled weights."""
        raise NotImplementedError

    def tune(self, task: Task, keys: Sequence[np.ndarray]) -> tuple[Settings, list[Trial]]:
        """The settings to use, and how they did on each fold. By default, the best of `grid`."""
        grid = {
            name: values if getattr(self, name) is None else [getattr(self, name)]
            for name, values in self.grid.items()
        }
        fixed = {name: values[len(values) // 2] for name, values in grid.items()}
        if not self.folds or not task.n_seen:
            return fixed, []
        rng = np.random.default_rng(task.seed)
        folds = list(islice(class_folds(task.y, inseparable(task.X, *keys), self.splits, rng), self.folds))
        candidates = combinations(grid) if can_tune(task.n_seen, bool(folds)) else [fixed]
        return choose(candidates, folds, partial(self.rehearse, task), self.patience)

    def rehearse(self, task: Task, fold: Fold, candidates: Sequence[Settings]) -> Iterator[Trial]:
        """Train on one side of a fold under each candidate, and score the other side."""
        part, order = task.narrowed(fold.fit_rows)
        held = task.sample(fold.held_rows[task.originals[fold.held_rows]])
        if task.pool is not None:
            # The real pool lacks the hidden classes, so the rehearsal gets its own, and no larger a one.
            pooled = np.random.default_rng(task.seed).permutation(held)[: len(task.pool)]
            part = replace(part, pool=task.X[pooled])
        part = part.like_unseen(task.n_seen).scaled(self.scaling)
        X, y = part.scaler(task.X[held]), np.argsort(order)[task.y[held]]
        for weights in self.train(part, candidates):
            yield Trial(self.checked_scores(self.enrolled(weights, part), X), y, part.n_seen, order, held)

    def enrolled(self, weights: Weights, catalog: Catalog) -> Weights:
        return weights | self.enroll(weights, catalog)

    def checked_scores(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        scores = np.asarray(self.scores(weights, X), dtype=np.float32)
        if scores.size and not np.isfinite([scores.min(), scores.max()]).all():
            raise DivergenceError(
                f"{type(self).__name__} gave scores that are not finite. "
                "Check the size of the features, or use a lower learning rate or a stronger penalty."
            )
        return scores

    def fit(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        views: ArrayLike | None = None,
        blocks: Sequence[int] = (),
        unlabeled: ArrayLike | None = None,
        shares: Mapping[Any, float] | str | None = None,
    ) -> Self:
        """Learn from (n, d) features and the names of their classes.

        Rows that share one of the `groups` or `ids` are never split between fitting and validation, and
        only rows whose `views` entry is 0 are validated on. Other views join the folds only if those keys
        tie them to such a row. `blocks` gives the width of each encoder's part of `X`. `unlabeled` is a
        pool of further rows, of any classes. If their class `shares` are known, give them by name, or as
        "equal"; only those of unseen classes matter.
        """
        self.check_options()
        names = column_names(X)
        unlabeled = named_columns(unlabeled, names)
        task = make_task(
            self.classes, X, y, views, blocks, unlabeled, self.description_scaling, self.random_state
        )
        if self.needs_rows and task.n_seen < 2:
            raise InputError(
                f"{type(self).__name__} learns from examples of at least two classes, and got {task.n_seen}. "
                "Bring more classes, or use the method `prompts`, which needs none."
            )
        keys = [check_key(key, len(task.X)) for key in (groups, ids) if key is not None]
        if views is not None and ids is not None:
            task = replace(task, photos=np.unique(keys[-1], return_inverse=True)[1])
        fitted = fit_method(self, replace(task, shares=check_shares(shares, task)), keys)
        self.fitted_ = replace(fitted, feature_names=names)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.needs_rows
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in vars(self)

    @property
    def classes_(self) -> np.ndarray:
        """All class names, sorted: the columns of every score matrix."""
        return self.fitted_.classes.names[self._sorted]

    @property
    def seen_(self) -> np.ndarray:
        """Which of `classes_` have had examples."""
        return self.fitted_.seen[self._sorted]

    @property
    def settings_(self) -> Settings:
        """The values that the options in `grid` ended with."""
        return dict(self.fitted_.settings)

    @property
    def n_features_in_(self) -> int | None:
        return self.fitted_.width

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.fitted_.feature_names:
            raise AttributeError("The model was fitted on features without names.")
        return np.array(self.fitted_.feature_names, dtype=object)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """(n, C) calibrated scores: log-probabilities, up to a constant per row."""
        return self.logits(X).take(self._sorted, axis=1)

    def logits(self, X: ArrayLike) -> np.ndarray:
        """`decision_function` with its columns in the order of `fitted_.classes`."""
        check_is_fitted(self)
        fitted = self.fitted_
        X = fitted.features(X)
        scores = in_batches(
            lambda rows: self.checked_scores(fitted.weights, fitted.scaler(rows)), X, fitted.widest
        )
        return fitted.logits(scores, X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return softmax(self.decision_function(X).astype(np.float64), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.decision_function(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy from 0 to 1 with all classes competing, averaged over the classes in `y`."""
        from sklearn.metrics import recall_score  # Slow to import, and prediction does without it.

        predicted = self.decision_function(X).argmax(axis=1)
        truth = true_columns(y, len(predicted), self.classes_)
        present = np.unique(truth)
        return recall_score(truth, predicted, labels=present, average="macro", sample_weight=sample_weight)

    def add(
        self, classes: ClassSet | None = None, X: ArrayLike | None = None, y: ArrayLike | None = None
    ) -> Self:
        """A new model that also knows `classes`, and the examples `X` of the classes named in `y`.

        A row of `classes` with a known name replaces that description. A name in `y` that is not known
        becomes a class without a description.
        """
        check_is_fitted(self)
        X = named_columns(X, self.fitted_.feature_names)
        new = self.fitted_.grown(classes, *check_examples(X, y, self.fitted_.width))
        if classes is not None:
            new = replace(new, weights=self.enrolled(new.weights, new.catalog.scored))
        adapter = new.adapter.measured(
            lambda rows: self.checked_scores(new.weights, new.scaler(rows)) / new.calibration.temperature
        )
        return self.with_fitted(replace(new, adapter=adapter))

    def with_unseen_share(self, share: float) -> Self:
        """The same model, for inputs of which this share belongs to unseen classes."""
        check_is_fitted(self)
        calibration = replace(self.fitted_.calibration, unseen_share=check_unseen_share(share))
        return self.with_fitted(replace(self.fitted_, calibration=calibration))

    def with_fitted(self, fitted: Fitted) -> Self:
        """A model with these options that knows `fitted`."""
        model = copy.copy(self)
        model.classes, model.fitted_ = fitted.classes, fitted
        return model

    @property
    def _sorted(self) -> np.ndarray:
        return np.argsort(self.fitted_.classes.names)
