"""Fit the projection of DINOv2's patches on gate's buildings, none of which is in another set."""

from itertools import compress

import numpy as np

from benchmarks.datasets import SHIPPED, gate_photos
from buildrec_ros.features.embedding import Embedder
from buildrec_ros.recognition.learned import LearnedOptions

DIMENSIONS = 256


def main() -> None:
    embedder = Embedder(LearnedOptions.model)
    rows = np.vstack([embedder.tokens(photo.load())[0][1:] for photo in compress(*gate_photos())])
    variances, axes = (each[..., ::-1][..., :DIMENSIONS] for each in np.linalg.eigh(np.cov(rows.T)))
    projection = axes / np.sqrt(variances + variances[100])  # the faintest axes are mostly noise
    path = SHIPPED / "whitening_patches.npz"
    np.savez(path, mean=rows.mean(0), projection=projection.astype(np.float16))


if __name__ == "__main__":
    main()
