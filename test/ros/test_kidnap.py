import pytest
import ros_support  # noqa: F401  (skips where ROS is absent)

from benchmarks.live.kidnap import WRONG_DEG, WRONG_M, kidnappings


@pytest.fixture(scope="module")
def recoveries(street, street_database):
    return kidnappings(street, street_database, known=5, unknown=1)


def test_each_kidnapping_ends_in_one_right_seed_within_three_frames(recoveries):
    for recovery in recoveries[0]:
        assert recovery.message.startswith("seeded")
        (seed,) = recovery.seeds
        assert seed.frame <= 3
        assert seed.error_m < WRONG_M
        assert seed.error_deg < WRONG_DEG


def test_among_unknown_buildings_the_action_seeds_nothing(recoveries):
    (recovery,) = recoveries[1]
    assert "no frame has come" not in recovery.message
    assert not recovery.seeds
