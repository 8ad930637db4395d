"""From the names of data sets and methods to a list of runs."""

import hashlib
import importlib
import importlib.metadata
import itertools
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.comparison.run import Run
from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.loading import labelled_part
from fieldmark.material import on_hardware, prepare, read_checked
from fieldmark.methods import METHODS
from fieldmark.presets import build_method, parse_options, preset_owners

_ENTRY = re.compile(r"([^,\[\]\s]+)(?:\[([^\]]*)\])?")
_TABLE_OPTIONS = ("encoding", "name_column", "traits", "ignore")


def plan_runs(
    data: Any, tables: Any, methods: Any, seeds: Sequence[int], reading: Mapping[str, Any]
) -> Iterator[Run]:
    """Every method is built, and every file checked, before any photo is encoded."""
    reading = {name: value for name, value in reading.items() if value is not None}
    by_name = not isinstance(methods, Mapping)
    hardware = {name: reading[name] for name in ("device", "precision") if name in reading}
    estimators = {
        name: on_hardware(estimator, **hardware)
        for name, estimator in (_estimators(methods) if by_name else methods).items()
    }
    table_options = {name: value for name, value in reading.items() if name in _TABLE_OPTIONS}
    encoder_options = {name: value for name, value in reading.items() if name not in _TABLE_OPTIONS}
    loaded = []
    for name, source in _named(data).items():
        own = tables if tables is not None else _table_beside(source)
        dataset, classes = read_checked(source, own, **table_options)
        assert dataset is not None
        if dataset.split is None:
            raise InputError(
                f"{dataset.source} has no train/test split, so nothing would be left to test on."
            )
        arguments = _arguments(source, own, reading) if by_name else []
        loaded.append((name, arguments, dataset, classes, labelled_part(dataset, "test")))
    trait_names = any(getattr(estimator, "needs_trait_vectors", False) for estimator in estimators.values())
    for name, arguments, dataset, classes, test in loaded:
        material = prepare(dataset, classes, trait_names=trait_names, **encoder_options)
        rows, test = material.rows, material.features(test)
        hashes = {
            "train": _hash(rows.X, rows.y, rows.group, rows.view),
            "test": _hash(test.X, test.y),
            "classes": _hash(material.classes.names, *material.classes.sources.values()),
        }
        for (method, estimator), seed in itertools.product(estimators.items(), seeds):
            command = shlex.join([*arguments, "--methods", method, "--seed", str(seed)])
            yield Run(name, method, seed, estimator, material, test, hashes, command if arguments else None)


def _estimators(methods: str | Sequence[str]) -> dict[str, Any]:
    blank = ClassSet(["none yet"])
    estimators: dict[str, Any] = {}
    for entry in _ENTRY.finditer(methods if isinstance(methods, str) else ",".join(methods)):
        name, options = entry[1], parse_options((entry[2] or "").split())
        if name == "all":
            estimators |= {each: build_method(each, blank, options=options) for each in METHODS}
        elif "." in name:
            module, _, class_name = name.rpartition(".")
            try:
                estimators[entry[0]] = getattr(importlib.import_module(module), class_name)(blank, **options)
            except (ImportError, AttributeError, TypeError) as error:
                raise InputError(f"Cannot make {name}: {error}. Is its folder on PYTHONPATH?") from error
        elif name.lower() not in METHODS and name.lower() in preset_owners():
            estimators[entry[0]] = build_method(None, blank, preset=name, options=options)
        else:
            estimators[entry[0]] = build_method(name, blank, options=options)
    if not estimators:
        raise InputError("Name at least one method. `fieldmark methods` lists them.")
    return estimators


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


def _arguments(source: Any, tables: Any, reading: Mapping[str, Any]) -> list[str]:
    """The start of the command that repeats a run, if all its inputs are files."""
    words: list[Any] = ["fieldmark", "benchmark", source]
    for option, values in {"classes": tables, **reading}.items():
        for value in values if isinstance(values, list | tuple) else [values]:
            if not (value is None or (isinstance(value, str) and value in ("auto", "utf-8"))):
                words += [f"--{option.replace('_', '-')}", value]
    return list(map(os.fspath, words)) if all(isinstance(word, str | os.PathLike) for word in words) else []


def _hash(*arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(b"" if array is None else np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()[:16]
