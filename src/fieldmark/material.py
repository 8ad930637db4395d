"""From the files that a user names to all that a method is fitted to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from fieldmark.cache_folder import cache_folder
from fieldmark.checks import check
from fieldmark.classes import ClassSet
from fieldmark.dataset import Dataset
from fieldmark.description_sources import DescriptionSources, first_reading
from fieldmark.encoders import Encoder
from fieldmark.errors import InputError
from fieldmark.estimator import Method
from fieldmark.feature_space import FeatureSpace
from fieldmark.loading import DataSource, EncoderNames, encoded, labelled_part, load_data, load_encoders
from fieldmark.readers import read_classes
from fieldmark.readers.files import StrPath
from fieldmark.validation import check_features


@dataclass(frozen=True)
class Material:
    """Training rows with their features, and described classes: all that a method is fitted to."""

    rows: Dataset
    classes: ClassSet
    sources: DescriptionSources
    encoders: Sequence[Encoder]

    def fit(self, method: Method, **extras: Any) -> Method:
        rows = self.rows
        # A long fit that is killed carries on when it is started again.
        resumable = method.get_params().get("checkpoint", "") is None
        if resumable:
            method.set_params(checkpoint=str(cache_folder() / "checkpoints"))
        method.set_params(classes=self.classes)
        # Ids say which rows are views of one photo; without views they may be anything.
        ids = None if rows.view is None else rows.ids
        method.fit(rows.X, rows.y, groups=rows.group, ids=ids, views=rows.view, blocks=rows.blocks, **extras)
        return method.set_params(checkpoint=None) if resumable else method

    def features(self, data: Dataset) -> Dataset:
        """Further rows, with features like those of the training rows."""
        if data.X is None:
            if not self.encoders:
                raise InputError(
                    f"The training features do not name their encoder, so {data.source} must be features too."
                )
            data = encoded(data, self.encoders)
        width = None if self.rows.X is None else self.rows.X.shape[1]
        return replace(data, X=FeatureSpace.of(self.rows).features(data, sum(self.rows.blocks) or width))


def read_checked(
    data: DataSource | None, classes: Any, *, encoding: str = "utf-8", **columns: Any
) -> tuple[Dataset | None, ClassSet]:
    """Read data and its classes, and refuse them before any long work if they do not fit together."""
    dataset = None if data is None else load_data(data, encoding)
    training = None if dataset is None else labelled_part(dataset, "train")
    if classes is None:
        classes = dataset.classes if dataset is not None else None
        if classes is None:
            raise InputError(
                "Describe the classes with --classes TABLE. `fieldmark template` starts a table."
            )
    known = None if training is None or training.y is None else np.unique(training.y)
    classes = read_classes(classes, known=known, encoding=encoding, **columns)
    if training is not None:
        check(training, classes, open_photos=False).enforce()
    return dataset, classes


def prepare(
    data: Dataset | None,
    classes: ClassSet,
    *,
    encoder: EncoderNames = None,
    views: int = 1,
    use: Collection[str] | None = None,
    text_encoder: StrPath | None = None,
    word_vectors: StrPath | None = None,
    trait_names: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> Material:
    """Encode the training rows of `data`, and the descriptions. Test rows are never read."""
    rows = Dataset() if data is None else data.part("train")
    if rows.X is None or encoder:
        encoders = load_encoders(encoder, device, precision)
        space = FeatureSpace(tuple(each.id for each in encoders), tuple(each.width for each in encoders))
        if rows.X is not None:
            if rows.X.shape[1] != sum(space.blocks):
                raise InputError(
                    f"{rows.source} holds features that are {rows.X.shape[1]} wide, but --encoder makes "
                    f"{sum(space.blocks)}. Name the encoder that made them, or give the photos."
                )
            space.features(rows, None)
        rows = replace(rows, encoders=space.encoders, blocks=space.blocks)
    else:
        encoders = [Encoder(known, device=device, precision=precision) for known in rows.encoders]
    if views > 1 and rows.X is not None:
        raise InputError(
            f"{rows.source} holds features. Views are made from photos: use `fieldmark embed --views`."
        )
    classes, sources = first_reading(
        classes,
        encoders,
        rows.blocks,
        use=use.split(",") if isinstance(use, str) else use,
        text_encoder=load_encoders(text_encoder, device, precision)[0] if text_encoder else None,
        word_vectors=word_vectors,
        trait_names=trait_names,
    )
    if rows.X is None and len(rows):
        rows = encoded(rows, encoders, views)
    elif rows.X is not None:
        rows = replace(rows, X=check_features(rows.X, what=f"The features in {rows.source}"))
    return Material(rows, classes, sources, encoders)


def on_hardware(method: Any, device: str = "auto", precision: str = "auto") -> Any:
    """A copy of the method that trains where and as the encoders run, unless it has settings of its own."""
    own = method.get_params()
    # Encoders alone have float16.
    given = {"device": device, "precision": "auto" if precision == "float16" else precision}
    return clone(method).set_params(**{name: given[name] for name in given if own.get(name) == "auto"})
