"""The default method: visual words shortlist, geometry verifies, and a fitted score weighs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.features.local import LocalFeatures, frame_features
from buildrec_ros.recognition.cascade import Cascade, describe_key_frame, describe_view
from buildrec_ros.recognition.method import Method, Model, Ranker
from buildrec_ros.recognition.odds import Odds
from buildrec_ros.recognition.retrieval.shortlist import Shortlist
from buildrec_ros.recognition.retrieval.words import WordIndex, build_word_index, mend_word_index
from buildrec_ros.stopwatch import Stopwatch


@dataclass(frozen=True)
class NoOptions:
    """The method is tuned as a whole."""


class Hierarchical(Method[NoOptions]):
    options_type = NoOptions
    version = 13
    threshold = 0.9
    mends = True

    def describe(self, image: Image) -> Arrays:
        return describe_view(image)

    def describe_key_frame(self, image: Image) -> Arrays:
        return describe_key_frame(image)

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        return build_word_index(features)

    def mend(self, index: Arrays, features: Column[Arrays], moved_to: Array) -> Arrays:
        return mend_word_index(index, features, moved_to)

    def ranker(self, model: Model) -> Ranker:
        words = WordIndex(model.index)

        def first_stage(
            image: Image, expected: Sequence[int], watch: Stopwatch
        ) -> tuple[LocalFeatures, Shortlist]:
            frame = frame_features(image)
            watch.lap("features")
            views, votes = words.shortlist(frame, expected)
            return frame, Shortlist(views, votes, np.zeros(len(views)))

        return Cascade(model, first_stage, Odds.shipped("hierarchical"))
