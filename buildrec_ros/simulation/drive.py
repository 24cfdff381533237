"""A robot on the street, with its true poses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from buildrec_ros.database.facts import Photo
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.simulation.light import NOON, Light
from buildrec_ros.simulation.scene import Building, Street, looking_at

BASE_FROM_CAMERA = looking_at((0.35, 0.1, 1.2), (2.35, 10.1, 3.7))
"""The camera is off the base's centre, looks to the left and a little ahead, and is pitched up."""

START_NS = 1_700_000_000 * 10**9
LANE_Y_M = -13.0


@dataclass(frozen=True)
class Shot:
    """A frame with its ground truth. `visible` has the landmarks in view, largest first."""

    photo: Photo
    map_from_base: Transform
    visible: tuple[str, ...]


def drive(
    street: Street,
    start_x_m: float = 2.0,
    frames: int | None = None,
    step_m: float = 1.0,
    light: Light = NOON,
    seed: int = 0,
    start_ns: int = START_NS,
    period_ns: int = 200_000_000,
) -> Iterator[Shot]:
    """Weave gently along the street, by default to its end. `seed` picks the lane and the weave.

    A photo's `landmark` is the largest in view, or "" if there is none.
    """
    offset, phase = np.random.default_rng(seed).uniform([-1.5, 0], [1.5, 2 * np.pi])
    if frames is None:
        frames = int((street.length_m - 8 - start_x_m) / step_m)
    for index in range(frames):
        x = start_x_m + index * step_m
        y = LANE_Y_M + offset + np.sin(x / 9 + phase)
        yaw = np.arctan(np.cos(x / 9 + phase) / 9)
        base = Transform.from_pose((x, y, 0), (0, 0, np.sin(yaw / 2), np.cos(yaw / 2)))
        pose, stamp_ns = base @ BASE_FROM_CAMERA, start_ns + index * period_ns
        visible = tuple(street.visible(pose))
        load = partial(street.render, pose, light, seed=stamp_ns)
        landmark = visible[0] if visible else ""
        photo = Photo(f"{stamp_ns}.png", load, landmark, street.camera, pose, stamp_ns)
        yield Shot(photo, base, visible)


def kidnap(
    street: Street,
    building: Building,
    rng: np.random.Generator,
    frames: int,
    start_ns: int = START_NS,
) -> Iterator[Shot]:
    """Put the robot down anywhere before a building, in any light, and let it drive on."""
    x = building.x + rng.uniform(0, building.size_m[0]) - 3  # the camera looks 3 m ahead
    return drive(street, x, frames, 0.3, Light.random(rng), int(rng.integers(2**31)), start_ns)
