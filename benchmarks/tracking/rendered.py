"""Kidnappings on the rendered street that odometry does not show, twins included.

Every fifth is the worst case: from one twin to within a metre of the same spot at the other.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks.datasets import print_table
from benchmarks.tracking.replay import error_m, replay, tracking
from buildrec_ros import Photo, Recognizer, Transform
from buildrec_ros.simulation import BASE_FROM_CAMERA, Light, Street, demo_database, kidnap
from buildrec_ros.tracking.track import State

KIDNAPPINGS, FRAMES = 1000, 3
PERIOD_NS = 200_000_000
WRONG_M = 0.5


def landings(street: Street, count: int, rng: np.random.Generator) -> Iterator[list[Transform]]:
    """The base's poses after each kidnapping."""
    poses: list[Transform] = []
    for number in range(count):
        if number % 5 == 4:
            here, there = street.twins
            shift = there.centre - here.centre + (*rng.uniform(-0.7, 0.7, 2), 0)
            moved = Transform(np.eye(3), shift) @ poses[-1] @ poses[0].inverse()
            poses = [moved @ pose for pose in poses]
        else:
            building = street.buildings[rng.integers(len(street.buildings))]
            building = street.twins[0] if number % 5 == 3 else building
            poses = [shot.map_from_base for shot in kidnap(street, building, rng, FRAMES)]
        yield poses


def photos(street: Street, count: int) -> Iterator[Photo]:
    rng, odometry = np.random.default_rng(0), Transform.identity()
    blank = Photo("", np.eye(1).view, camera=street.camera, base_from_camera=BASE_FROM_CAMERA)
    for number, poses in enumerate(landings(street, count, rng)):
        light, start = Light.random(rng), odometry @ poses[0].inverse()
        for index, pose in enumerate(poses, number * FRAMES):
            odometry, camera = start @ pose, pose @ BASE_FROM_CAMERA
            yield replace(
                blank,
                load=partial(street.render, camera, light, seed=index),
                map_from_camera=camera,
                stamp_ns=index * PERIOD_NS,
                odom_from_base=odometry,
            )


def report(count: int = KIDNAPPINGS) -> None:
    street = Street()
    trials = replay(Recognizer(demo_database()), photos(street, count))
    wrong = [trial.state is State.TRACKING and error_m(trial) > WRONG_M for trial in trials]
    runs = [trials[start : start + FRAMES] for start in range(0, len(trials), FRAMES)]
    end_m = street.known[-1].x + street.known[-1].size_m[0]
    on_map = [run for run in runs if run[0].true_xy and run[0].true_xy[0] < end_m]
    found = sum(any(error_m(trial) <= WRONG_M for trial in tracking(run)) for run in on_map)
    rows = [
        ("Kidnappings", count),
        ("Onto the map", len(on_map)),
        (f"Found there within {FRAMES} frames", found),
        (f"`tracking` frames over {WRONG_M} m off", sum(wrong)),
        ("Two of them in a row", sum(a and b for a, b in pairwise(wrong))),
    ]
    print_table(["Measure", "Result"], rows, "Kidnappings on the rendered street")
