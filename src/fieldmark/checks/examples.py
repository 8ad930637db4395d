"""Whether the rows are readable, distinct and of known classes."""

import hashlib
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fieldmark.checks.report import Report
from fieldmark.classes import ClassSet
from fieldmark.dataset import Dataset
from fieldmark.errors import FieldmarkError
from fieldmark.names import find, listing, name_key
from fieldmark.progress import track

_FEWEST_EXAMPLES = 5


def check_labels(report: Report, data: Dataset, classes: ClassSet | None, shown: int) -> np.ndarray | None:
    """Returns which of `classes` have training rows."""
    if data.y is None:
        report.errors.append(
            f"{data.source} does not say which class each row is of. Put photos in one folder per class, "
            "or give a `class` column (`y` in a features file)."
        )
        return None
    labels, inverse = np.unique(data.y.astype(str), return_inverse=True)
    counted = _training(data) & (True if data.view is None else data.view == 0)
    counts = np.bincount(inverse[counted], minlength=len(labels))
    # Spellings that stand for one class are counted together.
    positions = find(labels, labels if classes is None else classes.names)
    keys = [
        str(position) if classes and position >= 0 else f" {name_key(label)}"
        for label, position in zip(labels, positions, strict=True)
    ]
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(merged, counts).astype(int)
    if (totals > 0).sum() == 1:
        report.errors.append(f"The training rows of {data.source} are all of one class. Bring at least two.")
    if tiny := [
        f"{labels[row]} ({total})"
        for row, total in zip(first, totals, strict=True)
        if 0 < total < _FEWEST_EXAMPLES
    ]:
        report.cautions.append(
            f"These classes have fewer than {_FEWEST_EXAMPLES} training examples: "
            f"{listing(tiny, limit=shown)}. Add more if you can."
        )
    if classes is None:
        report.notes.append(f"Classes: {len(totals)}, of which {(totals > 0).sum()} have training rows.")
        return None

    seen = np.isin(np.arange(len(classes)), positions[counts > 0])
    unused = np.delete(classes.names, positions[positions >= 0])
    for strangers, messages, rows in (
        (counts > 0, report.errors, "training"),
        (counts == 0, report.cautions, "test"),
    ):
        if len(names := labels[strangers & (positions < 0)]):
            # The right name may be taken already, by a second folder that is spelt correctly.
            hints = listing(names, classes.names if len(classes) < 2000 else unused, limit=min(shown, 50))
            fix = "Correct the spelling, or add a row for each."
            if (find([name.lstrip("0") for name in names if name.isdigit()], unused) >= 0).any():
                fix = (
                    "A spreadsheet drops leading zeros: format the column as Text, and type the codes again."
                )
            problem = f"These classes have {rows} rows in {data.source} but no row in the class table"
            messages.append(f"{problem}: {hints}. {fix}")
    if loose := [
        f"{a} = {classes.names[b]}"
        for a, b in zip(labels, positions, strict=True)
        if b >= 0 and a != str(classes.names[b])
    ]:
        report.notes.append(f"Matched despite their spelling: {listing(loose)}.")
    unseen = (
        f"{(~seen).sum()} unseen: {listing(classes.names[~seen], limit=20)}"
        if not seen.all()
        else "none unseen"
    )
    report.notes.append(f"Classes: {seen.sum()} seen, and {unseen}.")
    return seen


def check_rows(report: Report, data: Dataset, thorough: bool, shown: int) -> None:
    training = _training(data)
    kind = "photos" if data.X is None else f"rows of {data.X.shape[1]} features"
    parts = "" if data.split is None else f": {training.sum()} train and {(~training).sum()} test"
    groups = "" if data.group is None else f", in {len(set(data.group.tolist()) - {''})} groups"
    report.notes += [f"{data.source} has {len(data)} {kind}{parts}{groups}.", *data.notes]
    if not training.any():
        (report.cautions if len(data) else report.errors).append(f"{data.source} has no training rows.")
    if data.group is not None:
        both = np.setdiff1d(np.intersect1d(data.group[training], data.group[~training]).astype(str), [""])
        if len(both):
            report.cautions.append(
                "These groups have both train and test rows, which flatters the test: "
                f"{listing(both, limit=shown)}. Keep each group on one side."
            )
    if data.X is not None:
        _check_features(report, data, data.X, thorough, shown)
    elif data.paths is not None and thorough:
        _check_photos(report, data, data.paths, shown)
    elif data.paths is not None and len(data) and not any(map(os.path.exists, data.paths)):
        report.errors.append(_none_found(data, data.paths))


def _training(data: Dataset) -> np.ndarray:
    return np.ones(len(data), bool) if data.split is None else data.split == "train"


def _none_found(data: Dataset, paths: np.ndarray) -> str:
    return (
        f"None of the photos in {data.source} can be read, such as {paths[0]}. "
        "A manifest's paths start from the manifest's own folder."
    )


def _check_features(report: Report, data: Dataset, X: np.ndarray, thorough: bool, shown: int) -> None:
    bad = np.concatenate([~np.isfinite(part).all(axis=1) for part in np.array_split(X, len(X) // 8192 + 1)])
    if bad.any():
        (report.errors if (bad & _training(data)).any() else report.cautions).append(
            f"The features in {data.source} hold NaN or infinite values in {bad.sum()} of {len(X)} rows, "
            f"first at index {bad.argmax()}. Remove those rows or compute them again."
        )
    if thorough:
        names = np.array([f"row {row}" for row in range(len(X))]) if data.ids is None else data.ids
        # A symmetric photo equals its own mirror image.
        skipped = bad | (False if data.view is None else data.view != 0)
        digests = [
            b"" if skip else hashlib.sha1(row.tobytes()).digest()
            for row, skip in zip(X, skipped, strict=True)
        ]
        _check_duplicates(report, data, names, digests, shown)


def _check_photos(report: Report, data: Dataset, paths: np.ndarray, shown: int) -> None:
    from fieldmark.encoders.photos import open_photo, read_photo

    def inspect(path: str) -> tuple[bytes, str]:
        try:
            content = read_photo(path)
            open_photo(content, min_side=32)
        except FieldmarkError as error:
            return b"", f"{path}: {error}"
        return hashlib.sha1(content).digest(), ""

    results: list[tuple[bytes, str]] = []
    with (
        track("Checking photos", len(paths), unit="photo") as advance,
        ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool,
    ):
        for start in range(0, len(paths), 256):
            results += pool.map(inspect, paths[start : start + 256].tolist())
            advance(min(256, len(paths) - start))
    failures = [failure for _, failure in results if failure]
    if failures and len(failures) == len(paths):
        report.errors.append(f"{_none_found(data, paths)}{_lines(failures, 5)}")
    elif failures:
        report.cautions.append(
            f"{len(failures)} of the photos are unreadable, and will be left out. Replace or remove them:"
            + _lines(failures, len(failures))
        )
    _check_duplicates(report, data, paths, [digest for digest, _ in results], shown)


def _check_duplicates(
    report: Report, data: Dataset, names: np.ndarray, digests: list[bytes], shown: int
) -> None:
    copies = defaultdict(list)
    for row, digest in enumerate(digests):
        if digest:
            copies[digest].append(row)
    kinds = defaultdict(list)
    for rows in (rows for rows in copies.values() if len(rows) > 1):
        if data.y is not None and len(set(map(name_key, data.y[rows]))) > 1:
            kind = "in different classes. Keep each in its right class only"
        elif data.split is not None and len(set(data.split[rows])) > 1:
            kind = "in both train and test, which flatters the test. Remove one copy"
        else:
            kind = "within a class. They stay together in validation, but count twice, so keep one copy"
        kinds[kind].append(" = ".join(map(str, names[rows[:6]])))
    report.cautions += [
        f"There are exact duplicates {kind}:{_lines(sets, shown)}" for kind, sets in kinds.items()
    ]


def _lines(items: list[str], shown: int) -> str:
    more = [f"and {len(items) - shown} more"] if len(items) > shown else []
    return "".join(f"\n    {item}" for item in [*items[:shown], *more])
