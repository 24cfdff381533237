from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("pycolmap")

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.reconstruction.graph import Edge, Zooms, likely_routes, relax

COUNT = 40
STEP = Transform.from_rotation_vector((0, 0, 2 * np.pi / COUNT), (1, 0, 0))


def drifted_circle(seed):
    """A scene whose heading and unit drift, its edges, and the edge that closes it."""
    random, poses, edges = np.random.default_rng(seed), [Transform.identity()], []
    turn, growth = random.normal(0, 0.003, 3), random.uniform(-0.01, 0.01)
    for shot in range(1, COUNT + 1):
        step = Transform(STEP.rotation, STEP.translation * np.exp(growth * shot))
        step = step @ Transform.from_rotation_vector(turn)
        poses.append(poses[-1] @ step)
        edges.append(Edge(shot - 1, shot, step, 0.003, 0.01, 0.01))
    scene = SimpleNamespace(
        shots=poses,
        placed=np.arange(COUNT + 1),
        piece=np.zeros(COUNT + 1, int),
        rotations=np.array([pose.rotation for pose in poses]),
        centres=np.array([pose.translation for pose in poses]),
        observations=len,
        triangulate=str,
    )
    return scene, edges, Edge(0, COUNT, Transform.identity(), 1e-4, 1e-3, 1e-4, -growth * COUNT)


@pytest.mark.parametrize("seed", range(4))
def test_a_loop_takes_the_drift_of_heading_and_scale_out_of_a_route(seed):
    scene, edges, loop = drifted_circle(seed)
    relax(scene, [*edges, loop], Zooms.none(COUNT + 1))
    radii = np.linalg.norm(scene.centres - scene.centres[1:].mean(0), axis=1)
    assert np.linalg.norm(scene.centres[-1]) < 0.01
    assert radii == pytest.approx(COUNT / 2 / np.pi, rel=0.01)


def test_the_likely_routes_spread_with_the_way_travelled_until_a_loop_binds_them():
    scene, edges, loop = drifted_circle(0)

    def spread(edges):
        routes = likely_routes(scene, edges, Zooms.none(COUNT + 1))
        return np.linalg.norm(np.std([route.centres for route in routes], axis=0), axis=1)

    assert spread(edges)[-1] > 5 * spread(edges)[3] > 0
    assert spread([*edges, loop])[-1] < 0.01
