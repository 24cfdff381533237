"""Weighing a view's evidence against what chance gives in these surroundings.

Thirty agreeing matches prove much in a varied town, and nothing in a row of look-alikes. The
other places on the shortlist show which of the two the frame is in.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.recognition.comparison import Evidence
from buildrec_ros.recognition.posterior import Calibration, posteriors

VERIFIED_LOG_ODDS = 2.2  # a posterior of 0.9, if there were no rival
TEMPERED_RANGE, TEMPERING = 6.0, 0.6
SLIGHTLY_ALIKE = 0.03  # the similarity that sets look-alikes apart from unrelated buildings
MAX_SUPPORT = 0.5  # little, since a look-alike terrace matches all of a place's views too
LOW_BASELINE, USUAL_BASELINE, HIGH_BASELINE = 1.3, 1.8, 2.2  # the consistency of unrelated views
WITHIN_CHANCE = 0.25  # how much it counts up to there
SAME_STYLE = 0.3  # the summary that other buildings of one style reach, past which it says little
USUAL_MARGIN = 1.5  # over the consistency; distinct matches that bunch, as on a poster, have more


def in_context(
    best: Evidence, neighbours: Sequence[Evidence], rivals: Sequence[Evidence]
) -> Evidence:
    """A view's evidence, with that of its place's other views and of the best place's rivals."""
    baseline = median_low(each.consistency for each in rivals) if rivals else USUAL_BASELINE
    excess = max((each.consistency for each in neighbours), default=0) - baseline
    return best._replace(
        support=min(max(excess, 0), MAX_SUPPORT),
        baseline=max(baseline, LOW_BASELINE),
        has_rivals=bool(rivals),
    )


def terms(evidence: Evidence) -> Array:
    """What the log odds are linear in. Among look-alikes, the cues count differently."""
    shortfall = max(HIGH_BASELINE - evidence.consistency, 0)
    consistency = evidence.consistency + (1 - WITHIN_CHANCE) * shortfall
    summary = math.tanh(evidence.summary / SAME_STYLE)
    shaped = evidence._replace(consistency=consistency, summary=summary)
    own = shaped[: Evidence._fields.index("has_rivals")]
    cues = 1, consistency, evidence.margin, evidence.edges, evidence.baseline
    alike = np.outer([evidence.similarity, min(evidence.similarity, SLIGHTLY_ALIKE)], cues)
    bunching = max(evidence.margin - evidence.consistency - USUAL_MARGIN, 0)
    lacks_plane = evidence.margin == 0  # even a chance plane has far more, so 0 is weighed apart
    return np.concatenate([own, alike.ravel()[1:], [bunching, lacks_plane]])


def shares(log_odds: Array) -> Array:
    """The posteriors. Between verified places, a modest edge in evidence counts for less.

    Both may well be in view, and which of them matches better is then partly chance.
    """
    tempered = log_odds - TEMPERING * np.clip(log_odds - VERIFIED_LOG_ODDS, 0, TEMPERED_RANGE)
    split = np.exp(tempered - np.logaddexp.reduce(tempered))
    return posteriors(log_odds).sum() * split


@dataclass(frozen=True)
class Odds:
    """`alone` is the warier score, for a map with no other place to show what chance gives."""

    alone: Calibration
    among_rivals: Calibration

    @classmethod
    def shipped(cls, method: str) -> "Odds":
        return cls(Calibration.shipped(f"{method}-alone"), Calibration.shipped(method))

    def log_odds(self, evidence: Evidence) -> float:
        calibration = self.among_rivals if evidence.has_rivals else self.alone
        return float(calibration.log_odds(terms(evidence)))
