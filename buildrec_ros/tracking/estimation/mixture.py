"""A few hypotheses beside "lost": a Gaussian-sum filter, whose weights follow Bayes's rule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from buildrec_ros.tracking.estimation.hypothesis import Association, TrackHypothesis
from buildrec_ros.tracking.estimation.kalman import PoseFilter
from buildrec_ros.tracking.estimation.observations import Kind, Observation
from buildrec_ros.tracking.estimation.odometry import Movement

MAX_HYPOTHESES = 8
MIN_WEIGHT = 1e-6
MAX_ERROR_M = 150.0
# A carried robot logs no metres, so the chance of a kidnapping grows with time.
KIDNAPPED_EVERY_S = 1000.0
MIN_LOST = 0.005
HINT_SHARE, HINT_ODDS = 1 / 3, 5.0  # the share is of the weight of being lost
CONTRADICTION = 0.2
NOT_CARRIED = 0.1  # the chance that it was only the scene that changed
EXPLAINED_LOST = 0.05
# With no positions, a landmark simply goes out of view.
IN_VIEW_S, IN_NEXT_VIEW = 10.0, 0.6


@dataclass(frozen=True)
class FrameEvidence:
    """What a frame says.

    `novelty` is the share of it that earlier frames have not said.
    `pace` is the same for a hypothesis that expects a pose, and whose doubts are more pressing.

    `miss` gives the likelihood ratio for a hypothesis that no observation supports, and `prior`
    how much likelier than others an observation's place is. The points of the `contradicted`
    are plainly missing. The robot `seems_carried` if the view has changed by itself.
    """

    seen: Sequence[Observation]
    novelty: float
    pace: float
    miss: Callable[[TrackHypothesis], float]
    prior: Callable[[Observation], float]
    contradicted: Sequence[TrackHypothesis]
    seems_carried: bool


class Mixture:
    """`hypotheses` are in order of weight. What their weights leave is that of being lost."""

    def __init__(self) -> None:
        self.hypotheses: list[TrackHypothesis] = []
        self._kept = 1.0

    @property
    def leader(self) -> TrackHypothesis | None:
        return self.hypotheses[0] if self.hypotheses else None

    @property
    def lost(self) -> float:
        return 1 - sum(each.weight for each in self.hypotheses)

    @property
    def probability(self) -> float:
        """That of the leader's place, which hypotheses close by share."""
        if not (leader := self.leader):
            return 0.0
        return sum(each.weight for each in self.hypotheses if leader.is_close(each))

    def suggest(self, hint: PoseFilter) -> None:
        """Replace any earlier hint by this one, and have the next search check the rest."""
        self.hypotheses = [each for each in self.hypotheses if not each.is_hint]
        self.predict(Movement())
        for each in self.hypotheses:
            each.settled = False
        weight = HINT_SHARE * self.lost
        self.hypotheses.append(TrackHypothesis(Kind.PLACE, hint, weight, odds=HINT_ODDS))
        self.hypotheses.sort(key=lambda each: -each.weight)

    def predict(self, motion: Movement) -> None:
        if not self.leader:
            return
        is_placed = self.leader.kind is not Kind.LANDMARK
        kept = math.exp(-abs(motion.seconds) / (KIDNAPPED_EVERY_S if is_placed else IN_VIEW_S))
        kept = min(kept, (1 - MIN_LOST) / (1 - self.lost))
        self._kept *= kept
        for each in self.hypotheses:
            each.weight *= kept
            if is_placed:
                before, each.filter = each.filter, each.filter.predicted(motion)
                ends = before.map_from_base.translation, each.filter.map_from_base.translation
                each.coasted_m += motion.metres or math.dist(*ends)
        self.prune()

    def age(self, novelty: float) -> None:
        """What was the present view becomes an earlier one."""
        for each in self.hypotheses:
            each.earlier = min(each.weight, each.earlier + novelty * (each.weight - each.earlier))
            if each.kind is Kind.LANDMARK:
                each.weight *= IN_NEXT_VIEW**novelty

    def update(self, evidence: FrameEvidence) -> dict[TrackHypothesis, Association]:
        """Returns the hypotheses that the frame supports."""
        matches = {each: each.best_of(evidence.seen) for each in self.hypotheses}
        if self.leader:
            self._reconsider_kidnapping(matches[self.leader], evidence)
        self._kept, lost = 1.0, self.lost
        # A repeated view adds nothing to the hypotheses that explain it, nor may it to a new one.
        explained = sum(each.weight * match.ratio for each, match in matches.items())
        spare = (
            lost / max(explained, 1) ** (1 - evidence.novelty) if lost < EXPLAINED_LOST else lost
        )
        supported = {h: match for h, match in matches.items() if _weigh(h, match, evidence)}
        likely = self.leader if self.leader and self.leader.weight > lost else None
        for seen in evidence.seen:
            if not (likely and likely.outranks(seen) and likely.ratio(seen)):
                self._offer(seen, seen.odds * evidence.prior(seen), spare, supported)
        self._merge()
        total = lost + sum(each.weight for each in self.hypotheses)
        for each in self.hypotheses:
            each.weight /= total
        self.prune()
        return supported

    def _reconsider_kidnapping(self, of_leader: Association, evidence: FrameEvidence) -> None:
        """A robot that still sees what it saw has not been carried off, whatever time passed."""
        if evidence.seems_carried and not of_leader.is_plain:
            for each in self.hypotheses:
                each.weight *= 1.0 if each.is_hint else NOT_CARRIED
        elif of_leader.ratio >= 1:
            restored = max(self._kept, MIN_WEIGHT) ** (evidence.novelty - 1)
            restored = min(restored, (1 - MIN_LOST) / (1 - self.lost))
            for each in self.hypotheses:
                each.weight *= restored

    def _offer(
        self,
        seen: Observation,
        odds: float,
        spare: float,
        supported: dict[TrackHypothesis, Association],
    ) -> None:
        """A new hypothesis, unless one has taken this observation up: that gets its weight."""
        weight = spare * odds
        heirs = [h for h, match in supported.items() if match.seen is seen and h.kind is seen.kind]
        if heir := max(heirs, key=lambda each: each.weight, default=None):
            heir.weight, heir.odds = max(heir.weight, weight), max(heir.odds, odds)
        elif weight > MIN_WEIGHT:
            self.hypotheses.append(TrackHypothesis.born(seen, weight, odds, self.leader))
            supported[self.hypotheses[-1]] = Association(seen, seen.odds)

    def _merge(self) -> None:
        """Of hypotheses that say the same, the likeliest stays: they rest on the same frames."""
        distinct: list[TrackHypothesis] = []
        for each in sorted(self.hypotheses, key=lambda each: -each.weight):
            if len(distinct) < MAX_HYPOTHESES and not any(map(each.is_same, distinct)):
                distinct.append(each)
        self.hypotheses = distinct

    def prune(self) -> None:
        self.hypotheses = [
            each
            for each in self.hypotheses
            if each.weight > MIN_WEIGHT and each.filter.error_m < MAX_ERROR_M
        ]


def _weigh(each: TrackHypothesis, match: Association, evidence: FrameEvidence) -> bool:
    """Whether the frame supports the hypothesis, which it then corrects."""
    seen, ratio = match
    if seen and ratio and seen.kind is Kind.POSE:
        each.weigh(ratio)
    elif each in evidence.contradicted:
        each.weigh(CONTRADICTION, evidence.pace)
        return False
    else:
        share = evidence.pace if each.kind is Kind.POSE else evidence.novelty
        each.weigh(evidence.miss(each) + ratio, share, each.gain(seen) if seen else 1.0)
    each.plain_views += evidence.novelty * match.is_plain
    if seen and ratio >= 1:
        each.correct(seen, evidence.novelty)
    return ratio >= 1
