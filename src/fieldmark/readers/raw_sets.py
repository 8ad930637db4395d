"""CUB-200-2011 and Animals with Attributes 2, as their archives unpack, with the proposed unseen classes."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.names import find, locate, name_key
from fieldmark.readers.files import reading
from fieldmark.readers.folders import read_folder

# The unseen classes of the proposed split (Xian et al., 2018), which neither archive has.
_CUB_UNSEEN = (
    "4 12 23 26 28 31 33 43 45 49 52 55 70 72 77 84 87 91 94 97 98 103 104 111 113 119 123 124 "
    "127 130 132 136 138 139 143 148 156 157 161 163 164 165 168 169 173 180 188 190 191 200"
)
_AWA_UNSEEN = "bat blue+whale bobcat dolphin giraffe horse rat seal sheep walrus"


def read_raw_set(folder: Path) -> Dataset | None:
    """None if the folder is neither set, nor the folder that one was unpacked in."""
    for root in (folder, folder / "CUB_200_2011"):
        if (root / "images.txt").is_file() and (root / "image_class_labels.txt").is_file():
            return _read_cub(root)
    for root in (folder, folder / "Animals_with_Attributes2"):
        if (root / "predicates.txt").is_file() and (root / "classes.txt").is_file():
            return _read_awa(root)
    return None


def _read_cub(root: Path) -> Dataset:
    names = _numbered(root / "classes.txt")
    places = (root / "attributes", root, root.resolve().parent)
    listed = next(
        (place / "attributes.txt" for place in places if (place / "attributes.txt").is_file()), None
    )
    classes = ClassSet(
        names.values(),
        _matrix(root / "attributes" / "class_attribute_labels_continuous.txt"),
        list(_numbered(listed).values()) if listed else None,
    )
    images, labels = _numbered(root / "images.txt"), _numbered(root / "image_class_labels.txt")
    if odd := [
        number
        for number in images
        if not (label := labels.get(number, "")).isdigit() or int(label) not in names
    ]:
        raise InputError(f"Image {odd[0]} of {root} has no class in its lists. Unpack the archive again.")
    paths = np.array([str(root / "images" / path) for path in images.values()])
    data = Dataset(
        paths=paths, ids=paths, y=np.array([names[int(labels[number])] for number in images]), source=root
    )
    unseen = [name for number, name in names.items() if str(number) in _CUB_UNSEEN.split()]
    return _with_split(data, classes, unseen if len(names) == 200 else [])


def _read_awa(root: Path) -> Dataset:
    names = list(_numbered(root / "classes.txt").values())
    traits = _matrix(root / "predicate-matrix-continuous.txt")
    # The matrix marks a missing value with -1.
    classes = ClassSet(
        names, np.where(traits == -1, np.nan, traits), [*_numbered(root / "predicates.txt").values()]
    )
    if not (root / "JPEGImages").is_dir():
        raise InputError(
            f"{root} has the class lists but no JPEGImages folder. Unpack AwA2-data.zip as well."
        )
    unseen = _AWA_UNSEEN.split()
    data = replace(read_folder(root / "JPEGImages"), source=root)
    return _with_split(data, classes, unseen if (find(unseen, names) >= 0).all() else [])


def _with_split(data: Dataset, classes: ClassSet, unseen: list[str]) -> Dataset:
    """Test rows are the unseen classes and a fifth of every other class, chosen by file name alone."""
    if not unseen or data.y is None or data.paths is None:
        note = f"{data.source} does not have the published classes, so it is read without a split."
        return replace(data, classes=classes, notes=(note,))
    y = locate(data.y, classes.names, problem=f"{data.source} does not list", fix="Unpack the archive again.")
    shuffled = np.array(
        [hashlib.sha256(name_key(Path(path).name).encode()).hexdigest() for path in data.paths]
    )
    test = np.isin(y, find(unseen, classes.names))
    for label in np.unique(y):
        rows = np.flatnonzero(y == label)
        test[rows[np.argsort(shuffled[rows])[: round(len(rows) / 5)]]] = True
    note = (
        f"{data.source} is split with the {len(unseen)} proposed unseen classes. A fixed fifth of each seen "
        "class is for testing; these are not the photos that the xlsa17 files choose."
    )
    return replace(data, classes=classes, split=np.where(test, "test", "train"), notes=(note,))


def _numbered(path: Path) -> dict[int, str]:
    with reading(path, "a numbered list", "Unpack the archive again."):
        lines = [line.split(None, 1) for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        return {int(number): text.strip() for number, text in lines}


def _matrix(path: Path) -> np.ndarray:
    with reading(path, "a matrix", "Unpack the archive again."):
        return np.loadtxt(path, ndmin=2)
