"""The default method with DINOv2 as further evidence in both stages, for night and seasons."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.errors import InputError
from buildrec_ros.features.embedding import HUB_MODEL, MODEL_VARIABLE, Embedder, Embedding
from buildrec_ros.features.local import LocalFeatures, frame_features
from buildrec_ros.recognition.cascade import Cascade, Shortlist, describe_view
from buildrec_ros.recognition.hierarchical import Hierarchical
from buildrec_ros.recognition.method import Method, Model, Ranker
from buildrec_ros.recognition.odds import Odds
from buildrec_ros.recognition.stopwatch import Stopwatch
from buildrec_ros.recognition.words import WordIndex, build_word_index, mend_word_index
from buildrec_ros.threads import side_by_side

MAX_LANDMARKS = 4
BY_SUMMARY, BY_WORDS = 12, 5
SUMMARY_WEIGHT, WORDS_WEIGHT = 4.0, 2.0
SCORE_SCALE = 2.5  # makes the fused scores fall off like the default method's votes
NEIGHBOURHOOD_PATCHES = 3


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
        with self._loading:
            embedder = self._embedder
        arrays = describe_view(image) | embedder(image).to_arrays()
        return arrays | {"model": embedder.fingerprint}

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        self.check(features)
        summaries = np.array([arrays["summary"] for arrays in features])
        return build_word_index(features) | {"summaries": summaries}

    def mend(self, index: Arrays, features: Column[Arrays], places: Array) -> Arrays:
        added = [features[view] for view in range(places.max() + 1, len(features))]
        summaries = np.vstack([index["summaries"][places >= 0], *(v["summary"] for v in added)])
        return mend_word_index(index, features, places) | {"summaries": summaries}

    def ranker(self, model: Model) -> Ranker:
        self.check(model.features)
        words = WordIndex(model.index)

        def by_words(image: Image) -> tuple[LocalFeatures, Array, Array]:
            frame = frame_features(image)
            return frame, *words.shortlist(frame)

        def first_stage(image: Image, watch: Stopwatch) -> tuple[LocalFeatures, Shortlist]:
            both: list[Any] = side_by_side(
                [partial(self._embedder, image), partial(by_words, image)]
            )
            embedding, (frame, views, votes) = both
            watch.lap("features")
            return frame, _fuse(embedding, views, votes, model)

        return Cascade(model, first_stage, Odds.shipped("learned"), MAX_LANDMARKS)

    def check(self, features: Column[Arrays]) -> None:
        if not np.array_equal(features[0]["model"], self._embedder.fingerprint):
            raise InputError(
                f"model {self.options.model} has changed since the database was built: set "
                f"{MODEL_VARIABLE} to a folder with the weights that it was built with"
            )


def _fuse(frame: Embedding, by_words: Array, votes: Array, model: Model) -> Shortlist:
    """Order the views that either the summary or the words propose, by both and by the patches."""
    likeness = model.index["summaries"] @ frame.summary
    by_summary = np.argpartition(-likeness, min(BY_SUMMARY, len(likeness) - 1))[:BY_SUMMARY]
    views = np.union1d(by_summary, by_words[:BY_WORDS])
    layout = [_patch_agreement(frame, Embedding.from_arrays(model.features[v])) for v in views]
    vote_of = dict(zip(by_words.tolist(), votes, strict=True))
    fewest = votes.min() if len(votes) else 0
    voted = np.log1p([vote_of.get(view, fewest) for view in views.tolist()])
    scores = layout + SUMMARY_WEIGHT * likeness[views] + WORDS_WEIGHT * voted
    order = np.argsort(-scores)
    strength = np.exp((scores[order] - scores.max()) / SCORE_SCALE)
    return Shortlist(views[order], strength, np.c_[likeness[views], layout][order])


def _patch_agreement(frame: Embedding, view: Embedding) -> float:
    """The log weight of neighbouring patches whose mutual best matches are neighbours alike."""
    similarities = frame.patches @ view.patches.T
    nearest, best = similarities.argmax(1), similarities.max(1)
    mutual = np.flatnonzero(best >= similarities.max(0)[nearest])
    source, target = frame.patch_xy[mutual], view.patch_xy[nearest[mutual]]
    step, image = source[:, None] - source, target[:, None] - target
    length = np.abs(step)
    agree = (np.abs(step - image) <= 1 + length / 4) & (length <= NEIGHBOURHOOD_PATCHES)
    weight = best[mutual].clip(0)
    return float(np.log1p(weight @ (agree & (length > 0)) @ weight))
