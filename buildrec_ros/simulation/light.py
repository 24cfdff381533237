"""Daylight and sensor noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image

NOISE_SHIFTS = 1 << 16


@dataclass(frozen=True)
class Light:
    """`warmth` runs from -1 (blue) to 1 (orange). `noise` is in grey levels, one sigma."""

    gain: float = 1.0
    warmth: float = 0.0
    gamma: float = 1.0
    noise: float = 1.5

    @classmethod
    def random(cls, rng: np.random.Generator) -> Light:
        """Anything from a dim blue morning to a bright orange evening."""
        return cls(*rng.uniform([0.6, -0.6, 0.85, 1], [1.1, 0.8, 1.2, 3]).tolist())

    def expose(self, image: Image, seed: int) -> Image:
        """The scene's colours as a camera records them."""
        tint = 1 + self.warmth * np.array([-0.25, -0.03, 0.15])
        curve = 255 * self.gain * tint * np.linspace(0, 1, 256)[:, None] ** self.gamma
        lit = cv2.LUT(image, curve.clip(0, 255).round().astype(np.uint8)[None])
        start = np.random.default_rng(seed).integers(NOISE_SHIFTS)
        grain = _grain(image.size)[start : start + image.size].reshape(image.shape)
        return cv2.addWeighted(lit, 1, grain, self.noise / 32, -4 * self.noise)


NOON = Light()
OVERCAST = Light(gain=0.8, warmth=-0.4, gamma=0.9, noise=2)
DUSK = Light(gain=0.65, warmth=0.8, gamma=1.15, noise=3)


@cache
def _grain(size: int) -> Array:
    """Gaussian noise about 128 with a sigma of 32. Drawing it anew would cost more than a frame."""
    noise = np.random.default_rng(0).normal(128.5, 32, size + NOISE_SHIFTS)
    return noise.clip(0, 255).astype(np.uint8)
