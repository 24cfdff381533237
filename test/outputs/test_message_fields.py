import re
from pathlib import Path

import numpy as np

import buildrec_ros
from buildrec_ros.database.facts import Landmark
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.result import Candidate, Location, Pose, Recognition, Status
from buildrec_ros.outputs.message_fields import message_fields

CHURCH = Candidate(Landmark("church", "St Mary", (1, 2, 3)), 0.99, 0, "church/a.jpg", True)
POSE = Pose(Transform.from_pose((4, 5, 6), (0, 0, 0, 1)), np.eye(6))


def test_the_fields_are_those_of_the_message_definition():
    path = Path(buildrec_ros.__file__).parent / "data" / "msg" / "RecognizedBuilding.msg"
    names = set(re.findall(r"^[^#\s]+ ([a-z_]+)\b", path.read_text(), re.MULTILINE))
    assert set(message_fields(Recognition(Status.UNKNOWN), "map")) == names - {"header", "belief"}


def test_only_a_recognized_landmark_is_named():
    named, unsure = (
        message_fields(Recognition(status, (CHURCH,)), "map")
        for status in (Status.RECOGNIZED, Status.AMBIGUOUS)
    )
    assert (named["landmark_name"], named["location"]) == ("St Mary", {"x": 1, "y": 2, "z": 3})
    assert (unsure["landmark_id"], unsure["has_location"]) == ("", False)
    assert unsure["candidates"][0]["landmark_id"] == "church"


def test_the_pose_reason_names_the_first_step_that_failed():
    base = Location(reason="no mounting")
    unposed = Recognition(Status.RECOGNIZED, (CHURCH,), pose_reason="not calibrated")
    posed = Recognition(Status.RECOGNIZED, (CHURCH,), pose=POSE, pose_reason="")
    assert message_fields(unposed, "map", base)["pose_reason"] == "not calibrated"
    assert message_fields(posed, "map", base)["pose_reason"] == "no mounting"
    assert message_fields(posed, "map", Location(POSE))["pose_reason"] == ""
