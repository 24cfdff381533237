"""Choosing sharp, well-spaced frames of a drive."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import cv2
import numpy as np

from buildrec_ros.arrays import Image
from buildrec_ros.database.facts import Photo, Source
from buildrec_ros.errors import ImageError
from buildrec_ros.features.image import shrink, to_grey
from buildrec_ros.geometry.transform import Transform

TURN_DEG = 15.0  # a turn that counts as much as the spacing
INTERVAL_S = 1.0  # the spacing of frames that have no pose
# In units of the spacing: how soon after a key frame the contest for the next opens, how long it
# lasts, and how far apart its candidates are. Other frames are never decoded.
EARLIEST, WINDOW, CANDIDATE_STEP = 0.7, 0.6, 0.1
FILMED_INTERVAL_S = 0.5  # photographs that come faster were not chosen by anyone
SHARPNESS_SIDE_PX = 640
MIN_CONTRAST = 2.0
BLUR_NEIGHBOURS = 3
MIN_RELATIVE_SHARPNESS = 0.5


@dataclass(frozen=True)
class KeyFrame:
    """What is kept of a chosen frame. `index` counts all of the drive's frames."""

    index: int
    stamp_ns: int
    landmark: str | None
    map_from_camera: Transform | None
    sharpness: float = 0.0


@dataclass
class Selection:
    """`unreadable` has the reasons for candidates that could not be decoded, by their index."""

    keys: list[KeyFrame] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)


def sharpness(image: Image) -> float:
    """Fine detail over coarse detail, along the axis that has less. A blank frame has none.

    The ratio depends little on light and texture, and motion blur shows on its own axis.
    """
    grey = cv2.GaussianBlur(to_grey(shrink(image, SHARPNESS_SIDE_PX)), (3, 3), 0)
    if cv2.meanStdDev(grey)[1].item() < MIN_CONTRAST:
        return 0.0

    def change(rows: Image, by_px: int) -> float:
        return cv2.norm(rows[by_px:], rows[:-by_px], cv2.NORM_L2SQR)

    return min(change(rows, 1) / (change(rows, 6) + 1) for rows in (grey, cv2.transpose(grey)))


def steps_between(a: KeyFrame, b: KeyFrame, spacing_m: float) -> float:
    """How far apart two frames are, in units of the spacing."""
    if a.map_from_camera and b.map_from_camera:
        metres, degrees = a.map_from_camera.distance_to(b.map_from_camera)
        return max(metres / spacing_m, degrees / TURN_DEG)
    return abs(b.stamp_ns - a.stamp_ns) / 1e9 / INTERVAL_S


def select_key_frames(frames: Iterable[tuple[int, Photo]], spacing_m: float) -> Selection:
    """The sharpest frame around each step of the spacing. Each new label starts a new step."""
    selection = Selection()
    selection.keys = _without_blurred(list(_sharpest(frames, spacing_m, selection.unreadable)))
    return selection


def key_frames_if_filmed(source: Source, spacing_m: float) -> Source:
    """Posed frames that came at a camera's own rate are thinned, as those of a bag are."""
    photos = list(source.photos)
    filmed = {at: p for at, p in enumerate(photos) if p.map_from_camera and p.stamp_ns is not None}
    intervals_s = np.abs(np.diff([photo.stamp_ns or 0 for photo in filmed.values()])) / 1e9
    if len(intervals_s) and 0 < np.median(intervals_s) < FILMED_INTERVAL_S:
        selection = select_key_frames(filmed.items(), spacing_m)
        kept = {key.index for key in selection.keys} | selection.unreadable.keys()
        photos = [photo for at, photo in enumerate(photos) if at in kept or at not in filmed]
    return replace(source, photos=photos, count=len(photos))


def _sharpest(
    frames: Iterable[tuple[int, Photo]], spacing_m: float, unreadable: dict[int, str]
) -> Iterator[KeyFrame]:
    last: KeyFrame | None = None  # the last key frame
    rivals: list[KeyFrame] = []  # the first candidate for the next, the best and the newest

    steps = partial(steps_between, spacing_m=spacing_m)
    for index, photo in frames:
        key = KeyFrame(index, photo.stamp_ns or 0, photo.landmark, photo.map_from_camera)
        if rivals and (key.landmark != rivals[0].landmark or steps(rivals[0], key) > WINDOW):
            yield (last := rivals[1])
            rivals = []
        if rivals:
            resting = abs(key.stamp_ns - rivals[2].stamp_ns) >= INTERVAL_S * 1e9
            if steps(rivals[2], key) < CANDIDATE_STEP and not resting:
                continue
        elif last and last.landmark == key.landmark and steps(last, key) < EARLIEST:
            continue
        try:
            key = replace(key, sharpness=sharpness(photo.load()))
        except ImageError as error:
            unreadable[index] = str(error)
            continue
        if key.sharpness:
            first, best, _ = rivals or [key] * 3
            rivals = [first, key if key.sharpness > best.sharpness else best, key]
    yield from rivals[1:2]


def _without_blurred(keys: list[KeyFrame]) -> list[KeyFrame]:
    """Drop the winner of a step in which every frame was far more blurred than those around."""

    def usual(at: int) -> float:
        around = keys[max(0, at - BLUR_NEIGHBOURS) : at + BLUR_NEIGHBOURS + 1]
        return float(np.median([k.sharpness for k in around if k.landmark == keys[at].landmark]))

    return [k for at, k in enumerate(keys) if k.sharpness >= MIN_RELATIVE_SHARPNESS * usual(at)]
