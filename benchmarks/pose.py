"""The accuracy of poses and the honesty of their covariances, on real and on rendered images.

python -m benchmarks.pose [real] [relative] [hard] [rendered] [--peer PYTHON]
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.datasets import DATA, database_of, percent, pose_photos, print_table
from benchmarks.peers import run_peer
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.pose import PoseEstimator
from buildrec_ros.localization.query import Query
from buildrec_ros.localization.result import Pose
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.simulation import Light, Street

CHI2_95 = 7.815  # of three degrees of freedom
HEADER = (
    "Queries",
    "Poses given",
    "Within 0.25 m and 2°",
    "Median error",
    "Worst",
    "In the 95% region",
    "Median σ, worst axis",
)
Locate = Callable[[Photo], Pose | None]


def told_the_landmark(database: Database) -> Locate:
    """The pose stage alone, started from the nearest view of the right landmark."""
    localizer, views = PoseEstimator(database), list(database.views)

    def locate(photo: Photo) -> Pose | None:
        own = [i for i, view in enumerate(views) if view.landmark == photo.landmark]
        best = min(own, key=lambda i: views[i].map_from_camera.distance_to(photo.map_from_camera))
        return localizer.locate(Query(photo.load(), photo.camera), [best]).pose

    return locate


def figures(queries: Sequence[Photo], poses: Iterable[Pose | None]) -> list[object]:
    """One row under HEADER. The region and σ are those of the position."""
    rows = []
    for photo, pose in zip(queries, poses, strict=True):
        if pose:
            shift = pose.map_from_camera.difference_to(photo.map_from_camera)[:3]
            spread = pose.covariance[:3, :3]
            rows.append(
                (
                    *pose.map_from_camera.distance_to(photo.map_from_camera),
                    shift @ np.linalg.solve(spread, shift),
                    np.sqrt(np.linalg.eigvalsh(spread)[-1]),
                )
            )
    if not rows:
        return [len(queries), 0, *"-" * 5]
    metres, degrees, chi2, sigma = np.transpose(rows)
    return [
        len(queries),
        len(rows),
        percent(np.sum((metres < 0.25) & (degrees < 2)) / len(queries)),
        f"{100 * np.median(metres):.1f} cm, {np.median(degrees):.3f}°",
        f"{100 * metres.max():.1f} cm",
        percent(np.mean(chi2 < CHI2_95)),
        f"{100 * np.median(sigma):.1f} cm",
    ]


def real(arguments: argparse.Namespace) -> None:
    queries, recognizer = pose_photos("queries"), Recognizer(database_of(pose_photos("references")))
    results = [recognizer.recognize_photo(photo) for photo in queries]
    print_table(HEADER, [figures(queries, (r.pose for r in results))], "Metric pose, real")
    if not arguments.peer:
        return
    peer = run_peer(arguments.peer, "colmap_pose.py", DATA / "pose")
    ours_ms = np.median([r.time_ms for r in results])
    print_table(
        ("Peer within 0.25 m and 2°", "Peer's median error", "Peer's ms", "Our ms", "Ratio"),
        [
            (
                percent(peer["within_25cm_2deg"]),
                f"{100 * peer['median_m']:.1f} cm, {peer['median_deg']:.3f}°",
                peer["median_ms"],
                f"{ours_ms:.0f}",
                f"{peer['median_ms'] / ours_ms:.0f}",
            )
        ],
        "Against COLMAP's routines: medians, ours with recognition",
    )


def relative(_: argparse.Namespace) -> None:
    references, queries = pose_photos("references"), pose_photos("queries")
    poses = {photo.name: photo.map_from_camera for photo in references}
    recognizer = Recognizer(
        database_of(replace(photo, map_from_camera=None) for photo in references)
    )
    errors = []
    for photo in queries:
        if found := recognizer.recognize_photo(photo).relative_pose:
            truth = poses[found.view].inverse() @ photo.map_from_camera
            cosine = found.direction @ truth.translation / np.linalg.norm(truth.translation)
            turn_deg = truth.distance_to(Transform.from_pose((0, 0, 0), found.orientation))[1]
            errors.append((turn_deg, np.degrees(np.arccos(min(cosine, 1)))))
    columns = [f"{np.median(each):.2f}°, {each.max():.2f}°" for each in np.transpose(errors)]
    print_table(
        ("Queries", "Poses given", "Rotation: median, worst", "Direction: median, worst"),
        [(len(queries), len(errors), *columns)],
        "Relative pose, real, with the references' poses taken out",
    )


def hard(_: argparse.Namespace) -> None:
    def rows() -> Iterator[list[object]]:
        for name, references, queries in hard_cases():
            yield [
                name,
                *figures(queries, map(told_the_landmark(database_of(references)), queries)),
            ]

    print_table(("Case", *HEADER), rows(), "Harder maps of the real sites, pose stage alone")


def hard_cases() -> Iterator[tuple[str, list[Photo], list[Photo]]]:
    references, queries = pose_photos("references"), pose_photos("queries")
    yield "Every sixth photograph", [p for p in references if in_sixes(p)], queries

    rng = np.random.default_rng(0)
    deviations = np.repeat([0.05, np.radians(0.4)], 3)
    shaken = [
        replace(photo, map_from_camera=photo.map_from_camera.moved(rng.normal(0, deviations)))
        for photo in references
    ]
    yield "Map poses off by 5 cm and 0.4°", shaken, queries

    halves = [cropped(p, 400, 624) for p in references if p.landmark == "entry"][:2]
    for name, left in (("mapped", 624), ("unmapped", 0)):
        strips = [cropped(photo, left, 400) for photo in queries if photo.landmark == "entry"]
        yield f"Repeated windows, {name} wing", halves, strips


def in_sixes(photo: Photo) -> bool:
    """Church photographs from 14 on are a second pass, which would close the gaps again."""
    number = int(Path(photo.name).stem[-2:])
    return number % 6 == 0 and number < 14


def cropped(photo: Photo, left: int, width: int) -> Photo:
    camera = replace(photo.camera, width=width, cx=photo.camera.cx - left)
    return replace(photo, load=lambda: photo.load()[:, left : left + width].copy(), camera=camera)


def rendered(arguments: argparse.Namespace) -> None:
    street = Street(seed=3)
    locate = told_the_landmark(database_of(street.references().photos))

    def rows() -> Iterator[list[object]]:
        for distance_m in (5, 20, 50):
            queries = list(shots(street, distance_m, arguments.shots))
            yield [f"{distance_m} m", *figures(queries, map(locate, queries))]

    print_table(("Range", *HEADER), rows(), "Rendered street, mapped from 14 m, pose stage alone")


def shots(street: Street, distance_m: int, count: int) -> Iterator[Photo]:
    """Views of the landmarks from random bearings, in random light, with the camera askew."""
    rng = np.random.default_rng(distance_m)
    for number in range(count):
        building = street.known[number % len(street.known)]
        pose = street.view_of(building, distance_m, rng.uniform(-30, 30))
        pose = pose.moved(rng.normal(0, [0.5, 0, 0.1, 0.03, 0.03, 0.03]))
        load = partial(street.render, pose, Light.random(rng), seed=100 + number)
        yield Photo(str(number), load, building.id, street.camera, pose)


def main() -> None:
    parts = {part.__name__: part for part in (real, relative, hard, rendered)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--peer", metavar="PYTHON", help="time the peer with this Python")
    parser.add_argument("--shots", type=int, default=160, help="rendered queries at each range")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in arguments.parts or parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
