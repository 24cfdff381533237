"""`buildrec map` on real photographs, and on a rendered route of ten times the length.

python -m benchmarks.mapping [bag] [video] [photographs] [laps] [length] [--peer] [--rows ...]

The images of `drive` are real, and its odometry, GPS and geotags simulated. Each map is made of the
even rows, or of two photographs in three, and asked about the others.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
import pycolmap
from PIL.ExifTags import GPS, IFD

from buildrec_ros import Database, MapFrame, Recognizer, Transform, open_queries
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.wording import seconds

SHARED = Path(__file__).parents[2] / "shared"
DRIVE = SHARED / "data" / "drive"
EARTH = MapFrame(origin=(48.98, 8.39, 115.0))  # as make_bag.py has it


def command(*arguments):
    """Its output, its seconds on the clock and on the processor, and its megabytes at most."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE)
    output = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    cost = time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000
    return output, dict(zip(("seconds", "cpu_s", "peak_mb"), cost, strict=True))


def make_map(source, database, *options):
    output, cost = command(
        "-m", "buildrec_ros", "map", source, "-o", database, "--overwrite", *options
    )
    print(output, end="", file=sys.stderr)
    return cost


def drive_rows(args):
    with open(DRIVE / args.manifest) as file:
        return list(csv.DictReader(file))[args.rows]


def every_other(args, first):
    """The even or the odd ones of the chosen rows, as START:STOP:STEP."""
    rows = args.rows
    return f"{rows.start + first * rows.step}:{rows.stop}:{2 * rows.step}"


def positions(rows):
    return np.array([[row[axis] for axis in "xyz"] for row in rows], float)


def poses_in(database, queries):
    recognizer = Recognizer(database)
    return [recognizer.recognize_photo(photo).pose for photo in open_queries(queries).photos]


def accuracy(poses, truth, frame):
    posed = np.array([pose is not None for pose in poses])
    found = np.array([pose.map_from_camera.translation for pose in poses if pose])
    similarity = pycolmap.estimate_sim3d(found, truth[posed])
    errors = np.linalg.norm(similarity * found - truth[posed], axis=1)
    sigmas = np.array([np.linalg.eigvalsh(p.covariance[:3, :3])[-1] ** 0.5 for p in poses if p])
    figures = {
        "posed": posed.mean(),
        "rms_m": np.sqrt(np.mean(errors**2)),
        "scale_error": 1 / similarity.scale - 1,
        "median_sigma_m": np.median(sigmas),
        "within_3_sigma": np.mean(errors < 3 * sigmas),
    }
    if frame.origin:
        on_earth = np.array([EARTH.viewpoint_of(frame.geotag_of(each))[:2] for each in found])
        figures["earth_rms_m"] = np.sqrt(np.mean(np.sum((on_earth - truth[posed, :2]) ** 2, 1)))
    return figures


def bag(work, args):
    for name, first in (("even", 0), ("odd", 1)):
        part = f"{DRIVE / args.manifest}@{every_other(args, first)}"
        command(SHARED / "tools/make_bag.py", work / name, part, "--gps", "--seed", args.seed)
    cost = make_map(work / "even", work / "bag.db")
    if args.peer:
        script = SHARED / "peers/colmap_map.py"
        peer = json.loads(command(script, DRIVE / args.manifest, every_other(args, 0))[0])
        cost |= {f"peer_{name}": value for name, value in peer.items()}
        cost["share_of_peer"] = cost["seconds"] / peer["seconds"]
    database = Database(work / "bag.db")
    cost["mb_per_km"] = database.container.size_bytes / 1e3 / database.surveys[0]["route_m"]
    poses, truth = poses_in(database.path, work / "odd"), positions(drive_rows(args)[1::2])
    return accuracy(poses, truth, database.map_frame) | cost


def video(work, args):
    rows = drive_rows(args)
    for name, start in (("even.mp4", 0), ("odd.mp4", 1)):
        with av.open(str(work / name), "w") as container:
            stream = container.add_stream("libx264", 5, width=930, height=282)
            for row in rows[start::2]:
                pixels = cv2.imread(str(DRIVE / row["image"]))[:, :930].copy()
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
            container.mux(stream.encode())
    cost = make_map(work / "even.mp4", work / "video.db", "--camera-height", 1.65)
    poses = poses_in(work / "video.db", work / "odd.mp4")
    return accuracy(poses, positions(rows[1::2]), MapFrame()) | cost


def save_geotagged(path, row, position):
    def sexagesimal(degrees):
        return int(degrees), int(degrees * 60 % 60), round(degrees * 3600 % 60, 5)

    geotag, exif = EARTH.geotag_of(position), PIL.Image.Exif()
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLatitude: sexagesimal(geotag.latitude),
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: sexagesimal(geotag.longitude),
    }
    path.parent.mkdir(exist_ok=True)
    PIL.Image.open(DRIVE / row["image"]).save(path, exif=exif, quality=95)


def photographs(work, args):
    """Every tenth row, with no calibration and geotags that are 3 m off on each axis."""
    rows, random = drive_rows(args)[args.seed % 10 :: 10], np.random.default_rng(args.seed)
    for at, (row, position) in enumerate(zip(rows, positions(rows), strict=True)):
        folder = "asked" if at % 3 == 1 else "mapped"
        save_geotagged(work / folder / f"{at}.jpg", row, position + random.normal(0, 3, 3))
    cost = make_map(work / "mapped", work / "photographs.db")
    views = {view.name: view.map_from_camera for view in Database(work / "photographs.db").views}
    poses, between = poses_in(work / "photographs.db", work / "asked"), 0
    for at, pose in zip(range(1, len(rows), 3), poses, strict=True):
        before, after = views[f"{at - 1}.jpg"], views.get(f"{at + 1}.jpg")
        if pose and before and after:
            ends = np.array([before.translation, after.translation])
            offset = pose.map_from_camera.translation - ends.mean(0)
            between += np.linalg.norm(offset) < np.linalg.norm(ends[1] - ends[0]) / 2
    elsewhere = sum(pose is not None for pose in poses) - between
    placed = np.mean([pose is not None for pose in views.values()])
    return {
        "placed": placed,
        "asked": len(poses),
        "between": between,
        "elsewhere": elsewhere,
    } | cost


def laps(work, args):
    """Angles are about the middle of the first lap, of which one loop makes 360 degrees."""
    videos, database = SHARED / "data" / "videos", work / "laps.db"
    cost = make_map(videos / "lap1.mp4", database, "--camera-height", 1.6)
    route = Database(database).positions.poses[:, :2] @ [1, 1j]
    lines = command("-m", "buildrec_ros", "track", database, videos / "lap2.mov", "--json")[0]
    tracks = [json.loads(line)["track"] for line in lines.splitlines()]
    tracked = [complex(*each["position"][:2]) for each in tracks if each["state"] == "tracking"]
    first, second = (
        np.degrees(np.unwrap(np.angle(np.array(x) - route.mean()))) for x in (route, tracked)
    )
    steps = np.diff(second) * np.sign(first[-1] - first[0])
    return {
        "loops": len(Database(database).surveys[0]["loops"]),
        "first_lap_deg": abs(first[-1] - first[0]),
        "tracking": len(tracked) / len(tracks),
        "second_lap_deg": steps.sum(),
        "longest_step_deg": steps.max(),
        "longest_step_back_deg": -steps.min(),
    } | cost


def length(work, args):
    """Rendered: along a street and back, with odometry that drifts, at two lengths."""
    from buildrec_ros.simulation import BASE_FROM_CAMERA, Street, drive

    figures = {}
    for buildings in (3, 37):
        street, random = Street(args.seed, buildings, 0), np.random.default_rng(args.seed)
        out, back = (list(drive(street, step_m=2.0, seed=lane)) for lane in (0, 1))
        shots, photos, odometry = [*out, *back[::-1]], [], out[0].map_from_base
        for at, (before, shot) in enumerate(zip([shots[0], *shots], shots, strict=False)):
            step = before.map_from_base.inverse() @ shot.map_from_base
            slip = Transform.from_rotation_vector((0, 0, random.normal(0.001, 0.001)))
            odometry = odometry @ Transform(step.rotation, 1.02 * step.translation) @ slip
            pose, stamp_ns = odometry @ BASE_FROM_CAMERA, out[0].photo.stamp_ns + at * 10**9
            photos.append(replace(shot.photo, map_from_camera=pose, stamp_ns=stamp_ns))
        path = work / f"street_{buildings}"
        write_drive(path, photos, BASE_FROM_CAMERA, codec="jpeg", map_frame="odom")
        cost = make_map(path, path.with_suffix(".db"))
        database = Database(path.with_suffix(".db"))
        truth = {
            f"{path.name}@{seconds(p.stamp_ns)}": s.photo
            for p, s in zip(photos, shots, strict=True)
        }
        views = [view for view in database.views if view.map_from_camera]
        found = np.array([view.map_from_camera.translation for view in views])
        true = np.array([truth[view.name].map_from_camera.translation for view in views])
        errors = np.linalg.norm(pycolmap.estimate_sim3d(found, true) * found - true, axis=1)
        survey = database.surveys[0]
        own = {"frames": len(photos), "placed": survey["placed"] / survey["shots"]}
        own |= {"loops": len(survey["loops"]), "rms_m": np.sqrt(np.mean(errors**2))}
        figures |= {f"{name}_{buildings}": value for name, value in (own | cost).items()}
    return figures


def main():
    parts = {part.__name__: part for part in (bag, video, photographs, laps, length)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--peer", action="store_true", help="time COLMAP's mapper on the bag too")
    parser.add_argument("--manifest", default="first.csv", help="of drive")
    parser.add_argument(
        "--rows",
        type=lambda text: slice(*map(int, text.split(":"))),
        default="0:400:1",
        metavar="START:STOP:STEP",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the maps")
    args = parser.parse_args()
    for name in args.parts:
        with tempfile.TemporaryDirectory() as work:
            figures = parts[name](args.keep or Path(work), args)
        print(name, json.dumps({key: round(float(x), 3) for key, x in figures.items()}), flush=True)


if __name__ == "__main__":
    main()
