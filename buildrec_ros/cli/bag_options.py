"""The arguments that say how to read a bag, and those that save answers as a bag or trajectory."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any, Literal

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import InputError
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.recognition.result import Recognition
from buildrec_ros.sources.bag_files import is_bag
from buildrec_ros.sources.drive_options import NO_POSES, TF_POSES, BagOptions
from buildrec_ros.sources.tum import create_tum, tum_line


def add_bag_arguments(parser: ArgumentParser, use: Literal["frames", "queries", "mapping"]) -> None:
    """The fields of `BagOptions` that matter for this use."""
    parser.add_argument(
        "--rectified", action="store_true", help="the images are rectified, as on image_rect"
    )
    add = parser.add_argument_group(
        "bags", "Topics and frames are found where not given."
    ).add_argument
    add("--image-topic", metavar="TOPIC", help="raw or compressed images")
    add("--camera-info-topic", metavar="TOPIC", help="their CameraInfo")
    add("--base-frame", metavar="FRAME", help="the robot's base, whose pose a pose topic gives")
    add(
        "--camera-mounting",
        type=float,
        nargs=7,
        metavar=("X", "Y", "Z", "QX", "QY", "QZ", "QW"),
        help="the optical frame in the base frame, where TF does not give it",
    )
    if use == "frames":
        return
    parser.add_argument(
        "--map-frame", metavar="FRAME", help="the frame of the poses (default: the bag's, or map)"
    )
    add(
        "--pose-topic",
        metavar="TOPIC",
        help=f"a pose or odometry topic, '{TF_POSES}' or '{NO_POSES}'",
    )
    add(
        "--landmarks",
        "--labels",
        type=Path,
        metavar="CSV",
        help="landmarks by time range (landmark, start, end) or by position (landmark, x, y)",
    )
    if use == "queries":
        parser.add_argument(
            "--tum-truth", type=Path, metavar="FILE", help="write the camera's true poses, for evo"
        )
        return
    for name, default, text in (
        ("spacing", BagOptions.spacing_m, "between key frames"),
        ("stretch", BagOptions.stretch_m, "of route for each landmark, without --landmarks"),
    ):
        usage = f"distance {text} (default: {default:g})"
        add(f"--{name}", dest=f"{name}_m", type=float, metavar="METRES", help=usage)


def bag_options(args: Namespace) -> BagOptions:
    source = vars(args).get("source") or vars(args).get("queries")
    if vars(args).get("landmarks") and source and not is_bag(Path(source)):
        raise InputError(f"--landmarks and --labels are for a bag, and {source} is none")
    given: dict[str, Any] = {each.name: vars(args).get(each.name) for each in fields(BagOptions)}
    given["camera_mounting"] = tuple(args.camera_mounting or ())
    return BagOptions(**{name: value for name, value in given.items() if value is not None})


def add_output_arguments(parser: ArgumentParser) -> None:
    """For `result_outputs`."""
    parser.add_argument(
        "--output-bag", type=Path, metavar="FOLDER", help="record the answers as a new ROS 2 bag"
    )
    parser.add_argument(
        "--tum", type=Path, metavar="FILE", help="write the camera's poses, for evo"
    )


@contextmanager
def result_outputs(
    args: Namespace, database: Database
) -> Iterator[Callable[[Photo, Recognition], None]]:
    """A function that saves each answer where the user asked. Plain files are a second apart."""
    truth_path, numbers = vars(args).get("tum_truth"), count()
    if args.tum and truth_path and args.tum.resolve() == truth_path.resolve():
        raise InputError("--tum and --tum-truth need a file each")
    if args.output_bag and args.output_bag.exists():  # before an earlier trajectory is replaced
        raise InputError(f"{args.output_bag} exists: choose another name for the bag")
    with ExitStack() as stack:
        tum = args.tum and stack.enter_context(create_tum(args.tum))
        truth = truth_path and stack.enter_context(create_tum(truth_path))
        recorder = None
        if args.output_bag:
            from buildrec_ros.sources.bag_results import ResultRecorder
            from buildrec_ros.sources.bag_writer import BagWriter

            threshold = args.threshold or create_method(database.method, database.options).threshold
            bag = stack.enter_context(BagWriter(args.output_bag))
            recorder = ResultRecorder(bag, database.map_frame.frame_id, threshold)

        def record(photo: Photo, result: Recognition) -> None:
            stamp_ns = next(numbers) * 10**9 if photo.stamp_ns is None else photo.stamp_ns
            if tum and result.pose:
                tum.write(tum_line(stamp_ns, result.pose.map_from_camera))
            if truth and photo.map_from_camera:
                truth.write(tum_line(stamp_ns, photo.map_from_camera))
            if recorder:
                recorder.record(photo, result, stamp_ns)

        yield record
