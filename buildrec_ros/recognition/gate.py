"""Whether a frame shows a building at all."""

from functools import cache
from pathlib import Path

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import check_image, resize
from buildrec_ros.features.lines import WORKING_SIDE_PX, detect_segments
from buildrec_ros.features.scene import scene_features
from buildrec_ros.recognition.classifiers import Classifier, load_classifier, probabilities

THRESHOLD = 0.01
"""The gate skips frames below it. A lost building costs more than a wasted frame, so it is low."""
SHIPPED_MODEL = Path(__file__).parents[1] / "data" / "gate.npz"


def building_probability(image: Image, classifier: Classifier | None = None) -> float:
    """The probability that BGR or grey pixels show a building from outside, at even prior odds."""
    check_image(image)
    return float(probabilities(classifier or _shipped(), gate_features(image)[None])[0])


def gate_features(image: Image) -> Array:
    small = resize(image, WORKING_SIDE_PX)
    return scene_features(small, detect_segments(small))


@cache
def _shipped() -> Classifier:
    return load_classifier(SHIPPED_MODEL)
