"""Finding patches whose place is only roughly known, by normalised cross-correlation."""

import math

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.patches import Patches, Pyramid, inverses, trackable

RADIUS = 4
MIN_CORRELATION = 0.6
_SIDE = 2 * RADIUS + 1


def search(
    source: Pyramid,
    target: Pyramid,
    source_xy: Array,
    guess_xy: Array,
    warps: Array,
    stride: int,
    reach: int,
) -> tuple[Array, Array]:
    """Each patch's best place within `reach` strides or NaN, and the target's contrast there.

    The arguments are those of `track`. The images are sampled at every `stride`th pixel.
    """
    xy, contrast = np.full(guess_xy.shape, np.nan), np.zeros(len(guess_xy))
    tried = trackable(source, target, source_xy, guess_xy, warps)
    if not len(tried):
        return xy, contrast
    templates = Patches(source, stride * inverses(warps[tried]), RADIUS).at(source_xy[tried])
    templates -= templates.mean(1, keepdims=True)
    templates /= np.linalg.norm(templates, axis=1, keepdims=True) + 1e-3
    windows = Patches(target, stride * np.eye(2)[None], RADIUS + reach).at(guess_xy[tried])
    windows -= windows.mean(1, keepdims=True)
    scores, spread = _correlate(templates, windows)
    each, best = np.arange(len(tried)), scores.reshape(len(tried), -1).argmax(1)
    y, x = np.divmod(best, 2 * reach + 1)
    peak, contrast[tried] = scores[each, y, x], spread[each, y, x]
    found = (peak > MIN_CORRELATION) & (np.minimum(x, y) > 0) & (np.maximum(x, y) < 2 * reach)
    each, y, x, peak = each[found], y[found], x[found], peak[found]
    before = np.array([scores[each, y, x - 1], scores[each, y - 1, x]])
    after = np.array([scores[each, y, x + 1], scores[each, y + 1, x]])
    vertex = (before - after) / (2 * (before + after - 2 * peak) - 1e-6)
    xy[tried[found]] = guess_xy[tried[found]] + stride * (vertex + np.array([x, y]) - reach).T
    return xy, contrast


def _correlate(templates: Array, windows: Array) -> tuple[Array, Array]:
    """Each unit template's correlation at each shift, and the window's standard deviation there."""
    side = math.isqrt(windows.shape[1])
    column, box = windows.reshape(-1, side), (_SIDE, _SIDE)
    variance = cv2.sqrBoxFilter(column, -1, box) - np.square(cv2.blur(column, box))
    inner = np.s_[:, RADIUS:-RADIUS, RADIUS:-RADIUS]
    spread = np.sqrt(np.abs(variance.reshape(-1, side, side)[inner]))
    pairs = zip(windows.reshape(-1, side, side), templates.reshape(-1, *box), strict=True)
    products = np.array([cv2.filter2D(window, -1, template) for window, template in pairs])
    return products[inner] / (_SIDE * spread + 1), spread
