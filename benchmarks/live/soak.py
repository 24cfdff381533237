"""A long run at 30 Hz, as the localiser, with bad frames, clock jumps, swaps and goals mixed in.

    python -m benchmarks.live.soak [--minutes 30]

The frames are rendered: the robot drives down the street, and is kidnapped back to its start.
Its odometry is reset at every other kidnapping, and it gets GPS and hints.
The first fifth of the run is the warm-up.

The limit on memory applies to the node's own: its anonymous pages, resident or swapped. RSS also
counts library code and mapped files, which the kernel drops and reads again as it sees fit.
"""

import argparse
import array
import re
import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from buildrec_ros.action import Relocalize
from buildrec_ros.msg import RecognizedBuilding, Track
from buildrec_ros.srv import LoadDatabase
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, NavSatFix

from benchmarks.datasets import print_table
from benchmarks.live import harness
from benchmarks.live.harness import camera_info, header, image_message, running_node
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.ros.clients.demo_robot import MOUNTING, odometry_message
from buildrec_ros.simulation import Street, drive
from buildrec_ros.simulation.story import wheel_odometry
from buildrec_ros.sources.frames import stamp_ns

PARTS, WARM_UP_PARTS = 10, 2
BAD_SHARE = 0.03
# In frames. They share no factor, so that the faults meet in every combination.
JUMP_EVERY, SWAP_EVERY, GOAL_EVERY = 311, 457, 199
MAX_MEMORY_CHANGE, MAX_DELAY_GROWTH = 0.05, 0.2


def memory_mb(process_id):
    """A process's own memory, and its RSS."""
    status = Path(f"/proc/{process_id}/status").read_text()
    mb = {name: int(kib) * 1024 / 1e6 for name, kib in re.findall(r"(\w+):\s+(\d+) kB", status)}
    return mb["RssAnon"] + mb["VmSwap"], mb["VmRSS"]


class Soak:
    def __init__(self, robot, street, database, replacements):
        self._robot, self._database, self._replacements = robot, database, replacements
        shots = list(drive(street, step_m=0.5))
        self._frames = [image_message(shot.photo.load()) for shot in shots]
        self._wheels = list(wheel_odometry(shots, Transform.identity()))
        self._rng = np.random.default_rng(0)
        self._offset_ns, self._sent_ns, self._delays_ms = 0, {}, []
        self.events = Counter()
        robot.listen(Track, "track")
        robot.node.create_subscription(RecognizedBuilding, "landmark", self._on_result, 100)
        robot.publisher(CameraInfo, "camera_info").publish(camera_info(street.camera))
        self._camera = robot.publisher(Image, "image", qos_profile_sensor_data)
        self._loader = robot.node.create_client(LoadDatabase, "recognizer/load_database")

    def run(self, seconds):
        """Returns the results per second, the median and 99th delay, and the median memories."""
        memories, self._delays_ms = [], []
        for _ in self._robot.ticks(seconds):
            self._step(self.events["frames"])
            self.events["frames"] += 1
            memories.append(memory_mb(self._robot.process.pid))
        self.events.update(track.state for track in self._robot.heard["track"])
        for messages in self._robot.heard.values():
            messages.clear()
        delays = np.percentile(self._delays_ms or [np.nan], [50, 99])
        return len(self._delays_ms) / seconds, *delays, *np.median(memories, axis=0)

    def _step(self, number):
        if number % JUMP_EVERY == JUMP_EVERY - 1:
            self._offset_ns = 0 if self._offset_ns else int(self._rng.choice([-1e12, 1e12]))
            self.events["clock jumps"] += 1
        if number % SWAP_EVERY == SWAP_EVERY - 1:
            source = self._replacements[number // SWAP_EVERY % len(self._replacements)]
            Path(shutil.copy(source, f"{self._database}.new")).replace(self._database)
            self._loader.call_async(LoadDatabase.Request()).add_done_callback(self._on_swap)
        if number % GOAL_EVERY == 0:
            self._robot.action.send_goal_async(Relocalize.Goal(timeout_s=3.0))
            self._robot.deliver("initialpose", PoseWithCovarianceStamped())
        lap, index = divmod(number, len(self._frames))
        frame, odometry = self._frames[index], self._wheels[index]
        if lap % 2:
            odometry = self._wheels[-1] @ odometry
        if self._rng.random() < BAD_SHARE:
            encoding = str(self._rng.choice(["bgr8", "16UC1", "yuv422", "nonsense"]))
            data = array.array("B", bytes(int(self._rng.integers(5000))))
            frame = Image(width=frame.width, height=frame.height, encoding=encoding, data=data)
        now_ns = time.time_ns()
        frame.header = header(now_ns + self._offset_ns)
        self._sent_ns[now_ns + self._offset_ns] = now_ns
        self._robot.deliver("odom", odometry_message(odometry, now_ns + self._offset_ns))
        if number % harness.RATE_HZ == 0:
            self._robot.deliver(
                "gps/fix", NavSatFix(header=frame.header, latitude=48.0, longitude=8.0)
            )
        self._camera.publish(frame)

    def _on_swap(self, future):
        self.events["databases loaded" if future.result().success else "databases refused"] += 1

    def _on_result(self, result, delivery):
        sent_ns = self._sent_ns.pop(stamp_ns(result.header.stamp))
        self._delays_ms.append((delivery["received_timestamp"] - sent_ns) / 1e6)
        self.events[result.status] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=30)
    part_s = 60 * parser.parse_args().minutes / PARTS
    harness.as_a_camera_driver()
    street = Street()
    with TemporaryDirectory() as folder:
        first, second, cut, live = (Path(folder, f"{number}.db") for number in range(4))
        build_database(street.references(), first)
        build_database(street.references(bearings_deg=(-20, 3, 20)), second)
        cut.write_bytes(first.read_bytes()[:100_000])
        shutil.copy(first, live)
        with running_node(live, camera_mounting=MOUNTING, localize=True) as robot:
            soak = Soak(robot, street, live, (second, cut, first))
            parts = np.array([soak.run(part_s) for _ in range(PARTS)])
            tracebacks = robot.log.count("Traceback")

    print_table(
        ["Until minute", "Results per s", "Median delay, ms", "99th, ms", "Own, MB", "RSS, MB"],
        [[f"{x:.1f}" for x in ((n + 1) * part_s / 60, *part)] for n, part in enumerate(parts)],
    )
    print_table(["Event", "Count"], sorted(soak.events.items()))
    _, delays, _, own, rss = parts[WARM_UP_PARTS:].T
    change, rss_change = (abs(memory / memory[0] - 1).max() for memory in (own, rss))
    growth = np.median(delays[-3:]) / np.median(delays[:3]) - 1
    print(
        f"After warm-up, the node's own memory stayed within {change:.1%} "
        f"(RSS within {rss_change:.1%}) and the delay changed by {growth:+.1%}. "
        f"Tracebacks: {tracebacks}. The node's exit status: {robot.process.returncode}."
    )
    steady = change <= MAX_MEMORY_CHANGE and growth <= MAX_DELAY_GROWTH and parts[:, 0].all()
    return 0 if steady and not tracebacks and robot.process.returncode == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
