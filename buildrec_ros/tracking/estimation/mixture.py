"""A few hypotheses beside "lost": a Gaussian-sum filter, whose weights follow Bayes's rule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from buildrec_ros.tracking.estimation.hypothesis import Hypothesis
from buildrec_ros.tracking.estimation.kalman import PoseFilter
from buildrec_ros.tracking.estimation.observations import Kind, Observation
from buildrec_ros.tracking.estimation.odometry import Motion

MAX_HYPOTHESES = 8
MIN_WEIGHT = 1e-6
MAX_ERROR_M = 150.0
# A carried robot logs no metres, so the chance of a kidnapping grows with time.
KIDNAPPED_EVERY_S = 1000.0
MIN_LOST = 0.005
# With no positions, a landmark simply goes out of view.
IN_VIEW_S, IN_NEXT_VIEW = 10.0, 0.6


@dataclass(frozen=True)
class Evidence:
    """What a frame says. `novelty` is the share of it that earlier frames have not said.

    `miss` gives the likelihood ratio for a hypothesis that no observation supports, and `prior`
    how much likelier than others an observation's place is.
    """

    seen: Sequence[Observation]
    novelty: float
    miss: Callable[[Hypothesis], float]
    prior: Callable[[Observation], float]
    contradicted: dict[Hypothesis, float] = field(default_factory=dict)


class Mixture:
    """`hypotheses` are in order of weight. What their weights leave is that of being lost."""

    def __init__(self) -> None:
        self.hypotheses: list[Hypothesis] = []
        self._kept = 1.0

    @property
    def leader(self) -> Hypothesis | None:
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

    def suggest(self, hint: PoseFilter, odds: float) -> None:
        """Replace any earlier hint by one with these odds against "lost", and doubt the rest."""
        self.hypotheses = [each for each in self.hypotheses if not each.is_hint]
        self.predict(Motion())
        for each in self.hypotheses:
            each.settled = False
        weight = self.lost * odds / (1 + odds)
        self.hypotheses.append(Hypothesis(Kind.PLACE, hint, weight))
        self.hypotheses.sort(key=lambda each: -each.weight)

    def predict(self, motion: Motion) -> None:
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
        self._prune()

    def age(self, novelty: float) -> None:
        """What was the present view becomes an earlier one."""
        for each in self.hypotheses:
            each.earlier = min(each.weight, each.earlier + novelty * (each.weight - each.earlier))
            if each.kind is Kind.LANDMARK:
                each.weight *= IN_NEXT_VIEW**novelty

    def update(self, evidence: Evidence) -> dict[Hypothesis, tuple[Observation, float]]:
        """Returns each hypothesis that the frame supports, with what does so and how strongly."""
        self._stay(evidence)
        lost, leader = self.lost, self.leader
        supported = {
            each: match for each in self.hypotheses if (match := self._weigh(each, evidence))
        }
        likely = leader if leader and leader.weight > lost else None
        for seen in evidence.seen:
            if likely and likely.outranks(seen) and likely.ratio(seen):
                continue
            born = Hypothesis.born(seen, lost * seen.odds * evidence.prior(seen), leader)
            heirs = [h for h, (m, _) in supported.items() if m is seen and h.kind is seen.kind]
            if heir := max(heirs, key=lambda each: each.weight, default=None):
                heir.weight = max(heir.weight, born.weight)
            else:
                self.hypotheses.append(born)
                supported[born] = seen, seen.odds
        self._merge()
        total = lost + sum(each.weight for each in self.hypotheses)
        for each in self.hypotheses:
            each.weight /= total
        self._prune()
        return supported

    def _stay(self, evidence: Evidence) -> None:
        """A robot that still sees what it saw has not been carried off meanwhile."""
        leader = self.leader
        places = (seen for seen in evidence.seen if seen.kind is not Kind.POSE)
        if leader and any(leader.ratio(seen) >= 1 for seen in places):
            restored = max(self._kept, MIN_WEIGHT) ** (evidence.novelty - 1)
            restored = min(restored, (1 - MIN_LOST) / (1 - self.lost))
            for each in self.hypotheses:
                each.weight *= restored
        self._kept = 1.0

    def _weigh(self, each: Hypothesis, evidence: Evidence) -> tuple[Observation, float] | None:
        ratios = [(seen, each.ratio(seen)) for seen in evidence.seen]
        seen, ratio = max(ratios, key=lambda pair: pair[1], default=(None, 0.0))
        if seen and ratio and seen.kind is Kind.POSE:
            each.weight *= ratio
        elif each in evidence.contradicted:
            each.weight *= evidence.contradicted[each]
            return None
        else:
            each.weight *= (evidence.miss(each) + ratio) ** evidence.novelty
            if not seen or ratio < 1:
                return None
        each.correct(seen, evidence.novelty)
        return seen, ratio

    def _merge(self) -> None:
        """Of hypotheses that say the same, the likeliest stays: they rest on the same frames."""
        distinct: list[Hypothesis] = []
        for each in sorted(self.hypotheses, key=lambda each: -each.weight):
            if len(distinct) < MAX_HYPOTHESES and not any(map(each.is_same, distinct)):
                distinct.append(each)
        self.hypotheses = distinct

    def _prune(self) -> None:
        self.hypotheses = [
            each
            for each in self.hypotheses
            if each.weight > MIN_WEIGHT and each.filter.error_m < MAX_ERROR_M
        ]
