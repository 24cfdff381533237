"""`buildrec recognize` on a long bag and on the same rendered frames as plain files.

Pose is off, which makes reading's share of the time largest.
Time and memory are taken from the end of the first tenth of each input to its last frame.
"""

import argparse
import csv
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import psutil

from buildrec_ros.mapping.editing import build_database
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.simulation import BASE_FROM_CAMERA, OVERCAST, Street, drive

DISTINCT_FRAMES = 50
PERIOD_NS = 33_333_333


def repeated(photos, count):
    return (
        replace(photos[i % len(photos)], stamp_ns=photos[0].stamp_ns + i * PERIOD_NS)
        for i in range(count)
    )


def write_files(folder, photos, count):
    for photo in photos:
        cv2.imwrite(str(folder / f"{photo.name}.jpg"), photo.load())
    with open(folder / "frames.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "fx", "fy", "cx", "cy"])
        for photo in repeated(photos, count):
            camera = photo.camera
            table.writerow([f"{photo.name}.jpg", camera.fx, camera.fy, camera.cx, camera.cy])
    return folder / "frames.csv"


def measure(database, path, count):
    """Milliseconds of wall and of CPU time for a frame, and megabytes early on and at most."""
    command = [sys.executable, "-m", "buildrec_ros", "recognize", database, path]
    command += ["--json", "--no-pose"]
    first, last = count // 10, count - 2  # the process must still be there to be measured
    memory, clocks = [], []
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        for index, _ in enumerate(process.stdout):
            if index in (first, last):
                clocks.append((time.perf_counter(), sum(process.cpu_times()[:2])))
            if first <= index <= last:
                memory.append(process.memory_info().rss / 1e6)
    if process.wait() or index + 1 != count:
        sys.exit(f"{path} was not answered in full")
    wall, cpu = (1e3 * (end - start) / (last - first) for start, end in zip(*clocks, strict=True))
    return wall, cpu, memory[0], max(memory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=10_000, help="of the long bag")
    long = parser.parse_args().frames
    short = max(long // 10, DISTINCT_FRAMES)
    street = Street()
    shots = drive(street, frames=DISTINCT_FRAMES, step_m=3.0, light=OVERCAST)
    photos = [replace(shot.photo, load=cache(shot.photo.load)) for shot in shots]
    with TemporaryDirectory() as name:
        folder = Path(name)
        build_database(street.references(), folder / "street.db")
        inputs = [("JPEG files", write_files(folder, photos, short), short)]
        for storage, codec, count in (
            ("mcap", "jpeg", long),
            ("sqlite3", "jpeg", short),
            ("mcap", "", short),
        ):
            path = folder / f"{storage}_{codec}"
            write_drive(path, repeated(photos, count), BASE_FROM_CAMERA, storage, codec)
            inputs.append((f"{storage}, {codec.upper() or 'raw'}", path, count))
        print("| Input | Frames | ms a frame | Against files | CPU ms | MB early | MB at most |")
        print("|---|---:|---:|---:|---:|---:|---:|")
        plain = None
        for label, path, count in inputs:
            wall, cpu, early, most = measure(folder / "street.db", path, count)
            plain = plain or wall
            print(
                f"| {label} | {count} | {wall:.1f} | {wall / plain - 1:+.0%} | {cpu:.1f} "
                f"| {early:.0f} | {most:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
