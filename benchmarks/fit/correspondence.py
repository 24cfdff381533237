"""Which blobs of two photographs of one street are the same, found slowly and surely."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from buildrec_ros.arrays import Array
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import LocalFeatures

TENTATIVE = 300
NEAR_PX = 90
MIN_SUPPORT = 4
EPIPOLAR_PX = 2.5
SAME_PLACE_PX, SAME_SIZE_LEVELS = 2.5, 1.0
NEIGHBOURS, REACH_PX = 8, 45
LEAST_SIMILARITY = 0.35


def agreeing(first: LocalFeatures, second: LocalFeatures) -> Array:
    """Rows of two indices: mutual matches whose neighbours move alike, on one epipolar geometry."""
    table = first.descriptors @ second.descriptors.T
    ours, theirs = np.arange(len(table)), table.argmax(1)
    best = table[ours, theirs]
    mutual = np.flatnonzero(best >= table.max(0)[theirs])
    ours = mutual[np.argsort(-best[mutual])[:TENTATIVE]]
    theirs = theirs[ours]
    a, b = first.upright_xy[ours], second.upright_xy[theirs]
    zoom = LEVEL_STEP ** ((second.levels[theirs] - first.levels[ours]) / np.float32(2))
    step, image = a[:, None] - a, b[:, None] - b
    agree = np.abs(image - zoom[:, None] * zoom * step) < 0.3 * np.abs(image) + 2
    agree &= (np.abs(step) > 8) & (np.abs(step) < NEAR_PX)
    kept = np.ones(len(ours), bool)
    for _ in range(3):
        kept &= agree[:, kept].sum(1) >= MIN_SUPPORT
    pairs = np.c_[ours, theirs][kept]
    if len(pairs) < 12:
        return pairs
    ends = first.xy[pairs[:, 0]], second.xy[pairs[:, 1]]
    fits = cv2.findFundamentalMat(*ends, cv2.FM_RANSAC, EPIPOLAR_PX, 0.99, 500)[1]
    return pairs[:0] if fits is None else pairs[fits.ravel() > 0]


def grown(first: LocalFeatures, second: LocalFeatures, seeds: Array) -> Array:
    """The pairs that the seeds around them predict, though their descriptors may have missed."""
    source, target = first.xy[seeds[:, 0]].astype(float), second.xy[seeds[:, 1]]
    distance, near = KDTree(source).query(first.xy, NEIGHBOURS)
    ours = np.flatnonzero(distance[:, 3] < REACH_PX)
    design = np.dstack([source[near[ours]] - first.xy[ours, None], np.ones(near[ours].shape)])
    weighted = (design / (distance[ours, :, None] + 10) ** 2).swapaxes(1, 2)
    affine = np.linalg.solve(weighted @ design + 1e-6 * np.eye(3), weighted @ target[near[ours]])
    level = first.levels[ours] + np.log2(np.linalg.det(affine[:, :2]).clip(1e-3))
    gap, theirs = KDTree(second.xy).query(affine[:, 2], 4)
    misfit = np.hypot(
        gap / (SAME_PLACE_PX * LEVEL_STEP ** level[:, None]),
        (second.levels[theirs] - level[:, None]) / SAME_SIZE_LEVELS,
    )
    theirs = theirs[np.arange(len(ours)), misfit.argmin(1)]
    similarity = (first.descriptors[ours] * second.descriptors[theirs]).sum(1)
    found = np.c_[ours, theirs][(misfit.min(1) < 1) & (similarity > LEAST_SIMILARITY)]
    return np.unique(np.vstack([seeds, found]), axis=0)
