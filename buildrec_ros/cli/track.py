"""`buildrec track`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter

from buildrec_ros.cli.arguments import inputs
from buildrec_ros.cli.arguments.outputs import add_output_arguments, result_outputs
from buildrec_ros.cli.arguments.session_options import add_rotate_argument, session_settings
from buildrec_ros.tracking.frame import Step, frames_of
from buildrec_ros.tracking.session import Session
from buildrec_ros.tracking.track import State
from buildrec_ros.wording import counted, located, printable


def add_arguments(parser: ArgumentParser) -> None:
    inputs.add_recognizer_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each frame")
    inputs.add_frame_arguments(parser)
    add_rotate_argument(parser)
    add_output_arguments(parser, tracked=True)


def run(args: Namespace) -> int:
    recognizer, source = inputs.recognizer(args), inputs.frames(args)
    session = Session(recognizer, session_settings(args), fast_path=True)
    states: Counter[State] = Counter()
    unreadable = 0
    with (
        result_outputs(args, recognizer, tracked=True) as record,
        inputs.progress_bar(source, shown=not sys.stdout.isatty()) as bar,
    ):
        for photo, frame in frames_of(source.photos):
            step = session.step(frame)
            print((_as_json if args.json else _as_text)(photo.name, step))
            record(photo, step)
            states[step.track.state] += 1
            unreadable += step.image is None
            bar.update()
    counts = [f"{states[state]:,} {state.value}" for state in State]
    counts += [f"{unreadable:,} could not be read"] * bool(unreadable)
    print(f"buildrec: {counted(states.total(), 'frame')}: {', '.join(counts)}", file=sys.stderr)
    return inputs.EXIT_SKIPPED if unreadable else 0


def _landmark(step: Step) -> str | None:
    landmark = step.recognition.landmark
    return landmark.id if landmark else step.belief.landmark_id or None


def _as_json(name: str, step: Step) -> str:
    return json.dumps(
        {
            "image": name,
            "stamp_ns": step.frame.stamp_ns,
            "time_ms": round(step.recognition.time_ms, 2),
            "landmark": _landmark(step),
            "track": step.track.to_json(),
            "reason": step.track.reason,
            "odometry_reason": step.track.odometry_reason,
        }
    )


def _as_text(name: str, step: Step) -> str:
    track, landmark = step.track, _landmark(step)
    text = track.state.value
    if pose := track.pose:
        text += f", base at {located(pose.map_from_base.translation, pose.covariance)}"
    if track.geotag:
        text += f", latitude {track.geotag.latitude:.7f}, longitude {track.geotag.longitude:.7f}"
    text += f", sees {landmark}" if landmark else ""
    reasons = [track.reason, track.odometry_reason if step.frame.odometry else ""]
    if reason := "; ".join(filter(None, reasons)):
        text += f" ({reason})"
    return printable(f"{name}: {text}")
