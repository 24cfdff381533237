"""The default method: a shortlist by votes, then geometric verification."""

from dataclasses import dataclass

import cv2
import faiss
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.features.image import rescale_points, resize, size_of
from buildrec_ros.features.sift import root_sift, sift
from buildrec_ros.recognition.method import Hypothesis, Matches, Method, Model, Ranker, Ranking
from buildrec_ros.recognition.posterior import posteriors
from buildrec_ros.recognition.stopwatch import Stopwatch


@dataclass(frozen=True)
class Options:
    """The default method has none."""


class Hierarchical(Method[Options]):
    options_type = Options
    version = 1
    threshold = 0.9

    def describe(self, image: Image) -> Arrays:
        small = resize(image, 448)
        xy, descriptors = sift(small, 500)
        return {"xy": rescale_points(xy, size_of(small), size_of(image)), "sift": descriptors}

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        return {}

    def ranker(self, model: Model) -> Ranker:
        views = list(model.features)
        stacked = root_sift(np.vstack([view["sift"] for view in views]))
        owner = np.repeat(np.arange(len(views)), [len(view["xy"]) for view in views])

        def rank(image: Image) -> Ranking:
            watch = Stopwatch()
            frame = self.describe(image)
            if len(frame["xy"]) < 8 or len(stacked) < 8:
                return Ranking(reason="the frame has too little detail")
            watch.lap("features")
            query = root_sift(frame["sift"])
            distance, nearest = faiss.knn(query, stacked, 5)
            margin = distance[:, 4:] - distance[:, :4]
            votes = np.bincount(owner[nearest[:, :4]].ravel(), margin.ravel(), len(views))
            shortlist = np.argsort(-votes)[:5]
            watch.lap("shortlist")
            found = [(_verify(frame, query, views[view]), view) for view in shortlist]
            found.sort(key=lambda pair: len(pair[0].frame_xy))
            best = list({model.labels[view]: (m, view) for m, view in found}.values())
            odds = np.array([6 * np.log((len(m.frame_xy) + 1) / 13) for m, _ in best])
            chance = posteriors(odds)
            hypotheses = tuple(
                Hypothesis(model.labels[best[i][1]], best[i][1], chance[i], odds[i] > 2, best[i][0])
                for i in np.argsort(-odds)
            )
            watch.lap("verify")
            return Ranking(hypotheses, np.unique(model.labels[shortlist]), watch.stage_ms)

        return rank


def _verify(frame: Arrays, query: Array, view: Arrays) -> Matches:
    none = Matches(np.zeros((0, 2)), np.zeros((0, 2)))
    if len(view["xy"]) < 8:
        return none
    distance, nearest = faiss.knn(query, root_sift(view["sift"]), 2)
    good = np.flatnonzero(distance[:, 0] < 0.7 * distance[:, 1])
    good = good[np.unique(nearest[good, 0], return_index=True)[1]]
    if len(good) < 6:
        return none
    ours, theirs = frame["xy"][good], view["xy"][nearest[good, 0]]
    mask = cv2.findHomography(ours, theirs, cv2.USAC_DEFAULT, 6.0, maxIters=500)[1]
    return none if mask is None else Matches(ours[mask[:, 0] > 0], theirs[mask[:, 0] > 0])
