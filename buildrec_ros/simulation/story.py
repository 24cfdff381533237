"""The demo's route, and the record of what the node said along it."""

from collections.abc import Sequence
from dataclasses import dataclass

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.simulation.drive import START_NS, Shot, drive
from buildrec_ros.simulation.light import DUSK, NOON, OVERCAST
from buildrec_ros.simulation.scene import Street

SECOND_NS = 10**9
KIDNAP_FRAMES = 5


@dataclass(frozen=True)
class Answer:
    """The node's message for a shot. `verified` has the landmarks whose geometry matched."""

    shot: Shot
    status: str
    landmark: str
    posterior: float
    verified: tuple[str, ...]
    map_from_base: Transform | None

    @property
    def error(self) -> tuple[float, float] | None:
        """Of the base's pose, in metres and degrees."""
        found = self.map_from_base
        return found.distance_to(self.shot.map_from_base) if found else None

    @property
    def is_wrong(self) -> bool:
        return self.landmark not in ("", *self.shot.visible)

    @property
    def accuracy(self) -> str:
        return f"pose {100 * self.error[0]:.1f} cm off" if self.error else "no pose"

    @property
    def verdict(self) -> str:
        if self.status == "ambiguous":
            return "ambiguous: " + ", ".join(self.verified[:2]) + ", ..." * (len(self.verified) > 2)
        if not self.landmark:
            return self.status
        return f"{self.landmark}, posterior {self.posterior:.3f}" + " (wrong)" * self.is_wrong


@dataclass(frozen=True)
class Seed:
    """A message on `initialpose`. `frame` counts the request's frames up to its own, from 1."""

    frame: int
    map_from_base: Transform
    error_m: float
    error_deg: float


@dataclass(frozen=True)
class Recovery:
    """One call of the relocalize action. `message` is its result's."""

    answers: Sequence[Answer]
    seeds: Sequence[Seed]
    message: str

    @property
    def outcome(self) -> str:
        if not self.seeds:
            return "nothing seeded"
        seed = self.seeds[0]
        return f"seeded at frame {seed.frame}, {100 * seed.error_m:.1f} cm off"


def route(street: Street) -> tuple[list[Shot], dict[str, list[Shot]]]:
    """A drive down the street from noon to dusk, and then each kidnapping by its destination."""
    shots: list[Shot] = []
    for light, end_m in ((NOON, 40), (OVERCAST, 80), (DUSK, street.length_m - 8)):
        start_m, start_ns = 2 + 2 * len(shots), START_NS + len(shots) * SECOND_NS
        frames = int(end_m - start_m) // 2
        shots += drive(street, start_m, frames, 2, light, 0, start_ns, SECOND_NS)
    (twin, other_twin), kidnappings = street.twins, {}
    destinations = (
        (f"the {twin.id}, whose twin is the {other_twin.id}", twin, DUSK),
        (f"the {street.known[4].id}", street.known[4], OVERCAST),
        ("buildings that are not in the database", street.unknown[1], NOON),
    )
    for number, (name, building, light) in enumerate(destinations, 1):
        start_ns = START_NS + (len(shots) + 2 * number) * SECOND_NS
        x = building.centre[0] - 4
        kidnappings[name] = [*drive(street, x, KIDNAP_FRAMES, 0.3, light, number, start_ns)]
    return shots, kidnappings
