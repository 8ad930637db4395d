"""How a photo becomes a network's input.

A checkpoint's settings are resolved to a few numbers and applied here. So they can be recorded in a model
file, and a library upgrade cannot change them.
"""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from PIL import Image

from fieldmark.errors import InputError

# The transformers processors that only resize, crop and normalise, each with what it assumes when its file
# is silent: (a bare size is the shorter side, crop, filter).
_PROCESSORS = {
    "bit": (True, True, 3),
    "clip": (True, True, 3),
    "convnext": (True, False, 3),
    "deit": (False, True, 3),
    "dinov3vit": (False, False, 2),
    "siglip": (False, False, 3),
    "vit": (False, False, 2),
}


@dataclass(frozen=True)
class Preprocessing:
    """Resize, cut out the centre, and standardise.

    Attributes
    ----------
    resize : the shorter side, or the (width, height) to squash to.
    crop : the (width, height) that the network sees.
    resample : the name of a Pillow filter.
    mean, std : for each channel, on a scale of 0 to 1.
    """

    resize: int | tuple[int, int]
    crop: tuple[int, int]
    resample: str
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def __post_init__(self) -> None:
        if np.greater(self.crop, self.resize).any():
            raise InputError("its preprocessing pads the photo, which is not supported")

    @classmethod
    def from_timm(cls, config: dict[str, Any]) -> Self:
        _, height, width = config["input_size"]
        resize = tuple(int(side / config.get("crop_pct", 0.875)) for side in (width, height))
        mode = config.get("crop_mode", "center")
        if mode != "squash" and (mode != "center" or width != height):
            raise InputError(f"its crop mode, '{mode}' at {width} x {height}, is not supported")
        return cls(
            resize[0] if mode == "center" else (resize[0], resize[1]),
            (width, height),
            config.get("interpolation", "bicubic"),
            tuple(config["mean"]),
            tuple(config["std"]),
        )

    @classmethod
    def from_transformers(cls, config: dict[str, Any], model_type: str) -> Self:
        """Early models name no processor, and get that of their `model_type`."""
        kind = config.get("image_processor_type") or config.get("feature_extractor_type") or model_type
        family = kind.split("ImageProcessor")[0].removesuffix("FeatureExtractor").lower()
        steps = (config.get(step, True) for step in ("do_resize", "do_rescale", "do_normalize"))
        to_unit_range = math.isclose(config.get("rescale_factor", 1 / 255), 1 / 255, rel_tol=1e-3)
        if family not in _PROCESSORS or not all(steps) or not to_unit_range:
            raise InputError(f"its preprocessing, {kind}, is not supported")
        by_shorter_side, cropped, resample = _PROCESSORS[family]
        size = config["size"]
        if isinstance(size, int) and by_shorter_side:
            size = {"shortest_edge": size}
        resize = (
            size["shortest_edge"] if isinstance(size, dict) and size.get("shortest_edge") else _sides(size)
        )
        crop = _sides(config["crop_size"] if config.get("do_center_crop", cropped) else resize)
        if family == "convnext":
            resize = int(crop[0] / config.get("crop_pct", 0.875)) if crop[0] < 384 else crop
        return cls(
            resize,
            crop,
            Image.Resampling(config.get("resample", resample)).name.lower(),
            tuple(config["image_mean"]),
            tuple(config["image_std"]),
        )

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    def pixels(self, image: Image.Image) -> np.ndarray:
        """(height, width, 3) bytes. Standardising them is left to the device."""
        if isinstance(self.resize, int):
            width, height = (side * self.resize // min(image.size) for side in image.size)
        else:
            width, height = self.resize
        # An odd margin is rounded as in torchvision, which timm, DINOv2 and CLIP were evaluated with.
        left, top = round((width - self.crop[0]) / 2), round((height - self.crop[1]) / 2)
        edges = np.array([left, top, left + self.crop[0], top + self.crop[1]])
        # Resizing only the part that is kept gives the same pixels, and a long thin photo cannot fill memory.
        x0, y0, x1, y1 = edges * (image.size * 2) / (width, height, width, height)
        return np.asarray(image.resize(self.crop, Image.Resampling[self.resample.upper()], (x0, y0, x1, y1)))


def _sides(size: Any) -> tuple[int, int]:
    if isinstance(size, dict):
        return size["width"], size["height"]
    return (size, size) if isinstance(size, int) else (size[0], size[1])
