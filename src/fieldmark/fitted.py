"""What a fitted method knows, and how that grows."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fieldmark.adaptation.adapter import Adapter
from fieldmark.adaptation.adding import extended
from fieldmark.adaptation.untrained import like_examples
from fieldmark.classes import ClassSet
from fieldmark.decision.calibration import Calibration
from fieldmark.decision.familiarity import Familiarity, above_backdrop
from fieldmark.decision.name_check import NameCheck
from fieldmark.decision.outlook import Outlook
from fieldmark.decision.selection import Settings
from fieldmark.description_scaling import DescriptionScaler
from fieldmark.names import find
from fieldmark.scaling import FeatureScaler
from fieldmark.shapes import Shapes, check_shapes, longest_side
from fieldmark.storable import Record
from fieldmark.task import Catalog, Weights
from fieldmark.validation import check_features, named_columns, require_descriptions


class Fitted(Record, kind="fitted"):
    """All that a fitted method knows. `classes` is in the order of its scores: trained classes first."""

    shapes: ClassVar = {"look_alikes": "_ _", "backdrop": "_ _"}

    classes: ClassSet
    n_seen: int
    describe: DescriptionScaler
    seed: int
    width: int | None
    scaler: FeatureScaler
    settings: Settings
    weights: Weights
    calibration: Calibration
    familiarity: Familiarity | None
    outlook: Outlook | None
    look_alikes: np.ndarray
    adapter: Adapter
    backdrop: np.ndarray | None = None
    feature_names: tuple[str, ...] = ()
    name_check: NameCheck | None = None

    @property
    def catalog(self) -> Catalog:
        return Catalog(classes=self.classes, n_seen=self.n_seen, describe=self.describe, seed=self.seed)

    @property
    def seen(self) -> np.ndarray:
        """Which classes have had examples, in training or since."""
        seen = np.arange(len(self.classes)) < self.n_seen
        seen[self.adapter.examples.columns] = True
        return seen

    @property
    def outgrew_outlook(self) -> bool:
        """Whether a pool, examples or further classes have come since the folds foretold the accuracy."""
        adapted = self.adapter.pool is not None or len(self.adapter.examples.columns) > 0
        return self.outlook is not None and (adapted or (~self.seen).sum() not in (0, self.outlook.n_unseen))

    @cached_property
    def widest(self) -> int:
        """The most numbers that scaling or scoring can make of one row at once."""
        return longest_side((self.scaler, self.weights))

    def check_weights(self, shapes: Shapes) -> None:
        """In `shapes`, d and m are the scaled widths of a row and a description; c and s count classes."""
        lengths = {
            "m": self.describe(self.classes.take([0])).shape[1],
            "c": len(self.catalog.scored.classes),
            "s": self.n_seen,
        }
        if self.width:
            lengths["d"] = self.scaler(np.ones((1, self.width), np.float32)).shape[1]
        check_shapes(self.weights, shapes, **lengths)

    def features(self, X: ArrayLike) -> np.ndarray:
        """`X` as a checked array, with the columns of a DataFrame in the order of the fit."""
        return check_features(named_columns(X, self.feature_names), self.width)

    def belonging(self, X: np.ndarray) -> np.ndarray | None:
        """1 for rows of the model's field, falling to 0 for strangers; None if it cannot tell."""
        if self.familiarity is not None:
            return self.familiarity(X)
        if self.backdrop is None:
            return None
        start, names = self.classes.aligned["names"], self.classes.vectors["names"]
        named = above_backdrop(X[:, start : start + names.shape[1]], names, self.backdrop)
        if not self.seen.any():
            return named
        return np.maximum(named, like_examples(self.adapter.space(X), self.adapter.examples))

    def logits(self, scores: np.ndarray, X: np.ndarray) -> np.ndarray:
        """From the method's scores of the unscaled rows `X`."""
        # Adaptation was learnt for an even mix of the two sides, so the expected mix comes last.
        even, share = replace(self.calibration, unseen_share=0.5), self.calibration.unseen_share
        logits = even.logits(scores, np.arange(scores.shape[1]) < self.n_seen)
        logits = self.adapter(logits, X, len(self.classes))
        return logits if share == 0.5 else Calibration(unseen_share=share).logits(logits, self.seen)

    def grown(self, classes: ClassSet | None, X: np.ndarray, labels: np.ndarray) -> Self:
        """With these table rows and examples. The method has still to enroll changed classes."""
        new = replace(self, classes=extended(self.catalog, classes, labels))
        if classes is not None and self.name_check:
            new = replace(new, classes=self.name_check(new.classes, self.n_seen))
        places = find(self.classes.names, new.classes.names)
        adapter = self.adapter.following(self.catalog, new.catalog)
        new = replace(new, adapter=adapter, look_alikes=places[self.look_alikes])
        columns = find(labels, new.classes.names)
        if len(X) and len(rows := adapter.unknown(X, columns)):
            X, columns = X[rows], columns[rows]
            new = replace(
                new,
                width=X.shape[1],
                adapter=adapter.including(X, columns),
                familiarity=self.familiarity and self.familiarity.including(X, columns),
            )
        require_descriptions(new.classes, new.seen)
        return new
