"""Telling what kind of input a path is, and opening it."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike
from pathlib import Path

from buildrec_ros.database.facts import Photo, Source
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.sources import zubud
from buildrec_ros.sources.bag.files import is_bag
from buildrec_ros.sources.bag.options import BagOptions
from buildrec_ros.sources.folders import clean_name, find_photos, is_photo, read_folder
from buildrec_ros.sources.manifests import read_manifest
from buildrec_ros.sources.photos import open_photo
from buildrec_ros.sources.video.file import is_video, open_video

AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class SourceOptions:
    """What a source does not say itself.

    `camera` calibrates photographs that have no calibration of their own. `landmark` labels all
    of them. `frame_id` names the frame of a manifest's or model's poses. `images` and `positions`
    are a COLMAP model's folder of photographs and table of known camera positions. `rotate_deg`
    turns model views upright, clockwise; at 0, a bag's mounting does. `camera_height_m` is above
    the ground, and gives a scale to poses that are worked out.
    """

    camera: Camera | None = None
    landmark: str = ""
    frame_id: str = ""
    images: Path | None = None
    positions: Path | None = None
    bag: BagOptions = field(default_factory=BagOptions)
    rotate_deg: int = 0
    camera_height_m: float | None = None


def open_queries(path: AnyPath, options: SourceOptions | None = None, truth: bool = True) -> Source:
    """Frames to recognize, from a photograph, folder, manifest, video or bag.

    With `truth`, a bag's labels and true poses are read too; the other kinds always give theirs.
    """
    options = options or SourceOptions()
    if is_photo(Path(path)) and not Path(path).is_dir():
        return Source([open_photo(Path(path), clean_name(str(path)), None, options.camera)], 1)
    path = existing(path)
    if is_video(path):
        return open_video(path, options.camera, options.bag.landmarks if truth else None)
    if is_bag(path):
        from buildrec_ros.sources.bag import drive

        return (drive.open_queries if truth else drive.open_frames)(
            path, options.bag, options.camera
        )
    if zubud.is_ground_truth(path):
        return zubud.read_queries(path, find_photos(path.parent))
    if not path.is_dir():
        return in_frame(read_manifest(path, options.camera), options.frame_id)
    paths = find_photos(path)
    if truth and (ground_truth := zubud.find_ground_truth(path, paths)):
        return zubud.read_queries(ground_truth, paths)
    source = read_folder(path, paths, options.camera)
    named = (replace(photo, name=clean_name(str(path / photo.name))) for photo in source.photos)
    return replace(source, photos=named)


def open_frames(paths: Iterable[AnyPath], options: SourceOptions | None = None) -> Source:
    """The frames of several inputs, one after another."""
    sources = [open_queries(path, options, truth=False) for path in paths]
    counts = [source.count for source in sources if source.count is not None]
    photos = chain.from_iterable(source.photos for source in sources)
    return Source(photos, sum(counts) if len(counts) == len(sources) else None)


def decoded_ahead(photos: Iterable[Photo]) -> Iterator[Photo]:
    """The same photographs, each decoded once, while the one before it is in use."""
    with ThreadPoolExecutor(1) as pool:
        ready: list[Photo] = []
        try:
            for photo in photos:
                ready.append(replace(photo, load=pool.submit(photo.load).result))
                if len(ready) > 1:
                    yield ready.pop(0)
        except InputError:
            yield from ready
            raise
        yield from ready


def existing(path: AnyPath) -> Path:
    if not Path(path).exists():
        raise InputError(f"there is no file or folder {path}")
    return Path(path)


def in_frame(source: Source, frame_id: str) -> Source:
    frame = source.map_frame
    return replace(source, map_frame=replace(frame, frame_id=frame_id or frame.frame_id))
