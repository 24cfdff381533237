"""The naive classifiers of Sun, Osuntogun and Grundmann, §2: the view nearest in one vector."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.features.image import to_bgr, to_grey
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.papers.scored import ScoredMethod, Scorer, Scores, best_views

LEVELS = 256
MEAN_LEVEL = 100
SMOOTHING = 0.01  # the share of a histogram that is spread evenly, so that no bin is empty


@dataclass(frozen=True)
class Options:
    """The baselines have none."""


class NearestView(ScoredMethod[Options]):
    """`noise` is the distance below which one view is no better than another."""

    options_type = Options
    version = 1
    noise: ClassVar[float]

    @abstractmethod
    def distances(self, ours: Array, stored: Array) -> Array:
        """From the frame's vector to each view's."""

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        return {"vectors": np.stack([view["vector"] for view in features])}

    def scorer(self, model: Model) -> Scorer:
        def score(frame: Arrays) -> Scores:
            closeness = -np.log(
                self.distances(frame["vector"], model.index["vectors"]) + self.noise
            )
            views = best_views(closeness, model.labels)
            return Scores(views, closeness[views], closeness[views])

        return score


class MeanColor(NearestView):
    calibration_name = "mean-color"
    noise = 5.0

    def describe(self, image: Image) -> Arrays:
        return {"vector": np.array(cv2.mean(to_bgr(image))[:3], np.float32)}

    def distances(self, ours: Array, stored: Array) -> Array:
        return np.linalg.norm(stored - ours, axis=1)


class Histogram(NearestView):
    calibration_name = "histogram"
    noise = 0.02

    def describe(self, image: Image) -> Arrays:
        """The histogram that the grey levels would have if their mean were MEAN_LEVEL."""
        counts = cv2.calcHist([to_grey(image)], [0], None, [LEVELS], [0, LEVELS]).ravel()
        shares, edges = counts / counts.sum(dtype=float), np.arange(LEVELS + 1)
        gain = MEAN_LEVEL / (shares @ (edges[1:] - 0.5))
        below = np.interp(edges[:-1], gain * edges, np.r_[0, shares.cumsum()])
        smooth = (1 - SMOOTHING) * np.diff(below, append=1) + SMOOTHING / LEVELS
        return {"vector": smooth.astype(np.float32)}

    def distances(self, ours: Array, stored: Array) -> Array:
        """The Kullback-Leibler divergence of the frame's histogram from each view's."""
        return np.log(ours / stored) @ ours
