"""The camera's pose from a frame and the views that it may show."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import islice

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database.container import Column
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import View
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.errors import CalibrationError, NoPoseError, PriorError
from buildrec_ros.geometry.relative import relative_pose
from buildrec_ros.geometry.transform import Transform, carry_covariance
from buildrec_ros.localization.guided import NOTHING_MAPPED, GuidedSearch
from buildrec_ros.localization.lens import Estimate
from buildrec_ros.localization.mapped_view import MappedView
from buildrec_ros.localization.patch_fit import (
    MAX_FAR_ERROR_M,
    MIN_TRACKED_SHARE,
    MIN_TRACKS,
    PATCHES,
    PatchFit,
)
from buildrec_ros.localization.query import Query
from buildrec_ros.localization.resection import Resection
from buildrec_ros.localization.result import Location, Pose, RelativePose

FEW_VIEWS = 3
MAX_VIEWS = 8
CACHED_VIEWS = 12
MAX_ERROR_M = 0.5, 1.0  # the more in a map that is itself placed no better, as by GPS
MAX_FROM_VIEW_M = 20.0
MAX_TURN_RAD = np.radians(70)
METRES_PER_RAD = 8.0  # what a turn costs against a step, in choosing views
ODD_VIEW_M = 2.0  # decoding a view is slow, so where they lie closer, every other one serves


class PoseEstimator:
    """Gives the best pose that the database allows, or the reason for giving none."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._mapped: Callable[[int], MappedView | None]
        self._mapped = lru_cache(CACHED_VIEWS)(
            partial(_mapped_view, database, cache(partial(database.derived, "points")))
        )
        self._image: Callable[[int], CalibratedImage]
        self._image = lru_cache(FEW_VIEWS)(partial(_image, database))

    def locate(self, frame: Query, views: Sequence[int], prior: Pose | None = None) -> Location:
        """The pose from the first of the database's `views`, if the others agree with it.

        With a `prior` of the camera, the views are its `views_near`, and need not agree.
        """
        if frame.fault:
            return Location(reason=frame.fault)
        if not self._database.calibrated_views:
            return Location(reason="the database has no calibrated views")
        if prior:
            return self._guided(frame, views, prior)
        return self._near(frame, views[0]) if len(views) == 1 else self._agreed(frame, views)

    def views_near(self, map_from_camera: Transform, count: int = MAX_VIEWS) -> list[int]:
        """The posed views that are most like a camera's, best first."""
        indices, positions, axes = self._poses
        turns = np.arccos(np.clip(axes @ map_from_camera.rotation[:, 2], -1, 1))
        offsets = positions - map_from_camera.translation
        costs = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        (facing,) = (turns < MAX_TURN_RAD).nonzero()
        costs = (costs + METRES_PER_RAD * turns + ODD_VIEW_M * (indices & 1))[facing]
        return indices[facing[np.argsort(costs)[:count]]].tolist()

    @cached_property
    def _poses(self) -> tuple[Array, Array, Array]:
        """The posed views, their positions and their optical axes."""
        posed = np.flatnonzero(self._database.positions.is_posed)
        poses = self._database.positions.poses[posed]
        x, y, z, w = poses[:, 3:].T
        return posed, poses[:, :3], 2 * np.c_[x * z + y * w, y * z - x * w, 0.5 - x * x - y * y]

    def _guided(self, frame: Query, views: Sequence[int], prior: Pose) -> Location:
        mapped = filter(None, map(self._mapped, views))
        if not (first := next(mapped, None)):
            return Location(reason=NOTHING_MAPPED)
        lens = prior.map_from_camera @ Transform(np.eye(3), np.array(frame.camera.lens_offset))
        search = GuidedSearch(frame, lens, prior.covariance, first.range)
        try:
            found = search.quick(first) or search.thorough([first, *islice(mapped, FEW_VIEWS - 1)])
        except (CalibrationError, NoPoseError) as error:
            return Location(reason=str(error), contradicts_prior=isinstance(error, PriorError))
        return self._location(frame, first.view, found)

    def _near(self, frame: Query, view: int) -> Location:
        try:
            estimate = self._estimate(frame, view)
            self._check_beside(view, estimate.fit.pose)
            return self._location(frame, self._database.views[view], estimate)
        except CalibrationError as error:
            return Location(reason=str(error))
        except NoPoseError as error:
            return self._without_map(frame, view, error)

    def _agreed(self, frame: Query, views: Sequence[int]) -> Location:
        """Two buildings in view give one pose. Twins give two."""
        failures = []
        for view in views[:2]:
            try:
                estimate = self._estimate(frame, view)
                self._check_beside(view, estimate.fit.pose)
            except (CalibrationError, NoPoseError) as error:
                failures.append(str(error))
                continue
            if all(self._supports(frame, other, estimate.fit) for other in views if other != view):
                return self._location(frame, self._database.views[view], estimate)
            names = " and ".join(dict.fromkeys(self._database.views[i].landmark for i in views))
            return Location(reason=f"{names} do not agree on a pose")
        return Location(reason=failures[0])

    def _supports(self, frame: Query, view: int, fit: PatchFit) -> bool:
        if mapped := self._mapped(view):
            seen, tried = mapped.observe(frame, fit.pose, PATCHES)
            if len(seen.rays) >= max(MIN_TRACKS, MIN_TRACKED_SHARE * tried):
                return True
        try:
            return fit.agrees_with(self._estimate(frame, view).fit)
        except (CalibrationError, NoPoseError):
            return False

    def _estimate(self, frame: Query, view: int) -> Estimate:
        """From the view and two partners, with more features and views as long as doubt remains."""
        if not self._database.posed_views:
            raise NoPoseError("the database's views have no poses")
        if not (few := self._covisible(view, FEW_VIEWS)):
            raise NoPoseError(
                "the landmark has no 3D points: that takes two calibrated, posed views of it "
                "from different places"
            )
        for quick in (True, False):
            try:
                estimate, is_sure = Resection(frame, frame.coarse, few, quick).solve()
            except NoPoseError:
                continue
            if is_sure:
                return estimate
        return Resection(frame, frame.fine, self._covisible(view, MAX_VIEWS)).solve()[0]

    def _check_beside(self, view: int, pose: Transform) -> None:
        """The other views of a stretch may share only the traffic ahead with a frame."""
        database = self._database
        *xy, _, _, error_m = database.viewpoints[view]
        metres = math.dist(xy, pose.translation[:2])
        is_far = metres > MAX_FROM_VIEW_M and metres > 3 * error_m
        if is_far and database.map_frame.metric and database.in_stretch[view]:
            raise NoPoseError(f"the pose lies {metres:.0f} m from the view that matches best")

    def _covisible(self, view: int, count: int) -> list[MappedView]:
        """The view, its partners and theirs, then the landmark's others: those that have points."""
        queue, siblings = [view], iter(self._siblings(view))
        found: dict[int, MappedView] = {}
        while len(found) < count:
            index = queue.pop(0) if queue else next(siblings, None)
            if index is None:
                break
            if index not in found and (mapped := self._mapped(index)):
                found[index] = mapped
                queue += mapped.partners
        return list(found.values())

    def _siblings(self, view: int) -> list[int]:
        """The view, then a few others of its landmark, those taken just before and after first."""
        same = np.flatnonzero(self._database.labels == self._database.labels[view])
        return same[np.argsort(np.abs(same - view), kind="stable")][: 2 * MAX_VIEWS].tolist()

    def _location(self, frame: Query, view: View, estimate: Estimate) -> Location:
        map_frame, fit = self._database.map_frame, estimate.fit
        lens_from_camera = Transform(np.eye(3), -np.array(frame.camera.lens_offset))
        pose, error = fit.pose @ lens_from_camera if map_frame.metric else fit.pose, fit.error
        relative, lever_arm = None, np.zeros(3)
        if view.map_from_camera:
            lever_arm = pose.translation - view.map_from_camera.translation
            moved = np.linalg.norm(lever_arm) > 3 * error
            relative = _relative(view.name, view.map_from_camera.inverse() @ pose, moved)
        if not map_frame.metric:
            return Location(None, relative, "the database's map has no scale")
        covariance = fit.covariance + estimate.lens_covariance
        limit = np.clip(map_frame.alignment_error_m, *MAX_ERROR_M)
        if fit.is_far:
            error, limit = np.linalg.eigvalsh(covariance[:3, :3])[-1] ** 0.5, MAX_FAR_ERROR_M
        if error > limit:
            return Location(None, relative, f"the position is uncertain by {error:.1f} m")
        alignment = map_frame.alignment_error_m, map_frame.alignment_error_rad
        shared = carry_covariance(
            np.diag(np.hypot(alignment, view.pose_error).repeat(3) ** 2), lever_arm
        )
        covariance += shared
        return Location(Pose(pose, (covariance + covariance.T) / 2, shared), relative)

    def _without_map(self, frame: Query, view: int, cause: NoPoseError) -> Location:
        """The relative pose to the best view or, failing that, to another of the landmark."""
        views, failures = self._database.views, []
        for index in [index for index in self._siblings(view) if views[index].camera][:FEW_VIEWS]:
            try:
                motion = relative_pose(self._image(index), frame)
            except NoPoseError as error:
                failures.append(str(error))
                continue
            relative = _relative(views[index].name, motion.inverse(), motion.translation.any())
            return Location(None, relative, str(cause))
        why = failures[0] if failures else "the landmark's views are not calibrated"
        return Location(reason=f"{cause}; no relative pose either: {why}")


def _mapped_view(
    database: Database, rows: Callable[[], Column[Arrays]], index: int
) -> MappedView | None:
    row = rows()[index]
    return MappedView(database, index, row) if row else None


def _image(database: Database, index: int) -> CalibratedImage:
    camera = database.views[index].camera
    assert camera
    return CalibratedImage(database.images[index], camera)


def _relative(name: str, view_from_camera: Transform, moved: bool | np.bool_) -> RelativePose:
    shift = view_from_camera.translation
    direction = shift / np.linalg.norm(shift) if moved else np.zeros(3)
    return RelativePose(name, view_from_camera.quaternion, direction)
