"""Draw one creature from its traits. Positions are in body units: the origin is its middle, and y is down."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageChops, ImageDraw

Colour = tuple[int, ...]

_COLOURS = {
    "red": (232, 80, 76),
    "orange": (244, 146, 68),
    "yellow": (250, 206, 66),
    "green": (98, 190, 100),
    "blue": (76, 152, 234),
    "purple": (172, 112, 220),
}
# half width, half height, squareness (2 is an ellipse), how much narrower the top is
_SHAPES = {"round": (1.0, 0.95, 2.0, 0.0), "boxy": (0.95, 0.95, 3.4, 0.0), "pear": (0.95, 1.05, 2.2, 0.26)}
_SHAPE_SPREAD = (0.06, 0.06, 0.25, 0.06)
TRAITS = {
    "colour": tuple(_COLOURS),
    "shape": tuple(_SHAPES),
    "coat": ("plain", "spotted", "striped"),
    "head": ("bare", "horns", "long ears", "antennae"),
    "one eye": ("no", "yes"),
    "wings": ("no", "yes"),
    "tentacles": ("no", "yes"),
}

_SIDE = 224
_CANVAS = 2 * _SIDE  # Drawing large and shrinking smooths the edges.
_INK, _WHITE, _IVORY, _PINK = (52, 42, 62), (255, 255, 255), (255, 243, 208), (255, 186, 196)
_SKIES = [(214, 234, 248), (252, 234, 218), (232, 226, 246), (224, 243, 236), (250, 244, 222)]
_GROUNDS = [(192, 218, 172), (230, 212, 176), (200, 208, 214), (176, 208, 194)]
_LEAVES = (84, 138, 104)
_BUSH_SHARE = 0.25
_TURN = np.linspace(0, 2 * np.pi, 64)
_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


def draw_creature(traits: Mapping[str, str], rng: np.random.Generator) -> Image.Image:
    """One picture. As in the field, individuals vary, and a trait may be faint or out of sight."""
    image = _scenery(rng)
    pen = _Pen(image, rng)
    skin = tuple(np.clip(_COLOURS[traits["colour"]] + rng.normal(0, 16, 3).astype(int), 0, 255).tolist())
    width, height, squareness, taper = _SHAPES[traits["shape"]] + rng.normal(0, _SHAPE_SPREAD)
    body = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** (2 / squareness)
    body[:, 0] *= 1 + taper * body[:, 1]
    body *= width, height

    spread = min(1, rng.uniform(0.2, 1.4))
    for side in (-1, 1):
        if traits["wings"] == "yes":
            _wing(pen, side, spread, rng.uniform(-0.2, 0.2))
        _head(pen, traits["head"], side, -height, skin, rng.uniform(0, 0.25))
    _limbs(pen, traits["tentacles"] == "yes", height, skin, rng)
    pen.shape(body, skin)
    _coat(pen, traits["coat"], body, skin, rng)
    pen.line(body, _INK)
    _face(pen, traits["one eye"] == "yes", rng)
    if rng.random() < _BUSH_SHARE:
        _bush(pen, height, rng)
    return image.reduce(_CANVAS // _SIDE)


class _Pen:
    """Draws in body units, at a random place, size and tilt."""

    def __init__(self, image: Image.Image, rng: np.random.Generator) -> None:
        self.image, self.draw = image, ImageDraw.Draw(image)
        self.unit = _CANVAS * rng.uniform(0.165, 0.225)
        self.axes = self.unit * _rotation(rng.uniform(-0.25, 0.25))
        self.origin = _CANVAS * (np.array([0.5, 0.52]) + rng.uniform(-0.06, 0.06, 2))

    def place(self, points: ArrayLike) -> list[float]:
        return (np.asarray(points) @ self.axes + self.origin).ravel().tolist()

    def line(self, points: ArrayLike, colour: Colour, thickness: float = 0.055) -> None:
        path, width = self.place(points), round(thickness * self.unit)
        self.draw.line(path, colour, width, joint="curve")
        for end in (path[:2], path[-2:]):
            self.draw.circle(end, width / 2 - 0.5, colour)

    def limb(self, points: ArrayLike, colour: Colour, thickness: float) -> None:
        self.line(points, _INK, thickness + 0.11)
        self.line(points, colour, thickness)

    def shape(self, points: ArrayLike, colour: Colour) -> None:
        self.draw.polygon(self.place(points), colour)

    def outlined(self, points: ArrayLike, colour: Colour) -> None:
        self.shape(points, colour)
        self.line(points, _INK)


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _oval(x: float, y: float, across: float, down: float | None = None, tilt: float = 0) -> np.ndarray:
    return (_CIRCLE * (across, down or across)) @ _rotation(tilt) + (x, y)


def _curve(start: ArrayLike, pull: ArrayLike, end: ArrayLike) -> np.ndarray:
    along = np.linspace(0, 1, 12)[:, None]
    return np.hstack([(1 - along) ** 2, 2 * along * (1 - along), along**2]) @ np.array([start, pull, end])


def _scenery(rng: np.random.Generator) -> Image.Image:
    image = Image.new("RGB", (_CANVAS, _CANVAS), _SKIES[rng.integers(len(_SKIES))])
    draw = ImageDraw.Draw(image)
    for x, y in rng.uniform((0, 0.05), (1, 0.35), (2, 2)):
        for puff, radius in ((-0.06, 0.035), (0, 0.055), (0.06, 0.04)):
            draw.circle((_CANVAS * (x + puff), _CANVAS * (y - radius)), _CANVAS * radius, _WHITE)
    hill = _oval(rng.uniform(0.2, 0.8), rng.uniform(1.15, 1.25), 1.2, 0.5)
    draw.polygon((_CANVAS * hill).ravel().tolist(), _GROUNDS[rng.integers(len(_GROUNDS))])
    return image


def _bush(pen: _Pen, bottom: float, rng: np.random.Generator) -> None:
    for x in np.linspace(-1, 1, 5) + rng.uniform(-0.3, 0.3):
        pen.shape(_oval(x, bottom + 0.25 + abs(x) / 5, 0.45, rng.uniform(0.5, 0.65)), _LEAVES)


def _wing(pen: _Pen, side: int, spread: float, lift: float) -> None:
    for droop, length in ((0.3, 0.95), (-0.12, 1.15), (-0.55, 1.35)):
        feather = spread * _oval(length / 2, 0, length / 2, 0.22) @ _rotation(droop + lift)
        pen.outlined((feather + np.array([0.6, -0.05])) * (side, 1), _WHITE)


def _head(pen: _Pen, kind: str, side: int, top: float, skin: Colour, lean: float) -> None:
    if kind == "horns":
        tip = (side * (0.72 + lean / 2), top - 0.68)
        outer = _curve((side * 0.45, top + 0.5), (side * 1.15, top + 0.1), tip)
        inner = _curve(tip, (side * 0.65, top - 0.1), (side * 0.1, top + 0.1))
        pen.outlined(np.vstack([outer, inner]), _IVORY)
    elif kind == "long ears":
        pen.outlined(_oval(side * 0.42, top - 0.28, 0.23, 0.6, side * lean), skin)
        pen.shape(_oval(side * 0.42, top - 0.28, 0.11, 0.43, side * lean), _PINK)
    elif kind == "antennae":
        tip = (side * (0.55 + lean), top - 0.62)
        pen.line(_curve((side * 0.2, top + 0.2), (side * 0.2, top - 0.5), tip), _INK, 0.07)
        pen.outlined(_oval(*tip, 0.16), skin)


def _limbs(pen: _Pen, tentacles: bool, bottom: float, skin: Colour, rng: np.random.Generator) -> None:
    if tentacles:
        along = np.linspace(0, 1, 14)
        for x in (-0.6, 0.6, -0.3, 0.3, 0):
            sway = x * (1 + 0.8 * along) + 0.1 * np.sin(7 * along + rng.uniform(0, 2))
            pen.limb(np.column_stack([sway, bottom - 0.3 + along * (1 - abs(x) / 4)]), skin, 0.17)
        return
    for side in (-1, 1):
        x, y = side * rng.uniform(0.35, 0.5), bottom + rng.uniform(0.25, 0.4)
        pen.limb([(side * 0.35, bottom - 0.2), (x, y)], skin, 0.16)
        pen.outlined(_oval(x + side * 0.1, y + 0.05, 0.28, 0.14), skin)


def _coat(pen: _Pen, kind: str, body: np.ndarray, skin: Colour, rng: np.random.Generator) -> None:
    marks, inside = Image.new("1", pen.image.size), Image.new("1", pen.image.size)
    ImageDraw.Draw(inside).polygon(pen.place(body), 1)
    draw = ImageDraw.Draw(marks)
    for row, y in enumerate(np.arange(-1.3, 1.3, 0.38) + rng.uniform(0, 0.3)):
        if kind == "striped":
            draw.line(pen.place(_curve((-1.3, y), (0, y + 0.3), (1.3, y))), 1, round(0.16 * pen.unit))
        elif kind == "spotted":
            for x in np.arange(-1.2, 1.3, 0.48) + 0.24 * (row % 2):
                draw.polygon(pen.place(_oval(x, y, rng.uniform(0.09, 0.14)) + rng.normal(0, 0.03, 2)), 1)
    fade = rng.uniform(0.55, 1)
    shade = tuple(round(value * fade) for value in skin)
    pen.image.paste(shade, mask=ImageChops.logical_and(marks, inside))


def _face(pen: _Pen, one_eye: bool, rng: np.random.Generator) -> None:
    gaze = rng.uniform(-0.25, 0.25, 2)
    for x, radius in [(0.0, 0.42)] if one_eye else [(-0.31, 0.25), (0.31, 0.25)]:
        pen.outlined(_oval(x, -0.22, radius), _WHITE)
        pen.shape(_oval(x, -0.22, 0.52 * radius) + gaze * radius, _INK)
        pen.shape(_oval(x, -0.22, 0.17 * radius) + (gaze - 0.18) * radius, _WHITE)
    half = rng.uniform(0.2, 0.32)
    smile = _curve((-half, 0.38), (0, rng.uniform(0.6, 0.85)), (half, 0.38))
    if rng.random() < 0.5:
        pen.outlined(np.vstack([smile, smile[:1]]), _PINK)
    else:
        pen.line(smile, _INK, 0.07)
