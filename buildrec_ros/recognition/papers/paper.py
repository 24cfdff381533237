"""Zhang and Košecká's hierarchical building recognition, as published."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.errors import InputError
from buildrec_ros.features.image import rescale_points, resize, size_of
from buildrec_ros.features.papers.colour import HISTOGRAMS
from buildrec_ros.features.sift import sift
from buildrec_ros.recognition.method import Hypothesis, Matches, Method, Model, Ranker, Ranking
from buildrec_ros.recognition.papers import paper_shortlist as stage_one
from buildrec_ros.recognition.papers.paper_matching import Alpha, log_score, match, unit
from buildrec_ros.recognition.papers.paper_selection import most_discriminative, own_probabilities
from buildrec_ros.recognition.papers.scored import check_range
from buildrec_ros.recognition.posterior import Calibration, posteriors
from buildrec_ros.stopwatch import Stopwatch

SIFT_SIDE_PX = 448
MAX_KEYPOINTS = 1500
FEW_KEYPOINTS = 500  # a barer frame needs as high a score, lest one chance match convince


@dataclass(frozen=True)
class Options:
    """The paper's variants. `histogram` is a row of its Table 1, and `max_list` is N_m."""

    colour: bool = True
    histogram: str = "localized"
    sequential: bool = False
    max_list: int = 20
    selection: bool = True
    voting: bool = False

    def __post_init__(self) -> None:
        if self.histogram not in HISTOGRAMS:
            raise InputError(
                f"histogram must be one of {', '.join(HISTOGRAMS)}, not '{self.histogram}'"
            )
        if self.sequential and self.histogram != "localized":
            raise InputError(f"sequential needs the localized histogram, not '{self.histogram}'")
        check_range("max_list", self.max_list, 1, 10_000)


class Paper(Method[Options]):
    options_type = Options
    version = 1
    threshold = 0.9

    def describe(self, image: Image) -> Arrays:
        small = resize(image, SIFT_SIDE_PX)
        xy, descriptors = sift(small, MAX_KEYPOINTS)
        return {
            "histogram": HISTOGRAMS[self.options.histogram](image),
            "xy": rescale_points(xy, size_of(small), size_of(image)),
            "sift": descriptors,
        }

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        """Each view's histogram, and the rows of its features that take part in matching."""
        histograms, sifts = zip(*((v["histogram"], v["sift"]) for v in features), strict=True)
        counts = [len(each) for each in sifts]
        rows = [np.arange(count) for count in counts]
        if self.options.selection:
            own = own_probabilities(np.vstack(sifts), np.repeat(labels, counts))
            rows = [most_discriminative(part) for part in np.split(own, np.cumsum(counts)[:-1])]
        return {
            "histograms": np.array(histograms),
            "rows": np.concatenate(rows).astype(np.uint16),
            "starts": np.cumsum([0, *map(len, rows)]),
        }

    def ranker(self, model: Model) -> Ranker:
        return PaperRanker(self, model)


@dataclass(frozen=True)
class _Support:
    """What stage 2 found in one view."""

    view: int
    score: float
    matches: Matches


class PaperRanker:
    """Both stages over one database."""

    def __init__(self, method: Paper, model: Model) -> None:
        self._method, self._options, self._model = method, method.options, model
        self._alpha = Alpha.shipped()
        self._calibration = Calibration.shipped("paper-voting" if self._options.voting else "paper")

    def __call__(self, image: Image, expected: Sequence[int] = ()) -> Ranking:
        watch = Stopwatch()
        frame = self._method.describe(image)
        watch.lap("features")
        return self.rank(frame, watch)

    def rank(self, frame: Arrays, watch: Stopwatch) -> Ranking:
        """Rank for a frame that is already described."""
        if not len(frame["sift"]):
            return Ranking(stage_ms=watch.stage_ms, reason="the frame has too little detail")
        shortlist, priors = self.shortlist(frame["histogram"])
        watch.lap("shortlist")
        query = unit(frame["sift"])
        found = [self._best_view(query, frame["xy"], label, priors[label]) for label in shortlist]
        found.sort(key=lambda support: -support.score)
        watch.lap("match")
        return Ranking(self._hypotheses(found, len(query)), shortlist, watch.stage_ms)

    def shortlist(self, histogram: Array) -> tuple[Array, Array]:
        """Stage 1: the labels that it passes on, and the prior of every label."""
        models, labels, options = self._model.index["histograms"], self._model.labels, self._options
        distances = stage_one.landmark_distances(histogram, models, labels)
        if not (options.colour and histogram.any()):  # no line support or no colour: bypass
            distances[:] = np.inf
        elif options.sequential:
            passed = stage_one.sequential_shortlist(histogram, models, labels, options.max_list)
            return passed, stage_one.priors(distances)
        return stage_one.shortlist(distances, options.max_list), stage_one.priors(distances)

    def _best_view(self, query: Array, query_xy: Array, label: int, prior: float) -> _Support:
        index, found = self._model.index, []
        for view in np.flatnonzero(self._model.labels == label).tolist():
            rows = index["rows"][index["starts"][view] : index["starts"][view + 1]]
            stored = self._model.features[view]
            pairs = match(query, unit(stored["sift"][rows]))
            alphas = self._alpha(pairs.cosine, pairs.ratio)
            score = len(alphas) if self._options.voting else log_score(alphas, prior)
            matches = Matches(query_xy[pairs.frame], stored["xy"][rows[pairs.view]])
            found.append(_Support(view, score, matches))
        return max(found, key=lambda support: support.score)

    def _hypotheses(self, found: list[_Support], keypoints: int) -> tuple[Hypothesis, ...]:
        """Eq. 10 nears one for any landmark with many matches, so its score is calibrated."""
        evidence = np.log1p([(support.score, max(keypoints, FEW_KEYPOINTS)) for support in found])
        log_odds = self._calibration.log_odds(evidence)
        convinces = log_odds > np.log(Paper.threshold / (1 - Paper.threshold))
        return tuple(
            Hypothesis(self._model.labels[s.view], s.view, posterior, verified, s.matches, row)
            for s, posterior, verified, row in zip(
                found, posteriors(log_odds), convinces, evidence, strict=True
            )
        )
