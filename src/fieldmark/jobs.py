"""Whole jobs, from files to a model or to a features file."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from fieldmark.atomic import check_writable
from fieldmark.classes import ClassSet
from fieldmark.dataset import Dataset
from fieldmark.decision.folds import Trial
from fieldmark.encoders import describe
from fieldmark.errors import InputError
from fieldmark.estimator import Method
from fieldmark.failures import MAX_ERROR_RATE
from fieldmark.feature_space import FeatureSpace
from fieldmark.fitted import Fitted
from fieldmark.inputs import gather
from fieldmark.loading import DataSource, EncoderNames, encoded, labelled_part, load_data, load_encoders
from fieldmark.material import Material, on_hardware, prepare, read_checked
from fieldmark.methods.prompts import Prompts
from fieldmark.names import find
from fieldmark.presets import build_method
from fieldmark.progress import show_progress
from fieldmark.readers import write_features
from fieldmark.readers.files import StrPath
from fieldmark.recognizer import Recognizer
from fieldmark.validation import check_unseen_share

log = logging.getLogger("fieldmark")
_PROMPT_ROWS = 2000


def fit(
    data: DataSource | None = None,
    classes: Any = None,
    *,
    method: str | Method | None = None,
    preset: str | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    unlabeled: Any = None,
    pretrain: DataSource | None = None,
    shares: Mapping[str, float] | str | None = None,
    unseen_share: float | None = None,
    name_column: str | None = None,
    traits: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    only: Any = None,
    encoding: str = "utf-8",
    device: str = "auto",
    precision: str = "auto",
    progress: bool = True,
    **reading: Any,
) -> Recognizer:
    """Learn to recognise every class in `classes` from the training rows of `data`.

    Parameters
    ----------
    data : photo folders, a manifest, features or an xlsa17 folder. Without it, the method is `prompts`.
    classes : one or several class tables, a DataFrame or a ClassSet.
    method, preset, options, seed : a method's name or an estimator, and its options.
    unlabeled, shares : a pool of unlabelled photos or features, and its classes' shares if they are known.
    pretrain : other labelled data, on which `z2fsl` first trains its head.
    unseen_share : the share of later inputs that will be of unseen classes; an even mix by default.
    name_column, traits, ignore, only : which of the table's columns and rows to use.
    reading : `encoder`, `views`, `use`, `text_encoder` and `word_vectors`, as on the command line.
    """
    dataset, classes = read_checked(
        data, classes, encoding=encoding, name_column=name_column, traits=traits, ignore=ignore, only=only
    )
    if unseen_share is not None:
        check_unseen_share(unseen_share)
    if dataset is None and not (method or preset):
        method = "prompts"
    estimator = on_hardware(_estimator(method, classes, preset, options or {}, seed), device, precision)
    if pretrain is not None and "pretrain_episodes" not in estimator.get_params():
        raise InputError(f"`{estimator.kind}` has no head to pre-train. Use --method z2fsl.")
    if shares is not None and unlabeled is None:
        raise InputError("Class shares describe a pool of unlabelled rows. Give one with --unlabeled.")
    pool = None if unlabeled is None else gather(unlabeled, encoding)

    with show_progress(progress):
        material = prepare(
            dataset,
            classes,
            trait_names=estimator.needs_trait_vectors,
            device=device,
            precision=precision,
            **reading,
        )
        del dataset  # Its test rows, and its features in the file's own type, would only take memory.
        extras: dict[str, Any] = {}
        if pool is not None:
            extras = {"unlabeled": material.features(pool).whole_photos().X, "shares": shares}
        if pretrain is not None:
            others = material.features(labelled_part(load_data(pretrain, encoding), "train"))
            extras["pretrain"] = others.X, others.y
        log.info(f"Fitting {estimator.kind} to {len(material.rows)} rows and {len(classes)} classes.")
        estimator = material.fit(estimator, **extras)
    names_were_read = "names" in material.classes.aligned and "names" not in classes.vectors
    if isinstance(estimator, Prompts) and not len(material.rows) and names_were_read:
        estimator = estimator.with_backdrop(
            lambda names: describe(ClassSet(names), material.encoders, use=["names"]).vectors["names"]
        )
    if unseen_share is not None:
        estimator = estimator.with_unseen_share(unseen_share)
    prompts_zsl = _prompts_zsl(material, estimator.fitted_)
    space = FeatureSpace.of(material.rows)
    return Recognizer(estimator, space, material.sources, prompts_zsl, device, precision)


def embed(
    photos: DataSource,
    out: StrPath | None = None,
    *,
    encoder: EncoderNames = None,
    views: int = 1,
    max_error_rate: float = MAX_ERROR_RATE,
    encoding: str = "utf-8",
    device: str = "auto",
    precision: str = "auto",
    progress: bool = True,
) -> Dataset:
    """Encode a folder or a manifest of photos, and write the features to `out` if it is given."""
    if out is not None and check_writable(Path(out)).suffix.lower() != ".npz":
        raise InputError(f"Features are written as a .npz file. End the name {out} in .npz.")
    with show_progress(progress):
        data = encoded(
            load_data(photos, encoding), load_encoders(encoder, device, precision), views, max_error_rate
        )
    if out is not None:
        write_features(data, out)
    return data


def _estimator(
    method: str | Method | None, classes: ClassSet, preset: str | None, options: Mapping[str, Any], seed: int
) -> Method:
    if isinstance(method, str | None):
        return build_method(method, classes, preset=preset, options=options, seed=seed)
    if not isinstance(method, Method):
        raise InputError(f"`method` is a name or an estimator, such as fm.ESZSL(classes), not {method!r}.")
    if preset or seed:
        raise InputError("An estimator brings its own settings and `random_state`. Set them on it.")
    return clone(method).set_params(**options)


def _prompts_zsl(material: Material, fitted: Fitted) -> float | None:
    """How names alone do on the training rows, among as many classes as the outlook is for."""
    rows, outlook, rng = material.rows, fitted.outlook, np.random.default_rng(0)
    if "names" not in material.classes.aligned or outlook is None:
        return None
    # The seen names say little about unseen ones of which many are unknown to the encoder.
    if fitted.classes.lacks("names")[fitted.n_seen :].sum() > outlook.n_unseen / 10:
        return None
    rows = rows.take(rng.permutation(len(rows))[:_PROMPT_ROWS])
    assert rows.X is not None and rows.y is not None
    prompts = Prompts(material.classes).fit()
    trial = Trial(
        prompts.decision_function(rows.X), find(rows.y, prompts.classes_), 0, np.arange(len(material.classes))
    )
    return trial.thinned(outlook.n_unseen, rng).merit()
