"""`buildrec build`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from buildrec_ros.cli.arguments import inputs
from buildrec_ros.database.facts import MapFrame
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.mapping.references import open_references
from buildrec_ros.mapping.writer import Summary
from buildrec_ros.recognition.methods import DEFAULT_METHOD, METHODS
from buildrec_ros.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    add_output_arguments(parser)
    inputs.add_reference_arguments(parser)


def add_output_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DB", help="the database to write"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace DB even if views of it would be lost"
    )
    parser.add_argument(
        "--method", choices=METHODS, default=DEFAULT_METHOD, help="default: %(default)s"
    )
    parser.add_argument(
        "--set",
        type=_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set an option of the method; may be repeated",
    )


def run(args: Namespace) -> int:
    source = open_references(args.source, inputs.source_options(args))
    with inputs.progress_bar(source) as bar:
        summary = build_database(
            source, args.output, args.method, dict(args.set), bar.update, args.overwrite
        )
    return report(args.output, summary)


def report(path: Path, summary: Summary, change: str = "") -> int:
    """Say what the database now holds and what was skipped, and give the exit status."""
    for line in summary.skipped:
        print(f"buildrec: skipped: {line}", file=sys.stderr)
    parts = [f"{counted(summary.landmarks, 'landmark')}, {counted(summary.views, 'view')}"]
    if summary.posed_views:
        parts.append(f"{summary.posed_views:,} with a pose {_placement(summary.map_frame)}")
    if summary.geotagged_views:
        parts.append(f"{summary.geotagged_views:,} with a geotag")
    if change:
        parts.append(change)
    if summary.skipped:
        parts.append(f"{counted(len(summary.skipped), 'unreadable photograph')} skipped")
    print(f"{path}: {'; '.join(parts)}")
    return inputs.EXIT_SKIPPED if summary.skipped else 0


def _placement(frame: MapFrame) -> str:
    if not frame.metric:
        return "that has no scale"
    error = f", aligned to {frame.alignment_error_m:.2f} m" if frame.alignment_error_m else ""
    return f"in '{frame.frame_id}'{error}"


def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE, got '{text}'")
    return name.strip().replace("-", "_"), value.strip()
