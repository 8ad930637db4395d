"""Get a model from the Hugging Face hub, going online only for one that is not on disk."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from fieldmark.encoders.folders import FILES, check_complete, read_json
from fieldmark.errors import InputError, cause_of


def snapshot(name: str, revision: str) -> Path:
    """The model's folder in the hub's cache, which is named by its commit."""
    import huggingface_hub as hub

    origin = revision.partition("+")[0]
    # A revision that was recorded from a local folder starts with our own, shorter hash.
    commit = None if len(origin) in (0, 32) else origin

    def fetch(commit: str | None, offline: bool) -> Path:
        folder = hub.snapshot_download(name, revision=commit, allow_patterns=FILES, local_files_only=offline)
        check_complete(name, Path(folder))
        return Path(folder)

    def on_disk(commit: str | None) -> Path | None:
        with suppress(OSError, ValueError):
            if _has_companions(folder := fetch(commit, offline=True)):
                return folder
        return None

    if folder := on_disk(commit):
        return folder
    logging.getLogger("fieldmark").info("Downloading the encoder %s. This happens only once.", name)
    try:
        # With no network this fails at once, where the download of a commit would retry for half a minute.
        hub.model_info(name, revision=commit or "main", timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        return fetch(commit, offline=False)
    except InputError:
        raise
    except Exception as error:  # The hub's client also lets through those of its HTTP library.
        # Another commit on disk often differs only in its README. `Encoder` refuses other weights.
        others = Path(hub.constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}").glob("snapshots/*")
        for other in sorted(others, key=os.path.getmtime, reverse=True):
            if folder := on_disk(other.name):
                return folder
        raise InputError(
            f"Cannot download the encoder '{name}'. Check the name and the connection, or give a local "
            f"folder. The hub's client said: {cause_of(error)}."
        ) from error


def _has_companions(folder: Path) -> bool:
    """Other programs share the hub's cache, and may have fetched the weights and little else."""
    config = read_json(folder / "config.json")
    photos = "pretrained_cfg" in config or any(folder.glob("*processor_config.json"))
    text = (folder / "tokenizer_config.json").is_file()
    return (photos and text) if "text_config" in config else (photos or text)
