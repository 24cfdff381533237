"""Landmarks that will be hard to recognize, judged by their stored images alone."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from buildrec_ros.arrays import Image
from buildrec_ros.database.database import Database
from buildrec_ros.evaluation.lookalikes import Sketch, find_lookalikes, sketch
from buildrec_ros.features.image import resize, to_grey
from buildrec_ros.threads import map_in_order

SIDE_PX = 320
VIEWS_PER_LANDMARK = 4
DARK_LEVEL = 64
BLURRED_SHARE = 0.3
FEW_FEATURES = 100

Item = TypeVar("Item")
Sample = dict[int, list[int]]  # views by label


@dataclass(frozen=True)
class Weakness:
    """`kind` is dark, blurred, few_features or confusable. Only the last has a `rival`."""

    landmark: str
    kind: str
    view: str
    detail: str
    rival: str | None = None


def sample_views(database: Database, max_views: int | None = None) -> Sample:
    """A few views of each landmark, or past `max_views` of evenly spread landmarks."""
    every = defaultdict(list)
    for view, label in enumerate(database.labels.tolist()):
        every[label].append(view)
    sample = {label: _spread(views, VIEWS_PER_LANDMARK) for label, views in every.items()}
    total = sum(map(len, sample.values()))
    if max_views is None or total <= max_views:
        return sample
    return dict(_spread(list(sample.items()), max(1, len(sample) * max_views // total)))


def find_weaknesses(
    database: Database, sample: Sample, progress: Callable[[], object] = lambda: None
) -> list[Weakness]:
    """One good view makes up for a landmark's poor ones. `progress` is called for each view."""

    def load(view: int) -> Image:
        return resize(to_grey(database.images[view]), SIDE_PX)

    def examine(view: int) -> tuple[Sketch, tuple[str, str] | None]:
        grey = load(view)
        points = sketch(grey)
        return points, _fault(grey, len(points.xy))

    views = [view for each in sample.values() for view in each]
    sketches, faults = [], {}
    for view, (points, fault) in zip(views, map_in_order(examine, views), strict=True):
        sketches.append(points)
        if fault:
            faults[view] = fault
        progress()
    weaknesses = []
    for label, own in sample.items():
        if all(view in faults for view in own):
            example = {faults[view][0]: view for view in reversed(own)}
            weaknesses += [
                Weakness(database.landmarks[label].id, kind, database.views[v].name, faults[v][1])
                for kind, v in example.items()
            ]
    positions = database.viewpoints[views, :2]
    pairs = find_lookalikes(sketches, database.labels[views], positions, lambda i: load(views[i]))
    return weaknesses + _confusable(database, ((views[a], views[b], n) for a, b, n in pairs))


def _fault(grey: Image, features: int) -> tuple[str, str] | None:
    """The kind and the detail. Darkness and blur come first, as they cause a lack of features."""
    if (level := np.percentile(grey, 95)) < DARK_LEVEL:
        return "dark", f"95% of the pixels are at or below {level:.0f} of 255"
    if (share := _blur(grey)) > BLURRED_SHARE:
        return "blurred", f"{share:.0%} of the edge contrast survives more blur"
    if features < FEW_FEATURES:
        return "few_features", f"{features} features"
    return None


def _blur(grey: Image) -> float:
    """The share of the gradient's energy that a box filter leaves, along the worse axis."""
    pixels, shares = grey.astype(np.float32), []
    for axis, box in enumerate([(1, 9), (9, 1)]):
        before, after = (np.diff(each, axis=axis) for each in (pixels, cv2.blur(pixels, box)))
        shares.append(float(np.square(after).sum() / (np.square(before).sum() + 1)))
    return max(shares)


def _confusable(database: Database, pairs: Iterable[tuple[int, int, int]]) -> list[Weakness]:
    """Each pair of landmarks once, the most alike first."""
    found: dict[frozenset[str], Weakness] = {}
    for first, second, matches in sorted(pairs, key=lambda pair: -pair[2]):
        ours, theirs = (database.views[view] for view in sorted((first, second)))
        detail = f"{matches} features match {theirs.name} of {theirs.landmark}"
        metres = math.dist(*database.viewpoints[[first, second], :2])
        if np.isfinite(metres):
            detail += f", taken {metres:.0f} m away"
        found.setdefault(
            frozenset((ours.landmark, theirs.landmark)),
            Weakness(ours.landmark, "confusable", ours.name, detail, theirs.landmark),
        )
    return list(found.values())


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    indices = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[index] for index in indices.round().astype(int)]
