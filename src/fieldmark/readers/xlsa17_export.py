"""Write features and classes in the xlsa17 layout, for other people's zero-shot code."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.atomic import replacing
from fieldmark.classes import ClassSet
from fieldmark.dataset import Dataset
from fieldmark.decision.folds import inseparable
from fieldmark.description_scaling import fit_description_scaler
from fieldmark.errors import InputError, warn
from fieldmark.names import locate
from fieldmark.readers.features import encoder_arrays
from fieldmark.readers.files import StrPath
from fieldmark.readers.matlab import read_mat
from fieldmark.readers.xlsa17 import FEATURES, SPLITS
from fieldmark.scaling import unit_rows
from fieldmark.validation import check_features

_LARGEST_VARIABLE = 2**31 - 2**10


def write_xlsa17(
    dataset: Dataset, classes: ClassSet, folder: StrPath, *, unseen: Sequence[str] = (), seed: int = 0
) -> None:
    """Write `res101.mat`, `att_splits.mat` and the lists of classes into `folder`.

    Every row of the `unseen` classes becomes a test row; if the data has no split, so does a random fifth
    of each other class. A random third of the seen classes is `val_loc`. Only view 0 is written.
    """
    from scipy.io import savemat

    if dataset.X is None or dataset.y is None:
        raise InputError(
            f"{dataset.source} must have features and classes. Run `fieldmark embed` on photo folders."
        )
    folder = check_exportable(classes, folder)
    data: Any = dataset.whole_photos()
    X = check_features(data.X, what=f"The features of {data.source}")
    if X.nbytes > _LARGEST_VARIABLE:
        raise InputError(f"The features of {data.source} are past the 2 GB that a MATLAB v5 variable holds.")
    missing = {"problem": "The class table has no row for", "fix": "Correct the spelling, or add one."}
    y = locate(data.y, classes.names, **missing)
    rng = np.random.default_rng(seed)
    test = np.isin(y, locate(list(unseen), classes.names, **missing))
    if data.split is not None:
        test |= data.split == "test"
    elif len(unseen):
        test |= _fifth_of_each_class(y, inseparable(X, *([] if data.group is None else [data.group])), rng)
    seen = np.unique(y[~test])
    val = np.sort(rng.permutation(seen)[: len(seen) // 3])
    sets = {
        "trainval_loc": ~test,
        "train_loc": ~test & ~np.isin(y, val),
        "val_loc": ~test & np.isin(y, val),
        "test_seen_loc": test & np.isin(y, seen),
        "test_unseen_loc": test & ~np.isin(y, seen),
    }
    if not sets["test_unseen_loc"].any():
        warn(
            "No test rows are of unseen classes, and most zero-shot code needs some. "
            "Hold classes out with --unseen."
        )

    files = {
        FEATURES: {"features": X.T, "labels": y[:, None] + 1}
        | ({} if data.ids is None else {"image_files": _cells(data.ids)})
        | encoder_arrays(data),
        SPLITS: {key: np.flatnonzero(rows)[:, None] + 1 for key, rows in sets.items()}
        | _class_arrays(classes),
    }
    lists = {
        "allclasses": np.arange(len(classes)),
        "trainvalclasses": seen,
        "trainclasses1": np.setdiff1d(seen, val),
        "valclasses1": val,
        "testclasses": np.setdiff1d(np.arange(len(classes)), seen),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as together:
        for name, variables in files.items():
            savemat(together.enter_context(replacing(folder / name)), variables)
        for name, rows in lists.items():
            text = "".join(f"{label}\n" for label in classes.names[rows])
            together.enter_context(replacing(folder / f"{name}.txt")).write_text(text, "utf-8", newline="\n")


def check_exportable(classes: ClassSet, folder: StrPath) -> Path:
    """Refuse what cannot work, before any photo is encoded for it."""
    folder = Path(folder)
    if not classes.sources:
        raise InputError("The layout needs numbers for each class. Add traits to the table, or word vectors.")
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder to write into.")
    if (folder / FEATURES).exists() and "fieldmark" not in read_mat(folder / FEATURES, ["fieldmark"]):
        raise InputError(f"{folder} holds a {FEATURES} that fieldmark did not write. Choose another folder.")
    return folder


def _fifth_of_each_class(y: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whole groups, and never a class's last one."""
    held: list[int] = []
    for label in np.unique(y):
        own = rng.permutation(np.unique(groups[y == label]))
        held += own[: min(len(own) - 1, max(1, round(len(own) / 5)))].tolist()
    return np.isin(groups, held)


def _class_arrays(classes: ClassSet) -> dict[str, np.ndarray]:
    source = next(iter(classes.sources))
    original = fit_description_scaler("none", classes).sources(classes)[source].astype(np.float64)
    # Other code uses `att` as it is, where a trait in grams would drown the rest.
    ranges = np.ptp(original, axis=0)
    uneven = ranges.max() > 20 * np.median(ranges)
    att = fit_description_scaler("balance", classes).sources(classes)[source] if uneven else original
    names = classes.trait_names or [f"{source}_{column}" for column in range(original.shape[1])]
    return {
        "att": unit_rows(att.astype(np.float64)).T,
        "original_att": original.T,
        "allclasses_names": _cells(classes.names),
        "attribute_names": _cells(names),
    }


def _cells(texts: Any) -> np.ndarray:
    """An object array, which SciPy writes as a cell array and not as padded characters."""
    return np.array([str(text) for text in texts], dtype=object)[:, None]
