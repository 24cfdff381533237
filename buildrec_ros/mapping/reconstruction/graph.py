"""The route as a graph of similarities: to spread a correction along it, and to tell its drift."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.reconstruction.visual.scene import Scene

UNKNOWN_ZOOM = 1.0  # the error of a scale that was guessed
SAMPLES = 24


@dataclass(frozen=True)
class Edge:
    """`step` is `earlier_from_later`, in the later shot's units unless it is `metric`.

    `zoom` is the logarithm of that unit over the earlier shot's. `error` is a share of the step.
    """

    earlier: int
    later: int
    step: Transform
    error_rad: float
    error: float
    zoom_error: float
    zoom: float = 0.0
    metric: bool = False


@dataclass(frozen=True)
class Zooms:
    """For each shot, the logarithm of metres over its units, and the error. NaN if not measured."""

    values: Array
    errors: Array

    @classmethod
    def none(cls, count: int) -> Zooms:
        return cls(np.full(count, np.nan), np.full(count, np.nan))

    def settled(self) -> Zooms:
        """The same measurements, once the route has taken them in."""
        return Zooms(0 * self.values, self.errors)


@dataclass(frozen=True)
class Route:
    rotations: Array
    centres: Array
    zooms: Array


def relax(scene: Scene, edges: Sequence[Edge], zooms: Zooms) -> None:
    """Move the shots to where the edges and the zooms put them. Joined pieces become one."""
    graph, placed = _Graph(scene, edges, zooms), scene.placed
    route = graph.solve()
    scene.rotations, scene.centres = route.rotations, route.centres
    scene.piece[placed] = graph.root_of[placed]
    scene.triangulate(scene.observations(placed))


def likely_routes(scene: Scene, edges: Sequence[Edge], zooms: Zooms) -> list[Route]:
    """What the route might be instead, given the errors of its edges and zooms."""
    graph, random = _Graph(scene, edges, zooms), np.random.default_rng(0)
    return [graph.solve(random) for _ in range(SAMPLES)]


class _Graph:
    """Turns, zooms and centres are solved in that order, each by linear least squares."""

    def __init__(self, scene: Scene, edges: Sequence[Edge], zooms: Zooms) -> None:
        self._scene, self._zooms, count = scene, zooms, len(scene.shots)
        self._earlier, self._later = np.array([(e.earlier, e.later) for e in edges]).T
        self._turns = Rotation.from_matrix([e.step.rotation for e in edges])
        self._shifts = np.array([e.step.translation for e in edges])
        self._errors = np.array([(e.error_rad, e.error, e.zoom_error) for e in edges]).T
        self._zoom, self._metric = np.array([(e.zoom, e.metric) for e in edges]).T
        shots = sparse.identity(count, format="csr")
        self._differences = shots[self._later] - shots[self._earlier]
        pieces = connected_components(self._differences.T @ self._differences)[1]
        self.root_of = np.unique(pieces, return_index=True)[1][pieces]
        self._roots = (self.root_of == np.arange(count)).astype(float)
        self._fit_turns = self._fitter(self._errors[0], self._roots)

    def solve(self, random: np.random.Generator | None = None) -> Route:
        def noise(errors: Array, columns: int) -> Array:
            return errors[:, None] * (random.normal(size=(len(errors), columns)) if random else 0)

        earlier, later, (error_rad, error, zoom_error) = self._earlier, self._later, self._errors
        turns = self._turns * Rotation.from_rotvec(noise(error_rad, 3) * np.ones(3))
        rotations = Rotation.from_matrix(self._scene.rotations)
        for _ in range(20):
            misses = (rotations[earlier] * turns * rotations[later].inv()).as_rotvec()
            change = self._fit_turns(misses, 0 * self._scene.centres)
            rotations = Rotation.from_rotvec(change) * rotations
            if np.abs(change).max() < 1e-4:
                break

        steps = self._zoom[:, None] + noise(zoom_error, 1)
        measured = np.nan_to_num(self._zooms.values[:, None] + noise(self._zooms.errors, 1))
        weights = trust = np.nan_to_num(self._zooms.errors**-2.0)
        unmeasured = self._roots * (np.bincount(self.root_of, trust, len(trust)) == 0)
        for _ in range(1 if random else 10):  # reweighted, as wheels slip and a kerb is no ground
            zooms = self._fitter(zoom_error, weights + unmeasured)(steps, measured)
            weights = trust / (1 + trust * (zooms - measured)[:, 0] ** 2 / 4)

        shifts = self._shifts * np.exp(zooms[later] * (1 - self._metric[:, None]))
        lengths = np.linalg.norm(shifts, axis=1)
        error = error * (lengths + 0.1 * np.median(lengths)) + 1e-6
        shifts = rotations[earlier].apply(shifts) + noise(error, 3)
        centres = self._fitter(error, self._roots)(shifts, self._scene.centres)
        return Route(rotations.as_matrix(), centres, zooms[:, 0])

    def _fitter(self, errors: Array, weights: Array) -> Callable[[Array, Array], Array]:
        """Finds the shots' values that best give the edges' differences and weighted values."""
        weighted = self._differences.T @ sparse.diags(errors**-2.0)
        solve = splu((weighted @ self._differences + sparse.diags(weights)).tocsc()).solve
        return lambda differences, values: solve(weighted @ differences + weights[:, None] * values)
