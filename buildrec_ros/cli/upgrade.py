"""`buildrec upgrade`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from buildrec_ros.mapping.releases import upgrade_database


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("database", type=Path)


def run(args: Namespace) -> int:
    changed = upgrade_database(args.database)
    print(f"{args.database}: {'upgraded' if changed else 'already up to date'}")
    return 0
