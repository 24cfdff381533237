"""The demo's route, and the record of what the node said along it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.simulation.drive import START_NS, Shot, drive
from buildrec_ros.simulation.light import DUSK, NOON, OVERCAST
from buildrec_ros.simulation.scene import Street

PERIOD_NS = 750_000_000
STEP_M = 1.5
WHEEL_SCALE, WHEEL_DRIFT_RAD_PER_M = 1.01, np.radians(0.02)


@dataclass(frozen=True)
class Leg:
    """Each but the first starts with a kidnapping, which the wheels do not notice."""

    title: str
    shots: Sequence[Shot]


@dataclass(frozen=True)
class Moment:
    """The node's track at a shot, and the landmark that it named."""

    shot: Shot
    state: str
    landmark: str
    map_from_base: Transform | None

    @property
    def error_m(self) -> float | None:
        found = self.map_from_base
        return found.distance_to(self.shot.map_from_base)[0] if found else None

    @property
    def is_wrong(self) -> bool:
        return self.landmark not in ("", *self.shot.visible)

    @property
    def accuracy(self) -> str:
        if self.error_m is None:
            return "no pose"
        return (
            f"{100 * self.error_m:.1f} cm off" if self.error_m < 1 else f"{self.error_m:.0f} m off"
        )


def route(street: Street) -> list[Leg]:
    """A drive, a kidnapping to where the map ends and the way back, and one to a twin."""
    (twin, other_twin), end_m = street.twins, street.unknown[0].x
    away = "Kidnapped to buildings that are not mapped, and backing up"
    to_twin = f"Kidnapped to the {twin.id}, whose twin is the {other_twin.id}"
    plans = (
        ("Driving down the street", 2.0, 0.6 * end_m, NOON),
        (away, end_m + 22, end_m - 34, OVERCAST),
        (to_twin, twin.x, twin.x + 14, DUSK),
    )
    legs, start_ns, wheels = [], START_NS, [Transform.identity()]
    for number, (title, from_m, to_m, light) in enumerate(plans):
        frames, step_m = int(abs(to_m - from_m) / STEP_M), np.copysign(STEP_M, to_m - from_m)
        shots = list(drive(street, from_m, frames, step_m, light, number, start_ns, PERIOD_NS))
        wheels = list(wheel_odometry(shots, wheels[-1]))
        legs.append(Leg(title, list(map(with_odometry, shots, wheels))))
        start_ns += frames * PERIOD_NS
    return legs


def with_odometry(shot: Shot, odom_from_base: Transform) -> Shot:
    return replace(shot, photo=replace(shot.photo, odom_from_base=odom_from_base))


def wheel_odometry(shots: Sequence[Shot], start: Transform) -> Iterator[Transform]:
    """`odom_from_base` at each shot, by wheels that are a little large and pull to the left."""
    pose = start
    for before, shot in zip([shots[0], *shots], shots, strict=False):
        step = before.map_from_base.inverse() @ shot.map_from_base
        drift = Transform.from_rotation_vector(
            (0, 0, WHEEL_DRIFT_RAD_PER_M * np.linalg.norm(step.translation))
        )
        pose = pose @ Transform(step.rotation, WHEEL_SCALE * step.translation) @ drift
        yield pose
