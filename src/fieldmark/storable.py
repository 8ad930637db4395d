"""Objects that a model file can hold: trees of plain values, arrays and registered records.

Loading builds only the classes registered here, from their declared fields, so it never runs stored code.
"""

import dataclasses
import math
import numbers
import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from fieldmark.errors import InputError
from fieldmark.shapes import Shapes, check_shapes

_KINDS: dict[str, type] = {}
# A folder to write in is for the person who runs a fit to choose, never for a file.
UNSTORED = ("checkpoint",)
# Whole numbers that set the memory or time of loading, adding or explaining, whatever the file's size.
_LARGEST = {
    **dict.fromkeys(("width", "conditions", "n_seen", "blocks"), 2**22),
    **dict.fromkeys(("hidden", "noise", "batch_size", "souls", "matrices"), 2**16),
    **dict.fromkeys(("unseen_shots", "seen_shots"), 20_000),
    "epochs": 10_000,
    "hidden_layers": 32,
}
_LONGEST_LIST = 256
_MOST_LETTERS = 2**27


def check_limit(name: str, value: Any) -> None:
    """Refuse an option or field that would make a small model ask for any amount of memory."""
    # `critic_hidden` and the like are widths too.
    largest = _LARGEST.get("hidden" if name.endswith("_hidden") else name.rpartition("__")[2])
    if largest is None:
        return
    sizes = value.ravel() if isinstance(value, np.ndarray) else value
    sizes = sizes if isinstance(sizes, tuple | list | np.ndarray) else [sizes]
    if len(sizes) > _LONGEST_LIST:
        raise InputError(f"`{name}` is past the limit of {_LONGEST_LIST} entries.")
    if any(isinstance(size, numbers.Integral) and int(size) > largest for size in sizes):
        raise InputError(f"`{name}` is past the limit of {largest:,}.")


def register(kind: str, cls: type) -> None:
    """Let a dataclass be stored under the name `kind`, which is part of the file format."""
    _KINDS[kind] = cls


@dataclass_transform(frozen_default=True, eq_default=False)
class Record:
    """A frozen dataclass that can be stored: `class Scaler(Record, kind="scaler")`."""

    kind: ClassVar[str]
    # What a file must give its array fields; see `fieldmark.shapes`.
    shapes: ClassVar[Shapes] = {}

    def __init_subclass__(cls, *, kind: str) -> None:
        cls.kind = kind
        dataclasses.dataclass(frozen=True, eq=False, init="__init__" not in vars(cls))(cls)
        register(kind, cls)


def pack(value: Any, arrays: dict[str, np.ndarray], path: str = "") -> Any:
    """Return `value` as JSON data, moving its numeric arrays into `arrays` under their paths."""

    def pack_items(items: Any) -> dict[str, Any]:
        return {key: pack(item, arrays, f"{path}/{key}") for key, item in items}

    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "U":
            return {"strings": value.tolist()}
        path = f"{path}#{len(arrays)}" if path in arrays else path
        # safetensors scrambles arrays that are not in C order, and stores only little-endian bytes.
        arrays[path] = np.asarray(value, value.dtype.newbyteorder("<"), order="C")
        return {"array": path}
    if isinstance(value, tuple | list):
        return list(pack_items(enumerate(value)).values())
    if isinstance(value, Mapping):
        return {"dict": pack_items(value.items())}
    kind = getattr(value, "kind", "")
    if not dataclasses.is_dataclass(value) or _KINDS.get(kind) is not type(value):
        raise InputError(f"Cannot save {path or 'this'}: a model file cannot hold a {type(value).__name__}.")
    names = (field.name for field in dataclasses.fields(value))
    fields = ((name, None if name in UNSTORED else getattr(value, name)) for name in names)
    return {"kind": kind, "fields": pack_items(fields)}


def unpack(tree: Any, arrays: dict[str, np.ndarray], declare: Callable[[str], None] | None = None) -> Any:
    """The inverse of `pack`. Lists come back as tuples. `declare` may register a kind that is not known.

    Arrays are taken out of `arrays`, so that a tree cannot multiply one by naming it again and again.
    """
    match tree:
        case list():
            return tuple(unpack(item, arrays, declare) for item in tree)
        case {"array": path}:
            if path not in arrays:
                raise InputError(f"its array {path} is missing, or is used twice")
            # An empty array takes no room in the file, however long its other sides are.
            if not arrays[path].size:
                check_limit("width", math.prod(filter(None, arrays[path].shape)))
            return arrays.pop(path)
        case {"strings": strings}:
            texts = np.array(strings, dtype=object)
            if texts.size * max(map(len, map(str, texts.flat)), default=0) > _MOST_LETTERS:
                raise InputError(f"its names, padded to the longest, pass {_MOST_LETTERS:,} letters")
            return texts.astype(str)
        case {"dict": items}:
            return {key: unpack(item, arrays, declare) for key, item in items.items()}
        case {"kind": kind, "fields": fields}:
            if kind not in _KINDS and declare:
                declare(kind)
            if kind not in _KINDS:
                raise InputError(f"it needs '{kind}'. Import the code that defines it, or upgrade fieldmark")
            return _build(_KINDS[kind], unpack({"dict": fields}, arrays, declare))
        case dict():
            raise InputError("it holds an entry that this release does not know")
    return tree


def _build(cls: Any, fields: dict[str, Any]) -> Any:
    for field in dataclasses.fields(cls):
        value = fields.get(field.name)
        # An array takes its room in the file, so it needs no limit, whatever it is called.
        if field.type is not np.ndarray:
            check_limit(field.name, value)
        elif not isinstance(value, np.ndarray | None):
            raise InputError(f"its `{field.name}` is not an array")
        if field.type in (int, float, float | None) and not isinstance(value, int | float | None):
            raise InputError(f"its `{field.name}` is not a number")
        kind = field.type
        if isinstance(kind, type) and issubclass(kind, Record) and not isinstance(value, kind | None):
            raise InputError(f"its `{field.name}` is of the wrong kind")
    built = cls(**{name: None if name in UNSTORED else value for name, value in fields.items()})
    if isinstance(built, Record):
        check_shapes(vars(built), built.shapes)
    else:
        built.check_options()
    return built
