"""Fit the projections of the default and the learned method's descriptors on gate's buildings.

None of those buildings is in city, pose or walk.
"""

from itertools import compress
from pathlib import Path

import numpy as np

from benchmarks.datasets import gate_photos
from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.embedding import Embedder
from buildrec_ros.features.keypoints import find_blobs
from buildrec_ros.features.local import FRAME_FEATURES, equalized_pyramid, working_copy
from buildrec_ros.features.patches import cut_patches, gradient_histograms
from buildrec_ros.recognition.methods.learned import LearnedOptions

SHIPPED = Path(__file__).parents[1] / "buildrec_ros" / "data"
POLARITY_WEIGHT = 0.5  # of what tells light on dark from dark on light, which night often swaps


def histograms(image: Image) -> Array:
    levels = equalized_pyramid(working_copy(image))
    return gradient_histograms(cut_patches(levels, *find_blobs(levels, FRAME_FEATURES), roll=0))


def gradient_projection(covariance: Array, dimensions: int = 64) -> Array:
    same = np.eye(len(covariance))
    opposite = np.roll(same, len(same) // 2, 0)
    damping = (same + opposite) / 2 + POLARITY_WEIGHT * (same - opposite) / 2
    variances, axes = np.linalg.eigh(covariance)
    strongest = np.linalg.eigh(damping @ covariance @ damping)[1][:, ::-1][:, :dimensions]
    return (axes / np.sqrt(variances)) @ axes.T @ damping @ strongest


def patch_projection(covariance: Array, dimensions: int = 256) -> Array:
    variances, axes = (each[..., ::-1][..., :dimensions] for each in np.linalg.eigh(covariance))
    return axes / np.sqrt(variances + variances[100])  # the faintest axes are mostly noise


def save(name: str, rows: Array, projection: Array) -> None:
    path = SHIPPED / f"whitening_{name}.npz"
    np.savez(path, mean=rows.mean(0), projection=projection.astype(np.float16))


def main() -> None:
    images = [photo.load() for photo in compress(*gate_photos())]
    rows = np.vstack([histograms(image) for image in images])
    save("gradients", rows, gradient_projection(np.cov(rows.T)))
    embedder = Embedder(LearnedOptions.model)
    rows = np.vstack([embedder.tokens(image)[0][1:] for image in images])
    save("patches", rows, patch_projection(np.cov(rows.T)))


if __name__ == "__main__":
    main()
