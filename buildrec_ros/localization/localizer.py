"""From one frame to one answer."""

from collections.abc import Sequence
from dataclasses import replace

from buildrec_ros.arrays import Image
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.database.survey import MapLenses
from buildrec_ros.errors import ImageError
from buildrec_ros.features.image import check_image, size_of
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.localization.place import accepted_place, places_of
from buildrec_ros.localization.pose import PoseEstimator
from buildrec_ros.localization.query import Query
from buildrec_ros.localization.result import Candidate, Location, Recognition, Status
from buildrec_ros.localization.settings import Settings
from buildrec_ros.recognition.method import Hypothesis, Ranking
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.stopwatch import Stopwatch
from buildrec_ros.threads import keep_freed_memory, serial_algebra

MAX_CANDIDATES = 10


class Localizer:
    """Answers frames from a database that is up to date. It keeps nothing between frames."""

    def __init__(self, database: Database, settings: Settings | None = None) -> None:
        self.database = database
        self.settings = settings or Settings()
        method = create_method(self.database.method, self.database.options)
        self.threshold = self.settings.threshold or method.threshold
        self._rank = method.ranker(method.model(database))
        self.lenses = MapLenses(database)
        self.poses = PoseEstimator(self.database)
        keep_freed_memory()

    @serial_algebra
    def recognize(
        self, image: Image, camera: Camera | None = None, expected: Sequence[int] = ()
    ) -> Recognition:
        """Name the landmark in BGR or grey pixels and, given their calibration, find the pose.

        The best of the `expected` views are examined, whatever the search finds.
        """
        watch = Stopwatch()
        try:
            check_image(image)
        except ImageError as error:
            return bad_image(error)
        self.database.container.check_unchanged()
        ranking = self._gate(image) or self._rank(image, expected)
        result = self._decide(ranking)
        if result.status is not Status.UNKNOWN:
            pose_watch = Stopwatch()
            where = self._locate(image, camera, result, ranking.features)
            result = replace(
                result,
                pose=where.pose,
                relative_pose=where.relative_pose,
                pose_reason=where.reason,
                stage_ms={**ranking.stage_ms, "pose": pose_watch.total_ms},
            )
        places = places_of(ranking.hypotheses, self.database)
        place = accepted_place(places, result.pose, self.threshold, self.database)
        return replace(result, place=place, places=places, time_ms=watch.total_ms)

    def recognize_photo(self, photo: Photo) -> Recognition:
        """Load and recognize a source's photograph. One that cannot be read is a `bad_image`."""
        try:
            image = photo.load()
        except ImageError as error:
            return bad_image(error)
        return self.recognize(image, photo.camera)

    def _gate(self, image: Image) -> Ranking | None:
        """An empty ranking, if the gate is on and sees no building."""
        if not self.settings.building_gate:
            return None
        from buildrec_ros.recognition.papers import gate  # off by default, and so not loaded

        probability = gate.building_probability(image)
        reason = f"the gate sees no building: its probability is {probability:.2f}"
        return Ranking(reason=reason) if probability < gate.THRESHOLD else None

    def _decide(self, ranking: Ranking) -> Recognition:
        hypotheses = _by_landmark(ranking.hypotheses)
        candidates = tuple(map(self._candidate, hypotheses[:MAX_CANDIDATES]))
        contenders = self._contenders(candidates)
        if not candidates:
            status, reason = Status.UNKNOWN, ranking.reason or "no landmark resembles the frame"
        elif candidates[0].posterior >= self.threshold:
            status, reason = Status.RECOGNIZED, ""
        elif len(contenders) > 1:
            names = " and ".join(candidate.landmark.id for candidate in contenders)
            status, reason = Status.AMBIGUOUS, f"{names} match, and none wins"
        else:
            status = Status.UNKNOWN
            reason = ranking.reason or (
                f"the best candidate, {candidates[0].landmark.id}, has a posterior of "
                f"{candidates[0].posterior:.3f}, below the threshold of {self.threshold:g}"
            )
        return Recognition(
            status,
            candidates,
            unknown_probability=max(0.0, 1 - sum(float(h.posterior) for h in hypotheses)),
            reason=reason,
            shortlist=tuple(self.database.landmarks[label].id for label in ranking.shortlist),
            stage_ms=ranking.stage_ms,
        )

    def _contenders(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The verified, and a runner-up that alone keeps the best of them from being accepted."""
        verified = [each for each in candidates if each.verified]
        is_split = sum(each.posterior for each in candidates[:2]) >= self.threshold
        return list(candidates[:2]) if len(verified) == 1 and is_split else verified

    def _candidate(self, hypothesis: Hypothesis) -> Candidate:
        return Candidate(
            self.database.landmarks[hypothesis.label],
            float(hypothesis.posterior),
            int(hypothesis.view),
            self.database.views[hypothesis.view].name,
            bool(hypothesis.verified),
            hypothesis.matches,
        )

    def _locate(
        self,
        image: Image,
        camera: Camera | None,
        result: Recognition,
        features: LocalFeatures | None,
    ) -> Location:
        if not self.settings.estimate_pose:
            return Location(reason="pose estimation is switched off")
        camera = self.lenses.camera(camera, size_of(image))
        if camera is None:
            return Location(reason="the camera is not calibrated")
        rivals = [candidate.view for candidate in self._contenders(result.candidates)]
        views = [result.candidates[0].view] if result.landmark else rivals
        return self.poses.locate(Query(image, camera, features), views)


def _by_landmark(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """One for each landmark, best first. A large landmark may have been found at several places."""
    merged: dict[int, Hypothesis] = {}
    for each in hypotheses:
        if best := merged.get(each.label):
            each = replace(best, posterior=best.posterior + each.posterior)
        merged[each.label] = each
    return sorted(merged.values(), key=lambda each: -each.posterior)


def bad_image(error: ImageError) -> Recognition:
    """The answer for a frame that cannot be used."""
    return Recognition(Status.BAD_IMAGE, reason=str(error))
