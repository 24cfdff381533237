"""Running a recognizer over queries with ground truth."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

from buildrec_ros.database.facts import Photo, Source
from buildrec_ros.errors import InputError
from buildrec_ros.evaluation.metrics import Metrics, measure
from buildrec_ros.evaluation.trials import Judge, Tolerance, Trial
from buildrec_ros.recognition.recognizer import Recognizer
from buildrec_ros.recognition.result import Recognition

Observer = Callable[[Photo, Recognition, Trial], object]
DEFAULT_TOLERANCE = Tolerance()


@dataclass(frozen=True)
class Evaluation:
    """`notes` say what of the ground truth was missing or could not be used."""

    metrics: Metrics
    trials: Sequence[Trial]
    tolerance: Tolerance
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """The fields of `buildrec evaluate --json`."""
        return asdict(self.metrics) | {"tolerance": asdict(self.tolerance), "notes": self.notes}


def evaluate(
    recognizer: Recognizer,
    queries: Source,
    observers: Sequence[Observer] = (),
    tolerance: Tolerance = DEFAULT_TOLERANCE,
) -> Evaluation:
    """Answer and judge each query in turn. Only observers see its pixels and matches."""
    database = recognizer.database
    if database.posed_views:
        conflict = database.map_frame.conflict_with(queries.map_frame)
    else:
        conflict = "the database has no poses"
    judge = Judge(database, tolerance, use_poses=not conflict)
    trials, labels, has_poses, by_pose = [], set(), False, 0
    for query in queries.photos:
        photo = replace(query, load=cache(query.load))
        answer = recognizer.recognize_photo(photo)
        trial = judge(photo, answer)
        for observe in observers:
            observe(photo, answer, trial)
        trials.append(trial)
        labels.add(photo.landmark or "")
        has_poses |= photo.map_from_camera is not None
        by_pose += photo.landmark is None and trial.truth is not None
    if not trials:
        raise InputError("there are no queries to evaluate")
    metrics = measure(trials, recognizer.threshold)

    notes = []
    if has_poses and conflict:
        notes.append(f"The true poses were not used: {conflict}.")
    if by_pose:
        notes.append(f"Frames with no label that were judged by their true pose: {by_pose}.")
    if absent := sorted(labels - {""} - {landmark.id for landmark in database.landmarks}):
        examples = ", ".join(absent[:3]) + (f" and {len(absent) - 3} more" if absent[3:] else "")
        notes.append(f"Labels that are not in the database count as unknown: {examples}.")
    if metrics.unlabelled == metrics.frames:
        notes.append("No frame has ground truth, so no answer could be judged.")
    return Evaluation(metrics, trials, tolerance, tuple(notes))
