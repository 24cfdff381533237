"""Streaming views into a database file, with all that is derived from them."""

import hashlib
import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any, BinaryIO

import numpy as np

from buildrec_ros.arrays import Image
from buildrec_ros.database import codec
from buildrec_ros.database.container import Column, ContainerWriter
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Landmark, MapFrame, Photo, View
from buildrec_ros.database.positions import Positions
from buildrec_ros.errors import InputError
from buildrec_ros.features.image import check_image, shrink, size_of
from buildrec_ros.mapping.georeference import on_earth
from buildrec_ros.mapping.points import MAPPING_VERSION, EarlierPoints, pose_features, triangulate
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


class DatabaseWriter:
    """Holds one view in memory at a time, until the index is made."""

    def __init__(self, file: BinaryIO, method: str, options: Mapping[str, Any]) -> None:
        self._container = ContainerWriter(file)
        self._method_name, self._method = method, create_method(method, options)
        self._label_of: dict[str, int] = {}
        self._labels: list[int] = []
        self._holders: dict[bytes, list[str]] = defaultdict(list)  # landmarks, by photograph
        self._guesses: dict[str, str] = {}
        self.posed_count = self._calibrated_count = 0
        self._earlier: EarlierPoints | None = None

    @staticmethod
    def versions(method: str) -> dict[str, int]:
        """The editions of the code that derives the method's and the poses' columns."""
        return {"features": create_method(method, {}).version, "points": MAPPING_VERSION}

    @property
    def view_count(self) -> int:
        return len(self._labels)

    @property
    def landmark_count(self) -> int:
        return len(self._label_of)

    @property
    def views(self) -> Column[View]:
        return self._container.column("view", codec.decode_view)

    @property
    def images(self) -> Column[Image]:
        return self._container.column("image", codec.decode_image)

    def has_landmark(self, key: str) -> bool:
        return key in self._label_of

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
        )
        rows = {"image": codec.encode_image(image)} | self._derive(view, image)
        return Entry(view, rows, photo.guessed_from)

    def copy(self, database: Database, views: Iterable[int]) -> None:
        """Start with views of another file, in their order. Only outdated features are derived."""
        views, current = list(views), is_current(database)
        names = ["image", "features", "pose_features"] if current else ["image"]
        columns = {name: database.container.column(name, bytes) for name in names}

        def entry(index: int) -> Entry:
            view = database.views[index]
            rows = {name: column[index] for name, column in columns.items()}
            if not current:
                rows |= self._derive(view, codec.decode_image(rows["image"]))
            return Entry(view, rows)

        if current:
            self._earlier = EarlierPoints(database.derived("points"), views)
        for each in map_in_order(entry, views):
            self.append(each)

    def append(self, entry: Entry) -> None:
        """Write a view, unless the very same one is there already."""
        view = entry.view
        unnamed = codec.encode_view(replace(view, landmark=""))
        holders = self._holders[hashlib.sha256(unnamed + entry.rows["image"]).digest()]
        if guess := entry.guessed_from:
            if guess not in self._guesses:
                self._guesses[guess] = holders[0] if holders else self._free_id(view)
            view = replace(view, landmark=self._guesses[guess])
        if view.landmark in holders:
            return
        rows = {"view": codec.encode_view(view)} | entry.rows
        if self.view_count == MAX_VIEWS:
            raise InputError(f"a database holds at most {MAX_VIEWS:,} views")
        holders.append(view.landmark)
        for column, data in rows.items():
            self._container.add_row(column, data)
        self._labels.append(self._label_of.setdefault(view.landmark, len(self._label_of)))
        self.posed_count += view.map_from_camera is not None
        self._calibrated_count += view.camera is not None

    def finish(self, landmarks: Mapping[str, Landmark], map_frame: MapFrame) -> None:
        """Index the views, triangulate, and write the table of contents."""
        if not self._labels:
            raise InputError("there are no photographs to build a database from")
        _warn_of_respellings(self._label_of)
        container, labels = self._container, np.array(self._labels, np.int32)
        positions = Positions.of(self.views)
        self.map_frame = on_earth(map_frame, positions)
        self.geotagged_count = int(positions.is_geotagged.sum())
        for name, array in {"labels": labels, **vars(positions)}.items():
            container.add_array(name, array)
        features = container.column("features", codec.decode_arrays)
        for name, array in self._method.index(features, labels).items():
            container.add_array(f"index/{name}", array)
        for_poses = container.column("pose_features", codec.decode_arrays)
        for points in triangulate(self.views, labels, for_poses, self.images, self._earlier):
            container.add_row("points", codec.encode_arrays(points))
        container.finish(
            {
                "method": self._method_name,
                "options": asdict(self._method.options),
                "derived_versions": self.versions(self._method_name),
                "map_frame": asdict(self.map_frame),
                "landmarks": [
                    codec.encode_landmark(landmarks.get(key) or Landmark(key))
                    for key in self._label_of
                ],
                "posed_views": self.posed_count,
                "calibrated_views": self._calibrated_count,
            }
        )

    def _free_id(self, view: View) -> str:
        """Two files of one name need not show one building, so a guess joins no landmark."""
        if view.landmark not in self._label_of:
            return view.landmark
        numbered = (f"{view.landmark}_{number}" for number in count(2))
        free = next(key for key in numbered if key not in self._label_of)
        logging.getLogger(__name__).warning(
            "%s becomes landmark %r, as there is a %r already. To join that, give --landmark",
            *(view.name, free, view.landmark),
        )
        return free

    def _derive(self, view: View, image: Image) -> dict[str, bytes]:
        return {
            "features": codec.encode_arrays(self._method.describe(image)),
            "pose_features": codec.encode_arrays(pose_features(view, image)),
        }


def is_current(database: Database) -> bool:
    """Whether this release derives features and points as the one that wrote the file did."""
    return database.derived_versions == DatabaseWriter.versions(database.method)


def _warn_of_respellings(ids: Iterable[str]) -> None:
    """One building under two ids would rival itself, and never be recognized."""
    first_of: dict[str, str] = {}
    for key in ids:
        plain = " ".join(unicodedata.normalize("NFKC", key).casefold().split()).rstrip(".")
        if (first := first_of.setdefault(plain, key)) != key:
            logging.getLogger(__name__).warning(
                "%r and %r are two landmarks: if they are one building, spell them alike",
                first,
                key,
            )
