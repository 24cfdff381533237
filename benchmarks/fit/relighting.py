"""A photograph as another camera might see it on another day."""

import cv2
import numpy as np
from numpy.random import Generator

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import size_of, to_grey


def relit(image: Image, clutter: Image, random: Generator) -> Image:
    """A grey copy in other light, with some of `clutter` reflected in it and some before it."""
    size = size_of(image)

    def field(cells: int) -> Array:
        noise = random.standard_normal((cells, cells), np.float32)
        return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)

    grey = image.astype(np.float32) / 255 @ random.dirichlet([1.5, 4, 2.5]).astype(np.float32)
    if random.random() < 0.5:
        grey = _other_tones(grey, random)
    if random.random() < 0.5:
        grey = _side_lit(grey, random)
    shadows = (8 * field(random.integers(4, 30))).clip(0, 1)
    grey = grey * np.exp(0.3 * field(6)) * (1 - random.uniform(0, 0.6) * shadows)
    cover = (6 * field(random.integers(8, 40)) - 8).clip(random.uniform(0, 0.2), 1)
    grey += cover * (cv2.resize(to_grey(clutter), size) / np.float32(255) - grey)
    return _photographed(grey.clip(0, 1), random)


def _other_tones(grey: Array, random: Generator) -> Array:
    """Through a curve that may fall in places, as when lit windows outshine their wall."""
    knots = np.cumsum(random.normal(1, 1, 6))
    curve = np.interp(np.arange(256), np.linspace(0, 255, 6), knots - knots.min()) / np.ptp(knots)
    return curve.astype(np.float32)[(grey * 255).astype(np.uint8)]


def _side_lit(grey: Array, random: Generator) -> Array:
    angle = random.uniform(0, 2 * np.pi)
    shift = np.c_[np.eye(2), [2 * np.cos(angle), 2 * np.sin(angle)]]
    beside = cv2.warpAffine(grey, shift, size_of(grey), borderMode=cv2.BORDER_REPLICATE)
    return grey * (1 - random.uniform(0, 2) * np.maximum(grey - beside, 0)).clip(0.2, 1)


def _photographed(grey: Array, random: Generator) -> Image:
    """With a camera's gamma, blur, exposure, noise and JPEG."""
    grey = cv2.GaussianBlur(grey ** random.lognormal(0, 0.3), (0, 0), random.uniform(0.2, 1.1))
    exposure = random.uniform(0.12, 0.5) if random.random() < 0.25 else 1
    noise = random.standard_normal(grey.shape, np.float32) * random.uniform(0, 2.5)
    pixels = (255 * exposure * grey + noise).clip(0, 255).astype(np.uint8)
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(60, 95))])
    return cv2.imdecode(jpeg[1], cv2.IMREAD_GRAYSCALE)
