"""Whether the live node keeps up with a 30 Hz camera, on the set `drive`.

The odd rows are played over and over, each time after a kidnapping back to the start.
"""

import os
import time
from pathlib import Path

import numpy as np
from buildrec_ros.msg import Track
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image

from benchmarks.datasets import percent, print_table
from benchmarks.live import harness
from benchmarks.tracking.drive import built, driven
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.ros.clients.demo_robot import odometry_message
from buildrec_ros.sources.frames import stamp_ns

SECONDS = 30.0


def report() -> None:
    harness.as_a_camera_driver()
    photos = driven("1:400:2")
    frames = [harness.image_message(photo.load()) for photo in photos]
    head = photos[0].base_from_camera
    mounting = [*head.translation.tolist(), *head.quaternion.tolist()]
    answers, lap = {}, Transform.identity()

    def on_track(track, delivery):
        answers[stamp_ns(track.header.stamp)] = track.state, delivery["received_timestamp"]

    with (
        built("0:400:2") as database,
        harness.running_node(database, camera_mounting=mounting, localize=True) as robot,
    ):
        robot.node.create_subscription(Track, "track", on_track, 100)
        robot.publisher(CameraInfo, "camera_info").publish(harness.camera_info(photos[0].camera))
        camera, sent = robot.publisher(Image, "image", qos_profile_sensor_data), []
        robot.deliver("odom", odometry_message(lap, time.time_ns()))
        idle_s = _cpu_s(robot.process.pid)
        for number in robot.ticks(SECONDS):
            index, now_ns = number % len(photos), time.time_ns()
            if number and not index:
                lap = lap @ photos[-1].odom_from_base
            robot.deliver("odom", odometry_message(lap @ photos[index].odom_from_base, now_ns))
            frames[index].header = harness.header(now_ns)
            camera.publish(frames[index])
            sent.append(now_ns)
        busy_s = _cpu_s(robot.process.pid) - idle_s
        robot.spin(1.0)

    states = [answers[each][0] for each in sent if each in answers]
    delays_ms = [(answers[each][1] - each) / 1e6 for each in sent if each in answers]
    rows = [
        ("Frames sent per second", f"{len(sent) / SECONDS:.1f}"),
        ("Answered", percent(len(states) / len(sent))),
        ("`tracking`, of those", percent(states.count(Track.TRACKING) / len(states))),
        ("Delay: median, 99th", "{:.1f} ms, {:.1f} ms".format(*np.percentile(delays_ms, [50, 99]))),
        ("The node's CPU for each answer", f"{1e3 * busy_s / len(states):.1f} ms"),
    ]
    print_table(["Measure", "Result"], rows, "The live node as the localiser")


def _cpu_s(process_id: int) -> float:
    user, system = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
