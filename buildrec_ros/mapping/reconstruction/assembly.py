"""Making one map in metres of the pieces of a route, and leaving out what has no place in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.errors import InputError
from buildrec_ros.mapping.reconstruction.astray import cuts_of
from buildrec_ros.mapping.reconstruction.drift import chain, pose_errors, remeasured
from buildrec_ros.mapping.reconstruction.graph import Edge, Route, Zooms, likely_routes, relax
from buildrec_ros.mapping.reconstruction.placing import (
    OUTLIER_ERRORS,
    Placement,
    level_at_start,
    place,
)
from buildrec_ros.mapping.reconstruction.readings import (
    ODOMETRY_ERROR,
    Readings,
    discord,
    odometry_motions,
)
from buildrec_ros.mapping.reconstruction.visual.adjustment import Motion, Position, adjust
from buildrec_ros.mapping.reconstruction.visual.scene import NONE, Scene

MIN_SOLID_FEATURES = 60
USUAL_DEPTH_M = 15.0  # sets the unit of a map with no scale
SCALE_ERRORS, FREE_SCALE = {"odometry": ODOMETRY_ERROR, "camera height": 0.05}, 10.0
MAX_SCALE_ERROR = 0.25
MAX_ADJUSTMENTS = 3


class Pieces:
    """`unplaced` has the reason for each shot that was dropped."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.unplaced = scene, dict[int, str]()

    def members(self) -> dict[int, Array]:
        piece, placed = self.scene.piece, self.scene.placed
        return {int(each): placed[piece[placed] == each] for each in np.unique(piece[placed])}

    def firsts(self) -> list[int]:
        return [int(shots[0]) for shots in self.members().values()]

    def largest(self) -> int:
        return int(np.bincount(self.scene.piece[self.scene.placed]).argmax())

    def drop(self, shots: Array, reason: str) -> None:
        scene = self.scene
        scene.point_of[scene.observations(shots)], scene.piece[shots] = NONE, NONE
        self.unplaced |= dict.fromkeys(shots.tolist(), reason)
        if not len(scene.placed):
            raise InputError(reason)

    def drop_flat(self) -> None:
        scene = self.scene
        for shots in sorted(self.members().values(), key=len):
            if len(shots) == 1:
                self.drop(shots, "too little in common with the frames before and after")
            elif scene.solid[scene.point_of[scene.observations(shots)]].sum() < MIN_SOLID_FEATURES:
                self.drop(shots, "the camera turns but does not move, so nothing has a depth")


class Assembly:
    """`scale_by` names what gave the scale."""

    def __init__(self, pieces: Pieces, readings: Readings) -> None:
        self._pieces, self._scene, self._readings = pieces, pieces.scene, readings
        self._links: list[Edge] = []  # the edges that are no step from a parent
        self._zooms, self.scale_by = Zooms.none(len(self._scene.shots)), ""
        self._placements: dict[int, Placement] = {}
        self._rescaled = 1.0  # by the positions, since the scale was given

    @property
    def placement(self) -> Placement | None:
        return self._placements.get(self._pieces.largest())

    def likely(self) -> list[Route]:
        return likely_routes(self._scene, self._edges(), self._zooms)

    def relax(self, links: Sequence[Edge]) -> None:
        relax(self._scene, [*self._edges(), *links], self._zooms)
        self._links, self._zooms = [*self._links, *links], self._zooms.settled()

    def scale(self, name: str, zooms: Zooms, links: Sequence[Edge] = ()) -> None:
        """The first source that has a scale gives it."""
        if not self.scale_by and np.isfinite(zooms.values).any():
            self._zooms, self.scale_by = zooms, name
            self.relax(links)

    def adjust_in_map(self) -> None:
        """One adjustment of the poses, the points and the lenses, with all the readings."""
        self._cut_astray()
        for _ in range(MAX_ADJUSTMENTS):
            self._put_in_map()
            scene, priors = self._scene, list(self._priors())
            fixed = [] if self._placements else self._pieces.firsts()
            adjust(scene, scene.placed, fixed, priors, cells=50, iterations=12, free_lenses=True)
            if not self._cut_astray():
                break
        self._put_in_map()

    def judge(self) -> Array:
        """Each shot's error in metres and radians. One whose scale is in doubt loses its pose."""
        scene, routes, readings = self._scene, self.likely(), self._readings
        if self._placements:
            self._drop_contradicted()
        else:
            readings = replace(readings, positions=np.full_like(readings.positions, np.nan))
        errors, largest = np.zeros((len(scene.shots), 2)), self._pieces.largest()
        if self.scale_by and not self._placements:
            doubt = np.std([route.zooms for route in routes], axis=0)
            doubtful = (doubt > MAX_SCALE_ERROR) & (scene.ties() > 0) & (scene.piece != NONE)
            if doubtful.any():
                reason = f"the scale is in doubt, as the {self.scale_by} gives none there"
                self._pieces.drop(np.flatnonzero(doubtful), reason)
        for piece, shots in self._pieces.members().items():
            errors[shots] = pose_errors(scene, shots, routes, readings)
            if piece != largest:
                own = self._placements[piece].errors(scene.centres[shots])
                errors[shots] = np.hypot(errors[shots], own)
            else:
                levers = np.linalg.norm(scene.centres[shots] - scene.centres[shots].mean(0), axis=1)
                errors[shots, 0] = np.hypot(errors[shots, 0], self._scale_error() * levers)
            errors[shots, 0] = np.maximum(errors[shots, 0], discord(scene, shots, readings))
        return errors

    def _scale_error(self) -> float:
        """That of the whole map, which no number of steps averages out."""
        return self.placement.scale_error if self.placement else SCALE_ERRORS.get(self.scale_by, 0)

    def _cut_astray(self) -> bool:
        """Where positions alone give the scale, part what the images joined against them."""
        scene, was_cut = self._scene, False
        unchecked = list(self._pieces.members().values()) if self.scale_by == "positions" else []
        while unchecked:
            shots = unchecked.pop()
            if cuts := cuts_of(scene, shots, self._readings):
                parts = np.split(shots, np.searchsorted(shots, cuts))
                for part in parts[1:]:
                    scene.cut(part)
                unchecked, was_cut = unchecked + parts, True
        if was_cut:
            self._links = [e for e in self._links if scene.piece[e.earlier] == scene.piece[e.later]]
            self._pieces.drop_flat()
        return was_cut

    def _drop_contradicted(self) -> None:
        """A robot that is carried with its lens covered shows it only by its positions."""
        scene, readings, placed = self._scene, self._readings, self._scene.placed
        roots = np.arange(len(scene.shots))
        for shot in np.flatnonzero(scene.parent != NONE):
            roots[shot] = roots[scene.parent[shot]]
        off = readings.misses(scene, placed) > OUTLIER_ERRORS * readings.errors_m[placed, 0] + 1
        for root in np.unique(roots[placed]):
            own = roots[placed] == root
            if off[own].sum() > max(0.8 * readings.located[placed[own]].sum(), 2):
                self._pieces.drop(placed[own], "its positions contradict the rest of the route")

    def _edges(self) -> list[Edge]:
        return [*chain(self._scene), *remeasured(self._scene, self._links)]

    def _put_in_map(self) -> None:
        """Move each piece to its positions, or else keep the largest."""
        scene, readings, pieces = self._scene, self._readings, self._pieces.members()
        prior = -np.log(self._rescaled), SCALE_ERRORS.get(self.scale_by, FREE_SCALE)
        largest = self._pieces.largest()
        found = {piece: place(scene, shots, readings, prior) for piece, shots in pieces.items()}
        if self.scale_by == "positions":  # without which no piece is of much use
            largest = max(pieces, key=lambda piece: (bool(found[piece]), len(pieces[piece])))
        self._placements = {p: each for p, each in found.items() if each and found[largest]}
        moves = {piece: each.map_from_piece for piece, each in self._placements.items()}
        if not moves:
            if self.scale_by == "positions" or np.isnan(self._zooms.values[pieces[largest]]).all():
                self.scale_by, self._zooms = "", Zooms.none(len(scene.shots))
            depths = scene.depths()[pieces[largest]]
            usual = USUAL_DEPTH_M / float(np.median(depths[depths > 0])) if depths.any() else 1.0
            scale = 1.0 if self.scale_by else usual
            moves[largest] = level_at_start(scene, pieces[largest], readings, scale)
        for piece, shots in pieces.items():
            if piece in moves:
                scene.move(shots, moves[piece])
            else:
                self._pieces.drop(shots, "cut off by a break, and nothing tells where it lies")
        self._rescaled *= moves[largest].scale

    def _priors(self) -> Iterator[Motion | Position]:
        scene, readings = self._scene, self._readings
        if self.scale_by == "odometry":
            yield from odometry_motions(scene, readings, self._rescaled)
        for edge in self._edges():
            error_m = float(np.linalg.norm(edge.step.translation)) * edge.error
            if edge.metric:
                yield Motion(edge.earlier, edge.later, edge.step, edge.error_rad, error_m)
            elif self.scale_by == "camera height" and scene.parent[edge.later] == edge.earlier:
                yield Motion(edge.earlier, edge.later, edge.step, error_m=3 * error_m + 0.02)
        if self._placements:
            shots, errors = scene.placed[readings.located[scene.placed]], readings.weighed_errors_m
            centres = readings.positions[shots] - scene.rotations[shots] @ readings.antenna
            yield from map(Position, shots.tolist(), centres, errors[shots])
