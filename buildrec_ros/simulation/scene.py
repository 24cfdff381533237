"""The street: a row of buildings along the map's x axis, facing -y, with z up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from buildrec_ros.arrays import Array, Image
from buildrec_ros.database.facts import Landmark, Photo, Source
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.simulation.facade import BAY_M, facade_size_m, paint_facade
from buildrec_ros.simulation.light import NOON, Light
from buildrec_ros.simulation.raster import Face, Raster

CAMERA = Camera(640, 480, 520.0, 520.0, 319.5, 239.5)
NAMES = ("bakery", "library", "pharmacy", "hotel", "museum", "theatre", "school", "station")
DEPTH_M = 9.0
SQUARE_M = 18.0
PROJECTION_M = 1.2
X, Y, Z = np.eye(3)


@dataclass(frozen=True)
class Building:
    """`id` is empty for a building that the database does not hold.

    The facade starts at `x` and lies at `y`. Its middle bays stand out, so it is not one plane.
    """

    id: str
    x: float
    y: float
    bays: int
    floors: int
    design: tuple[int, ...]
    shops: tuple[int, ...]
    px_per_m: float = 50

    @property
    def size_m(self) -> tuple[float, float]:
        """The facade's width and height."""
        return facade_size_m(self.bays, self.floors)

    @property
    def centre(self) -> Array:
        """The middle of the facade."""
        return np.array([self.x + self.size_m[0] / 2, self.y, self.size_m[1] / 2])

    @cached_property
    def corners(self) -> Array:
        """Of a box around the building."""
        (width, height), x, y = self.size_m, self.x, self.y
        return np.array([*product((x, x + width), (y - PROJECTION_M, y + DEPTH_M), (0, height))])

    def facade(self) -> Image:
        return paint_facade(self.bays, self.floors, self.design, self.shops, self.px_per_m)

    @cached_property
    def blocks(self) -> list[tuple[float, list[Face]]]:
        """The left, middle and right parts: the x of each one's middle, and its walls."""
        texture = self.facade()
        plaster, down = np.median(texture[::8, ::8], (0, 1)), -self.size_m[1] * Z
        columns, blocks = texture.shape[1], []
        edges = [round(bay * columns / self.bays) for bay in (0, 2, self.bays - 1, self.bays)]
        for first, last, out in zip(edges, edges[1:], (0, PROJECTION_M, 0), strict=False):
            start, end = self.x + np.array([first, last]) * self.bays * BAY_M / columns
            corner = np.array([start, self.y - out, self.size_m[1]])
            along, back = (end - start) * X, (DEPTH_M + out) * Y
            walls = [
                Face(corner, along, down, texture[:, first:last]),
                Face(corner + back, -back, down, plaster * 0.8),
                Face(corner + along, back, down, plaster * 0.65),
            ]
            blocks.append(((start + end) / 2, walls))
        return blocks


class Street:
    """`known` landmarks, an open square, and `unknown` other buildings, all fixed by the seed.

    From four landmarks up, the second and the last but one are `twins`: they differ only in the
    shops on the ground floor.
    """

    def __init__(self, seed: int = 0, known: int = 8, unknown: int = 4) -> None:
        self.camera = CAMERA
        self.buildings: list[Building] = []
        x = 0.0
        for index in range(known + unknown):
            design = (seed, 1 if known >= 4 and index == known - 2 else index)
            bays, floors = np.random.default_rng(design).integers([4, 2], [7, 4]).tolist()
            gap, setback = (
                np.random.default_rng([seed, index, 1]).uniform([1, 0], [3, 2.5]).tolist()
            )
            name = NAMES[index] if index < len(NAMES) else f"house_{index}"
            shops = (seed, index, 2)
            self.buildings.append(
                Building(name if index < known else "", x, setback, bays, floors, design, shops)
            )
            x += bays * BAY_M + (SQUARE_M if index == known - 1 else gap)
        self.length_m = x
        self.known, self.unknown = self.buildings[:known], self.buildings[known:]
        self.twins: tuple[Building, ...] = (self.known[1], self.known[-2]) if known >= 4 else ()

    def render(
        self,
        map_from_camera: Transform,
        light: Light = NOON,
        camera: Camera = CAMERA,
        seed: int = 0,
    ) -> Image:
        """What a camera without distortion sees. `seed` picks the sensor's noise."""
        return _render(self.buildings, map_from_camera, light, camera, seed)

    @staticmethod
    def view_of(building: Building, distance_m: float = 15, bearing_deg: float = 0) -> Transform:
        """A camera at eye height that faces the building. Positive bearings stand towards +x."""
        bearing, (x, y, z) = np.radians(bearing_deg), building.centre
        position = x + distance_m * np.sin(bearing), y - distance_m * np.cos(bearing), 1.6
        return looking_at(position, (x, y, min(z, 1.6 + distance_m / 4)))

    def visible(self, map_from_camera: Transform) -> dict[str, float]:
        """The share of the image's width that each landmark's facade spans, largest first."""
        across = (np.arange(0.5, CAMERA.width, 4) - CAMERA.cx) / CAMERA.fx
        rays = np.c_[across, np.zeros_like(across), np.ones_like(across)]
        rays = rays @ map_from_camera.rotation.T
        slopes, (x, y, _) = (rays[:, 0] / rays[:, 1])[rays[:, 1] > 0], map_from_camera.translation
        shares = {
            b.id: np.sum(abs(x + slopes * (b.y - y) - b.centre[0]) < b.size_m[0] / 2) / len(rays)
            for b in self.known
        }
        ranked = sorted(shares.items(), key=lambda item: -item[1])
        return {key: float(share) for key, share in ranked if share}

    def references(
        self, distances_m: Sequence[float] = (14,), bearings_deg: Sequence[float] = (-24, 0, 24)
    ) -> Source:
        """Posed, calibrated views of each landmark at noon, one for each distance and bearing."""
        photos = []
        for building in self.known:
            for number, place in enumerate(product(distances_m, bearings_deg)):
                pose = self.view_of(building, *place)
                load = partial(self.render, pose, seed=number)
                photos.append(Photo(f"{building.id}/{number}.png", load, building.id, CAMERA, pose))
        landmarks = {
            b.id: Landmark(b.id, b.id.replace("_", " ").title(), (float(b.centre[0]), b.y, 0.0))
            for b in self.known
        }
        return Source(photos, len(photos), landmarks)


def distractors(count: int, views: int = 1, seed: int = 0) -> Source:
    """Unposed views of `count` lone buildings that no street has, painted when they are loaded."""

    def photos() -> Iterator[Photo]:
        for index in range(count):
            design, name = (seed, index, 3), f"rendered_{seed}_{index}"
            rng = np.random.default_rng(design)
            bays, floors = rng.integers([4, 2], [8, 5]).tolist()
            building = Building(name, 0, 0, bays, floors, design, (*design, 1), px_per_m=32)
            for number in range(views):
                pose = Street.view_of(building, rng.uniform(13, 19), rng.uniform(-30, 30))
                load = partial(_render, [building], pose, Light.random(rng), CAMERA, index)
                yield Photo(f"{name}/{number}.png", load, name)

    return Source(photos(), count * views)


def looking_at(position: ArrayLike, target: ArrayLike) -> Transform:
    """The pose of an upright optical frame."""
    forward = np.subtract(target, position, dtype=float)
    right = np.cross(forward, Z)
    axes = np.c_[right, np.cross(forward, right), forward]
    return Transform(axes / np.linalg.norm(axes, axis=0), np.array(position, float))


def _render(
    buildings: Sequence[Building], pose: Transform, light: Light, camera: Camera, seed: int
) -> Image:
    raster = Raster(camera, pose, _sky(camera.width, camera.height))
    for edge_y, grey in ((1e4, 150), (-4.0, 185), (-4.3, 95)):  # pavement, kerb and road
        raster.draw(Face(np.array([-1e4, edge_y, 0]), 2e4 * X, -2e4 * Y, np.full(3, grey)))
    blocks = [block for b in buildings if raster.sees(b.corners) for block in b.blocks]
    for _, walls in sorted(blocks, key=lambda block: -abs(block[0] - pose.translation[0])):
        for wall in walls:
            raster.draw(wall)
    return light.expose(raster.pixels, seed)


@cache
def _sky(width: int, height: int) -> Image:
    column = np.linspace([235, 185, 135], [245, 235, 225], height).astype(np.uint8)
    return np.repeat(column[:, None], width, 1)
