from dataclasses import replace

import pytest

from buildrec_ros.evaluation.metrics import measure
from buildrec_ros.evaluation.summary import verdict
from buildrec_ros.evaluation.trials import PoseError, Trial
from buildrec_ros.localization.result import Status
from buildrec_ros.wording import percent


def trial(truth, best, posterior, rank=None, second=None, **fields):
    """Answered at a threshold of 0.9. `truth` is one landmark, "" for none, or None."""
    return Trial(
        "frame",
        Status.RECOGNIZED if posterior >= 0.9 else Status.UNKNOWN,
        truth if truth is None else (truth,) if truth else (),
        best,
        posterior,
        1 if truth == best else rank,
        stamp_ns=None if second is None else round(second * 1e9),
        **fields,
    )


MIXED = [
    trial("a", "a", 0.99, shortlisted=True, shortlist_length=1),
    trial("a", "a", 0.65, shortlisted=True, shortlist_length=2),
    trial("b", "a", 0.93, rank=5, shortlisted=True, shortlist_length=5),
    trial("c", "a", 0.05, rank=6, shortlist_length=6),
    trial("", "a", 0.96, shortlist_length=3),
    trial("", None, 0.0),
    trial(None, "a", 0.99, shortlist_length=4),
]


def test_ranking_is_measured_on_the_frames_that_show_a_landmark():
    metrics = measure(MIXED, 0.9)
    assert (metrics.known, metrics.unknown, metrics.unlabelled) == (4, 2, 1)
    assert (metrics.top1, metrics.top5, metrics.shortlist_hit_rate) == (0.5, 0.75, 0.75)
    assert metrics.shortlist_length == 3


def test_accepting_another_or_an_unknown_building_is_wrong():
    metrics = measure(MIXED, 0.9)
    assert (metrics.wrong_acceptances, metrics.precision, metrics.recall) == (2, 1 / 3, 0.25)
    assert verdict(metrics).startswith("2 wrong acceptances in 6 frames, at a recall of 25.0%")


def test_the_curve_passes_through_the_threshold_in_use():
    metrics = measure(MIXED, 0.9)
    curve = {p.threshold: (p.precision, p.recall) for p in metrics.threshold_curve}
    assert curve[0.9] == (metrics.precision, metrics.recall)
    assert (curve[0.6], curve[0.98], curve[0.999]) == ((0.5, 0.5), (1, 0.25), (None, 0))


def test_calibration_error_weighs_each_bin_by_its_frames():
    expected = (3 * (0.96 - 1 / 3) + 0.35 + 0.05) / 5
    assert measure(MIXED, 0.9).calibration_error == pytest.approx(expected)


def test_an_honest_posterior_has_no_calibration_error():
    trials = [trial("a", "a", 0.75)] * 3 + [trial("", "a", 0.75)]
    assert measure(trials, 0.9).calibration_error == 0


def test_an_unreadable_frame_is_a_miss_and_has_no_latency():
    trials = [trial("a", "a", 0.99, time_ms=20.0), Trial("cut", Status.BAD_IMAGE, ("a",))]
    metrics = measure(trials, 0.9)
    assert (metrics.recall, metrics.latency_ms["total"].median) == (0.5, 20)


def test_without_ground_truth_nothing_is_claimed():
    metrics = measure([trial(None, "a", 0.99, second=s) for s in range(3)], 0.9)
    assert metrics.wrong_acceptances is metrics.wrong_acceptances_per_hour is metrics.top1 is None
    assert not metrics.recovery


def test_the_hourly_rate_leaves_out_pauses_and_loops_of_the_clock():
    trials = [trial("", "a", 0.1, second=s) for s in (0, 10, 20, 5000, 5010, 0)]
    trials.append(trial("", "a", 0.99, second=6))
    assert measure(trials, 0.9).wrong_acceptances_per_hour == pytest.approx(100)


def test_a_withheld_pose_counts_against_the_share_of_precise_poses():
    placed = trial("a", "a", 0.99, true_position=(0, 0, 0))
    errors = [PoseError(0.1, 1, True, 0.1, False), PoseError(3, 1, False, 0.1, True), None, None]
    pose = measure([replace(placed, pose_error=error) for error in errors], 0.9).pose
    assert (pose.expected, pose.published, pose.wrong) == (4, 2, 1)
    assert (pose.precise, pose.coverage_95, pose.position_error_m.max) == (0.25, 0.5, 3)


def test_recovery_runs_from_the_start_of_each_encounter_to_its_first_right_answer():
    script = [("a", 0.5), ("a", 0.5), ("a", 0.99), ("", 0.95), ("a", 0.99), ("b", 0.5)]
    trials = [trial(truth, "a", p, second=i / 2) for i, (truth, p) in enumerate(script)]
    recovery = measure(trials, 0.9).recovery["frame"]
    assert (recovery.encounters, recovery.recovered, recovery.wrong) == (3, 2, 1)
    assert (recovery.frames.max, recovery.seconds.max) == (3, 1)


def test_the_longest_gap_is_found_in_the_middle_of_an_encounter():
    posteriors = [0.99, 0.5, 0.99, 0.5, 0.5, 0.5, 0.99]
    trials = [trial("a", "a", p, second=i) for i, p in enumerate(posteriors)]
    recovery = measure(trials, 0.9).recovery["frame"]
    assert (recovery.seconds.max, recovery.longest_gap_s) == (0, 3)


def test_a_jump_before_the_same_landmark_is_a_new_encounter():
    places = enumerate([0, 1, 41, 42])
    trials = [trial("a", "a", 0.99, second=i / 10, true_position=(x, 0, 0)) for i, x in places]
    assert measure(trials, 0.9).recovery["frame"].encounters == 2


def test_one_error_in_ten_thousand_is_not_rounded_away():
    assert list(map(percent, [0, 0.0001, 0.9999, 1])) == ["0.0%", "0.1%", "99.9%", "100.0%"]
