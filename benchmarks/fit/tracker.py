"""Choose the tracker's constants for places, on the districts of streets that are not held out.

Each constant in turn takes the best of a few values. Copy the last row into the modules.
"""

from collections.abc import Iterator

from benchmarks.datasets import percent, print_table
from benchmarks.tracking import streets
from benchmarks.tracking.replay import replay
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.tracking import tracker
from buildrec_ros.tracking.estimation import hypothesis, mixture, observations

CHOICES = (
    (hypothesis, "FIRST_GAIN", (1.5, 2.5, 6.0)),
    (observations, "EXPECTED_GAIN", (20.0, 60.0, 150.0)),
    (observations, "MIN_LOG_ODDS", (-5.0, -4.0, -3.0)),
    (tracker, "FOUND_ODDS", (9.0, 15.0, 30.0)),
    (tracker, "FOUND_VIEWS", (3.0, 5.0, 7.0)),
    (tracker, "SEEN_AT_PLACE", (0.5, 0.7)),
    (mixture, "NOT_CARRIED", (0.1, 0.25)),
    (observations, "OWN_ERROR", ((1.0, 0.7), (1.3, 0.9))),
)
# What a frame costs, against the whole share found: one that is tracking, or coasting, far off.
WRONG_COST, ADRIFT_COST = 0.03, 0.002
MIN_GAIN = 0.002


def rows(localizer: Localizer) -> Iterator[list[object]]:
    def measured() -> tuple[float, list[object]]:
        trials = replay(localizer, streets.queries()[0])
        fitted, held = (streets.figures(trials, streets.held_out() == out) for out in (False, True))
        score = fitted["right"] - WRONG_COST * fitted["wrong"] - ADRIFT_COST * fitted["adrift"]
        return score, [
            f"{percent(f['right'])}, {f['wrong']}, {f['adrift']}" for f in (fitted, held)
        ]

    best, figures = measured()
    yield ["as shipped", *figures]
    for module, name, values in CHOICES:
        chosen = getattr(module, name)
        for value in sorted(set(values) - {chosen}):
            setattr(module, name, value)
            score, figures = measured()
            if score > best + MIN_GAIN:
                best, chosen = score, value
            yield [f"{name} = {value}" + " (better)" * (chosen == value), *figures]
        setattr(module, name, chosen)
    yield [", ".join(f"{name} = {getattr(m, name)}" for m, name, _ in CHOICES), *measured()[1]]


if __name__ == "__main__":
    title = "Within 25 m, frames `tracking` 100 m off, and frames `coasting` 100 m off"
    print_table(["Constants", "Fitted on", "Held out"], rows(streets.localizer()), title)
