"""What a pretrained model's folder must hold, and a hash of what it does hold."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from fieldmark.errors import InputError

# All that is ever downloaded: no code, and no pickled weights.
FILES = [
    "config.json",
    "model.safetensors",
    "model.safetensors.index.json",
    "model-*-of-*.safetensors",
    "preprocessor_config.json",
    "processor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "vocab.*",
    "merges.txt",
    "*piece*.model",
    "modules.json",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}. Copy or download the encoder again.") from error


def _weight_files(folder: Path) -> list[str]:
    shards = set(read_json(folder / "model.safetensors.index.json").get("weight_map", {}).values())
    weights = {file if file.endswith(".safetensors") else "model.safetensors" for file in shards}
    return sorted(weights) or ["model.safetensors"]


def check_complete(name: str, folder: Path) -> None:
    for file in ["config.json", *_weight_files(folder)]:
        if not (folder / file).is_file():
            raise InputError(
                f"The encoder '{name}' has no {file}. Choose a transformers or timm model with safetensors "
                "weights: other formats can run code when they are loaded."
            )


def revision_of(folder: Path, commit: str = "") -> str:
    """As in `EncoderId`. The second half leaves out where it came from, so a copy is known for what it is."""
    weights = {*folder.glob("model*.safetensors"), *(folder / file for file in _weight_files(folder))}
    network = _digest([folder / "config.json", *sorted(weights)])
    rest = [
        path for pattern in FILES if "safetensors" not in pattern for path in sorted(folder.glob(pattern))
    ]
    return f"{commit or _digest(rest, network)}+{network}"


def _digest(paths: list[Path], salt: str = "") -> str:
    return hashlib.sha256("".join([salt, *map(_sha256, paths)]).encode()).hexdigest()[:32]


def _sha256(path: Path) -> str:
    try:
        # The hub's cache links each large file to a blob that is named by its SHA-256.
        if path.is_symlink() and (blob := re.search(r"blobs/([0-9a-f]{64})$", path.readlink().as_posix())):
            return blob[1]
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
