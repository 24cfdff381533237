"""Tracking a recording as `buildrec track` does, and judging it as `evaluate` does."""

from collections.abc import Iterable

from buildrec_ros.database.facts import Photo
from buildrec_ros.evaluation.track_trials import TrackJudge, TrackTrial
from buildrec_ros.evaluation.trials import Tolerance
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.tracking.frame import frames_of
from buildrec_ros.tracking.session import Session
from buildrec_ros.tracking.track import State


def replay(localizer: Localizer, photos: Iterable[Photo]) -> list[TrackTrial]:
    session, judge = Session(localizer, fast_path=True), TrackJudge(localizer.database, Tolerance())
    return [judge(photo, session.step(frame)) for photo, frame in frames_of(photos)]


def error_m(trial: TrackTrial) -> float:
    """Infinite where the robot is lost."""
    return trial.error.metres if trial.error else float("inf")


def tracking(trials: Iterable[TrackTrial]) -> list[TrackTrial]:
    return [trial for trial in trials if trial.state is State.TRACKING]
