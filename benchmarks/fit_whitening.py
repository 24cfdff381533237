"""Fit the projection of the default method's descriptors on the buildings of gate.

None of those buildings is in city, pose or walk.
"""

from itertools import compress
from pathlib import Path

import numpy as np

from benchmarks.datasets import gate_photos
from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.keypoints import find_blobs
from buildrec_ros.features.local import FEATURE_COUNT, equalized_pyramid, working_copy
from buildrec_ros.features.patches import cut_patches, gradient_histograms

OUTPUT = Path(__file__).parents[1] / "buildrec_ros" / "data" / "whitening.npz"
DIMENSIONS = 64
WHITENING_POWER = 0.35  # full whitening, 0.5, lifts the noise too


def histograms(image: Image) -> Array:
    levels = equalized_pyramid(working_copy(image))
    return gradient_histograms(cut_patches(levels, *find_blobs(levels, FEATURE_COUNT), roll=0))


def main() -> None:
    rows = np.vstack([histograms(photo.load()) for photo in compress(*gate_photos())])
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    projection = (axes / variances**WHITENING_POWER)[:, ::-1][:, :DIMENSIONS]
    np.savez(OUTPUT, mean=rows.mean(0), projection=projection.astype(np.float32))


if __name__ == "__main__":
    main()
