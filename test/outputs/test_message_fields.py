import re
from pathlib import Path

import buildrec_ros
from buildrec_ros.database.facts import Landmark
from buildrec_ros.localization.result import Candidate, Recognition, Status
from buildrec_ros.outputs.message_fields import message_fields
from buildrec_ros.tracking.frame import Frame, Step

CHURCH = Candidate(Landmark("church", "St Mary", (1, 2, 3)), 0.99, 0, "church/a.jpg", True)


def fields_of(result):
    return message_fields(Step(Frame(None, 0), result), "map")


def test_the_fields_are_those_of_the_message_definition():
    path = Path(buildrec_ros.__file__).parent / "data" / "msg" / "RecognizedBuilding.msg"
    names = set(re.findall(r"^[^#\s]+ ([a-z_]+)\b", path.read_text(), re.MULTILINE))
    assert set(fields_of(Recognition(Status.UNKNOWN))) == names - {"header"}


def test_only_a_recognized_landmark_is_named():
    named, unsure = (
        fields_of(Recognition(status, (CHURCH,)))
        for status in (Status.RECOGNIZED, Status.AMBIGUOUS)
    )
    assert (named["landmark_name"], named["location"]) == ("St Mary", {"x": 1, "y": 2, "z": 3})
    assert (unsure["landmark_id"], unsure["has_location"]) == ("", False)
    assert unsure["candidates"][0]["landmark_id"] == "church"
