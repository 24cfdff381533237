"""Kidnap a robot that runs Nav2's AMCL, and see where AMCL has it once the node has seeded it.

    python -m benchmarks.live.amcl [--kidnappings 16]

It needs nav2_amcl and tf2_msgs. The frames, the scans and the odometry are rendered, and the
clock is the real one. TF is in the robot's namespace, as nav2_bringup has it.
"""

import argparse
import subprocess
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from ament_index_python import get_package_prefix
from buildrec_ros.action import Relocalize
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from tf2_msgs.msg import TFMessage

from benchmarks.datasets import print_table
from benchmarks.live import harness
from benchmarks.live.harness import LATCHED, RATE_HZ, header, image_message, tf_message
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.ros.messages import to_transform
from buildrec_ros.simulation import BASE_FROM_CAMERA, Light, Street, demo_database, kidnap
from buildrec_ros.sources.frames import stamp_ns

MOTIONS = {"Parked": (0, 0), "Driving at 1.5 m/s": (1.5, 0), "Turning at 30°/s": (0, np.pi / 6)}
TICKS, TICKS_A_SCAN, GOAL_TICK = 60, 3, 10
CAMERA_DELAY_TICKS = 2
FOUND_M = 3.0
CELL_M, MAP_CORNER_M, MAP_HEIGHT_M = 0.1, np.array([-20.0, -30.0]), 50
BEARINGS, RANGES_M = np.linspace(-np.pi, np.pi, 180, endpoint=False), np.arange(0.5, 30, CELL_M / 2)


def occupancy(street):
    """Whether each cell, by y and x, lies in a building."""
    size_m = np.array([MAP_HEIGHT_M, street.length_m - 2 * MAP_CORNER_M[0]])
    cells = np.zeros((size_m / CELL_M).astype(int), bool)
    for building in street.buildings:
        (left, front), *_, (right, back) = cells_of(building.corners[:, :2])
        cells[front:back, left:right] = True
    return cells


def cells_of(xy):
    return np.round((xy - MAP_CORNER_M) / CELL_M).astype(int)


def map_message(cells):
    message = OccupancyGrid(header=header(frame_id="map"), data=(100 * cells).ravel().tolist())
    info, corner = message.info, message.info.origin.position
    info.resolution, (info.height, info.width) = CELL_M, cells.shape
    corner.x, corner.y = MAP_CORNER_M.tolist()
    return message


def scan_message(cells, map_from_base):
    rays = np.c_[np.cos(BEARINGS), np.sin(BEARINGS)] @ map_from_base.rotation[:2, :2].T
    points = cells_of(map_from_base.translation[:2] + rays[:, None] * RANGES_M[:, None])
    x, y = np.clip(points, 0, np.array(cells.shape[::-1]) - 1).T
    hits = cells[y, x]
    return LaserScan(
        angle_min=BEARINGS[0],
        angle_max=BEARINGS[-1],
        angle_increment=BEARINGS[1] - BEARINGS[0],
        range_min=RANGES_M[0] - CELL_M,
        range_max=RANGES_M[-1],
        ranges=np.where(hits.any(0), RANGES_M[hits.argmax(0)], RANGES_M[-1]).tolist(),
    )


@contextmanager
def running_amcl(namespace):
    command = [Path(get_package_prefix("nav2_amcl"), "lib/nav2_amcl/amcl"), "--ros-args"]
    for rule in (f"__ns:={namespace}", "/tf:=tf", "/tf_static:=tf_static"):
        command += ["-r", rule]
    command += ["-p", "autostart_node:=true", "-p", "bond_heartbeat_period:=0.0"]
    with subprocess.Popen([*command, "--log-level", "error"]) as process:
        try:
            yield
        finally:
            process.kill()


class World:
    """A robot whose odometry is exact, but knows nothing of the kidnappings."""

    def __init__(self, robot, street):
        self._robot, self._street, self._cells = robot, street, occupancy(street)
        self._odom_from_base = Transform.identity()
        self._beliefs = robot.listen(PoseWithCovarianceStamped, "amcl_pose")
        robot.publisher(OccupancyGrid, "map", LATCHED).publish(map_message(self._cells))
        robot.publisher(CameraInfo, "camera_info").publish(harness.camera_info(street.camera))
        robot.publisher(TFMessage, "tf_static", LATCHED).publish(
            tf_message("base_footprint", "camera_optical", BASE_FROM_CAMERA)
        )
        self._tf, self._laser = robot.publisher(TFMessage, "tf"), robot.publisher(LaserScan, "scan")
        self._camera = robot.publisher(Image, "image")
        robot.wait(robot.action.server_is_ready)

    def recover(self, start, light, speed_mps, turn_rad_s):
        """AMCL's error, in metres and degrees, in its first pose near the truth, if any."""
        step = Transform.from_rotation_vector(
            (0, 0, turn_rad_s / RATE_HZ), (speed_mps / RATE_HZ, 0, 0)
        )
        poses = [start @ Transform.from_rotation_vector((0, 0, -turn_rad_s / 2))]
        while len(poses) < TICKS:
            poses.append(poses[-1] @ step)
        scans = [scan_message(self._cells, pose) for pose in poses]
        images = [
            self._street.render(pose @ BASE_FROM_CAMERA, light, seed=seed)
            for seed, pose in enumerate(poses)
        ]
        truth, on_the_way = {}, deque()
        self._beliefs.clear()
        for tick, _ in zip(range(TICKS), self._robot.ticks(np.inf), strict=False):
            now_ns = time.time_ns()
            truth[now_ns], self._odom_from_base = poses[tick], self._odom_from_base @ step
            self._tf.publish(tf_message("odom", "base_footprint", self._odom_from_base, now_ns))
            if tick % TICKS_A_SCAN == 0:
                scans[tick].header = header(now_ns, "base_footprint")
                self._laser.publish(scans[tick])
            on_the_way.append(image_message(images[tick], now_ns))
            if len(on_the_way) > CAMERA_DELAY_TICKS:
                self._camera.publish(on_the_way.popleft())
            if tick == GOAL_TICK:
                goal = Relocalize.Goal(timeout_s=(TICKS - 2 * GOAL_TICK) / RATE_HZ)
                self._robot.action.send_goal_async(goal)
        errors = (
            to_transform(belief.pose.pose).distance_to(truth[stamp_ns(belief.header.stamp)])
            for belief in self._beliefs
            if stamp_ns(belief.header.stamp) in truth
        )
        return next((error for error in errors if error[0] < FOUND_M), None)


def trials(world, street, count, motion):
    """Each puts the robot down three buildings from where AMCL has it."""
    rng = np.random.default_rng(0)
    for number in range(count):
        (shot,) = kidnap(street, street.known[3 * number % len(street.known)], rng, frames=1)
        yield world.recover(shot.map_from_base, Light.random(rng), *motion)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kidnappings", type=int, default=16, help="for each motion")
    count, street, rows = parser.parse_args().kidnappings, Street(), []
    harness.as_a_camera_driver()
    with (
        harness.running_node(demo_database()) as robot,
        running_amcl(robot.node.get_namespace()),
    ):
        world = World(robot, street)
        for name, motion in MOTIONS.items():
            errors = np.reshape([*filter(None, trials(world, street, count, motion))], (-1, 2))
            figures = np.quantile(errors, [0.5, 1], axis=0) if len(errors) else []
            cells = [f"{metres:.2f} m, {degrees:.1f}°" for metres, degrees in figures]
            rows.append([name, f"{len(errors)} of {count}", *cells])
    print_table(["The robot is", "Found again", "AMCL's median error", "Its largest"], rows)


if __name__ == "__main__":
    main()
