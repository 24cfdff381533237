"""The frames that a reconstruction is made of, without their pixels."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.features.image import check_image, rescale_points, shrink, size_of, to_grey
from buildrec_ros.features.local import LocalFeatures, still_features
from buildrec_ros.mapping.keyframes import sharpness
from buildrec_ros.recognition.matching import GroupedView
from buildrec_ros.threads import map_in_order

MIN_SIDE_PX, MIN_FEATURES = 128, 100
FLOW_SIDE_PX, FLOW_CORNERS = 320, 80
MIN_FLOW_PX = 7.0  # that a quarter of the corners must have moved
MIN_FOLLOWED = 0.6
PARKED_M, PARKED_DEG = 0.02, 0.5


@dataclass(frozen=True)
class Shot:
    """`index` counts the source's frames, `xy` are pixels, and `noise_px` their likely error."""

    index: int
    photo: Photo
    size: tuple[int, int]
    xy: Array
    noise_px: Array
    features: Arrays
    sharpness: float

    def view(self) -> GroupedView:
        return GroupedView.from_arrays(self.features)

    def dense(self) -> LocalFeatures:
        return self.view().features


def moving_frames(
    frames: Iterable[tuple[int, Photo]], wanted: Callable[[Photo], bool]
) -> Iterator[tuple[int, Photo]]:
    """The frames of a stream in which the picture has moved on, and those that are `wanted`."""
    last: tuple[Photo, Image, Array] | None = None
    for index, photo in frames:
        try:
            image = photo.load()
        except ImageError:
            yield index, photo
            continue
        grey = to_grey(shrink(image, FLOW_SIDE_PX))
        if last is None or wanted(photo) or _has_moved(*last, photo, grey):
            last = photo, grey, cv2.goodFeaturesToTrack(grey, FLOW_CORNERS, 0.01, 12)
            yield index, replace(photo, load=image.view)


def describe(
    frames: Iterable[tuple[int, Photo]], faults: dict[int, tuple[str, str]]
) -> Iterator[Shot]:
    """The frames that can be used. `faults` gets each other's name and reason, by its index."""

    def shot(frame: tuple[int, Photo]) -> Shot | None:
        try:
            return _shot(*frame)
        except ImageError as error:
            faults[frame[0]] = frame[1].name, str(error)
            return None

    return filter(None, map_in_order(shot, frames))


def _has_moved(before: Photo, old: Image, corners: Array | None, photo: Photo, new: Image) -> bool:
    if corners is None or old.shape != new.shape:
        return True
    start = corners.copy()
    moved, found, change = cv2.calcOpticalFlowPyrLK(old, new, corners, start, winSize=(11, 11))
    followed = (found[:, 0] == 1) & (change[:, 0] < 20)
    if followed.mean() < MIN_FOLLOWED:
        return True
    flow = np.linalg.norm(moved - corners, axis=2)[followed]
    share = 0.75
    if before.odom_from_base and photo.odom_from_base:  # traffic passes a parked robot too
        metres, degrees = before.odom_from_base.distance_to(photo.odom_from_base)
        share = 0.25 if metres < PARKED_M and degrees < PARKED_DEG else share
    return bool(np.quantile(flow, share) > MIN_FLOW_PX)


def _shot(index: int, photo: Photo) -> Shot:
    image = photo.load()
    check_image(image)
    size, camera = size_of(image), photo.camera
    if camera and camera.size != size:
        raise InputError(
            f"{photo.name} has {size[0]}x{size[1]} pixels, but its calibration is for "
            f"{camera.width}x{camera.height}"
        )
    if max(size) < MIN_SIDE_PX:
        raise ImageError(f"it is too small, at {size[0]}x{size[1]} pixels")
    features, detail = still_features(image), sharpness(image)
    if len(features.xy) < MIN_FEATURES or not detail:
        raise ImageError("it is blank")
    xy = rescale_points(features.xy, features.size, size)
    noise_px = 0.4 * 1.3 ** (features.levels + 1.0) * size[0] / features.size[0]
    arrays = GroupedView.of(features).to_arrays()
    return Shot(index, replace(photo, load=_no_pixels), size, xy, noise_px, arrays, detail)


def _no_pixels() -> NoReturn:
    raise ImageError("a shot keeps no pixels")
