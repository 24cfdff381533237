"""Fit the posteriors of `hierarchical` and `learned`, and report them cross-validated.

Each query is scored by weights that were fitted without its building or its district. Which views
get examined follows the shipped weights, so fit twice after a change to the features.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.datasets import FOLDS, SHIPPED, percent, print_table
from benchmarks.fit.calibration import fit_calibration
from benchmarks.fit.cases import KINDS, Case
from benchmarks.streets_data import RIGHT_M, WRONG_M
from buildrec_ros.evaluation.metrics import calibration_error
from buildrec_ros.recognition.comparison import Evidence
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.recognition.odds import Odds, shares, terms
from buildrec_ros.recognition.posterior import Calibration
from buildrec_ros.threads import serial_algebra

PENALTY = 0.1
# Against `streets`, where four frames in five are mapped. A map with no rivals is in view least.
# DINOv2 takes buildings of one style for one, so `learned` is warier.
MAPPED_ODDS, FEW_PLACES_ODDS = {"hierarchical": 0.65, "learned": 0.5}, 0.28
# The other kinds are mostly strangers. A fitted prior would also hide their look-alikes' errors.
STRANGERS_LOG_ODDS = -2.0
HAS_RIVALS = Evidence._fields.index("has_rivals")
HEADER = "First", "Accepted", "Wrong", "Highest wrong posterior", "Calibration error"


def fit(method: str, cases: Sequence[Case]) -> Odds:
    rows = [(*case.for_fitting(), case.on_street) for case in cases]

    def fitted(needs_rivals: bool, odds: float) -> Calibration:
        chosen = [r for r in rows if len(r[0]) and (r[0][0, HAS_RIVALS] or not needs_rivals)]
        found = fit_calibration(
            [
                (np.array([terms(Evidence(*row)) for row in each]), right)
                for each, right, _ in chosen
            ],
            PENALTY,
            np.array([0 if on_street else STRANGERS_LOG_ODDS for *_, on_street in chosen]),
        )
        return Calibration(found.weights, found.bias + np.log(odds).item())

    return Odds(fitted(False, FEW_PLACES_ODDS), fitted(True, MAPPED_ODDS[method]))


def figures(cases: Sequence[Case], fits: Sequence[Odds], threshold: float) -> list[str]:
    scored = [
        shares(np.array([fits[case.fold].log_odds(Evidence(*row)) for row in case.evidence]))
        for case in cases
    ]
    best = np.array([each.max() for each in scored])
    off_m = np.array([c.off_m[each.argmax()] for c, each in zip(cases, scored, strict=True)])
    known, right, wrong = np.array([case.known for case in cases]), off_m < RIGHT_M, off_m > WRONG_M
    return [
        percent(right[known].mean()) if known.any() else "",
        percent((right & (best >= threshold))[known].mean()) if known.any() else "",
        f"{(best[wrong] >= threshold).sum()} of {len(cases)}",
        f"{best[wrong].max(initial=0):.3f}",
        f"{calibration_error(best[right | wrong], right[right | wrong]):.3f}",
    ]


def report(method: str, kinds: Mapping[str, Sequence[Case]]) -> Iterator[list[str]]:
    threshold = create_method(method, {}).threshold
    every = [case for cases in kinds.values() for case in cases]
    fits = [fit(method, [case for case in every if case.fold != fold]) for fold in range(FOLDS)]
    unseen = {"streets, held out": [case for case in kinds["streets"] if case.held_out]}
    for name, cases in {**kinds, **unseen}.items():
        yield [name, *figures(cases, fits, threshold)]


def without(cue: str, kinds: Mapping[str, Sequence[Case]]) -> dict[str, list[Case]]:
    """The cases with one cue held at nothing."""
    keep = np.array(Evidence._fields) != cue
    return {
        name: [replace(case, evidence=case.evidence * keep) for case in cases]
        for name, cases in kinds.items()
    }


def write(method: str, kinds: Mapping[str, Sequence[Case]]) -> None:
    odds = fit(method, [case for cases in kinds.values() for case in cases])
    (SHIPPED / f"posterior_{method}.json").write_text(odds.among_rivals.to_json())
    (SHIPPED / f"posterior_{method}-alone.json").write_text(odds.alone.to_json())


@serial_algebra
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=MAPPED_ODDS)
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    parser.add_argument("--without", nargs="+", default=[], choices=Evidence._fields, help="cues")
    args = parser.parse_args()
    kinds = {name: list(cases(args.method)) for name, cases in KINDS.items()}
    if args.write:
        write(args.method, kinds)
    print_table(["Queries", *HEADER], report(args.method, kinds))
    for cue in args.without:
        print_table([f"Without {cue}", *HEADER], report(args.method, without(cue, kinds)))


if __name__ == "__main__":
    main()
