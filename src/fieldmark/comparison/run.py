"""One row of a comparison."""

import hashlib
import importlib
import importlib.metadata
import inspect
import json
import platform
import re
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from fieldmark import __version__
from fieldmark.atomic import NO_ROOM, replacing
from fieldmark.dataset import Dataset
from fieldmark.errors import InputError
from fieldmark.estimator import Method
from fieldmark.material import Material
from fieldmark.metrics import Metrics
from fieldmark.names import locate
from fieldmark.summary import fitted_options, plain_options

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch")


@dataclass(frozen=True)
class Run:
    """One method on one data set with one seed. It holds all it needs, so it can run in another process."""

    data: str
    method: str
    seed: int
    estimator: Any
    material: Material
    test: Dataset
    hashes: Mapping[str, str]
    command: str | None

    @cached_property
    def key(self) -> str:
        """A file name that changes with anything that the result depends on."""
        identity = [self.method, self.seed, self.hashes, plain_options(self.estimator), __version__]
        identity += _own_code(type(self.estimator))
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
        return "-".join([*re.findall(r"\w+", f"{self.data} {self.method}")[:8], str(self.seed), digest])

    def perform(self, scores_file: Path | None = None) -> dict[str, Any]:
        """The result row. A method that fails gives a row with its `error`."""
        row = {"data": self.data, "method": self.method, "seed": self.seed, "command": self.command}
        try:
            row |= self._measure(scores_file) | {"error": None}
        # One method, perhaps a user's own, must not cost the others their results.
        except Exception as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise
            row |= Metrics(None, None, None, None, None).as_dict() | {
                "error": f"{type(error).__name__}: {error}"
            }
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        return row | {
            "encoders": [encoder.name for encoder in self.material.rows.encoders],
            "descriptions": list(self.material.classes.sources),
            "hashes": dict(self.hashes),
            "versions": {"fieldmark": __version__, "python": platform.python_version(), **versions},
        }

    def _measure(self, scores_file: Path | None) -> dict[str, Any]:
        model, rows = clone(self.estimator), self.material.rows
        assert self.test.y is not None and rows.y is not None
        if "random_state" in model.get_params():
            model.set_params(random_state=self.seed)
        start, cpu_start = time.perf_counter(), time.process_time()
        if isinstance(model, Method):
            model = self.material.fit(model)
        else:
            classes = self.material.classes
            model = model.set_params(classes=classes).fit(
                rows.X, classes.names[_columns(rows.y, classes.names)]
            )
        times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
        names, scores = np.asarray(model.classes_), model.decision_function(self.test.X)
        if np.shape(scores) != (len(self.test), len(names)) or np.isnan(scores).any():
            raise InputError("decision_function must give a number for each row and each of `classes_`.")
        truth, seen = _columns(self.test.y, names), np.isin(np.arange(len(names)), _columns(rows.y, names))
        if scores_file is not None:
            with replacing(scores_file) as scratch, scratch.open("wb") as file:
                np.savez(file, scores=scores, classes=names, seen=seen, y=names[truth])
        return Metrics.of(scores, truth, seen).as_dict() | times | {"options": fitted_options(model)}


def _own_code(kind: type) -> list[str]:
    """The name and file of a user's estimator, which change while fieldmark's version does not."""
    if kind.__module__.startswith("fieldmark."):
        return []
    try:
        return [kind.__qualname__, inspect.getsource(sys.modules[kind.__module__])]
    except (KeyError, OSError, TypeError):  # It was typed into a notebook, so no earlier run can be trusted.
        return [kind.__qualname__, str(id(kind))]


def _columns(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    return locate(labels, names, problem="The class table lacks", fix="Add a row for each.")
