"""The record of a reconstruction that the database keeps, and the same in words."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby

import numpy as np

from buildrec_ros.database.survey import Survey
from buildrec_ros.mapping.reconstruction.links import NEIGHBOURHOOD, Link
from buildrec_ros.mapping.reconstruction.pipeline import Reconstruction
from buildrec_ros.mapping.reconstruction.visual.growth import MIN_SUPPORT
from buildrec_ros.mapping.reconstruction.visual.lens import UNKNOWN_FOCAL_ERROR
from buildrec_ros.mapping.reconstruction.visual.scene import Scene

MAX_FIXES = 2000
Fault = tuple[str, str]
"""A frame's name, and why it has no pose."""


def survey_of(name: str, result: Reconstruction, faults: Mapping[int, Fault], views: int) -> Survey:
    """`faults` has the frames that gave no shot, by their index."""
    scene, readings, placed = result.scene, result.readings, result.scene.placed
    frames = {
        shot.index: (shot.photo.name, result.unplaced.get(at, ""))
        for at, shot in enumerate(scene.shots)
    }
    ordered = [fault for _, fault in sorted({**frames, **faults}.items())]
    runs = [(reason, list(run)) for reason, run in groupby(ordered, lambda fault: fault[1])]
    located = placed[readings.located[placed]] if result.placement else placed[:0]
    located = located[:: 1 + len(located) // MAX_FIXES]
    fixes = np.c_[readings.antennas(scene, located)[:, :2], readings.positions[located, :2]]
    lenses = [lens for lens in dict.fromkeys(scene.lenses[s] for s in placed) if lens.is_estimated]
    return Survey(
        name,
        zlib.crc32(scene.shots[0].xy.tobytes()),
        len(ordered),
        len(placed),
        views,
        result.scale_by,
        float(scene.route[placed[-1]] - scene.route[placed[0]]),
        float(result.errors[placed, 0].max()),
        [] if result.scale_by == "odometry" else list(_scale_breaks(scene)),
        [(run[0][0], run[-1][0], len(run), reason) for reason, run in runs if reason],
        list(_meetings(scene, result.loops)),
        list(_meetings(scene, result.lookalikes)),
        fixes.round(3).tolist(),
        [
            (
                asdict(a.camera),
                None if a.nominal.focal_error == UNKNOWN_FOCAL_ERROR else a.nominal.fx,
            )
            for a in lenses
        ],
    )


def _meetings(scene: Scene, links: Sequence[Link]) -> Iterator[list[float]]:
    """One for each run of links."""
    last = -math.inf
    for link in sorted(links, key=lambda link: link.later):
        ends = [link.earlier, link.later]
        if np.isin(ends, scene.placed).all():
            if link.later - last > NEIGHBOURHOOD:
                yield scene.centres[ends, :2].ravel().round(3).tolist()
            last = link.later


def _scale_breaks(scene: Scene) -> Iterator[str]:
    """The first shot of each run that no points tie to those before."""
    ties = scene.ties()
    for piece in np.unique(scene.piece[scene.placed]):
        shots = np.flatnonzero(scene.piece == piece)
        tied = ties[shots] >= MIN_SUPPORT
        yield from (scene.shots[shot].photo.name for shot in shots[1:][tied[:-1] & ~tied[1:]])
