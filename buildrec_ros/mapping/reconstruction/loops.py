"""Finding where the route comes back to a place, and telling that from a look-alike."""

from collections.abc import Sequence

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.container import Column
from buildrec_ros.geometry.transform import Similarity, Transform
from buildrec_ros.mapping.reconstruction.graph import Route
from buildrec_ros.mapping.reconstruction.links import (
    AGREE_DEG,
    AGREE_DEPTHS,
    MIN_AGREEING,
    Link,
    joins_among,
)
from buildrec_ros.mapping.reconstruction.readings import Readings
from buildrec_ros.mapping.reconstruction.visual.growth import ShotMatches
from buildrec_ros.mapping.reconstruction.visual.pairs import MOST_BACK, Matcher
from buildrec_ros.mapping.reconstruction.visual.scene import NONE, Scene
from buildrec_ros.recognition.retrieval.words import WordIndex, build_word_index
from buildrec_ros.threads import map_in_order

MIN_SUPPORT, MIN_OWN_POINTS, MIN_EXPLAINED = 30, 8, 0.6
MAX_TURN_DEG = 60.0
DRIFT_ERRORS = 4.0
TRIED_VIEWS = 2


class LoopFinder:
    """`routes` are what the route might be."""

    def __init__(
        self,
        scene: Scene,
        matcher: Matcher,
        routes: Sequence[Route],
        readings: Readings,
    ) -> None:
        self._scene, self._matcher, self._readings = scene, matcher, readings
        self._centres = np.array([route.centres for route in routes])
        self._rotations = np.array([route.rotations for route in routes])
        self._depths = scene.depths()
        self._last_shared = np.arange(len(scene.shots))  # the last shot with a point of each
        seen = scene.observations(scene.placed)
        last = np.zeros(len(scene.points), int)
        np.maximum.at(last, scene.point_of[seen], scene.shot_of[seen])
        np.maximum.at(self._last_shared, scene.shot_of[seen], last[scene.point_of[seen]])

    def find(self) -> tuple[list[Link], list[Link]]:
        """The links to be trusted, and those between look-alikes."""
        scene = self._scene
        asking = [s for s in scene.placed.tolist() if self._worth_trying(s, scene.placed).any()]
        if not asking:
            return [], []
        index = WordIndex(
            build_word_index(Column(len(scene.shots), lambda i: scene.shots[i].features))
        )

        def link(shot: int) -> Link | None:
            alike = index.shortlist(scene.shots[shot].dense())[0]
            tried = alike[self._worth_trying(shot, alike)][:TRIED_VIEWS].tolist()
            return next(filter(None, (self._link(shot, earlier) for earlier in tried)), None)

        links = list(filter(None, map_in_order(link, asking)))
        loops = [each for each in links if scene.piece[each.later] == scene.piece[each.earlier]]
        possible = [each for each in loops if self._within_drift(each)]
        trusted = [each for each in possible if len(each.agreeing(possible, scene)) >= MIN_AGREEING]
        joins = joins_among(
            scene,
            self._readings,
            [each for each in links if scene.piece[each.later] != scene.piece[each.earlier]],
        )
        return [*trusted, *joins], [each for each in loops if not self._within_drift(each)]

    def _worth_trying(self, shot: int, others: Array) -> Array:
        """Which of the others are not tied to the shot yet, and may see what it sees."""
        scene = self._scene
        same = scene.piece[others] == scene.piece[shot]
        apart = (others < shot - MOST_BACK) & (self._last_shared[others] < shot)
        distances = np.linalg.norm(scene.centres[others] - scene.centres[shot], axis=1)
        ahead = scene.rotations[others, :, 2] @ scene.rotations[shot, :, 2]
        worth = same & apart & (ahead > np.cos(np.radians(MAX_TURN_DEG)))
        own = self._centres[:, others[worth]] - self._centres[:, [shot]]
        drift = DRIFT_ERRORS * np.linalg.norm(own, axis=2).std(0)
        worth[worth] = distances[worth] < 0.7 * self._depths[shot] + drift
        worth &= distances < 0.7 * np.abs(scene.route[shot] - scene.route[others])
        return worth | (~same & (scene.piece[others] != NONE) & (others < shot))

    def _link(self, later: int, earlier: int) -> Link | None:
        scene, pair = self._scene, self._matcher.pair(later, earlier)
        matches = pair and ShotMatches(scene, [pair])
        guess = matches and matches.by_points()
        if not (matches and guess):
            return None
        if guess.support < MIN_SUPPORT or guess.explains.mean() < MIN_EXPLAINED:
            return None
        confirmed = matches.confirmed(guess.pose)
        ours, theirs = (
            matches.ours[matches.known[confirmed]],
            matches.theirs[matches.known[confirmed]],
        )
        depths = guess.pose.inverse().apply(matches.points[confirmed])[:, 2]
        own = (scene.point_of[ours] != NONE) & scene.solid[scene.point_of[ours]]
        if own.sum() < MIN_OWN_POINTS and np.sum(scene.piece == scene.piece[later]) > 1:
            return None
        scale = abs(np.median(depths[own] / scene.in_cameras(ours[own])[:, 2])) if own.any() else 1
        scaled = Transform(scene.rotations[later], scale * scene.centres[later])
        correction = Similarity(float(scale), guess.pose @ scaled.inverse())
        return Link(earlier, later, correction, float(np.median(depths)), ours, theirs)

    def _within_drift(self, link: Link) -> bool:
        """Whether the route between the two shots can be as wrong as the link says."""
        scene, earlier, later = self._scene, link.earlier, link.later
        distance, degrees = scene.pose(later).distance_to(link.pose(scene))
        backwards = self._rotations[:, earlier].swapaxes(1, 2)
        shifts = backwards @ (self._centres[:, later] - self._centres[:, earlier])[:, :, None]
        turns = backwards @ self._rotations[:, later]
        drift, drift_rad = np.linalg.norm(shifts.std(0)), np.linalg.norm(turns.std(0)) / 2**0.5
        near = distance < DRIFT_ERRORS * drift + AGREE_DEPTHS * link.depth / 2
        return bool(near and degrees < DRIFT_ERRORS * np.degrees(drift_rad) + AGREE_DEG)
