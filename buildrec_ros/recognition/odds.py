"""Weighing a view's evidence against what chance gives in these surroundings.

Thirty agreeing matches prove much in a varied town, and nothing in a row of look-alikes. The
other landmarks on the shortlist show which of the two the frame is in.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.recognition.posterior import Calibration

UNMEASURED = 0.0
MIN_RIVALS = 3
CHANCE_RANGE = 3.5, 7.0  # above it, the rivals are really in view


def chance_level(rivals: Sequence[Array]) -> float:
    """The typical strength of the rivals' matches, from their first two cues."""
    if len(rivals) < MIN_RIVALS:
        return UNMEASURED
    return float(np.median([evidence[:2].sum() for evidence in rivals]).clip(*CHANCE_RANGE))


@dataclass(frozen=True)
class Odds:
    """Scores for evidence whose last entry is the chance level. `alone` is the warier of them."""

    alone: Calibration
    among_rivals: Calibration

    @classmethod
    def shipped(cls, method: str) -> "Odds":
        return cls(Calibration.shipped(f"{method}-alone"), Calibration.shipped(method))

    def log_odds(self, evidence: Array) -> float:
        if evidence[-1] == UNMEASURED:
            return float(self.alone.log_odds(evidence[:-1]))
        return float(self.among_rivals.log_odds(evidence))
