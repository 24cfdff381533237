"""`buildrec remove`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from buildrec_ros.cli.build import report
from buildrec_ros.mapping.editing import remove_landmarks
from buildrec_ros.sources.folders import clean_name
from buildrec_ros.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("database", type=Path)
    parser.add_argument("ids", nargs="+", type=clean_name, metavar="ID", help="a landmark's id")


def run(args: Namespace) -> int:
    summary = remove_landmarks(args.database, args.ids)
    return report(args.database, summary, f"{counted(len(set(args.ids)), 'landmark')} removed")
