"""The arguments that say how to read a bag."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

from buildrec_ros.errors import InputError
from buildrec_ros.sources.bag.files import is_bag
from buildrec_ros.sources.bag.options import NO_POSES, TF_POSES, BagOptions
from buildrec_ros.sources.video.file import is_video


def add_bag_arguments(parser: ArgumentParser, use: Literal["frames", "queries", "mapping"]) -> None:
    """The fields of `BagOptions` that matter for this use."""
    parser.add_argument(
        "--rectified",
        action="store_true",
        help="the images are rectified (a bag's image_rect is known to be)",
    )
    add = parser.add_argument_group(
        "bags", "Topics and frames are found where not given."
    ).add_argument
    add("--image-topic", metavar="TOPIC", help="raw or compressed images")
    add("--camera-info-topic", metavar="TOPIC", help="their CameraInfo")
    add("--odom-topic", metavar="TOPIC", help="wheel odometry, instead of that in TF")
    add("--gps-topic", metavar="TOPIC", help="NavSatFix messages")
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
        ("stretch", BagOptions.stretch_m, "of route for each landmark that has no name"),
    ):
        usage = f"distance {text} (default: {default:g})"
        add(f"--{name}", dest=f"{name}_m", type=float, metavar="METRES", help=usage)


def bag_options(args: Namespace) -> BagOptions:
    source = vars(args).get("source") or vars(args).get("queries")
    if (
        vars(args).get("landmarks")
        and source
        and not (is_bag(Path(source)) or is_video(Path(source)))
    ):
        raise InputError(f"--landmarks and --labels are for a bag or video, not {source}")
    given: dict[str, Any] = {each.name: vars(args).get(each.name) for each in fields(BagOptions)}
    given["camera_mounting"] = tuple(args.camera_mounting or ())
    return BagOptions(**{name: value for name, value in given.items() if value is not None})
