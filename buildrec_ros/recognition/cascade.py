"""Examining a shortlist, view by view, until the answer is clear."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import rescale_points, size_of
from buildrec_ros.features.local import LocalFeatures, frame_features, working_copy
from buildrec_ros.recognition.method import Hypothesis, Matches, Model
from buildrec_ros.recognition.overlay import overlay_agreement
from buildrec_ros.recognition.posterior import Calibration, posteriors
from buildrec_ros.recognition.verification import Verified, verify

CUES = ("places", "margin", "edges", "colour")
DOUBTFUL_LOG_ODDS = -3.5
VERIFIED_LOG_ODDS = 3.0
CERTAIN_LOG_ODDS = 5.0
RIVAL_SHARE = 0.4  # of the best stage-1 score, below which a view cannot upset a certain answer
SECOND_LOOKS = 2


@dataclass(frozen=True)
class Shortlist:
    """Views, best first, with their stage-1 scores, and a row each of evidence beyond `CUES`."""

    views: Array
    scores: Array
    evidence: Array


@dataclass(frozen=True)
class _Finding:
    """What a look at one view found."""

    index: int
    view: LocalFeatures
    stored_size: tuple[int, int]
    verified: Verified | None
    evidence: Array


@dataclass(frozen=True)
class Cascade:
    """Verifies at most `max_views` views, and fewer the less ambiguous the shortlist is."""

    model: Model
    calibration: Calibration
    max_views: int

    def weigh(
        self, image: Image, frame: LocalFeatures, shortlist: Shortlist
    ) -> tuple[Hypothesis, ...]:
        """One hypothesis for each landmark examined, best first."""
        findings = sorted(self._first_looks(frame, shortlist), key=self._log_odds, reverse=True)
        if findings and self._log_odds(findings[0]) < CERTAIN_LOG_ODDS:
            findings[:SECOND_LOOKS] = (self._look_again(image, f) for f in findings[:SECOND_LOOKS])
            findings.sort(key=self._log_odds, reverse=True)
        shares = posteriors(np.array([self._log_odds(finding) for finding in findings]))
        return tuple(
            Hypothesis(
                int(self.model.labels[finding.index]),
                finding.index,
                share,
                self._log_odds(finding) >= VERIFIED_LOG_ODDS,
                _matches(finding, frame, size_of(image)),
                finding.evidence,
            )
            for finding, share in zip(findings, shares, strict=True)
        )

    def _log_odds(self, finding: _Finding) -> float:
        return float(self.calibration.log_odds(finding.evidence))

    def _first_looks(self, frame: LocalFeatures, shortlist: Shortlist) -> list[_Finding]:
        """The best view of each landmark that was worth a look."""
        best: dict[int, _Finding] = {}
        settled: set[int] = set()
        looks = 0
        for place, index in enumerate(shortlist.views.tolist()):
            is_rival = shortlist.scores[place] >= RIVAL_SHARE * shortlist.scores[0]
            if looks == self.max_views or (settled and not is_rival):
                break
            label = int(self.model.labels[index])
            if label in settled:
                continue
            looks += 1
            arrays = self.model.features[index]
            view = LocalFeatures.from_arrays(arrays)
            verified, cues = _compare(frame, view)
            evidence = np.r_[cues, shortlist.evidence[place]]
            finding = _Finding(index, view, tuple(arrays["stored_size"]), verified, evidence)
            best[label] = max(best.get(label, finding), finding, key=self._log_odds)
            if self._log_odds(finding) >= CERTAIN_LOG_ODDS:
                settled.add(label)
        return list(best.values())

    def _look_again(self, image: Image, finding: _Finding) -> _Finding:
        """Warp the frame onto a doubtful view, and average the two looks.

        With the slant and the zoom taken out, the right view gains many matches. A wrong one,
        which chance favoured the first time, loses some.
        """
        if finding.verified is None or self._log_odds(finding) < DOUBTFUL_LOG_ODDS:
            return finding
        warped = cv2.warpPerspective(
            working_copy(image),
            finding.verified.view_from_frame,
            finding.view.size,
            borderMode=cv2.BORDER_REPLICATE,
        )
        evidence = finding.evidence.copy()
        evidence[: len(CUES)] += _compare(frame_features(warped), finding.view)[1]
        evidence[: len(CUES)] /= 2
        return replace(finding, evidence=evidence)


def _compare(frame: LocalFeatures, view: LocalFeatures) -> tuple[Verified | None, Array]:
    """The verified matches, and the value of each of `CUES`."""
    verified = verify(frame, view)
    if verified is None:
        return None, np.zeros(len(CUES))
    overlay = overlay_agreement(frame, view, verified.view_from_frame)
    return verified, np.array([np.log(verified.places), np.log1p(10 * verified.margin), *overlay])


def _matches(finding: _Finding, frame: LocalFeatures, size: tuple[int, int]) -> Matches | None:
    view, verified = finding.view, finding.verified
    return verified and Matches(
        rescale_points(frame.xy[verified.in_frame], frame.size, size),
        rescale_points(view.xy[verified.in_view], view.size, finding.stored_size),
    )
