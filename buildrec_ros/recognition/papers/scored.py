"""What the methods of Sun, Osuntogun and Grundmann share: a posterior for a plain score."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.errors import InputError
from buildrec_ros.recognition.method import Hypothesis, Method, Model, Options, Ranker, Ranking
from buildrec_ros.recognition.posterior import Calibration, posteriors
from buildrec_ros.stopwatch import Stopwatch

CANDIDATES = 10
FULL_CROWD = 100  # about the most landmarks that the weights were fitted on


@dataclass(frozen=True)
class Scores:
    """The best view of each of the best landmarks, best first.

    `strength` is the logarithm of the method's score, which means something only beside its
    rivals'. `similarity` compares frame and view alone, so it also serves where there is no rival.
    """

    views: Array
    strength: Array
    similarity: Array


Scorer = Callable[[Arrays], Scores | None]
"""From a frame's features to its scores, or None if it has too few."""


class ScoredMethod(Method[Options]):
    """A method whose score sets the order. The calibration only says how far to trust it."""

    threshold = 0.95

    @property
    @abstractmethod
    def calibration_name(self) -> str:
        """Which of the shipped calibrations fits these options."""

    @abstractmethod
    def scorer(self, model: Model) -> Scorer:
        """Prepare to score frames."""

    def ranker(self, model: Model) -> Ranker:
        return ScoredRanker(self, model)


class ScoredRanker:
    """One such method over one database."""

    def __init__(self, method: ScoredMethod[Options], model: Model) -> None:
        self._describe, self._score = method.describe, method.scorer(model)
        self._calibration = Calibration.shipped(method.calibration_name)
        self._labels, self._landmark_count = model.labels, int(model.labels.max()) + 1

    def __call__(self, image: Image, expected: Sequence[int] = ()) -> Ranking:
        watch = Stopwatch()
        frame = self._describe(image)
        watch.lap("features")
        return self.rank(frame, watch)

    def rank(self, frame: Arrays, watch: Stopwatch) -> Ranking:
        """Rank for a frame that is already described."""
        scores = self._score(frame)
        watch.lap("match")
        if scores is None:
            return Ranking(stage_ms=watch.stage_ms, reason="there is too little detail to match")
        labels, evidence = self._labels[scores.views], evidence_of(scores, self._landmark_count)
        probabilities = ordered_posteriors(self._calibration, evidence)
        hypotheses = tuple(
            Hypothesis(label, view, posterior, evidence=row)
            for label, view, posterior, row in zip(
                labels, scores.views, probabilities, evidence, strict=True
            )
        )
        return Ranking(hypotheses, labels, watch.stage_ms)


def evidence_of(scores: Scores, landmark_count: int) -> Array:
    """Each candidate's similarity, and its margin over its best rival, which counts in a crowd."""
    strength = scores.strength
    best, second = np.r_[np.sort(strength)[::-1], strength][:2]
    margin = strength - np.where(strength == best, second, best)
    crowd = np.full(len(margin), np.log(min(landmark_count, FULL_CROWD)) / np.log(FULL_CROWD))
    return np.stack([scores.similarity, margin, margin * crowd, crowd], axis=1)


def ordered_posteriors(calibration: Calibration, evidence: Array) -> Array:
    """The posteriors, with none above that of a candidate that the method put before it."""
    return np.minimum.accumulate(posteriors(calibration.log_odds(evidence)))


def best_views(scores: Array, labels: Array, count: int = CANDIDATES) -> Array:
    """The best view of each of the landmarks with the highest-scoring views."""
    order = np.argsort(-scores, kind="stable")
    return order[np.sort(np.unique(labels[order], return_index=True)[1])[:count]]


def tally(votes: Array, labels: Array) -> tuple[Array, Array]:
    """From votes for views: the best view of each of the most voted landmarks, and their votes."""
    for_view = np.bincount(votes.ravel(), minlength=len(labels))
    for_landmark = np.bincount(labels, for_view)[labels]
    views = best_views(for_landmark + for_view / (votes.size + 1), labels)
    return views, for_landmark[views]


def check_range(name: str, value: int, low: int, high: int) -> None:
    """Refuse an option that is out of its range."""
    if not low <= value <= high:
        raise InputError(f"option {name} must be from {low} to {high:,}, not {value}")
