"""Kidnappings on the rendered street, with the real node over real topics.

The robot is put down at a random spot before each landmark in turn, twins included, in random
light, and calls ~/relocalize. Then the same among buildings that the database does not hold.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.datasets import print_table
from buildrec_ros.ros.clients.demo_robot import robot_with_node
from buildrec_ros.simulation import Street, demo_database, kidnap
from buildrec_ros.simulation.drive import START_NS
from buildrec_ros.simulation.story import Recovery

FRAMES = 4
INTERVAL_NS = 10**9
WRONG_M, WRONG_DEG = 0.5, 5.0


def kidnappings(
    street: Street, database: Path, known: int, unknown: int, seed: int = 0
) -> tuple[list[Recovery], list[Recovery]]:
    """What followed each kidnapping to a landmark, and each to an unknown building."""
    rng, recoveries = np.random.default_rng(seed), []
    targets = [street.known[i % len(street.known)] for i in rng.permutation(known)]
    targets += [street.unknown[-1 - i % len(street.unknown)] for i in range(unknown)]
    with robot_with_node(database) as robot:
        for number, building in enumerate(targets):
            shots = kidnap(street, building, rng, FRAMES, START_NS + number * INTERVAL_NS)
            recoveries.append(robot.relocalize(list(shots)))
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
        ("Timed out", sum(r.message.startswith("timed out") for r in unknown)),
        ("Seeded", sum(bool(r.seeds) for r in unknown)),
    ]
    print_table(["Measure", "Result"], rows, "Kidnappings on the rendered street")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the spots and the light")
    report(*kidnappings(Street(), demo_database(), 50, 12, parser.parse_args().seed))
