"""What the node adds to the library's time, and each of its interfaces on small and large input.

    python -m benchmarks.live.node [--seconds 10] [--reliable] [--localize] [--cores 1 2]

The frames are rendered, and all give a pose. A frame's time in the node runs from when the camera
began to publish it, or from the previous result if that came later, until its result arrives.
Short rounds of the library and the node take turns, each while the other is idle. A frame is
compared with the library's rounds before and after it, so a drift in the host's speed cancels.
With --localize the robot is parked, and put before another landmark every seventh frame; the
library's time is still that of a search. --seconds 0 leaves this first table out.

The second table has every topic, service and action of a node that has only so many cores.
"""

import argparse
import itertools
import math
import os
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from buildrec_ros.msg import RecognizedBuilding, Track
from buildrec_ros.srv import LoadDatabase, Recognize
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, NavSatFix
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from benchmarks.commands import EARTH
from benchmarks.datasets import print_table
from benchmarks.live import harness
from benchmarks.live.harness import LATCHED, camera_info, header, image_message, running_node
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.ros.clients.demo_robot import MOUNTING, odometry_message
from buildrec_ros.simulation import Street
from buildrec_ros.sources.frames import decode_frame, stamp_ns
from buildrec_ros.threads import limit_threads

ENCODERS = {"raw": image_message, "JPEG": harness.compressed_message}
TRACK_TOPICS = {"track": Track, "track_pose": PoseWithCovarianceStamped, "track_fix": NavSatFix}
ROUND_S, FRAMES_PER_VIEW = 1.0, 7
LOST_AFTER_S = 2.0  # a best-effort frame may never arrive


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=10, help="of camera, for each row")
    parser.add_argument("--reliable", action="store_true", help="a reliable camera")
    parser.add_argument("--localize", action="store_true", help="track, and broadcast map to odom")
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2], help="for the interfaces")
    args = parser.parse_args()
    harness.as_a_camera_driver()
    limit_threads(0)
    with TemporaryDirectory() as folder:
        streets = {Path(folder, f"{n}.db"): Street(known=n, unknown=0) for n in (4, 40)}
        for path, street in streets.items():
            build_database(replace(street.references(), map_frame=EARTH), path)
        small, large = streets.items()
        if args.seconds:
            print_table(
                ["Frames", "Library", "Decoding", "Node", "Added", "Added, 95th", "Results per s"],
                [
                    [f"{size[0]}x{size[1]} {kind}", *latency(*small, size, encode, args)]
                    for size in ((640, 480), (1920, 1080))
                    for kind, encode in ENCODERS.items()
                ],
                "A 30 Hz camera through the node: medians in ms. Added includes decoding",
            )
        times = {
            f"{label} on {cores}": interfaces(*inputs, size, cores)
            for label, inputs, size in (
                ("Small", small, (640, 480)),
                ("Large", large, (2024, 1518)),
            )
            for cores in args.cores
        }
        names = next(iter(times.values()))
        print_table(
            ["Interface", *times],
            [[name, *(f"{each[name]:.0f}" for each in times.values())] for name in names],
            "Medians in ms, by the number of cores: 4 landmarks at 640x480, and 40 at 2024x1518",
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
        self._publisher = robot.publisher(type(frames[0][0]), harness.topic_of(frames[0][0]), qos)

    def round(self):
        """Leaves the node idle. Returns each result's view, time in the node and interval, in ms.

        The first result is left out, since it woke the node.
        """
        shown = {}
        for number in self._robot.ticks(harness.PATIENCE_S):
            answered = shown.keys() & self._arrived_ns.keys()
            if number >= harness.RATE_HZ * ROUND_S and len(answered) > 1:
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
        live = [list(map(encode, harness.exposures(view))) for view in views]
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


@contextmanager
def node_on(cores, database):
    """The node inherits this thread's cores, and the robot then gets all of its own back."""
    every = os.sched_getaffinity(0)
    with ExitStack() as stack:
        os.sched_setaffinity(0, sorted(every)[:cores])
        robot = stack.enter_context(running_node(database, camera_mounting=MOUNTING))
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), every)
        yield robot


class Caller:
    """Each method uses one interface, and returns once the node has answered."""

    def __init__(self, robot, view):
        self.robot, views = robot, harness.exposures(view)
        self._frames = {kind: itertools.cycle(list(map(f, views))) for kind, f in ENCODERS.items()}

    def frame(self, kind="raw"):
        frame = next(self._frames[kind])
        frame.header = header()
        return frame

    def show(self, topic="landmark", message_type=RecognizedBuilding, kind="raw"):
        heard, frame = self.robot.listen(message_type, topic), self.frame(kind)
        known = len(heard)
        self.robot.deliver("odom", odometry_message(Transform.identity(), time.time_ns()))
        self.robot.deliver("gps/fix", NavSatFix(header=frame.header, latitude=51.5, longitude=-0.1))
        self.robot.send(frame)
        self.robot.wait(lambda: heard[known:])
        self.robot.result_for(frame)

    def recognize(self):
        self.robot.call(Recognize, "recognize", image=self.frame())

    def relocalize(self):
        """With a stand-in for AMCL, which confirms each seed."""
        seeds = self.robot.listen(PoseWithCovarianceStamped, "initialpose")
        seeds.clear()
        _, result, _ = self.robot.relocalize()
        self.robot.wait(lambda: seeds or self.show())
        self.robot.deliver("amcl_pose", seeds[-1], LATCHED)
        self.robot.wait(result.done)

    def hint(self):
        taken, hint = self.robot.log.count("took a hint"), self.robot.heard["landmark_pose"][-1]
        self.robot.deliver("initialpose", hint)
        self.robot.wait(lambda: self.robot.log.count("took a hint") > taken)

    def set(self, **values):
        changes = [Parameter(name, value=each).to_parameter_msg() for name, each in values.items()]
        self.robot.call(SetParametersAtomically, "set_parameters_atomically", parameters=changes)

    def restart(self):
        for name in "DEACTIVATE", "CLEANUP", "CONFIGURE", "ACTIVATE":
            transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
            assert self.robot.call(ChangeState, "change_state", transition=transition).success


def interfaces(database, street, size, cores):
    camera, (view, *_) = photograph(street, size)
    started = time.perf_counter()
    with node_on(cores, database) as robot:
        robot.publisher(CameraInfo, "camera_info").publish(camera_info(camera))
        times = {"Start, until active": 1e3 * (time.perf_counter() - started)}
        robot.publisher(PoseWithCovarianceStamped, "amcl_pose", LATCHED)
        caller = Caller(robot, view)

        def measure(name, action, *arguments):
            action(*arguments)  # the first finds its topics
            times[name] = elapsed_ms(action, *arguments, repeats=5)

        measure("`image/compressed` to `landmark`", partial(caller.show, kind="JPEG"))
        measure("`image` to `landmark`", caller.show)
        measure(
            "`image` to `landmark_pose`", caller.show, "landmark_pose", PoseWithCovarianceStamped
        )
        measure("`~/recognize`", caller.recognize)
        measure("`~/relocalize`, until `amcl_pose` follows", caller.relocalize)
        measure("`~/load_database`", robot.call, LoadDatabase, "load_database")
        measure("`~/reset`", robot.call, Trigger, "reset")
        measure("Setting a parameter", partial(caller.set, localize=True))
        for topic, kind in TRACK_TOPICS.items():
            measure(
                f"`image`, `odom` and `gps/fix` to `{topic}`, tracking", caller.show, topic, kind
            )
        if find_spec("tf2_msgs"):
            from tf2_msgs.msg import TFMessage

            sent = robot.listen(TFMessage, "/tf")
            measure("Between transforms on `/tf`", lambda: sent.clear() or robot.wait(lambda: sent))
        measure("A hint on `initialpose`", caller.hint)
        measure("`image` to `~/debug_image`", caller.show, "recognizer/debug_image", Image)
        markers = robot.listen(MarkerArray, "recognizer/markers")
        times["The first `~/markers`"] = elapsed_ms(robot.wait, lambda: markers)
        measure("Four lifecycle transitions, back to active", caller.restart)
    return times


if __name__ == "__main__":
    main()
