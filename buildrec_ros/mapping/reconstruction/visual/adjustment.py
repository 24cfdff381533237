"""Bundle adjustment by Ceres, with COLMAP's residuals, on a few well-spread tracks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyceres
import pycolmap
from pycolmap import cost_functions
from scipy.spatial.transform import Rotation

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.reconstruction.visual.scene import Scene

IMAGE_LOSS_NOISES, PRIOR_LOSS_SIGMAS = 1.0, 3.0
LOOSE = 1e4  # a standard deviation that leaves its quantity free

pyceres.logging.minloglevel = 2  # it warns of every step that it has to try again


@dataclass(frozen=True)
class Motion:
    """What is known of `earlier_from_later`, with the errors of its turn and its shift."""

    earlier: int
    later: int
    earlier_from_later: Transform
    error_rad: float = LOOSE
    error_m: float = LOOSE

    @property
    def shots(self) -> tuple[int, ...]:
        return self.earlier, self.later

    def cost(self, scene: Scene, origin: Array) -> pyceres.CostFunction:
        before, after = scene.rotations[[self.earlier, self.later]]
        step = self.earlier_from_later
        covariance = np.diag(np.repeat([self.error_rad, self.error_m], 3) ** 2)
        between_rigs = _rigid(before @ step.rotation @ after.T, before @ step.translation)
        return cost_functions.RelativePosePriorCost(covariance, between_rigs)


@dataclass(frozen=True)
class Position:
    """Where a shot was, with the errors along the map's axes."""

    shot: int
    centre: Array
    errors_m: Array

    @property
    def shots(self) -> tuple[int, ...]:
        return (self.shot,)

    def cost(self, scene: Scene, origin: Array) -> pyceres.CostFunction:
        covariance = np.diag(self.errors_m**2)
        return cost_functions.AbsolutePosePositionPriorCost(covariance, self.centre - origin)


def adjust(
    scene: Scene,
    shots: Array,
    fixed: Array | Sequence[int],
    priors: Sequence[Motion | Position] = (),
    cells: int = 120,
    iterations: int = 25,
    free_lenses: bool = False,
) -> None:
    """Move the `shots` but for the `fixed` ones, taking a track from each of an image's `cells`."""
    seen = scene.observations(shots)
    features = _spread(scene, seen, cells)
    if not len(features):
        return
    ids, point_of = np.unique(scene.point_of[features], return_inverse=True)
    origin = scene.centres[shots].mean(0)
    points = list(scene.points[ids] - origin)
    # pyceres has no manifold for COLMAP's poses. So each camera sits, turned as it is, in a rig
    # whose turn stays small, and needs only the x, y and z of its quaternion.
    poses = np.c_[np.tile([0.0, 0, 0, 1], (len(shots), 1)), origin - scene.centres[shots]]
    pose_of = dict(zip(shots.tolist(), poses, strict=True))
    camera_from_rig = {shot: _rigid(scene.rotations[shot].T, np.zeros(3)) for shot in pose_of}

    problem, loss = pyceres.Problem(), pyceres.CauchyLoss(IMAGE_LOSS_NOISES)
    covariances = scene.noise[features, None, None] ** 2 * np.eye(2)
    shot_of, model = scene.shot_of[features].tolist(), pycolmap.CameraModelId.SIMPLE_RADIAL
    for shot, point, xy, covariance in zip(
        shot_of, point_of.tolist(), scene.seen[features], covariances, strict=True
    ):
        cost = cost_functions.RigReprojErrorCost(model, covariance, xy, camera_from_rig[shot])
        blocks = [points[point], pose_of[shot], scene.lenses[shot].terms]
        problem.add_residual_block(cost, loss, blocks)
    prior_loss = pyceres.CauchyLoss(PRIOR_LOSS_SIGMAS)
    for prior in priors:
        blocks = [pose_of[shot] for shot in prior.shots]
        problem.add_residual_block(prior.cost(scene, origin), prior_loss, blocks)
    for lens in dict.fromkeys(scene.lenses[shot] for shot in shot_of):
        if free_lenses:
            prior = pyceres.factors.NormalPrior([1.0, 0, 0, 0], np.diag(lens.term_errors**2))
            problem.add_residual_block(prior, None, [lens.terms])
        else:
            problem.set_parameter_block_constant(lens.terms)
    manifold = pyceres.SubsetManifold(7, [3])
    for pose in pose_of.values():
        problem.add_parameter_block(pose, len(pose), manifold)
    for shot in fixed:
        problem.set_parameter_block_constant(pose_of[shot])
    _solve(problem, iterations)

    turns = Rotation.from_quat(poses[:, :4]).inv()
    scene.rotations[shots] = turns.as_matrix() @ scene.rotations[shots]
    scene.centres[shots] = origin - turns.apply(poses[:, 4:])
    if free_lenses:
        scene.follow_lenses()
    scene.clean(seen)


def _spread(scene: Scene, features: Array, cells: int) -> Array:
    """Those of the tracks that are the longest and finest in some cell of some image."""
    _, point, lengths = np.unique(scene.point_of[features], return_inverse=True, return_counts=True)
    worth = np.bincount(point, 1 / scene.noise[features]) * lengths * (lengths > 1)
    xy = scene.seen[features]
    side = np.sqrt(np.prod(np.ptp(xy, axis=0)) / cells) + 1e-9 if len(xy) else 1
    column, row = (xy // side).astype(np.int64).T
    cell = (scene.shot_of[features].astype(np.int64) * 4096 + column) * 4096 + row
    order = np.argsort(-worth[point], kind="stable")
    chosen = np.zeros(len(lengths), bool)
    chosen[point[order[np.unique(cell[order], return_index=True)[1]]]] = True
    return features[(chosen & (lengths > 1))[point]]


def _rigid(rotation: Array, translation: Array) -> pycolmap.Rigid3d:
    return pycolmap.Rigid3d(pycolmap.Rotation3d(rotation), translation)


def _solve(problem: pyceres.Problem, iterations: int) -> None:
    options = pyceres.SolverOptions()
    options.linear_solver_type = pyceres.LinearSolverType.SPARSE_SCHUR
    options.max_num_iterations, options.function_tolerance = iterations, 1e-5
    options.logging_type = pyceres.LoggingType.SILENT
    options.num_threads = 1  # with more, the same input would not give the same map
    options.initial_trust_region_radius, options.max_trust_region_radius = 1e7, 1e9
    options.use_nonmonotonic_steps = True
    pyceres.solve(options, problem, pyceres.SolverSummary())
