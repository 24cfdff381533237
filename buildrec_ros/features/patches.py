"""Describing blobs: histograms of gradients in RootSIFT's layout, then a small fitted network."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.vectors import shipped_weights, unit

SIDE = 16
CELLS = 4
DIRECTIONS = 8
LEVELS_ABOVE = 2  # a patch is cut from a smaller level than its blob's, to take in its surroundings
BORDER_PX = 14  # as far as a turned patch reaches
BATCH = 128  # patches that fit the processor's cache together


def _pooling() -> Array:
    """The weight of each of a patch's pixels in each cell."""
    pixel = np.arange(SIDE)[:, None] - (SIDE - 1) / 2
    centre = (np.arange(CELLS) - (CELLS - 1) / 2) * SIDE / CELLS
    weight = np.exp(-0.5 * ((pixel - centre) / 1.8) ** 2 - 0.5 * (pixel / 9) ** 2)
    padded = np.pad(weight, ((1, 1), (0, 0)))
    return np.kron(padded, padded).astype(np.float32)


_POOLING = _pooling()
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
# Rows take (dx, dy, magnitude) to how far the gradient reaches into one direction's lobe.
_LOBES = np.c_[np.cos(_ANGLES), np.sin(_ANGLES), np.full(DIRECTIONS, -0.3)].astype(np.float32)
_STEPS = np.arange(SIDE + 2) - (SIDE + 1) / 2
_OFFSETS = (_STEPS + 1j * _STEPS[:, None]).ravel()


def lay_out(levels: list[Array], shares: Array, level_of: Array) -> tuple[Array, Array]:
    """The levels that patches come from, stacked on one sheet, and each blob's place on it."""
    borders = (BORDER_PX,) * 4
    framed = [cv2.copyMakeBorder(x, *borders, cv2.BORDER_REPLICATE) for x in levels[LEVELS_ABOVE:]]
    sizes = np.array([level.shape[::-1] for level in framed])
    tops = np.cumsum([0, *sizes[:, 1]])
    sheet = np.zeros((tops[-1], sizes[0, 0]), np.float32)
    for level, top in zip(framed, tops, strict=False):
        sheet[top : top + level.shape[0], : level.shape[1]] = level
    source = np.minimum(level_of, len(framed) - 1)
    xy = shares * (sizes[source] - 2 * BORDER_PX) + BORDER_PX - 0.5
    xy[:, 1] += tops[source]
    return sheet, xy.astype(np.float32)


def gradient_histograms(sheet: Array, xy: Array, roll: float) -> Array:
    """A unit vector of 128 for the upright patch around each place."""
    offsets = _OFFSETS * np.exp(1j * roll)
    across, down = offsets.real.astype(np.float32), offsets.imag.astype(np.float32)
    histograms = np.empty((len(xy), DIRECTIONS, CELLS**2), np.float32)
    for start in range(0, len(xy), BATCH):
        rows = slice(start, start + BATCH)
        patches = cv2.remap(sheet, xy[rows, :1] + across, xy[rows, 1:] + down, cv2.INTER_LINEAR)
        np.matmul(_lobes(patches), _POOLING, out=histograms[rows].swapaxes(0, 1))
    flat = histograms.reshape(-1, DIRECTIONS * CELLS**2)
    flat /= flat.sum(1, keepdims=True) + 1e-6
    return np.sqrt(flat, out=flat)


def describe(histograms: Array) -> Array:
    """Unit vectors of 64 that change little with the view. See benchmarks/fit/descriptor."""
    weights = shipped_weights("descriptor")
    hidden = histograms @ weights["to_hidden"]
    np.maximum(hidden, weights["floor"], out=hidden)
    return unit(hidden @ weights["from_hidden"] + histograms @ weights["direct"] + weights["bias"])


def _lobes(patches: Array) -> Array:
    """Each pixel's gradient, by direction, patch and pixel."""
    # On the flat array, differences wrap only at the patches' borders, which have no weight.
    pixels, row = patches.ravel(), SIDE + 2
    gradient = np.zeros((3, pixels.size), np.float32)
    np.subtract(pixels[2:], pixels[:-2], out=gradient[0, 1:-1])
    np.subtract(pixels[2 * row :], pixels[: -2 * row], out=gradient[1, row:-row])
    cv2.magnitude(gradient[:1], gradient[1:2], gradient[2:])
    gradient *= 1 / np.sqrt(gradient[2] + 1e-3)  # so that faint edges count beside strong ones
    lobes = (_LOBES @ gradient).reshape(-1, row**2)
    cv2.threshold(lobes, 0, 0, cv2.THRESH_TOZERO, lobes)
    return lobes.reshape(DIRECTIONS, len(patches), -1)
