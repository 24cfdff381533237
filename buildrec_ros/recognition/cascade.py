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
CLOSE_SHARE = 0.6  # from which a place gets as many looks as the best
LOOKS_AT_BEST = 3  # views of the best place
EXPECTED_PLACES = 3
LOOKS_AT_ONCE = 2  # however many cores there are, so that answers do not depend on them
SECOND_LOOKS = 2
SECOND_LOOK_ZOOM = 1.25
WARPS = 2  # the later ones only while the log odds are in this range:
UNDECIDED = -1.0, 3.5


def describe_view(image: Image) -> Arrays:
    """What the cascade needs of a model view."""
    return GroupedView.of(view_features(image)).to_arrays()


def describe_key_frame(image: Image) -> Arrays:
    """Half as much, since a frame from closer by matches the next key frame."""
    return GroupedView.of(frame_features(image)).to_arrays()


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
        due: list[int] = []
        for rank in np.flatnonzero(np.isin(views, expected)).tolist():
            is_new = not any(self._neighbours.same_place(views[i], views[rank]) for i in due)
            if is_new and len(due) < EXPECTED_PLACES:
                due.append(rank)
        findings: list[_Finding] = []
        best: list[_Finding] = []
        while ranks := due or self._next_looks(shortlist, findings, best):
            findings += side_by_side([partial(self._look, frame, shortlist, i) for i in ranks])
            similarity = min(each.evidence.similarity for each in findings)
            best, due = self._weighed(self._by_place(findings), similarity), []
        # If all that were examined resemble the frame, the last view shows whether everything does.
        if best and best[0].log_odds < CERTAIN_LOG_ODDS and similarity:
            control = self._look(frame, shortlist, len(views) - 1).evidence
            best = self._weighed(self._by_place(findings), min(similarity, control.similarity))
        return best

    def _next_looks(
        self, shortlist: Shortlist, findings: list[_Finding], best: list[_Finding]
    ) -> list[int]:
        """The ranks of the next views: of new places, and more of the best and its close rivals."""
        same_place, seen = self._neighbours.same_place, [each.index for each in findings]
        places = [each.index for each in best]
        is_certain = bool(best) and best[0].log_odds >= CERTAIN_LOG_ODDS
        share = shortlist.scores / shortlist.scores.max(initial=1e-9)
        ranks: list[int] = []
        for rank, view in enumerate(shortlist.views.tolist()):
            if len(ranks) == LOOKS_AT_ONCE or len(seen) >= self._max_places + 2 * LOOKS_AT_BEST:
                break
            if view in seen or (share[rank] < RIVAL_SHARE and (is_certain or not best)):
                continue
            place = next((each for each in places if same_place(each, view)), None)
            if place is None:
                if len(places) >= self._max_places:
                    continue
                places.append(view)
            elif not best or sum(same_place(place, each) for each in seen) >= LOOKS_AT_BEST:
                continue
            elif place == best[0].index:
                if is_certain and not self._neighbours.is_on_route(place):
                    continue
            elif share[rank] < CLOSE_SHARE:
                continue
            ranks.append(rank)
            seen.append(view)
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

    def _weighed(self, places: list[list[_Finding]], similarity: float) -> list[_Finding]:
        """Each place's best view, set against the places that the first cannot be part of."""
        best, labels = [place[0] for place in places], self._model.labels
        rivals = [
            each.evidence
            for each in best
            if labels[each.index] != labels[best[0].index]
            and not self._neighbours.distance_m(best[0].index, each.index) < SAME_PLACE_M / 2
        ]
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
            best = self._with(finding, best.evidence.with_second_look(found.evidence))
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
