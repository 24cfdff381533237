"""`buildrec demo`: the real node on a rendered street."""

import argparse
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from buildrec_ros.errors import InputError
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.ros.installation import require_ros
from buildrec_ros.simulation import BASE_FROM_CAMERA, Street, demo_database
from buildrec_ros.simulation.story import Answer, route
from buildrec_ros.wording import counted

PICTURE_TYPES = (".jpg", ".jpeg", ".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("buildrec_demo.jpg"),
        metavar="PICTURE",
        help="where to save the picture (default: %(default)s)",
    )
    parser.add_argument("--bag", type=Path, help="also save the drive as a new bag")


def run(args: argparse.Namespace) -> int:
    _check_picture_path(args.output)
    require_ros()
    from buildrec_ros.ros.clients.demo_robot import robot_with_node
    from buildrec_ros.simulation.picture import save_picture

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the node is stopped too
    street = Street()
    shots, kidnappings = route(street)
    if args.bag:
        photos = (shot.photo for leg in (shots, *kidnappings.values()) for shot in leg)
        write_drive(args.bag, photos, BASE_FROM_CAMERA, codec="png")
        _say(f"Saved the drive as {args.bag}")
    _say(f"A rendered street: {len(street.known)} landmarks, {len(street.unknown)} other buildings")
    database = demo_database()
    _say(f"Starting the node on {database}")
    with robot_with_node(database) as robot:
        _say("\nDriving from noon to dusk. A line is printed whenever the answer changes.")
        answers = _narrated(map(robot.show, shots))
        _say(_summary(answers))
        recoveries = []
        for destination, leg in kidnappings.items():
            _say(f"\nKidnapped to {destination}. Calling ~/relocalize.")
            recoveries.append(robot.relocalize(leg))
            _narrated(recoveries[-1].answers[:1])
            _say(f"  {recoveries[-1].outcome} (the node: {recoveries[-1].message})")
    save_picture(args.output, street, answers, recoveries)
    _say(f"\nSaved {args.output}")
    return 0


def _check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in PICTURE_TYPES:
        raise InputError(f"the picture's name must end in {', '.join(PICTURE_TYPES)}, not {path}")
    if not path.parent.is_dir():
        raise InputError(f"cannot save {path}: there is no folder {path.parent}")


def _narrated(answers: Iterable[Answer]) -> list[Answer]:
    told: list[Answer] = []
    for answer in answers:
        if not told or (answer.status, answer.landmark) != (told[-1].status, told[-1].landmark):
            in_view = ", ".join(answer.shot.visible) or "no landmark"
            x = answer.shot.map_from_base.translation[0]
            _say(
                f"  {x:3.0f} m  in view: {in_view:<23} node: {answer.verdict:<32} {answer.accuracy}"
            )
        told.append(answer)
    return told


def _summary(answers: Sequence[Answer]) -> str:
    wrong = counted(sum(answer.is_wrong for answer in answers), "wrong name")
    errors = [100 * answer.error[0] for answer in answers if answer.error]
    spread = f", median error {median(errors):.1f} cm, worst {max(errors):.1f} cm" if errors else ""
    return f"  {len(answers)} frames, {wrong}; {len(errors)} poses{spread}"


def _say(line: str) -> None:
    print(line, flush=True)
