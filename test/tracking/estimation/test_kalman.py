import numpy as np
import pytest
from tracking_support import at

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.tracking.estimation.kalman import BIAS, POSE, VELOCITY, PoseFilter
from buildrec_ros.tracking.estimation.odometry import Movement


@pytest.mark.parametrize("step", [at(2, 0.3, 4), None])
def test_the_covariance_follows_the_numerical_jacobian(step):
    rng, motion = np.random.default_rng(0), Movement(0.2, step)
    pose = Transform.from_rotation_vector((0.05, -0.1, 1), (3, 4, 5))
    start = PoseFilter(pose, np.zeros(4), np.array([8, 0, 0.0]), np.zeros(6), np.zeros((19, 19)))
    middle = start.predicted(motion)
    for change in 1e-4 * rng.normal(size=(10, 19)):
        bias, velocity = start.bias + change[BIAS], start.velocity + change[VELOCITY]
        moved = PoseFilter(pose.moved(change[POSE]), bias, velocity, start.shared, start.covariance)
        spread = PoseFilter(
            pose, start.bias, start.velocity, start.shared, np.outer(change, change)
        )
        shift = middle.map_from_base.difference_to(moved.predicted(motion).map_from_base)
        added = (spread.predicted(motion).covariance - middle.covariance)[POSE, POSE]
        assert added == pytest.approx(np.outer(shift, shift), abs=0.03 * shift @ shift)


def test_the_95_percent_region_holds_the_truth_after_coasting_on_biased_wheels():
    rng, covered = np.random.default_rng(0), []
    noise = np.diag([0.03**2] * 3 + [1e-6] * 3)
    for scale, drift_deg in rng.normal((1, 0), (0.02, 0.03), (30, 2)):
        truth, filter = at(0), PoseFilter.at(at(0), noise)
        for metre in range(40):
            step = at(scale + rng.normal(0, 0.01), 0, 2 + drift_deg + rng.normal(0, 0.05))
            truth, filter = truth @ at(1, 0, 2), filter.predicted(Movement(0.2, step))
            if metre < 15:
                filter = filter.corrected(truth @ at(*rng.normal(0, 0.012, 2)), noise)
        covered.append(filter.chi2(truth, np.zeros((6, 6)), slice(0, 3)) < 7.81)
    assert np.mean(covered) >= 0.9 and filter.error_m < 0.8
