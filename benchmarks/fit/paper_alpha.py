"""Fit the first paper's α curves."""

from pathlib import Path

import cv2
import numpy as np

import buildrec_ros
from benchmarks.datasets import city_references
from benchmarks.papers.paper_one import described, first_views
from buildrec_ros.arrays import Array
from buildrec_ros.recognition.papers.paper_matching import Alpha, match, unit

ALPHA_FILE = Path(buildrec_ros.__file__).parent / "data" / "paper_alpha.json"
MODELS_PER_IMAGE = 20
MIN_INLIERS = 15


def learn_alpha() -> Alpha:
    """§3.3 on the references alone: each later view against 20 first views, its own among them."""
    views = described(city_references)
    first = first_views(views)
    random, samples = np.random.default_rng(0), []
    for view, label in views:
        if view is first[label]:
            continue
        rivals = random.permutation(sorted(first.keys() - {label}))[: MODELS_PER_IMAGE - 1]
        for other in (label, *rivals):
            pairs = match(unit(view["sift"]), unit(first[other]["sift"]))
            ends = view["xy"][pairs.frame], first[other]["xy"][pairs.view]
            is_right = _epipolar_inliers(*ends) if other == label else np.zeros_like(pairs.frame)
            samples.append(np.c_[pairs.cosine, pairs.ratio, is_right])
    cosine, ratio, is_right = np.vstack(samples).T
    return Alpha.learn(cosine, ratio, is_right > 0)


def _epipolar_inliers(ours: Array, theirs: Array) -> Array:
    """Which matches between two views of one building are true, as far as geometry can tell."""
    if len(ours) >= MIN_INLIERS:
        mask = cv2.findFundamentalMat(ours, theirs, cv2.FM_RANSAC, 3.0)[1]
        if mask is not None and mask.sum() >= MIN_INLIERS:
            return mask[:, 0]
    return np.zeros(len(ours))


if __name__ == "__main__":
    ALPHA_FILE.write_text(learn_alpha().to_json())
