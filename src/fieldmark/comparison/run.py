"""One row of a comparison."""

import hashlib
import importlib
import importlib.metadata
import json
import platform
import re
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from fieldmark import __version__
from fieldmark.atomic import NO_ROOM, replacing
from fieldmark.comparison.code_digest import code_digest
from fieldmark.dataset import Dataset
from fieldmark.errors import FieldmarkWarning, InputError, warn
from fieldmark.estimator import Method
from fieldmark.material import Material
from fieldmark.metrics import Metrics
from fieldmark.names import locate
from fieldmark.summary import fitted_options, plain_options

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch")


@dataclass(frozen=True)
class Problem:
    """A data set with one choice of descriptions. `facts` go into each of its result rows."""

    name: str
    material: Material
    test: Dataset
    hashes: Mapping[str, str]
    facts: Mapping[str, Any]


@dataclass(frozen=True)
class Run:
    """One method on one problem with one seed. It holds all it needs, so it can run in another process."""

    problem: Problem
    method: str
    seed: int
    estimator: Any
    command: str | None

    @cached_property
    def key(self) -> str:
        """A file name that changes with anything that the result depends on."""
        options, code = plain_options(self.estimator), code_digest(self.estimator)
        identity = [self.method, self.seed, self.problem.hashes, options, code, __version__]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
        words = re.findall(r"\w+", f"{self.problem.name} {self.method}")
        return "-".join([*words[:8], str(self.seed), digest])

    @property
    def heading(self) -> dict[str, Any]:
        """The part of the result row that is known beforehand."""
        own = {"data": self.problem.name, "method": self.method, "seed": self.seed, "command": self.command}
        return own | dict(self.problem.facts) | {"hashes": dict(self.problem.hashes)}

    def perform(self, scores_file: Path | None = None) -> dict[str, Any]:
        """The result row. A method that fails gives a row with its `error`."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FieldmarkWarning)
            try:
                figures = self._measure(scores_file) | {"error": None}
            # One method, perhaps a user's own, must not cost the others their results.
            except Exception as error:
                if isinstance(error, OSError) and error.errno in NO_ROOM:
                    raise
                blank = Metrics(None, None, None, None, None).as_dict()
                figures = blank | {"error": f"{type(error).__name__}: {error}"}
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        return (
            self.heading
            | figures
            | {
                "warnings": list(dict.fromkeys(str(each.message) for each in caught)),
                "versions": {"fieldmark": __version__, "python": platform.python_version(), **versions},
            }
        )

    def _measure(self, scores_file: Path | None) -> dict[str, Any]:
        material, test = self.problem.material, self.problem.test
        model, rows = clone(self.estimator), material.rows
        assert test.y is not None and rows.y is not None
        if "random_state" in model.get_params():
            model.set_params(random_state=self.seed)
        start, cpu_start = time.perf_counter(), time.process_time()
        if isinstance(model, Method):
            model = material.fit(model)
        else:
            classes = material.classes
            model = model.set_params(classes=classes).fit(
                rows.X, classes.names[_columns(rows.y, classes.names)]
            )
        times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
        names, scores = np.asarray(model.classes_), model.decision_function(test.X)
        if np.shape(scores) != (len(test), len(names)) or np.isnan(scores).any():
            raise InputError("decision_function must give a number for each row and each of `classes_`.")
        truth, seen = _columns(test.y, names), np.isin(np.arange(len(names)), _columns(rows.y, names))
        if scores_file is not None:
            with replacing(scores_file) as scratch, scratch.open("wb") as file:
                np.savez(file, scores=scores, classes=names, seen=seen, y=names[truth])
        metrics, chance = Metrics.of(scores, truth, seen), 100 / max((~seen).sum(), 1)
        # A guess that is made class by class often gets a second class right.
        if metrics.zsl is not None and metrics.zsl < min(2 * chance + 1, (100 + chance) / 2):
            warn(f"Its ZSL of {metrics.zsl:.1f} is at about chance, {chance:.1f}.")
        return metrics.as_dict() | times | {"options": fitted_options(model)}


def _columns(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    return locate(labels, names, problem="The class table lacks", fix="Add a row for each.")
