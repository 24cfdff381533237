"""The arguments that describe the camera and the robot to a session."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields

from buildrec_ros.localization.upright import ROTATIONS
from buildrec_ros.tracking.session import SessionSettings


def add_rotate_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--rotate",
        dest="rotate_deg",
        type=int,
        choices=(0, *ROTATIONS),
        default=SessionSettings.rotate_deg,
        help="degrees clockwise that turn the images upright (default: by a bag's mounting)",
    )


def session_settings(args: Namespace) -> SessionSettings:
    names = {each.name for each in fields(SessionSettings)}
    return SessionSettings(**{name: value for name, value in vars(args).items() if name in names})
