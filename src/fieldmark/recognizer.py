"""An encoder and a fitted method: the one path from an input to its answer."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fieldmark.answers import Answerer, Answers, Prediction
from fieldmark.checks.changes import report_changes
from fieldmark.classes import ClassSet
from fieldmark.dataset import Dataset, EncoderId
from fieldmark.decision.name_check import warn_of_unknown_names
from fieldmark.description_sources import DescriptionSources
from fieldmark.encoders import Encoder
from fieldmark.errors import InputError
from fieldmark.estimator import Method
from fieldmark.evaluation import Evaluation, batch_rows, evaluate
from fieldmark.explanation import Explanation, explain, refuse_groups
from fieldmark.failures import MAX_ERROR_RATE, Failures, warn_of_failures
from fieldmark.feature_space import FeatureSpace
from fieldmark.fitted import Fitted
from fieldmark.inputs import Batch, feature_batches, gather, open_stream, photo_batches
from fieldmark.loading import DataSource, encoded, known_rows, labelled_part, load_data
from fieldmark.model_file import model_checksum, read_model, refusing, suspecting, write_model
from fieldmark.readers import read_classes, read_names
from fieldmark.readers.files import StrPath
from fieldmark.summary import summarise


@dataclass(frozen=True, eq=False)
class Recognizer:
    """A whole model, from `fit` or `load`. `Recognizer(estimator)` wraps one that was fitted on arrays.

    Attributes
    ----------
    method : the fitted estimator.
    space : what made its features.
    sources : how its class descriptions were read.
    prompts_zsl : the accuracy that names alone had on the training rows, from 0 to 1, if that is known.
    device, precision, cache, copies : how photos are encoded here, and by which local copies of the
        encoders. They are not saved.
    file : where it was loaded from, for messages.
    loaded : the fitted state that was in that file, and the file's checksum.
    """

    method: Method
    space: FeatureSpace = field(default_factory=FeatureSpace)
    sources: DescriptionSources | None = None
    prompts_zsl: float | None = None
    device: str = "auto"
    precision: str = "auto"
    cache: bool = True
    copies: tuple[EncoderId, ...] = ()
    file: Path | None = None
    loaded: tuple[Fitted, str] | None = field(default=None, repr=False)

    @property
    def classes(self) -> ClassSet:
        return self.method.fitted_.classes

    @cached_property
    def encoders(self) -> list[Encoder]:
        return [
            Encoder(known, device=self.device, precision=self.precision, cache=self.cache)
            for known in self.copies or self.space.encoders
        ]

    def info(self) -> dict[str, Any]:
        """What the model is and how far to trust it, as plain data."""
        check_is_fitted(self.method)
        return summarise(self.method, self.space, self.prompts_zsl)

    def predict(
        self, inputs: Any, *, max_error_rate: float = MAX_ERROR_RATE, encoding: str = "utf-8", **request: Any
    ) -> list[Prediction]:
        """One prediction for each photo, or row of features, in `inputs`.

        `inputs` is a path (of a photo, folder, manifest or features file), a PIL image, bytes, an array,
        or a list of those. `request` takes `top`, `only`, `group_by`, `unseen_share`, `review_below` and
        `coverage`: see `fieldmark.answers.Answerer`.
        """
        batches = self.answer(
            inputs,
            self.answerer(encoding=encoding, **request),
            encoding=encoding,
            failures=Failures(max_error_rate),
        )
        return [prediction for batch in batches for prediction in batch]

    def answerer(self, *, only: Any = None, encoding: str = "utf-8", **request: Any) -> Answerer:
        names = None if only is None else read_names(only, known=self.classes.names, encoding=encoding)
        return Answerer(self.method, only=names, **request)

    def answer(
        self, inputs: Any, answerer: Answerer, *, encoding: str = "utf-8", failures: Failures | None = None
    ) -> Iterator[Answers]:
        """`predict`, a batch at a time and in flat memory."""
        failures = failures or Failures()
        for batch in self.batches(inputs, encoding=encoding):
            failures.count(batch.ids, batch.errors)
            with suspecting(self.file):
                answers = answerer(batch)
            yield answers
        failures.judge()
        warn_of_failures(failures.failed, failures.rows)
        answerer.remark_on_share()

    def batches(self, inputs: Any, *, encoding: str = "utf-8") -> Iterator[Batch]:
        """The features of `inputs`, a batch at a time."""
        stream = open_stream(inputs, encoding)
        for are_photos, pieces in itertools.groupby(stream.pieces(), lambda piece: piece.X is None):
            if are_photos:
                yield from photo_batches(pieces, self.photo_encoders(), stream.total)
            else:
                for piece in pieces:
                    yield from feature_batches(piece, self.features_of(piece), batch_rows(self.method))

    def features_of(self, data: Dataset) -> np.ndarray:
        # An estimator that was fitted on a DataFrame knows its own columns.
        names = self.space.feature_names or self.method.fitted_.feature_names
        return replace(self.space, feature_names=names).features(data, self.method.n_features_in_)

    def evaluate(
        self,
        data: DataSource,
        *,
        unseen_share: float | None = None,
        skip_unknown: bool = False,
        encoding: str = "utf-8",
    ) -> Evaluation:
        """Measure accuracy on the test rows of `data`: all its rows, if it has no split."""
        rows = labelled_part(load_data(data, encoding), "test")
        rows = known_rows(rows, self.classes.names, skip_unknown)
        method = self.method if unseen_share is None else self.method.with_unseen_share(unseen_share)
        return evaluate(method, self._with_features(rows))

    def explain(self, photo: Any, *, count: int = 4, row: int = 0, **request: Any) -> Explanation:
        """The traits for and against the answer for one input: number `row`, if there are many."""
        data = gather(photo, request.get("encoding", "utf-8"))
        if not 0 <= row < len(data):
            raise InputError(f"There is no input number {row}: there are {len(data)}, counted from 0.")
        refuse_groups(request.get("group_by"))
        one = data.take(slice(row, row + 1))
        (batch,) = self.batches(
            replace(one, ids=np.array([row])) if one.ids is None and one.X is not None else one
        )
        request["top"] = 2
        (answer,) = self.answerer(**request)(batch)
        with suspecting(self.file):
            return explain(self.method, batch.X[0], answer, count)

    def add(
        self,
        classes: Any = None,
        examples: DataSource | None = None,
        *,
        word_vectors: StrPath | None = None,
        encoding: str = "utf-8",
        **columns: Any,
    ) -> Self:
        """A new model with classes added or changed from table rows, and labelled examples folded in.

        `columns` takes the options of `read_classes`, such as `name_column`.
        """
        if classes is None and examples is None:
            raise InputError("There is nothing to add. Give a class table, examples or both.")
        if classes is not None:
            classes = read_classes(classes, like=self.classes, encoding=encoding, **columns)
            if self.sources is not None:
                encoders = self.encoders if self.classes.aligned else ()
                with suspecting(self.file):
                    classes = self.sources.read_later(
                        classes, self.classes, encoders, self.space.blocks, word_vectors
                    )
        rows = Dataset()
        if examples is not None:
            rows = self._with_features(labelled_part(load_data(examples, encoding), "train").whole_photos())
        with suspecting(self.file):
            grown = replace(self, method=self.method.add(classes, rows.X, rows.y))
            _try_out(grown.method)
        report_changes(self.classes, grown.classes)
        if classes is not None:
            warn_of_unknown_names(classes, grown.classes)
        return grown

    def save(self, path: StrPath) -> None:
        """Write one file, whole or not at all."""
        write_model(Path(path), self.info(), self._contents())

    def checksum(self) -> str:
        """What identifies the model: the checksum that its file has."""
        # A later release may write the same model differently.
        if self.loaded and self.loaded[0] is self.method.fitted_:
            return self.loaded[1]
        return model_checksum(self.info(), self._contents())

    def _contents(self) -> dict[str, Any]:
        options = copy.copy(self.method)
        options.classes = None  # type: ignore[assignment]  # They are in the fitted state.
        return {
            "method": options,
            "fitted": self.method.fitted_,
            "space": self.space,
            "sources": self.sources,
            "prompts_zsl": self.prompts_zsl,
        }

    def photo_encoders(self) -> list[Encoder]:
        if not self.encoders:
            raise InputError(
                "This model takes features, not photos: its training features did not name their encoder. "
                "Give it features made the same way, or fit again with --encoder."
            )
        return self.encoders

    def _with_features(self, data: Dataset) -> Dataset:
        if data.X is None:
            data = encoded(data, self.photo_encoders())
        return replace(data, X=self.features_of(data))


def _try_out(method: Method) -> None:
    if width := method.fitted_.width:
        Answerer(method)(Batch(["trial"], np.ones((1, width), np.float32), [None]))


def load(
    path: StrPath,
    *,
    encoder: StrPath | Sequence[StrPath] | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Recognizer:
    """Open a model file. `encoder` names a local copy of its encoder, for a machine without a network."""
    contents, checksum = read_model(Path(path))
    with refusing(Path(path)):
        method, fitted = contents["method"], contents["fitted"]
        method.classes, method.fitted_ = fitted.classes, fitted
        model = Recognizer(
            method,
            contents["space"],
            contents["sources"],
            contents["prompts_zsl"],
            file=Path(path),
            loaded=(fitted, checksum),
        )
        # The checksum shows that the file is as it was written, not that its pieces fit together.
        fitted.check_weights(method.shapes)
        model.info()
        _try_out(method)
    return replace(
        model, device=device, precision=precision, copies=model.space.copies_in(encoder) if encoder else ()
    )
