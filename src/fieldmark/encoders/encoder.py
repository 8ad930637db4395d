"""A pretrained network that turns photos, text or both into vectors."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fieldmark.dataset import EncoderId
from fieldmark.encoders.cache import Cache, cache_key
from fieldmark.encoders.checkpoint import Checkpoint
from fieldmark.encoders.preprocessing import Preprocessing
from fieldmark.errors import DivergenceError, InputError, cause_of
from fieldmark.progress import track

if TYPE_CHECKING:
    import torch

    from fieldmark.encoders.photo_tower import PhotoTower
    from fieldmark.encoders.text_tower import TextTower

DEFAULT_ENCODER = "google/siglip2-base-patch16-224"
PRECISIONS = ("auto", "float32", "bfloat16", "float16")
_TEXT_BATCH = 32


class Encoder:
    """Nothing is downloaded or loaded until it is needed, and each tower is loaded on its own.

    Parameters
    ----------
    name : a hub name or a local folder; or an `EncoderId`, to insist on its revision and preprocessing.
    device : "auto", "cpu", "cuda", "cuda:1" or "mps".
    precision : "auto" is bfloat16 where the hardware has it, and decodes large JPEGs at a reduced size.
        "float32" takes no shortcut.
    cache : whether to keep vectors on disk, and reuse them.
    """

    def __init__(
        self,
        name: str | os.PathLike[str] | EncoderId = DEFAULT_ENCODER,
        *,
        device: str = "auto",
        precision: str = "auto",
        cache: bool = True,
    ) -> None:
        if precision not in PRECISIONS:
            raise InputError(f"There is no precision '{precision}'. Choose from: {', '.join(PRECISIONS)}.")
        self._wanted = name if isinstance(name, EncoderId) else EncoderId(os.fspath(name))
        self.name, self.device, self.precision = self._wanted.name, device, precision
        self.cache = Cache(cache)

    def __repr__(self) -> str:
        return f"Encoder({self.name!r})"

    def sibling(self, name: str | EncoderId) -> "Encoder":
        """Another model with this one's device, precision and cache."""
        other = Encoder(name, device=self.device, precision=self.precision)
        other.cache = self.cache
        return other

    @cached_property
    def id(self) -> EncoderId:
        found = _identify(self._checkpoint)
        # A copy of the wanted network keeps that network's revision.
        return replace(found, revision=self._wanted.revision) if "+" in self._wanted.revision else found

    @property
    def has_text(self) -> bool:
        return self._checkpoint.is_dual or self._checkpoint.preprocessing is None

    @property
    def preprocessing(self) -> Preprocessing:
        if self._checkpoint.preprocessing is None:
            raise InputError(
                f"The encoder '{self.name}' does not read photos: it has no preprocessor_config.json. "
                f"Choose one that does, such as {DEFAULT_ENCODER}."
            )
        return self._checkpoint.preprocessing

    @cached_property
    def width(self) -> int:
        """The length of its vectors. Only for an unusual kind of model does this run the network."""
        config = self._checkpoint.config
        if self._checkpoint.kind == "siglip":
            return config.get("vision_config", {}).get("hidden_size", 768)
        if self._checkpoint.kind == "clip":
            return config.get("projection_dim", 512)
        if self._checkpoint.kind == "dinov2" and "hidden_size" in config:
            return config["hidden_size"]
        if self.has_text:
            return self.encode_texts(["width"]).shape[1]
        return self.encode_pixels(np.zeros((1, *self.preprocessing.crop[::-1], 3), np.uint8)).shape[1]

    @property
    def min_side(self) -> int | None:
        """The size down to which a JPEG may be reduced while decoding, without changing the features."""
        return 3 * max(self.preprocessing.crop) if self.precision == "auto" else None

    @cached_property
    def batch_size(self) -> int:
        return 16 if self._device.type == "cpu" else 64

    @cached_property
    def fingerprint(self) -> tuple[str, ...]:
        """All that its vectors depend on, apart from the input."""
        return self._checkpoint.revision, self.id.preprocessing, self._precision

    def encode_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """(n, d) features of photos that went through `preprocessing.pixels`. Not cached."""
        with self._running():
            return self._finite(self._photo_tower(pixels))

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """(n, d) unit vectors of texts of any length."""
        if not self.has_text:
            raise InputError(f"The encoder '{self.name}' does not read text. Choose a sentence encoder.")
        if not all(text.strip() for text in texts):
            raise InputError("A text to encode is blank. Fill it in, or leave it out.")
        if not len(texts):
            return np.empty((0, self.width), np.float32)
        keys = {text: cache_key(self.fingerprint, "text", str(text)) for text in texts}
        vectors = self.cache.get(list(keys.values()))
        # Texts of like length share a batch, so little of it is padding.
        missing = sorted((text for text, key in keys.items() if key not in vectors), key=len)
        with track("Reading text", len(missing), unit="text") as advance:
            for start in range(0, len(missing), _TEXT_BATCH):
                batch = missing[start : start + _TEXT_BATCH]
                with self._running():
                    made = self._finite(self._text_tower(batch))
                fresh = {keys[text]: vector for text, vector in zip(batch, made, strict=True)}
                self.cache.put(fresh)
                vectors |= fresh
                advance(len(batch))
        return np.stack([vectors[keys[text]] for text in texts])

    @contextmanager
    def _running(self) -> Iterator[None]:
        """A tower's first call also moves it to the device, which can fail in the same ways."""
        try:
            yield
        except InputError:
            raise
        except (RuntimeError, ValueError) as error:  # Too little memory, or a size that it does not take.
            raise InputError(
                f"The encoder '{self.name}' cannot run on {self._device}: {cause_of(error)}. "
                "Choose another encoder or device."
            ) from error

    def _finite(self, vectors: np.ndarray) -> np.ndarray:
        if not np.isfinite(vectors).all():
            raise DivergenceError(
                f"The encoder '{self.name}' gave numbers that are not finite in {self._precision}. "
                "Try the precision float32; if that fails too, its weights are damaged."
            )
        return vectors

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        checkpoint = Checkpoint.find(self.name, self._wanted.revision)
        found, wanted = _identify(checkpoint), self._wanted
        for part, same in [
            ("revision", checkpoint.is_revision(wanted.revision)),
            ("preprocessing", found.preprocessing == wanted.preprocessing),
        ]:
            if getattr(wanted, part) and not same:
                raise InputError(
                    f"The encoder '{self.name}' is not the one that made the features: its {part} is "
                    f"{getattr(found, part)}, not {getattr(wanted, part)}. "
                    "Give the one that `fieldmark info` names, or fit again."
                )
        return checkpoint

    @cached_property
    def _device(self) -> "torch.device":
        from fieldmark.hardware import pick_device

        return pick_device(self.device)

    @cached_property
    def _precision(self) -> str:
        from fieldmark.hardware import has_bfloat16

        if self.precision != "auto":
            return self.precision
        return "bfloat16" if has_bfloat16(self._device) else "float32"

    @cached_property
    def _photo_tower(self) -> "PhotoTower":
        from fieldmark.encoders.photo_tower import PhotoTower

        return PhotoTower(self._checkpoint, self.preprocessing, self._device, self._precision)

    @cached_property
    def _text_tower(self) -> "TextTower":
        from fieldmark.encoders.text_tower import TextTower

        return TextTower(self._checkpoint, self._device, self._precision)


def _identify(checkpoint: Checkpoint) -> EncoderId:
    preprocessing = checkpoint.preprocessing
    return EncoderId(checkpoint.name, checkpoint.revision, preprocessing.to_json() if preprocessing else "")
