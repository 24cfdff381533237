"""Telling what belongs to the camera, such as the robot's body or burnt-in text, from the scene.

It lies at the same spot in a frame and in a view. So does the whole scene if the camera stands
exactly where the view was taken, but then such matches cover all of both images.
"""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.recognition.matching import Nearest

STILL_PX = 1.5
MIN_STILL = 4
MIN_RESIZED = 8  # between images of different sizes, where chance has more room
MIN_STRETCH, STRETCHED_SPREAD = 0.1, (0.15, 0.03)
CLOSING = 4  # reaches, over which gaps between copies are closed
COPY_SIMILARITY = 0.93  # two days' photographs are seldom this alike
REACH_PX = 14  # around a copy, in which the digits of a clock may have changed
GRID = 6
SHARE_OF_IMAGE, SHARE_OF_DETAIL = 0.6, 0.75  # that still matches cover in a view from the same spot


def fixed_region(frame: LocalFeatures, view: LocalFeatures, nearest: Nearest) -> Image | None:
    """A mask over the view's thumbnail of what is fixed to the camera, if anything is."""
    in_frame, in_view = nearest.in_frame[nearest.mutual], nearest.in_view[nearest.mutual]
    is_copy = nearest.similarity[nearest.mutual] > COPY_SIMILARITY
    ours, theirs = frame.shares[in_frame], view.shares[in_view]
    shift_px = np.linalg.norm((theirs - ours) * view.size, axis=1)
    is_still = shift_px < STILL_PX * np.sqrt(LEVEL_STEP) ** view.levels[in_view].clip(0)
    is_copy &= is_still
    if frame.source_size != view.source_size:
        is_copy |= _pasted(frame, view, ours, theirs) | _stretched(frame, view, ours, shift_px)
        is_still |= is_copy
    cells = max(len(np.unique(cells_of(each[is_still]))) for each in (ours, theirs))
    if is_still.sum() < MIN_STILL or covers(cells, frame, view):
        return None
    mask = np.zeros_like(view.thumbnail)
    spots = (theirs * mask.shape[::-1]).astype(int)
    radius = round(REACH_PX * len(mask) / view.size[1])
    if is_copy.sum() >= MIN_STILL:
        for spot in spots[is_copy].tolist():
            cv2.circle(mask, spot, radius, (1,), cv2.FILLED)
        cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((CLOSING * radius | 1,) * 2), mask)
    mask[spots[is_still, 1], spots[is_still, 0]] = 1
    return mask


def is_in(region: Image, shares: Array) -> Array:
    x, y = (shares * region.shape[::-1]).astype(int).T
    return region[y, x] > 0


def cells_of(shares: Array) -> Array:
    """The number of each position's cell in a coarse grid."""
    return (shares * GRID).astype(int) @ [1, GRID]


def covers(cells: Array | int, *images: LocalFeatures) -> Array:
    """Whether so many cells of still matches are the scene itself."""
    detailed = np.any([np.bincount(cells_of(x.shares), None, GRID**2) > 3 for x in images], 0)
    return np.greater(cells, min(SHARE_OF_IMAGE * GRID**2, SHARE_OF_DETAIL * detailed.sum()))


def _pasted(frame: LocalFeatures, view: LocalFeatures, ours: Array, theirs: Array) -> Array:
    """Which matches keep their size in pixels and their corner, in images of different sizes."""
    shift = theirs * view.source_size - ours * frame.source_size
    growth = np.subtract(view.source_size, frame.source_size)
    is_pasted: Array = (np.abs(shift - growth / 2) - np.abs(growth) / 2).max(1) < 2 * STILL_PX
    shifts = shift[is_pasted] @ [1, 1j]
    is_pasted[is_pasted] = (np.abs(shifts[:, None] - shifts) < STILL_PX).sum(1) > MIN_RESIZED
    return is_pasted


def _stretched(frame: LocalFeatures, view: LocalFeatures, ours: Array, shift_px: Array) -> Array:
    """Which keep their share of images of different shapes. No scene does so over a wide area."""
    is_near = shift_px < 4 * STILL_PX
    stretch = frame.size[0] * view.size[1] / (frame.size[1] * view.size[0])
    if abs(np.log(stretch)) < MIN_STRETCH or is_near.sum() <= MIN_RESIZED:
        return np.zeros_like(is_near)
    return is_near & (ours[is_near].std(0) > STRETCHED_SPREAD).all()
