"""The files that commands write beside a database."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import InputError
from buildrec_ros.outputs.tum import create_tum, tum_line
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.tracking.frame import Step


def output_file(*suffixes: str) -> Callable[[str], Path]:
    """An argument's type. A slip must cost neither a file of another kind nor a long run."""

    def checked(name: str) -> Path:
        path = Path(name)
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise InputError(f"cannot write {path}: the file must end in {' or '.join(suffixes)}")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        return path

    return checked


def add_report_argument(parser: ArgumentParser, purpose: str = "show the map from above") -> None:
    parser.add_argument("--report", type=output_file(".html", ".htm"), metavar="HTML", help=purpose)


def add_output_arguments(parser: ArgumentParser, tracked: bool = False) -> None:
    """For `result_outputs`."""
    parser.add_argument(
        "--output-bag", type=Path, metavar="FOLDER", help="record the answers as a new ROS 2 bag"
    )
    poses = "the base's track" if tracked else "the camera's poses"
    parser.add_argument("--tum", type=Path, metavar="FILE", help=f"write {poses}, for evo")


@contextmanager
def result_outputs(
    args: Namespace, recognizer: Recognizer, tracked: bool = False
) -> Iterator[Callable[[Photo, Step], None]]:
    """A function that saves each answer where the user asked, with its track if `tracked`."""
    truth_path = vars(args).get("tum_truth")
    if args.tum and truth_path and args.tum.resolve() == truth_path.resolve():
        raise InputError("--tum and --tum-truth need a file each")
    if args.output_bag and args.output_bag.exists():  # before an earlier trajectory is replaced
        raise InputError(f"{args.output_bag} exists: choose another name for the bag")
    with ExitStack() as stack:
        create = partial(create_tum, body="base") if tracked else create_tum
        tum = args.tum and stack.enter_context(create(args.tum))
        truth = truth_path and stack.enter_context(create_tum(truth_path))
        if args.output_bag:
            from buildrec_ros.outputs.bag_results import record_step
            from buildrec_ros.outputs.bag_writer import BagWriter

            bag = stack.enter_context(BagWriter(args.output_bag))

        def record(photo: Photo, step: Step) -> None:
            if tum and tracked and (base := step.track.pose):
                tum.write(tum_line(step.frame.stamp_ns, base.map_from_base))
            if tum and not tracked and (pose := step.recognition.pose):
                tum.write(tum_line(step.frame.stamp_ns, pose.map_from_camera))
            if truth and photo.map_from_camera:
                truth.write(tum_line(step.frame.stamp_ns, photo.map_from_camera))
            if args.output_bag:
                record_step(bag, step, recognizer.database.map_frame.frame_id, tracked)

        yield record
