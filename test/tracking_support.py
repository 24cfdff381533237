"""Sessions whose localizer gives scripted answers, to test the tracker's rules cheaply."""

import math
from dataclasses import replace

import cv2
import numpy as np

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.localization.result import Candidate, Place, Pose, Recognition, Status
from buildrec_ros.tracking.frame import Frame
from buildrec_ros.tracking.session import Session, SessionSettings
from buildrec_ros.tracking.upright_frame import LOOKING_AHEAD

NOTHING = Recognition(Status.UNKNOWN, reason="nothing resembles the frame")


class Scripted(Localizer):
    answer = NOTHING

    def recognize(self, image, camera=None, expected=()):
        self.expected = expected
        return self.answer


class Robot:
    """Steps a session with an answer, and by default a new picture, for each frame."""

    def __init__(self, database, period_s=0.2, fast_path=False, **settings):
        self.localizer = Scripted(database)
        self.session = Session(self.localizer, SessionSettings(**settings), fast_path=fast_path)
        self.time_s, self._period_s, self._rng = 100.0, period_s, np.random.default_rng(0)

    def see(self, answer=NOTHING, odometry=None, image=None, **fields):
        self.time_s += self._period_s
        self.localizer.answer = answer
        image = picture(round(self.time_s * 1000)) if image is None else image
        noisy = cv2.add(image, self._rng.integers(0, 3, image.shape, np.uint8))
        frame = Frame(noisy.copy, round(self.time_s * 1e9), odometry=odometry)
        return self.session.step(replace(frame, **fields))

    def posed(self, base, sigma_m=0.02):
        """The answer that puts the base there."""
        covariance = np.diag([sigma_m**2] * 3 + [1e-6] * 3)
        best = Candidate(self.localizer.database.landmarks[0], 0.999, 0, "", True)
        pose = Pose(base @ LOOKING_AHEAD, covariance)
        return Recognition(Status.RECOGNIZED, (best,), pose=pose, pose_reason="")


def picture(seed):
    return cv2.resize(np.random.default_rng(seed).integers(0, 250, (32, 32), np.uint8), (96, 96))


def at(x, y=0.0, yaw_deg=0.0):
    return Transform.from_rotation_vector((0, 0, math.radians(yaw_deg)), (x, y, 0))


def placed(*places, yaw=0.0):
    """The answer with these places on the x axis, each as (x, log odds)."""
    found = (Place(np.array([x, 0.0, 0.0]), yaw, 6.0, 0.5, odds, 0) for x, odds in places)
    return replace(NOTHING, places=tuple(found))
