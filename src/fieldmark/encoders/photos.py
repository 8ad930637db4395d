"""Any photo, in any format, as the upright 8-bit sRGB image that a person would see."""

import functools
import io
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageFile, ImageOps, JpegImagePlugin, UnidentifiedImageError

from fieldmark.encoders.colour import in_srgb
from fieldmark.encoders.depth import decoded, eight_bits
from fieldmark.errors import FieldmarkError, InputError, import_extra

Photo: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_PIXELS = 250_000_000
MAX_BYTES = 2**30

# Pillow opens much else besides, some of it by starting other programs.
_FORMATS = ("PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF", "HEIF")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")


def open_photo(source: Photo, *, min_side: int | None = None) -> Image.Image:
    """Decode a file, its bytes, a PIL image or a (height, width[, channels]) array into a new image.

    With `min_side`, a large JPEG is decoded at a half, a quarter or an eighth of its size, as long as
    both sides keep that many pixels. An unreadable photo raises `InputError`, whose message is the reason.
    """
    if isinstance(source, str | os.PathLike):
        source = read_photo(source)
    try:
        if isinstance(source, bytes):
            return _plain(decoded(functools.partial(_opened, source, min_side)))
        return _plain(source if isinstance(source, Image.Image) else _from_array(source))
    except FieldmarkError as error:
        raise InputError(str(error)) from error
    except UnidentifiedImageError as error:
        raise InputError("This is not a photo in a known format, such as JPEG, PNG or TIFF.") from error
    except Image.DecompressionBombError as error:
        raise InputError(
            f"The photo is over the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels. Shrink it."
        ) from error
    except MemoryError as error:
        raise InputError("There is not enough memory to decode the photo. Shrink it.") from error
    except Exception as error:  # Decoders report damage as almost any kind of exception.
        raise InputError(f"The photo is damaged: {str(error).strip().rstrip('.')}.") from error


def read_photo(path: str | os.PathLike[str]) -> bytes:
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError("This is not a file.")
        if status.st_size > MAX_BYTES:
            raise InputError(f"The file is over the limit of {MAX_BYTES:,} bytes. Shrink it.")
        return Path(path).read_bytes()
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"The file cannot be read: {getattr(error, 'strerror', error)}.") from error


def _opened(data: bytes, min_side: int | None) -> ImageFile.ImageFile:
    if not data:
        raise InputError("The file is empty.")
    image: ImageFile.ImageFile
    if data.startswith(b"\xff\xd8\xff"):
        # `Image.open` has a process-wide limit that is below what 200-megapixel phones take.
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    else:
        if data[4:8] == b"ftyp" and data[8:12] in _HEIC_BRANDS and b"avif" not in data[:40]:
            _enable_heic()
        Image.init()
        image = Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])
    _check_size(*image.size)
    if min_side and image.format == "JPEG":
        image.draft(None, (min_side, min_side))
    return image


@functools.cache
def _enable_heic() -> None:
    import_extra("pillow_heif", "heic").register_heif_opener()


def _check_size(width: int, height: int) -> None:
    if not width * height:
        raise InputError("The photo has no pixels.")
    if width * height > MAX_PIXELS:
        raise InputError(
            f"The photo, {width} x {height}, is over the limit of {MAX_PIXELS:,} pixels. Shrink it."
        )


def _plain(image: Image.Image) -> Image.Image:
    _check_size(*image.size)
    image.load()
    metadata = dict(image.info)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(eight_bits(np.asarray(image)))
    image = in_srgb(image, metadata.get("icc_profile"))
    image.info = metadata
    with suppress(Exception):  # Broken metadata does not make the picture unreadable.
        ImageOps.exif_transpose(image, in_place=True)
    image.info = {}  # Otherwise, opening the result again would turn and convert it again.
    return image


def _from_array(array: np.ndarray) -> Image.Image:
    if not isinstance(array, np.ndarray):
        raise InputError(f"A photo is a path, bytes, a PIL image or an array, not {type(array).__name__}.")
    if array.dtype.kind not in "buif" or array.ndim not in (2, 3) or array.shape[2:] > (4,):
        raise InputError(
            "A photo's array holds numbers, as (height, width) or (height, width, up to 4 channels), "
            f"but this one is {array.dtype} with shape {array.shape}."
        )
    _check_size(array.shape[1], array.shape[0])
    return Image.fromarray(eight_bits(array[..., 0] if array.shape[2:] == (1,) else array))
