import io
import os
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, TiffImagePlugin

from fieldmark import InputError
from fieldmark.encoders import open_photo, photos
from fieldmark.encoders.views import take_view

ROWS, COLUMNS = np.mgrid[:48, :64]
RGB = np.dstack([4 * COLUMNS, 5 * ROWS, 250 - 2 * (ROWS + COLUMNS)]).astype(np.uint8)
GREY = RGB[..., 0]
PLAIN = Image.fromarray(RGB)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def distance(source, twin):
    image = open_photo(source)
    assert (image.mode, image.size) == ("RGB", twin.shape[1::-1])
    return np.abs(np.asarray(image, float) - np.atleast_3d(twin)).mean()


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "WEBP", "JPEG", "AVIF", "JPEG2000", "PPM"])
def test_each_format_gives_the_picture(kind):
    assert distance(saved(PLAIN, kind), RGB) < 3


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk(kind):
    assert distance(saved(PLAIN.convert("CMYK"), kind), RGB) < 2


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
BGR = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_a_colour_profile_is_applied_once(kind):
    data = saved(Image.fromarray(RGB[..., ::-1]), kind, icc_profile=BGR)
    for source in (data, Image.open(io.BytesIO(data)), open_photo(data)):
        assert distance(source, RGB) < 3


def test_profiles_that_change_nothing():
    for profile in (SRGB, SRGB[:200], b"not a profile"):
        assert distance(saved(PLAIN, "PNG", icc_profile=profile), RGB) == 0
    assert distance(saved(Image.fromarray(GREY), "PNG", icc_profile=BGR), GREY) == 0


def test_heic_is_turned_once():
    pillow_heif = pytest.importorskip("pillow_heif")
    exif = Image.Exif()
    exif[274] = 6
    file = io.BytesIO()
    pillow_heif.from_bytes("RGB", (48, 64), np.rot90(RGB).tobytes()).save(file, exif=exif.tobytes())
    assert distance(file.getvalue(), RGB) < 4


def test_heic_without_its_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    photos._enable_heic.cache_clear()
    with pytest.raises(InputError, match=r"pip install.*heic"):
        open_photo(b"\0\0\0\x18ftypheic" + bytes(40))


STORED = {
    1: RGB,
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.swapaxes(0, 1),
    6: np.rot90(RGB),
    7: RGB[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(RGB, -1),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_rotation_is_applied_once(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(Image.fromarray(STORED[orientation]), kind, exif=exif)
    for source in (data, Image.open(io.BytesIO(data)), open_photo(data)):
        assert distance(source, RGB) < 3


@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_broken_exif_does_not_lose_the_picture():
    assert distance(saved(PLAIN, "JPEG", exif=b"Exif\0\0not metadata"), RGB) < 2


@pytest.mark.parametrize(
    "values",
    [
        GREY,
        GREY.astype(np.uint16) * 257,
        (GREY.astype(np.uint16) * 257).astype(">u2"),
        np.rint(GREY * (4095 / 255)).astype(np.uint16),
        GREY.astype(np.uint16),
        GREY.astype(np.int32) * 257,
        GREY.astype(np.float32) / 255,
        GREY.astype(np.float32),
    ],
)
def test_grey_of_any_depth(values):
    assert distance(values, GREY) == distance(saved(Image.fromarray(values), "TIFF"), GREY) == 0


def test_a_dark_sixteen_bit_photo_stays_dark():
    assert distance(saved(Image.fromarray((GREY // 8).astype(np.uint16) * 257), "PNG"), GREY // 8) == 0
    assert distance(deep_png((RGB // 8).astype(np.uint16) * 257), RGB // 8) == 0


def deep_png(values):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = struct.pack(">IIBBBBB", 64, 48, 16, {3: 2, 4: 6}[values.shape[2]], 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def deep_tiff(values, order, compressed, planes=False):
    strips = [
        part.astype(f"{order}u2").tobytes() for part in (values.transpose(2, 0, 1) if planes else [values])
    ]
    strips = [zlib.compress(strip) if compressed else strip for strip in strips]
    tags = TiffImagePlugin.ImageFileDirectory_v2(prefix=b"II" if order == "<" else b"MM")
    sizes = tuple(map(len, strips))
    tags.update({256: 64, 257: 48, 258: (16,) * 3, 259: 8 if compressed else 1, 262: 2, 277: 3, 278: 48})
    tags.update({273: tuple(sum(sizes[:n]) for n in range(len(sizes))), 279: sizes, 284: 1 + planes})
    return tags.prefix + struct.pack(f"{order}HI", 42, 8) + tags.tobytes(8) + b"".join(strips)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_grey_and_colour_from_a_camera_of_any_depth(bits):
    values = np.rint(RGB * ((2**bits - 1) / 255)).astype(np.uint16)
    assert distance(saved(Image.fromarray(values[..., 0]), "PNG"), GREY) == 0
    tiffs = [deep_tiff(values, order, compressed) for order in "<>" for compressed in (False, True)]
    opaque = np.dstack([values, np.full_like(GREY, 65535, np.uint16)])
    for source in (values, deep_png(values), deep_png(opaque), *tiffs):
        assert distance(source, RGB) == 0


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("white", "compressed", "error"), [(65535, 0, 0), (4095, 0, 0), (65535, 1, 0), (4095, 1, 9)]
)
def test_a_tiff_in_planes(order, white, compressed, error):
    assert distance(deep_tiff(np.rint(RGB * (white / 255)), order, compressed, planes=True), RGB) <= error


def test_one_level_more_at_most_halves_the_gain():
    for brightest in (255, 1023, 4095, 16383):
        frame = np.array([[brightest, brightest + 1]], np.uint16)
        assert open_photo(frame[:, :1]).getpixel((0, 0))[0] == 255
        assert open_photo(frame).getpixel((0, 0))[0] == 127


def test_arrays():
    for values in (RGB / 255, RGB.astype(int), RGB.astype(np.uint16) * 257, np.asfortranarray(RGB)):
        assert distance(values, RGB) == 0
    assert distance(GREY[..., None], GREY) == distance(GREY > 99, 255 * (GREY > 99)) == 0
    assert distance(np.array([[-0.01, 0.4, 1.01]]), np.array([[0, 102, 255]])) == 0


def test_transparent_parts_are_white():
    hidden = COLUMNS < 20
    alpha = np.where(hidden, 0, 255).astype(np.uint8)
    twin = np.where(hidden[..., None], 255, RGB)
    assert distance(np.dstack([RGB, alpha]), twin) == 0
    assert distance(saved(Image.fromarray(np.dstack([RGB, alpha])), "PNG"), twin) == 0
    assert distance(saved(Image.fromarray(np.dstack([GREY, alpha])), "PNG"), twin[..., 0]) == 0
    palette = Image.fromarray((~hidden).astype(np.uint8))
    palette.putpalette([255, 0, 0, 0, 0, 255])
    for kind in ("PNG", "GIF"):
        white_and_blue = np.where(hidden[..., None], 255, (0, 0, 255))
        assert distance(saved(palette, kind, transparency=0), white_and_blue) == 0


def test_the_callers_image_is_left_alone():
    image = PLAIN.copy()
    image.info["note"] = "mine"
    assert open_photo(image) is not image
    assert image.info == {"note": "mine"}


def claiming(kind, width, height):
    """A small file whose header states another size."""
    data = bytearray(saved(PLAIN, kind))
    if kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    else:
        struct.pack_into(">II", data, 16, width, height)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    return bytes(data)


BAD = {
    "empty": (b"", "empty"),
    "text": (b"<html>Not found</html>", "not a photo"),
    "postscript": (saved(PLAIN, "EPS"), "not a photo"),
    "half a jpeg": (saved(PLAIN, "JPEG", quality=100)[:-500], "damaged"),
    "a jpeg's start": (saved(PLAIN, "JPEG")[:20], "damaged"),
    "half a png": (saved(PLAIN, "PNG")[:90], "damaged"),
    "huge jpeg": (claiming("JPEG", 20_000, 20_000), "limit of 250,000,000 pixels"),
    "huge png": (claiming("PNG", 20_000, 20_000), "limit of 178,956,970 pixels"),
    "missing": ("no/such/photo.jpg", "No such file"),
    "folder": (".", "not a file"),
    "channels first": (RGB.transpose(2, 0, 1), r"shape \(3, 48, 64\)"),
    "no pixels": (np.zeros((0, 4)), "no pixels"),
    "nan": (np.full((4, 4), np.nan), "Scale them"),
    "standardised": (np.linspace(-2, 2, 16).reshape(4, 4), "Scale them"),
    "none": (None, "not NoneType"),
}


@pytest.mark.parametrize(("source", "reason"), BAD.values(), ids=BAD)
def test_an_unreadable_photo_says_why(source, reason):
    with pytest.raises(InputError, match=reason):
        open_photo(source)


def test_a_video_sized_file_is_refused_unread(tmp_path):
    (tmp_path / "big.jpg").touch()
    os.truncate(tmp_path / "big.jpg", photos.MAX_BYTES + 1)
    with pytest.raises(InputError, match="bytes"):
        open_photo(tmp_path / "big.jpg")


def test_only_large_jpegs_are_reduced():
    large = PLAIN.resize((640, 480))
    assert open_photo(saved(large, "JPEG"), min_side=100).size == (160, 120)
    assert open_photo(saved(large, "JPEG"), min_side=241).size == (640, 480)
    assert open_photo(saved(large, "PNG"), min_side=100).size == (640, 480)


def test_views_are_corners_and_mirrors():
    ramp = np.tile(np.arange(100, dtype=np.uint8), (100, 1))
    image = Image.fromarray(np.dstack([ramp, ramp.T, ramp]))
    views = np.array([take_view(image, view) for view in range(10)])
    # The x and y that the first and the last pixel came from.
    spans = [[*view[0, 0, :2], *view[-1, -1, :2]] for view in views[:5]]
    assert spans == [[0, 0, 99, 99], [0, 0, 79, 79], [20, 0, 99, 79], [0, 20, 79, 99], [20, 20, 99, 99]]
    assert (views[5:] == views[:5, :, ::-1]).all()
