"""Kidnappings on the rendered street, with the real node over real topics.

The robot is put down at a random spot before each landmark in turn, twins included, in random
light, and calls ~/relocalize. Then the same among buildings that the database does not hold.
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from benchmarks.datasets import print_table
from benchmarks.live.harness import camera_info, image_message, running_node
from buildrec_ros.ros.clients.demo_robot import MOUNTING
from buildrec_ros.ros.loopback import loopback_environment
from buildrec_ros.ros.messages import to_transform
from buildrec_ros.simulation import Street, demo_database, kidnap
from buildrec_ros.simulation.drive import START_NS
from buildrec_ros.sources.frames import stamp_ns

FRAMES = 4
INTERVAL_NS = 10**9
WRONG_M, WRONG_DEG = 0.5, 5.0


class Seed(NamedTuple):
    """`frame` counts the goal's frames up to the seed's own, from 1."""

    frame: int
    error_m: float
    error_deg: float


class Recovery(NamedTuple):
    seeds: list[Seed]
    message: str


def recover(robot, shots):
    """Call the action, show the frames, and gather what comes on `initialpose`."""
    stamps, heard = [shot.photo.stamp_ns for shot in shots], robot.heard["initialpose"]
    heard.clear()
    robot.set_time(stamps[0])
    robot.spin(0.05)
    goal, outcome, feedback = robot.relocalize(timeout_s=600.0)
    for shot, time_ns in zip(shots, stamps, strict=True):
        robot.set_time(time_ns)
        robot.show(image_message(shot.photo.load(), time_ns))
    robot.wait(lambda: outcome.done() or feedback[-1].frames == len(shots))
    goal.cancel_goal_async()
    robot.wait(outcome.done)
    result, seeds = outcome.result().result, []
    for seed in robot.wait(lambda: heard) if result.success else heard:
        index = stamps.index(stamp_ns(seed.header.stamp))
        error = to_transform(seed.pose.pose).distance_to(shots[index].map_from_base)
        seeds.append(Seed(index + 1, *error))
    return Recovery(seeds, result.message if result.success else feedback[-1].message)


def kidnappings(
    street: Street, database: Path, known: int, unknown: int, seed: int = 0
) -> tuple[list[Recovery], list[Recovery]]:
    """What followed each kidnapping to a landmark, and each to an unknown building."""
    rng, recoveries = np.random.default_rng(seed), []
    targets = [street.known[i % len(street.known)] for i in rng.permutation(known)]
    targets += [street.unknown[-1 - i % len(street.unknown)] for i in range(unknown)]
    with running_node(database, camera_mounting=MOUNTING, use_sim_time=True) as robot:
        robot.deliver("camera_info", camera_info(street.camera))
        robot.listen(PoseWithCovarianceStamped, "initialpose")
        for number, building in enumerate(targets):
            shots = kidnap(street, building, rng, FRAMES, START_NS + number * INTERVAL_NS)
            recoveries.append(recover(robot, list(shots)))
    return recoveries[:known], recoveries[known:]


def report(known: Sequence[Recovery], unknown: Sequence[Recovery]) -> None:
    seeds = [seed for recovery in known for seed in recovery.seeds]
    errors = np.reshape([(100 * seed.error_m, seed.error_deg) for seed in seeds], (-1, 2))
    rows: list[tuple[str, object]] = [
        ("Kidnappings to a landmark", len(known)),
        ("Seeded within 3 frames", sum(bool(r.seeds) and r.seeds[0].frame <= 3 for r in known)),
        ("Seeded more than once", sum(len(r.seeds) > 1 for r in known)),
        (
            f"Seeds more than {WRONG_M} m or {WRONG_DEG:g}° off",
            sum(seed.error_m > WRONG_M or seed.error_deg > WRONG_DEG for seed in seeds),
        ),
    ]
    if seeds:
        rows += [
            ("Median error", "{:.1f} cm, {:.2f}°".format(*np.median(errors, 0))),
            ("Largest error", "{:.1f} cm, {:.2f}°".format(*errors.max(0))),
        ]
    rows += [
        ("Kidnappings among unknown buildings", len(unknown)),
        ("Seeded", sum(bool(r.seeds) for r in unknown)),
    ]
    print_table(["Measure", "Result"], rows, "Kidnappings on the rendered street")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the spots and the light")
    os.environ.update(loopback_environment())
    report(*kidnappings(Street(), demo_database(), 50, 12, parser.parse_args().seed))
