"""Folders of photographs."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from buildrec_ros.database.facts import Source
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.sources.photos import open_photo

READABLE = ".jpg .jpeg .jpe .jfif .png .tif .tiff .webp .bmp .ppm .pgm .gif .heic .heif .hif .avif"
UNREADABLE = ".jxl"  # listed so that each is named rather than passed over
PHOTO_SUFFIXES = {*READABLE.split(), *UNREADABLE.split()}
STRAY_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def clean_name(name: str) -> str:
    """A name that can be printed and published, and is the same from macOS and from Linux."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text)


def find_photos(folder: Path) -> list[Path]:
    """Every photograph at any depth, in natural order: 2.jpg before 10.jpg."""
    found = list(_walk(folder, frozenset()))
    if not found:
        raise InputError(f"there are no photographs in {folder}")
    return found


def read_folder(folder: Path, paths: Sequence[Path], calibration: Camera | None = None) -> Source:
    """Photographs named by their path in `folder`, and labelled by the folder they lie in there.

    One that lies in `folder` itself has no label.
    """
    names = (clean_name(path.relative_to(folder).as_posix()) for path in paths)
    photos = (
        open_photo(path, name, name.split("/")[0] if "/" in name else None, calibration)
        for path, name in zip(paths, names, strict=True)
    )
    return Source(photos, len(paths))


def warn_of_bare_folders(folder: Path, paths: Sequence[Path]) -> None:
    """Name the landmarks' folders that gave none of `paths`."""
    used = {path.relative_to(folder).parts[0] for path in paths}
    for path in _entries(folder):
        if path.is_dir() and path.name not in used:
            kinds = sorted({each.suffix.lower() for each in _entries(path) if each.suffix})
            logging.getLogger(__name__).warning(
                "%s is no landmark, as it holds no photograph that can be read%s",
                clean_name(str(path)),
                clean_name(f", only {' '.join(kinds[:5])}") if kinds else "",
            )


def _entries(folder: Path) -> list[Path]:
    shown = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted((path for path in shown if path.name not in STRAY_FOLDERS), key=_natural)


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    for path in _entries(folder):
        if path.is_dir():
            yield from _walk(path, above | {real})
        elif is_photo(path):
            yield path


def _natural(path: Path) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), path.name), path.name
