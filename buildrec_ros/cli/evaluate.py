"""`buildrec evaluate`."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from buildrec_ros.cli.arguments import inputs
from buildrec_ros.cli.arguments.outputs import (
    add_output_arguments,
    add_report_argument,
    result_outputs,
)
from buildrec_ros.cli.arguments.session_options import add_rotate_argument, session_settings
from buildrec_ros.database.atomic import write_file
from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import InputError
from buildrec_ros.evaluation.gallery import Gallery
from buildrec_ros.evaluation.run import Evaluation, evaluate
from buildrec_ros.evaluation.summary import sections, verdict
from buildrec_ros.evaluation.trials import Tolerance, Trial
from buildrec_ros.localization.result import Status
from buildrec_ros.tracking.frame import Step
from buildrec_ros.tracking.session import SessionSettings
from buildrec_ros.wording import printable, table


def add_arguments(parser: ArgumentParser) -> None:
    inputs.add_recognizer_arguments(parser)
    add_report_argument(parser, "write a page with plots and the failures")
    parser.add_argument("--json", action="store_true", help="print one JSON object, not a table")
    parser.add_argument(
        "--tolerance",
        type=float,
        nargs=2,
        default=(Tolerance.position_m, Tolerance.rotation_deg),
        metavar=("METRES", "DEGREES"),
        help="a pose further from the truth is wrong (default: %(default)s)",
    )
    parser.add_argument(
        "--radius",
        type=float,
        default=Tolerance.radius_m,
        metavar="METRES",
        help="an unlabelled frame shows the landmarks with a view this near (default: %(default)g)",
    )
    parser.add_argument(
        "--max-speed",
        dest="max_speed_mps",
        type=float,
        default=SessionSettings.max_speed_mps,
        metavar="M/S",
        help="the top speed at which poses agree without odometry (default: %(default)g)",
    )
    inputs.add_query_arguments(parser)
    add_rotate_argument(parser)
    add_output_arguments(parser)


def run(args: Namespace) -> int:
    tolerance = Tolerance(args.tolerance[0], args.tolerance[1], args.radius)
    if not args.max_speed_mps >= 0:
        raise InputError(f"--max-speed must be 0 or more, not {args.max_speed_mps:g}")
    recognizer, queries = inputs.recognizer(args), inputs.frames(args)
    gallery = Gallery(recognizer.database)
    with (
        result_outputs(args, recognizer) as record,
        inputs.progress_bar(queries) as bar,
    ):

        def observe(photo: Photo, step: Step, trial: Trial) -> None:
            record(photo, step)
            if args.report:
                image = step.image
                upright = photo if image is None else replace(photo, load=lambda: image)
                gallery(upright, step.recognition, trial)
            bar.update()

        evaluation = evaluate(recognizer, queries, [observe], tolerance, session_settings(args))
    print(json.dumps(evaluation.to_json()) if args.json else _as_text(evaluation))
    if args.report:
        from buildrec_ros.evaluation.report import render_report  # Matplotlib is slow to import

        title = Path(args.queries).resolve().name
        page = render_report(evaluation, gallery, recognizer.database, title)
        write_file(args.report, page.encode())
    return inputs.EXIT_SKIPPED if evaluation.metrics.statuses[Status.BAD_IMAGE.value] else 0


def _as_text(evaluation: Evaluation) -> str:
    notes = map(printable, evaluation.notes)
    return "\n".join([table(sections(evaluation)), "", *notes, verdict(evaluation.metrics)])
