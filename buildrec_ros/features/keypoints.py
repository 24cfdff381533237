"""An image pyramid and the blobs in it."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image

LEVEL_STEP = 2**0.5
SMALLEST_LEVEL_PX = 24
BLOB_SIGMA_PX = 1.3
MARGIN_PX = 4


def pyramid(grey: Image) -> list[Array]:
    """Ever smaller copies in floating point, each `LEVEL_STEP` times below the one before."""
    levels: list[Array] = [grey.astype(np.float32)]
    while len(levels) < 6 or min(levels[-1].shape) >= SMALLEST_LEVEL_PX:
        height, width = levels[-1].shape
        size = round(width / LEVEL_STEP), round(height / LEVEL_STEP)
        levels.append(cv2.resize(cv2.GaussianBlur(levels[-1], (3, 3), 0.55), size))
    return levels


def find_blobs(
    levels: list[Array], count: int, finest_weight: float = 1
) -> tuple[Array, Array, Array]:
    """The strongest blobs, strongest first: positions as shares of the size, levels and strengths.

    Each level is searched by itself, so a blob may come at neighbouring scales. That costs a few
    duplicates, and matches better than picking one scale.
    """
    found = [_level_blobs(level) for level in levels[:-1]]
    found[0][:, 2] *= finest_weight
    blobs = np.vstack(found)
    level_of = np.repeat(np.arange(len(found), dtype=np.int8), [len(each) for each in found])
    strongest = np.argpartition(-blobs[:, 2], min(count, len(blobs) - 1))[:count]
    strongest = strongest[np.argsort(-blobs[strongest, 2])]
    return blobs[strongest, :2], level_of[strongest], blobs[strongest, 2]


def _level_blobs(level: Array) -> Array:
    """Rows of x, y and strength for the maxima of the Hessian's determinant."""
    smooth = cv2.GaussianBlur(level, (7, 7), BLOB_SIGMA_PX)
    response: Array = cv2.Sobel(smooth, -1, 2, 0)
    response *= cv2.Sobel(smooth, -1, 0, 2)
    mixed = cv2.Sobel(smooth, -1, 1, 1)
    response -= np.square(mixed, out=mixed)
    is_peak = (response >= cv2.dilate(response, np.ones((3, 3), np.uint8))) & (response >= 1)
    is_peak[:MARGIN_PX] = is_peak[-MARGIN_PX:] = False
    is_peak[:, :MARGIN_PX] = is_peak[:, -MARGIN_PX:] = False
    height, width = level.shape
    at, values = np.flatnonzero(is_peak), response.ravel()
    peak, (y, x) = values.take(at), np.divmod(at.astype(np.int32), width)

    def offset(stride: int) -> Array:
        before, after = values.take(at - stride), values.take(at + stride)
        return (before - after) / (2 * (before + after - 2 * peak) - 1e-6)

    # Judged against its surroundings, a blob on a plain wall can beat one in foliage.
    contrast = np.sqrt(np.abs(np.ascontiguousarray(response[::2, ::2])))
    around = cv2.blur(contrast, (15, 15))[y >> 1, x >> 1] + 0.3 * contrast.mean() + 1e-3
    columns = (x + offset(1) + 0.5) / width, (y + offset(width) + 0.5) / height, peak / around**1.2
    return np.stack(columns, 1, dtype=np.float32)
