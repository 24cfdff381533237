"""What the node adds to the library's time, and each of its interfaces on small and large input.

    python -m benchmarks.node [--seconds 10] [--reliable] [--localize]

The frames are rendered, and all give a pose. A frame's time in the node runs from when the camera
began to publish it, or from the previous result if that came later, until its result arrives.
Short rounds of the library and the node take turns, each while the other is idle. A frame is
compared with the library's rounds before and after it, so a drift in the host's speed cancels.
With --localize the robot is parked, and put before another landmark every seventh frame; the
library's time is still that of a search.
"""

import argparse
import itertools
import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from buildrec_ros.msg import RecognizedBuilding
from buildrec_ros.srv import LoadDatabase, Recognize
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from benchmarks import live_node
from benchmarks.datasets import print_table
from benchmarks.live_node import camera_info, header, image_message, running_node
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.ros.clients.demo_robot import MOUNTING, odometry_message
from buildrec_ros.simulation import Street
from buildrec_ros.sources.frames import decode_frame, stamp_ns
from buildrec_ros.threads import limit_threads

ENCODERS = {"raw": image_message, "JPEG": live_node.compressed_message}
ROUND_S, FRAMES_PER_VIEW = 1.0, 7
LOST_AFTER_S = 2.0  # a best-effort frame may never arrive


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=10, help="of camera, for each row")
    parser.add_argument("--reliable", action="store_true", help="a reliable camera")
    parser.add_argument("--localize", action="store_true", help="track, and broadcast map to odom")
    args = parser.parse_args()
    live_node.as_a_camera_driver()
    limit_threads(0)
    with TemporaryDirectory() as folder:
        streets = {Path(folder, f"{n}.db"): Street(known=n, unknown=0) for n in (6, 60)}
        for path, street in streets.items():
            build_database(street.references(), path)
        small, large = streets.items()
        print_table(
            ["Frames", "Library", "Decoding", "Node", "Added", "Added, 95th", "Results per s"],
            [
                [f"{size[0]}x{size[1]} {kind}", *latency(*small, size, encode, args)]
                for size in ((640, 480), (1920, 1080))
                for kind, encode in ENCODERS.items()
            ],
            "A 30 Hz camera through the node: medians in ms. Added includes decoding",
        )
        times = interfaces(*small, (640, 480)), interfaces(*large, (2024, 1518))
        print_table(
            ["Interface", "6 landmarks, 640x480", "60 landmarks, 2024x1518"],
            [[name, *(f"{each[name]:.0f}" for each in times)] for name in times[0]],
            "The node's interfaces, in ms",
        )


def photograph(street, size):
    """A camera of that size, and its views of the first landmarks."""
    (width, height), focal = size, street.camera.fx * size[0] / street.camera.width
    camera = Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
    poses = [street.view_of(building, 15, 10) for building in street.known[:4]]
    return camera, [street.render(pose, camera=camera) for pose in poses]


def elapsed_ms(action, *arguments, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action(*arguments)
        times.append(1e3 * (time.perf_counter() - started))
    return np.median(times)


class CameraFeed:
    """Shows the frames to the node, one round at a time."""

    def __init__(self, robot, frames, qos):
        """`frames` has several exposures of each view."""
        self._robot, self._frames, self._count = robot, frames, itertools.count()
        self._arrived_ns = {}  # by the frame's stamp
        robot.node.create_subscription(RecognizedBuilding, "landmark", self._on_result, 100)
        self._publisher = robot.publisher(type(frames[0][0]), live_node.topic_of(frames[0][0]), qos)

    def round(self):
        """Leaves the node idle. Returns each result's view, time in the node and interval, in ms.

        The first result is left out, since it woke the node.
        """
        shown = {}
        for number in self._robot.ticks(live_node.PATIENCE_S):
            answered = shown.keys() & self._arrived_ns.keys()
            if number >= live_node.RATE_HZ * ROUND_S and len(answered) > 1:
                break
            view = number // FRAMES_PER_VIEW % len(self._frames)
            frame = self._frames[view][next(self._count) % len(self._frames[view])]
            frame.header = header()
            time_ns = stamp_ns(frame.header.stamp)
            shown[time_ns] = view
            self._robot.deliver("odom", odometry_message(Transform.identity(), time_ns))
            self._publisher.publish(frame)
        for _ in self._robot.ticks(LOST_AFTER_S):
            if max(shown) in self._arrived_ns:
                break
        sent = np.array([stamp for stamp in shown if stamp in self._arrived_ns])
        arrived = np.array([self._arrived_ns[stamp] for stamp in sent])
        in_node = arrived[1:] - np.maximum(sent[1:], arrived[:-1])
        return [shown[stamp] for stamp in sent[1:]], in_node / 1e6, np.diff(arrived) / 1e6

    def _on_result(self, result, delivery):
        self._arrived_ns[stamp_ns(result.header.stamp)] = delivery["received_timestamp"]


def latency(database, street, size, encode, args):
    camera, views = photograph(street, size)
    frames, recognizer = list(map(encode, views)), Recognizer(database)
    decoding = [elapsed_ms(decode_frame, frame, repeats=9) for frame in frames]
    images = list(map(decode_frame, frames))

    def library_round():
        return np.array([elapsed_ms(recognizer.recognize, i, camera, repeats=3) for i in images])

    rounds = []
    with running_node(database, camera_mounting=MOUNTING, localize=args.localize) as robot:
        robot.publisher(CameraInfo, "camera_info").publish(camera_info(camera))
        live = [list(map(encode, live_node.exposures(view))) for view in views]
        feed = CameraFeed(robot, live, 1 if args.reliable else qos_profile_sensor_data)
        feed.round()  # to warm up
        before = library_round()
        for _ in range(math.ceil(args.seconds / ROUND_S)):
            shown, in_node, intervals = feed.round()
            after = library_round()
            rounds.append([(before + after)[shown] / 2, in_node, intervals])
            before = after
        assert any(result.has_base_pose for result in robot.results), "no frame gave a pose"

    library, node, intervals = np.hstack(rounds)
    figures = (
        *map(np.median, (library, decoding, node, node - library)),
        np.percentile(node - library, 95),
        1e3 / intervals.mean(),
    )
    return [f"{figure:.1f}" for figure in figures]


def interfaces(database, street, size):
    camera, (view, *_) = photograph(street, size)
    started = time.perf_counter()
    with running_node(database, camera_mounting=MOUNTING) as robot:
        robot.publisher(CameraInfo, "camera_info").publish(camera_info(camera))
        times = {"start, until active": 1e3 * (time.perf_counter() - started)}
        robot.listen(PoseWithCovarianceStamped, "initialpose")
        frames = itertools.cycle([image_message(each) for each in live_node.exposures(view)])

        def show():
            frame = next(frames)
            frame.header = header()
            robot.show(frame)

        def relocalize():
            _, result, _ = robot.relocalize()
            robot.wait(lambda: result.done() or show())

        def explain():
            pictures = robot.listen(Image, "recognizer/debug_image")
            pictures.clear()
            show()
            robot.wait(lambda: pictures)

        actions = {
            "`image` to `landmark`": show,
            "`~/recognize`": lambda: robot.call(Recognize, "recognize", image=next(frames)),
            "`~/load_database`": lambda: robot.call(LoadDatabase, "load_database"),
            "`~/reset`": lambda: robot.call(Trigger, "reset"),
            "`~/relocalize`": relocalize,
            "`image` to `~/debug_image`": explain,
        }
        times |= {name: elapsed_ms(action, repeats=5) for name, action in actions.items()}
        markers = robot.listen(MarkerArray, "recognizer/markers")
        times["first `~/markers`"] = elapsed_ms(robot.wait, lambda: markers)
    return times


if __name__ == "__main__":
    main()
