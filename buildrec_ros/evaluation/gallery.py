"""The worst failures of a run, with their pictures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from buildrec_ros.arrays import Image
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.evaluation.trials import Outcome, Trial
from buildrec_ros.features.image import shrink
from buildrec_ros.localization.result import Recognition

FAILURES = (
    Outcome.WRONG_LANDMARK,
    Outcome.WRONG_PLACE,
    Outcome.WRONG_POSE,
    Outcome.MISRANKED,
    Outcome.MISSED,
    Outcome.UNREADABLE,
)
KEPT_PER_OUTCOME = 12
THUMBNAIL_PX = 320

Kind = tuple[Outcome, tuple[str, ...] | None, str | None]


@dataclass(frozen=True)
class Picture:
    caption: str
    jpeg: bytes


@dataclass(frozen=True)
class Failure:
    """The frame comes first among `pictures`, then what it was taken for, then the truth."""

    trial: Trial
    reason: str
    pictures: tuple[Picture, ...]


class Gallery:
    """An observer that keeps a bounded number of failures.

    A stream repeats each mistake many times, so only the worst frame of each kind is kept.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        ids = (database.landmarks[label].id for label in database.labels[::-1])
        self._first_view = dict(zip(ids, reversed(range(len(database.labels))), strict=True))
        self._kept: dict[Outcome, dict[Kind, Failure]] = {outcome: {} for outcome in FAILURES}

    def __call__(self, photo: Photo, answer: Recognition, trial: Trial) -> None:
        kept, kind = self._kept.get(trial.outcome), _kind(trial)
        if kept is None:
            return
        if kind in kept or len(kept) == KEPT_PER_OUTCOME:
            rival = kind if kind in kept else min(kept, key=lambda k: _severity(kept[k].trial))
            if _severity(trial) <= _severity(kept[rival].trial):
                return
            del kept[rival]
        kept[kind] = Failure(trial, answer.reason, self._pictures(photo, answer, trial))

    def failures(self, trials: Sequence[Trial]) -> dict[Outcome, list[tuple[Failure, int]]]:
        """For each outcome its failures, worst first, with the number of frames of their kind."""
        alike = Counter(map(_kind, trials))
        return {
            outcome: sorted(
                ((failure, alike[kind]) for kind, failure in kept.items()),
                key=lambda pair: -_severity(pair[0].trial),
            )
            for outcome, kept in self._kept.items()
            if kept
        }

    def _pictures(self, photo: Photo, answer: Recognition, trial: Trial) -> tuple[Picture, ...]:
        if trial.outcome is Outcome.UNREADABLE:
            return ()
        views = {}
        if trial.rank != 1 and answer.candidates:
            views[f"Taken for {trial.best}"] = answer.candidates[0].view
        if trial.rank:
            right = answer.candidates[trial.rank - 1]
            views[f"Truth: {right.landmark.id}"] = right.view
        elif trial.truth:
            views[f"Truth: {trial.truth[0]}"] = self._first_view[trial.truth[0]]
        return (
            _picture("Frame", photo.load()),
            *(_picture(caption, self._database.images[view]) for caption, view in views.items()),
        )


def _kind(trial: Trial) -> Kind:
    # A misranked frame's best candidate is often chance, and would split one miss into many.
    return trial.outcome, trial.truth, trial.best if trial.accepted else None


def _severity(trial: Trial) -> float:
    if trial.outcome is Outcome.WRONG_POSE and trial.pose_error:
        return trial.pose_error.position_m
    return -trial.posterior if trial.outcome is Outcome.MISSED else trial.posterior


def _picture(caption: str, image: Image) -> Picture:
    small = shrink(image, THUMBNAIL_PX)
    return Picture(
        caption, cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    )
