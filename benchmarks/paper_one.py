"""Zhang and Košecká's experiments on city. With --learn, fit the curves for α instead."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

import buildrec_ros
from benchmarks.datasets import city_queries, city_references, percent, print_table
from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database.container import Column
from buildrec_ros.database.facts import Photo
from buildrec_ros.features.colour import HISTOGRAMS
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.methods.paper import Options, Paper, PaperRanker
from buildrec_ros.recognition.methods.paper_matching import Alpha, match, unit
from buildrec_ros.recognition.methods.paper_shortlist import landmark_distances
from buildrec_ros.recognition.parallel import map_in_order
from buildrec_ros.recognition.stopwatch import Stopwatch

ALPHA_FILE = Path(buildrec_ros.__file__).parent / "data" / "paper_alpha.json"
MODELS_PER_IMAGE = 20
MIN_INLIERS = 15
PUBLISHED = Options()
LIST_COLUMNS = ["In the list", "Mean list size"]


def main() -> None:
    references, queries = _described(city_references), _described(city_queries)
    known = [(frame, label) for frame, label in queries if label >= 0]
    print_table(
        ["Histogram", "First", "Top 5", *LIST_COLUMNS],
        ([name, *_table_one(name)] for name in HISTOGRAMS),
        "Stage 1 alone (Table 1)",
    )
    variants = {f"N_m = {size}": Options(max_list=size) for size in (1, 5, 10, 20, 40, 80)}
    variants["N_m = 20, sequential"] = Options(sequential=True)
    model = _model(references, selection=False)
    print_table(
        ["List", *LIST_COLUMNS],
        ([name, *_lists(model, options, known)] for name, options in variants.items()),
        "Hit rate against list size (Figure 8)",
    )
    models = {True: _model(references, selection=True), False: model}
    variants = {
        "Both stages, probabilistic": PUBLISHED,
        "Both stages, voting": Options(voting=True),
        "Stage 2 alone, probabilistic": Options(colour=False),
        "Stage 2 alone, voting": Options(colour=False, voting=True),
        "Stage 2 alone, probabilistic, no selection": Options(colour=False, selection=False),
    }
    print_table(
        ["Variant", "Features per view", "First", "Top 5", "Known accepted", "Unknown accepted"],
        ([name, *_recognition(models[o.selection], o, queries)] for name, o in variants.items()),
        "Recognition (Table 2), and feature selection",
    )


def learn_alpha() -> Alpha:
    """§3.3 on the references alone: each later view against 20 first views, its own among them."""
    views = _described(city_references)
    first = {label: view for view, label in reversed(views)}
    random, samples = np.random.default_rng(0), []
    for view, label in views:
        if view is first[label]:
            continue
        rivals = random.permutation(sorted(first.keys() - {label}))[: MODELS_PER_IMAGE - 1]
        for other in (label, *rivals):
            pairs = match(unit(view["sift"]), unit(first[other]["sift"]))
            ends = view["xy"][pairs.frame], first[other]["xy"][pairs.view]
            is_right = _epipolar_inliers(*ends) if other == label else np.zeros_like(pairs.frame)
            samples.append(np.c_[pairs.cosine, pairs.ratio, is_right])
    cosine, ratio, is_right = np.vstack(samples).T
    return Alpha.learn(cosine, ratio, is_right > 0)


def _epipolar_inliers(ours: Array, theirs: Array) -> Array:
    """Which matches between two views of one building are true, as far as geometry can tell."""
    if len(ours) >= MIN_INLIERS:
        mask = cv2.findFundamentalMat(ours, theirs, cv2.FM_RANSAC, 3.0)[1]
        if mask is not None and mask.sum() >= MIN_INLIERS:
            return mask[:, 0]
    return np.zeros(len(ours))


Labelled = Sequence[tuple[Arrays, int]]


@cache
def _described(load: Callable[[], list[Photo]]) -> Labelled:
    """Each photograph's features, with all three histograms, and its label or -1."""

    def describe(photo: Photo) -> tuple[Arrays, int]:
        image = photo.load()
        histograms = {name: histogram(image) for name, histogram in HISTOGRAMS.items()}
        return Paper(PUBLISHED).describe(image) | histograms, labels.get(photo.landmark, -1)

    labels = {name: i for i, name in enumerate(sorted({p.landmark for p in city_references()}))}
    return list(map_in_order(describe, load()))


def _model(views: Labelled, selection: bool) -> Model:
    features = Column(len(views), lambda i: views[i][0])
    labels = np.array([label for _, label in views])
    return Model(features, labels, Paper(Options(selection=selection)).index(features, labels))


def _table_one(name: str) -> list[str]:
    views, queries = (
        [
            (each | {"histogram": each[name]}, label)
            for each, label in _described(load)
            if label >= 0
        ]
        for load in (city_references, city_queries)
    )
    model, places = _model(views, selection=False), []
    for frame, label in queries:
        distances = landmark_distances(frame[name], model.index["histograms"], model.labels)
        places.append((distances <= distances[label]).sum() - 1)  # a tie counts against us
    return [*_first_and_top(places), *_lists(model, replace(PUBLISHED, histogram=name), queries)]


def _lists(model: Model, options: Options, known: Labelled) -> list[str]:
    ranker = PaperRanker(Paper(options), model)
    lists = [(ranker.shortlist(frame["histogram"])[0], label) for frame, label in known]
    hit_rate, size = np.mean([(label in each, len(each)) for each, label in lists], axis=0)
    return [percent(hit_rate), f"{size:.1f}"]


def _recognition(model: Model, options: Options, queries: Labelled) -> list[str]:
    ranker, places, right, wrong = PaperRanker(Paper(options), model), [], 0, 0
    rankings = map_in_order(lambda query: ranker.rank(query[0], Stopwatch()), queries)
    for ranking, (_, label) in zip(rankings, queries, strict=True):
        order = [hypothesis.label for hypothesis in ranking.hypotheses]
        is_accepted = any(h.posterior >= Paper.threshold for h in ranking.hypotheses)
        if label < 0:
            wrong += is_accepted
        else:
            places.append(order.index(label) if label in order else np.inf)
            right += is_accepted and order[0] == label
    return [
        f"{np.diff(model.index['starts']).mean():.0f}",
        *_first_and_top(places),
        percent(right / len(places)),
        f"{wrong} of {len(queries) - len(places)}",
    ]


def _first_and_top(places: Sequence[float]) -> list[str]:
    return [percent(np.less(places, top).mean()) for top in (1, 5)]


if __name__ == "__main__":
    if sys.argv[1:] == ["--learn"]:
        ALPHA_FILE.write_text(learn_alpha().to_json())
    else:
        main()
