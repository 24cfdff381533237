"""Running a recognizer over queries with ground truth."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

from buildrec_ros.database.facts import MapFrame, Photo, Source
from buildrec_ros.errors import InputError
from buildrec_ros.evaluation.metrics import Metrics, measure
from buildrec_ros.evaluation.recovery import RecoveryJudge
from buildrec_ros.evaluation.track_metrics import TrackMetrics, measure_track
from buildrec_ros.evaluation.track_trials import TrackJudge, TrackTrial
from buildrec_ros.evaluation.trials import Judge, Tolerance, Trial
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.localization.result import Recognition, Status
from buildrec_ros.tracking.frame import Step, frames_of
from buildrec_ros.tracking.session import Session, SessionSettings
from buildrec_ros.tracking.surroundings import Surroundings
from buildrec_ros.wording import counted

Observer = Callable[[Photo, Step, Trial], object]
EXAMPLES = 3
DEFAULT_TOLERANCE = Tolerance()


@dataclass(frozen=True)
class Evaluation:
    """`notes` say what of the frames or their ground truth could not be used.

    `track` is measured on a recording, in a map that says where its views were taken.
    """

    metrics: Metrics
    trials: Sequence[Trial]
    tolerance: Tolerance
    notes: tuple[str, ...] = ()
    track: TrackMetrics | None = None
    track_trials: Sequence[TrackTrial] = ()

    def to_json(self) -> dict[str, Any]:
        """The fields of `buildrec evaluate --json`."""
        track = asdict(self.track) if self.track else None
        more = {"track": track, "tolerance": asdict(self.tolerance), "notes": self.notes}
        return asdict(self.metrics) | more


def evaluate(
    recognizer: Localizer,
    queries: Source,
    observers: Sequence[Observer] = (),
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    settings: SessionSettings | None = None,
) -> Evaluation:
    """Answer and judge each query in turn. Only observers see its pixels and matches."""
    database = recognizer.database
    if database.posed_views:
        conflict = database.map_frame.conflict_with(queries.map_frame)
    else:
        conflict = "the database has no poses"
    judge = Judge(database, tolerance, use_poses=not conflict)
    session, judge_recovery = Session(recognizer, settings), RecoveryJudge()
    tracking = Session(recognizer, settings, fast_path=True)
    judge_track = TrackJudge(database, tolerance, use_poses=not conflict)
    has_viewpoints = bool(Surroundings(database))
    trials, track_trials, gaps = [], [], _Gaps()
    for photo, frame in frames_of(replace(p, load=cache(p.load)) for p in queries.photos):
        if has_viewpoints and (photo.stamp_ns is not None or photo.sequence or frame.odometry):
            track_trials.append(judge_track(photo, tracking.step(frame)))
        step = session.step(frame)
        trial = judge_recovery(step, judge(photo, step.recognition))
        gaps(photo, step.recognition, trial)
        for observe in observers:
            observe(photo, step, trial)
        trials.append(trial)
    if not trials:
        raise InputError("there are no queries to evaluate")
    metrics = measure(trials, recognizer.threshold)
    notes = tuple(gaps.notes(metrics, queries.map_frame, conflict))
    track = measure_track(track_trials) if track_trials else None
    return Evaluation(metrics, trials, tolerance, notes, track, track_trials)


class _Gaps:
    """An observer of what limits the figures' meaning."""

    def __init__(self) -> None:
        self._unreadable: list[str] = []
        self._absent_labels: set[str] = set()
        self._has_poses, self._judged_by_pose, self._pose_reason = False, 0, ""
        self._judged_by_geotag = False

    def __call__(self, photo: Photo, answer: Recognition, trial: Trial) -> None:
        if answer.status is Status.BAD_IMAGE and len(self._unreadable) < EXAMPLES:
            name = "" if photo.name in answer.reason else f"{photo.name}: "
            self._unreadable.append(f"Unreadable: {name}{answer.reason}.")
        if photo.landmark and not trial.truth:
            self._absent_labels.add(photo.landmark)
        if trial.accepted and not answer.pose:
            self._pose_reason = answer.pose_reason
        self._has_poses |= photo.map_from_camera is not None
        self._judged_by_geotag |= bool(trial.place and not trial.true_position)
        self._judged_by_pose += photo.landmark is None and trial.truth is not None

    def notes(self, metrics: Metrics, frame: MapFrame, conflict: str) -> Iterator[str]:
        yield from self._unreadable
        if self._has_poses and not frame.repeatable:
            yield f"Odometry is no truth: frame '{frame.frame_id}' starts anew in every recording."
        elif self._has_poses and conflict:
            yield f"The true poses were not used: {conflict}."
        if self._judged_by_geotag:
            yield "GPS or geotags stood for the truth, so the errors include their own."
        if metrics.pose and not metrics.pose.published and self._pose_reason:
            yield f"No pose was published: {self._pose_reason}."
        if self._judged_by_pose:
            frames = counted(self._judged_by_pose, "frame")
            yield f"{frames} had no label: the true position decided."
        if absent := sorted(self._absent_labels):
            examples = ", ".join(absent[:EXAMPLES])
            examples += f" and {len(absent) - EXAMPLES} more" if absent[EXAMPLES:] else ""
            yield f"Labels that are not in the database count as unknown: {examples}."
        if metrics.unlabelled == metrics.frames:
            yield "No frame has a label or a usable true pose, so no answer could be judged."
