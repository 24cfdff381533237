import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tracking_support import Robot, at

from buildrec_ros.database.database import Database
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose
from buildrec_ros.tracking.agreement import agree


def fix(time_s, x, yaw_deg=0, sigma_m=0.02):
    turn = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
    covariance = np.diag([sigma_m**2] * 3 + [1e-5] * 3)
    return BasePose(round(time_s * 1e9), Transform(turn, np.array([x, 0, 0])), covariance)


@pytest.mark.parametrize(
    ("second", "agrees"),
    [
        pytest.param(fix(10.2, 0), True, id="parked"),
        pytest.param(fix(10.2, 0.35, 10), True, id="driving and turning"),
        pytest.param(fix(10.2, 0.9, sigma_m=0.2), True, id="noisy but within its covariance"),
        pytest.param(fix(10.2, 2.6), False, id="one bay off"),
        pytest.param(fix(10.2, 2.6, sigma_m=5), False, id="one bay off in a loosely aligned map"),
        pytest.param(fix(10.2, 0, 40), False, id="flipped"),
        pytest.param(fix(10, 0), False, id="the same frame again"),
        pytest.param(fix(13, 0), False, id="too long after"),
        pytest.param(fix(9, 0), False, id="the clock jumped back"),
    ],
)
def test_two_fixes_agree_if_the_robot_could_have_moved_between_them(second, agrees):
    assert agree(fix(10, 0), second, max_speed_mps=2) == agrees


@pytest.fixture
def seeds(street_database):
    def run(positions, odometry=None, **settings):
        robot = Robot(Database(street_database), **settings)
        readings = [at(x) for x in odometry] if odometry else [None] * len(positions)
        pairs = zip(positions, readings, strict=True)
        return [robot.see(robot.posed(at(x)), reading).may_seed(0) for x, reading in pairs]

    return run


def test_a_fix_that_disagrees_starts_a_new_row(seeds):
    assert seeds([0, 30, 30]) == [False, False, True]


def test_poses_that_flip_between_twins_never_seed(seeds):
    assert not any(seeds([0, 70] * 10))


def test_a_fast_vehicle_needs_odometry_or_its_speed_declared(seeds):
    assert seeds([0, 2]) == [False, False]
    assert seeds([0, 2], max_speed_mps=15) == seeds([0, 2], odometry=[5, 7]) == [False, True]


def test_odometry_exposes_a_pose_one_bay_off_whatever_the_top_speed(seeds):
    assert seeds([0, 2.6], odometry=[5, 5], max_speed_mps=15) == [False, False]
