"""Examining a shortlist, view by view, until the answer is clear."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.features.image import rescale_points, size_of
from buildrec_ros.features.local import LocalFeatures, frame_features, view_features, working_copy
from buildrec_ros.recognition.comparison import ON_PLANE, compare
from buildrec_ros.recognition.matching import QUICK, THOROUGH, GroupedView
from buildrec_ros.recognition.method import Hypothesis, Matches, Model, Ranking
from buildrec_ros.recognition.odds import (
    UNMEASURED,
    VERIFIED_LOG_ODDS,
    Odds,
    against_rivals,
    shares,
)
from buildrec_ros.recognition.stopwatch import Stopwatch
from buildrec_ros.recognition.verification import Plane
from buildrec_ros.threads import side_by_side

MIN_FEATURES = 20
DOUBTFUL_LOG_ODDS = -3.5
CERTAIN_LOG_ODDS = 5.0
RIVAL_SHARE = 0.4  # of the best stage-1 score, below which a view cannot upset a certain answer
MAX_REPEATS = 1  # looks at further views of landmarks that were examined already
LOOKS_AT_ONCE = 2  # however many cores there are, so that answers do not depend on them
SECOND_LOOKS = 2
SECOND_LOOK_ZOOM = 1.25
WARPS = 2  # the later ones only while the log odds are in this range:
UNDECIDED = -2.0, 3.5


def describe_view(image: Image) -> Arrays:
    """What the cascade needs of a model view."""
    arrays = GroupedView.of(view_features(image)).to_arrays()
    return arrays | {"stored_size": np.array(size_of(image))}


@dataclass(frozen=True)
class Shortlist:
    """Views, best first, with their stage-1 scores, and a row each of evidence beyond `CUES`."""

    views: Array
    scores: Array
    evidence: Array


@dataclass(frozen=True)
class _Finding:
    """What a look at one view found. `evidence` is as `Odds` takes it."""

    index: int
    view: GroupedView
    stored_size: tuple[int, int]
    plane: Plane | None
    evidence: Array


@dataclass(frozen=True)
class Cascade:
    """Examines at most `max_landmarks`, and fewer the less ambiguous the shortlist is."""

    model: Model
    first_stage: Callable[[Image, Stopwatch], tuple[LocalFeatures, Shortlist]]
    odds: Odds
    max_landmarks: int

    def __call__(self, image: Image) -> Ranking:
        watch = Stopwatch()
        frame, shortlist = self.first_stage(image, watch)
        watch.lap("shortlist")
        if len(frame.xy) < MIN_FEATURES:
            return Ranking(stage_ms=watch.stage_ms, reason="the frame has next to no detail")
        findings = self._first_looks(frame, shortlist)
        if findings and self._log_odds(findings[0]) < CERTAIN_LOG_ODDS:
            again = side_by_side(
                [partial(self._look_again, image, f) for f in findings[:SECOND_LOOKS]]
            )
            findings = self._ranked(again + findings[SECOND_LOOKS:])
        watch.lap("verify")
        log_odds = np.array([self._log_odds(finding) for finding in findings])
        labels = self.model.labels[[finding.index for finding in findings]]
        hypotheses = tuple(
            Hypothesis(
                int(labels[i]),
                finding.index,
                share,
                log_odds[i] >= VERIFIED_LOG_ODDS,
                _matches(finding, frame, size_of(image)),
                finding.evidence,
            )
            for i, (finding, share) in enumerate(zip(findings, shares(log_odds), strict=True))
        )
        return Ranking(hypotheses, labels, watch.stage_ms)

    def _log_odds(self, finding: _Finding) -> float:
        return self.odds.log_odds(finding.evidence)

    def _ranked(self, findings: list[_Finding]) -> list[_Finding]:
        return sorted(findings, key=self._log_odds, reverse=True)

    def _weighed(self, findings: list[_Finding]) -> list[_Finding]:
        """Best first, once each is set against the others."""
        ranked = self._ranked(findings)
        rows = zip(ranked, against_rivals([each.evidence for each in ranked]), strict=True)
        return self._ranked([replace(each, evidence=row) for each, row in rows])

    def _first_looks(self, frame: LocalFeatures, shortlist: Shortlist) -> list[_Finding]:
        """The best view of each landmark that was worth a look, best first."""
        labels = self.model.labels[shortlist.views].tolist()
        is_rival = shortlist.scores >= RIVAL_SHARE * shortlist.scores.max(initial=0)
        waiting = _worth_a_look(labels, self.max_landmarks)
        best: dict[int, _Finding] = {}
        while True:
            findings = self._weighed(list(best.values()))
            certain = [f.index for f in findings if self._log_odds(f) >= CERTAIN_LOG_ODDS]
            settled = self.model.labels[certain].tolist()
            in_doubt = best and not settled
            wanted = [i for i in waiting if labels[i] not in settled and (in_doubt or is_rival[i])]
            places = wanted[:LOOKS_AT_ONCE]
            if not places:
                return findings
            waiting = [i for i in waiting if i not in places]
            looks = side_by_side([partial(self._look, frame, shortlist, i) for i in places])
            for i, finding in zip(places, looks, strict=True):
                best[labels[i]] = max(best.get(labels[i], finding), finding, key=self._log_odds)

    def _look(self, frame: LocalFeatures, shortlist: Shortlist, place: int) -> _Finding:
        index, score = int(shortlist.views[place]), shortlist.scores[place]
        arrays = self.model.features[index]
        view = GroupedView.from_arrays(arrays)
        found = compare(frame, view, QUICK)
        evidence = np.r_[found.cues, shortlist.evidence[place], np.log(score), UNMEASURED]
        return _Finding(index, view, tuple(arrays["stored_size"]), found.plane, evidence)

    def _look_again(self, image: Image, finding: _Finding) -> _Finding:
        """Warp the frame onto a doubtful view, and keep the best of the looks.

        With the slant and the zoom taken out, the right view gains many matches. A wrong one
        seldom gains any.
        """
        if finding.plane is None or self._log_odds(finding) < DOUBTFUL_LOG_ODDS:
            return finding
        detailed = working_copy(image, SECOND_LOOK_ZOOM)
        mapping = finding.plane.view_from_frame @ np.diag([1, 1, SECOND_LOOK_ZOOM])
        best, size = finding, finding.view.features.size
        for _ in range(WARPS):
            warped = cv2.warpPerspective(detailed, mapping, size, borderMode=cv2.BORDER_REPLICATE)
            found = compare(frame_features(warped), finding.view, THOROUGH)
            again = replace(finding, evidence=finding.evidence.copy())
            again.evidence[ON_PLANE] = found.cues[ON_PLANE]
            best = max(best, again, key=self._log_odds)
            if found.plane is None or not UNDECIDED[0] < self._log_odds(best) < UNDECIDED[1]:
                break
            mapping = found.plane.view_from_frame @ mapping
        return best


def _worth_a_look(labels: list[int], max_landmarks: int) -> list[int]:
    """The places on the shortlist of the first few landmarks' best views, and of a few more."""
    firsts = [labels.index(label) for label in dict.fromkeys(labels)][:max_landmarks]
    end = firsts[-1] if len(firsts) == max_landmarks else len(labels)
    repeats = [place for place in range(end) if place not in firsts]
    return sorted(firsts + repeats[: MAX_REPEATS + max_landmarks - len(firsts)])


def _matches(finding: _Finding, frame: LocalFeatures, size: tuple[int, int]) -> Matches | None:
    view, plane = finding.view.features, finding.plane
    if plane is None:
        return None
    return Matches(
        rescale_points(frame.xy[plane.in_frame], frame.size, size),
        rescale_points(view.xy[plane.in_view], view.size, finding.stored_size),
    )
