"""Checking, resizing and converting images."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.errors import ImageError

MIN_SIDE_PX = 16
MAX_PIXELS = 120_000_000


def check_size(width: int, height: int) -> None:
    """Refuse an image that is too small to hold a building or too large to decode."""
    if min(width, height) < MIN_SIDE_PX:
        raise ImageError(f"image of {width}x{height} pixels is below {MIN_SIDE_PX} on a side")
    if width * height > MAX_PIXELS:
        raise ImageError(
            f"image of {width}x{height} is past the limit of {MAX_PIXELS // 10**6} megapixels"
        )


def check_image(image: Image) -> None:
    """Refuse anything but 8-bit grey or BGR pixels of a usable size."""
    if not isinstance(image, np.ndarray):
        raise ImageError(f"expected an array of pixels, got {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
        raise ImageError(f"expected 8-bit grey or BGR pixels, got {image.dtype} {image.shape}")
    check_size(image.shape[1], image.shape[0])


def size_of(image: Image) -> tuple[int, int]:
    """Width and height."""
    return image.shape[1], image.shape[0]


def resize(image: Image, long_side_px: int) -> Image:
    """Scale up or down so that the longer side has this length."""
    scale = long_side_px / max(image.shape[:2])
    if scale == 1:
        return image
    width, height = (max(MIN_SIDE_PX, round(side * scale)) for side in size_of(image))
    # Halving is OpenCV's fast case, and what is left aliases little under bilinear sampling.
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(
            image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA
        )
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


def shrink(image: Image, long_side_px: int) -> Image:
    """Scale down, never up, so that the longer side has at most this length."""
    return resize(image, long_side_px) if max(image.shape[:2]) > long_side_px else image


def rescale_points(xy: Array, old_size: tuple[int, int], new_size: tuple[int, int]) -> Array:
    """Carry pixel positions to a resized copy of their image. Pixel centres lie on integers."""
    return (xy + 0.5) * np.divide(new_size, old_size, dtype=np.float32) - 0.5


def to_grey(image: Image) -> Image:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def to_bgr(image: Image) -> Image:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
