"""`buildrec demo`: the real node on a rendered street."""

import argparse
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from buildrec_ros.cli.arguments.outputs import output_file
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.ros.installation import require_ros
from buildrec_ros.simulation import BASE_FROM_CAMERA, Street, demo_database
from buildrec_ros.simulation.story import Moment, route
from buildrec_ros.wording import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=output_file(".jpg", ".jpeg", ".png", ".svg", ".pdf"),
        default="buildrec_demo.jpg",
        metavar="PICTURE",
        help="where to save the picture (default: %(default)s)",
    )
    parser.add_argument("--bag", type=Path, help="also save the drive as a new bag")


def run(args: argparse.Namespace) -> int:
    require_ros()
    from buildrec_ros.ros.clients.demo_robot import robot_with_node
    from buildrec_ros.simulation.picture import save_picture

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the node is stopped too
    street = Street()
    legs = route(street)
    if args.bag:
        photos = (shot.photo for leg in legs for shot in leg.shots)
        write_drive(args.bag, photos, BASE_FROM_CAMERA, codec="png")
        print(f"Saved the drive as {args.bag}")
    print(
        f"A rendered street: {len(street.known)} landmarks, {len(street.unknown)} other buildings"
    )
    database = demo_database()
    print(f"Starting the node on {database}")
    with robot_with_node(database) as robot:
        print("Nobody tells it anything. A line is printed whenever its answer changes.")
        told = []
        for leg in legs:
            print(f"\n{leg.title}.")
            told.append(_narrated(map(robot.show, leg.shots)))
    print(_summary([moment for leg in told for moment in leg]))
    save_picture(args.output, street, told)
    print(f"\nSaved {args.output}")
    return 0


def _narrated(moments: Iterable[Moment]) -> list[Moment]:
    told: list[Moment] = []
    for each in moments:
        if not told or (each.state, each.landmark) != (told[-1].state, told[-1].landmark):
            in_view = ", ".join(each.shot.visible) or "no landmark"
            x, answer = each.shot.map_from_base.translation[0], f"{each.state} {each.landmark}"
            print(f"  {x:3.0f} m  in view: {in_view:<23} node: {answer:<20} {each.accuracy}")
        told.append(each)
    return told


def _summary(moments: Sequence[Moment]) -> str:
    wrong = counted(sum(each.is_wrong for each in moments), "wrong name")
    errors = [100 * (each.error_m or 0) for each in moments if each.state == "tracking"]
    spread = f", median error {median(errors):.1f} cm, worst {max(errors):.1f} cm" if errors else ""
    return f"\n{len(moments)} frames, {wrong}; {len(errors)} tracking{spread}"
