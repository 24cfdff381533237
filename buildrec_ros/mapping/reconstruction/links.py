"""Two shots, far apart along the route, that show one place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Similarity, Transform
from buildrec_ros.mapping.reconstruction.graph import Edge
from buildrec_ros.mapping.reconstruction.readings import Readings
from buildrec_ros.mapping.reconstruction.visual.scene import NONE, Scene

AGREE_DEPTHS, AGREE_DEG = 0.1, 3.0
MIN_AGREEING, NEIGHBOURHOOD = 3, 10
SAME_VIEW_DEPTHS, SAME_VIEW_DEG = 0.2, 20.0
MIN_OVERLAP_LINKED = 0.7


@dataclass(frozen=True)
class Link:
    """Where the `earlier` shot's points put the `later` one, and the features that show them."""

    earlier: int
    later: int
    correction: Similarity
    depth: float
    ours: Array
    theirs: Array

    def edge(self, scene: Scene) -> Edge:
        step = scene.pose(self.earlier).inverse() @ self.pose(scene)
        scale = self.correction.scale
        step = Transform(step.rotation, step.translation / scale)
        return Edge(self.earlier, self.later, step, np.radians(0.2), 0.03, 0.02, np.log(scale))

    def pose(self, scene: Scene) -> Transform:
        return self.correction.apply_to_pose(scene.pose(self.later))

    def agrees_with(self, other: "Link", scene: Scene) -> bool:
        predicted = other.correction.apply_to_pose(scene.pose(self.later))
        distance, degrees = predicted.distance_to(self.pose(scene))
        return distance < AGREE_DEPTHS * self.depth and degrees < AGREE_DEG

    def agreeing(self, links: Sequence["Link"], scene: Scene) -> list["Link"]:
        """Those of its neighbours along the route that agree with it."""
        near = (each for each in links if abs(each.later - self.later) <= NEIGHBOURHOOD)
        return [each for each in near if each.agrees_with(self, scene)]


def joins_among(scene: Scene, readings: Readings, links: Sequence[Link]) -> Iterator[Link]:
    """The links between pieces that can be trusted, though no route between them bounds the error.

    The pieces must look alike wherever they would overlap. Unless positions vouch for it, they
    must do so until the view has changed, as two houses may be twins.
    """
    by_pieces: dict[tuple[int, ...], list[Link]] = {}
    for link in links:
        if readings.may_meet(link.later, link.earlier):
            by_pieces.setdefault(tuple(scene.piece[[link.later, link.earlier]]), []).append(link)
    for own in by_pieces.values():
        best = max(own, key=lambda link: len(link.agreeing(own, scene)))
        agreeing = best.agreeing(own, scene)
        fitting = [each for each in own if _roughly_agrees(each, best, scene)]
        linked = np.isin(_overlap(scene, best), [each.later for each in fitting])
        span = np.linalg.norm(np.ptp([each.pose(scene).translation for each in fitting], axis=0))
        located = readings.located[[(each.later, each.earlier) for each in agreeing]].all(1).any()
        if (
            len(agreeing) >= MIN_AGREEING
            and 3 * len(fitting) > 2 * len(own)
            and linked.sum() >= MIN_OVERLAP_LINKED * len(linked)
            and (located or span > 1.5 * best.depth)
        ):
            yield from agreeing


def merge_tracks(scene: Scene, links: Sequence[Link]) -> None:
    """Make one point of each two that a link shows to be the same."""
    renamed = np.append(np.arange(len(scene.points), dtype=np.int32), np.int32(NONE))
    for link in links:
        ours, theirs = scene.point_of[link.ours], renamed[scene.point_of[link.theirs]]
        both = (ours != NONE) & (theirs != NONE)
        renamed[ours[both]] = theirs[both]
        scene.point_of[link.ours[ours == NONE]] = theirs[ours == NONE]
    scene.point_of = renamed[scene.point_of]
    scene.triangulate(scene.observations(scene.placed))


def _overlap(scene: Scene, link: Link) -> Array:
    """The shots of the later piece that the link puts at a view of the earlier piece."""
    ours, theirs = (
        np.flatnonzero(scene.piece == scene.piece[s]) for s in (link.later, link.earlier)
    )
    moved = link.correction.apply(scene.centres[ours])
    distances, nearest = KDTree(scene.centres[theirs]).query(moved)
    axes = scene.rotations[ours, :, 2] @ link.correction.rigid.rotation.T
    alike = np.sum(axes * scene.rotations[theirs[nearest], :, 2], 1)
    near = distances < SAME_VIEW_DEPTHS * link.depth
    return ours[near & (alike > np.cos(np.radians(SAME_VIEW_DEG)))]


def _roughly_agrees(link: Link, other: Link, scene: Scene) -> bool:
    """Allowing for what both pieces may drift between the two."""
    here, predicted = link.pose(scene), other.correction.apply_to_pose(scene.pose(link.later))
    between = here.distance_to(other.pose(scene))[0]
    return here.distance_to(predicted)[0] < AGREE_DEPTHS * (link.depth + between)
