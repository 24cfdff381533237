"""Mistakes that all of a source's views share: the convention of the poses, or the focal length."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.relative import refine_motion, sampson_errors
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.lens import MAX_CHANGE
from buildrec_ros.mapping.checks.pair import MIN_MATCHES, ViewPair

PosedPair = tuple[ViewPair, Transform, Transform]
Change = Callable[[Transform], Transform]

MIN_PAIRS = 3
MAX_DIRECTION_RAD = 0.3
MIN_TURN_DEG = 2.0  # views that look the same way say nothing of the focal length
FOCAL_SCALES = np.exp(np.arange(-140, 141) / 200)
EXACT_PX = 1.0
_BODY = Transform.from_pose((0, 0, 0), (-0.5, 0.5, -0.5, 0.5))
_OPENGL = Transform.from_pose((0, 0, 0), (1, 0, 0, 0))
_STEPS: tuple[dict[str, Change], ...] = (
    {
        "": lambda pose: pose,
        "the quaternions have w first, not last": lambda pose: Transform.from_pose(
            pose.translation, np.roll(pose.quaternion, -1)
        ),
    },
    {
        "": lambda pose: pose,
        "the poses are the map's in the camera, not the camera's in the map": Transform.inverse,
        "the rotations are inverted": lambda pose: Transform(pose.rotation.T, pose.translation),
    },
    {
        "": lambda pose: pose,
        "the axes are a body's (x forward, y left, z up)": lambda pose: pose @ _BODY,
        "the axes are OpenGL's (x right, y up, z backward)": lambda pose: pose @ _OPENGL,
    },
)


def check_convention(pairs: Sequence[PosedPair], error_m: float) -> None:
    """Refuse poses that most overlapping pairs contradict, and name the reading that fits."""
    fitting = sum(
        bool(pair.fitted(b.inverse() @ a, error_m, MAX_DIRECTION_RAD)) for pair, a, b in pairs
    )
    if fitting >= 0.7 * len(pairs):
        return
    scores = {}
    for steps in product(*(step.items() for step in _STEPS)):
        names, (first, second, third) = zip(*steps, strict=True)
        poses = [[third(second(first(pose))) for pose in both] for _, *both in pairs]
        motions = [(each[0], b.inverse() @ a) for each, (a, b) in zip(pairs, poses, strict=True)]
        count = sum(
            bool(pair.fitted(motion, error_m, MAX_DIRECTION_RAD)) for pair, motion in motions
        )
        exact = np.mean([pair.share_fitting(motion) for pair, motion in motions])
        scores[" and ".join(filter(None, names))] = count, round(exact, 1), -sum(map(bool, names))
    best = max(scores, key=scores.__getitem__)
    fault = f"the poses fit {fitting} of {len(pairs)} pairs of photographs that overlap"
    wanted = "Give the pose in the map of the optical frame (x right, y down, z forward), w last"
    if scores[best][0] >= max(0.8 * len(pairs), fitting + 0.3 * len(pairs)):
        raise InputError(f"{fault}, and {scores[best][0]} if {best}. {wanted}")
    if len(pairs) >= MIN_PAIRS and fitting <= 0.2 * len(pairs):
        raise InputError(f"{fault}. {wanted}, and check the calibration; or let `map` find poses")


def check_focal_length(pairs: Sequence[PosedPair]) -> None:
    """Refuse a focal length if another makes the poses exact, and suits the images no worse.

    The second test spares odometry that overstates every turn.
    """
    turning = [(p, b.inverse() @ a) for p, a, b in pairs if a.distance_to(b)[1] > MIN_TURN_DEG]
    tracked = [(*pair.tracked_rays(), motion) for pair, motion in turning]
    tracked = [
        each for each in tracked if len(each[0]) >= MIN_MATCHES and each[2].translation.any()
    ]
    if not tracked:
        return
    camera = turning[0][0].first.camera

    def error_px(scale: float, free: bool = False) -> float:
        errors = []
        for rays, seen, motion in tracked:
            both: list[Array] = [each / (scale, scale, 1) for each in (rays, seen)]
            for loss_px in (8, 0.5) if free else ():
                motion = refine_motion(both[0], both[1], motion, loss_px / camera.focal_px)
            errors.append(np.median(np.abs(sampson_errors(both[0], both[1], motion))))
        return float(np.median(errors) * scale * camera.focal_px)

    scale = min(FOCAL_SCALES, key=error_px)
    if (
        abs(np.log(scale)) > MAX_CHANGE + 2 * camera.focal_error
        and error_px(scale) < min(EXACT_PX, error_px(1) / 2)
        and error_px(scale, free=True) < error_px(1, free=True)
    ):
        raise InputError(
            "the calibration does not fit the photographs and their poses: they ask for a focal "
            f"length {scale:.2f} times the given one"
        )
