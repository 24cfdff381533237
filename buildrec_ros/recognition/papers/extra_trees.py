"""The randomized trees of Sun, Osuntogun and Grundmann, §3.2, on whole images or on subwindows."""

from dataclasses import dataclass

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.errors import InputError
from buildrec_ros.features.image import resize, to_bgr, to_grey
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.papers.forest import Forest
from buildrec_ros.recognition.papers.scored import ScoredMethod, Scorer, Scores, check_range, tally

WHOLE_PX = 50
WHOLE_TREES = 1000
WINDOW_PX = 16
WINDOW_TREES = 10
WINDOW_SOURCE_PX = 128
EDGE_LEVELS = 5.0
MAX_TRAINING_VALUES = 2**29
MAX_LEAVES = 2**26
PRIOR_VOTES = 10  # so that a margin of a few votes counts for little


@dataclass(frozen=True)
class Options:
    """`subwindows` are cut from each image; 0 takes it whole. 0 `trees` takes the usual number."""

    trees: int = 0
    subwindows: int = 0

    def __post_init__(self) -> None:
        check_range("trees", self.trees, 0, 10_000)
        check_range("subwindows", self.subwindows, 0, 10_000)


class ExtraTrees(ScoredMethod[Options]):
    options_type = Options
    version = 1

    @property
    def calibration_name(self) -> str:
        return "extra-trees-subwindows" if self.options.subwindows else "extra-trees"

    def describe(self, image: Image) -> Arrays:
        small = resize(image, WINDOW_SOURCE_PX)
        whole = {"whole": _squeeze(to_grey(small), WHOLE_PX)}
        return whole | {"small": to_bgr(small)} if self.options.subwindows else whole

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        trees = self.options.trees or (WINDOW_TREES if self.options.subwindows else WHOLE_TREES)
        one = self._samples(features[0], 0)
        most = min(MAX_TRAINING_VALUES // one.size, MAX_LEAVES // (len(one) * trees))
        if len(features) > most:
            raise InputError(
                f"extra-trees takes at most {most:,} views with these options, not "
                f"{len(features):,}: set fewer trees or subwindows, or choose another method"
            )
        samples = np.vstack([self._samples(view, seed + 1) for seed, view in enumerate(features)])
        return vars(Forest.grow(samples, np.arange(len(features)).repeat(len(one)), trees))

    def scorer(self, model: Model) -> Scorer:
        forest = Forest(**model.index)

        def score(frame: Arrays) -> Scores:
            cast = forest.votes(self._samples(frame, 0))
            views, votes = tally(cast, model.labels)
            similarity = [_correlation(frame["whole"], model.features[v]["whole"]) for v in views]
            return Scores(
                views, np.log(votes + PRIOR_VOTES + cast.size / 100), np.array(similarity)
            )

        return score

    def _samples(self, features: Arrays, seed: int) -> Array:
        if self.options.subwindows:
            return random_subwindows(features["small"], self.options.subwindows, seed)
        return features["whole"].reshape(1, -1)


def random_subwindows(image: Image, count: int, seed: int) -> Array:
    """Squares of random size and place, each a row of 16 x 16 HSV pixels (Marée et al., 2005)."""
    random, (height, width) = np.random.default_rng(seed), image.shape[:2]
    sides = random.integers(WINDOW_PX, min(height, width) + 1, count)
    tops, lefts = random.integers(height - sides + 1), random.integers(width - sides + 1)
    windows = [
        _squeeze(image[top : top + side, left : left + side], WINDOW_PX)
        for top, left, side in zip(tops, lefts, sides, strict=True)
    ]
    return cv2.cvtColor(np.vstack(windows), cv2.COLOR_BGR2HSV).reshape(count, -1)


def _squeeze(image: Image, side_px: int) -> Image:
    return cv2.resize(image, (side_px, side_px), interpolation=cv2.INTER_AREA)


def _correlation(ours: Image, theirs: Image) -> float:
    """Of vertical edges, weak and strong alike: any two streets agree in sky, roofs and ground."""
    a, b = (np.tanh(np.gradient(each / EDGE_LEVELS, axis=1)).ravel() for each in (ours, theirs))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1))
