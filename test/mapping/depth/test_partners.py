import numpy as np

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.depth.partners import MAX_CANDIDATES, Partners


def pose(x, turn_rad=0.0):
    return Transform.from_rotation_vector((0, turn_rad, 0), (x, 0, 0))


def test_a_long_drive_gives_few_partners_on_both_sides_whatever_their_landmark():
    partners = Partners({i: pose(i) for i in range(5000)}, np.arange(5000)).of(2500)
    assert len(partners) == MAX_CANDIDATES
    assert set(partners[:2]) == {2499, 2501}
    assert max(partners) > 2503


def test_views_from_the_same_place_or_facing_away_are_no_partners():
    poses = {0: pose(0), 2: pose(0, 0.3), 3: pose(1, np.pi), 5: pose(4)}
    assert Partners(poses, np.zeros(6, int)).of(0) == [5]
