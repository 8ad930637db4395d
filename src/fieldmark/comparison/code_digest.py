"""A digest of the code behind an estimator, so that a kept result does not outlive an edit."""

import hashlib
import inspect
import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any


def code_digest(estimator: Any) -> str:
    """Of the modules of its class and its parts' classes, and of all but installed ones that they import."""
    parts = [estimator, *(part for part in estimator.get_params().values() if hasattr(part, "get_params"))]
    sources, waiting = {}, []
    for kind in map(type, parts):
        module = sys.modules.get(kind.__module__)
        # A class that was typed into a notebook has no file, so no earlier run can be trusted.
        sources[kind.__qualname__] = file.read_bytes() if (file := _file(module)) else str(id(kind)).encode()
        waiting.append(module)
    while waiting:
        module = waiting.pop()
        if module and module.__name__ not in sources and (file := _file(module)) and not _is_installed(file):
            sources[module.__name__] = file.read_bytes()
            waiting += _imported(module)
    return hashlib.sha256(ascii(sorted(sources.items())).encode()).hexdigest()


def _file(module: ModuleType | None) -> Path | None:
    file = Path(getattr(module, "__file__", None) or "")
    return file if file.is_file() else None


def _is_installed(file: Path) -> bool:
    return file.is_relative_to(sysconfig.get_path("stdlib")) or file.is_relative_to(
        sysconfig.get_path("purelib")
    )


def _imported(module: ModuleType) -> list[ModuleType | None]:
    """Without a package's own sub-modules, which come and go with what else has been imported."""
    values = list(vars(module).values())
    named = [
        sys.modules.get(value.__module__)
        for value in values
        if inspect.isclass(value) or inspect.isfunction(value)
    ]
    whole = [v for v in values if inspect.ismodule(v) and not v.__name__.startswith(f"{module.__name__}.")]
    return [*named, *whole]
