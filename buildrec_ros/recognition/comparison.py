"""The evidence that a frame and one view show the same building."""

from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.recognition.matching import GroupedView, match
from buildrec_ros.recognition.overlay import edge_agreement
from buildrec_ros.recognition.verification import Plane, find_plane

CUES = ("places", "margin", "edges", "likeness", "spread")
ON_PLANE, STRENGTH, LIKENESS = slice(3), slice(2), CUES.index("likeness")
LIKENESS_RANGE = 0.55, 0.70  # from unrelated buildings to look-alikes in the same light
CHANCE_PLACES = 7  # any two images agree on so many, which is not worth an overlay
ENOUGH_SPREAD = 0.1  # of the frame's area


@dataclass(frozen=True)
class Comparison:
    """`cues` has a value for each of `CUES`:

    - places: the log count of spots where matches agree on a plane.
    - margin: the log sum of how far each such match beats its best rival elsewhere in the view.
      One window among many adds next to nothing.
    - edges: their correlation with the frame laid over the view.
    - likeness: how well features match wherever they lie. It counts against the view, since
      buildings of one style, in one light, agree on a plane by chance more often.
    - spread: how far the matches fall short of covering enough of the frame, as a logarithm. A
      poster or a van matches well, and is not the building.
    """

    plane: Plane | None
    cues: Array


def compare(frame: LocalFeatures, view: GroupedView, effort: int) -> Comparison:
    if not (len(frame.xy) and view.members.size):
        return Comparison(None, np.zeros(len(CUES)))
    nearest = match(frame, view, effort)
    likeness = nearest.similarity.mean().clip(*LIKENESS_RANGE) - LIKENESS_RANGE[0]
    plane = find_plane(frame, view.features, nearest)
    if plane is None:
        return Comparison(None, np.array([0, 0, 0, likeness, 0]))
    margin = np.log1p(10 * plane.margin)
    edges = 0.0
    if plane.places > CHANCE_PLACES:
        edges = edge_agreement(frame, view.features, plane.view_from_frame)
    spread = _spread(frame, plane)
    return Comparison(plane, np.array([np.log(plane.places), margin, edges, likeness, spread]))


def _spread(frame: LocalFeatures, plane: Plane) -> float:
    """From the box of the middle 80% of the matches, which a stray one does not widen."""
    xy = np.sort(frame.xy[plane.in_frame], 0)
    left_out = len(xy) // 10
    share = np.prod((xy[-1 - left_out] - xy[left_out]) / frame.size)
    return float(np.log(np.clip(share / ENOUGH_SPREAD, 0.1, 1)))
