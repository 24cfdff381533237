"""The fast path, on rendered frames."""

from dataclasses import replace

import numpy as np
import pytest

from buildrec_ros import BasePose, Frame, Recognizer, Session, State, Transform
from buildrec_ros.simulation import BASE_FROM_CAMERA, CAMERA, drive


class Counting(Recognizer):
    searches = 0

    def recognize(self, *arguments):
        self.searches += 1
        return super().recognize(*arguments)


@pytest.fixture
def session(street_database):
    return Session(Counting(street_database), fast_path=True)


@pytest.fixture
def go(street):
    clock = iter(range(0, 10**12, 2 * 10**8))

    def run(session, bases, odometry=None, mounting=BASE_FROM_CAMERA, **fields):
        """The steps at these poses. By default, odometry starts 1 m from its zero."""
        start = Transform(np.eye(3), np.ones(3)) @ bases[0].inverse()
        steps = []
        for base in bases:
            stamp_ns = next(clock)
            image = street.render(base @ mounting, seed=stamp_ns)
            frame = Frame(image.copy, stamp_ns, CAMERA, mounting, odometry or start @ base)
            steps.append(session.step(replace(frame, **fields)))
        return steps

    return run


def before(street, building, frames=3):
    return [shot.map_from_base for shot in drive(street, building.centre[0] - 4, frames, 0.3)]


def off_m(step, base):
    return step.track.pose.map_from_base.distance_to(base)[0]


def test_a_tracked_robot_is_not_searched_for_and_names_its_landmark(session, street, go):
    bases = before(street, street.known[0], 6)
    steps = go(session, bases)
    assert session.localizer.searches <= 2
    assert {(s.track.state, s.recognition.landmark.id) for s in steps} == {
        (State.TRACKING, "bakery")
    }
    assert max(map(off_m, steps, bases)) < 0.05


def test_without_the_fast_path_each_frame_is_judged_alone(session, street, go):
    alone = Session(session.localizer)
    steps = go(alone, before(street, street.known[0]))
    answers = [
        {**s.recognition.to_json(), "time_ms": 0} for s in (steps[-1], alone.judge(steps[-1].frame))
    ]
    assert answers[0] == answers[1] and steps[-1].track.state is State.TRACKING


def test_a_kidnapping_to_the_twin_is_noticed(session, street, go):
    here, there = street.twins
    bases, still = before(street, here, 1) * 3, Transform.identity()
    moved = Transform(np.eye(3), there.centre - here.centre + (0.5, 0, 0)) @ bases[0]
    assert go(session, bases, still)[-1].track.state is State.TRACKING
    steps = go(session, [moved] * 3, still)
    assert all(off_m(s, moved) < 0.1 for s in steps if s.track.state is State.TRACKING)
    assert steps[-1].track.state is State.TRACKING


def test_a_parked_robot_carried_off_the_map_is_soon_lost(session, street, go):
    still = Transform.identity()
    go(session, before(street, street.known[0], 1) * 2, still)
    states = [s.track.state for s in go(session, before(street, street.unknown[1], 1) * 7, still)]
    assert State.TRACKING not in states and states[-1] is State.LOST


def test_two_frames_lose_a_driving_robot_when_those_between_were_dropped(session, street, go):
    go(session, before(street, street.known[0], 2))
    for second, base in enumerate(before(street, street.unknown[1], 2), 1):
        wheels = Transform(np.eye(3), np.array([1.5 + 0.2 * second, 1, 1]))
        (step,) = go(session, [base], wheels, stamp_ns=second * 10**9)
    assert step.track.state is State.LOST


@pytest.mark.parametrize("step_m", [0, 0.3])
def test_the_base_ignores_a_head_that_pans(session, street, go, step_m):
    start = before(street, street.known[0], 1)[0]
    for number, pan in enumerate((0, 0.15, 0.3, -0.1)):
        moved = Transform(np.eye(3), np.array([number * step_m, 0, 0]))
        head = Transform.from_rotation_vector((0, 0, pan)) @ BASE_FROM_CAMERA
        (step,) = go(session, [start @ moved], moved, head)
        assert step.track.state is State.TRACKING and off_m(step, start @ moved) < 0.03


def test_a_camera_upside_down_takes_the_fast_path_too(session, street, go):
    bases = before(street, street.known[0], 4)
    rolled = BASE_FROM_CAMERA @ Transform.from_rotation_vector((0, 0, np.pi))
    steps = go(session, bases, mounting=rolled)
    assert session.localizer.searches <= 2 and max(map(off_m, steps, bases)) < 0.05
    assert steps[-1].base.map_from_base.distance_to(bases[-1])[1] < 0.5


def test_a_hint_at_the_wrong_twin_is_overruled(session, street, go):
    here, there = street.twins
    bases = before(street, here, 2)
    wrong = Transform(np.eye(3), (there.centre - here.centre) * (1, 1, 0)) @ bases[0]
    session.hint(BasePose(0, wrong, np.zeros((6, 6))))
    assert max(map(off_m, go(session, bases), bases)) < 0.1
