"""From a method's name, a preset and options to an estimator that is ready to fit."""

import json
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from fieldmark.classes import ClassSet
from fieldmark.errors import InputError
from fieldmark.estimator import Method
from fieldmark.methods import DEFAULT_METHOD, METHODS, method_class
from fieldmark.names import listing

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def list_methods() -> list[dict[str, Any]]:
    """Each method's name, class, idea, options with their defaults, and presets."""
    listed = []
    for name in METHODS:
        cls = method_class(name)
        options = cls(typing.cast(ClassSet, None)).get_params()
        del options["classes"]
        idea = " ".join((cls.__doc__ or "").strip().split("\n\n")[0].split())
        listed.append(
            {
                "name": name,
                "class": cls.__name__,
                "idea": idea,
                "options": options,
                "presets": list(cls.presets),
            }
        )
    return listed


def parse_options(assignments: Iterable[str]) -> dict[str, Any]:
    """`["iterations=10", "head=matching"]` as a mapping. A value that is not JSON is text."""
    options = {}
    for assignment in assignments:
        key, equals, text = map(str.strip, assignment.partition("="))
        if not equals or not key:
            raise InputError(f"Write an option as KEY=VALUE, such as calibrate=false, not '{assignment}'.")
        try:
            value = json.loads(_PYTHON_WORDS.get(text, text))
        except ValueError:
            value = text
        options[key.replace("-", "_")] = value
    return options


def build_method(
    name: str | None,
    classes: ClassSet,
    *,
    preset: str | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Method:
    """A preset implies its method; `options` override the preset."""
    name, chosen = _preset(name, preset) if preset else (name or DEFAULT_METHOD, {})
    method, options = method_class(name)(classes), options or {}
    kept = {key: value for key, value in chosen.items() if _carries_over(method, key, options)}
    settings = {"random_state": seed} | kept | dict(options)
    # Parts are chosen before their own options are looked up.
    for key in sorted(settings, key=lambda key: "__" in key):
        if key not in method.get_params() or key == "classes":
            raise _no_option(method, key)
        method.set_params(**{key: settings[key]})
    method.check_options()
    return method


def _carries_over(method: Any, key: str, options: Mapping[str, Any]) -> bool:
    """A preset's option for a part also holds for its replacement, if both inherit it from one class."""
    part, _, option = key.partition("__")
    if not option or part not in options:
        return True
    old, new = type(method.part(part)), type(method.part(part, options[part]))
    return _meaning(old, option) == _meaning(new, option)


def _meaning(cls: type, option: str) -> tuple[type | None, Any]:
    """The class that first declares the option, and the values that it takes in `cls`."""
    origin = next((base for base in reversed(cls.__mro__) if option in vars(base)), None)
    return origin, typing.get_type_hints(cls).get(option)


def _no_option(method: Method, key: str) -> InputError:
    known = sorted(set(method.get_params()) - {"classes"})
    return InputError(f"`{method.kind}` has no option {listing([key], known)}. It has: {', '.join(known)}.")


def preset_owners(methods: Iterable[str] = METHODS) -> dict[str, str]:
    """Each preset's method."""
    return {preset: name for name in methods for preset in method_class(name).presets}


def _preset(method: str | None, preset: str) -> tuple[str, Mapping[str, Any]]:
    owners = preset_owners([method] if method else METHODS)
    if (owner := owners.get(preset.lower())) is None:
        where = f" for `{method}`" if method else ""
        raise InputError(
            f"There is no preset {listing([preset], owners)}{where}. `fieldmark methods` lists them."
        )
    return owner, method_class(owner).presets[preset.lower()]
