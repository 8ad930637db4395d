"""The model file: safetensors arrays, and one JSON entry that describes them and holds their checksum."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from fieldmark import __version__
from fieldmark.atomic import replacing
from fieldmark.errors import FieldmarkError, InputError
from fieldmark.methods import METHODS, method_class
from fieldmark.storable import pack, unpack

FORMAT_VERSION = 1
_ENTRY = "fieldmark"


def write_model(path: str | Path, summary: Mapping[str, Any], contents: Mapping[str, Any]) -> None:
    """Store `contents`, with a `summary` in plain JSON for readers that do not want the weights."""
    header, arrays = _packed(summary, contents)
    with replacing(path) as scratch:
        # safetensors' own file writer would make the file readable by its owner alone.
        scratch.write_bytes(safetensors.numpy.save(arrays, {_ENTRY: json.dumps(header)}))


def model_checksum(summary: Mapping[str, Any], contents: Mapping[str, Any]) -> str:
    return _packed(summary, contents)[0]["checksum"]


def model_info(path: str | Path) -> dict[str, Any]:
    """What a model is, after checking that its file is whole. Builds nothing."""
    header, _ = _read(Path(path))
    with refusing(path):
        return header["summary"] | {key: header[key] for key in ("format_version", "written_by", "checksum")}


def read_model(path: str | Path) -> tuple[dict[str, Any], str]:
    """The contents, and their checksum."""
    header, arrays = _read(Path(path))
    with refusing(path):
        return unpack(header["contents"], arrays, _import_kind), header["checksum"]


def _import_kind(kind: str) -> None:
    """Methods and their parts are imported on demand, which registers the records that they store."""
    family, _, name = kind.partition(":")
    if kind in METHODS:
        method_class(kind)
    elif family in ("backbone", "head"):
        from fieldmark.methods.generative.backbones import BACKBONES, make_backbone
        from fieldmark.methods.generative.heads import HEADS, make_head

        known, make = (HEADS, make_head) if family == "head" else (BACKBONES, make_backbone)
        if name in known:
            make(name)


def _packed(
    summary: Mapping[str, Any], contents: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}
    header = {
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "summary": summary,
        "contents": pack(contents, arrays),
    }
    header["checksum"] = _checksum(header, arrays)
    return header, arrays


def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Make one with `fieldmark fit`.")
    with refusing(path), safetensors.safe_open(path, framework="numpy") as file:
        if _ENTRY not in (file.metadata() or {}):
            raise InputError("it is a safetensors file of another program")
        header = json.loads(file.metadata()[_ENTRY])
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"it has format {header['format_version']} and this release reads up to {FORMAT_VERSION}. "
                "Upgrade fieldmark"
            )
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        if header["checksum"] != _checksum(header, arrays):
            raise InputError("it is damaged, as its checksum does not match. Copy or fit it again")
    return header, arrays


@contextmanager
def refusing(path: str | Path) -> Iterator[None]:
    """Turn whatever goes wrong in opening a model into one message that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot open the model {path}: {str(error).rstrip('.')}.") from error
    except OSError as error:
        raise InputError(f"Cannot open the model {path}: {error}.") from error
    except MemoryError as error:
        raise InputError(f"Cannot open the model {path}: it needs more memory than is free.") from error
    except Exception as error:  # Pieces that do not fit together raise anything from IndexError upwards.
        raise InputError(
            f"Cannot open the model {path}: it is damaged, cut short or not a fieldmark model ({error}). "
            "Copy or fit it again."
        ) from error


@contextmanager
def suspecting(path: Path | None) -> Iterator[None]:
    """Opening tries only what prediction needs. A misfit among the other pieces shows when they are used."""
    try:
        yield
    except (FieldmarkError, OSError, MemoryError):
        raise
    except Exception as error:
        if path is None:
            raise
        raise InputError(
            f"Cannot use the model {path}: its pieces may not fit together ({error!r}). Copy or fit it again."
        ) from error


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    described = {key: value for key, value in header.items() if key != "checksum"}
    digest = hashlib.sha256(json.dumps(described).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.reshape(-1).data)
    return f"sha256:{digest.hexdigest()}"
