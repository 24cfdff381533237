"""Train the shipped building-or-not model."""

from functools import cache

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import folds_by_building
from buildrec_ros.arrays import Array
from buildrec_ros.recognition.papers.classifier_training import (
    train,
    variant_features,
)
from buildrec_ros.recognition.papers.classifiers import (
    save_classifier,
)
from buildrec_ros.recognition.papers.gate import SHIPPED_MODEL
from buildrec_ros.threads import map_in_order


@cache
def training_set() -> tuple[Array, Array, Array]:
    """Features, classes and folds of gate and then of city's references, which add close views."""
    gate, is_building = datasets.gate_photos()
    photos = gate + datasets.city_references()
    features = np.array(list(map_in_order(lambda photo: variant_features(photo.load()), photos)))
    is_building = np.r_[is_building, np.ones(len(photos) - len(gate), bool)]
    return features, is_building, folds_by_building(photos)


if __name__ == "__main__":
    save_classifier(train("network", *training_set()[:2]), SHIPPED_MODEL)
