"""The set `drive`: even rows mapped and odd rows driven. The odometry is simulated."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datasets import DATA, percent, print_table
from benchmarks.tracking.replay import error_m, replay, tracking
from buildrec_ros import Photo, Recognizer, build_database, open_queries, open_references
from buildrec_ros.evaluation.track_metrics import measure_track
from buildrec_ros.evaluation.track_trials import TrackTrial
from buildrec_ros.threads import limit_threads
from buildrec_ros.tracking.track import State

FIRST, SECOND = DATA / "drive" / "first.csv", DATA / "drive" / "second.csv"
KIDNAPPED = [f"{start}:{start + 24}:2" for start in (1, 201, 101, 331, 41, 251, 151, 371, 71, 291)]
COVERED_FROM, COVERED_M = (10, 45, 85, 130), 30.0
MAP_ENDS, PAST_END_M = (110, 170, 230, 290), 50.0
SHARED_ROAD_M = 3.0
SPEED_ROUNDS = 3


def recorded(folder: str, *spans: str, manifest: Path = FIRST) -> Path:
    """A bag of these ranges of rows, with a kidnapping between each and the next."""
    bag = Path(folder, f"{len(list(Path(folder).iterdir()))}")
    parts = [f"{manifest}@{span}" for span in spans]
    tool = DATA.parent / "tools" / "make_bag.py"
    subprocess.run([sys.executable, tool, bag, *parts, "--truth"], check=True)
    return bag


def driven(*spans: str, manifest: Path = FIRST) -> list[Photo]:
    """The frames of such a bag, decoded."""
    with TemporaryDirectory() as folder:
        photos = open_queries(recorded(folder, *spans, manifest=manifest)).photos
        return [replace(photo, load=photo.load().view) for photo in photos]


@contextmanager
def built(span: str) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        build_database(open_references(recorded(folder, span)), Path(folder, "db"))
        yield Path(folder, "db")


def mapped(span: str) -> Recognizer:
    with built(span) as database:
        return Recognizer(database)


def covered(photos: list[Photo], start: int, metres: float) -> list[Photo]:
    """The drive until it has gone so far with the lens covered."""
    dark = np.full_like(photos[0].load(), 8)
    blind = until(photos[start - 1 :], metres)[1:]
    return photos[:start] + [replace(photo, load=dark.view) for photo in blind]


def until(photos: list[Photo], metres: float) -> list[Photo]:
    positions = [photo.map_from_camera.translation for photo in photos if photo.map_from_camera]
    travelled = np.cumsum(np.linalg.norm(np.diff(positions, axis=0), axis=1))
    return photos[: int(np.searchsorted(travelled, metres)) + 2]


def rows() -> Iterator[tuple[str, str]]:
    whole, odd = mapped("0:400:2"), driven("1:400:2")
    plain = replay(whole, odd)
    yield "Median error", _centimetres(plain)
    unaided = replay(whole, [replace(photo, odom_from_base=None) for photo in odd])
    yield "The same without odometry", _centimetres(unaided)

    kidnapped = replay(whole, driven(*KIDNAPPED))
    figures = measure_track(kidnapped)
    slowest = figures.recovery_frames.max if figures.recovery_frames else np.inf
    yield "Starts and kidnappings", f"{figures.recovered} of {figures.starts} by frame {slowest:g}"

    blind = [replay(whole, covered(odd, start, COVERED_M)) for start in COVERED_FROM]
    yield f"Off after {COVERED_M:g} m with the lens covered", _last_errors(blind)

    beyond, unmapped = [], []
    for end in MAP_ENDS:
        part, last = mapped(f"{end - 90}:{end}:2"), end // 2 - 1
        beyond.append(replay(part, odd[last - 44 : last] + until(odd[last:], PAST_END_M)))
        away = (end + 180) % 380
        unmapped.append(replay(part, driven(f"{end - 79}:{end - 59}:2", f"{away}:{away + 24}:2")))
    yield f"Off {PAST_END_M:g} m past the map's end", _last_errors(beyond)
    frames = [1 + sum(trial.state is not State.LOST for trial in run[10:]) for run in unmapped]
    yield "Kidnapped off the map: lost from frame", ", ".join(map(str, frames))

    every = [trial for run in (plain, kidnapped, *blind, *beyond, *unmapped) for trial in run]
    yield "Worst `tracking` frame of them all", f"{max(map(error_m, tracking(every))):.2f} m"
    shares = [measure_track(run).coverage_95 or 0.0 for run in (plain, kidnapped, *blind, *beyond)]
    overall = percent(measure_track(every).coverage_95 or 0.0)
    yield "Truth in the 95% region", f"{overall}; worst run on the map {percent(min(shares))}"

    second, route = replay(whole, driven("0:150:1", manifest=SECOND)), whole.database.viewpoints
    offsets = [np.linalg.norm(route[:, :2] - trial.true_xy, axis=1).min() for trial in second]
    shared = [trial for trial, m in zip(second, offsets, strict=True) if m < SHARED_ROAD_M]
    yield "Second pass: `tracking` on the shared road", f"{len(tracking(shared))} of {len(shared)}"


def report() -> None:
    print_table(["Measure", "Result"], rows(), "Tracking on drive")


def report_speed() -> None:
    """Both are timed from decoded pixels. Ours includes the search that finds the robot."""
    limit_threads(1)
    whole, odd = mapped("0:400:2"), driven("1:400:2")
    peer = [sys.executable, DATA.parent / "peers" / "orb_tracker.py", FIRST, "0:400"]
    table = []
    for number in range(1, SPEED_ROUNDS + 1):
        ours = measure_track(replay(whole, odd)).time_ms or 0.0
        theirs = json.loads(subprocess.check_output(peer))["median_ms"]
        table.append((number, f"{ours:.1f} ms", f"{theirs:.1f} ms", f"{ours / theirs:.2f}"))
    print_table(["Round", "Our mean", "ORB tracker's median", "Ratio"], table, "On one core")


def _centimetres(trials: list[TrackTrial]) -> str:
    median_cm = 100 * np.median([error_m(trial) for trial in trials])
    return f"{median_cm:.1f} cm, `tracking` on {len(tracking(trials))} of {len(trials)} frames"


def _last_errors(runs: list[list[TrackTrial]]) -> str:
    return ", ".join(f"{error_m(run[-1]):.2f}" for run in runs) + " m"
