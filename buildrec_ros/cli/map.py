"""`buildrec map`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from buildrec_ros.cli import build
from buildrec_ros.cli.arguments import inputs
from buildrec_ros.cli.arguments.outputs import add_report_argument
from buildrec_ros.database.atomic import drafting
from buildrec_ros.database.database import Database
from buildrec_ros.database.survey import Survey
from buildrec_ros.errors import DatabaseError
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.mapping.overwriting import check_is_database
from buildrec_ros.mapping.references import open_survey
from buildrec_ros.recognition.methods import create_method


def add_arguments(parser: ArgumentParser) -> None:
    build.add_output_arguments(parser)
    parser.add_argument(
        "source", type=Path, help="a bag, a video, or a folder or manifest of photographs in order"
    )
    add_report_argument(parser)
    inputs.add_height_argument(parser)
    inputs.add_view_arguments(parser)


def run(args: Namespace) -> int:
    # What would fail at the end fails now.
    check_is_database(args.output)
    create_method(args.method, dict(args.set))
    for path in filter(None, (args.output, args.report)):
        with drafting(path):
            pass
    source = open_survey(args.source, inputs.source_options(args))
    overwrite = args.overwrite or _is_map_of(args.output, Survey(**source.survey or {}))
    with inputs.progress_bar(source) as bar:
        summary = build_database(
            source, args.output, args.method, dict(args.set), bar.update, overwrite
        )
    inputs.print_survey(source)
    if args.report:
        from buildrec_ros.evaluation.map_report import write_map_report  # slow to import

        write_map_report(Database(args.output), args.report)
    return build.report(args.output, summary)


def _is_map_of(path: Path, new: Survey) -> bool:
    """Whether the file holds nothing but an earlier map of the same recording."""
    with suppress(DatabaseError):
        old = Database(path)
        made_of = [(each.is_of_same(new), each.views) for each in Survey.all_of(old)]
        return made_of == [(True, len(old.views))]
    return False
