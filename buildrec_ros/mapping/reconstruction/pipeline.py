"""The whole reconstruction, from shots and readings to poses with their errors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.errors import InputError
from buildrec_ros.mapping.reconstruction.assembly import Assembly, Pieces
from buildrec_ros.mapping.reconstruction.ground import ground_zooms
from buildrec_ros.mapping.reconstruction.links import Link, merge_tracks
from buildrec_ros.mapping.reconstruction.loops import LoopFinder
from buildrec_ros.mapping.reconstruction.placing import Placement
from buildrec_ros.mapping.reconstruction.readings import (
    Readings,
    bridges,
    odometry_zooms,
    position_zooms,
)
from buildrec_ros.mapping.reconstruction.visual.adjustment import adjust
from buildrec_ros.mapping.reconstruction.visual.growth import grow
from buildrec_ros.mapping.reconstruction.visual.lens import lenses_of
from buildrec_ros.mapping.reconstruction.visual.pairs import Matcher, Pair
from buildrec_ros.mapping.reconstruction.visual.scene import Scene
from buildrec_ros.mapping.reconstruction.visual.shots import Shot

MAX_FOCAL_CHANGE, SETTLED_FOCAL_CHANGE, LENS_ROUNDS = 0.05, 0.01, 4
MAX_CALIBRATION_ERROR = 0.07

Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


@dataclass(frozen=True)
class Reconstruction:
    """The `scene`'s placed shots have the poses, and `unplaced` says why the others are not.

    `errors` has each shot's metres and radians. `scale_by` is "" for a map with no scale.
    `placement` is that of the largest piece, if the map is in the frame of the positions.
    """

    scene: Scene
    readings: Readings
    errors: Array
    unplaced: dict[int, str]
    scale_by: str
    placement: Placement | None
    loops: Sequence[Link]
    lookalikes: Sequence[Link]

    def with_placement_errors(self) -> "Reconstruction":
        """For a frame that is someone else's, and has its own error."""
        assert self.placement
        return replace(
            self, errors=np.hypot(self.errors, self.placement.errors(self.scene.centres))
        )


def reconstruct(
    shots: Sequence[Shot], read: Callable[[Scene], Readings], progress: Progress
) -> Reconstruction:
    """`read` is called once the shots' lenses are known."""
    # The images alone give pieces of route, each with a frame and a unit of its own.
    matcher = Matcher(shots)
    # Unless a lens must be guessed from them first, shots are placed while later ones are matched.
    early, pairs, again = tee(progress(matcher.with_predecessors(), "matching", len(shots)), 3)
    pieces = _grown(Scene(shots, lenses_of(shots, early)), pairs, progress)
    if any(abs(lens.terms[0] - 1) > MAX_FOCAL_CHANGE for lens in pieces.scene.lenses):
        anew = {lens: lens.anew() for lens in dict.fromkeys(pieces.scene.lenses)}
        pieces = _grown(Scene(shots, [anew[each] for each in pieces.scene.lenses]), again, progress)

    # The readings and the loops make one map of them.
    scene = pieces.scene
    readings = read(scene)
    route = Assembly(pieces, readings)

    stages = iter(progress(range(3), "adjusting", 3))
    next(stages)
    route.scale("odometry", odometry_zooms(scene, readings), bridges(scene, readings))
    route.scale("positions", position_zooms(scene, readings))
    loops, lookalikes = LoopFinder(scene, matcher, route.likely(), readings).find()
    if loops:
        route.relax([link.edge(scene) for link in loops])
        merge_tracks(scene, loops)
    next(stages)
    if readings.camera_height_m:
        route.scale("camera height", ground_zooms(scene, readings))
    route.adjust_in_map()
    _check_calibrations(scene, route)
    next(stages)
    errors = route.judge()
    next(stages, None)
    return Reconstruction(
        scene, readings, errors, pieces.unplaced, route.scale_by, route.placement, loops, lookalikes
    )


def _grown(scene: Scene, pairs: Iterable[Sequence[Pair]], progress: Progress) -> Pieces:
    """The pieces, adjusted until the lenses that are estimated have settled."""
    grow(scene, progress(pairs, "placing", len(scene.shots)))
    pieces = Pieces(scene)
    pieces.drop_flat()
    estimated = [lens for lens in dict.fromkeys(scene.lenses) if lens.is_estimated]
    for _ in progress(range(LENS_ROUNDS * bool(estimated)), "estimating the lens", LENS_ROUNDS):
        before = np.array([lens.terms[0] for lens in estimated])
        adjust(scene, scene.placed, pieces.firsts(), cells=25, iterations=15, free_lenses=True)
        if np.abs([lens.terms[0] for lens in estimated] - before).max() < SETTLED_FOCAL_CHANGE:
            break
    pieces.drop_flat()
    return pieces


def _check_calibrations(scene: Scene, route: Assembly) -> None:
    """A wrong focal length bends the route. Let a doubtful one go, and see where it settles."""
    for lens in dict.fromkeys(scene.lenses):
        if lens.is_strained:
            lens.is_doubted = True
            route.adjust_in_map()
            route.adjust_in_map()
            if abs(lens.terms[0] - 1) > MAX_CALIBRATION_ERROR:
                raise InputError(
                    "the calibration does not fit the images, which ask for a focal length of "
                    f"{lens.nominal.fx * lens.terms[0]:.0f} pixels and not {lens.nominal.fx:.0f}: "
                    "calibrate the camera again, or give --calibration"
                )
