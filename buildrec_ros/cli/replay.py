"""`buildrec replay`: play a bag into the live node."""

import argparse
from dataclasses import fields

from buildrec_ros.errors import InputError
from buildrec_ros.ros.installation import require_ros
from buildrec_ros.sources.bag.reader import Bag
from buildrec_ros.wording import counted

RATES = (0.001, 1000)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bag", help="a ROS 2 or ROS 1 bag")
    add("--image-topic", default="", metavar="TOPIC", help="the camera, if there are several")
    add("--camera-info-topic", default="", metavar="TOPIC", help="its calibration")
    add("--also", nargs="+", default=[], metavar="TOPIC", help="more topics to publish")
    add("--namespace", default="", help="the node's namespace")
    add("--drop-map-tf", action="store_true", help="leave out the recorded map to odom")
    add("--loop", action="store_true", help="start again at the end")
    add(
        "--wait",
        dest="wait_s",
        type=float,
        default=15.0,
        metavar="SECONDS",
        help="how long to wait for a subscriber before playing (default: %(default)g)",
    )
    add("--rate", type=float, default=1.0, help="times the recorded speed (default: %(default)g)")
    add("--every-frame", action="store_true", help="go at the node's pace, whatever the rate")


def run(args: argparse.Namespace) -> int:
    if not RATES[0] <= args.rate <= RATES[1]:
        raise InputError(f"--rate must be from {RATES[0]} to {RATES[1]}, not {args.rate:g}")
    if not args.wait_s >= 0:
        raise InputError(f"--wait must be 0 or more, not {args.wait_s:g}")
    with Bag(args.bag) as bag:
        require_ros()
        from buildrec_ros.ros.clients.replay import Playback, replay

        playback = Playback(**{each.name: vars(args)[each.name] for each in fields(Playback)})
        print(f"Played {counted(replay(bag, playback), 'frame')}")
    return 0
