"""Folders of photos."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fieldmark.dataset import Dataset
from fieldmark.errors import InputError, warn
from fieldmark.names import listing
from fieldmark.readers.files import StrPath
from fieldmark.readers.parts import JOB_FILE
from fieldmark.readers.splits import read_split, split_part

# HEIC is listed even without its extra, so that such photos are reported rather than passed over.
PHOTO_SUFFIXES = tuple(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .avif .heic .heif .hif .tif .tiff .bmp .gif .jp2 .ppm .pgm".split()  # noqa: SIM905
)
_RAW_AND_VIDEO = tuple(".cr2 .cr3 .nef .arw .dng .raf .orf .rw2 .jxl .mp4 .mov .avi".split())  # noqa: SIM905
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def is_photo(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES)


def find_photos(folder: StrPath) -> Iterator[str]:
    """Every photo under `folder`, at any depth, lazily and in a fixed order."""
    unusable: Counter[str] = Counter()
    for path in _files(str(Path(folder))):
        if is_photo(path):
            yield path
        elif path.lower().endswith(_RAW_AND_VIDEO):
            unusable[Path(path).suffix.lower()] += 1
    if unusable:
        counts = ", ".join(f"{count} {suffix}" for suffix, count in sorted(unusable.items()))
        warn(f"Raw photos and videos in {folder} are left out ({counts}). Export them as JPEG to use them.")


def photo_rows(paths: list[str], source: Path) -> Dataset:
    """Photos without classes, each known by its path."""
    return Dataset(paths=np.array(paths), ids=np.array(paths), source=source)


def read_folder(folder: Path) -> Dataset:
    """Photos named by their top sub-folder, or by the one below `train` and `test`."""
    paths = list(find_photos(folder))
    if not paths:
        raise no_photos(folder)
    # The root of a drive, such as a camera's card, ends in a separator already.
    prefix = str(folder).rstrip(os.sep) + os.sep
    places = [path.removeprefix(prefix).split(os.sep)[:-1] for path in paths]  # noqa: PTH206
    tops = {place[0] for place in places if place}
    is_split = all(map(split_part, tops)) and any(len(place) > 1 for place in places)
    if not tops:
        return photo_rows(paths, folder)
    if not is_split and {"train", "test"} <= set(map(split_part, tops)):
        others = sorted(top for top in tops if not split_part(top))
        advice = f"Move {listing(others)} elsewhere" if others else "Put each class's photos in a sub-folder"
        raise InputError(f"{folder} has train and test folders, but is not split into classes. {advice}.")

    depth = int(is_split)
    if loose := [path for path, place in zip(paths, places, strict=True) if len(place) <= depth]:
        warn(f"These photos are in no class folder, so they are left out: {listing(loose, limit=3)}.")
    kept = np.array([path for path, place in zip(paths, places, strict=True) if len(place) > depth])
    places = [place for place in places if len(place) > depth]
    filled = {folder.joinpath(*place) for place in {tuple(place[: depth + 1]) for place in places}}
    for parent in sorted({home.parent for home in filled}):
        if empty := [e.name for e in _entries(str(parent)) if _is_dir(e) and parent / e.name not in filled]:
            warn(f"These folders in {parent} hold no photos of their own: {listing(empty)}.")
    return Dataset(
        paths=kept,
        ids=kept,
        y=np.array([unicodedata.normalize("NFC", place[depth]).strip() for place in places]),
        split=read_split(np.array([place[0] for place in places]), folder) if is_split else None,
        source=folder,
    )


def no_photos(folder: Path) -> InputError:
    if (folder / JOB_FILE).is_file():
        return InputError(
            f"{folder} holds the parts of a large job, which only `predict` reads. "
            "Give the photos, or embed them into a .npz file."
        )
    if sets := sorted(str(file.parent) for file in folder.glob("*/att_splits.mat")):
        return InputError(f"{folder} holds xlsa17 folders. Give those: {listing(sets)}.")
    return InputError(f"There are no photos in {folder}. Give a folder of JPEG, PNG, TIFF or similar files.")


def _files(root: str) -> Iterator[str]:
    real_root = Path(root).resolve()
    followed: set[Path] = set()

    def is_new(folder: Path) -> bool:
        parent, target = folder.parent.resolve(), folder.resolve()
        # Not `is_symlink`, which a Windows junction is not.
        if target == parent / folder.name:
            return True
        leads_up = parent.is_relative_to(target) or real_root.is_relative_to(target)
        # A folder inside the root is read under its own name, and so in its own class.
        inside = target.is_relative_to(real_root) and not any(
            map(_hidden, target.relative_to(real_root).parts)
        )
        if leads_up or inside or not followed.isdisjoint([target, *target.parents]):
            return False
        followed.add(target)
        return True

    stack = [iter(_entries(root))]
    while stack:
        entry = next(stack[-1], None)
        if entry is None:
            stack.pop()
        elif not _is_dir(entry):
            yield entry.path
        elif is_new(Path(entry.path)):
            stack.append(iter(_entries(entry.path)))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if not _hidden(entry.name)), key=lambda e: e.name)
    except OSError as error:
        warn(f"Cannot look inside {folder}, so it is left out: {error.strerror}.")
        return []


def _is_dir(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS
