"""Examining a shortlist, view by view, until the answer is clear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.features.image import rescale_points, size_of
from buildrec_ros.features.local import LocalFeatures, frame_features, view_features, working_copy
from buildrec_ros.recognition.comparison import Comparison, Evidence, compare
from buildrec_ros.recognition.matching import QUICK, THOROUGH, GroupedView
from buildrec_ros.recognition.method import Hypothesis, Matches, Model, Ranking
from buildrec_ros.recognition.neighbours import OVERLAP_CONSISTENCY, SAME_PLACE_M, Neighbours
from buildrec_ros.recognition.odds import VERIFIED_LOG_ODDS, Odds, in_context, shares
from buildrec_ros.recognition.stopwatch import Stopwatch
from buildrec_ros.threads import side_by_side

MIN_FEATURES = 20
DOUBTFUL_LOG_ODDS = -3.0
SURE_LOG_ODDS = 4.0  # from which no second look is needed
CERTAIN_LOG_ODDS = 5.0
RIVAL_SHARE = 0.4  # of the best stage-1 score, below which a view cannot upset a certain answer
LOOKS_AT_BEST = 3  # views of the best place
LOOKS_AT_EXPECTED = 2
LOOKS_AT_ONCE = 2  # however many cores there are, so that answers do not depend on them
SECOND_LOOKS = 2
SECOND_LOOK_ZOOM = 1.25
WARPS = 2  # the later ones only while the log odds are in this range:
UNDECIDED = -1.0, 3.5


def describe_view(image: Image) -> Arrays:
    """What the cascade needs of a model view."""
    return GroupedView.of(view_features(image)).to_arrays()


@dataclass(frozen=True)
class Shortlist:
    """Views, best first, with their stage-1 scores and `Evidence.summary`."""

    views: Array
    scores: Array
    summaries: Array


@dataclass(frozen=True)
class _Finding:
    """What a look at one view found."""

    index: int
    view: GroupedView
    first: Comparison
    evidence: Evidence
    log_odds: float


FirstStage = Callable[[Image, Sequence[int], Stopwatch], tuple[LocalFeatures, Shortlist]]


class Cascade:
    """Examines at most `max_places`, and fewer the less ambiguous the shortlist is."""

    def __init__(self, model: Model, first_stage: FirstStage, odds: Odds, max_places: int) -> None:
        self._model, self._first_stage, self._odds = model, first_stage, odds
        self._max_places, self._neighbours = max_places, Neighbours(model)

    def __call__(self, image: Image, expected: Sequence[int] = ()) -> Ranking:
        watch = Stopwatch()
        frame, shortlist = self._first_stage(image, expected, watch)
        watch.lap("shortlist")
        if len(frame.xy) < MIN_FEATURES:
            return Ranking(stage_ms=watch.stage_ms, reason="the frame has next to no detail")
        best = self._first_looks(frame, shortlist, expected)
        if best and best[0].log_odds < SURE_LOG_ODDS:
            again = side_by_side([partial(self._look_again, image, f) for f in best[:SECOND_LOOKS]])
            best = [place[0] for place in self._by_place(again + best[SECOND_LOOKS:])]
        watch.lap("verify")
        labels = self._model.labels[[each.index for each in best]]
        posteriors = shares(np.array([each.log_odds for each in best]))
        hypotheses = tuple(
            Hypothesis(
                int(label),
                each.index,
                posterior,
                each.log_odds >= VERIFIED_LOG_ODDS,
                _matches(each, frame, size_of(image)),
                np.array(each.evidence),
                each.log_odds,
            )
            for label, each, posterior in zip(labels, best, posteriors, strict=True)
        )
        return Ranking(hypotheses, labels, watch.stage_ms, features=frame)

    def _first_looks(
        self, frame: LocalFeatures, shortlist: Shortlist, expected: Sequence[int]
    ) -> list[_Finding]:
        """The best view of each place that was worth a look, best first."""
        views = shortlist.views.tolist()
        due = [rank for rank, view in enumerate(views) if view in expected][:LOOKS_AT_EXPECTED]
        findings: list[_Finding] = []
        best: list[_Finding] = []
        while ranks := due or self._next_looks(shortlist, findings, best):
            findings += side_by_side([partial(self._look, frame, shortlist, i) for i in ranks])
            best, due = self._weighed(self._by_place(findings)), []
        return best

    def _next_looks(
        self, shortlist: Shortlist, findings: list[_Finding], best: list[_Finding]
    ) -> list[int]:
        """The ranks of the next views: of new places, and more of the best place so far."""
        same_place, seen = self._neighbours.same_place, [each.index for each in findings]
        leader, places = (best[0].index if best else -1), [each.index for each in best]
        is_certain = bool(best) and best[0].log_odds >= CERTAIN_LOG_ODDS
        at_leader = sum(same_place(leader, view) for view in seen)
        if not best or (is_certain and not self._neighbours.is_on_route(leader)):
            at_leader = LOOKS_AT_BEST
        is_rival = shortlist.scores >= RIVAL_SHARE * shortlist.scores.max(initial=0)
        ranks: list[int] = []
        for rank, view in enumerate(shortlist.views.tolist()):
            is_spent = len(seen) + len(ranks) >= self._max_places + LOOKS_AT_BEST
            if len(ranks) == LOOKS_AT_ONCE or is_spent:
                break
            if view in seen or not (is_rival[rank] or (best and not is_certain)):
                continue
            if at_leader < LOOKS_AT_BEST and same_place(leader, view):
                at_leader += 1
            elif len(places) < self._max_places and not any(same_place(p, view) for p in places):
                places.append(view)
            else:
                continue
            ranks.append(rank)
        # If all that were examined resemble the frame, the last view shows whether everything does.
        if not (ranks or is_certain) and best and best[0].evidence.similarity:
            return [] if shortlist.views[-1] in seen else [len(shortlist.views) - 1]
        return ranks

    def _by_place(self, findings: list[_Finding]) -> list[list[_Finding]]:
        """The views that support each other, best first."""

        def supports(better: _Finding, other: _Finding) -> bool:
            pair = better.index, other.index
            return self._neighbours.same_place(*pair) or (
                (other.evidence.consistency > OVERLAP_CONSISTENCY or other.log_odds > 0)
                and self._neighbours.linked(*pair)
            )

        places: list[list[_Finding]] = []
        for finding in _ranked(findings):
            if place := next((each for each in places if supports(each[0], finding)), None):
                place.append(finding)
            else:
                places.append([finding])
        return places

    def _weighed(self, places: list[list[_Finding]]) -> list[_Finding]:
        """Each place's best view, set against the places that the first cannot be part of."""
        best, labels = [place[0] for place in places], self._model.labels
        rivals = [
            each.evidence
            for each in best
            if labels[each.index] != labels[best[0].index]
            and not self._neighbours.distance_m(best[0].index, each.index) < SAME_PLACE_M / 2
        ]
        similarity = min(each.first.evidence.similarity for place in places for each in place)
        weighed = []
        for first, *others in places:
            # A look-alike matches every view of a building, so only a route's views add support.
            neighbours = [
                each.evidence for each in others if self._neighbours.is_on_route(each.index)
            ]
            weighed.append(
                self._with(first, in_context(first.evidence, neighbours, rivals, similarity))
            )
        return _ranked(weighed)

    def _with(self, finding: _Finding, evidence: Evidence) -> _Finding:
        return replace(finding, evidence=evidence, log_odds=self._odds.log_odds(evidence))

    def _look(self, frame: LocalFeatures, shortlist: Shortlist, rank: int) -> _Finding:
        index = int(shortlist.views[rank])
        view = GroupedView.from_arrays(self._model.features[index])
        found = compare(frame, view, QUICK)
        evidence = found.evidence._replace(summary=float(shortlist.summaries[rank]))
        return _Finding(index, view, found, evidence, self._odds.log_odds(evidence))

    def _look_again(self, image: Image, finding: _Finding) -> _Finding:
        """Warp the frame onto a doubtful view, and keep the best of the looks.

        With the slant and the zoom taken out, the right view gains many matches. A wrong one
        seldom gains any.
        """
        if finding.first.plane is None or finding.log_odds < DOUBTFUL_LOG_ODDS:
            return finding
        detailed = working_copy(image, SECOND_LOOK_ZOOM)
        mapping = finding.first.plane.view_from_frame @ np.diag([1, 1, SECOND_LOOK_ZOOM])
        best, size = finding, finding.view.features.size
        for _ in range(WARPS):
            warped = cv2.warpPerspective(detailed, mapping, size, borderMode=cv2.BORDER_REPLICATE)
            found = compare(frame_features(warped), finding.view, THOROUGH, finding.first)
            best = self._with(finding, best.evidence.with_plane_of(found.evidence))
            if found.plane is None or not UNDECIDED[0] < best.log_odds < UNDECIDED[1]:
                break
            mapping = found.plane.view_from_frame @ mapping
        return best


def _ranked(findings: list[_Finding]) -> list[_Finding]:
    return sorted(findings, key=lambda each: -each.log_odds)


def _matches(finding: _Finding, frame: LocalFeatures, size: tuple[int, int]) -> Matches | None:
    view, plane, fixed = finding.view.features, finding.first.plane, finding.first.fixed
    if plane is None and fixed is None:
        return None
    in_frame, in_view = (plane.in_frame, plane.in_view) if plane else np.zeros((2, 0), int)
    return Matches(
        rescale_points(frame.xy[in_frame], frame.size, size),
        rescale_points(view.xy[in_view], view.size, view.source_size),
        fixed,
    )
