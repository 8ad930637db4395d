"""Pixels of more than 8 bits, which Pillow would clip, or cut down to their high byte."""

import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION

from fieldmark.errors import InputError

# Cameras put 8 to 16 bits into 16-bit files, and do not say how many. Encoders hardly notice a gain that
# is out by one bit, but they do notice 12 bits that are read as 16.
_WHITES = tuple(2**bits - 1 for bits in range(8, 17))
# Pillow's names for 16-bit colour: big-endian, little-endian, or as on this machine.
_DEEP_COLOUR = re.compile(r"([RGBAX]+;16)([BLN])")


def eight_bits(values: np.ndarray) -> np.ndarray:
    """White is the first of `_WHITES` that the values fit under. For floats, 1 comes before those."""
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    integers = values.dtype.kind in "iu"
    # Filters leave floats a little outside their range.
    whites, slack = (_WHITES, 0) if integers else ((1, *_WHITES), 0.25)
    # A picture that was widened from 8 bits shows its range, however dark it is.
    widened = integers and high > 255 and not (values % 257).any()
    for white in whites[-1:] if widened else whites:
        if -slack * high <= low and high <= (1 + slack) * white:
            return np.rint(values.astype(np.float32) * (255 / white)).clip(0, 255).astype(np.uint8)
    raise InputError(
        f"The pixel values run from {low:g} to {high:g}. Scale them to 0-1, 0-255 or 0-65535 first."
    )


def decoded(open_file: Callable[[], ImageFile.ImageFile]) -> Image.Image:
    """The picture in a file, with 16-bit RGB scaled as `eight_bits` scales grey."""
    image = _with_deep_planes(open_file())
    low_tiles = [tile._replace(args=_other_byte(tile.args)) for tile in image.tile]
    if low_tiles == image.tile:
        return image
    pixels = np.array(image)
    if pixels[..., :3].max() < 128:
        values = pixels[..., :3].astype(np.uint16) << 8
        # Read in the wrong byte order, a file gives up its low bytes too. Compressed planes do not.
        if not (_has_deep_planes(image) and low_tiles[0].codec_name == "libtiff"):
            low = open_file()
            low.tile = low_tiles
            values |= np.asarray(low)[..., :3]
        pixels[..., :3] = eight_bits(values)
        image.frombytes(pixels.tobytes())
    return image


def _has_deep_planes(image: Image.Image) -> bool:
    """Whether it is a TIFF that keeps its 16-bit colours apart, as programs for maps and microscopes do."""
    tags = getattr(image, "tag_v2", {})
    return tags.get(PLANAR_CONFIGURATION) == 2 and 16 in tags.get(BITSPERSAMPLE, ()) and "RGB" in image.mode


def _with_deep_planes(image: Any) -> ImageFile.ImageFile:
    """Pillow takes uncompressed planes for 8-bit ones, and so reads noise."""
    if _has_deep_planes(image) and image.tile[0].codec_name == "raw":
        order = "B" if image.tag_v2.prefix == b"MM" else "L"
        image.tile = [
            tile._replace(args=(f"{tile.args[0]};16{order}", *tile.args[1:])) for tile in image.tile
        ]
    return image


def _other_byte(arguments: Any) -> Any:
    """A decoder's arguments, with 16-bit colour in the opposite byte order."""
    if isinstance(arguments, tuple) and arguments:
        return (_other_byte(arguments[0]), *arguments[1:])
    if isinstance(arguments, str) and (found := _DEEP_COLOUR.fullmatch(arguments)):
        return found[1] + {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}[found[2]]
    return arguments
