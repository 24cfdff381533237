"""The set `streets` as one run: each new sequence is a kidnapping that nothing announces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datasets import DATA, percent, print_table
from benchmarks.remembering import Remembering
from benchmarks.streets_data import METRES_A_DEGREE, RIGHT_M, WRONG_M, streets
from benchmarks.tracking.replay import error_m, replay
from buildrec_ros import Database, Photo, build_database, open_queries, open_references
from buildrec_ros.arrays import Array
from buildrec_ros.evaluation.track_trials import TrackTrial
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.tracking.track import State

FROM_FRAME = 5
HEADER = (
    *("Run", "Districts", "Mapped frames", "Within 25 m", "`tracking`"),
    *("`tracking` 100 m off", "`coasting` 100 m off", "In the 95% region"),
)


def localizer() -> Remembering:
    with TemporaryDirectory() as folder:
        build_database(open_references(DATA / "streets" / "references.csv"), Path(folder, "db"))
        return Remembering(Database(Path(folder, "db")))


@cache
def queries() -> tuple[list[Photo], Array]:
    """The frames without their sequences, and whether each counts towards the share found."""
    photos, data = list(open_queries(DATA / "streets" / "queries.csv").photos), streets()
    numbers = [n for _, run in groupby(photos, lambda p: p.sequence) for n, _ in enumerate(run, 1)]
    mapped = [data.is_mapped(data.references + index) for index in range(len(photos))]
    counts = np.array(mapped) & (np.array(numbers) >= FROM_FRAME)
    return [replace(photo, sequence="", load=cache(photo.load)) for photo in photos], counts


def figures(trials: Sequence[TrackTrial], chosen: Array) -> dict[str, float]:
    errors, counts = np.array([error_m(trial) for trial in trials]), queries()[1] & chosen
    tracked = np.array([trial.state is State.TRACKING for trial in trials])
    wrong = chosen & np.isfinite(errors) & (errors > WRONG_M)
    covered = np.array([bool(trial.error and trial.error.covered) for trial in trials])
    return {
        "mapped": counts.sum(),
        "right": np.mean(errors[counts] <= RIGHT_M),
        "tracking": np.mean(tracked[counts]),
        "wrong": np.sum(wrong & tracked),
        "adrift": np.sum(wrong & ~tracked),
        "covered": np.mean(covered[chosen & np.isfinite(errors)]),
    }


def held_out() -> Array:
    return np.asarray(streets().held_out[streets().references :])


def rows(remembering: Remembering) -> Iterator[list[object]]:
    """The runs with GPS reuse the first one's searches, so GPS adds no views to those examined."""
    photos = queries()[0]
    runs = {
        "With odometry": photos,
        "Without": [replace(photo, odom_from_base=None) for photo in photos],
        "With GPS": [replace(photo, gps=photo.geotag) for photo in photos],
        "GPS 50 m off": [_off(photo, 50) for photo in photos],
        "GPS frozen": [replace(photo, gps=photos[0].geotag) for photo in photos],
    }
    districts = {"all": held_out() | True, "fitted on": ~held_out(), "held out": held_out()}
    for run, frames in runs.items():
        searcher = Localizer(remembering.database) if run == "Without" else remembering
        trials = replay(searcher, frames)
        for name, chosen in list(districts.items())[: 3 if frames is photos else 1]:
            mapped, right, tracked, wrong, adrift, covered = figures(trials, chosen).values()
            shares = percent(right), percent(tracked)
            yield [run, name, mapped, *shares, wrong, adrift, percent(covered)]


def report() -> None:
    print_table(HEADER, rows(localizer()), f"Streets, from frame {FROM_FRAME} of a sequence")


def _off(photo: Photo, north_m: float) -> Photo:
    assert photo.geotag
    latitude = photo.geotag.latitude + north_m / METRES_A_DEGREE[1]
    return replace(photo, gps=replace(photo.geotag, latitude=latitude))
