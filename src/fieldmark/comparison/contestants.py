"""The estimators that a comparison is between."""

import importlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fieldmark.classes import ClassSet
from fieldmark.errors import InputError
from fieldmark.methods import METHODS
from fieldmark.presets import build_method, parse_options, preset_owners

_ENTRY = re.compile(r"([^,\[\]\s]+)(?:\[([^\]]*)\])?")
# A comma ends an option only before another one, since `scaling` has commas of its own.
_BETWEEN_OPTIONS = re.compile(r"[\s,]+(?=[\w-]+=)|\s+")


class Contestant(NamedTuple):
    """`typed` if the command line can name it; `optional` if it came with `all`."""

    estimator: Any
    typed: bool = True
    optional: bool = False


def contestants(methods: str | Sequence[str] | Mapping[str, Any]) -> dict[str, Contestant]:
    if isinstance(methods, Mapping):
        return {name: Contestant(estimator, typed=False) for name, estimator in methods.items()}
    if not all(isinstance(entry, str) for entry in methods):
        raise InputError('Give each estimator a name, as in methods={"mine": estimator}.')
    blank, found = ClassSet(["none yet"]), {}
    for entry in _ENTRY.finditer(methods if isinstance(methods, str) else ",".join(methods)):
        name, options = entry[1], parse_options(filter(None, _BETWEEN_OPTIONS.split(entry[2] or "")))
        if "random_state" in options:
            raise InputError("A benchmark sets each method's random_state itself. Use --seed and --seeds.")
        if name == "all":
            suffix = entry[0].removeprefix(name)
            for each in METHODS:
                found[each + suffix] = Contestant(build_method(each, blank, options=options), optional=True)
        else:
            found[entry[0]] = Contestant(_built(name, blank, options))
    if not found:
        raise InputError("Name at least one method. `fieldmark methods` lists them.")
    return found


def _built(name: str, classes: ClassSet, options: dict[str, Any]) -> Any:
    if "." in name:
        module, _, class_name = name.rpartition(".")
        try:
            return getattr(importlib.import_module(module), class_name)(classes, **options)
        except ImportError as error:
            raise InputError(f"Cannot make {name}: {error}. Is its folder on PYTHONPATH?") from error
        except (AttributeError, TypeError) as error:
            raise InputError(f"Cannot make {name}: {error}. Check the class's name and options.") from error
    if name.lower() not in METHODS and name.lower() in preset_owners():
        return build_method(None, classes, preset=name, options=options)
    return build_method(name, classes, options=options)
