"""Fit the posteriors of the papers' methods on city, and report them cross-validated by building.

A posterior must also hold where there are few rivals or none, so small databases are drawn from
city and fitted together with the whole, and with look-alikes from the rendered street.
"""

import argparse
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import buildrec_ros
from benchmarks.datasets import (
    FOLDS,
    city_queries,
    city_references,
    folds_by_building,
    percent,
    print_table,
)
from benchmarks.fit.calibration import fit_calibration
from benchmarks.trials import Answer, Trial, of_landmarks, share_first
from buildrec_ros.arrays import Array
from buildrec_ros.database.facts import Photo
from buildrec_ros.evaluation.metrics import calibration_error
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.recognition.posterior import Calibration, posteriors
from buildrec_ros.simulation import Street
from buildrec_ros.threads import limit_threads

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "vocabulary-tree-sift": ("vocabulary-tree", {}),
    "vocabulary-tree-mser": ("vocabulary-tree", {"regions": "mser"}),
    "vocabulary-tree-hessian-affine": ("vocabulary-tree", {"regions": "hessian-affine"}),
    "vocabulary-tree-both": ("vocabulary-tree", {"regions": "both"}),
    "extra-trees": ("extra-trees", {}),
    "extra-trees-subwindows": ("extra-trees", {"subwindows": 300}),
    "knn": ("knn", {}),
    "mean-color": ("mean-color", {}),
    "histogram": ("histogram", {}),
    "paper": ("paper", {}),
    "paper-voting": ("paper", {"voting": True}),
}
DRAWS = {1: 30, 3: 8, 10: 3}  # landmarks in a small database: how many such databases
UNKNOWN_PER_KNOWN = 3  # more than a robot meets, so that small databases err on the safe side
SINGLE_VIEW_STEP = 7


def small_answers(name: str, options: Mapping[str, Any], size: int) -> list[Answer]:
    """From databases of `size` landmarks. One of a single landmark has a single view."""
    references, queries, random = city_references(), city_queries(), np.random.default_rng(size)
    landmarks = random.permutation(sorted({photo.landmark for photo in references}))
    answers = []
    for chosen in landmarks[: size * DRAWS[size]].reshape(-1, size).tolist():
        views = of_landmarks(references, chosen)
        trial = Trial(name, options, views[:1] if size == 1 else views)
        known = of_landmarks(queries, chosen)
        others = [query for query in queries if query.landmark not in chosen]
        drawn = random.permutation(len(others))[: UNKNOWN_PER_KNOWN * len(known)]
        answers += map(trial.answer, known + [others[i] for i in drawn])
    return answers


def look_alike_answers(name: str, options: Mapping[str, Any]) -> list[Answer]:
    """Each of a rendered street's buildings against each other one, from the same standpoint.

    City has no facades that are so alike, nor a camera that always has the same horizon.
    """
    street = Street(seed=1, known=5, unknown=5)
    photos = [
        Photo(f"street/{i}", partial(street.render, street.view_of(building, 12, 0)), f"street{i}")
        for i, building in enumerate([*street.known, *street.unknown])
        if building is not street.twins[1]
    ]
    trials = [(view, Trial(name, options, [view])) for view in photos]
    return [trial.answer(other) for view, trial in trials for other in photos if other is not view]


def worst_single_view(name: str, options: Mapping[str, Any]) -> int:
    """The most unknown queries that a database of one view accepts, with the shipped weights."""
    unknown = [query for query in city_queries() if not query.landmark]
    trials = (Trial(name, options, [view]) for view in city_references()[::SINGLE_VIEW_STEP])
    return max(
        sum(trial.answer(query).posterior >= trial.method.threshold for query in unknown)
        for trial in trials
    )


def fit(answers: Sequence[Answer]) -> Calibration:
    return fit_calibration([(each.evidence, each.right) for each in answers if len(each.evidence)])


def held_out_posteriors(answers: Sequence[Answer]) -> Array:
    """Each best candidate's posterior, from weights fitted without its query's building."""
    folds = folds_by_building([each.query for each in answers])
    fits = [fit([answers[i] for i in np.flatnonzero(folds != fold)]) for fold in range(FOLDS)]
    return np.array(
        [
            posteriors(fits[fold].log_odds(each.evidence))[0] if len(each.evidence) else 0.0
            for each, fold in zip(answers, folds, strict=True)
        ]
    )


def fit_and_report(variant: str, write: bool) -> list[str]:
    name, options = VARIANTS[variant]
    whole = list(map(Trial(name, options, city_references()).answer, city_queries()))
    answers = whole + [each for size in DRAWS for each in small_answers(name, options, size)]
    rendered = look_alike_answers(name, options)
    if write:
        path = Path(buildrec_ros.__file__).parent / "data" / f"posterior_{variant}.json"
        path.write_text(fit(answers + rendered).to_json())
    posterior = held_out_posteriors(answers + rendered)[: len(answers)]
    is_whole = np.arange(len(answers)) < len(whole)
    is_right, is_known = np.array([(each.right == 0, each.is_known) for each in answers]).T
    accepted = posterior >= create_method(name, options).threshold

    def out_of(among: Array, which: Array = accepted) -> str:
        return f"{which[among].sum()} of {among.sum()}"

    return [
        variant,
        percent(share_first(whole)),
        percent(share_first(whole, 5)),
        percent((accepted & is_right)[is_whole & is_known].mean()),
        out_of(is_whole & is_known, accepted & ~is_right),
        out_of(is_whole & ~is_known),
        out_of(~is_whole & ~is_known),
        f"{worst_single_view(name, options)} of {(is_whole & ~is_known).sum()}",
        f"{calibration_error(posterior[is_whole], is_right[is_whole]):.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=VARIANTS, metavar="VARIANT")
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    args = parser.parse_args()
    limit_threads(1)
    header = ["Variant", "First", "Top 5", "Accepted", "Wrong building accepted"]
    header += ["Unknown accepted", "In small databases", "By the worst single view", "ECE"]
    print_table(header, (fit_and_report(variant, args.write) for variant in args.only))


if __name__ == "__main__":
    main()
