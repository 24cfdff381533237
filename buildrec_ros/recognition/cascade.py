"""Examining a shortlist, view by view, until the answer is clear."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.image import rescale_points
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.recognition.method import Hypothesis, Matches, Model
from buildrec_ros.recognition.overlay import overlay_agreement
from buildrec_ros.recognition.posterior import Calibration, posteriors
from buildrec_ros.recognition.verification import verify

EVIDENCE = ("places", "margin", "edges", "colour")
CERTAIN_LOG_ODDS = 6.0
VERIFIED_LOG_ODDS = 3.0
RIVAL_SHARE = 0.4  # of the best stage-1 score, below which a view cannot upset a certain answer


@dataclass(frozen=True)
class Shortlist:
    """Views, best first, with their stage-1 scores, and any further evidence as a row each."""

    views: Array
    scores: Array
    evidence: Array


@dataclass(frozen=True)
class Cascade:
    """Verifies at most `max_views` views, and fewer the less ambiguous the shortlist is."""

    model: Model
    calibration: Calibration
    max_views: int

    def weigh(
        self, frame: LocalFeatures, frame_size: tuple[int, int], shortlist: Shortlist
    ) -> tuple[Hypothesis, ...]:
        """One hypothesis for each landmark examined, best first."""
        best: dict[int, tuple[float, int, Array, Matches | None]] = {}
        settled: set[int] = set()
        budget = self.max_views
        for view, score, further in zip(shortlist.views, shortlist.scores, shortlist.evidence):
            label = int(self.model.labels[view])
            if not budget or (settled and score < RIVAL_SHARE * shortlist.scores[0]):
                break
            if label in settled:
                continue
            budget -= 1
            local, matches = self._examine(frame, frame_size, view)
            evidence = np.r_[local, further]
            log_odds = float(self.calibration.log_odds(evidence))
            if label not in best or log_odds > best[label][0]:
                best[label] = log_odds, int(view), evidence, matches
            if log_odds >= CERTAIN_LOG_ODDS:
                settled.add(label)
        ranked = sorted(best.items(), key=lambda item: -item[1][0])
        shares = posteriors(np.array([found[0] for _, found in ranked]))
        return tuple(
            Hypothesis(label, view, share, log_odds >= VERIFIED_LOG_ODDS, matches, evidence)
            for (label, (log_odds, view, evidence, matches)), share in zip(ranked, shares)
        )

    def _examine(
        self, frame: LocalFeatures, frame_size: tuple[int, int], index: int
    ) -> tuple[Array, Matches | None]:
        arrays = self.model.features[index]
        view = LocalFeatures.from_arrays(arrays)
        verified = verify(frame, view)
        if verified is None:
            return np.zeros(len(EVIDENCE)), None
        overlay = overlay_agreement(frame, view, verified.view_from_frame)
        matches = Matches(
            rescale_points(frame.xy[verified.in_frame], frame.size, frame_size),
            rescale_points(view.xy[verified.in_view], view.size, arrays["stored_size"]),
        )
        return np.array(
            [np.log(verified.places), np.log1p(10 * verified.margin), *overlay]
        ), matches
