"""`buildrec recognize`."""

import json
import re
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cv2

from buildrec_ros.arrays import Image
from buildrec_ros.cli.arguments import inputs
from buildrec_ros.cli.arguments.outputs import add_output_arguments, result_outputs
from buildrec_ros.cli.arguments.session_options import add_rotate_argument, session_settings
from buildrec_ros.database.atomic import write_file
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import InputError
from buildrec_ros.localization.result import Recognition
from buildrec_ros.tracking.frame import frames_of
from buildrec_ros.tracking.session import Session
from buildrec_ros.wording import located, printable


def add_arguments(parser: ArgumentParser) -> None:
    inputs.add_recognizer_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each frame")
    parser.add_argument(
        "--explain",
        type=Path,
        nargs="?",
        const=Path("explained"),
        metavar="FOLDER",
        help="draw why each frame got its answer, into FOLDER (default: %(const)s)",
    )
    inputs.add_frame_arguments(parser)
    add_rotate_argument(parser)
    add_output_arguments(parser)


def run(args: Namespace) -> int:
    if args.explain and args.explain.is_file():
        raise InputError(f"--explain takes a folder, not {args.explain}: put it after the inputs")
    recognizer, source, unreadable, count = inputs.recognizer(args), inputs.frames(args), 0, 0
    session = Session(recognizer, session_settings(args))
    with (
        result_outputs(args, recognizer) as record,
        inputs.progress_bar(source, shown=not sys.stdout.isatty()) as bar,
    ):
        for count, (photo, frame) in enumerate(frames_of(source.photos), 1):
            step = session.step(frame)
            result = step.recognition
            print(_as_json(photo, result) if args.json else _as_text(photo, result))
            record(photo, step)
            if step.image is None:
                unreadable += 1
            elif args.explain:
                _explain(args.explain, count, photo.name, step.image, result, recognizer.database)
            bar.update()
    if args.explain:
        print(f"buildrec: the pictures are in {args.explain}", file=sys.stderr)
    if unreadable:
        print(f"buildrec: {unreadable} of {count} frames could not be read", file=sys.stderr)
    return inputs.EXIT_SKIPPED if unreadable else 0


def _as_json(photo: Photo, result: Recognition) -> str:
    stamp = {} if photo.stamp_ns is None else {"stamp_ns": photo.stamp_ns}
    return json.dumps({"image": photo.name} | result.to_json() | stamp)


def _as_text(photo: Photo, result: Recognition) -> str:
    if landmark := result.landmark:
        name = f' "{landmark.name}"' if landmark.name else ""
        text = f"{landmark.id}{name}, posterior {result.posterior:.3f}"
    else:
        text = f"{result.status.value} ({result.reason})"
    if pose := result.pose:
        text += f", camera at {located(pose.map_from_camera.translation, pose.covariance)}"
    elif place := result.place:
        text += ", near {:.0f} {:.0f} +/- {:.0f} m".format(*place.position[:2], place.error_m)
    if result.place and result.place.latitude is not None:
        text += f", latitude {result.place.latitude:.7f}, longitude {result.place.longitude:.7f}"
    if landmark and not pose:
        text += f", no pose ({result.pose_reason})"
    return printable(f"{photo.name}: {text}")


def _explain(
    folder: Path, number: int, name: str, image: Image, result: Recognition, database: Database
) -> None:
    from buildrec_ros.outputs.explain import explain

    picture = explain(image, result, database)
    stem = re.sub(r"[^\w.-]+", "_", Path(name).stem)[-50:]
    folder.mkdir(parents=True, exist_ok=True)
    jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
    write_file(folder / f"{number:05d}_{stem}.explained.jpg", jpeg)
