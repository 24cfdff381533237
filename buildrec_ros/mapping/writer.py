"""Streaming views into a database file, with all that is derived from them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, BinaryIO

import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.database import codec
from buildrec_ros.database.container import Column
from buildrec_ros.database.container_writer import ContainerWriter
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Landmark, MapFrame, Photo, View
from buildrec_ros.database.positions import Positions
from buildrec_ros.errors import InputError
from buildrec_ros.features.image import check_image, shrink, size_of
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.mapping.checks.poses import PoseCheck, is_doubtful
from buildrec_ros.mapping.georeference import on_earth
from buildrec_ros.mapping.points import (
    MAPPING_VERSION,
    EarlierPoints,
    image_cache,
    triangulate,
    views_near,
)
from buildrec_ros.mapping.roster import Roster, name_hash
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.threads import map_in_order

STORED_SIDE_PX = 1024
MAX_VIEWS = 250_000


@dataclass(frozen=True)
class Entry:
    """A view with its encoded rows, by column."""

    view: View
    rows: dict[str, bytes]
    guessed_from: str = ""
    dense: Callable[[], LocalFeatures] | None = None


@dataclass(frozen=True)
class Summary:
    """What a database holds after a change. `skipped` has a line for each unreadable photograph."""

    landmarks: int
    views: int
    posed_views: int
    map_frame: MapFrame
    added: int = 0
    skipped: tuple[str, ...] = ()
    geotagged_views: int = 0


class DatabaseWriter:
    """Holds one view in memory at a time, until the index is made.

    The file is empty, or is that of `base`, which is then changed in place and keeps its index.
    """

    def __init__(
        self, file: BinaryIO, method: str, options: Mapping[str, Any], base: Database | None = None
    ) -> None:
        self._container = ContainerWriter(file, base.container if base else None)
        self._method_name, self._method = method, create_method(method, options)
        self._base, self._kept = base, np.zeros(0, int)
        self._calibrated_count = self._copied_count = 0
        self.surveys: list[Mapping[str, Any]] = []
        self._earlier: EarlierPoints | None = None
        self._dense: dict[int, Callable[[], LocalFeatures]] = {}
        self.roster = Roster(lambda i: (self.views[i], self._container.column("image", bytes)[i]))

    @staticmethod
    def versions(method: str) -> dict[str, int]:
        """The editions of the code that derives the method's and the poses' columns."""
        return {"features": create_method(method, {}).version, "points": MAPPING_VERSION}

    @property
    def views(self) -> Column[View]:
        return self._container.column("view", codec.decode_view)

    @property
    def images(self) -> Column[Image]:
        return self._container.column("image", codec.decode_image)

    def prepare(self, photo: Photo) -> Entry:
        """Load and describe a photograph. Safe to call from several threads."""
        if not photo.landmark:
            raise InputError(f"{photo.name} has no landmark")
        image = photo.load()
        check_image(image)
        camera = photo.camera
        if camera and (camera.width, camera.height) != size_of(image):
            raise InputError(
                f"{photo.name} has {image.shape[1]}x{image.shape[0]} pixels, but its calibration "
                f"is for {camera.width}x{camera.height}"
            )
        fits = max(image.shape) <= STORED_SIDE_PX
        source = photo.encoded() if photo.encoded and fits else b""
        image = shrink(image, STORED_SIDE_PX)
        size, geotag = size_of(image), photo.geotag or photo.gps
        view = View(
            photo.name,
            photo.landmark,
            size,
            camera and camera.resized(*size),
            photo.map_from_camera,
            geotag and geotag.checked(),
            photo.sequence,
            photo.pose_error,
            photo.map_from_camera is not None and photo.stamp_ns is not None,
        )
        rows = self._rows(view, codec.encode_image(image, source), image)
        return Entry(view, rows, photo.guessed_from, photo.dense)

    def copy(self, database: Database, views: Iterable[int]) -> None:
        """Start with these views of a database, in order. Only outdated features are derived."""
        views, current = list(views), is_current(database)
        self.surveys, self._copied_count = list(database.surveys), len(views)
        if current:
            self._earlier = EarlierPoints(database.derived("points"), views)
        if database is self._base:
            self._keep(database, np.array(views))
            return
        jpegs, features = (database.container.column(name, bytes) for name in ("image", "features"))

        def entry(index: int) -> Entry:
            view, jpeg = database.views[index], jpegs[index]
            if current:
                return Entry(view, {"image": jpeg, "features": features[index]})
            return Entry(view, self._rows(view, jpeg, codec.decode_image(jpeg)))

        for each in map_in_order(entry, views):
            self._write(each.view, each.rows)

    def append(self, entry: Entry) -> None:
        """Write a view, unless the very same one is there already."""
        if view := self.roster.admit(entry.view, entry.rows["image"], entry.guessed_from):
            if entry.dense:
                self._dense[len(self.roster.labels)] = entry.dense
            self._write(view, entry.rows)

    def finish(
        self, landmarks: Mapping[str, Landmark], map_frame: MapFrame, **remarks: object
    ) -> Summary:
        """Index the views, triangulate, and commit. `remarks` join the metadata."""
        container, roster, base = self._container, self.roster, self._base
        if not roster.labels:
            raise InputError("there are no photographs to build a database from")
        roster.warn_of_respellings()
        labels = np.array(roster.labels, np.int32)
        serials = np.arange(len(labels), dtype=np.int32)
        features = container.column("features", codec.decode_arrays)
        if base:
            self._method.check(features)
            serials += max(base.serials[-1] + 1, len(base.indexed)) - len(self._kept)
            serials[: len(self._kept)] = base.serials[self._kept]
        else:
            for name, array in self._method.index(features, labels).items():
                container.add_array(f"index/{name}", array)
        self._triangulate(labels, serials, map_frame.metric)
        positions = self.positions()
        table = {"labels": labels, "serials": serials, "names": np.array(roster.names, np.uint32)}
        for name, array in (table | vars(positions)).items():
            container.add_array(name, array)
        frame, posed = on_earth(map_frame, positions), int(positions.is_posed.sum())
        container.finish(
            {
                "method": self._method_name,
                "options": asdict(self._method.options),
                "derived_versions": self.versions(self._method_name),
                "map_frame": asdict(frame),
                "landmarks": [
                    codec.encode_landmark(landmarks.get(key) or Landmark(key)) for key in roster.ids
                ],
                "posed_views": posed,
                "calibrated_views": self._calibrated_count,
                "indexed_views": len(base.indexed if base else labels),
                "surveys": self.surveys,
                **remarks,
            }
        )
        geotagged = int(positions.is_geotagged.sum())
        return Summary(len(roster.ids), len(labels), posed, frame, geotagged_views=geotagged)

    def positions(self) -> Positions:
        """Those of the views so far."""
        views = self.views
        new = Positions.of(views[view] for view in range(len(self._kept), len(views)))
        if not self._base:
            return new
        pairs = zip(vars(self._base.positions).values(), vars(new).values(), strict=True)
        return Positions(*(np.concatenate([old[self._kept], added]) for old, added in pairs))

    def _keep(self, base: Database, views: Array) -> None:
        self._kept = views
        self._container.keep(views, "index/")
        ids, names = [landmark.id for landmark in base.landmarks], base.container.array("names")
        for label, name in zip(base.labels[views].tolist(), names[views].tolist(), strict=True):
            self.roster.enter(ids[label], name)
        dropped = np.delete(np.arange(len(base.views)), views).tolist()
        lost = sum(base.views[view].camera is not None for view in dropped)
        self._calibrated_count = base.calibrated_views - lost

    def _write(self, view: View, rows: dict[str, bytes]) -> None:
        if len(self.roster.labels) == MAX_VIEWS:
            raise InputError(f"a database holds at most {MAX_VIEWS:,} views")
        for column, data in ({"view": codec.encode_view(view)} | rows).items():
            self._container.add_row(column, data)
        self.roster.enter(view.landmark, name_hash(view))
        self._calibrated_count += view.camera is not None

    def _triangulate(self, labels: Array, serials: Array, metric: bool) -> None:
        """In place, only the new views and those near a change are looked at."""
        xyz, new = self.positions().poses[:, :3], range(self._copied_count, len(labels))
        wanted = among = list(range(len(self._kept), len(labels)))
        if self._base:
            removed = np.delete(self._base.positions.poses[:, :3], self._kept, axis=0)
            wanted = sorted({*wanted, *views_near(xyz, np.vstack([xyz[wanted], removed]))})
            among = views_near(xyz, xyz[wanted])
        image = image_cache(self.views, self.images, self._dense)

        def write_points(wanted: list[int]) -> list[int]:
            """Returns the views whose poses are in doubt."""
            doubtful = []
            rows = triangulate(self.views, labels, image, wanted, among, self._earlier)
            for view, row in zip(wanted, rows, strict=True):
                doubtful += [view] * is_doubtful(row)
                if "partners" in row:
                    row["partners"] = serials[row["partners"]]
                self._container.set_row("points", view, codec.encode_arrays(row))
            return doubtful

        check = PoseCheck(self.views, labels, image, new, among, metric)
        check.refuse_shared_faults()
        if misplaced := check.misplaced(write_points(wanted)):
            for view in misplaced:
                unposed = replace(self.views[view], map_from_camera=None)
                self._container.set_row("view", view, codec.encode_view(unposed))
            write_points(sorted({*misplaced, *views_near(xyz, xyz[misplaced])} & set(wanted)))

    def _rows(self, view: View, jpeg: bytes, image: Image) -> dict[str, bytes]:
        describe = self._method.describe_key_frame if view.is_key_frame else self._method.describe
        return {"image": jpeg, "features": codec.encode_arrays(describe(image))}


def is_current(database: Database) -> bool:
    """Whether this release derives features and points as the one that wrote the file did."""
    return database.derived_versions == DatabaseWriter.versions(database.method)
