"""Placing the shots one after another, each from those just before it.

Only neighbours in time are compared, so the look-alike wings of a building cannot fold the route.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.vectors import unit
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.reconstruction.visual.adjustment import adjust
from buildrec_ros.mapping.reconstruction.visual.pairs import Pair
from buildrec_ros.mapping.reconstruction.visual.scene import NONE, Scene
from buildrec_ros.mapping.reconstruction.visual.solvers import absolute_pose, relative_pose

EPIPOLAR_NOISES, POINT_NOISES = 3.0, 6.0
MIN_SUPPORT, AMPLE_SUPPORT, MIN_SCORE = 8, 100, 50
MIN_EXPLAINED, WELL_EXPLAINED = 0.4, 0.85
TELLING_POINTS, MIN_CONFIRMED = 60, 0.36  # another house of one style confirms fewer
WHEELS_SHARE, WHEELS_M, WHEELS_DEG, FAINT = 0.4, 0.5, 10.0, 0.4
ASTRAY_DEG = 45.0
FREE_SHOTS, WINDOW_SHOTS, ADJUST_EVERY = 6, 9, 5
LOCAL_CELLS = 40


@dataclass(frozen=True)
class Guess:
    """A pose, the matches that it `explains`, and how many solid points it sees where it should."""

    pose: Transform
    explains: Array
    support: int

    @property
    def score(self) -> int:
        return int(self.explains.sum()) + self.support

    @property
    def is_sure(self) -> bool:
        return self.support >= AMPLE_SUPPORT and self.explains.mean() >= WELL_EXPLAINED


class ShotMatches:
    """A shot's matches with placed shots of one piece, by the scene's numbers of the features."""

    def __init__(self, scene: Scene, pairs: Sequence[Pair]) -> None:
        self._scene = scene
        self.ours = np.hstack([pair.ours + scene.starts[pair.later] for pair in pairs])
        self.theirs = np.hstack([pair.theirs + scene.starts[pair.earlier] for pair in pairs])
        self.partners, self._rays = scene.shot_of[self.theirs], scene.rays[self.ours]
        self._noise = np.maximum(scene.noise[self.ours], scene.noise[self.theirs])
        points = scene.point_of[self.theirs]
        solid = np.flatnonzero((points != NONE) & scene.solid[points])
        self.known = solid[np.unique(self.ours[solid], return_index=True)[1]]
        self.points, self._parallax = (
            each[points[self.known]] for each in (scene.points, scene.parallax)
        )

    def by_points(self) -> Guess | None:
        """P3P on the solid points."""
        if len(self.known) < MIN_SUPPORT:
            return None
        limit = EPIPOLAR_NOISES * float(np.median(self._noise))
        pose = absolute_pose(self._rays[self.known], self.points, limit)
        return self.judge(pose) if pose else None

    def by_motion(self, partner: int, usual_step: float) -> Guess | None:
        """The essential matrix with one partner, at the scale of the solid points, if any."""
        own, scene = self.partners == partner, self._scene
        limit = 2 * float(np.median(self._noise))
        if not (found := relative_pose(self._rays[own], scene.rays[self.theirs[own]], limit, 300)):
            return None
        rotation, start = scene.rotations[partner] @ found.rotation, scene.centres[partner]
        heading = scene.rotations[partner] @ found.translation
        rays = self._rays[self.known] @ rotation.T
        turn, shift = np.cross(rays, self.points - start), np.cross(rays, heading)
        steps = np.sum(turn * shift, 1) / (np.sum(shift**2, 1) + 1e-18)
        tried = np.quantile(steps, np.linspace(0.1, 0.9, 9)) if len(steps) else []
        poses = [Transform(rotation, start + step * heading) for step in tried if step > 0]
        if poses and (best := self.judge(max(poses, key=self._support))).support >= MIN_SUPPORT:
            return best
        guess = self.judge(Transform(rotation, start + usual_step * heading))
        return Guess(guess.pose, guess.explains & own, 0)

    def judge(self, pose: Transform) -> Guess:
        scene = self._scene
        theirs = np.einsum("nij,nj->ni", scene.rotations[self.partners], scene.rays[self.theirs])
        lines = np.cross(scene.centres[self.partners] - pose.translation, theirs) @ pose.rotation
        errors = np.abs(np.sum(lines * self._rays, 1)) / (np.hypot(*lines[:, :2].T) + 1e-18)
        return Guess(pose, errors < EPIPOLAR_NOISES * self._noise, self._support(pose))

    def _support(self, pose: Transform) -> int:
        return int(self.confirmed(pose).sum())

    def confirmed(self, pose: Transform) -> Array:
        """Which of the `known` matches show their points where this pose puts them.

        A point may slide along its ray, the more the less parallax it was measured with.
        """
        local = pose.inverse().apply(self.points)
        depths = np.maximum(local[:, 2:], 1e-9)
        seen, noise = local[:, :2] / depths, self._noise[self.known]
        along = (self.points - self._scene.centres[self.partners[self.known]]) @ pose.rotation
        slide = (
            (along[:, :2] - seen * along[:, 2:]) / depths * (2 * noise / self._parallax)[:, None]
        )
        misses = seen - self._rays[self.known, :2]
        excused = np.sum(misses * slide, 1) ** 2 / (4 * noise**2 + np.sum(slide**2, 1))
        return (np.sum(misses**2, 1) - excused < (POINT_NOISES * noise) ** 2) & (local[:, 2] > 0)


def grow(scene: Scene, pairs: Iterable[Sequence[Pair]]) -> None:
    """Put each shot in a piece. One that cannot be placed from those before starts a new one."""
    members: dict[int, list[int]] = {}
    for shot, own in enumerate(pairs):
        scene.piece[shot], guess = shot, None
        strongest = sorted(own, key=lambda pair: -len(pair.ours))
        for piece in dict.fromkeys(scene.piece[[pair.earlier for pair in strongest]].tolist()):
            if guess := _place(scene, shot, [p for p in own if scene.piece[p.earlier] == piece]):
                break
        recent = members.setdefault(int(scene.piece[shot]), [])
        recent.append(shot)
        window = np.array(recent[-WINDOW_SHOTS:])
        if guess is None:
            continue
        if (
            not (guess.is_sure and guess.support > guess.explains.sum() / 4)
            or len(recent) % ADJUST_EVERY == 0
        ):
            fixed = window[: max(len(window) - FREE_SHOTS, 1)]
            adjust(scene, window, fixed, cells=LOCAL_CELLS, iterations=5)
        points = scene.point_of[scene.observations([shot])]
        points = points[scene.solid[points]]
        scene.solid_since[points] = np.minimum(scene.solid_since[points], shot)


def _place(scene: Scene, shot: int, pairs: Sequence[Pair]) -> Guess | None:
    matches, parent = ShotMatches(scene, pairs), max(pairs, key=lambda pair: len(pair.ours)).earlier
    guesses = list(filter(None, [matches.by_points()]))
    if not any(each.is_sure for each in guesses):
        guesses = [each for each in guesses if each.support >= MIN_SUPPORT]
        guesses += filter(None, [matches.by_motion(parent, _usual_step(scene, parent))])
    if rolled := _rolled(scene, shot, parent):
        guesses = [_steered(matches, scene.pose(parent), rolled, each) for each in guesses]
    confirmed = max((each.support for each in guesses), default=0)
    if len(matches.known) >= TELLING_POINTS and confirmed < MIN_CONFIRMED * len(matches.known):
        return None
    guesses = [g for g in guesses if g.explains[matches.partners == parent].mean() >= MIN_EXPLAINED]
    guess = max(guesses, key=lambda each: each.score, default=None)
    if not guess or guess.score < MIN_SCORE or _wheels_object(scene, shot, parent, guess):
        return None
    scene.set_pose(shot, guess.pose)
    scene.piece[shot], scene.parent[shot] = scene.piece[parent], parent
    _extend_tracks(scene, matches.ours[guess.explains], matches.theirs[guess.explains])
    recent = np.arange(max(shot - WINDOW_SHOTS, 0), shot + 1)
    seen = scene.observations(recent[scene.piece[recent] == scene.piece[shot]])
    scene.clean(seen[np.isin(scene.point_of[seen], scene.point_of[scene.observations([shot])])])
    return guess


def _wheels_object(scene: Scene, shot: int, parent: int, guess: Guess) -> bool:
    """Whether odometry tells of another step, just where the pictures are much less alike.

    So it is when a robot is carried to a look-alike. Wheels that slip leave the pictures alike.
    """
    before = scene.parent[parent]
    first, second, third = (
        scene.shots[each].photo.odom_from_base for each in (before, parent, shot)
    )
    if before == NONE or not (first and second and third):
        return False
    if guess.support > FAINT * len(scene.observations([parent])):
        return False
    (metres, degrees), last_m = second.distance_to(third), first.distance_to(second)[0]
    units, seen_deg = scene.pose(parent).distance_to(guess.pose)
    seen_m = units * last_m / _usual_step(scene, parent)
    too_far = last_m > WHEELS_M and abs(seen_m - metres) > WHEELS_M + WHEELS_SHARE * metres
    return (
        bool(guess.support and too_far)
        or abs(seen_deg - degrees) > WHEELS_DEG + WHEELS_SHARE * degrees
    )


def _rolled(scene: Scene, shot: int, parent: int) -> Transform | None:
    """The camera's step by odometry, if it is long enough to have a direction."""
    first, second = (scene.shots[each].photo for each in (parent, shot))
    mounting = second.base_from_camera
    if not (first.odom_from_base and second.odom_from_base and mounting):
        return None
    step = (first.odom_from_base @ mounting).inverse() @ second.odom_from_base @ mounting
    return step if np.linalg.norm(step.translation) > WHEELS_M else None


def _steered(matches: ShotMatches, start: Transform, rolled: Transform, guess: Guess) -> Guess:
    """A flat wall allows two motions. Where the wheels went another way, theirs is judged."""
    seen, way = (start.inverse() @ guess.pose).translation, unit(rolled.translation)
    length = float(np.linalg.norm(seen))
    if guess.is_sure or seen @ way >= np.cos(np.radians(ASTRAY_DEG)) * length:
        return guess
    return matches.judge(start @ Transform(rolled.rotation, length * way))


def _usual_step(scene: Scene, shot: int) -> float:
    parent = scene.parent[shot]
    step = np.linalg.norm(scene.centres[shot] - scene.centres[parent]) if parent != NONE else 0
    return float(step) or 1.0


def _extend_tracks(scene: Scene, ours: Array, theirs: Array) -> None:
    """Our features join their partners' points, or start new ones with them."""
    tracked = np.flatnonzero(scene.point_of[theirs] != NONE)
    tracked = tracked[np.unique(ours[tracked], return_index=True)[1]]
    tracked = tracked[np.unique(scene.point_of[theirs[tracked]], return_index=True)[1]]
    scene.point_of[ours[tracked]] = scene.point_of[theirs[tracked]]
    fresh = (scene.point_of[ours] == NONE) & (scene.point_of[theirs] == NONE)
    scene.point_of[ours[fresh]] = scene.point_of[theirs[fresh]] = ours[fresh]
