"""Fit the posteriors of `hierarchical` and `learned`, and report them cross-validated by building.

The cases are city's queries and gate's photographs against city, city's queries against quarters
of city, one daytime walk against the other, pasted posters, and drives along rendered streets,
whose buildings are far more alike than city's. The table counts the first kind alone.
Which views get examined follows the shipped weights, so fit twice after a change to the features.
"""

import argparse
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import FOLDS, SHIPPED, percent, print_table
from buildrec_ros.arrays import Array, Image
from buildrec_ros.database.facts import Photo
from buildrec_ros.evaluation.metrics import calibration_error
from buildrec_ros.features.local import working_copy
from buildrec_ros.recognition.comparison import CUES
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.recognition.odds import CHANCE, UNMEASURED, WITHOUT_RIVALS, Odds, shares
from buildrec_ros.recognition.posterior import Calibration, fit_calibration
from buildrec_ros.simulation import DUSK, NOON, OVERCAST, Street, drive
from buildrec_ros.threads import serial_algebra

EVIDENCE = {
    "hierarchical": (*CUES, "lead", "chance"),
    "learned": (*CUES, "summary", "patches", "lead", "chance"),
}
PENALTY = 0.3
FEW_LANDMARKS_ODDS = 0.5  # a database too small to have rivals is in view less often
PLACE_FRAMES, IN_SIGHT = 8, 8  # of walk


@dataclass(frozen=True)
class Case:
    """A row of evidence for each candidate, and the right row or -1."""

    query: Photo
    evidence: Array
    right: int


def examine(
    method: str, references: Iterable[Photo], queries: Iterable[tuple[Photo, Collection[str]]]
) -> Iterator[Case]:
    """Queries come with the landmarks that they show. All but the best of those are left out."""
    unposed = [replace(photo, camera=None, map_from_camera=None) for photo in references]
    database = datasets.database_of(unposed, method)
    model = Model(database.derived("features"), database.labels, database.index())
    rank = create_method(method, {}).ranker(model)
    for query, shown in queries:
        hypotheses = rank(query.load()).hypotheses
        right = [h for h in hypotheses if database.landmarks[h.label].id in shown][:1]
        wrong = [h for h in hypotheses if database.landmarks[h.label].id not in shown]
        if hypotheses:
            yield Case(
                query, np.array([h.evidence for h in wrong + right]), len(wrong) if right else -1
            )


def city_cases(method: str) -> list[Case]:
    queries = datasets.city_queries() + datasets.gate_photos()[0]
    shown = [(query, [query.landmark or ""]) for query in queries]
    return list(examine(method, datasets.city_references(), shown))


def quarter_cases(method: str) -> Iterator[Case]:
    """Most queries meet only other buildings here, which shows how far look-alikes get."""
    references = datasets.city_references()
    landmarks = np.random.default_rng(1).permutation(sorted({p.landmark for p in references}))
    shown = [(query, datasets.in_view(query)) for query in datasets.city_queries()]
    for quarter in np.array_split(landmarks, 4):
        yield from examine(method, [p for p in references if p.landmark in quarter], shown)


def poster_cases(method: str) -> Iterator[Case]:
    """Unknown buildings that carry a small piece of a known one, as a poster would."""
    references, random = datasets.city_references()[::6], np.random.default_rng(0)

    def with_poster(photo: Photo, source: Photo) -> Image:
        image, poster = working_copy(photo.load()).copy(), working_copy(source.load())
        side = random.integers(60, 110)
        (y, x), (v, u) = (random.integers(np.subtract(i.shape[:2], side)) for i in (image, poster))
        image[y : y + side, x : x + side] = poster[v : v + side, u : u + side]
        return image

    pairs = zip(datasets.gate_photos()[0][::2], 4 * references, strict=False)
    queries = [(replace(p, load=partial(with_poster, p, source)), ()) for p, source in pairs]
    return examine(method, references, queries)


def walk_cases(method: str) -> Iterator[Case]:
    """One camera on one day, where neighbouring places overlap. Each half is mapped in turn."""
    views, queries = datasets.walk_photos("day_right"), datasets.walk_photos("day_left")
    for mapped in (range(50), range(50, 100)):
        places = [replace(views[i], landmark=str(i // PLACE_FRAMES)) for i in mapped]
        shown = [
            (query, {str(j // PLACE_FRAMES) for j in range(i - IN_SIGHT, i + IN_SIGHT + 1)})
            for i, query in enumerate(queries)
            if i in mapped or min(abs(i - j) for j in mapped) > 2 * IN_SIGHT
        ]
        yield from examine(method, places, shown)


def rendered_cases(method: str) -> Iterator[Case]:
    for seed, light in enumerate(3 * (OVERCAST, NOON, DUSK), 1):
        street = Street(seed, known=6, unknown=8)
        shots = drive(street, step_m=4, light=light)
        yield from examine(
            method, street.references().photos, ((s.photo, s.visible) for s in shots)
        )


def fit(city: Sequence[Case], others: Sequence[Case]) -> Odds:
    cases = [*city, *others]

    def fitted(chosen: Iterable[Case], columns: slice) -> Calibration:
        return fit_calibration([(c.evidence[:, columns], c.right) for c in chosen], PENALTY)

    with_rivals = (case for case in cases if case.evidence[0, CHANCE] != UNMEASURED)
    among = fitted(with_rivals, slice(None))
    # Most cases are gate's. The prior is that a frame shows a landmark as often as not.
    known = np.mean([bool(case.query.landmark) for case in city])
    among = replace(among, bias=among.bias + float(np.log((1 - known) / known)))
    alone = fitted(cases, WITHOUT_RIVALS)
    return Odds(replace(alone, bias=alone.bias + float(np.log(FEW_LANDMARKS_ODDS))), among)


def report(city: Sequence[Case], others: Sequence[Case], threshold: float) -> list[str]:
    """Each of city's queries is scored by weights that were fitted without its building."""
    folds = datasets.folds_by_building([case.query for case in city])
    fold_of = {case.query.name: fold for case, fold in zip(city, folds, strict=True)}

    def outside(fold: int, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if fold_of.get(case.query.name) != fold]

    fits = [fit(outside(fold, city), outside(fold, others)) for fold in range(FOLDS)]
    posteriors = [
        shares(np.array([fits[fold].log_odds(row) for row in case.evidence]))
        for case, fold in zip(city, folds, strict=True)
    ]
    best = np.array([each.max() for each in posteriors])
    right = np.array([each.argmax() for each in posteriors]) == [case.right for case in city]
    known = np.array([bool(case.query.landmark) for case in city])
    in_city = np.array([case.query.name.startswith("queries") for case in city])
    return [
        percent(right[known].mean()),
        percent((right & (best >= threshold))[known].mean()),
        str((best[~right] >= threshold).sum()),
        f"{best[~right].max():.2f}",
        f"{calibration_error(best[in_city], right[in_city]):.3f}",
    ]


def without(cases: Sequence[Case], column: int) -> list[Case]:
    """The cases with one cue held constant."""
    keep = np.arange(cases[0].evidence.shape[1]) != column
    return [replace(case, evidence=np.where(keep, case.evidence, 1)) for case in cases]


@serial_algebra
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=EVIDENCE)
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    args = parser.parse_args()
    city = city_cases(args.method)
    kinds = quarter_cases, walk_cases, poster_cases, rendered_cases
    others = [case for cases in kinds for case in cases(args.method)]
    if args.write:
        odds = fit(city, others)
        (SHIPPED / f"posterior_{args.method}.json").write_text(odds.among_rivals.to_json())
        (SHIPPED / f"posterior_{args.method}-alone.json").write_text(odds.alone.to_json())
    threshold = create_method(args.method, {}).threshold
    rows = [["all", *report(city, others, threshold)]]
    for column, cue in enumerate(EVIDENCE[args.method]):
        cases = without(city, column), without(others, column)
        rows.append([f"without {cue}", *report(*cases, threshold)])
    print_table(["Evidence", "First", "Accepted", "Wrong", "Highest wrong posterior", "ECE"], rows)


if __name__ == "__main__":
    main()
