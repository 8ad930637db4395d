"""From the names of data sets and methods to a list of runs."""

import hashlib
import logging
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.comparison.contestants import contestants
from fieldmark.comparison.run import Problem, Run
from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.estimator import Method
from fieldmark.loading import labelled_part
from fieldmark.material import Material, on_hardware, prepare, read_checked

log = logging.getLogger("fieldmark")

_TABLE_OPTIONS = ("encoding", "name_column", "traits", "ignore")
_NOT_READING = (*_TABLE_OPTIONS, "shuffle_descriptions")


def plan_runs(
    data: Any, tables: Any, methods: Any, seeds: Sequence[int], options: Mapping[str, Any]
) -> Iterator[Run]:
    """Every method is built, and every file checked, before any photo is encoded."""
    options = {name: value for name, value in options.items() if value is not None and value is not False}
    entered = contestants(methods)
    hardware = {name: options[name] for name in ("device", "precision") if name in options}
    reading = {name: value for name, value in options.items() if name not in _NOT_READING}
    reading["trait_names"] = any(
        getattr(each.estimator, "needs_trait_vectors", False) for each in entered.values()
    )
    for name, source, own, dataset, classes in list(_checked(data, tables, options)):
        material = prepare(dataset, classes, **reading)
        problem = _problem(name, dataset, material, own, options)
        arguments = _arguments(source, own, options)
        for method, (estimator, typed, optional) in entered.items():
            if optional and not _is_described_for(estimator, material.classes):
                log.info(f"{method} is left out on {name}, since it needs vectors of names.")
                continue
            placed = on_hardware(estimator, **hardware)
            for seed in seeds:
                command = shlex.join([*arguments, "--methods", method, "--seed", str(seed)])
                yield Run(problem, method, seed, placed, command if arguments and typed else None)


def _checked(
    data: Any, tables: Any, options: Mapping[str, Any]
) -> Iterator[tuple[str, Any, Any, Dataset, ClassSet]]:
    """Each data set's name, source, tables, rows and classes."""
    for name, source in _named(data).items():
        own = tables if tables is not None else _table_beside(source)
        dataset, classes = read_checked(
            source, own, **{key: options[key] for key in _TABLE_OPTIONS if key in options}
        )
        assert dataset is not None
        if dataset.split is None:
            raise InputError(
                f"{dataset.source} has no train/test split, so nothing would be left to test on."
            )
        labelled_part(dataset, "test")
        yield name, source, own, dataset, classes


def _problem(
    name: str, data: Dataset, material: Material, tables: Any, options: Mapping[str, Any]
) -> Problem:
    rows, classes, test = material.rows, material.classes, material.features(data.part("test"))
    # Tables tell rows apart by their name and `described_by`, so those show whatever was swapped.
    files = [Path(table).name for table in _listed(tables) if isinstance(table, str | os.PathLike)]
    details = [file for file in files if file != "classes.csv"]
    if options.get("shuffle_descriptions"):
        classes = replace(classes, names=np.random.default_rng(0).permutation(np.sort(classes.names)))
        details.append("shuffled")
    encoders = [encoder.name for encoder in rows.encoders]
    reader = material.sources.text_encoder
    networks = " and ".join([*encoders, *([reader.name] if reader else [])])
    facts = {
        "described_by": "+".join(classes.sources) + (f" ({', '.join(details)})" if details else ""),
        "descriptions": list(classes.sources),
        "encoders": encoders,
        "text_encoder": reader and asdict(reader),
        "overlap": f"{networks} may have met the unseen classes in pre-training." if networks else None,
        "notes": list(data.notes),
    }
    hashes = {
        "train": _hash(
            rows.X, rows.y, rows.group, rows.view, None if rows.view is None else rows.ids, rows.blocks
        ),
        "test": _hash(test.X, test.y),
        "classes": _hash(
            classes.names, *classes.sources.values(), classes.trait_vectors, [*classes.aligned.values()]
        ),
    }
    if data.X is None and "encoder" in options:
        name = f"{name} ({'+'.join(encoders)})"
    return Problem(name, replace(material, classes=classes), test, hashes, facts)


def _is_described_for(method: Method, classes: ClassSet) -> bool:
    if method.needs_trait_vectors:
        return classes.trait_vectors is not None
    return method.needs_rows or bool(classes.aligned)


def _named(data: Any) -> Mapping[str, Any]:
    if isinstance(data, Mapping):
        return data
    sources = [data] if isinstance(data, str | os.PathLike | Dataset) else list(data)
    paths = [Path(source.source if isinstance(source, Dataset) else source) for source in sources]
    short = [f"{path.absolute().parent.name}/{path.stem}" for path in paths]
    names = (
        short
        if len(set(short)) == len(short)
        else [f"{number + 1}. {path}" for number, path in enumerate(paths)]
    )
    return dict(zip(names, sources, strict=True))


def _table_beside(source: Any) -> Path | None:
    if not isinstance(source, str | os.PathLike):
        return None
    table = (Path(source) if Path(source).is_dir() else Path(source).parent) / "classes.csv"
    return table if table.is_file() else None


def _arguments(source: Any, tables: Any, options: Mapping[str, Any]) -> list[str]:
    """The start of the command that repeats a run, if all its inputs are files."""
    words: list[Any] = ["fieldmark", "benchmark", source]
    for option, values in {"classes": tables, **options}.items():
        flag = f"--{option.replace('_', '-')}"
        for value in _listed(values):
            if not (value is None or (isinstance(value, str) and value in ("auto", "utf-8"))):
                words += [flag] if value is True else [flag, value]
    return list(map(os.fspath, words)) if all(isinstance(word, str | os.PathLike) for word in words) else []


def _listed(values: Any) -> Sequence[Any]:
    return values if isinstance(values, list | tuple) else [values]


def _hash(*values: Any) -> str:
    digest = hashlib.sha256()
    for array in (np.ascontiguousarray(value) for value in values if value is not None):
        digest.update((array.astype(str) if array.dtype.kind == "O" else array).ravel().view(np.uint8).data)
    return digest.hexdigest()[:16]
