"""Examining a shortlist, view by view, until the answer is clear."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import cv2
import numpy as np

from buildrec_ros.arrays import Arrays, Image
from buildrec_ros.features.image import rescale_points, size_of
from buildrec_ros.features.local import LocalFeatures, frame_features, view_features, working_copy
from buildrec_ros.recognition.comparison import Comparison, Evidence, compare
from buildrec_ros.recognition.fixed import painted_over
from buildrec_ros.recognition.matching import QUICK, THOROUGH, GroupedView
from buildrec_ros.recognition.method import Hypothesis, Matches, Model, Ranking
from buildrec_ros.recognition.neighbours import OVERLAP_CONSISTENCY, SAME_PLACE_M, Neighbours
from buildrec_ros.recognition.odds import VERIFIED_LOG_ODDS, Odds, in_context, shares
from buildrec_ros.recognition.retrieval.shortlist import FAINT_SHARE, Shortlist
from buildrec_ros.stopwatch import Stopwatch
from buildrec_ros.threads import side_by_side

MIN_FEATURES = 20
DOUBTFUL_LOG_ODDS = -2.0
SURE_LOG_ODDS = 3.2  # from which no second look is needed
CACHED_VIEWS = 24  # a robot's next frame meets the same ones
HINDERING_SHARE = 0.15  # of the image
ZOOM_COST = 3.0  # in log odds
SECOND_LOOKS = 2
SECOND_LOOK_ZOOM = 1.25
WARPS = 2  # the later ones only while the log odds are in this range:
UNDECIDED = -1.0, SURE_LOG_ODDS


def describe_view(image: Image) -> Arrays:
    """What the cascade needs of a model view."""
    return GroupedView.of(view_features(image)).to_arrays()


def describe_key_frame(image: Image) -> Arrays:
    """Half as much, since a frame from closer by matches the next key frame."""
    return GroupedView.of(frame_features(image)).to_arrays()


@dataclass(frozen=True)
class _Finding:
    """What a look at one view found."""

    index: int
    view: GroupedView
    first: Comparison
    evidence: Evidence
    is_faint: bool
    log_odds: float = -math.inf

    @property
    def is_sure(self) -> bool:
        return self.log_odds >= SURE_LOG_ODDS


FirstStage = Callable[[Image, Sequence[int], Stopwatch], tuple[LocalFeatures, Shortlist]]


class Cascade:
    """Examines fewer views, the less ambiguous the shortlist is."""

    def __init__(self, model: Model, first_stage: FirstStage, odds: Odds) -> None:
        self._model, self._first_stage, self._odds = model, first_stage, odds
        self._neighbours = Neighbours(model)
        self._view = lru_cache(CACHED_VIEWS)(lambda i: GroupedView.from_arrays(model.features[i]))

    def __call__(self, image: Image, expected: Sequence[int] = ()) -> Ranking:
        watch = Stopwatch()
        frame, shortlist = self._first_stage(image, expected, watch)
        watch.lap("shortlist")
        if len(frame.xy) < MIN_FEATURES:
            return Ranking(stage_ms=watch.stage_ms, reason="the frame has next to no detail")
        best = self._first_looks(frame, shortlist, expected)
        if best and not best[0].is_sure and (fixed := _hindrance(best)) is not None:
            image = painted_over(image, fixed)
            frame, shortlist = self._first_stage(image, expected, Stopwatch())
            best = self._first_looks(frame, shortlist, expected, fixed)
        if best and not best[0].is_sure:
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
        self,
        frame: LocalFeatures,
        shortlist: Shortlist,
        expected: Sequence[int],
        fixed: Image | None = None,
    ) -> list[_Finding]:
        """The best view of each place that was worth a look, best first."""
        neighbours, ranks = self._neighbours, shortlist.first_looks(self._neighbours, expected)
        findings: list[_Finding] = []
        best: list[_Finding] = []
        while ranks:
            findings += side_by_side(
                [partial(self._look, frame, shortlist, fixed, i) for i in ranks]
            )
            best = self._weighed(findings)
            seen, places = ([each.index for each in part] for part in (findings, best))
            ranks = shortlist.next_looks(neighbours, seen, places, best[0].is_sure)
        # If all that were examined resemble the frame, the last view shows whether everything does.
        if best and not best[0].is_sure and best[0].evidence.similarity:
            best = self._weighed(findings, self._look(frame, shortlist, fixed, -1))
        return best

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

    def _weighed(self, findings: list[_Finding], *controls: _Finding) -> list[_Finding]:
        """Each place's best view, set against the places that the first cannot be part of.

        All get the least `similarity` of any, since the right view is the most similar.
        """
        similarity = min(each.evidence.similarity for each in (*findings, *controls))
        places = self._by_place(
            [self._with(each, each.evidence._replace(similarity=similarity)) for each in findings]
        )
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
            found = self._with(first, in_context(first.evidence, neighbours, rivals))
            weighed.append(_nearest(found, [first, *others]) if found.is_sure else found)
        return _ranked(weighed)

    def _with(self, finding: _Finding, evidence: Evidence) -> _Finding:
        return replace(finding, evidence=evidence, log_odds=self._odds.log_odds(evidence))

    def _look(
        self, frame: LocalFeatures, shortlist: Shortlist, fixed: Image | None, rank: int
    ) -> _Finding:
        index = int(shortlist.views[rank])
        view = self._view(index)
        found = compare(frame, view, QUICK, fixed)
        evidence = found.evidence._replace(summary=float(shortlist.summaries[rank]))
        is_faint = shortlist.shares[rank] < FAINT_SHARE
        return _Finding(index, view, found, evidence, is_faint)

    def _look_again(self, image: Image, finding: _Finding) -> _Finding:
        """Warp the frame onto a doubtful view, and keep the best of the looks.

        With the slant and the zoom taken out, the right view gains many matches. A wrong one
        seldom gains any.
        """
        least_log_odds = 0 if finding.is_faint else DOUBTFUL_LOG_ODDS
        if finding.first.plane is None or finding.log_odds < least_log_odds:
            return finding
        detailed = working_copy(image, SECOND_LOOK_ZOOM)
        mapping = finding.first.plane.view_from_frame @ np.diag([1, 1, SECOND_LOOK_ZOOM])
        best, size = finding, finding.view.features.size
        for _ in range(WARPS):
            warped = cv2.warpPerspective(detailed, mapping, size, borderMode=cv2.BORDER_REPLICATE)
            found = compare(
                frame_features(warped), finding.view, THOROUGH, finding.first.fixed, True
            )
            best = self._with(finding, best.evidence.with_second_look(found.evidence))
            if found.plane is None or not UNDECIDED[0] < best.log_odds < UNDECIDED[1]:
                break
            mapping = found.plane.view_from_frame @ mapping
        return best


def _ranked(findings: list[_Finding]) -> list[_Finding]:
    return sorted(findings, key=lambda each: -each.log_odds)


def _nearest(best: _Finding, place: list[_Finding]) -> _Finding:
    """A place's evidence, at the view that shows the scene at about the frame's size.

    One from further back shares more with the frame, and so tends to match best.
    """

    def cost(each: _Finding) -> float:
        plane = each.first.plane
        return ZOOM_COST * abs(plane.log_zoom) - each.log_odds if plane else math.inf

    return replace(min(place, key=cost), evidence=best.evidence, log_odds=best.log_odds)


def _hindrance(findings: list[_Finding]) -> Image | None:
    """What is fixed to the camera, if it is large enough to have taken many features."""
    usual = sorted(findings, key=lambda each: each.evidence.fixed_share)[(len(findings) - 1) // 2]
    return usual.first.fixed if usual.evidence.fixed_share > HINDERING_SHARE else None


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
