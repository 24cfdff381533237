"""Judging one answer against whatever ground truth its frame has. See docs/evaluation.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import InputError
from buildrec_ros.evaluation.places import WRONG_M, PlaceTrial, Viewpoints, truth_of
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.result import Pose, Recognition, Status

NEAR_VIEW_DEG = 45.0
CHI2_95_3D = 7.8147


@dataclass(frozen=True)
class Tolerance:
    """A pose further than `position_m` or `rotation_deg` from the truth is wrong.

    A frame with no label shows the landmarks that have a view within `radius_m` of it.
    """

    position_m: float = 1.0
    rotation_deg: float = 5.0
    radius_m: float = 25.0

    def __post_init__(self) -> None:
        if not (0 < self.position_m < np.inf and 0 < self.rotation_deg <= 180):
            raise InputError(
                "a pose's tolerance must be a positive distance and an angle of up to 180 degrees, "
                f"not {self.position_m:g} m and {self.rotation_deg:g}"
            )
        if not 0 < self.radius_m < np.inf:
            raise InputError(f"the radius must be a positive distance, not {self.radius_m:g} m")


class Outcome(str, Enum):
    """What became of a frame, worst first."""

    WRONG_LANDMARK = "wrong_landmark"
    WRONG_PLACE = "wrong_place"
    WRONG_POSE = "wrong_pose"
    MISRANKED = "misranked"
    MISSED = "missed"
    UNREADABLE = "unreadable"
    NEARBY = "nearby"
    UNJUDGED = "unjudged"
    REJECTED = "rejected"
    RIGHT = "right"


@dataclass(frozen=True, slots=True)
class PoseError:
    """`covered`: the truth lies in the 95% region. `sigma_m`: along that region's longest axis."""

    position_m: float
    rotation_deg: float
    covered: bool
    sigma_m: float
    wrong: bool


@dataclass(frozen=True, slots=True)
class Trial:
    """The few numbers that are kept of a frame.

    `truth` holds the landmarks that are a right answer: none for a frame that shows no landmark of
    the database. It is None without ground truth. `rank` counts from 1 to the first right
    candidate. `belief_right` says whether the belief over time named a right landmark, and
    `seed_right` whether a right pose would have seeded a localizer; None if there was none.
    `in_doubt`: the best candidate is too far to call right, and too near to call wrong, as the
    truth is a geotag or it lies along the camera's axis.
    """

    name: str
    status: Status
    truth: tuple[str, ...] | None = None
    best: str | None = None
    posterior: float = 0.0
    rank: int | None = None
    shortlisted: bool = False
    shortlist_length: int = 0
    stamp_ns: int | None = None
    position: tuple[float, ...] | None = None
    true_position: tuple[float, ...] | None = None
    pose_error: PoseError | None = None
    belief_right: bool | None = None
    seed_right: bool | None = None
    time_ms: float = 0.0
    stage_ms: Mapping[str, float] = field(default_factory=dict)
    place: PlaceTrial | None = None
    in_doubt: bool = False

    @property
    def accepted(self) -> bool:
        return self.status is Status.RECOGNIZED

    @property
    def answer_right(self) -> bool | None:
        """Whether the frame alone was named rightly; None if it was not accepted."""
        return self.rank == 1 if self.accepted and not self.in_doubt else None

    @property
    def outcome(self) -> Outcome:
        if self.status is Status.BAD_IMAGE:
            return Outcome.UNREADABLE
        if self.truth is None:
            return Outcome.UNJUDGED
        if self.accepted and self.rank != 1 and not self.in_doubt:
            return Outcome.WRONG_LANDMARK
        if self.place and self.place.wrong:
            return Outcome.WRONG_PLACE
        if self.accepted and self.in_doubt:
            return Outcome.NEARBY
        if self.pose_error and self.pose_error.wrong:
            return Outcome.WRONG_POSE
        if not self.truth:
            return Outcome.REJECTED
        if self.accepted:
            return Outcome.RIGHT
        return Outcome.MISSED if self.rank == 1 or not self.best else Outcome.MISRANKED


class Judge:
    """Compares answers with labels, geotags and, if `use_poses`, true poses."""

    def __init__(self, database: Database, tolerance: Tolerance, use_poses: bool = True) -> None:
        self._database, self._ids = database, set(database.landmarks_by_id())
        self._tolerance, self._use_poses = tolerance, use_poses and database.posed_views
        self._viewpoints = Viewpoints(database, tolerance.radius_m)

    def __call__(self, photo: Photo, answer: Recognition) -> Trial:
        true_pose = photo.map_from_camera if self._use_poses else None
        pose, frame = answer.pose, self._database.map_frame
        error = pose_error(pose, true_pose, self._tolerance) if pose and true_pose else None
        ranked = [candidate.landmark.id for candidate in answer.candidates]
        where = None
        if true_pose:
            where = truth_of(true_pose)
        elif photo.geotag and frame.origin:
            where = frame.viewpoint_of(photo.geotag)[[0, 1, 3]]
        truth: tuple[str, ...] | None = None
        in_doubt = False
        if photo.landmark is not None:
            truth = (photo.landmark,) if photo.landmark in self._ids else ()
        elif where is not None:
            near, radius_m = self._landmarks_near(where), self._tolerance.radius_m
            view_m = self._viewpoints.best_view_m(where, answer)
            if error:  # a pose at about the right place, however exact, came from one in view
                if error.position_m <= radius_m and error.rotation_deg <= NEAR_VIEW_DEG:
                    near.add(ranked[0])
            elif not true_pose and view_m <= radius_m and answer.landmark:
                near.add(ranked[0])
            in_doubt = view_m <= WRONG_M and ranked[0] not in near
            if in_doubt and true_pose:
                view = answer.candidates[0].view
                in_doubt = not error and self._viewpoints.is_along_the_way(where, view)
            truth = None if np.isnan(view_m) and not true_pose else tuple(sorted(near))
        right = set(truth or ())
        return Trial(
            photo.name,
            answer.status,
            truth,
            best=ranked[0] if ranked else None,
            posterior=answer.posterior,
            rank=next((i for i, each in enumerate(ranked, 1) if each in right), None),
            shortlisted=not right.isdisjoint(answer.shortlist),
            shortlist_length=len(answer.shortlist),
            stamp_ns=photo.stamp_ns,
            position=tuple(pose.map_from_camera.translation.tolist()) if pose else None,
            true_position=tuple(true_pose.translation.tolist()) if true_pose else None,
            pose_error=error,
            time_ms=answer.time_ms,
            stage_ms=answer.stage_ms,
            place=None if where is None else self._viewpoints.judge(where, answer),
            in_doubt=in_doubt,
        )

    def _landmarks_near(self, where: Array) -> set[str]:
        labels = self._database.labels[self._viewpoints.near(where, NEAR_VIEW_DEG)]
        return {self._database.landmarks[label].id for label in set(labels)}


def pose_error(pose: Pose, truth: Transform, tolerance: Tolerance) -> PoseError:
    metres, degrees = pose.map_from_camera.distance_to(truth)
    variances, axes = np.linalg.eigh(pose.covariance[:3, :3])
    variances = np.maximum(variances, 1e-18)
    offset = axes.T @ (truth.translation - pose.map_from_camera.translation)
    return PoseError(
        metres,
        degrees,
        covered=bool(np.sum(offset**2 / variances) <= CHI2_95_3D),
        sigma_m=float(np.sqrt(variances[-1])),
        wrong=metres > tolerance.position_m or degrees > tolerance.rotation_deg,
    )
