"""The belief: the frame's best landmark, weighed by what the tracker held before this view.

The tracker only multiplies the frame's posteriors, and by a bounded factor, so it cannot name a
landmark that the frame does not show: after a kidnapping the old place is gone at once.
"""

from dataclasses import dataclass

from buildrec_ros.localization.result import Recognition
from buildrec_ros.tracking.estimation.mixture import Mixture

MAX_ODDS_GAIN = 2.0


@dataclass(frozen=True)
class Belief:
    """`probability` is that of the frame's best candidate, which is named from the threshold up."""

    landmark_id: str = ""
    probability: float = 0.0
    unknown_probability: float = 1.0


def belief_of(result: Recognition, mixture: Mixture, threshold: float) -> Belief:
    if not result.candidates:
        return Belief()
    scores, total = [], 1.0
    for each in result.candidates:
        support = sum(h.earlier for h in mixture.hypotheses if h.landmark == each.landmark.id)
        # A mere likeness lasts as long as the building is in view, so it must not add up.
        gain = MAX_ODDS_GAIN * support if each.verified else 0.0
        scores.append(each.posterior * (1 + gain))
        total += each.posterior * gain
    # Memory may confirm or doubt the frame's best, but not replace it: it lags a moving robot.
    probability = scores[0] / total
    name = result.candidates[0].landmark.id if probability >= threshold else ""
    return Belief(name, probability, result.unknown_probability / total)
