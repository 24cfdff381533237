"""Figures of a track over a recording, as docs/evaluation.md defines them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from buildrec_ros.evaluation.metrics import Spread, mean_of, spread_of
from buildrec_ros.evaluation.track_trials import TrackTrial
from buildrec_ros.tracking.track import State

ODOMETRY_SPAN_M = 10.0

Trials = Sequence[TrackTrial]


@dataclass(frozen=True)
class TrackMetrics:
    """`localized` and `tracking` are shares of the route, or of the frames where it has no length.

    A gap is a run of frames that are not `tracking`. `wrong` counts `tracking` frames only, while
    the errors and `coverage_95` count coasting too. `starts` are the first frame and kidnappings,
    where they lead onto the map. `odometry_mismatch` and `gps_m` need no truth: the first compares
    the lengths of spans that were tracked throughout, as a share.
    """

    states: dict[str, int]
    route_m: float
    localized: float
    tracking: float
    longest_gap_m: float
    longest_gap_s: float
    wrong: int | None
    error_m: Spread | None
    along_m: Spread | None
    across_m: Spread | None
    height_m: Spread | None
    coverage_95: float | None
    starts: int
    recovered: int
    recovery_m: Spread | None
    recovery_frames: Spread | None
    odometry_mismatch: Spread | None
    gps_m: Spread | None
    time_ms: float | None


def measure_track(trials: Trials) -> TrackMetrics:
    """The figures of one trial or more, in recording order."""
    errors = [trial.error for trial in trials if trial.error]
    gaps = [list(run) for tracked, run in groupby(trials, _is_tracking) if not tracked]
    recoveries = [_recovery(run) for run in runs_of(trials) if any(t.mapped for t in run)]
    recovered = [each for each in recoveries if each]
    wrong = sum(_is_tracking(trial) and bool(trial.error and trial.error.wrong) for trial in trials)
    return TrackMetrics(
        states={state.value: sum(t.state is state for t in trials) for state in State},
        route_m=_length_m(trials),
        localized=_share(trials, lambda trial: trial.state is not State.LOST),
        tracking=_share(trials, _is_tracking),
        longest_gap_m=max(map(_length_m, gaps), default=0.0),
        longest_gap_s=max((sum(trial.step_s for trial in gap) for gap in gaps), default=0.0),
        wrong=wrong if any(trial.true_xy for trial in trials) else None,
        error_m=spread_of([error.metres for error in errors]),
        along_m=spread_of([error.along_m for error in errors]),
        across_m=spread_of([error.across_m for error in errors]),
        height_m=spread_of([error.height_m for error in errors if error.height_m is not None]),
        coverage_95=mean_of(error.covered for error in errors),
        starts=len(recoveries),
        recovered=len(recovered),
        recovery_m=spread_of([_length_m(each[1:]) for each in recovered]),
        recovery_frames=spread_of([len(each) for each in recovered]),
        odometry_mismatch=spread_of(list(_odometry_mismatches(trials))),
        gps_m=spread_of([trial.gps_m for trial in trials if trial.gps_m is not None]),
        time_ms=mean_of(trial.time_ms for trial in trials),
    )


def runs_of(trials: Trials) -> list[Trials]:
    """The trials, cut where the robot was kidnapped or a recording began."""
    starts = [index for index, trial in enumerate(trials) if trial.begins or not index]
    return [trials[a:b] for a, b in zip(starts, [*starts[1:], len(trials)], strict=True)]


def _recovery(run: Trials) -> Trials:
    """From the first mapped frame to the first that is tracked rightly, if one is."""
    first = next(index for index, trial in enumerate(run) if trial.mapped)
    for index, trial in enumerate(run):
        if _is_tracking(trial) and trial.error and trial.error.right:
            return run[min(first, index) : index + 1]
    return []


def _odometry_mismatches(trials: Trials) -> Iterator[float]:
    start = None
    for trial in trials:
        if trial.begins or not (_is_tracking(trial) and trial.xy and trial.odometry_xy):
            start = None
        elif not start:
            start = trial.xy, trial.odometry_xy
        elif (wheel_m := math.dist(start[1], trial.odometry_xy)) >= ODOMETRY_SPAN_M:
            yield abs(math.dist(start[0], trial.xy) / wheel_m - 1)
            start = trial.xy, trial.odometry_xy


def _share(trials: Trials, counts: Callable[[TrackTrial], bool]) -> float:
    counted, whole_m = list(filter(counts, trials)), _length_m(trials)
    return _length_m(counted) / whole_m if whole_m else len(counted) / len(trials)


def _length_m(trials: Trials) -> float:
    return sum(trial.step_m for trial in trials)


def _is_tracking(trial: TrackTrial) -> bool:
    return trial.state is State.TRACKING
