"""Which parts of an image will be there on another day, and nowhere else.

A small convolutional network answers four questions for each cell of 8 x 8 pixels: whether a blob
there matches at the same place on another day, whether it matches at other places, as clouds do
(Knopp et al., 2010), whether it is traffic, and whether it is ground. It is fitted by
benchmarks/fit/lasting.py.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from buildrec_ros.arrays import Array
from buildrec_ros.features.vectors import shipped_weights

CELL_PX = 8
ZOOM = 0.9  # a fifth less work, and within the sizes that it was fitted on
HALVINGS = 3
DILATIONS = 1, 2, 4, 1
CONFUSION_COST = 3.0
GROUND_COST = 0.9  # paint lasts, but the same words and arrows lie on every road
RARE = 0.1  # a chance of matching at which a blob is worth half


def lasting_map(grey: Array) -> Array:
    """The worth of a blob in each cell of an equalised image of about 180 x 135, from 0 to 1."""
    matches, confuses, traffic, ground = np.moveaxis(1 / (1 + np.exp(-log_odds(grey))), 2, 0)
    worth = matches / (matches + CONFUSION_COST * confuses + RARE)
    return worth * (1 - traffic) * (1 - GROUND_COST * ground)


def still_map(grey: Array) -> Array:
    """0 where there is traffic, which moves between two frames, and 1 elsewhere."""
    return (log_odds(grey)[..., 2] < 0).astype(np.float32)


def log_odds(grey: Array) -> Array:
    """The network's four answers for each cell."""
    weights = shipped_weights("lasting")
    size = [max(round(ZOOM * side / CELL_PX), 1) * CELL_PX for side in grey.shape[::-1]]
    x = standardized(cv2.resize(grey, size))[..., None]
    for layer in range(HALVINGS):
        x = _convolve(x, weights[f"kernel{layer}"], weights[f"bias{layer}"], stride=2)
    for layer, dilation in enumerate(DILATIONS, HALVINGS):
        x += _convolve(x, weights[f"kernel{layer}"], weights[f"bias{layer}"], dilation=dilation)
    return (x @ weights["head"] + weights["head_bias"]).clip(-20, 20)


def standardized(grey: Array) -> Array:
    return (grey.astype(np.float32) - 128) / 64


def value_at(cells: Array, shares: Array) -> Array:
    """A map's values at positions that are given as shares of the image's size."""
    fine = cv2.resize(cells, None, fx=4, fy=4)
    x, y = (shares * fine.shape[::-1]).astype(np.intp).T
    return fine.take(y * fine.shape[1] + x, mode="clip")


def _convolve(x: Array, kernel: Array, bias: Array, stride: int = 1, dilation: int = 1) -> Array:
    """One layer with rectified units. The kernel's axes are row, column, input and output."""
    reach = dilation * (len(kernel) - 1)
    margin, (height, width, channels) = reach // 2, x.shape
    padded = np.zeros((height + 2 * margin, width + 2 * margin, channels), np.float32)
    padded[margin:-margin, margin:-margin] = x
    windows = sliding_window_view(padded, (reach + 1, reach + 1, channels))
    windows = windows[::stride, ::stride, 0, ::dilation, ::dilation]
    out = windows.reshape(-1, kernel[..., 0].size) @ kernel.reshape(-1, len(bias))
    out += bias
    return np.maximum(out, 0, out=out).reshape(*windows.shape[:2], -1)
