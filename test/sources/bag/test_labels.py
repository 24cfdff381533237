from dataclasses import replace

import pytest
from bag_support import CAMERA, START, S, photos, planar, write_labels

from buildrec_ros.database.facts import Landmark
from buildrec_ros.errors import InputError
from buildrec_ros.outputs.drive_writer import LOOKING_AHEAD
from buildrec_ros.sources.bag.labels import read_labels


@pytest.fixture
def read(tmp_path):
    def read(text, first_ns=START, posed=True):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        return read_labels(tmp_path / "labels.csv", first_ns, 100 * S, posed)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "landmark,start,end\n007,0,10\nmill,10,62.5\n?,70,80\n",
        "landmark,start,end\nmill,1700000010,1700000062.5\n007,1700000000,1700000010\n"
        "?,1700000070,1700000080",
        "\ufeffMy drive\n\nLandmark;Start;End\n007;0:00;0:10\n\nmill;00:00:10;1:02,5\n?;70;80\r\n",
    ],
)
def test_time_ranges_may_be_offsets_stamps_or_a_spreadsheets(read, text):
    labels = read(text)
    found = [labels.at(START + round(t * S), None, None) for t in (0, 9.9, 10, 62.5, 63, 75)]
    assert found == ["007", "007", "mill", "mill", "", None]


def test_times_that_could_be_either_kind_need_the_columns_to_say_which(read):
    with pytest.raises(InputError, match="start_stamp and end_stamp"):
        read("landmark,start,end\nmill,20,30\n", 15 * S)
    for kind, inside_s in (("stamp", 25), ("offset", 40)):
        labels = read(f"landmark,start_{kind},end_{kind}\nmill,20,30\n", 15 * S)
        assert labels.at(inside_s * S, None, None) == "mill"


def test_a_position_names_the_frames_that_face_it_within_its_radius(read):
    labels = read("landmark,name,x,y,radius\nmill,Old mill,20,0,\nbarn,,30,1,\nhut,,0,9,10\n")
    assert labels.landmarks["mill"] == Landmark("mill", "Old mill", (20, 0, 0))
    poses = [planar(0), planar(22), planar(0, 0, 1.5), planar(0, -2, 1.5), planar(0, 0, 3)]
    found = [labels.at(0, pose @ LOOKING_AHEAD, CAMERA) for pose in poses]
    assert found == ["mill", "barn", "hut", "", ""]
    assert labels.at(0, None, CAMERA) is None


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("landmark,start,end\na,5,1\n", "line 2: the range ends before"),
        ("landmark,start,end\na,0,9\nb,5,20\n", "line 3: the range overlaps that of line 2"),
        ("landmark,start,end\na,0,soon\n", "line 2: end is 'soon'"),
        ("landmark,start\na,0\n", "no column 'end'"),
        ("landmark,start,end\na,500,600\n", "no range .* lies in the bag"),
        ("landmark,from,to\na,0,1\n", "start and end, or x and y"),
        ("landmark,x,y\na,0,1\n", "the bag has no poses"),
    ],
)
def test_a_table_that_cannot_be_used_names_the_cause(read, text, reason):
    with pytest.raises(InputError, match=reason):
        read(text, posed=False)


def test_written_labels_read_back(tmp_path):
    names = ["a", "a", "", 'b,"', None, "a"]
    frames = [replace(photo, landmark=name) for photo, name in zip(photos(6), names, strict=True)]
    write_labels(tmp_path / "labels.csv", frames)
    labels = read_labels(tmp_path / "labels.csv", START, 5 * S, False)
    assert [labels.of(frame) for frame in frames] == names


def test_a_name_comes_on_one_line_with_plain_spaces(read):
    labels = read('landmark,name,x,y\nmill,"Old\u00a0water\nmill",20,0\n')
    assert labels.landmarks["mill"].name == "Old water mill"
