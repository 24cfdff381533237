"""Building or not: accuracy, the buildings that the gate would lose, and its time."""

import time
from collections.abc import Sequence

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import FOLDS, folds_by_building, percent, print_table
from benchmarks.fit.gate import training_set
from buildrec_ros.database.facts import Photo
from buildrec_ros.features.image import resize
from buildrec_ros.features.papers.lines import WORKING_SIDE_PX, detect_segments
from buildrec_ros.features.papers.scene import PAPER_FEATURES, scene_features
from buildrec_ros.recognition.papers.classifier_training import (
    TRAINERS,
    held_out,
    train,
)
from buildrec_ros.recognition.papers.classifiers import (
    load_classifier,
    probabilities,
)
from buildrec_ros.recognition.papers.gate import SHIPPED_MODEL, THRESHOLD, building_probability
from buildrec_ros.threads import limit_threads

SHARES = (0.25, 0.5, 1.0)
WALKS = ("day_right", "day_left", "night_right")


def main() -> None:
    limit_threads(1)
    print_classifiers()
    print_losses()
    print_time()


def print_classifiers() -> None:
    """The paper's Table 2, with its features alone and with all, trained on gate only."""
    photos, is_building = datasets.gate_photos()
    features, folds = training_set()[0][: len(photos)], folds_by_building(photos)
    order = np.random.default_rng(0).permutation(len(photos))

    def accuracy(kind: str, columns: int, share: float) -> str:
        used = order[: round(share * len(order))]
        found = held_out(kind, features[used, :, :columns], is_building[used], folds[used])
        return percent(np.mean((found[:, 0] >= 0.5) == is_building[used]))

    print_table(
        ["Features", "Classifier", *(f"{share:.0%} of gate" for share in SHARES)],
        (
            [name, kind, *(accuracy(kind, columns, share) for share in SHARES)]
            for name, columns in (("The paper's", PAPER_FEATURES), ("All", features.shape[2]))
            for kind in TRAINERS
        ),
        f"Building or not, {FOLDS}-fold cross-validated",
    )


def print_losses() -> None:
    """The shipped recipe. No photograph is judged by a model that saw it or its building."""
    features, is_building, folds = training_set()
    models = [train("network", features[folds != f], is_building[folds != f]) for f in range(FOLDS)]
    gate = list(zip(*datasets.gate_photos(), strict=True))
    sets = {
        "gate, buildings": [photo for photo, building in gate if building],
        "gate, others": [photo for photo, building in gate if not building],
        "city, known queries": [photo for photo in datasets.city_queries() if photo.landmark],
        "pose, queries": datasets.pose_photos("queries"),
        **{f"walk, {walk}": datasets.walk_photos(walk) for walk in WALKS},
    }

    def row(name: str, photos: Sequence[Photo]) -> list[object]:
        found = np.array(
            [
                building_probability(photo.load(), models[fold])
                for photo, fold in zip(photos, folds_by_building(photos), strict=True)
            ]
        )
        return [name, len(photos), (found >= 0.5).sum(), (found < THRESHOLD).sum()]

    print_table(
        ["Set", "Photographs", "Called a building", "Skipped by the gate"],
        (row(name, photos) for name, photos in sets.items()),
        "The shipped model, cross-validated by building",
    )


def print_time() -> None:
    classifier, laps = load_classifier(SHIPPED_MODEL), []
    for photo in datasets.gate_photos()[0]:
        image, start = photo.load(), time.perf_counter()
        small = resize(image, WORKING_SIDE_PX)
        segments, detected = detect_segments(small), time.perf_counter()
        probabilities(classifier, scene_features(small, segments)[None])
        laps.append(1000 * np.diff([start, detected, time.perf_counter()]))
    print_table(
        ["Part", "Median ms", "95th percentile"],
        (
            [name, *np.percentile(times, [50, 95]).round(1)]
            for name, times in zip(["Line detection", "Beyond it"], np.transpose(laps), strict=True)
        ),
        "Time per frame on one core",
    )


if __name__ == "__main__":
    main()
