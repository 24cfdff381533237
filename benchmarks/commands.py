"""Time each command, as a process of its own, on a rendered input and on one ten times larger."""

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

import cv2

from benchmarks.datasets import print_table
from buildrec_ros.database.facts import Photo
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.simulation import OVERCAST, Street
from buildrec_ros.sources.manifests import INTRINSICS, POSE
from buildrec_ros.sources.photos import read_photo

COMMANDS = (
    "build references -o plain.db",
    "build references.csv -o posed.db",
    "build references_bag -o drive.db",
    "info posed.db",
    "info posed.db --verify",
    "recognize posed.db queries/{first}/0.jpg",
    "recognize posed.db queries.csv --json",
    "recognize posed.db queries_bag --json",
    "classify queries",
    "evaluate posed.db queries.csv --report report.html",
    "add posed.db queries.csv",
    "remove posed.db {first}",
    "upgrade posed.db",
)


def write_inputs(folder: Path, part: str, photos: list[Photo]) -> None:
    """The photographs as a folder, a manifest and a bag."""
    rows, frames = [("image", "landmark", *POSE, *INTRINSICS)], []
    for number, photo in enumerate(photos):
        path = folder / part / Path(photo.name).with_suffix(".jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), photo.load())
        pose, lens = photo.map_from_camera, [getattr(photo.camera, name) for name in INTRINSICS]
        numbers = [*pose.translation.tolist(), *pose.quaternion.tolist(), *lens]
        rows.append((path.relative_to(folder), photo.landmark, *numbers))
        frames.append(replace(photo, load=partial(read_photo, path), stamp_ns=(number + 1) * 10**9))
    with (folder / f"{part}.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    write_drive(folder / f"{part}_bag", frames, codec="jpeg")


def measure(folder: Path, command: str) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    words = [sys.executable, "-m", "buildrec_ros", *command.split()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    start = time.perf_counter()
    with subprocess.Popen(words, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as process:
        peak = 0
        # The child's own high-water mark: the one that wait4 reports starts at this process's.
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"buildrec {command} failed")
    return time.perf_counter() - start, peak / 1024


def measure_all(landmarks: int) -> list[tuple[float, float]]:
    street = Street(known=landmarks, unknown=1)
    poses = [(building.id, street.view_of(building, 12, 10)) for building in street.known]
    queries = [
        Photo(f"{key}/0.jpg", partial(street.render, pose, OVERCAST), key, street.camera, pose)
        for key, pose in poses
    ]
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name), "references", list(street.references().photos))
        write_inputs(Path(name), "queries", queries)
        return [measure(Path(name), command.format(first=poses[0][0])) for command in COMMANDS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--landmarks", type=int, default=5, help="of the small input")
    count = parser.parse_args().landmarks
    rows = [
        [
            f"`{command.format(first='ID')}`",
            f"{s:.2f}",
            f"{big_s:.2f}",
            f"{big_s / s:.1f}",
            round(mb),
            round(big_mb),
        ]
        for command, (s, mb), (big_s, big_mb) in zip(
            COMMANDS, measure_all(count), measure_all(10 * count), strict=True
        )
    ]
    header = ["command", "small, s", "large, s", "ratio", "small, MB", "large, MB"]
    title = f"{count} and {10 * count} rendered landmarks, with 3 views and 1 query each"
    print_table(header, rows, title)


if __name__ == "__main__":
    main()
