"""The evidence that a frame and one view show the same place."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2

from buildrec_ros.arrays import Image
from buildrec_ros.features.image import size_of
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.recognition.fixed import fixed_region, is_in
from buildrec_ros.recognition.matching import GroupedView, match
from buildrec_ros.recognition.overlay import edge_agreement
from buildrec_ros.recognition.verification import Plane, consistent_matches, find_plane

SIMILARITY_RANGE = 0.60, 0.75  # from unrelated buildings to look-alikes in the same light
CHANCE_CONSISTENCY = 1.6  # any two images reach this, which is not worth a homography


class Evidence(NamedTuple):
    """The cues from which a view's odds follow. See docs/how-it-works.md."""

    consistency: float = 0.0
    """The log weight of the triples of matches that keep their shape, wherever in depth."""
    margin: float = 0.0
    """The log sum of how far each match on the main plane beats its best rival in the view."""
    edges: float = 0.0
    """The correlation of the edges, with the frame laid over the view by that plane."""
    support: float = 0.0
    """How far the consistency of another view of the same place exceeds that of the rivals."""
    similarity: float = 0.0
    """How well even the least similar view's features match. Look-alikes agree by chance."""
    summary: float = 0.0
    """The similarity of the whole images' embeddings, in the learned method."""
    gain: float = 0.0
    """How far the consistency rises once the frame is warped onto the view."""
    fixed_share: float = 0.0
    """How much of the view belongs to the camera, which leaves less to match."""
    baseline: float = 0.0
    """The consistency that other places reach."""
    has_rivals: bool = False

    def with_second_look(self, other: "Evidence") -> "Evidence":
        return self._replace(
            margin=max(self.margin, other.margin),
            edges=max(self.edges, other.edges),
            gain=max(self.gain, other.consistency - self.consistency),
        )


@dataclass(frozen=True)
class Comparison:
    """`fixed` masks, on the view's thumbnail, what belongs to the camera and did not count."""

    evidence: Evidence
    plane: Plane | None = None
    fixed: Image | None = None


def compare(
    frame: LocalFeatures,
    view: GroupedView,
    effort: int,
    fixed: Image | None = None,
    is_warped: bool = False,
) -> Comparison:
    """What is `fixed` to the camera is found if it is not given, unless the frame `is_warped`."""
    if not (len(frame.xy) and view.members.size):
        return Comparison(Evidence())
    nearest, features = match(frame, view, effort), view.features
    if fixed is not None:
        fixed = cv2.resize(fixed, size_of(features.thumbnail), interpolation=cv2.INTER_NEAREST)
    elif not is_warped:
        fixed = fixed_region(frame, features, nearest)
    if fixed is not None:
        nearest = nearest.without(is_in(fixed, features.shares[nearest.in_view]))
    if not len(nearest.mutual):
        return Comparison(Evidence(), fixed=fixed)
    group = consistent_matches(frame, features, nearest)
    similarity = nearest.similarity.mean().clip(*SIMILARITY_RANGE) - SIMILARITY_RANGE[0]
    fixed_share = 0.0 if fixed is None else float(fixed.mean())
    evidence = Evidence(group.consistency, similarity=float(similarity), fixed_share=fixed_share)
    plane = None
    if group.consistency > CHANCE_CONSISTENCY:
        plane = find_plane(frame, features, nearest, group)
    if plane:
        edges = edge_agreement(frame, features, plane.view_from_frame, fixed)
        evidence = evidence._replace(margin=math.log1p(10 * plane.margin), edges=edges)
    return Comparison(evidence, plane, fixed)
