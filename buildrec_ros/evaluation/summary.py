"""The figures in words, for the terminal and the report."""

from collections.abc import Mapping, Sequence

from buildrec_ros.evaluation.metrics import (
    PRECISE_DEG,
    PRECISE_M,
    Metrics,
    PlaceMetrics,
    PoseMetrics,
    Recovery,
    Spread,
)
from buildrec_ros.evaluation.places import WRONG_M
from buildrec_ros.evaluation.run import Evaluation
from buildrec_ros.evaluation.track_metrics import TrackMetrics
from buildrec_ros.evaluation.trials import Outcome, Tolerance
from buildrec_ros.wording import Rows, counted, percent

RECOVERY_BY = {"frame": "single frames", "belief": "belief", "seed": "poses that agree"}


def verdict(metrics: Metrics) -> str:
    """The one sentence to read."""
    if metrics.wrong_acceptances is None:
        recognized = counted(metrics.statuses["recognized"], "frame")
        return f"{recognized} of {metrics.frames:,} recognized, with no ground truth to judge by."
    faults = [counted(metrics.wrong_acceptances, "wrong acceptance")]
    if metrics.place and metrics.place.published:
        faults.append(counted(metrics.place.wrong, "wrong place"))
    if metrics.pose and metrics.pose.published:
        faults.append(counted(metrics.pose.wrong, "wrong pose"))
    judged = counted(metrics.known + metrics.unknown, "frame")
    recall = f", at a recall of {percent(metrics.recall)}" if metrics.known else ""
    listed = " and ".join(filter(None, [", ".join(faults[:-1]), faults[-1]]))
    return f"{listed} in {judged}{recall}."


def sections(evaluation: Evaluation) -> dict[str, Rows]:
    """Each heading's labels and values, without what could not be measured."""
    metrics = evaluation.metrics
    every: Mapping[str, Sequence[tuple[str, object]]] = {
        "Frames": _frames(metrics),
        "Ranking": _ranking(metrics),
        f"Accepting from a posterior of {metrics.threshold:g}": _acceptance(metrics),
        "Place": _place(metrics.place, evaluation.tolerance) if metrics.place else [],
        "Pose": _pose(metrics.pose, evaluation.tolerance) if metrics.pose else [],
        "Track": _track(evaluation.track) if evaluation.track else [],
        **{
            f"Time to recover, {RECOVERY_BY[name]}": _recovery(recovery)
            for name, recovery in metrics.recovery.items()
        },
        "Latency": [(stage, _spread(ms, "ms", ".1f")) for stage, ms in metrics.latency_ms.items()],
    }
    measured = {
        heading: [(label, str(value)) for label, value in rows if value is not None]
        for heading, rows in every.items()
    }
    return {heading: rows for heading, rows in measured.items() if rows}


def _frames(metrics: Metrics) -> list[tuple[str, object]]:
    return [
        ("showing a landmark", metrics.known),
        ("showing none", metrics.unknown),
        ("without ground truth", metrics.unlabelled or None),
        ("seconds with ground truth", _number(metrics.judged_seconds or None, ".1f")),
        ("unreadable", metrics.outcomes[Outcome.UNREADABLE.value] or None),
    ]


def _ranking(metrics: Metrics) -> list[tuple[str, object]]:
    return [
        ("top-1", _share(metrics.top1)),
        ("top-5", _share(metrics.top5)),
        ("shortlist hit rate", _share(metrics.shortlist_hit_rate)),
        ("mean shortlist length", _number(metrics.shortlist_length, ".1f")),
    ]


def _acceptance(metrics: Metrics) -> list[tuple[str, object]]:
    return [
        ("accepted", metrics.statuses["recognized"]),
        ("ambiguous", metrics.statuses["ambiguous"]),
        ("precision", _share(metrics.precision)),
        ("recall", _share(metrics.recall)),
        (
            f"too near to judge, within {WRONG_M:g} m",
            metrics.outcomes[Outcome.NEARBY.value] or None,
        ),
        ("wrong acceptances", metrics.wrong_acceptances),
        ("wrong acceptances per hour", _number(metrics.wrong_acceptances_per_hour, ".1f")),
        ("expected calibration error", _number(metrics.calibration_error, ".3f")),
    ]


def _place(place: PlaceMetrics, tolerance: Tolerance) -> list[tuple[str, object]]:
    return [
        ("mapped", f"{place.mapped} of {place.mapped + place.unmapped}"),
        ("right view first", _share(place.first)),
        (f"placed within {tolerance.radius_m:g} m", _share(place.placed)),
        (f"over {max(WRONG_M, tolerance.radius_m):g} m off", f"{place.wrong} of {place.published}"),
        ("error", _spread(place.error_m, "m", ".1f")),
    ]


def _pose(pose: PoseMetrics, tolerance: Tolerance) -> list[tuple[str, object]]:
    return [
        ("published", f"{pose.published} of {pose.expected}"),
        (f"within {PRECISE_M:g} m and {PRECISE_DEG:g}°", _share(pose.precise)),
        (f"over {tolerance.position_m:g} m or {tolerance.rotation_deg:g}° off", pose.wrong),
        ("position error", _spread(pose.position_error_m, "m", ".3f")),
        ("rotation error", _spread(pose.rotation_error_deg, "°", ".2f")),
        ("standard deviation", _spread(pose.sigma_m, "m", ".3f")),
        ("truth in the 95% region", _share(pose.coverage_95)),
    ]


def _track(track: TrackMetrics) -> list[tuple[str, object]]:
    recovered = f"{track.recovered} of {track.starts} recovered" if track.starts else None
    return [
        ("frames", ", ".join(f"{count:,} {state}" for state, count in track.states.items())),
        ("route", f"{track.route_m:,.0f} m"),
        ("localized", f"{percent(track.localized)}, and tracking {percent(track.tracking)}"),
        ("longest gap in tracking", f"{track.longest_gap_m:,.1f} m, {track.longest_gap_s:,.1f} s"),
        ("frames tracked wrongly", track.wrong),
        ("error", _spread(track.error_m, "m", ".3f")),
        ("error along the route", _spread(track.along_m, "m", ".3f")),
        ("error across the route", _spread(track.across_m, "m", ".3f")),
        ("error in height", _spread(track.height_m, "m", ".3f")),
        ("truth in the 95% region", _share(track.coverage_95)),
        ("starts and kidnappings", recovered),
        ("metres to recover", _spread(track.recovery_m, "", ".1f")),
        ("frames to recover", _spread(track.recovery_frames, "", ".4g")),
        ("mismatch with odometry", _spread(track.odometry_mismatch, "", ".1%")),
        ("distance from GPS", _spread(track.gps_m, "m", ".1f")),
        ("mean time a frame", f"{track.time_ms:.1f} ms"),
    ]


def _recovery(recovery: Recovery) -> list[tuple[str, object]]:
    return [
        ("encounters recovered", f"{recovery.recovered} of {recovery.encounters}"),
        ("frames", _spread(recovery.frames, "", ".4g")),
        ("time", _spread(recovery.seconds, "s", ".1f")),
        ("longest gap", f"{recovery.longest_gap_s:.1f} s"),
        ("frames answered wrongly", recovery.wrong),
    ]


def _spread(spread: Spread | None, unit: str, form: str) -> str | None:
    if spread is None:
        return None
    unit = f" {unit}" if unit.isalpha() else unit
    return f"median {spread.median:{form}}{unit}, p95 {spread.p95:{form}}, max {spread.max:{form}}"


def _share(share: float | None) -> str | None:
    return None if share is None else percent(share)


def _number(value: float | None, form: str) -> str | None:
    return None if value is None else format(value, form)
