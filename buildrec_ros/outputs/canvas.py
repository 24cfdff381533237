"""Laying out images and text. OpenCV 4 draws only ASCII, so Pillow draws the text."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import rescale_points, resize, size_of, to_bgr
from buildrec_ros.wording import printable

Colour = tuple[int, int, int]  # blue, green, red
BACKGROUND, MUTED, WHITE = (30, 26, 24), (160, 155, 150), (240, 240, 240)
MAX_CHARACTERS = 200


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Placed:
    """Where an image of `size` lies on a canvas."""

    size: tuple[int, int]
    box: Box

    def locate(self, xy: Array) -> Array:
        """Carry the image's pixel positions to the canvas."""
        return np.add(rescale_points(xy, self.size, self.box[2:]), self.box[:2])


class Canvas:
    """Draw on `pixels` at will. Text goes on top in `finish`."""

    def __init__(self, width: int, height: int) -> None:
        self.pixels: Image = np.array(PIL.Image.new("RGB", (width, height), BACKGROUND))
        self._texts: list[tuple[tuple[int, int], str, Colour, ImageFont.FreeTypeFont]] = []

    def place(self, image: Image, box: Box) -> Placed:
        """Fit an image into the top left of a box."""
        size = size_of(image)
        scale = min(box.width / size[0], box.height / size[1])
        fitted = to_bgr(resize(image, int(max(size) * scale)))
        width, height = size_of(fitted)
        self.pixels[box.y : box.y + height, box.x : box.x + width] = fitted
        return Placed(size, Box(box.x, box.y, width, height))

    def text(
        self, text: str, x: int, y: int, width: int, colour: Colour = WHITE, size_px: int = 16
    ) -> None:
        """One line, cut short if it is wider than `width`."""
        font, text = _font(size_px), printable(text[:MAX_CHARACTERS])
        while (length := font.getlength(text)) > width:
            text = text[: int(len(text) * width / length) - 1] + "…"
        self._texts.append(((x, y), text, colour, font))

    def finish(self) -> Image:
        picture = PIL.Image.fromarray(self.pixels)
        pen = ImageDraw.Draw(picture)
        for corner, text, colour, font in self._texts:
            pen.text(corner, text, colour, font)
        return np.array(picture)


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont:
    from matplotlib import get_data_path  # slow to import; its font covers most alphabets

    return ImageFont.truetype(str(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf")), size_px)
