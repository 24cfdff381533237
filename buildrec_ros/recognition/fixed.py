"""Telling what belongs to the camera, such as the robot's body or burnt-in text, from the scene.

It lies at the same spot in a frame and in a view. So does the whole scene if the camera stands
exactly where the view was taken, but then such matches cover all of both images.
"""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import size_of
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.recognition.matching import Nearest

STILL_PX = 1.5
MIN_STILL = 4
MIN_RESIZED = 5  # between images of different sizes, where chance has more room
WINDOW, SAME_CORRELATION, FLAT_VARIANCE = (9, 9), 0.72, 20  # on thumbnails
MIN_SAME_SHARE = 0.025
CLOSING = 4  # reaches, over which gaps between copies are closed
COPY_SIMILARITY = 0.93  # two days' photographs are seldom this alike
REACH_PX = 14  # around a copy, in which the digits of a clock may have changed
EDGE_SHARE, STAMP_SHIFT = 0.1, 0.008  # of the height, and of the width
GRID = 6
STILL_HIT_PX, STRETCHED_HIT_PX = 4, 30
COVERED_SHARE = 0.25  # of a cell's features that stay put in several views
SHARE_OF_IMAGE, SHARE_OF_DETAIL = 0.6, 0.75  # that still matches cover in a view from the same spot
MIDDLE, MIN_IN_MIDDLE = 0.12, 8  # in the middle rows and columns, which a strip does not reach


def fixed_region(frame: LocalFeatures, view: LocalFeatures, nearest: Nearest) -> Image | None:
    """A mask over the view's thumbnail of what is fixed to the camera, if anything is."""
    in_frame, in_view = nearest.in_frame[nearest.mutual], nearest.in_view[nearest.mutual]
    is_copy = nearest.similarity[nearest.mutual] > COPY_SIMILARITY
    ours, theirs = frame.shares[in_frame], view.shares[in_view]
    shift_px = np.linalg.norm((theirs - ours) * view.size, axis=1)
    is_still = shift_px < STILL_PX * np.sqrt(LEVEL_STEP) ** view.levels[in_view].clip(0)
    is_copy = is_copy & is_still | _stamped(frame, view, ours, theirs)
    if frame.source_size != view.source_size:
        is_copy |= _pasted(frame, view, ours, theirs)
    is_still |= is_copy
    mask = _same_pixels(frame.thumbnail, view.thumbnail)
    if is_still.sum() < MIN_STILL and not mask.any():
        return None
    cells = max(len(np.unique(cells_of(each[is_still]))) for each in (ours, theirs))
    in_middle = np.count_nonzero(np.abs(theirs[is_still] - 0.5) < MIDDLE, axis=0).min()
    if in_middle >= MIN_IN_MIDDLE and covers(cells, frame, view):
        return None
    spots = (theirs[is_still] * mask.shape[::-1]).astype(int)
    radius = round(REACH_PX * len(mask) / view.size[1])
    has_company = (np.abs(spots[:, None] - spots).max(2) < CLOSING * radius).sum(1) >= MIN_STILL
    for spot in spots[has_company & is_copy[is_still]].tolist():
        cv2.circle(mask, spot, radius, (1,), cv2.FILLED)
    cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((CLOSING * radius | 1,) * 2), mask)
    mask[spots[has_company, 1], spots[has_company, 0]] = 1
    return mask


def fixed_hits(
    frame: LocalFeatures, feature: Array, view: Array, shift_px: Array, is_copy: Array
) -> Array:
    """Which matches of a frame's features, with many views at once, may belong to the camera."""
    is_still = shift_px < STILL_HIT_PX
    cells = np.unique(view[is_still] * GRID**2 + cells_of(frame.shares)[feature[is_still]])
    is_scene = covers(np.bincount(cells // GRID**2, None, view.max() + 1), frame)
    stays = is_still | (is_copy & (shift_px < STRETCHED_HIT_PX))
    is_everywhere = np.bincount(feature[stays], None, len(frame.xy)) >= MIN_STILL
    cell = cells_of(frame.shares, 2 * GRID)
    is_covered = np.bincount(cell, is_everywhere) > COVERED_SHARE * np.bincount(cell)
    return (is_everywhere | is_covered[cell])[feature] | (is_still & ~is_scene[view])


def painted_over(image: Image, region: Image) -> Image:
    """The image with a region blurred until it has no features."""
    size = size_of(image)
    blur = cv2.resize(cv2.resize(image, (4, 3), interpolation=cv2.INTER_AREA), size)
    share = cv2.resize(cv2.blur(region.astype(np.float32), (3, 3)), size)
    return np.asarray(cv2.blendLinear(blur, image, share, 1 - share))


def is_in(region: Image, shares: Array) -> Array:
    x, y = (shares * region.shape[::-1]).astype(int).T
    return region[y, x] > 0


def cells_of(shares: Array, side: int = GRID) -> Array:
    """The number of each position's cell in a coarse grid."""
    return (shares * side).astype(int) @ [1, side]


def covers(cells: Array | int, *images: LocalFeatures) -> Array:
    """Whether so many cells of still matches are the scene itself."""
    detailed = np.any([np.bincount(cells_of(x.shares), None, GRID**2) > 3 for x in images], 0)
    return np.greater(cells, min(SHARE_OF_IMAGE * GRID**2, SHARE_OF_DETAIL * detailed.sum()))


def _stamped(frame: LocalFeatures, view: LocalFeatures, ours: Array, theirs: Array) -> Array:
    """Which matches keep to the top or the bottom edge and grow with the image's width.

    A watermark does so, and is too faint to pass for a copy.
    """
    edge = theirs[:, 1].round()
    first, second = (
        shares[:, 0] + 1j * (shares[:, 1] - edge) * height / width
        for shares, (width, height) in ((ours, frame.size), (theirs, view.size))
    )
    return (np.abs(theirs[:, 1] - edge) < EDGE_SHARE) & (np.abs(first - second) < STAMP_SHIFT)


def _pasted(frame: LocalFeatures, view: LocalFeatures, ours: Array, theirs: Array) -> Array:
    """Which matches keep their size in pixels and their corner, in images of different sizes."""
    shift = theirs * view.source_size - ours * frame.source_size
    growth = np.subtract(view.source_size, frame.source_size)
    is_pasted: Array = (np.abs(shift - growth / 2) - np.abs(growth) / 2).max(1) < 2 * STILL_PX
    shifts = shift[is_pasted] @ [1, 1j]
    is_pasted[is_pasted] = (np.abs(shifts[:, None] - shifts) < 2 * STILL_PX).sum(1) > MIN_RESIZED
    return is_pasted


def _same_pixels(frame: Image, view: Image) -> Image:
    """Where two thumbnails show the same detail, with or without features, once of one size."""
    first, second = (
        np.subtract(each, cv2.blur(each, (5, 5)), dtype=np.float32)
        for each in (cv2.resize(frame, view.shape[::-1]), view)
    )
    energy = cv2.blur(first * first + second * second, WINDOW) / 2 + FLAT_VARIANCE
    same = (cv2.blur(first * second, WINDOW) > SAME_CORRELATION * energy).view(np.uint8)
    if np.count_nonzero(same) < MIN_SAME_SHARE * same.size:
        return np.zeros_like(same)
    _, part, parts, _ = cv2.connectedComponentsWithStats(cv2.dilate(same, np.ones((5, 5))))
    is_large = parts[:, cv2.CC_STAT_AREA] > 2 * MIN_SAME_SHARE * same.size
    return np.asarray(is_large[part] & (part > 0), np.uint8)
