"""Saving the answers as a bag or a trajectory."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import InputError
from buildrec_ros.localization.result import Recognition
from buildrec_ros.outputs.tum import create_tum, tum_line
from buildrec_ros.recognizer import Recognizer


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
    args: Namespace, recognizer: Recognizer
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
            from buildrec_ros.outputs.bag_results import ResultRecorder
            from buildrec_ros.outputs.bag_writer import BagWriter

            bag = stack.enter_context(BagWriter(args.output_bag))
            frame_id = recognizer.database.map_frame.frame_id
            recorder = ResultRecorder(bag, frame_id, recognizer.threshold)

        def record(photo: Photo, result: Recognition) -> None:
            stamp_ns = next(numbers) * 10**9 if photo.stamp_ns is None else photo.stamp_ns
            if tum and result.pose:
                tum.write(tum_line(stamp_ns, result.pose.map_from_camera))
            if truth and photo.map_from_camera:
                truth.write(tum_line(stamp_ns, photo.map_from_camera))
            if recorder:
                recorder.record(photo, result, stamp_ns)

        yield record
