"""Zhang and Košecká's experiments on city."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.datasets import city_queries, city_references, percent, print_table
from buildrec_ros.arrays import Arrays
from buildrec_ros.database.container import Column
from buildrec_ros.database.facts import Photo
from buildrec_ros.features.papers.colour import HISTOGRAMS
from buildrec_ros.recognition.method import Hypothesis, Model
from buildrec_ros.recognition.papers.paper import Options, Paper, PaperRanker
from buildrec_ros.recognition.papers.paper_shortlist import landmark_distances
from buildrec_ros.stopwatch import Stopwatch
from buildrec_ros.threads import map_in_order

PUBLISHED = Options()
LIST_COLUMNS = ["In the list", "Mean list size"]

Labelled = Sequence[tuple[Arrays, int]]


def main() -> None:
    references, queries = described(city_references), described(city_queries)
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
    model = _model(references, selection=True)
    print_table(
        ["Stage 2", "First", "Top 5", "Known accepted", "Unknown accepted"],
        (
            [name, *_both_stages(model, Options(voting=name == "voting"), queries)]
            for name in ("probabilistic", "voting")
        ),
        "Both stages",
    )
    print_table(
        ["Feature selection", "Features per view", "First, voting", "First, probabilistic"],
        ([name, *_table_two(references, known, name == "on")] for name in ("on", "off")),
        "Stage 2 alone, with one view of each building (Table 2)",
    )


@cache
def described(load: Callable[[], list[Photo]]) -> Labelled:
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
        [(each | {"histogram": each[name]}, label) for each, label in described(load) if label >= 0]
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


def _both_stages(model: Model, options: Options, queries: Labelled) -> list[str]:
    places, right, wrong = [], 0, 0
    for hypotheses, label in _answers(model, options, queries):
        order = [hypothesis.label for hypothesis in hypotheses]
        is_accepted = any(hypothesis.posterior >= Paper.threshold for hypothesis in hypotheses)
        if label < 0:
            wrong += is_accepted
        else:
            places.append(order.index(label) if label in order else np.inf)
            right += is_accepted and order[0] == label
    unknown = len(queries) - len(places)
    return [*_first_and_top(places), percent(right / len(places)), f"{wrong} of {unknown}"]


def _table_two(views: Labelled, known: Labelled, selection: bool) -> list[str]:
    """With one view of each, a hypothesis's matches are its votes, so one pass gives both."""
    model = _model([(view, label) for label, view in first_views(views).items()], selection)
    is_first = np.zeros((len(known), 2))
    for row, (hypotheses, label) in enumerate(_answers(model, Options(colour=False), known)):
        by_votes = max(hypotheses, key=lambda h: (len(h.matches.frame_xy), -h.label))
        is_first[row] = by_votes.label == label, hypotheses[0].label == label
    return [f"{np.diff(model.index['starts']).mean():.0f}", *map(percent, is_first.mean(0))]


def _answers(
    model: Model, options: Options, queries: Labelled
) -> Iterator[tuple[Sequence[Hypothesis], int]]:
    ranker = PaperRanker(Paper(options), model)
    return map_in_order(lambda q: (ranker.rank(q[0], Stopwatch()).hypotheses, q[1]), queries)


def first_views(views: Labelled) -> dict[int, Arrays]:
    return {label: view for view, label in reversed(views)}


def _first_and_top(places: Sequence[float]) -> list[str]:
    return [percent(np.less(places, top).mean()) for top in (1, 5)]


if __name__ == "__main__":
    main()
