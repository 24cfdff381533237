"""The default method: visual words shortlist, geometry verifies, and a fitted score weighs."""

from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.features.image import size_of
from buildrec_ros.features.local import frame_features, view_features
from buildrec_ros.recognition.cascade import Cascade, Shortlist
from buildrec_ros.recognition.method import Method, Model, Ranker, Ranking
from buildrec_ros.recognition.posterior import Calibration
from buildrec_ros.recognition.stopwatch import Stopwatch
from buildrec_ros.recognition.words import WordIndex, build_word_index

MIN_FEATURES = 20
MAX_VIEWS = 6


@dataclass(frozen=True)
class NoOptions:
    """The method is tuned as a whole."""


class Hierarchical(Method[NoOptions]):
    options_type = NoOptions
    version = 3
    threshold = 0.9

    def describe(self, image: Image) -> Arrays:
        return view_features(image).to_arrays() | {"stored_size": np.array(size_of(image))}

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        return build_word_index(features)

    def ranker(self, model: Model) -> Ranker:
        words = WordIndex(model.index)
        cascade = Cascade(model, Calibration.shipped("hierarchical"), MAX_VIEWS)

        def rank(image: Image) -> Ranking:
            watch = Stopwatch()
            frame = frame_features(image)
            watch.lap("features")
            if len(frame.xy) < MIN_FEATURES:
                return Ranking(stage_ms=watch.stage_ms, reason="the frame has next to no detail")
            views, votes = words.shortlist(frame)
            watch.lap("shortlist")
            shortlist = Shortlist(views, votes, np.zeros((len(views), 0)))
            hypotheses = cascade.weigh(image, frame, shortlist)
            watch.lap("verify")
            return Ranking(hypotheses, np.array([h.label for h in hypotheses], int), watch.stage_ms)

        return rank
