"""The default method with DINOv2 as further evidence in both stages, for night and seasons."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.errors import InputError
from buildrec_ros.features.embedding import HUB_MODEL, MODEL_VARIABLE, Embedder
from buildrec_ros.features.local import LocalFeatures, frame_features
from buildrec_ros.recognition.cascade import Cascade, describe_key_frame, describe_view
from buildrec_ros.recognition.hierarchical import Hierarchical
from buildrec_ros.recognition.method import Method, Model, Ranker
from buildrec_ros.recognition.odds import Odds
from buildrec_ros.recognition.retrieval.shortlist import Shortlist
from buildrec_ros.recognition.retrieval.summaries import (
    SummaryIndex,
    build_summary_index,
    mend_summary_index,
    stored,
)
from buildrec_ros.recognition.retrieval.words import (
    Hits,
    WordIndex,
    build_word_index,
    mend_word_index,
)
from buildrec_ros.stopwatch import Stopwatch
from buildrec_ros.threads import side_by_side

BY_SUMMARY = 20
SUMMARY_WEIGHT = 14.0  # against the log of the words' votes


@dataclass(frozen=True)
class LearnedOptions:
    """`model` is a name on the Hugging Face hub, or a folder with its model.safetensors."""

    model: str = HUB_MODEL


class Learned(Method[LearnedOptions]):
    options_type = LearnedOptions
    version = Hierarchical.version + 2  # it holds that method's features too
    threshold = 0.9
    mends = True

    def __init__(self, options: LearnedOptions) -> None:
        if Path(options.model).is_dir():  # the database records it, and is used from anywhere
            options = replace(options, model=str(Path(options.model).absolute()))
        super().__init__(options)
        self._loading = Lock()

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(self.options.model)

    def describe(self, image: Image) -> Arrays:
        return describe_view(image) | self._summarize(image)

    def describe_key_frame(self, image: Image) -> Arrays:
        return describe_key_frame(image) | self._summarize(image)

    def _summarize(self, image: Image) -> Arrays:
        with self._loading:
            embedder = self._embedder
        return {"summary": stored(embedder(image)), "model": embedder.fingerprint}

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        self.check(features)
        return build_word_index(features) | build_summary_index(features)

    def mend(self, index: Arrays, features: Column[Arrays], moved_to: Array) -> Arrays:
        return mend_summary_index(mend_word_index(index, features, moved_to), features, moved_to)

    def ranker(self, model: Model) -> Ranker:
        self.check(model.features)
        words, summaries = WordIndex(model.index), SummaryIndex(model.index)

        def search(image: Image) -> tuple[LocalFeatures, Hits]:
            frame = frame_features(image)
            return frame, words.search(frame)

        def first_stage(
            image: Image, expected: Sequence[int], watch: Stopwatch
        ) -> tuple[LocalFeatures, Shortlist]:
            """The views that the summary or the words propose, in the order of both."""
            both: list[Any] = side_by_side(
                [lambda: summaries.similarities(self._embedder(image)), partial(search, image)]
            )
            similarity, (frame, hits) = both
            watch.lap("features")
            proposed = np.argsort(-similarity)[:BY_SUMMARY].tolist()
            views, votes = words.vote(frame, hits, [*proposed, *expected])
            scores = (votes + 1) * np.exp(SUMMARY_WEIGHT * similarity[views])
            order = np.argsort(-scores)
            return frame, Shortlist(views[order], scores[order], similarity[views[order]])

        return Cascade(model, first_stage, Odds.shipped("learned"))

    def check(self, features: Column[Arrays]) -> None:
        if not np.array_equal(features[0]["model"], self._embedder.fingerprint):
            raise InputError(
                f"model {self.options.model} has changed since the database was built: set "
                f"{MODEL_VARIABLE} to a folder with the weights that it was built with"
            )
