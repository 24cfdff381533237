"""What the recent frames say together.

The last few *different* views are the prior for the present one. The prior only multiplies the
present frame's posteriors, and by a bounded factor, so it cannot name a landmark that the frame
does not show: after a kidnapping the old place is gone at once. The memory holds single frames'
posteriors and never the belief itself, so errors do not feed on themselves.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import to_grey
from buildrec_ros.localization.result import Recognition

MEMORY_VIEWS = 4
MEMORY_NS = 10 * 10**9
DECAY_PER_VIEW = 0.6
MAX_ODDS_GAIN = 2.0

TILES, TILE_PX = 4, 16
SAME_TILE_CORRELATION = 0.7
SAME_VIEW_TILES = 3


@dataclass(frozen=True)
class Belief:
    """`probability` is that of the frame's best candidate, which is named from the threshold up."""

    landmark_id: str = ""
    probability: float = 0.0
    unknown_probability: float = 1.0


@dataclass(frozen=True, eq=False)
class _View:
    stamp_ns: int
    tiles: Array
    posteriors: dict[str, float]


class BeliefFilter:
    """Feed it one camera's frames in order. `threshold` is the recognizer's."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self.reset()

    def reset(self) -> None:
        self.belief = Belief()
        self._views: deque[_View] = deque(maxlen=MEMORY_VIEWS)

    def update(self, result: Recognition, image: Image | None, stamp_ns: int) -> Belief:
        """Take in a frame and its answer. `image` is None if it could not be decoded."""
        self.belief = Belief()
        if image is None or not result.candidates:
            return self.belief
        posteriors = {c.landmark.id: c.posterior for c in result.candidates}
        view = _View(stamp_ns, _tiles(image), posteriors)
        recent = [old for old in self._views if 0 <= stamp_ns - old.stamp_ns <= MEMORY_NS]
        others = [old for old in recent if not _same_view(old.tiles, view.tiles)]
        self.belief = self._weigh(result, others)
        self._views.clear()
        self._views.extend([*others, view])
        return self.belief

    def _weigh(self, result: Recognition, earlier: list[_View]) -> Belief:
        weights = (1 - DECAY_PER_VIEW) * DECAY_PER_VIEW ** np.arange(len(earlier))[::-1]
        scores, total = [], 1.0
        for each in result.candidates:
            support = weights @ [old.posteriors.get(each.landmark.id, 0.0) for old in earlier]
            # A mere likeness lasts as long as the building is in view, so it must not add up.
            gain = MAX_ODDS_GAIN * float(support) if each.verified else 0.0
            scores.append(each.posterior * (1 + gain))
            total += each.posterior * gain
        # Memory may confirm or doubt the frame's best, but not replace it: it lags a moving robot.
        probability = scores[0] / total
        name = result.candidates[0].landmark.id if probability >= self._threshold else ""
        return Belief(name, probability, result.unknown_probability / total)


def _tiles(image: Image) -> Array:
    """The detail of a thumbnail, in tiles of unit length. Flat tiles come out short."""
    side = TILES * TILE_PX
    sampled = to_grey(cv2.resize(image, (4 * side, 4 * side)))
    small = cv2.resize(sampled, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 2)
    tiles = detail.reshape(TILES, TILE_PX, TILES, TILE_PX).swapaxes(1, 2).reshape(TILES**2, -1)
    return np.asarray(tiles / np.hypot(np.linalg.norm(tiles, axis=1, keepdims=True), 2))


def _same_view(first: Array, second: Array) -> bool:
    """A few unchanged tiles suffice, since traffic may cross a parked robot's view."""
    return bool(np.sum((first * second).sum(1) > SAME_TILE_CORRELATION) >= SAME_VIEW_TILES)
