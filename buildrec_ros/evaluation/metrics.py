"""Figures over many trials, as docs/evaluation.md defines them. None is "nothing to measure"."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.evaluation.recovery import Verdict, judged_seconds, longest_gap_s, recovery_delays
from buildrec_ros.evaluation.trials import Outcome, Trial
from buildrec_ros.localization.result import Status

THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)
CALIBRATION_BINS = 10
PRECISE_M = 0.25
PRECISE_DEG = 2.0


@dataclass(frozen=True)
class Spread:
    median: float
    p95: float
    max: float


@dataclass(frozen=True)
class OperatingPoint:
    """What accepting from this threshold gives."""

    threshold: float
    precision: float | None
    recall: float | None
    wrong_acceptances: int


@dataclass(frozen=True)
class ReliabilityBin:
    """Best candidates of similar posterior: how many, their mean posterior, the share right."""

    count: int
    posterior: float
    accuracy: float


@dataclass(frozen=True)
class PoseMetrics:
    """Of the `expected` frames, `published` got a pose and the share `precise` a precise one."""

    expected: int
    published: int
    precise: float | None
    wrong: int
    position_error_m: Spread | None
    rotation_error_deg: Spread | None
    coverage_95: float | None
    sigma_m: Spread | None


@dataclass(frozen=True)
class PlaceMetrics:
    """`first` and `placed` are shares of the `mapped` frames. `wrong` counts among all."""

    mapped: int
    unmapped: int
    first: float | None
    placed: float | None
    published: int
    wrong: int
    error_m: Spread | None


@dataclass(frozen=True)
class Recovery:
    """How soon a right answer came in each encounter with a landmark. `wrong` counts frames."""

    encounters: int
    recovered: int
    frames: Spread | None
    seconds: Spread | None
    longest_gap_s: float
    wrong: int


@dataclass(frozen=True)
class Metrics:
    """`frames` is `known + unknown + unlabelled`. `latency_ms` has "total" and each stage.

    For a recording, `recovery` has "frame" and "belief", and with true poses "seed".
    """

    frames: int
    known: int
    unknown: int
    unlabelled: int
    judged_seconds: float
    statuses: dict[str, int]
    outcomes: dict[str, int]
    top1: float | None
    top5: float | None
    shortlist_hit_rate: float | None
    shortlist_length: float | None
    threshold: float
    precision: float | None
    recall: float | None
    wrong_acceptances: int | None
    wrong_acceptances_per_hour: float | None
    threshold_curve: tuple[OperatingPoint, ...]
    calibration_error: float | None
    reliability: tuple[ReliabilityBin, ...]
    place: PlaceMetrics | None
    pose: PoseMetrics | None
    recovery: dict[str, Recovery]
    latency_ms: dict[str, Spread]


def measure(trials: Sequence[Trial], threshold: float) -> Metrics:
    """The figures of trials in recording order, answered at this threshold."""
    judged = [trial for trial in trials if trial.truth is not None]
    known = [trial for trial in judged if trial.truth]
    readable = [trial for trial in trials if trial.status is not Status.BAD_IMAGE]
    statuses = Counter(trial.status for trial in trials)
    outcomes = Counter(trial.outcome for trial in trials)
    wrong, seconds = outcomes[Outcome.WRONG_LANDMARK], judged_seconds(trials)
    posteriors, right = _best_candidates(judged)
    curve = threshold_curve(judged, sorted({*THRESHOLDS, threshold})) if judged else ()
    return Metrics(
        frames=len(trials),
        known=len(known),
        unknown=len(judged) - len(known),
        unlabelled=len(trials) - len(judged),
        judged_seconds=seconds,
        statuses={status.value: statuses[status] for status in Status},
        outcomes={outcome.value: outcomes[outcome] for outcome in Outcome},
        top1=mean_of(trial.rank == 1 for trial in known),
        top5=mean_of(trial.rank is not None and trial.rank <= 5 for trial in known),
        shortlist_hit_rate=mean_of(trial.shortlisted for trial in known),
        shortlist_length=mean_of(trial.shortlist_length for trial in readable),
        threshold=threshold,
        precision=mean_of(
            trial.rank == 1 for trial in judged if trial.accepted and not trial.in_doubt
        ),
        recall=mean_of(trial.accepted and trial.rank == 1 for trial in known),
        wrong_acceptances=wrong if judged else None,
        wrong_acceptances_per_hour=_ratio(3600 * wrong, seconds),
        threshold_curve=curve,
        calibration_error=calibration_error(posteriors, right) if len(posteriors) else None,
        reliability=reliability(posteriors, right),
        place=_place_metrics(trials),
        pose=_pose_metrics(trials),
        recovery=_recovery(trials),
        latency_ms=_latency(readable),
    )


def threshold_curve(
    trials: Sequence[Trial], thresholds: Iterable[float]
) -> tuple[OperatingPoint, ...]:
    posteriors, is_right = _best_candidates(trials)
    known = sum(bool(trial.truth) for trial in trials)

    def point(threshold: float) -> OperatingPoint:
        accepted = is_right[posteriors >= threshold]
        right = int(accepted.sum())
        return OperatingPoint(
            threshold, _ratio(right, len(accepted)), _ratio(right, known), len(accepted) - right
        )

    return tuple(map(point, thresholds))


def reliability(posteriors: Array, right: Array) -> tuple[ReliabilityBin, ...]:
    """Answers in bins of equal width by their posterior. Empty bins are left out."""
    bins = (posteriors * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    members = (bins == index for index in np.unique(bins))
    return tuple(
        ReliabilityBin(int(each.sum()), float(posteriors[each].mean()), float(right[each].mean()))
        for each in members
    )


def calibration_error(posteriors: Array, right: Array) -> float:
    """The expected calibration error of one answer or more; `right` says which were right."""
    bins = reliability(posteriors, right)
    return sum(b.count * abs(b.posterior - b.accuracy) for b in bins) / len(posteriors)


def _best_candidates(trials: Sequence[Trial]) -> tuple[Array, Array]:
    """For each judged frame that has a candidate: the best one's posterior, and if it is right."""
    answered = [t for t in trials if t.truth is not None and t.best and not t.in_doubt]
    posteriors = np.array([trial.posterior for trial in answered])
    return posteriors, np.array([trial.rank == 1 for trial in answered], bool)


def _place_metrics(trials: Sequence[Trial]) -> PlaceMetrics | None:
    if not (places := [trial.place for trial in trials if trial.place]):
        return None
    mapped = [place for place in places if place.mapped]
    errors = [place.error_m for place in places if place.error_m is not None]
    return PlaceMetrics(
        len(mapped),
        len(places) - len(mapped),
        first=mean_of(place.first for place in mapped),
        placed=mean_of(place.right for place in mapped),
        published=len(errors),
        wrong=sum(place.wrong for place in places),
        error_m=spread_of(errors),
    )


def _pose_metrics(trials: Sequence[Trial]) -> PoseMetrics | None:
    expected = sum(bool(t.true_position and (t.truth or t.pose_error)) for t in trials)
    if not expected:
        return None
    errors = [trial.pose_error for trial in trials if trial.pose_error]
    precise = sum(e.position_m <= PRECISE_M and e.rotation_deg <= PRECISE_DEG for e in errors)
    return PoseMetrics(
        expected,
        published=len(errors),
        precise=precise / expected,
        wrong=sum(error.wrong for error in errors),
        position_error_m=spread_of([error.position_m for error in errors]),
        rotation_error_deg=spread_of([error.rotation_deg for error in errors]),
        coverage_95=mean_of(error.covered for error in errors),
        sigma_m=spread_of([error.sigma_m for error in errors]),
    )


def _recovery(trials: Sequence[Trial]) -> dict[str, Recovery]:
    verdicts: dict[str, Verdict] = {
        "frame": lambda trial: trial.answer_right,
        "belief": lambda trial: trial.belief_right,
    }
    if any(trial.pose_error for trial in trials):
        verdicts["seed"] = lambda trial: trial.seed_right
    recovery = {}
    for name, is_right in verdicts.items():
        if delays := recovery_delays(trials, is_right):
            found = [delay for delay in delays if delay]
            recovery[name] = Recovery(
                len(delays),
                len(found),
                spread_of([delay.frames for delay in found]),
                spread_of([delay.seconds for delay in found]),
                longest_gap_s(trials, is_right),
                wrong=sum(
                    is_right(t) is False for t in trials if t.truth is not None and not t.in_doubt
                ),
            )
    return recovery


def _latency(trials: Sequence[Trial]) -> dict[str, Spread]:
    times: dict[str, list[float]] = defaultdict(list)
    for trial in trials:
        for stage, time_ms in {"total": trial.time_ms, **trial.stage_ms}.items():
            times[stage].append(time_ms)
    return {stage: spread for stage, values in times.items() if (spread := spread_of(values))}


def spread_of(values: Sequence[float]) -> Spread | None:
    return Spread(*np.percentile(values, [50, 95, 100]).tolist()) if values else None


def mean_of(values: Iterable[float]) -> float | None:
    listed = list(values)
    return _ratio(sum(listed), len(listed))


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
