"""Checking a calibration against the scene, by self-calibration.

A wrong focal length passes for a step forward among the points at one depth. Freeing the lens, and
aligning the patches anew, wins over the points at other depths too. A change of the lens is one of
log fx, log fy and k1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.absolute import p3p_ransac, refine, reprojection_errors
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.errors import CalibrationError, NoPoseError
from buildrec_ros.geometry.solution import LENS_DRIFT_PX, MAX_EXCUSE_PX
from buildrec_ros.localization.mapped_view import MappedView
from buildrec_ros.localization.patch_fit import (
    MATCH_TOLERANCE_PX,
    MIN_TRACKS,
    ROUGH_FIT,
    SURE_SHARE,
    PatchFit,
    fit_patches,
)
from buildrec_ros.localization.query import Query

MAX_CHANGE = 0.03  # of the image's scale, like the next three
LINEAR_CHANGE = 0.008
MIN_CHANGE = 0.004
MAX_STEP = 0.15
MAX_SHIFT = 0.03  # of the distance to the points
STARTS = np.array(
    [(scale, scale, 0) for scale in (-0.24, -0.16, -0.08, -0.04, 0.04, 0.08, 0.16, 0.24)]
    + [each for scale in (-0.08, 0.08) for each in ((scale, 0, 0), (0, scale, 0))]
)
GAIN = 1.15
ROUNDS = 5
STEPS = 3
NOISE_SIGMAS = 5.0
CLEAR_SIGMAS = 2.0


@dataclass(frozen=True)
class Estimate:
    """A fit whose lens was checked, and what doubts about the lens add to its covariance."""

    fit: PatchFit
    lens_covariance: Array


def check_lens(
    frame: Query, views: Sequence[MappedView], fit: PatchFit, rays: Array, points: Array
) -> Estimate:
    """Raises if the scene asks for quite another lens. `rays` and `points` are rough matches."""
    camera, solution = frame.camera, fit.solution
    shift, change = solution.lens_step[:6], solution.lens_step[6:]
    of_map = max(view.camera.focal_error for view in views)
    stated = np.hypot(camera.focal_error, of_map)
    other = None
    if fit.share < SURE_SHARE or not fit.fits_to_noise:
        other = _other_lens(frame, views, fit, rays, points)
    if other or _extent(change, camera) > LINEAR_CHANGE or not fit.is_ample:
        free, change = _self_calibrate(frame, views, *(other or (fit, np.zeros(3))))
        solution, shift = free.solution, fit.pose.difference_to(free.pose)
        bend_px = np.clip(fit.map_drift_rad * fit.focal_px, LENS_DRIFT_PX, MAX_EXCUSE_PX)
        sigmas = solution.lens_sigmas(change, bend_px / fit.focal_px)
        is_clear = sigmas > CLEAR_SIGMAS or bool(other)
        is_better = (
            is_clear and (free.is_ample or free.share > SURE_SHARE) and free.tracks >= fit.tracks
        )
        if is_clear and _extent(change, camera) > MAX_CHANGE + 3 * stated:
            complaint = CalibrationError(_complaint(frame.given_camera, change))
            raise complaint if is_better else NoPoseError(ROUGH_FIT)
        if is_better and camera.focal_error:  # the scene knows better than a guess
            left = np.hypot(of_map, _extent(change, camera) / sigmas) * solution.by_focal
            return Estimate(free, np.outer(left, left))
    shifts = [stated * fit.solution.by_focal] if stated else []
    if _extent(change, camera) > MIN_CHANGE and solution.lens_sigmas(change, 0) > NOISE_SIGMAS:
        if not stated and np.linalg.norm(shift[:3]) > MAX_SHIFT * solution.range:
            raise NoPoseError(ROUGH_FIT)
        shifts.append(shift)
    return Estimate(fit, sum((np.outer(each, each) for each in shifts), np.zeros((6, 6))))


def _other_lens(
    frame: Query, views: Sequence[MappedView], fit: PatchFit, rays: Array, points: Array
) -> tuple[PatchFit, Array] | None:
    """A fit and its change, if one of the `STARTS` explains more matches and more patches."""
    tolerance = MATCH_TOLERANCE_PX / fit.focal_px
    needed = max(int(GAIN * np.sum(reprojection_errors(rays, points, fit.pose) < tolerance)), 8)
    best = None
    for change in STARTS:
        changed = rays * np.exp([-change[0], -change[1], 0])
        if pose := p3p_ransac(changed, points, tolerance, needed):
            count = int(np.sum(reprojection_errors(changed, points, pose) < tolerance))
            if count > needed:
                needed, best = count, (pose, change)
    found = best and fit_patches(frame.seen_by(_changed(frame.camera, best[1])), views, best[0])
    if not (best and found):
        return None
    free = _self_calibrate(frame, views, found, best[1])
    return free if free[0].share > GAIN * fit.share else None


def _self_calibrate(
    frame: Query, views: Sequence[MappedView], fit: PatchFit, change: Array
) -> tuple[PatchFit, Array]:
    """The fit with a free lens, and the change that it takes, from a start at these."""
    for _ in range(ROUNDS):
        seen, solution, further = fit.seen, fit.solution, change
        pixels = _changed(frame.camera, change).project(seen.rays)
        for _ in range(STEPS):
            excess = _extent(solution.lens_step[6:], frame.camera) / MAX_STEP
            step = solution.lens_step / max(excess, 1)
            pose, further = solution.map_from_camera.moved(step[:6]), further + step[6:]
            camera = _changed(frame.camera, further)
            rays = camera.rays(pixels)
            if (usable := np.isfinite(rays[:, 0])).sum() < MIN_TRACKS:
                return fit, change
            solution = refine(replace(seen, rays=rays).only(usable), pose)
        if _extent(further - change, camera) < LINEAR_CHANGE:  # the patches would not move
            return replace(fit, solution=solution), further
        if not (found := fit_patches(frame.seen_by(camera), views, solution.map_from_camera)):
            break
        fit, change, is_worse = found, further, found.share < fit.share
        if is_worse:
            break
    return fit, change


def _changed(camera: Camera, change: Array) -> Camera:
    k1, *others = camera.distortion if any(camera.distortion) else (0.0, 0.0, 0.0, 0.0)
    if camera.model == "rational_polynomial":
        others += [0.0] * (7 - len(others))
    fx, fy = np.exp(change[:2]) * (camera.fx, camera.fy)
    return replace(camera, fx=fx, fy=fy, distortion=(k1 + change[2], *others))


def _extent(change: Array, camera: Camera) -> float:
    """The largest change of the image's scale, from its centre to most of the way to a corner."""
    corner = (camera.width / 2 / camera.fx) ** 2 + (camera.height / 2 / camera.fy) ** 2
    x, y, k1 = change.tolist()
    return float(
        max(abs(scale + k1 * share * min(corner, 1)) for scale in (x, y) for share in (0, 0.5))
    )


def _complaint(given: Camera, change: Array) -> str:
    asked = _changed(given, change)
    reason = (
        "the calibration does not fit the frame, or the map's was wrong: the scene asks for a "
        f"focal length of {asked.fx:.0f} x {asked.fy:.0f} px, not {given.fx:.0f} x {given.fy:.0f}"
    )
    if _extent(change * (0, 0, 1), given) > MAX_CHANGE / 2:
        k1 = asked.distortion[0]
        reason += f", and for a k1 of {k1:.2f}, not {k1 - change[2]:.2f}"
    return reason
