"""Files that earlier releases wrote must open for ever. See make_format_sample.py."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from buildrec_ros.database.container import FORMAT_VERSION
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Landmark, MapFrame
from buildrec_ros.mapping.editing import remove_landmarks
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.simulation import CAMERA
from buildrec_ros.sources.photos import read_photo


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def sample(request):
    return Path(__file__).with_name(f"format_{request.param}.db")


def test_the_sample_opens_whole(sample):
    database = Database(sample)
    database.container.verify()
    assert list(database.landmarks) == [
        Landmark("bakery", "Bäckerei", (1, 2, 3)),
        Landmark("library"),
    ]
    assert database.map_frame == MapFrame("site", alignment_error_m=0.02, origin=(47, 8, 400))
    assert [view.name for view in database.views] == [
        "bakery/1.png",
        "bakery/2.png",
        "library/0.png",
    ]
    assert [bool(view.camera and view.map_from_camera) for view in database.views] == [
        True,
        True,
        False,
    ]
    assert [image.shape for image in database.images] == 3 * [(300, 400, 3)]


def test_the_sample_tells_where_its_posed_views_were_taken(sample):
    database = Database(sample)
    pose = database.views[0].map_from_camera
    yaw = np.arctan2(pose.rotation[1, 2], pose.rotation[0, 2])
    assert database.viewpoints[0] == pytest.approx([*pose.translation, yaw, 0.02])
    assert np.isnan(database.viewpoints[2]).all() and not database.in_stretch.any()


def test_the_sample_answers_with_a_pose(sample):
    result = Recognizer(sample).recognize(read_photo(sample.with_suffix(".jpg")), CAMERA)
    assert result.landmark.name == "Bäckerei"
    assert result.pose.map_from_camera.translation == pytest.approx([9.88, -10.84, 1.6], abs=0.25)


def test_the_sample_can_be_changed(sample, tmp_path):
    assert remove_landmarks(shutil.copy(sample, tmp_path), ["bakery"]).views == 1
