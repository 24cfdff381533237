"""Finds the command, runs it, and turns the user's errors into one line."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from buildrec_ros.errors import BuildrecError

# Each command is a module of this package with `add_arguments(parser)` and `run(args) -> int`.
COMMANDS = {
    "demo": "run the node on a rendered street",
    "map": "make a database from a bag, video or photographs, working out the poses",
    "build": "make a database from a folder, manifest, COLMAP model, video or bag",
    "add": "add photographs or a second drive to a database",
    "remove": "remove landmarks from a database",
    "upgrade": "rewrite a database for this release, without what was removed",
    "info": "describe a database and point out its weak landmarks",
    "export": "write a database as GeoJSON or as a COLMAP model",
    "recognize": "name the landmark in images, a folder, a manifest, a video or a bag",
    "track": "follow the robot through a bag, manifest, folder or video",
    "classify": "tell whether images show a building",
    "evaluate": "measure a database against queries with ground truth",
    "replay": "publish a bag with simulated time",
}
EXIT_ERROR = 2
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="buildrec: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        status: int = args.run(args)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except (BuildrecError, OSError, MemoryError) as error:
        reason = "out of memory" if isinstance(error, MemoryError) else error
        print(f"buildrec: {reason}", file=sys.stderr)
        return EXIT_ERROR


def _import_command(name: str) -> ModuleType:
    # Extension modules turn Ctrl-C during their import into other errors, and there is nothing
    # to clean up yet, so it simply ends the process.
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return import_module(f"buildrec_ros.cli.{name}")
    finally:
        signal.signal(signal.SIGINT, handler)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="buildrec", description="Recognize buildings and relocalize a robot by them."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:  # importing only this one keeps start-up short
            module = _import_command(name)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)
