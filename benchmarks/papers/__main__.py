"""Both papers' experiments. The second's are here: Sun, Osuntogun and Grundmann."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.datasets import (
    FOLDS,
    city_queries,
    city_references,
    gate_photos,
    percent,
    print_table,
)
from benchmarks.papers import gate, paper_one
from benchmarks.trials import Answer, Trial, of_landmarks, share_first
from buildrec_ros.threads import limit_threads

Variant = tuple[str, Mapping[str, Any]]

SHARES = (0.25, 0.5, 1.0)
PER_CLASS = 95  # as many buildings, and as many others, as the paper had
PUBLISHED_TREE = {"regions": "mser", "branching": 10, "depth": 6, "rerank": 1}
VARIANTS: dict[str, Variant] = {
    "Mean colour": ("mean-color", {}),
    "Histogram": ("histogram", {}),
    "k-NN, MSER": ("knn", {}),
    "Randomized trees, 50x50": ("extra-trees", {}),
    "Randomized trees, 300 subwindows": ("extra-trees", {"subwindows": 300}),
    "Vocabulary tree, MSER": ("vocabulary-tree", PUBLISHED_TREE),
    "Vocabulary tree, Hessian-affine": (
        "vocabulary-tree",
        PUBLISHED_TREE | {"regions": "hessian-affine"},
    ),
    "Vocabulary tree, both": ("vocabulary-tree", PUBLISHED_TREE | {"regions": "both"}),
    "Vocabulary tree, default but rerank=1": ("vocabulary-tree", {"rerank": 1}),
    "Vocabulary tree, default": ("vocabulary-tree", {}),
}


def on_city(variant: Variant, share: float = 1.0) -> tuple[Trial, list[Answer]]:
    """With a share of the buildings, in the database and in the queries."""
    references = city_references()
    landmarks = np.random.default_rng(0).permutation(sorted({p.landmark for p in references}))
    chosen = landmarks[: round(share * len(landmarks))].tolist()
    trial = Trial(*variant, of_landmarks(references, chosen))
    return trial, list(map(trial.answer, of_landmarks(city_queries(), chosen)))


def first_on_city(variant: Variant) -> str:
    return percent(share_first(on_city(variant)[1]))


def on_gate(variant: Variant, share: float) -> str:
    """Cross-validated accuracy, with "building" and "other" as the two landmarks."""
    photos, is_building = gate_photos()
    random, chosen = np.random.default_rng(0), []
    for name, members in ("building", is_building), ("other", ~is_building):
        drawn = random.permutation(np.flatnonzero(members))[: round(share * PER_CLASS)]
        chosen += [replace(photos[i], landmark=name) for i in drawn]
    answers: list[Answer] = []
    for fold in range(FOLDS):
        trial = Trial(*variant, [photo for i, photo in enumerate(chosen) if i % FOLDS != fold])
        answers += map(trial.answer, chosen[fold::FOLDS])
    return percent(share_first(answers))


def comparison() -> None:
    def row(variant: Variant) -> list[str]:
        runs = [on_city(variant, share) for share in SHARES]
        trial, answers = runs[-1]
        cpu_ms = 1000 * np.median([answer.cpu_s for answer in answers])
        firsts = [percent(share_first(answers)) for _, answers in runs]
        return [*firsts, f"{trial.index_cpu_s:.1f}", f"{cpu_ms:.1f}"]

    print_table(
        ["Method", *(f"{share:.0%}" for share in SHARES), "Indexing, CPU s", "Query, CPU ms"],
        ([name, *row(variant)] for name, variant in VARIANTS.items()),
        "Right building first, by share of city's buildings (Tables 1, 4 and 5)",
    )


def building_or_not() -> None:
    print_table(
        ["Method", *(f"{share:.0%}" for share in SHARES)],
        ([name, *(on_gate(each, share) for share in SHARES)] for name, each in VARIANTS.items()),
        f"Building or not, by share of {PER_CLASS} photographs a class (Tables 1, 4 and 5)",
    )


def tree_count() -> None:
    counts = (10, 100, 500, 1000, 2000)
    print_table(
        ["Trees", *map(str, counts)],
        [["First", *(first_on_city(("extra-trees", {"trees": count})) for count in counts)]],
        "Randomized trees (Table 3)",
    )


def tree_shape() -> None:
    def row(branching: int, depth: int) -> list[object]:
        options = PUBLISHED_TREE | {"branching": branching, "depth": depth}
        trial, answers = on_city(("vocabulary-tree", options))
        return [branching, depth, f"{len(trial.index['centres']):,}", percent(share_first(answers))]

    depths = {3: (4, 8, 12), 5: (3, 6, 9), 10: (2, 4, 6), 20: (2, 3, 5)}
    print_table(
        ["Branching", "Depth", "Nodes", "First"],
        (row(branching, depth) for branching in depths for depth in depths[branching]),
        "The vocabulary tree's shape, on MSER regions (Figure 6)",
    )


def tree_variants() -> None:
    changes: dict[str, dict[str, Any]] = {
        "Branching 10, depth 6": {},
        "Without entropy weights": {"entropy": False},
        "No depth limit, clusters of at most 20": {"depth": 0, "leaf_size": 20},
        "No depth limit, clusters of at most 5": {"depth": 0, "leaf_size": 5},
    }
    print_table(
        ["Variant", "First"],
        ([k, first_on_city(("vocabulary-tree", PUBLISHED_TREE | v))] for k, v in changes.items()),
        "Entropy weights and stopping on cluster size, on MSER regions (§4.4)",
    )


EXPERIMENTS: dict[str, Callable[[], None]] = {
    "first-paper": paper_one.main,
    "line-clusters": gate.print_classifiers,
    "comparison": comparison,
    "building-or-not": building_or_not,
    "tree-count": tree_count,
    "tree-shape": tree_shape,
    "tree-variants": tree_variants,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    limit_threads(1)  # so that CPU time holds no idle spinning
    for name in parser.parse_args().only:
        EXPERIMENTS[name]()


if __name__ == "__main__":
    main()
