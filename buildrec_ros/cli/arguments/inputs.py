"""The arguments that several commands share, and what they open."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from buildrec_ros.cli.arguments.bag_options import add_bag_arguments, bag_options
from buildrec_ros.cli.arguments.session_options import add_rotate_argument
from buildrec_ros.database.facts import Source
from buildrec_ros.database.survey import Survey
from buildrec_ros.errors import InputError
from buildrec_ros.localization.settings import Settings
from buildrec_ros.outputs.findings import describe
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.sources.calibration import read_calibration
from buildrec_ros.sources.opening import SourceOptions, decoded_ahead, open_frames, open_queries
from buildrec_ros.threads import limit_threads

EXIT_SKIPPED = 1
MAX_FINDINGS = 25


def add_reference_arguments(parser: ArgumentParser) -> None:
    """SOURCE and its options, for `source_options`."""
    parser.add_argument(
        "source",
        type=Path,
        help="a folder of <landmark>/ folders, a photograph, manifest, COLMAP model, video or bag",
    )
    parser.add_argument("--images", type=Path, metavar="FOLDER", help="a COLMAP model's images")
    add_view_arguments(parser)


def add_view_arguments(parser: ArgumentParser) -> None:
    """The options of any source of views."""
    parser.add_argument("--landmark", default="", metavar="ID", help="label every photograph so")
    parser.add_argument(
        "--positions",
        type=Path,
        metavar="CSV",
        help="known camera positions: image or stamp, x, y, z",
    )
    add_rotate_argument(parser)
    _add_calibration(parser)
    add_bag_arguments(parser, "mapping")


def add_height_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--camera-height",
        dest="camera_height_m",
        type=float,
        metavar="METRES",
        help="above the ground: the scale, where there is no odometry and no position",
    )


def add_frame_arguments(parser: ArgumentParser) -> None:
    """INPUT... and its options, for `frames`."""
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="images, folders, CSV manifests, videos or bags"
    )
    _add_calibration(parser)
    add_bag_arguments(parser, "frames")


def add_query_arguments(parser: ArgumentParser) -> None:
    """QUERIES and its options, for `frames`."""
    parser.add_argument(
        "queries",
        help="a CSV manifest, a folder of <landmark>/ folders, ZuBuD's queries, a video or a bag",
    )
    _add_calibration(parser)
    add_bag_arguments(parser, "queries")


def add_recognizer_arguments(parser: ArgumentParser) -> None:
    """DATABASE and the settings, for `recognizer`."""
    parser.add_argument("database", type=Path)
    parser.add_argument(
        "--threshold",
        type=float,
        default=Settings.threshold,
        metavar="P",
        help="accept a landmark from this posterior (default: the method's own)",
    )
    parser.add_argument("--no-pose", action="store_true", help="name the landmark only")
    parser.add_argument(
        "--gate",
        action=BooleanOptionalAction,
        default=Settings.building_gate,
        help="skip frames that show no building",
    )
    parser.add_argument(
        "--threads", type=int, default=0, metavar="N", help="use at most N cores (default: all)"
    )


def source_options(args: Namespace) -> SourceOptions:
    bag = bag_options(args)
    camera = args.calibration and read_calibration(args.calibration, bag.rectified)
    given = {
        key: vars(args)[key]
        for key in ("landmark", "images", "positions", "rotate_deg", "camera_height_m")
        if key in args
    }
    return SourceOptions(camera, frame_id=bag.map_frame, bag=bag, **given)


def frames(args: Namespace) -> Source:
    """Those of INPUT... or QUERIES, each decoded while the one before it is in use."""
    options = source_options(args)
    source = (
        open_frames(args.inputs, options)
        if "inputs" in args
        else open_queries(args.queries, options)
    )
    return replace(source, photos=decoded_ahead(source.photos))


def recognizer(args: Namespace) -> Recognizer:
    if args.threads < 0:
        raise InputError(f"--threads must be 0 or more, not {args.threads}")
    if args.threads:
        limit_threads(args.threads)
    settings = Settings(args.threshold, not args.no_pose, args.gate)
    return Recognizer(args.database, settings)


def progress_bar(source: Source, shown: bool = True) -> "tqdm[Any]":
    """A bar over the source's photographs, drawn only on a terminal."""
    return tqdm(total=source.count, unit=" photos", leave=False, disable=None if shown else True)


def _add_calibration(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--calibration", type=Path, metavar="YAML", help="the camera's ROS calibration file"
    )


def print_survey(source: Source) -> None:
    """Say how the source's poses were worked out, if they were."""
    if source.survey:
        print(describe([Survey(**source.survey)], MAX_FINDINGS))
