"""Weighing a view's evidence against what chance gives in these surroundings.

Thirty agreeing matches prove much in a varied town, and nothing in a row of look-alikes. The
other landmarks on the shortlist show which of the two the frame is in.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.recognition.comparison import LIKENESS, STRENGTH
from buildrec_ros.recognition.posterior import Calibration, posteriors

VERIFIED_LOG_ODDS = 2.2  # a posterior of 0.9, if there were no rival
TEMPERED_RANGE, TEMPERING = 6.0, 0.6
LEAD, CHANCE = -2, -1  # the last two entries of evidence
WITHOUT_RIVALS = slice(LEAD)
UNMEASURED = 0.0
MIN_RIVALS = 3
MAX_LEAD = 0.7  # a larger lead must not make up for weak geometry
LEAST_CHANCE = 3.5
IN_VIEW = 7.5  # a rival this strong is a neighbour that the frame really shows


def against_rivals(ranked: Sequence[Array]) -> Sequence[Array]:
    """Complete each landmark's evidence, given best first, with what the others show.

    `LEAD` holds the log of its stage-1 score, and becomes its lead over the rivals. `CHANCE`
    becomes the rivals' mean strength in places and margin.
    """
    if not ranked:
        return ranked
    rows = np.array(ranked)
    strength, likeness = rows[:, STRENGTH].sum(1), rows[:, LIKENESS]
    # The right view is also the most alike, which must not favour its rivals.
    likeness[:] = np.maximum(likeness, likeness[strength.argmax()])
    if len(rows) > MIN_RIVALS:
        rows[:, LEAD] = np.clip(rows[:, LEAD] - np.median(rows[1:, LEAD]), -MAX_LEAD, MAX_LEAD)
        rows[:, CHANCE] = max(strength[1:].clip(max=IN_VIEW).mean(), LEAST_CHANCE)
    return list(rows)


def shares(log_odds: Array) -> Array:
    """The posteriors. Between verified landmarks, a modest edge in evidence counts for less.

    Both may well be in view, and which of them matches better is then partly chance.
    """
    tempered = log_odds - TEMPERING * np.clip(log_odds - VERIFIED_LOG_ODDS, 0, TEMPERED_RANGE)
    split = np.exp(tempered - np.logaddexp.reduce(tempered))
    return posteriors(log_odds).sum() * split


@dataclass(frozen=True)
class Odds:
    """`alone` is the warier score, and does without the lead and the chance level."""

    alone: Calibration
    among_rivals: Calibration

    @classmethod
    def shipped(cls, method: str) -> "Odds":
        return cls(Calibration.shipped(f"{method}-alone"), Calibration.shipped(method))

    def log_odds(self, evidence: Array) -> float:
        if evidence[CHANCE] == UNMEASURED:
            return float(self.alone.log_odds(evidence[WITHOUT_RIVALS]))
        return float(self.among_rivals.log_odds(evidence))
