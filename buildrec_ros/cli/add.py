"""`buildrec add`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from buildrec_ros.cli.arguments import inputs
from buildrec_ros.cli.build import report
from buildrec_ros.database.database import Database
from buildrec_ros.mapping.editing import add_views
from buildrec_ros.mapping.references import open_references
from buildrec_ros.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("database", type=Path)
    inputs.add_reference_arguments(parser)
    inputs.add_height_argument(parser)


def run(args: Namespace) -> int:
    source = open_references(args.source, inputs.source_options(args), Database(args.database))
    with inputs.progress_bar(source) as bar:
        summary = add_views(args.database, source, bar.update)
    inputs.print_survey(source)
    return report(args.database, summary, f"{counted(summary.added, 'view')} added")
