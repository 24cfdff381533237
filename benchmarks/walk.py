"""The belief against single frames, on a real path that is walked again with jumps.

The database is day_right, cut into places of a few frames. An answer is right if the frame lies
within three frames of the place it names, which is how well the walks are aligned.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.datasets import database_of, percent, print_table, walk_photos
from benchmarks.remembering import Remembering
from buildrec_ros.arrays import Image
from buildrec_ros.tracking.frame import Frame
from buildrec_ros.tracking.session import Session

TOLERANCE_FRAMES = 3
JUMPS = 100
PERIOD_NS = 10**9
MAPS = ((5, 100), (10, 100), (5, 60))  # frames in a place, and frames mapped


def route(length: int) -> list[int]:
    """Stretches of 5 to 15 frames, each from a random start."""
    rng = np.random.default_rng(0)
    stretches = zip(rng.integers(length, size=JUMPS), rng.integers(5, 16, JUMPS), strict=True)
    return [i for start, count in stretches for i in range(start, min(start + count, length))]


def mapped(place_frames: int, mapped_frames: int) -> Remembering:
    """Each place is named by its first frame."""
    photos = [
        replace(photo, landmark=str(i - i % place_frames))
        for i, photo in enumerate(walk_photos("day_right")[:mapped_frames])
    ]
    return Remembering(database_of(photos))


def compare(images: Sequence[Image], recognizer: Remembering, place_frames: int) -> list[object]:
    """The share of frames named rightly and the number named wrongly: alone, then by the belief."""
    frames, session = route(len(images)), Session(recognizer)
    steps = [session.step(Frame(images[i].copy, n * PERIOD_NS)) for n, i in enumerate(frames)]
    alone = [landmark.id if (landmark := s.recognition.landmark) else "" for s in steps]
    together = [step.belief.landmark_id for step in steps]
    row: list[object] = [len(frames)]
    for names in (alone, together):
        offsets = np.array([i - int(name) for i, name in zip(frames, names, strict=True) if name])
        outside = np.maximum(-offsets, offsets - (place_frames - 1))
        wrong = outside[outside > TOLERANCE_FRAMES]
        how_far = f" (up to {wrong.max()} frames off)" if wrong.size else ""
        row += [percent((outside.size - wrong.size) / len(frames)), f"{wrong.size}{how_far}"]
    return row


def rows() -> Iterator[list[object]]:
    for place_frames, mapped_frames in MAPS:
        recognizer = mapped(place_frames, mapped_frames)
        for walk in ("day_left", "night_right"):
            images = [photo.load() for photo in walk_photos(walk)]
            yield [walk, place_frames, mapped_frames, *compare(images, recognizer, place_frames)]


if __name__ == "__main__":
    print_table(
        [
            *("Replay", "Frames in a place", "Frames mapped", "Frames replayed"),
            *("Single frames: right", "wrong", "Belief: right", "wrong"),
        ],
        rows(),
        f"The belief on walk, with {JUMPS} jumps",
    )
