"""The benchmark layout of Xian, Lampert, Schiele and Akata (2018): `res101.mat` and `att_splits.mat`."""

import hashlib
import os
import re
from pathlib import Path

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.dataset import Dataset
from fieldmark.errors import InputError, warn
from fieldmark.names import listing
from fieldmark.readers.features import encoder_fields
from fieldmark.readers.files import reading
from fieldmark.readers.matlab import read_mat
from fieldmark.scaling import unit_rows

FEATURES, SPLITS = "res101.mat", "att_splits.mat"
_SETS = ("trainval_loc", "test_seen_loc", "test_unseen_loc")
_IMAGE_ROOT = re.compile(r"^/.*?/(?:images|JPEGImages)/+")

Variables = dict[str, np.ndarray]


def is_xlsa17(path: Path) -> bool:
    return path.suffix.lower() == ".mat" or any(os.path.isfile(path / name) for name in (FEATURES, SPLITS))  # noqa: PTH113


def read_xlsa17(path: Path) -> Dataset:
    """`path` is the folder, or a file in it that replaces one of the two, such as `sent_splits.mat`."""
    features_file, splits_file = _files(path)
    rows = read_mat(features_file, ["features", "labels", "image_files", "encoder", "blocks", "fieldmark"])
    splits = read_mat(
        splits_file,
        [*_SETS, "train_loc", "val_loc", "att", "original_att", "allclasses_names", "attribute_names"],
    )
    _require(rows, ["features", "labels"], features_file)
    _require(splits, ["att", *_SETS], splits_file)
    count = rows["labels"].size
    X = _one_row_each(rows["features"], count, f"features in {features_file}", "labels")
    classes = _classes(splits, rows["labels"], splits_file)
    labels = _from_one(rows["labels"], len(classes), f"labels in {features_file}", "classes")
    sets = {
        key: np.unique(_from_one(value, count, f"{key} in {splits_file}", f"rows in {features_file.name}"))
        for key, value in splits.items()
        if key.endswith("_loc")
    }
    split = np.full(count, "", "U5")
    split[sets["trainval_loc"]] = "train"
    split[sets["test_seen_loc"]] = split[sets["test_unseen_loc"]] = "test"
    if twice := int((split[sets["trainval_loc"]] == "test").sum()):
        warn(f"{twice} rows of trainval_loc in {splits_file} are test rows too. They are not trained on.")
    if len(leaked := np.intersect1d(labels[split == "train"], labels[sets["test_unseen_loc"]])):
        raise InputError(
            f"{splits_file} has unseen test classes among its training rows: "
            f"{listing(classes.names[leaked])}. Check that {features_file.name} belongs to this split file "
            "and has its rows in the original order."
        )
    with reading(features_file, "a features file"):
        origin = encoder_fields(rows, features_file)
    files = rows.get("image_files", np.empty(0))
    data = Dataset(
        X=np.ascontiguousarray(X, dtype=np.float32),
        y=classes.names[labels],
        ids=np.array([_IMAGE_ROOT.sub("", str(name)) for name in files]) if files.size == count else None,
        split=split,
        classes=classes,
        source=path,
        notes=_notes(sets, split, path),
        **origin,
    )
    return data if (split != "").all() else data.take(split != "")


def _files(path: Path) -> tuple[Path, Path]:
    folder = path if path.is_dir() else path.parent
    files = {FEATURES: folder / FEATURES, SPLITS: folder / SPLITS}
    if not path.is_dir():
        files[SPLITS if "split" in path.name.lower() else FEATURES] = path
    for name, file in files.items():
        if not file.is_file():
            if path.is_file():  # A failed download says more than a missing neighbour does.
                read_mat(path, ["labels"])
            raise InputError(f"{folder} has no {name}. An xlsa17 folder needs both {FEATURES} and {SPLITS}.")
    return files[FEATURES], files[SPLITS]


def _require(variables: Variables, keys: list[str], path: Path) -> None:
    if missing := [key for key in keys if key not in variables or variables[key].dtype.kind not in "fiub"]:
        raise InputError(
            f"{path} has no numbers named {listing(missing)}, so it is not in the xlsa17 layout."
        )


def _one_row_each(matrix: np.ndarray, count: int, what: str, of: str) -> np.ndarray:
    """The layout has a column for each item, but copies made in Python often have a row."""
    if matrix.ndim != 2 or count not in matrix.shape or not matrix.size:
        raise InputError(f"The {what} have shape {matrix.shape}, which does not fit its {count} {of}.")
    return matrix.T if matrix.shape[1] == count else matrix


def _from_one(values: np.ndarray, count: int, what: str, of: str) -> np.ndarray:
    numbers = values.ravel().astype(np.float64) if values.dtype.kind in "fiub" else np.array([np.nan])
    if len(numbers) and not ((numbers % 1 == 0).all() and numbers.min() >= 1 and numbers.max() <= count):
        raise InputError(
            f"The {what} run from {numbers.min():g} to {numbers.max():g}, but must count the {count} {of} "
            "from 1. Check that both files are of one data set, and add 1 to indices made in Python."
        )
    return numbers.astype(np.int64) - 1


def _classes(splits: Variables, labels: np.ndarray, path: Path) -> ClassSet:
    att = splits["att"]
    if not labels.size or att.ndim != 2:
        raise InputError(f"{path} needs a matrix named att, and its features need labels.")
    if "allclasses_names" in splits:
        names = splits["allclasses_names"].ravel().astype(str).tolist()
    else:
        count = att.shape[0] if att.shape[-1] != labels.max() == att.shape[0] else att.shape[-1]
        names = [f"{number:0{len(str(count))}}" for number in range(1, count + 1)]
    traits = _one_row_each(att, len(names), f"class vectors in {path}", "classes")
    trait_names = (
        splits["attribute_names"].ravel().astype(str).tolist() if "attribute_names" in splits else []
    )
    original = splits.get("original_att")
    if original is not None and original.shape == att.shape and original.dtype.kind in "fiub":
        original = _one_row_each(original, len(names), f"attributes in {path}", "classes")
        # Some copies put other vectors in `att` and leave the old attributes beside them.
        if trait_names or np.allclose(unit_rows(original.astype(float)), traits, atol=1e-5):
            traits = original
    return ClassSet(names, traits, trait_names if len(trait_names) == traits.shape[1] else None)


def _notes(sets: Variables, split: np.ndarray, path: Path) -> tuple[str, ...]:
    digest = hashlib.sha256(b"|".join(sets[key].astype("<i8").tobytes() for key in _SETS)).hexdigest()[:12]
    if "train_loc" not in sets or "val_loc" not in sets:
        variant = "It has no train_loc and val_loc"
    elif leaking := int((split[np.union1d(sets["train_loc"], sets["val_loc"])] == "test").sum()):
        variant = f"It is the older kind, with {leaking} test rows in train_loc and val_loc"
    else:
        variant = "Its train_loc and val_loc hold no test rows"
    sizes = [len(sets[key]) for key in _SETS]
    notes = [
        f"The split in {path} has {sizes[0]} trainval, {sizes[1]} seen test and {sizes[2]} unseen test rows "
        f"(hash {digest}). {variant}; only trainval rows are fitted and validated on."
    ]
    if unused := int((split == "").sum()):
        notes.append(f"{unused} rows of {path} are in no part of the split, and are left out.")
    return tuple(notes)
