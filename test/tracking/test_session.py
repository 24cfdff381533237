import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.upright import Turn
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.simulation import BASE_FROM_CAMERA, CAMERA, Light
from buildrec_ros.tracking.frame import Frame
from buildrec_ros.tracking.session import Session, SessionSettings
from buildrec_ros.tracking.timeline import Order


@pytest.fixture(scope="module")
def recognizer(street_database):
    return Recognizer(street_database)


@pytest.fixture(scope="module")
def parked(street):
    """Makes the frames of a live camera that stands before a landmark."""
    clean = street.render(street.view_of(street.known[0], 12))

    def frame(time_s):
        image = Light().expose(clean, round(100 * time_s))
        return Frame(image.copy, round(time_s * 1e9), CAMERA, BASE_FROM_CAMERA)

    return frame


def test_a_seed_needs_two_frames_taken_since_it_was_asked_for(recognizer, parked):
    session = Session(recognizer)
    steps = [session.step(parked(time_s)) for time_s in (10.0, 10.2, 10.4)]
    assert [step.may_seed(0) for step in steps] == [False, True, True]
    assert [step.may_seed(10_100_000_000) for step in steps] == [False, False, True]


def test_a_late_frame_changes_nothing_and_a_jump_back_forgets(recognizer, parked):
    session = Session(recognizer)
    _, late, after, looped = (session.step(parked(time_s)) for time_s in (10, 9.9, 10.2, 5))
    assert (late.order, late.agrees_since_ns) == (Order.LATE, None)
    assert after.agrees_since_ns == 10**10
    assert (looped.order, looped.agrees_since_ns) == (Order.JUMPED_BACK, None)


def test_a_database_is_freed_with_its_session(street_database, parked):
    """A running node seldom collects cycles, so each database that it had loaded would stay."""
    session = Session(Recognizer(street_database), fast_path=True)
    database = weakref.ref(session.localizer.database)
    gc.disable()
    try:
        assert all(session.step(parked(time_s)).base for time_s in (1, 2))
        del session
        assert database() is None
    finally:
        gc.enable()


def test_the_reason_for_no_base_names_the_first_thing_missing(recognizer, parked):
    judge, whole = Session(recognizer).judge, parked(1)
    unmounted = replace(whole, base_from_camera=None, mounting_reason="no TF")
    uncalibrated = replace(unmounted, camera=None, camera_reason="no camera_info")
    reasons = [judge(frame).base_reason for frame in (uncalibrated, unmounted, whole)]
    assert reasons == ["no camera_info", "no TF", ""]


def test_a_frozen_camera_neither_seeds_nor_measures(recognizer, parked):
    session, frame = Session(recognizer), parked(10)
    session.step(frame)
    session.forget()
    for tenths in (101, 102, 103):
        step = session.step(replace(frame, stamp_ns=tenths * 10**8))
        assert step.frozen and step.base and not (step.measurement or step.may_seed(0))


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_camera_on_its_side_or_upside_down_gives_the_same_base(recognizer, parked, degrees):
    level, askew = parked(1), Turn(360 - degrees)
    roll = Transform.from_rotation_vector((0, 0, np.radians(degrees)))
    frame = Frame(askew.image(level.load()).copy, 0, askew.camera(CAMERA), BASE_FROM_CAMERA @ roll)
    expected, found = (Session(recognizer).step(each) for each in (level, frame))
    assert max(found.base.map_from_base.distance_to(expected.base.map_from_base)) < 1e-4

    told = Session(recognizer, SessionSettings(rotate_deg=degrees))
    pose = told.step(replace(frame, base_from_camera=None)).recognition.pose
    assert (
        max(pose.map_from_camera.distance_to(expected.recognition.pose.map_from_camera @ roll))
        < 1e-4
    )
