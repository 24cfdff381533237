"""The rotation and the direction of travel between two calibrated images."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.absolute import NOMINAL_FOCAL_PX
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.depth import epipolar_inliers
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.patches import local_warps, track
from buildrec_ros.geometry.transform import Transform, skew

MIN_MATCHES = 20
MATCH_TOLERANCE_PX = 2.0
TRACK_TOLERANCE_PX = 0.7
EXPLAINED = 0.93  # the share of the matches from which a simpler model is enough
RIVAL_BAY_SHARE = 0.4
RIVAL_SHARE = 0.95
MAX_TURN_ERROR_DEG = 1.0
MAX_DIRECTION_ERROR_DEG = 4.0
ITERATIONS = 15
_NOMINAL = np.diag([NOMINAL_FOCAL_PX, NOMINAL_FOCAL_PX, 1])


def relative_pose(view: CalibratedImage, frame: CalibratedImage) -> Transform:
    """`frame_from_view`, with a translation of unit length, or none if the camera only turned."""
    ours, theirs, _ = frame.fine.match(view.fine)
    _require(len(ours))
    pixel = 1 / frame.camera.focal_px
    rays, frame_rays = view.fine.rays[theirs], frame.fine.rays[ours]
    _, inliers = estimate_motion(rays, frame_rays, MATCH_TOLERANCE_PX * pixel)
    _, on_plane = _homography(rays, frame_rays, MATCH_TOLERANCE_PX * pixel)
    kept = inliers | on_plane  # an essential matrix needs parallax
    _require(kept.sum())
    if (~kept).sum() >= MIN_MATCHES:
        _, rival = _homography(rays[~kept], frame_rays[~kept], MATCH_TOLERANCE_PX * pixel)
        if rival.sum() > RIVAL_BAY_SHARE * kept.sum():
            raise NoPoseError("the facade repeats, and the match could be a bay off")
    xy, guess = view.fine.xy[theirs[kept]], frame.fine.xy[ours[kept]]
    tracks = track(view.pyramid, frame.pyramid, xy, guess, local_warps(xy, guess))
    rays, frame_rays = rays[kept][tracks.index], frame.camera.rays(tracks.xy)
    seen = np.isfinite(frame_rays).all(1)
    return choose_motion(rays[seen], frame_rays[seen], TRACK_TOLERANCE_PX * pixel)


def choose_motion(rays: Array, frame_rays: Array, tolerance_rad: float) -> Transform:
    """The simplest of a turn, a homography and an essential matrix that explains the matches."""
    _require(len(rays))
    general, inliers = estimate_motion(rays, frame_rays, tolerance_rad)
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
    """Gauss-Newton on the Sampson errors with a Cauchy loss. The baseline's length is kept."""
    baseline = np.linalg.norm(start.translation)
    if not baseline:
        return start
    motion = Transform(start.rotation, start.translation / baseline)
    for _ in range(ITERATIONS):
        errors, jacobian = _linearise(rays, target_rays, motion)
        weighted = jacobian / (1 + (errors / scale_rad) ** 2)
        step = -np.linalg.solve(weighted @ jacobian.T + _gauge(motion), weighted @ errors)
        motion = motion.moved(step)
        motion = Transform(motion.rotation, motion.translation / np.linalg.norm(motion.translation))
        if np.abs(step).max() < 0.05 * scale_rad:
            break
    return Transform(motion.rotation, baseline * motion.translation)


def sampson_errors(rays: Array, target_rays: Array, motion: Transform) -> Array:
    """Each match's signed distance from the motion's epipolar geometry, in radians."""
    return _sampson(rays, target_rays, (skew(motion.translation) @ motion.rotation)[None])[0]


def _sampson(rays: Array, target_rays: Array, essentials: Array) -> Array:
    lines, back = essentials @ rays.T, essentials.swapaxes(1, 2) @ target_rays.T
    squares = np.square(lines[:, :2]).sum(1) + np.square(back[:, :2]).sum(1)
    return np.sum(lines * target_rays.T, 1) / np.sqrt(squares + 1e-30)


def _linearise(rays: Array, target_rays: Array, motion: Transform) -> tuple[Array, Array]:
    """The Sampson errors, and their 6 x n finite differences."""
    step, cross, rotation = 1e-7, skew(motion.translation), motion.rotation
    nudges = [skew(axis) @ rotation for axis in step * np.eye(3)]
    changes = np.array([np.zeros((3, 3)), *nudges, *(cross @ nudge for nudge in nudges)])
    errors = _sampson(rays, target_rays, cross @ rotation + changes)
    return errors[0], (errors[1:] - errors[0]) / step


def _gauge(motion: Transform) -> Array:
    """The information that holds the baseline's length."""
    along = np.append(motion.translation, np.zeros(3))
    return 1e3 * np.outer(along, along) + 1e-10 * np.eye(6)


def _require(count: int) -> None:
    if count < MIN_MATCHES:
        raise NoPoseError(f"only {count} features match the view, and {MIN_MATCHES} are needed")


def estimate_motion(rays: Array, frame_rays: Array, tolerance: float) -> tuple[Transform, Array]:
    """The five-point algorithm in RANSAC, and its inliers."""
    pixels = NOMINAL_FOCAL_PX * rays[:, :2], NOMINAL_FOCAL_PX * frame_rays[:, :2]
    essential, inliers = cv2.findEssentialMat(
        *pixels, _NOMINAL, cv2.USAC_DEFAULT, 0.999, NOMINAL_FOCAL_PX * tolerance
    )
    if essential is None:
        return Transform.identity(), np.zeros(len(rays), bool)
    *rotations, shift = cv2.decomposeEssentialMat(essential)
    motions = [Transform(turn, sign * shift.ravel()) for turn in rotations for sign in (1, -1)]
    best = max(motions, key=lambda m: epipolar_inliers(rays, frame_rays, m, 2 * tolerance).sum())
    return best, inliers.ravel().astype(bool)


def _homography(rays: Array, frame_rays: Array, tolerance: float) -> tuple[Array, Array]:
    pixels = NOMINAL_FOCAL_PX * rays[:, :2], NOMINAL_FOCAL_PX * frame_rays[:, :2]
    matrix, inliers = cv2.findHomography(
        *pixels, cv2.USAC_DEFAULT, NOMINAL_FOCAL_PX * tolerance, maxIters=300
    )
    if matrix is None:
        return np.eye(3), np.zeros(len(rays), bool)
    return np.linalg.solve(_NOMINAL, matrix @ _NOMINAL), inliers.ravel().astype(bool)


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
    errors, jacobian = _linearise(rays, frame_rays, motion)
    variances = (
        np.mean(errors**2) * np.linalg.inv(jacobian @ jacobian.T + _gauge(motion)).diagonal()
    )
    direction_deg, turn_deg = np.degrees(np.sqrt(np.abs(variances.reshape(2, 3).sum(1))))
    if direction_deg > MAX_DIRECTION_ERROR_DEG or turn_deg > MAX_TURN_ERROR_DEG:
        raise NoPoseError(
            f"the matches leave the direction open by {direction_deg:.0f}° "
            f"and the rotation by {turn_deg:.1f}°"
        )
