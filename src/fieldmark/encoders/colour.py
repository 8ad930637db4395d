"""Any colours as opaque sRGB, which is what encoders were trained on."""

import functools
import io

import numpy as np
from PIL import Image, ImageCms


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """A new RGB image from an 8-bit one, on white, by its ICC `profile`."""
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        cutout = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(cutout, mask=cutout)
    if isinstance(profile, bytes) and (transform := _transform(profile, mode)):
        return transform.apply(image.convert(mode))
    return image.convert("RGB")


@functools.lru_cache(16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB already. As in a browser, so too for a broken or misplaced one."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    ramp = Image.linear_gradient("L")
    bands = ramp, ramp.rotate(90), Image.radial_gradient("L"), ramp.rotate(180)
    probe = Image.merge(mode, bands[: len(mode)])
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
