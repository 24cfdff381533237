"""RootSIFT descriptors of affine-normalised regions, and of round blobs.

Every region is upright: its normalisation keeps the image's vertical, which suits buildings.
"""

from collections.abc import Callable

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.errors import x86_only
from buildrec_ros.features.image import rescale_points, resize, size_of, to_grey
from buildrec_ros.features.sift import root_sift

SIDE_PX = 448
BLOB_SIDE_PX = 320  # OpenCV doubles it to look for blobs
MAX_REGIONS = 700
PATCH_PX = 24
REGION_SPAN = 12.0  # a patch's side, in standard deviations of its region's pixels
BLOB_SPAN = 6.0  # a patch's side, in diameters of its blob
BYTE_SCALE = 512  # a unit descriptor's length in bytes, as in COLMAP
MATCH_RATIO = 0.85
MATCH_ERROR_PX = 10.0
MIN_MATCHES = 3

Regions = tuple[Array, Array]
"""Centres and descriptors."""


def describe_regions(image: Image, kind: str) -> Arrays:
    """Regions of a kind in DETECTORS: their `xy` at SIDE_PX, and `descriptors` of 128 bytes."""
    grey = cv2.createCLAHE(2.0).apply(resize(to_grey(image), SIDE_PX))
    xy, descriptors = zip(*(detect(grey) for detect in DETECTORS[kind]), strict=True)
    return {"xy": np.vstack(xy).astype(np.float32), "descriptors": np.vstack(descriptors)}


def count_matches(ours: Arrays, theirs: Arrays) -> int:
    """How many of their regions match one of ours by the ratio test, and fit one affine map."""
    a, b = (each["descriptors"] / np.float32(BYTE_SCALE) for each in (ours, theirs))
    if len(b) < MIN_MATCHES:
        return 0
    cosines = a @ b.T
    rows, nearest = np.arange(len(a)), cosines.argmax(1)
    best = cosines[rows, nearest]
    cosines[rows, nearest] = -1
    rows = rows[1 - best < MATCH_RATIO**2 * (1 - cosines.max(1))]
    rows = rows[np.unique(nearest[rows], return_index=True)[1]]
    if len(rows) < MIN_MATCHES:
        return 0
    ends = ours["xy"][rows], theirs["xy"][nearest[rows]]
    fits = cv2.estimateAffine2D(*ends, None, cv2.RANSAC, MATCH_ERROR_PX, 500, refineIters=0)[1]
    return int(fits.sum())


def ellipse_frames(regions: list[Array]) -> Array:
    """For each set of pixels, the upright 2 x 3 map from a set of unit variance onto it."""
    counts = np.array([len(region) for region in regions])
    x, y = np.concatenate(regions).T.astype(float)
    starts = counts.cumsum() - counts
    mean_x, mean_y, xx, xy, yy = (
        np.add.reduceat(values, starts) / counts for values in (x, y, x * x, x * y, y * y)
    )
    second = np.stack([xx, xy, xy, yy], 1).reshape(-1, 2, 2)
    mean = np.stack([mean_x, mean_y], 1)[:, :, None]
    covariance = second - mean @ mean.transpose(0, 2, 1) + np.eye(2) / 12  # a pixel's own spread
    return np.concatenate([np.linalg.cholesky(covariance), mean], axis=2)


def _mser(grey: Image) -> Regions:
    regions = cv2.MSER.create(5, 20, grey.size // 50).detectRegions(grey)[0]
    frames = ellipse_frames(list(map(np.asarray, regions))) if regions else np.zeros((0, 2, 3))
    # Nested regions of nearly one shape would count several times.
    cells = np.c_[frames[:, :, 2] / 4, 2 * np.log2(frames[:, [0, 1], [0, 1]])].round()
    frames = frames[np.unique(cells, axis=0, return_index=True)[1]]
    frames = frames[np.argsort(-frames[:, 0, 0] * frames[:, 1, 1], kind="stable")[:MAX_REGIONS]]
    return _describe_patches(grey, REGION_SPAN * frames[:, :, :2], frames[:, :, 2])


def _hessian_affine(grey: Image) -> Regions:
    """VLFeat's affine adaptation, of blobs in the Hessian's trace and not in its determinant."""
    with x86_only("finding Hessian-affine regions"):
        import pycolmap

    pycolmap.logging.minloglevel = pycolmap.logging.Level.WARNING.value  # or a line for each frame
    options = pycolmap.FeatureExtractionOptions()
    options.sift.estimate_affine_shape = options.sift.upright = True
    options.sift.first_octave = 0
    options.sift.peak_threshold = 0.003
    options.sift.max_num_features = MAX_REGIONS
    extractor = pycolmap.FeatureExtractor.create(options, pycolmap.Device.cpu)
    points, descriptors = extractor.extract_from_uint8_array(grey)
    centres = np.array([(point.x, point.y) for point in points]).reshape(-1, 2) - 0.5
    return centres, np.array(descriptors.data, np.uint8).reshape(-1, 128)


def _blobs(grey: Image) -> Regions:
    small = resize(grey, BLOB_SIDE_PX)
    points = cv2.SIFT.create(contrastThreshold=0.02).detect(small)
    rows = np.array([(-point.response, *point.pt, point.size) for point in points]).reshape(-1, 4)
    rows = np.unique(rows, axis=0)[:MAX_REGIONS]  # strongest first, and once for all orientations
    sides = BLOB_SPAN * SIDE_PX / BLOB_SIDE_PX * rows[:, 3]
    centres = rescale_points(rows[:, 1:3], size_of(small), size_of(grey))
    return _describe_patches(grey, sides[:, None, None] * np.eye(2), centres)


def _describe_patches(grey: Image, edges: Array, centres: Array) -> Regions:
    """Describe parallelograms, given by their two edges as columns, in one strip of squares."""
    if not len(centres):
        return centres, np.zeros((0, 128), np.uint8)
    pyramid = [grey]
    for _ in range(3):
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    steps = edges / PATCH_PX
    maps = np.dstack([steps, centres - edges.sum(2) / 2])
    levels = (np.log2(np.linalg.det(steps)) / 2).round().clip(0, len(pyramid) - 1).astype(int)
    size, flags = (PATCH_PX, PATCH_PX), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patches = [
        cv2.warpAffine(pyramid[level], affine / 2**level, size, None, flags, cv2.BORDER_REPLICATE)
        for affine, level in zip(maps, levels, strict=True)
    ]
    middle, diameter = PATCH_PX / 2, PATCH_PX / 7.5  # a descriptor spans 7.5 diameters
    points = [cv2.KeyPoint(middle + i * PATCH_PX, middle, diameter, 0) for i in range(len(patches))]
    sift = cv2.SIFT.create(nOctaveLayers=1, sigma=0.8)
    descriptors = root_sift(sift.compute(np.hstack(patches), points)[1])
    return centres, (BYTE_SCALE * descriptors).round().clip(0, 255).astype(np.uint8)


DETECTORS: dict[str, tuple[Callable[[Image], Regions], ...]] = {
    "sift": (_blobs,),
    "mser": (_mser,),
    "hessian-affine": (_hessian_affine,),
    "both": (_mser, _hessian_affine),
}
