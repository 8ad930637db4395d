"""A pretrained model on disk: which version it is, and what its settings say."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from fieldmark.encoders.folders import check_complete, read_json, revision_of
from fieldmark.encoders.hub import snapshot
from fieldmark.encoders.preprocessing import Preprocessing
from fieldmark.errors import InputError, cause_of


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    revision: str

    @classmethod
    def find(cls, name: str, revision: str = "") -> Self:
        """`name` is a folder or a hub name."""
        folder = Path(name).expanduser()
        if name and folder.is_dir():
            check_complete(name, folder)
            return cls(str(folder.resolve()), folder.resolve(), revision_of(folder))
        if not name or folder.is_absolute() or name.startswith(".") or name.count("/") > 1:
            raise InputError(f"There is no encoder folder '{name}'. Give a model's folder or its hub name.")
        folder = snapshot(name, revision)
        return cls(name, folder, revision_of(folder, commit=folder.name))

    def is_revision(self, revision: str) -> bool:
        """Whether `revision`, or a bare hub commit, names this same network."""
        origin, _, network = self.revision.partition("+")
        return revision == origin or revision.endswith(f"+{network}")

    def read(self, file: str) -> Any:
        """The content of a JSON file, or {} if the model has no such file."""
        return read_json(self.folder / file)

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read("config.json")

    @property
    def kind(self) -> str:
        return self.config.get("model_type", "timm_wrapper")

    @property
    def is_dual(self) -> bool:
        """Whether it puts photos and text in one space."""
        return self.kind in ("siglip", "clip")

    @cached_property
    def preprocessing(self) -> Preprocessing | None:
        """None for a model that reads only text."""
        processor = self.read("processor_config.json").get("image_processor")
        processor = processor or self.read("preprocessor_config.json")
        try:
            if "text_config" in self.config and not self.is_dual:
                raise InputError(f"its kind, '{self.kind}', is not supported")
            if "pretrained_cfg" in self.config:
                return Preprocessing.from_timm(self.config["pretrained_cfg"])
            return Preprocessing.from_transformers(processor, self.kind) if processor else None
        except (KeyError, TypeError, ValueError) as error:
            cause = f"its preprocessing does not state {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"Cannot use the encoder '{self.name}': {cause}. "
                "Choose a SigLIP of fixed resolution, a CLIP, a DINOv2 or a timm model."
            ) from error

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Turn any failure to load these files into one message."""
        try:
            yield
        except Exception as error:  # Each library that takes part has exceptions of its own.
            raise InputError(
                f"Cannot load the encoder '{self.name}': {cause_of(error)}. "
                f"Copy or download {self.folder} again, or choose another encoder."
            ) from error
