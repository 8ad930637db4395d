"""Load networks through transformers: quietly, from safetensors alone, and running none of their own code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from fieldmark.encoders.checkpoint import Checkpoint
from fieldmark.errors import InputError

# With these, transformers reads other files than those that were checked, or fetches compiled code.
_DETOURS = ("transformers_weights", "configuration_files", "quantization_config")


def load_model(
    checkpoint: Checkpoint, classes: dict[str, str], device: torch.device, precision: str, **options: Any
) -> Any:
    """`classes` names the transformers class for those kinds of model of which only a part is wanted."""
    if checkpoint.kind == "clip":  # A tower's own setting is often left at a default that is not true.
        options["projection_dim"] = checkpoint.config.get("projection_dim", 512)
    if arguments := checkpoint.config.get("model_args"):
        # timm saves the number of classes, which transformers sets too. Weights come from our file alone.
        dropped = ("num_classes", "checkpoint_path")
        options["model_args"] = {key: value for key, value in arguments.items() if key not in dropped}
    _check_plain(checkpoint)
    with checkpoint.loading(), _quiet():
        model, report = getattr(transformers, classes.get(checkpoint.kind, "AutoModel")).from_pretrained(
            checkpoint.folder,
            dtype=getattr(torch, precision),
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            output_loading_info=True,
            **options,
        )
        # transformers fills missing weights with random numbers. A text model's pooler is never read.
        unread = () if checkpoint.preprocessing else ("pooler.",)
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unread)):
            raise ValueError(f"its weights lack {missing[0]}")
    return model.to(device).eval()


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    # The first SigLIP's own class needs sentencepiece. Its tokenizer.json does not.
    plain = checkpoint.read("tokenizer_config.json").get("tokenizer_class") == "SiglipTokenizer"
    with checkpoint.loading(), _quiet():
        tokenizer = (transformers.TokenizersBackend if plain else transformers.AutoTokenizer).from_pretrained(
            checkpoint.folder, trust_remote_code=False, local_files_only=True, padding_side="right"
        )
        # With its files missing, transformers makes a tokenizer that knows no words.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer")
    return tokenizer


def _check_plain(checkpoint: Checkpoint) -> None:
    """`trust_remote_code` and `use_safetensors` do not cover all that a folder can ask for."""
    adapters = [path.name for path in checkpoint.folder.glob("adapter_config.json")]
    if found := [*_detours(checkpoint.config), *adapters]:
        raise InputError(
            f"Cannot use the encoder '{checkpoint.name}': its {found[0]} asks for other files or code. "
            "Choose another encoder, or remove that from a local copy."
        )


def _detours(config: dict[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        kernel = key.endswith(("_implementation", "_implementation_internal"))
        if (
            (key in _DETOURS and value)
            or (kernel and value not in (None, "eager", "sdpa"))
            or (key == "architecture" and ":" in str(value))  # timm follows `hf-hub:` and `local-dir:`.
        ):
            yield key
        elif isinstance(value, dict) and key != "label2id":
            yield from _detours(value)


@contextmanager
def _quiet() -> Iterator[None]:
    logging = transformers.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    # `disable_progress_bar` would also change the hub client's settings.
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
