"""Fit the projection of the default method's descriptors on the buildings of gate.

None of those buildings is in city, pose or walk.
"""

from itertools import compress
from pathlib import Path

import numpy as np

from benchmarks.datasets import gate_photos
from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.keypoints import find_blobs
from buildrec_ros.features.local import FRAME_FEATURES, equalized_pyramid, working_copy
from buildrec_ros.features.patches import cut_patches, gradient_histograms

OUTPUT = Path(__file__).parents[1] / "buildrec_ros" / "data" / "whitening.npz"
DIMENSIONS = 64
POLARITY_WEIGHT = 0.5  # of what tells light on dark from dark on light, which night often swaps


def histograms(image: Image) -> Array:
    levels = equalized_pyramid(working_copy(image))
    return gradient_histograms(cut_patches(levels, *find_blobs(levels, FRAME_FEATURES), roll=0))


def main() -> None:
    rows = np.vstack([histograms(photo.load()) for photo in compress(*gate_photos())])
    covariance, same = np.cov(rows.T), np.eye(rows.shape[1])
    opposite = np.roll(same, len(same) // 2, 0)
    damping = (same + opposite) / 2 + POLARITY_WEIGHT * (same - opposite) / 2
    variances, axes = np.linalg.eigh(covariance)
    strongest = np.linalg.eigh(damping @ covariance @ damping)[1][:, ::-1][:, :DIMENSIONS]
    projection = (axes / np.sqrt(variances)) @ axes.T @ damping @ strongest
    np.savez(OUTPUT, mean=rows.mean(0), projection=projection.astype(np.float32))


if __name__ == "__main__":
    main()
