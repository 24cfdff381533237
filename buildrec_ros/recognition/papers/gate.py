"""Whether a frame shows a building at all."""

from functools import cache
from pathlib import Path

from buildrec_ros.arrays import Image
from buildrec_ros.features.image import check_image, resize
from buildrec_ros.features.papers.lines import WORKING_SIDE_PX, detect_segments
from buildrec_ros.features.papers.scene import scene_features
from buildrec_ros.recognition.papers.classifiers import Classifier, load_classifier, probabilities

THRESHOLD = 0.01
"""The gate skips frames below it. A lost building costs more than a wasted frame, so it is low."""
MIN_SEGMENTS = 20  # below it the frame is sky or a covered lens, on which no model was trained
SHIPPED_MODEL = Path(__file__).parents[2] / "data" / "gate.npz"


def building_probability(image: Image, classifier: Classifier | None = None) -> float:
    """The probability that BGR or grey pixels show a building from outside, at even prior odds."""
    check_image(image)
    small = resize(image, WORKING_SIDE_PX)
    segments = detect_segments(small)
    if len(segments) < MIN_SEGMENTS:
        return 0.0
    return float(probabilities(classifier or _shipped(), scene_features(small, segments)[None])[0])


@cache
def _shipped() -> Classifier:
    return load_classifier(SHIPPED_MODEL)
