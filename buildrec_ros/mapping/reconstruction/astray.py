"""Finding where the images have led a route away from its positions, as clouds and buses do."""

import numpy as np
from scipy.ndimage import find_objects, label, median_filter
from scipy.spatial.transform import Rotation

from buildrec_ros.arrays import Array
from buildrec_ros.mapping.reconstruction.ground import up_of
from buildrec_ros.mapping.reconstruction.placing import DRIFT, UP, first_guess, levelling
from buildrec_ros.mapping.reconstruction.readings import USUAL_MISS_ERRORS, Readings
from buildrec_ros.mapping.reconstruction.visual.scene import Scene

MIN_POSITIONS, MIN_LOCATED_SHARE = 3, 0.5
ASTRAY_ERRORS, NO_DRIFT_ERRORS = 3.0, 6.0  # no receiver drifts smoothly by the latter
ODD_STEP_RATIO, ODD_STEP_SCATTERS = 3.0, 5.0
USUAL_OF_STEPS = 7


def cuts_of(scene: Scene, shots: Array, readings: Readings) -> list[int]:
    """The shots of a piece at which new pieces should begin, for one of its contradictions.

    The images are blamed sooner if their own steps are erratic, and never if the positions jump.
    """
    located = shots[readings.located[shots]]
    is_new_fix = _lengths(np.diff(readings.positions[located], axis=0, prepend=np.inf)) > 0
    located = located[is_new_fix]
    if len(located) < MIN_POSITIONS or readings.located.mean() < MIN_LOCATED_SHARE:
        return []
    model = levelling(up_of(scene, shots, readings)[0]).apply(readings.antennas(scene, located))
    model, target = model - np.median(model, 0), readings.positions[located]
    errors_m, jumps_m = readings.errors_m[located, 0], _jumps_m(readings)[located]
    tolerance_m = np.hypot(errors_m, DRIFT * _lengths(target - np.median(target, 0)).max())
    yaw, zoom, shift = first_guess(model, target, tolerance_m)
    fitted = np.exp(zoom) * Rotation.from_rotvec(yaw * UP).apply(model) + shift
    ours, theirs = (_lengths(np.diff(each, axis=0)) for each in (fitted, target))
    is_erratic = np.r_[False, _differ(ours, np.median(ours))]

    misses_m = _lengths(fitted - target)
    for (run,) in find_objects(label(misses_m > USUAL_MISS_ERRORS * tolerance_m)[0]):
        steps = slice(run.start, run.stop + 1)
        limit = ASTRAY_ERRORS if is_erratic[steps].any() else NO_DRIFT_ERRORS
        is_far = np.any(misses_m[run] > limit * tolerance_m[run])
        if is_far and jumps_m[steps].max() < misses_m[run].max() / 3:
            return [int(located[at]) for at in (run.start, run.stop) if 0 < at < len(located)]

    # A receiver's error changes slowly, so its steps may be far better than its positions.
    gaps_m = np.abs(ours - theirs)
    is_odd = gaps_m > np.maximum(ODD_STEP_SCATTERS * np.median(gaps_m), errors_m[1:])
    is_odd &= _differ(ours, theirs) & is_erratic[1:] & (jumps_m[1:] < gaps_m / 3)
    return list(located[1:][is_odd].tolist())


def _differ(ours: Array, theirs: Array) -> Array:
    return np.maximum(ours, theirs) > ODD_STEP_RATIO * np.minimum(ours, theirs)


def _jumps_m(readings: Readings) -> Array:
    """How far the step to each position exceeds twice the usual. That is the receiver's fault."""
    located, jumps_m = np.flatnonzero(readings.located), np.zeros(len(readings.located))
    steps_m = _lengths(np.diff(readings.positions[located], axis=0))
    jumps_m[located[1:]] = steps_m - 2 * median_filter(steps_m, USUAL_OF_STEPS, mode="mirror")
    return jumps_m


def _lengths(offsets: Array) -> Array:
    return np.asarray(np.hypot(*offsets[:, :2].T))
