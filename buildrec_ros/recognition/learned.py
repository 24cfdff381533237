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
from buildrec_ros.features.vectors import quantized, restored
from buildrec_ros.recognition.cascade import Cascade, describe_key_frame, describe_view
from buildrec_ros.recognition.hierarchical import Hierarchical
from buildrec_ros.recognition.method import Method, Model, Ranker
from buildrec_ros.recognition.odds import Odds
from buildrec_ros.recognition.shortlist import Shortlist
from buildrec_ros.recognition.words import Hits, WordIndex, build_word_index, mend_word_index
from buildrec_ros.stopwatch import Stopwatch
from buildrec_ros.threads import side_by_side

BY_SUMMARY = 20
SUMMARY_WEIGHT = 14.0  # against the log of the words' votes
SUMMARY_GAIN = 4  # its many small numbers would be lost in 8 bits


@dataclass(frozen=True)
class LearnedOptions:
    """`model` is a name on the Hugging Face hub, or a folder with its model.safetensors."""

    model: str = HUB_MODEL


class Learned(Method[LearnedOptions]):
    options_type = LearnedOptions
    version = Hierarchical.version + 1  # it holds that method's features too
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
        summary = quantized(SUMMARY_GAIN * embedder(image))
        return {"summary": summary, "model": embedder.fingerprint}

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        self.check(features)
        summaries = np.array([arrays["summary"] for arrays in features])
        return build_word_index(features) | {"summaries": summaries}

    def mend(self, index: Arrays, features: Column[Arrays], moved_to: Array) -> Arrays:
        added = [features[view] for view in range(moved_to.max() + 1, len(features))]
        summaries = np.vstack([index["summaries"][moved_to >= 0], *(v["summary"] for v in added)])
        return mend_word_index(index, features, moved_to) | {"summaries": summaries}

    def ranker(self, model: Model) -> Ranker:
        self.check(model.features)
        words = WordIndex(model.index)

        summaries = restored(model.index["summaries"]) / SUMMARY_GAIN

        def search(image: Image) -> tuple[LocalFeatures, Hits]:
            frame = frame_features(image)
            return frame, words.search(frame)

        def first_stage(
            image: Image, expected: Sequence[int], watch: Stopwatch
        ) -> tuple[LocalFeatures, Shortlist]:
            """The views that the summary or the words propose, in the order of both."""
            both: list[Any] = side_by_side(
                [lambda: summaries @ self._embedder(image), partial(search, image)]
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
