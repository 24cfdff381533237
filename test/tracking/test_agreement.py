import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose
from buildrec_ros.tracking.agreement import Agreement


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
    agreement = Agreement(max_speed_mps=2)
    assert not agreement.add(fix(10, 0))
    assert bool(agreement.add(second)) == agrees


def test_a_fix_that_disagrees_starts_a_new_row():
    agreement = Agreement(max_speed_mps=2)
    seeds = [bool(agreement.add(fix(i / 5, x))) for i, x in enumerate([0, 30, 30])]
    assert seeds == [False, False, True]


def test_poses_that_flip_between_twins_never_seed():
    agreement = Agreement(max_speed_mps=2)
    assert not any(agreement.add(fix(i / 5, 70 * (i % 2))) for i in range(20))


def test_a_fast_vehicle_needs_its_speed_declared():
    for speed, agrees in ((2, False), (15, True)):
        agreement = Agreement(max_speed_mps=speed)
        agreement.add(fix(0, 0))
        assert bool(agreement.add(fix(0.1, 1.4))) == agrees
