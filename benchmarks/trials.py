"""The papers' methods on databases in memory, with each photograph described only once."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database.container import Column
from buildrec_ros.database.facts import Photo
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.stopwatch import Stopwatch

FEATURE_OPTIONS = ("regions", "subwindows", "histogram")  # the others leave `describe` as it is

_described: dict[tuple[object, ...], tuple[Arrays, float]] = {}


@dataclass(frozen=True)
class Answer:
    """A query's candidates, best first. `right` is the true one's place, or -1."""

    query: Photo
    is_known: bool
    right: int
    evidence: Array
    posterior: float
    cpu_s: float


class Trial:
    """A method with its options, built on some references."""

    def __init__(self, name: str, options: Mapping[str, Any], references: Sequence[Photo]) -> None:
        self.method = create_method(name, options)
        self._key = (name, *(getattr(self.method.options, key, None) for key in FEATURE_OPTIONS))
        self._landmarks, labels = np.unique([p.landmark for p in references], return_inverse=True)
        features = Column(len(references), [self._describe(p)[0] for p in references].__getitem__)
        start = time.process_time()
        self.index = self.method.index(features, labels)
        self.index_cpu_s = time.process_time() - start
        self._ranker = self.method.ranker(Model(features, labels, self.index))

    def answer(self, query: Photo) -> Answer:
        frame, describe_s = self._describe(query)
        start = time.process_time()
        hypotheses = self._ranker.rank(frame, Stopwatch()).hypotheses
        cpu_s = describe_s + time.process_time() - start
        names = [self._landmarks[each.label] for each in hypotheses]
        return Answer(
            query,
            query.landmark in self._landmarks,
            names.index(query.landmark) if query.landmark in names else -1,
            np.array([each.evidence for each in hypotheses]),
            hypotheses[0].posterior if hypotheses else 0.0,
            cpu_s,
        )

    def _describe(self, photo: Photo) -> tuple[Arrays, float]:
        key = (*self._key, photo.name)
        if key not in _described:
            image, start = photo.load(), time.process_time()
            _described[key] = self.method.describe(image), time.process_time() - start
        return _described[key]


def of_landmarks(photos: Sequence[Photo], landmarks: Sequence[str]) -> list[Photo]:
    return [photo for photo in photos if photo.landmark in landmarks]


def share_first(answers: Sequence[Answer], places: int = 1) -> float:
    """The share of the known queries whose landmark is among the first places."""
    return float(np.mean([0 <= each.right < places for each in answers if each.is_known]))
