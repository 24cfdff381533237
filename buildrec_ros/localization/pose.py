"""The camera's pose from a frame and the views that it may show."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np

from buildrec_ros.database.database import Database
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.feature_image import FeatureImage
from buildrec_ros.geometry.relative import relative_pose
from buildrec_ros.geometry.transform import Transform, carry_covariance
from buildrec_ros.localization.mapped_view import MappedView
from buildrec_ros.localization.query import Query
from buildrec_ros.localization.resection import Estimate, Resection
from buildrec_ros.localization.result import Location, Pose, RelativePose

FIRST_VIEWS = 3
MAX_VIEWS = 8
CACHED_VIEWS = 10
MAX_ERROR_M = 0.5


class PoseEstimator:
    """Gives the best pose that the database allows, or the reason for giving none."""

    def __init__(self, database: Database) -> None:
        self._database, self._points = database, database.derived("points")
        self._image: Callable[[int], FeatureImage] = lru_cache(CACHED_VIEWS)(
            partial(_image, database)
        )

    def locate(self, frame: Query, views: Sequence[int]) -> Location:
        """The pose from the first of the database's `views`, if the others agree with it."""
        try:
            frame.check_size()
        except NoPoseError as error:
            return Location(reason=str(error))
        if not self._database.calibrated_views:
            return Location(reason="the database has no calibrated views")
        return self._near(frame, views[0]) if len(views) == 1 else self._agreed(frame, views)

    def _near(self, frame: Query, view: int) -> Location:
        try:
            estimate = self._estimate(frame, view)
        except NoPoseError as error:
            return self._without_map(frame, view, error)
        return self._location(frame, view, estimate)

    def _agreed(self, frame: Query, views: Sequence[int]) -> Location:
        """Two buildings in view give one pose. Twins give two."""
        failures = []
        for view in views[:2]:
            try:
                estimate = self._estimate(frame, view)
            except NoPoseError as error:
                failures.append(str(error))
                continue
            if all(self._supports(frame, other, estimate) for other in views if other != view):
                return self._location(frame, view, estimate)
            names = " and ".join(dict.fromkeys(self._database.views[i].landmark for i in views))
            return Location(reason=f"{names} do not agree on a pose")
        return Location(reason=failures[0])

    def _supports(self, frame: Query, view: int, estimate: Estimate) -> bool:
        if any(
            each.confirms(frame.coarse, estimate.map_from_frame) for each in self._mapped([view])
        ):
            return True
        try:
            return estimate.agrees_with(self._estimate(frame, view))
        except NoPoseError:
            return False

    def _estimate(self, frame: Query, view: int) -> Estimate:
        """From the best view and its partners, and if that fails from more of the landmark."""
        if not self._database.posed_views:
            raise NoPoseError("the database's views have no poses")
        views = self._covisible(view)
        if not views:
            raise NoPoseError(
                "the landmark has no 3D points: that takes two calibrated, posed views of it "
                "from different places"
            )
        with suppress(NoPoseError):
            estimate = Resection(frame.coarse, self._mapped(views[:FIRST_VIEWS])).solve()
            if estimate.beyond_doubt:
                return estimate
        return Resection(frame.fine, self._mapped(views)).solve()

    def _covisible(self, view: int) -> list[int]:
        """The view, its partners and theirs, then the landmark's others: those that have points."""
        queue = [view]
        mapped: list[int] = []
        siblings = iter(self._siblings(view))
        while len(mapped) < MAX_VIEWS:
            index = queue.pop(0) if queue else next(siblings, None)
            if index is None:
                break
            if index not in mapped and (row := self._points[index]):
                mapped.append(index)
                queue += row["partners"].tolist()
        return mapped

    def _siblings(self, view: int) -> list[int]:
        """The view, then a few others of its landmark, those taken just before and after first."""
        same = np.flatnonzero(self._database.labels == self._database.labels[view])
        return same[np.argsort(np.abs(same - view), kind="stable")][: 2 * MAX_VIEWS].tolist()

    def _mapped(self, views: Sequence[int]) -> list[MappedView]:
        rows = ((i, self._points[i], self._database.views[i].map_from_lens) for i in views)
        return [MappedView(self._image(i), pose, row) for i, row, pose in rows if row and pose]

    def _location(self, frame: Query, index: int, estimate: Estimate) -> Location:
        view, map_frame = self._database.views[index], self._database.map_frame
        lens_from_camera = Transform(np.eye(3), -np.array(frame.camera.lens_offset))
        pose = (
            estimate.map_from_frame @ lens_from_camera
            if map_frame.metric
            else estimate.map_from_frame
        )
        relative, lever_arm = None, np.zeros(3)
        if view.map_from_camera:
            lever_arm = pose.translation - view.map_from_camera.translation
            moved = np.linalg.norm(lever_arm) > 3 * estimate.error
            relative = _relative(view.name, view.map_from_camera.inverse() @ pose, moved)
        if not map_frame.metric:
            return Location(None, relative, "the database's map has no scale")
        if estimate.error > MAX_ERROR_M:
            return Location(None, relative, f"the position is uncertain by {estimate.error:.1f} m")
        alignment = np.repeat([map_frame.alignment_error_m, map_frame.alignment_error_rad], 3)
        covariance = estimate.covariance + estimate.focal_covariance
        covariance += carry_covariance(np.diag(alignment**2), lever_arm)
        return Location(Pose(pose, (covariance + covariance.T) / 2), relative)

    def _without_map(self, frame: Query, view: int, cause: NoPoseError) -> Location:
        """The relative pose to the best view or, failing that, to another of the landmark."""
        views = self._database.views
        calibrated = [index for index in self._siblings(view) if views[index].camera]
        attempts = [(index, True) for index in calibrated[:1]]
        attempts += [(index, False) for index in calibrated[:FIRST_VIEWS]]
        failures = {}
        for index, coarse in attempts:
            try:
                motion = relative_pose(self._image(index), frame.coarse if coarse else frame.fine)
            except NoPoseError as error:
                failures[index] = str(error)
                continue
            relative = _relative(views[index].name, motion.inverse(), motion.translation.any())
            return Location(None, relative, str(cause))
        why = failures[calibrated[0]] if failures else "the landmark's views are not calibrated"
        return Location(reason=f"{cause}; no relative pose either: {why}")


def _image(database: Database, index: int) -> FeatureImage:
    camera = database.views[index].camera
    assert camera
    return FeatureImage(database.images[index], camera, database.derived("pose_features")[index])


def _relative(name: str, view_from_camera: Transform, moved: bool | np.bool_) -> RelativePose:
    shift = view_from_camera.translation
    direction = shift / np.linalg.norm(shift) if moved else np.zeros(3)
    return RelativePose(name, view_from_camera.quaternion, direction)
