import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.outputs.bag_writer import make_message
from buildrec_ros.outputs.drive_writer import transform_fields
from buildrec_ros.sources.bag.reader import TF_MESSAGE
from buildrec_ros.sources.tf import TransformError, TransformTree

S = 10**9


def tf(stamp_ns, parent, child, pose):
    return make_message(
        TF_MESSAGE, {"transforms": [transform_fields(stamp_ns, parent, child, pose)]}
    )


def at(x):
    return Transform.from_pose((x, 0, 0), (0, 0, 0, 1))


def random_pose(rng):
    return Transform.from_pose(rng.normal(size=3), rng.normal(size=4))


def test_a_lookup_composes_links_across_branches():
    a, b, c = (random_pose(np.random.default_rng(seed)) for seed in range(3))
    tree = TransformTree()
    for parent, child, pose in (("/base", "mast", a), ("mast", "/camera", b), ("base", "lidar", c)):
        tree.add(tf(0, parent, child, pose), static=True)
    assert max(tree.lookup("lidar", "camera", 99 * S).distance_to(c.inverse() @ a @ b)) < 1e-6


@pytest.mark.parametrize("seed", range(10))
def test_moving_links_are_interpolated_the_short_way_in_any_order_of_arrival(seed):
    rng, tree = np.random.default_rng(seed), TransformTree()
    first, second, share = random_pose(rng), random_pose(rng), rng.random()
    tree.add(tf(2 * S, "map", "base", second))
    tree.add(tf(S, "map", "base", first))
    pose = tree.lookup("map", "base", round(S + share * S))
    turned = Slerp([0, 1], Rotation.from_matrix([first.rotation, second.rotation]))(share)
    assert np.allclose(pose.rotation, turned.as_matrix(), atol=1e-6)
    assert np.allclose(
        pose.translation, (1 - share) * first.translation + share * second.translation
    )


@pytest.mark.parametrize(
    ("frame", "time_s", "reason"),
    [("base", 0, "from 1.000 to 6.000"), ("base", 7, "from"), ("base", 3, "gap"), ("x", 1, "'x'")],
)
def test_nothing_is_extrapolated_or_bridged(frame, time_s, reason):
    tree = TransformTree()
    for stamp in (1, 6):
        tree.add(tf(stamp * S, "map", "base", at(stamp)))
    with pytest.raises(TransformError, match=reason):
        tree.lookup("map", frame, time_s * S)
    assert tree.lookup("map", "base").translation[0] == 6


def test_old_poses_are_forgotten_and_a_clock_that_jumps_back_starts_afresh():
    tree = TransformTree(history_s=3)
    for stamp in range(100):
        tree.add(tf(stamp * S, "map", "base", at(stamp)))
    with pytest.raises(TransformError, match=r"from 96\.000"):
        tree.lookup("map", "base", 50 * S)
    tree.add(tf(S, "map", "base", at(-1)))
    assert tree.lookup("map", "base").translation[0] == -1


def test_a_jump_back_keeps_the_mounting_and_what_has_followed_the_clock():
    tree = TransformTree()
    tree.add(tf(S, "map", "base", at(1)))
    tree.add(tf(0, "base", "camera", at(2)), static=True)
    tree.add(tf(9 * S, "map", "base", at(1)))
    for stamp_s in (9, 1):
        tree.add(tf(stamp_s * S, "base", "head", at(stamp_s)))
    tree.forget_after(S)
    assert tree.lookup("base", "head").translation[0] == 1
    assert tree.ancestors("camera") == ["camera", "base"]


def test_void_transforms_are_ignored_and_a_cycle_ends():
    tree = TransformTree()
    for field, value in (("translation", np.nan), ("rotation", 5.0)):
        message = tf(S, "map", "base", at(1))
        getattr(message.transforms[0].transform, field).x = value
        tree.add(message)
    assert tree.ancestors("base") == ["base"]
    tree.add(tf(0, "a", "b", at(1)), static=True)
    tree.add(tf(0, "b", "a", at(1)), static=True)
    assert tree.ancestors("a") == ["a", "b"]


@pytest.mark.parametrize("seed", range(10))
def test_odometry_gives_the_motion_in_the_bases_frame_whatever_the_localiser_does(seed):
    rng, tree = np.random.default_rng(seed), TransformTree()
    start, motion, footprint = (random_pose(rng) for _ in range(3))
    tree.add(tf(0, "link", "base", footprint), static=True)
    for time_ns, pose in (S, start), (2 * S, start @ motion):
        tree.add(tf(time_ns, "odom", "link", pose @ footprint.inverse()))
        if seed % 2:
            tree.add(tf(time_ns + S, "map", "odom", random_pose(rng)))
    assert tree.odometry("base", "map") == ("odom", 2 * S)
    found = tree.lookup("odom", "base", S).inverse() @ tree.lookup("odom", "base", 2 * S)
    assert max(found.distance_to(motion)) < 1e-5


def test_there_is_no_odometry_straight_from_the_map():
    tree = TransformTree()
    tree.add(tf(S, "map", "base", at(1)))
    assert tree.odometry("base", "map") is None
