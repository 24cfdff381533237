"""The camera's pose from a recognized frame."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial

import numpy as np

from buildrec_ros.arrays import Image
from buildrec_ros.database.database import Database
from buildrec_ros.features.image import shrink, size_of
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.relative import relative_pose
from buildrec_ros.geometry.sight import Sight, detect
from buildrec_ros.geometry.transform import Transform, carry_covariance
from buildrec_ros.localization.anchor import Anchor
from buildrec_ros.localization.resection import Fix, Resection
from buildrec_ros.localization.result import Candidate, Location, Pose, RelativePose

FRAME_SIDE_PX = 1024
FIRST_VIEWS = 3
MAX_VIEWS = 8
CACHED_VIEWS = 10
MAX_ERROR_M = 0.5


class _Frame:
    """A quick look settles most frames. The close look costs four times as much."""

    def __init__(self, image: Image, camera: Camera) -> None:
        self._image = shrink(image, FRAME_SIDE_PX)
        self.camera = camera.resized(*size_of(self._image))

    @cached_property
    def quick(self) -> Sight:
        return self._look(75_000, 450)

    @cached_property
    def close(self) -> Sight:
        return self._look(350_000, 2000)

    def _look(self, pixel_count: int, feature_count: int) -> Sight:
        features = detect(self._image, self.camera, pixel_count, feature_count)
        return Sight(self._image, self.camera, features)


class PoseEstimator:
    """Gives the best pose that the database allows, or the reason for giving none."""

    def __init__(self, database: Database) -> None:
        self._database, self._points = database, database.derived("points")
        self._sight: Callable[[int], Sight] = lru_cache(CACHED_VIEWS)(partial(_sight, database))

    def locate(self, image: Image, camera: Camera, candidates: Sequence[Candidate]) -> Location:
        """The pose on which the candidates agree."""
        if camera.size != size_of(image):
            return Location(
                reason=f"the calibration is for {camera.width}x{camera.height} pixels, "
                f"but the frame has {image.shape[1]}x{image.shape[0]}"
            )
        if not self._database.calibrated_views:
            return Location(reason="the database has no calibrated views")
        frame = _Frame(image, camera)
        if len(candidates) == 1:
            return self._near(frame, candidates[0].view)
        return self._agreed(frame, candidates)

    def _near(self, frame: _Frame, view: int) -> Location:
        try:
            fix = self._fix(frame, view)
        except NoPoseError as error:
            return self._without_map(frame, view, error)
        return self._location(frame, view, fix)

    def _agreed(self, frame: _Frame, candidates: Sequence[Candidate]) -> Location:
        """Two buildings in view give one pose. Twins give two."""
        views = [candidate.view for candidate in candidates]
        failures = []
        for view in views[:2]:
            try:
                fix = self._fix(frame, view)
            except NoPoseError as error:
                failures.append(str(error))
                continue
            if all(self._supports(frame, other, fix) for other in views if other != view):
                return self._location(frame, view, fix)
            names = " and ".join(candidate.landmark.id for candidate in candidates)
            return Location(reason=f"{names} do not agree on a pose")
        return Location(reason=failures[0])

    def _supports(self, frame: _Frame, view: int, fix: Fix) -> bool:
        if any(each.confirms(frame.quick, fix.map_from_frame) for each in self._anchors([view])):
            return True
        try:
            return fix.agrees_with(self._fix(frame, view))
        except NoPoseError:
            return False

    def _fix(self, frame: _Frame, view: int) -> Fix:
        """From the best view and its partners, and if that fails from more of the landmark."""
        if not self._database.posed_views:
            raise NoPoseError("the database's views have no poses")
        views = self._mapped_views(view)
        if not views:
            raise NoPoseError(
                "the landmark has no 3D points: that takes two calibrated, posed views of it "
                "from different places"
            )
        with suppress(NoPoseError):
            fix = Resection(frame.quick, self._anchors(views[:FIRST_VIEWS])).solve()
            if fix.beyond_doubt:
                return fix
        return Resection(frame.close, self._anchors(views)).solve()

    def _mapped_views(self, view: int) -> list[int]:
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

    def _anchors(self, views: Sequence[int]) -> list[Anchor]:
        rows = ((i, self._points[i], self._database.views[i].map_from_lens) for i in views)
        return [Anchor(self._sight(i), pose, row) for i, row, pose in rows if row and pose]

    def _location(self, frame: _Frame, index: int, fix: Fix) -> Location:
        view, map_frame = self._database.views[index], self._database.map_frame
        lens_from_camera = Transform(np.eye(3), -np.array(frame.camera.lens_offset))
        pose = fix.map_from_frame @ lens_from_camera if map_frame.metric else fix.map_from_frame
        relative, lever_arm = None, np.zeros(3)
        if view.map_from_camera:
            lever_arm = pose.translation - view.map_from_camera.translation
            moved = np.linalg.norm(lever_arm) > 3 * fix.error
            relative = _relative(view.name, view.map_from_camera.inverse() @ pose, moved)
        if not map_frame.metric:
            return Location(None, relative, "the database's map has no scale")
        if fix.error > MAX_ERROR_M:
            return Location(None, relative, f"the position is uncertain by {fix.error:.1f} m")
        alignment = np.repeat([map_frame.alignment_error_m, map_frame.alignment_error_rad], 3)
        covariance = fix.covariance + fix.focal_covariance
        covariance += carry_covariance(np.diag(alignment**2), lever_arm)
        return Location(Pose(pose, (covariance + covariance.T) / 2), relative)

    def _without_map(self, frame: _Frame, view: int, cause: NoPoseError) -> Location:
        """The relative pose to the best view or, failing that, to another of the landmark."""
        views = self._database.views
        calibrated = [index for index in self._siblings(view) if views[index].camera]
        attempts = [(index, True) for index in calibrated[:1]]
        attempts += [(index, False) for index in calibrated[:FIRST_VIEWS]]
        failures = {}
        for index, quick in attempts:
            try:
                motion = relative_pose(self._sight(index), frame.quick if quick else frame.close)
            except NoPoseError as error:
                failures[index] = str(error)
                continue
            relative = _relative(views[index].name, motion.inverse(), motion.translation.any())
            return Location(None, relative, str(cause))
        why = failures[calibrated[0]] if failures else "the landmark's views are not calibrated"
        return Location(reason=f"{cause}; no relative pose either: {why}")


def _sight(database: Database, index: int) -> Sight:
    camera = database.views[index].camera
    assert camera
    return Sight(database.images[index], camera, database.derived("pose_features")[index])


def _relative(name: str, view_from_camera: Transform, moved: bool | np.bool_) -> RelativePose:
    shift = view_from_camera.translation
    direction = shift / np.linalg.norm(shift) if moved else np.zeros(3)
    return RelativePose(name, view_from_camera.quaternion, direction)
