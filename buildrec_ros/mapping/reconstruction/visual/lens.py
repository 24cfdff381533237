"""The lenses of the shots, of which those with no calibration are estimated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.relative import refine_motion, sampson_errors
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.reconstruction.visual.pairs import Pair
from buildrec_ros.mapping.reconstruction.visual.shots import Shot
from buildrec_ros.mapping.reconstruction.visual.solvers import relative_pose

USUAL_FOCAL = 0.75  # of the longer side, as in a phone
UNKNOWN_FOCAL_ERROR = 0.3
CENTRE_ERROR, DISTORTION_ERROR = 0.01, 0.1
CALIBRATION_ERRORS = np.array([0.002, 0.001, 0.001, 0.002])
MAX_STRAIN = 8.0
ESTIMATED_FOCAL_ERROR = 0.02
TRIED_PAIRS, TRIED_MATCHES = 12, 150
TRIED_ZOOMS, PANNING_ZOOMS = 1.12 ** np.arange(-8, 11), 1.05 ** np.arange(-15, 15)
TOLERANCE = 0.002  # of the longer side


@dataclass(eq=False)
class Lens:
    """`terms` correct the rays of the `nominal` camera: COLMAP's SIMPLE_RADIAL f, cx, cy and k."""

    nominal: Camera
    terms: Array = field(default_factory=lambda: np.array([1.0, 0, 0, 0]))
    is_doubted: bool = False

    @property
    def is_estimated(self) -> bool:
        return self.nominal.focal_error > 0

    @property
    def is_strained(self) -> bool:
        """Whether the images pull a calibration far further than a good one gives way."""
        changes = np.abs(self.terms - (1, 0, 0, 0))
        return not self.is_estimated and bool(np.any(changes > MAX_STRAIN * CALIBRATION_ERRORS))

    def anew(self) -> "Lens":
        """One that starts from the focal length found, if nothing stated any."""
        if self.nominal.focal_error != UNKNOWN_FOCAL_ERROR:
            return Lens(self.nominal)
        return Lens(replace(self.nominal, fx=self.camera.fx, fy=self.camera.fy))

    @property
    def term_errors(self) -> Array:
        if not (self.is_estimated or self.is_doubted):
            return CALIBRATION_ERRORS
        focal_error = self.nominal.focal_error or UNKNOWN_FOCAL_ERROR
        return np.array([focal_error, CENTRE_ERROR, CENTRE_ERROR, DISTORTION_ERROR])

    @property
    def camera(self) -> Camera:
        if not self.is_estimated:
            return self.nominal
        given, (zoom, right, down, k1) = self.nominal, self.terms.tolist()
        return replace(
            given,
            fx=given.fx * zoom,
            fy=given.fy * zoom,
            cx=given.cx + given.fx * right,
            cy=given.cy + given.fy * down,
            distortion=(k1, 0.0, 0.0, 0.0, 0.0),
            focal_error=ESTIMATED_FOCAL_ERROR,
        )


def lenses_of(shots: Sequence[Shot], pairs: Iterable[Sequence[Pair]]) -> list[Lens]:
    """Each shot's lens. Shots of one calibration, or of one size and with none, share theirs."""
    cameras = [shot.photo.camera or _usual(*shot.size) for shot in shots]
    lenses = {camera: Lens(camera) for camera in cameras}
    unknown = [camera for camera in lenses if camera.focal_error == UNKNOWN_FOCAL_ERROR]
    every = [pair for each in pairs for pair in each] if unknown else []
    for camera in unknown:
        own = [pair for pair in every if cameras[pair.later] == camera == cameras[pair.earlier]]
        focal = camera.fx * _best_zoom(camera, shots, own)
        lenses[camera].nominal = replace(camera, fx=focal, fy=focal)
    return [lenses[camera] for camera in cameras]


def _usual(width: int, height: int) -> Camera:
    focal, centre = USUAL_FOCAL * max(width, height), ((width - 1) / 2, (height - 1) / 2)
    return Camera(width, height, focal, focal, *centre, focal_error=UNKNOWN_FOCAL_ERROR)


def _best_zoom(camera: Camera, shots: Sequence[Shot], pairs: Sequence[Pair]) -> float:
    """The focal length under which essential matrices fit best. Only turns tell it."""

    def matched(pair: Pair) -> Array:
        some = np.linspace(0, len(pair.ours) - 1, min(TRIED_MATCHES, len(pair.ours))).astype(int)
        ends = shots[pair.later].xy[pair.ours[some]], shots[pair.earlier].xy[pair.theirs[some]]
        return np.stack([camera.rays(xy) for xy in ends])

    limit = TOLERANCE * max(camera.size) / camera.fx
    every = [matched(pair) for pair in pairs if len(pair.ours) >= TRIED_MATCHES / 2]
    every.sort(key=lambda rays: -np.linalg.norm(np.median(rays[0] - rays[1], axis=0)))
    tried = every[: 2 * TRIED_PAIRS : 2]
    misses = [max((z * _pan_miss(r / (z, z, 1)) for r in tried), default=1) for z in PANNING_ZOOMS]
    if min(misses) < limit:  # under another focal length, it would pass for a step before a wall
        return float(PANNING_ZOOMS[np.argmin(misses)])
    costs = (np.log(TRIED_ZOOMS) / UNKNOWN_FOCAL_ERROR) ** 2
    for rays in tried:
        if start := relative_pose(rays[0], rays[1], limit, 100):
            costs += [_misfit(rays / (z, z, 1), start, z, limit / z) for z in TRIED_ZOOMS]
    return float(TRIED_ZOOMS[gaussian_filter1d(costs, 1, mode="nearest").argmin()])


def _pan_miss(rays: Array) -> float:
    """How far a turn on the spot misses the matches."""
    ours, theirs = rays / np.linalg.norm(rays, axis=2, keepdims=True)
    misses = Rotation.align_vectors(theirs, ours)[0].apply(ours) - theirs
    return float(np.median(np.linalg.norm(misses, axis=1)))


def _misfit(rays: Array, start: Transform, zoom: float, limit: float) -> float:
    """The truncated squares of the best motion's epipolar errors, in units of `limit`."""
    turn, shift = start.rotation_vector / (zoom, zoom, 1), start.translation * (1, 1, zoom)
    motion = Transform.from_rotation_vector(turn, shift)
    for scale in (4 * limit, limit / 2):
        motion = refine_motion(rays[0], rays[1], motion, scale)
    return float(np.minimum((sampson_errors(rays[0], rays[1], motion) / limit) ** 2, 1).sum())
