from dataclasses import replace

import numpy as np
import pytest
from tracking_support import Robot, placed

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Landmark, Photo
from buildrec_ros.errors import InputError
from buildrec_ros.evaluation.metrics import measure
from buildrec_ros.evaluation.recovery import RecoveryJudge
from buildrec_ros.evaluation.trials import Judge, Outcome, Tolerance, pose_error
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.result import Candidate, Pose, Recognition, Status


@pytest.fixture(scope="module")
def judge(street_database):
    return Judge(Database(street_database), Tolerance())


@pytest.fixture(scope="module")
def at_bakery(street):
    return street.view_of(street.known[0], 12)


def answer(landmark, pose=None, posterior=0.99):
    return Recognition(
        Status.RECOGNIZED if posterior >= 0.9 else Status.UNKNOWN,
        (Candidate(Landmark(landmark), posterior, 0, "view", verified=True),),
        1 - posterior,
        pose=Pose(pose, 1e-4 * np.eye(6)) if pose else None,
    )


def moved(pose, x_m):
    return Transform(pose.rotation, np.add(pose.translation, (x_m, 0, 0)))


@pytest.mark.parametrize(
    ("label", "named", "posterior", "outcome"),
    [
        ("bakery", "bakery", 0.99, Outcome.RIGHT),
        ("bakery", "bakery", 0.5, Outcome.MISSED),
        ("bakery", "hotel", 0.5, Outcome.MISRANKED),
        ("bakery", "hotel", 0.99, Outcome.WRONG_LANDMARK),
        ("", "hotel", 0.99, Outcome.WRONG_LANDMARK),
        ("not in the database", "hotel", 0.5, Outcome.REJECTED),
        (None, "hotel", 0.99, Outcome.UNJUDGED),
    ],
)
def test_a_label_decides_the_outcome(judge, label, named, posterior, outcome):
    assert judge(Photo("q", None, label), answer(named, None, posterior)).outcome is outcome


def test_the_right_building_one_bay_off_is_a_wrong_pose(judge, at_bakery):
    photo = Photo("q", None, "bakery", map_from_camera=at_bakery)
    trial = judge(photo, answer("bakery", moved(at_bakery, 3)))
    assert trial.outcome is Outcome.WRONG_POSE
    assert trial.pose_error.position_m == pytest.approx(3)


def test_a_true_pose_stands_in_for_a_missing_label(judge, at_bakery):
    photo = Photo("q", None, map_from_camera=at_bakery)
    assert judge(photo, answer("bakery")).outcome is Outcome.RIGHT
    assert judge(photo, answer("museum")).outcome is Outcome.WRONG_LANDMARK
    far_away = Photo("q", None, map_from_camera=moved(at_bakery, -100))
    assert judge(far_away, answer("bakery", None, 0.1)).outcome is Outcome.REJECTED


@pytest.mark.parametrize("away_m", [0, -40])
def test_the_name_and_the_pose_are_judged_apart(judge, at_bakery, away_m):
    truth = moved(at_bakery, away_m)
    trial = judge(Photo("q", None, map_from_camera=truth), answer("bakery", moved(truth, 1.1)))
    metrics = measure([trial], 0.9)
    assert (trial.outcome, trial.answer_right) == (Outcome.WRONG_POSE, True)
    assert (metrics.wrong_acceptances, metrics.recall, metrics.pose.wrong) == (0, 1, 1)


def test_a_landmark_seen_from_further_along_the_way_is_not_wrong(judge, at_bakery):
    behind = at_bakery @ Transform(np.eye(3), np.array([0, 0, -50.0]))
    first = judge(Photo("q", None, map_from_camera=behind), answer("bakery"))
    beside = judge(Photo("q", None, map_from_camera=moved(at_bakery, -50)), answer("bakery"))
    assert (first.outcome, beside.outcome) == (Outcome.NEARBY, Outcome.WRONG_LANDMARK)


def test_a_pose_at_a_far_twin_is_a_wrong_name_too(judge, at_bakery):
    photo = Photo("q", None, map_from_camera=moved(at_bakery, -100))
    assert judge(photo, answer("bakery", at_bakery)).outcome is Outcome.WRONG_LANDMARK


def test_an_honest_covariance_covers_95_percent_of_truths():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(6, 6))
    pose = Pose(Transform(np.eye(3), np.zeros(3)), root @ root.T)
    truths = [Transform(np.eye(3), (root @ noise)[:3]) for noise in rng.normal(size=(1500, 6))]
    covered = [pose_error(pose, truth, Tolerance()).covered for truth in truths]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("values", [(0, 5), (np.nan, 5), (1, 200)])
def test_a_meaningless_tolerance_is_refused(values):
    with pytest.raises(InputError, match="tolerance"):
        Tolerance(*values)


@pytest.fixture
def follow(judge, street_database):
    def run(frames, period_s=0.2):
        """`frames` are true poses with their answers, all of the bakery."""
        robot = Robot(Database(street_database), period_s)
        judge_recovery, trials = RecoveryJudge(), []
        for truth, result in frames:
            step = robot.see(result)
            photo = Photo("q", None, "bakery", None, truth, step.frame.stamp_ns)
            trials.append(judge_recovery(step, judge(photo, result)))
        return measure(trials, 0.9).recovery

    return run


def test_the_belief_recovers_where_single_frames_fall_short(follow):
    faint = replace(answer("bakery", None, 0.88), places=placed((0, 2)).places)
    recovery = follow([(None, faint)] * 3, period_s=1.0)
    assert (recovery["frame"].recovered, recovery["belief"].frames.max) == (0, 2)


def test_a_seed_needs_two_poses_that_agree_after_each_kidnapping(follow, at_bakery):
    poses = [at_bakery] * 2 + [moved(at_bakery, 8)] * 2
    seed = follow([(pose, answer("bakery", pose)) for pose in poses])["seed"]
    assert (seed.encounters, seed.recovered, seed.frames.median, seed.wrong) == (2, 2, 2, 0)


def test_wrong_poses_that_agree_are_a_wrong_seed(follow, at_bakery):
    seed = follow([(at_bakery, answer("bakery", moved(at_bakery, 3)))] * 2)["seed"]
    assert (seed.recovered, seed.wrong) == (0, 1)
