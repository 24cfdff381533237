"""A rendered street with known camera poses, for the demo, the tests and the benchmarks."""

from buildrec_ros.simulation.cache import demo_database
from buildrec_ros.simulation.drive import BASE_FROM_CAMERA, Shot, drive, kidnap
from buildrec_ros.simulation.light import DUSK, NOON, OVERCAST, Light
from buildrec_ros.simulation.scene import CAMERA, Building, Street, distractors, looking_at

__all__ = [
    "BASE_FROM_CAMERA",
    "CAMERA",
    "DUSK",
    "NOON",
    "OVERCAST",
    "Building",
    "Light",
    "Shot",
    "Street",
    "demo_database",
    "distractors",
    "drive",
    "kidnap",
    "looking_at",
]
