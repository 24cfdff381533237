"""A frame decoded and turned upright, and the localizer's answers to it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from buildrec_ros.features.image import check_image
from buildrec_ros.features.local import LocalFeatures, frame_features
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import locate_base
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.localization.result import Recognition, Status
from buildrec_ros.localization.upright import Turn
from buildrec_ros.stopwatch import Stopwatch
from buildrec_ros.threads import serial_algebra
from buildrec_ros.tracking.estimation.hypothesis import TrackHypothesis
from buildrec_ros.tracking.frame import Frame, Step
from buildrec_ros.tracking.novelty import Thumbnail

LOOKING_AHEAD = Transform.from_pose((0, 0, 0), (-0.5, 0.5, -0.5, 0.5))


@dataclass(frozen=True)
class Finding:
    """An answer to the upright image, and the hypotheses whose points it should have shown.

    Its pose is `guided` if it was found by a hypothesis, and not by a search of the whole map.
    """

    result: Recognition
    contradicted: tuple[TrackHypothesis, ...] = ()
    guided: bool = False


class UprightFrame:
    """Making one may raise ImageError. `camera` and `base_from_camera` fit the turned `image`.

    `watch` runs from when the pixels were decoded.
    """

    def __init__(
        self, frame: Frame, localizer: Localizer, rotate_deg: int, max_tilt_deg: float
    ) -> None:
        image = frame.load()
        self.watch = Stopwatch()
        check_image(image)
        self.frame, self._localizer, self._max_tilt_deg = frame, localizer, max_tilt_deg
        self._turn = Turn(rotate_deg) if rotate_deg else self._upright_turn()
        self.image, self.camera = self._turn.image(image), self._turn.camera(frame.camera)
        self.base_from_camera = LOOKING_AHEAD
        if frame.base_from_camera:
            roll = Transform.from_rotation_vector((0, 0, -math.radians(self._turn.degrees)))
            self.base_from_camera = frame.base_from_camera @ roll

    @cached_property
    def thumbnail(self) -> Thumbnail:
        return Thumbnail.of(self.image)

    @cached_property
    def features(self) -> LocalFeatures:
        return frame_features(self.image)

    @property
    def fault(self) -> str:
        """Why the frame can say nothing of where the robot is, or ""."""
        return "the frame is blank: is the lens covered?" if self.thumbnail.is_blank else ""

    def search(self, expected: Sequence[int] = ()) -> Recognition:
        """Search the whole map, and examine these views whatever the search finds."""
        result = self._localizer.recognize(self.image, self.camera, expected)
        wanted = result.status in (Status.RECOGNIZED, Status.AMBIGUOUS)
        if wanted and self.frame.camera_reason and self._localizer.settings.estimate_pose:
            return replace(result, pose_reason=self.frame.camera_reason)
        return result

    def step(self, result: Recognition) -> Step:
        """The answer in the camera's own optical frame, and the base's pose by the mounting."""
        frame, result = self.frame, self._turn.undo(result)
        if not (result.pose and frame.base_from_camera):
            reason = frame.mounting_reason if result.pose else result.pose_reason
            return Step(frame, result, self.image, base_reason=reason)
        try:
            base = locate_base(
                result.pose, frame.base_from_camera, frame.stamp_ns, self._max_tilt_deg
            )
        except NoPoseError as error:
            return Step(frame, result, self.image, base_reason=str(error))
        return Step(frame, result, self.image, base)

    def _upright_turn(self) -> Turn:
        """Upright, unless the database's own views lie as this camera does."""
        turn, views = Turn.upright(self.frame.base_from_camera), self._localizer.database.views
        return Turn() if turn.degrees and turn == Turn.upright(views[0].map_from_camera) else turn


@cache
@serial_algebra
def warm_up() -> None:
    """Load what a process's first search would, so that no frame waits for it."""
    frame_features(np.random.default_rng(0).integers(256, size=(48, 320), dtype=np.uint8))
