from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("pycolmap")

from buildrec_ros.mapping.reconstruction.astray import cuts_of
from buildrec_ros.mapping.reconstruction.readings import Readings, discord, position_zooms

COUNT = 12
ROAD = 10.0 * np.arange(COUNT)


def along_x(values):
    return np.outer(values, [1, 0, 0])


def route(centres_x, positions_x, ties=100):
    """A straight scene of photographs, and their geotags."""
    scene = SimpleNamespace(
        shots=[SimpleNamespace(photo=SimpleNamespace(stamp_ns=None))] * COUNT,
        placed=np.arange(COUNT),
        piece=np.zeros(COUNT, int),
        rotations=np.tile(np.eye(3), (COUNT, 1, 1)),
        centres=along_x(centres_x),
        ties=lambda: np.broadcast_to(ties, COUNT),
    )
    errors = np.full((COUNT, 3), 3.0)
    return scene, Readings(
        [], np.tile([0.0, 0, 1], (COUNT, 1)), 0, along_x(positions_x), errors, np.ones(COUNT)
    )


def test_each_side_of_a_break_in_the_scale_gets_its_own():
    units = np.interp(ROAD, [0, 50, 110], [0, 5, 35])
    zooms = position_zooms(*route(units, ROAD, ties=100 * (np.arange(COUNT) != 6)))
    assert np.exp(zooms.values) == pytest.approx([10] * 6 + [2] * 6)


def test_a_fix_that_is_only_repeated_gives_no_scale():
    assert np.isnan(position_zooms(*route(ROAD, 0 * ROAD)).values).all()


def test_a_run_of_missed_positions_is_a_discord_and_one_outlier_is_not():
    stalled, outlier = np.minimum(ROAD, 70), ROAD + 500 * (np.arange(COUNT) == 3)
    scene, readings = route(stalled, outlier)
    assert discord(scene, scene.placed, readings) == pytest.approx([0] * 8 + [10, 20, 30, 30])


def after(shot):
    return np.arange(COUNT) >= shot


@pytest.mark.parametrize(
    ("centres", "positions", "cuts"),
    [
        pytest.param(ROAD / 7, ROAD + np.resize([2, -2], COUNT), [], id="noise"),
        pytest.param(ROAD + 200 * after(8), ROAD, [8], id="the images leap"),
        pytest.param(ROAD + 90 * (after(3) & ~after(6)), ROAD, [3, 6], id="and leap back"),
        pytest.param(np.minimum(ROAD, 101), ROAD, [11], id="they stall behind a bus"),
        pytest.param(ROAD, ROAD + 90 * (after(3) & ~after(6)), [], id="the receiver leaps"),
        pytest.param(ROAD, ROAD + 500 * (np.arange(COUNT) == 3), [], id="one outlier"),
        pytest.param(ROAD, np.where(np.arange(COUNT) == 5, 40, ROAD), [], id="a repeated fix"),
        pytest.param(ROAD, ROAD - np.interp(ROAD, [60, 90, 110], [0, 22, 0]), [], id="it lags"),
    ],
)
def test_a_route_is_cut_where_the_images_and_not_the_receiver_go_astray(centres, positions, cuts):
    scene, readings = route(centres, positions)
    assert cuts_of(scene, scene.placed, readings) == cuts
