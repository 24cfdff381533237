"""Stage 2: SIFT matches and what they are worth (Zhang and Košecká, §3, §3.1 and §3.3)."""

import json
from dataclasses import asdict, dataclass
from importlib.resources import files

import numpy as np

from buildrec_ros.arrays import Array

MAX_RATIO = 0.8  # τ_r
MIN_COSINE = 0.97  # τ_c
CURVE_KNOTS = 11


@dataclass(frozen=True)
class Pairs:
    """Matched rows of a frame's and a view's descriptors, with Eq. 8's cosine and Eq. 7's ratio."""

    frame: Array
    view: Array
    cosine: Array
    ratio: Array


def unit(descriptors: Array) -> Array:
    values = descriptors.astype(np.float32)
    return values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9)


def match(frame: Array, view: Array) -> Pairs:
    """Nearest neighbours among unit descriptors that pass Eq. 7 or Eq. 8.

    Where several of the frame's claim one of the view's, the highest cosine keeps it.
    """
    if len(view) < 2:
        return Pairs(*np.zeros((4, 0), int))
    cosines, rows = frame @ view.T, np.arange(len(frame))
    nearest = cosines.argmax(1)
    cosine = cosines[rows, nearest]
    cosines[rows, nearest] = -1
    # Between unit vectors the squared distance is 2 - 2 cos.
    ratio = np.sqrt(np.maximum(1 - cosine, 1e-6) / np.maximum(1 - cosines.max(1), 1e-6))
    passed = np.flatnonzero((ratio < MAX_RATIO) | (cosine > MIN_COSINE))
    passed = passed[np.argsort(-cosine[passed], kind="stable")]
    kept = passed[np.unique(nearest[passed], return_index=True)[1]]
    return Pairs(kept, nearest[kept], cosine[kept], ratio[kept])


@dataclass(frozen=True)
class Alpha:
    """The chance that a match is wrong: one curve over its cosine, and one over its ratio.

    The curves stand in for Eq. 13, which as printed exceeds one and rises with quality. Their
    knots are evenly spaced from each criterion's threshold to a perfect match.
    """

    by_cosine: list[float]
    by_ratio: list[float]

    @classmethod
    def shipped(cls) -> "Alpha":
        return cls(**json.loads((files("buildrec_ros") / "data/paper_alpha.json").read_text()))

    @classmethod
    def learn(cls, cosine: Array, ratio: Array, is_right: Array) -> "Alpha":
        """§3.3: at each threshold, (M - N) / M for M matches that pass it and N right ones."""

        def curve(quality: Array) -> list[float]:
            passes = quality > np.linspace(0, 1, CURVE_KNOTS)[:, None]
            # One more wrong match keeps α above zero; where matches run out, the curve stays level.
            wrong_share = ((passes & ~is_right).sum(1) + 1) / (passes.sum(1) + 1)
            return np.minimum.accumulate(wrong_share).round(4).tolist()

        return cls(*map(curve, _qualities(cosine, ratio)))

    def to_json(self) -> str:
        return json.dumps(asdict(self)) + "\n"

    def __call__(self, cosine: Array, ratio: Array) -> Array:
        """Each match's α, by the criterion that speaks more for it."""
        knots = np.linspace(0, 1, CURVE_KNOTS)
        by_cosine, by_ratio = _qualities(cosine, ratio)
        return np.minimum(
            np.interp(by_cosine, knots, self.by_cosine, left=1),
            np.interp(by_ratio, knots, self.by_ratio, left=1),
        )


def _qualities(cosine: Array, ratio: Array) -> tuple[Array, Array]:
    """Both measures on a scale from 0 at their threshold to 1 for a perfect match."""
    return (cosine - MIN_COSINE) / (1 - MIN_COSINE), 1 - ratio / MAX_RATIO


def log_score(alphas: Array, prior: float) -> float:
    """Eq. 10 as -log(1 - P(B|Q)), which still ranks when P(B|Q) has rounded to one."""
    return float(-np.log(alphas).sum() - np.log1p(-prior))
