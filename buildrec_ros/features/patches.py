"""Histograms of gradients around blobs: RootSIFT's layout, computed as matrix products."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array

SIDE = 16
CELLS = 4
DIRECTIONS = 8
SPACING_PX = 1.0  # on the level above the blob's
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


def cut_patches(levels: list[Array], shares: Array, level_of: Array, roll: float) -> Array:
    """An upright patch for each blob, with a border of one pixel, as one row each."""
    steps = (np.arange(SIDE + 2) - (SIDE + 1) / 2) * SPACING_PX
    offsets = ((steps + 1j * steps[:, None]) * np.exp(1j * roll)).ravel()
    across, down = offsets.real.astype(np.float32), offsets.imag.astype(np.float32)
    patches = np.empty((len(shares), len(offsets)), np.float32)
    for level in np.unique(level_of):
        here, image = np.flatnonzero(level_of == level), levels[level + 1]
        xy = shares[here] * np.array(image.shape[::-1], np.float32) - 0.5
        x, y = xy[:, :1] + across, xy[:, 1:] + down
        patches[here] = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return patches


def gradient_histograms(patches: Array) -> Array:
    """A unit vector of 128 for each patch."""
    histograms = np.empty((len(patches), DIRECTIONS, CELLS**2), np.float32)
    for start in range(0, len(patches), BATCH):
        histograms[start : start + BATCH] = _pool(patches[start : start + BATCH]).swapaxes(0, 1)
    rows = histograms.reshape(-1, DIRECTIONS * CELLS**2)
    return np.sqrt(rows / (rows.sum(1, keepdims=True) + 1e-6))


def _pool(patches: Array) -> Array:
    # On the flat array, differences wrap only at the patches' borders, which have no weight.
    pixels, row = patches.ravel(), SIDE + 2
    gradient = np.zeros((3, pixels.size), np.float32)
    np.subtract(pixels[2:], pixels[:-2], out=gradient[0, 1:-1])
    np.subtract(pixels[2 * row :], pixels[: -2 * row], out=gradient[1, row:-row])
    cv2.magnitude(gradient[:1], gradient[1:2], gradient[2:])
    gradient /= np.sqrt(gradient[2] + 1e-3)  # so that faint edges count beside strong ones
    lobes = (_LOBES @ gradient).reshape(-1, row**2)
    cv2.threshold(lobes, 0, 0, cv2.THRESH_TOZERO, lobes)
    return (lobes @ _POOLING).reshape(DIRECTIONS, len(patches), -1)
