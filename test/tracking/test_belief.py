import numpy as np
import pytest
from tracking_support import Robot

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Landmark, Photo, Source
from buildrec_ros.localization.result import Candidate, Recognition, Status
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.simulation import Light, drive
from buildrec_ros.tracking.belief import Belief


@pytest.fixture(scope="module")
def database(views, tmp_path_factory):
    """One with no positions."""
    path = tmp_path_factory.mktemp("belief") / "a.db"
    build_database(Source([Photo("a.png", views[0].copy, "a")]), path)
    return Database(path)


@pytest.fixture
def robot(database):
    return Robot(database, period_s=1.0)


@pytest.fixture(scope="module")
def views(street):
    return [shot.photo.load() for shot in drive(street, frames=12, step_m=2)]


def answer(verified=True, **posteriors):
    candidates = tuple(
        Candidate(Landmark(key), p, 0, "", verified) for key, p in posteriors.items()
    )
    return Recognition(Status.UNKNOWN, candidates, 1 - sum(posteriors.values()))


def feed(robot, images, result):
    return [robot.see(result, image=image).belief for image in images]


def test_the_first_frame_is_believed_as_it_is(robot, views):
    (belief,) = feed(robot, views[:1], answer(a=0.95, b=0.01))
    assert belief == Belief("a", pytest.approx(0.95), pytest.approx(0.04))


def test_different_views_add_up(robot, views):
    beliefs = feed(robot, views[:3], answer(a=0.85))
    assert [belief.landmark_id for belief in beliefs] == ["", "a", "a"]


def test_one_view_60_times_with_noise_and_changing_light_does_not_add_up(robot, street):
    clean, rng = street.render(street.view_of(street.known[0])), np.random.default_rng(0)
    images = (Light.random(rng).expose(clean, seed) for seed in range(60))
    assert [b.probability for b in feed(robot, images, answer(a=0.8))] == pytest.approx([0.8] * 60)


def test_shaking_and_passing_traffic_do_not_make_a_view_new(robot, views):
    rng, images = np.random.default_rng(0), []
    for _ in range(30):
        images.append(np.roll(views[0], rng.integers(-3, 4, 2), (0, 1)))
        left = rng.integers(400)
        images[-1][240:, left : left + 240] = views[5][240:, :240]
    assert max(b.probability for b in feed(robot, images, answer(a=0.8))) == pytest.approx(0.8)


def test_swinging_between_two_views_counts_each_once(robot, views):
    beliefs = feed(robot, views[:2] * 20, answer(a=0.3))
    assert beliefs[-1].probability == pytest.approx(beliefs[1].probability)


@pytest.mark.parametrize(
    "result", [answer(a=0.55), answer(a=0.85, verified=False), answer(a=0.6, b=0.4)]
)
def test_a_lasting_faint_likeness_or_slight_lead_never_becomes_a_belief(robot, views, result):
    assert not any(belief.landmark_id for belief in feed(robot, views * 3, result))


@pytest.mark.parametrize(
    ("after", "expected"), [(answer(b=0.99, a=0.001), "b"), (answer(a=0.02), ""), (answer(), "")]
)
def test_the_first_frame_after_a_kidnapping_ends_the_old_belief(robot, views, after, expected):
    feed(robot, views[:8], answer(a=0.999))
    assert feed(robot, views[8:9], after)[0].landmark_id == expected


def test_memory_doubts_the_frames_best_but_does_not_replace_it(robot, views):
    feed(robot, views[:8], answer(a=0.999))
    assert feed(robot, views[8:9], answer(b=0.6, a=0.4))[0].probability < 0.5


@pytest.mark.parametrize("start", [0, 1000], ids=["clock jumps back", "long silence"])
def test_the_memory_is_cleared(robot, views, start):
    feed(robot, views[:4], answer(a=0.99))
    robot.time_s = start
    assert feed(robot, views[4:5], answer(a=0.8))[0].probability == pytest.approx(0.8)


def test_a_bad_frame_names_nothing_and_the_memory_outlasts_it(robot, views):
    feed(robot, views[:4], answer(a=0.99))
    assert robot.see(load=lambda: np.zeros((0, 0), np.uint8)).belief == Belief()
    assert feed(robot, views[5:6], answer(a=0.8))[0].landmark_id == "a"


def test_reset_forgets(robot, views):
    feed(robot, views[:4], answer(a=0.99))
    robot.session.forget()
    assert feed(robot, views[4:5], answer(a=0.8))[0].probability == pytest.approx(0.8)
