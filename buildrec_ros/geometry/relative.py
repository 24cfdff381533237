"""The rotation and the direction of travel between two calibrated images."""

import cv2
import numpy as np
import poselib

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.camera import UNIT_CAMERA
from buildrec_ros.geometry.depth import epipolar_inliers, triangulate_rays
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.feature_image import FeatureImage
from buildrec_ros.geometry.transform import Transform

MIN_MATCHES = 20
MATCH_TOLERANCE_PX = 2.0
TRACK_TOLERANCE_PX = 0.7
EXPLAINED = 0.93  # the share of the matches from which a simpler model is enough
RIVAL_BAY_SHARE = 0.4
RIVAL_SHARE = 0.95
MAX_TURN_ERROR_DEG = 1.0
MAX_DIRECTION_ERROR_DEG = 4.0
_RANSAC = {"min_iterations": 50, "max_iterations": 1000}


def relative_pose(view: FeatureImage, frame: FeatureImage) -> Transform:
    """`frame_from_view`, with a translation of unit length, or none if the camera only turned."""
    ours, theirs, _ = frame.match(view)
    _require(len(ours))
    pixel = 1 / frame.camera.focal_px
    rays, frame_rays = view.rays[theirs], frame.rays[ours]
    _, inliers = _essential(rays, frame_rays, MATCH_TOLERANCE_PX * pixel)
    _, on_plane = _homography(rays, frame_rays, MATCH_TOLERANCE_PX * pixel)
    kept = inliers | on_plane  # an essential matrix needs parallax
    _require(kept.sum())
    if (~kept).sum() >= MIN_MATCHES:
        _, rival = _homography(rays[~kept], frame_rays[~kept], MATCH_TOLERANCE_PX * pixel)
        if rival.sum() > RIVAL_BAY_SHARE * kept.sum():
            raise NoPoseError("the facade repeats, and the match could be a bay off")
    tracks = view.refine_matches(theirs[kept], frame, frame.xy[ours[kept]])
    rays, frame_rays = rays[kept][tracks.index], frame.camera.rays(tracks.xy)
    seen = np.isfinite(frame_rays).all(1)
    return choose_motion(rays[seen], frame_rays[seen], TRACK_TOLERANCE_PX * pixel)


def choose_motion(rays: Array, frame_rays: Array, tolerance_rad: float) -> Transform:
    """The simplest of a turn, a homography and an essential matrix that explains the matches."""
    _require(len(rays))
    general, inliers = _essential(rays, frame_rays, tolerance_rad)
    homography, on_plane = _homography(rays, frame_rays, tolerance_rad)
    enough = EXPLAINED * max(inliers.sum(), on_plane.sum())
    _require(max(inliers.sum(), on_plane.sum()))
    turn, turned = _turn(rays, frame_rays, on_plane, 1.5 * tolerance_rad)
    if turned.sum() >= enough:
        return turn

    # A plane allows two motions. Points off it, or points that would lie behind, tell them apart.
    motions = _plane_motions(homography)
    if on_plane.sum() < enough:
        motions = [
            refine_motion(rays, frame_rays, m, tolerance_rad / 2) for m in (general, *motions)
        ]
    support = [epipolar_inliers(rays, frame_rays, motion, tolerance_rad) for motion in motions]
    counts = np.sum(support, axis=1)
    best, fits = motions[counts.argmax()], support[counts.argmax()]
    _require(counts.max())
    for motion, count in zip(motions, counts, strict=True):
        chord, turn_deg = best.distance_to(motion)
        differs = (
            turn_deg > 2 * MAX_TURN_ERROR_DEG or np.degrees(chord) > 2 * MAX_DIRECTION_ERROR_DEG
        )
        if differs and count > RIVAL_SHARE * counts.max() - 3:
            raise NoPoseError("the facade is flat, and two different motions fit it equally well")
    _check_precision(rays[fits], frame_rays[fits], best)
    return best


def refine_motion(rays: Array, target_rays: Array, start: Transform, scale_rad: float) -> Transform:
    """The nearest relative pose that fits the matches best, with the baseline's length kept."""
    baseline = np.linalg.norm(start.translation)
    if not baseline:
        return start
    pose, _ = poselib.refine_relative_pose(
        rays[:, :2],
        target_rays[:, :2],
        Transform(start.rotation, start.translation / baseline).to_poselib(),
        UNIT_CAMERA,
        UNIT_CAMERA,
        {"loss_scale": scale_rad, "max_iterations": 25},
    )
    return Transform(pose.R, pose.t * baseline / np.linalg.norm(pose.t))


def _require(count: int) -> None:
    if count < MIN_MATCHES:
        raise NoPoseError(f"only {count} features match the view, and {MIN_MATCHES} are needed")


def _essential(rays: Array, frame_rays: Array, tolerance: float) -> tuple[Transform, Array]:
    options = _RANSAC | {"max_epipolar_error": tolerance}
    pose, report = poselib.estimate_relative_pose(
        rays[:, :2], frame_rays[:, :2], UNIT_CAMERA, UNIT_CAMERA, options, {"max_iterations": 10}
    )
    direction = pose.t / (np.linalg.norm(pose.t) or 1)
    return Transform(pose.R, direction), np.array(report["inliers"], bool)


def _homography(rays: Array, frame_rays: Array, tolerance: float) -> tuple[Array, Array]:
    options = _RANSAC | {"max_reproj_error": tolerance, "max_iterations": 300}
    refinement = {"max_iterations": 10, "loss_scale": tolerance}
    matrix, report = poselib.estimate_homography(
        rays[:, :2], frame_rays[:, :2], options, refinement
    )
    return matrix, np.array(report["inliers"], bool)


def _turn(rays: Array, frame_rays: Array, used: Array, tolerance: float) -> tuple[Transform, Array]:
    """The pure rotation, by Kabsch's algorithm, and its inliers."""
    ours, theirs = (r / np.linalg.norm(r, axis=1, keepdims=True) for r in (rays, frame_rays))
    left, _, right = np.linalg.svd(theirs[used].T @ ours[used])
    turn = Transform(left * [1, 1, np.linalg.det(left @ right)] @ right, np.zeros(3))
    return turn, np.linalg.norm(turn.apply(ours) - theirs, axis=1) < tolerance


def _plane_motions(homography: Array) -> list[Transform]:
    _, rotations, shifts, _ = cv2.decomposeHomographyMat(homography, np.eye(3))
    return [
        Transform(rotation, shift.ravel() / (np.linalg.norm(shift) or 1))
        for rotation, shift in zip(rotations, shifts, strict=True)
    ]


def _check_precision(rays: Array, frame_rays: Array, motion: Transform) -> None:
    """Refuse a motion that the matches leave loose, as those of a small, far facade do."""
    step = 1e-6
    errors = triangulate_rays(rays, frame_rays, motion).epipolar_error
    moved = [triangulate_rays(rays, frame_rays, motion.moved(d)) for d in step * np.eye(6)]
    jacobian = np.column_stack([each.epipolar_error - errors for each in moved]) / step
    along = np.concatenate([motion.translation, np.zeros(3)])  # the baseline's length is fixed
    information = jacobian.T @ jacobian / (np.mean(errors**2) + 1e-12) + 1e9 * np.outer(
        along, along
    )
    variances = np.diag(np.linalg.inv(information + 1e-6 * np.eye(6)))
    direction_deg, turn_deg = np.degrees(np.sqrt(np.abs(variances.reshape(2, 3).sum(1))))
    if direction_deg > MAX_DIRECTION_ERROR_DEG or turn_deg > MAX_TURN_ERROR_DEG:
        raise NoPoseError(
            f"the matches leave the direction open by {direction_deg:.0f}° "
            f"and the rotation by {turn_deg:.1f}°"
        )
