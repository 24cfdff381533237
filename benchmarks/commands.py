"""Time each command, as a process of its own, on one core and on two.

    python -m benchmarks.commands [--frames 10] [--cores 1 2]

The input is a rendered street, and then one ten times as long. `demo` and `replay` need ROS.
"""

import argparse
import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import cv2

from benchmarks.datasets import print_table
from buildrec_ros.database.facts import MapFrame
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.ros.loopback import loopback_environment
from buildrec_ros.simulation import BASE_FROM_CAMERA, NOON, OVERCAST, Street, drive
from buildrec_ros.simulation.story import wheel_odometry
from buildrec_ros.sources.manifests import INTRINSICS, POSE
from buildrec_ros.sources.photos import read_photo

COMMANDS = (
    "--help",
    "build first -o plain.db",
    "build first.csv -o posed.db",
    "build first_geotags.csv -o earth.db",
    "build first_bag -o bag.db",
    "map first_bag -o map.db",
    "info posed.db",
    "info map.db --verify --report map.html",
    "export earth.db --geojson route.geojson",
    "export posed.db --colmap model",
    "recognize posed.db one.jpg",
    "recognize posed.db second.csv",
    "recognize plain.db second.mp4",
    "track posed.db second_bag",
    "classify second",
    "evaluate posed.db second_bag --report report.html",
    "replay second_bag --rate 1000 --wait 0",
    "add plain.db one.jpg",
    "add posed.db second.csv",
    "remove posed.db bakery",
    "upgrade posed.db",
)
STEP_M, FRAMES_PER_LANDMARK = 2.0, 6
EARTH = MapFrame(origin=(51.5, -0.1, 0.0))


def write_inputs(folder, part, shots):
    """A drive as a folder, manifests, a bag and a video."""
    rows, frames = [("image", "landmark", *POSE, *INTRINSICS)], []
    geotags = [("image", "latitude", "longitude")]
    for shot, wheels in zip(shots, wheel_odometry(shots, Transform.identity()), strict=True):
        photo, pose = shot.photo, shot.photo.map_from_camera
        path = folder / part / photo.landmark / Path(photo.name).with_suffix(".jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), photo.load())
        lens = [getattr(photo.camera, name) for name in INTRINSICS]
        rows.append((path, photo.landmark, *pose.translation, *pose.quaternion, *lens))
        geotags.append((path, *EARTH.geotag_of(pose.translation).row[:2]))
        frames.append(replace(photo, load=partial(read_photo, path), odom_from_base=wheels))
    for name, table in (part, rows), (f"{part}_geotags", geotags):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(table)
    write_drive(folder / f"{part}_bag", frames, BASE_FROM_CAMERA, codec="jpeg")
    with av.open(str(folder / f"{part}.mp4"), "w") as video:
        stream = video.add_stream("h264", 5, {"preset": "ultrafast"})
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame.load(), "bgr24")))
        video.mux(stream.encode())


def measure(folder, cores, command):
    """Seconds of wall and of CPU time, and peak memory in MB."""
    paths = {"PYTHONPATH": os.pathsep.join(sys.path), "XDG_CACHE_HOME": str(folder)}
    start, before, peak = time.perf_counter(), os.times(), 0
    with subprocess.Popen(
        [sys.executable, "-m", "buildrec_ros", *command.split()],
        cwd=folder,
        env=os.environ | loopback_environment() | paths,
        stdout=subprocess.DEVNULL,
        preexec_fn=partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores]),
    ) as process:
        # The child's own high-water mark: the one that wait4 reports starts at this process's.
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"buildrec {command} failed")
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]), peak / 1024


def measure_all(frames, core_counts, commands):
    """For each command, its measures on each number of cores."""
    street = Street(known=frames // FRAMES_PER_LANDMARK + 2, unknown=0)
    with tempfile.TemporaryDirectory() as name:
        inputs, found = Path(name), {command: [] for command in commands}
        for seed, (part, light) in enumerate((("first", NOON), ("second", OVERCAST))):
            shots = list(drive(street, 2 + seed, frames, STEP_M, light, seed))
            write_inputs(inputs, part, shots)
        cv2.imwrite(str(inputs / "one.jpg"), shots[1].photo.load())
        for cores in core_counts:
            with tempfile.TemporaryDirectory() as folder:
                for path in inputs.iterdir():
                    Path(folder, path.name).symlink_to(path)
                for command in commands:
                    found[command].append(measure(Path(folder), cores, command))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=10, help="of the small input")
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    small = measure_all(args.frames, args.cores, (*COMMANDS, "demo"))
    large = measure_all(10 * args.frames, args.cores, COMMANDS)

    def cells(runs):
        if not runs:
            return [""] * (len(args.cores) + 2)
        _, cpu_s, peak_mb = runs[-1]
        return [*(f"{run[0]:.2f}" for run in runs), f"{cpu_s:.2f}", f"{peak_mb:.0f}"]

    columns = [*(f"s on {cores}" for cores in args.cores), "CPU s", "MB"]
    print_table(
        ["Command", *(f"{size}: {column}" for size in ("small", "large") for column in columns)],
        [[f"`{name}`", *cells(runs), *cells(large.get(name))] for name, runs in small.items()],
        f"Drives of {args.frames} and {10 * args.frames} rendered frames, by the number of cores",
    )


if __name__ == "__main__":
    main()
