import json
import shutil

import cv2
import numpy as np
import pytest

from buildrec_ros.cli import info
from buildrec_ros.cli.main import main
from buildrec_ros.database.facts import Photo, Source
from buildrec_ros.mapping.editing import build_database


def build(path, images, **options):
    """`images` are pairs of a landmark and its pixels."""
    photos = [Photo(f"{i}.png", image.copy, name) for i, (name, image) in enumerate(images)]
    build_database(Source(photos), path, **options)
    return path


def info_of(capsys, *arguments):
    assert main(["info", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture(scope="module")
def flawed(street):
    buildings = [street.known[0], street.known[2], street.known[4], *street.unknown[::2]]
    first, second, third, fourth, fifth = (street.render(street.view_of(b, 10)) for b in buildings)
    return [
        ("night", first // 6),
        ("shaken", cv2.blur(second, (21, 1))),
        ("wall", cv2.rectangle(np.full_like(first, 200), (99, 99), (300, 300), (0, 0, 0), -1)),
        ("day and night", third),
        ("day and night", third // 6),
        ("gym", fourth),
        ("gym again", street.render(street.view_of(buildings[3], 12, 15))),
        ("sound", fifth),
    ]


@pytest.mark.parametrize("method", ["hierarchical", "mean-color"])
def test_each_kind_of_weak_landmark_is_found_whatever_the_method(flawed, method, tmp_path, capsys):
    found = info_of(capsys, build(tmp_path / "x.db", flawed, method=method))["weaknesses"]
    assert [(each["landmark"], each["kind"], each["rival"]) for each in found] == [
        ("night", "dark", None),
        ("shaken", "blurred", None),
        ("wall", "few_features", None),
        ("gym", "confusable", "gym again"),
    ]


def test_twins_are_confusable_but_neighbours_in_one_picture_are_not(street_database, capsys):
    facts = info_of(capsys, street_database, "--verify")
    assert [(w["landmark"], w["rival"]) for w in facts["weaknesses"]] == [("library", "hotel")]
    assert (facts["views"], facts["posed_views"], facts["map_frame"]["frame_id"]) == (15, 15, "map")
    assert [each["views"] for each in facts["landmarks"]] == [3] * 5


def test_a_large_database_is_sampled_and_says_so(street_database, monkeypatch, capsys):
    monkeypatch.setattr(info, "MAX_VIEWS", 6)
    assert main(["info", str(street_database)]) == 0
    assert "Only 2 of 5 were examined" in capsys.readouterr().out
    assert info_of(capsys, street_database, "--all")["examined_landmarks"] == 5


def test_one_blank_view_is_weak_and_its_name_cannot_steer_the_terminal(tmp_path, capsys):
    path = build(tmp_path / "x.db", [("a\x1b[2Jb", np.full((16, 900), 128, np.uint8))])
    assert main(["info", str(path)]) == 0
    printed = capsys.readouterr().out
    assert "few features" in printed
    assert "\x1b" not in printed


def test_verify_names_a_damaged_file(street_database, tmp_path, capsys):
    data = bytearray(street_database.read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "x.db").write_bytes(data)
    assert main(["info", str(tmp_path / "x.db"), "--verify"]) == 2
    assert "x.db is damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words",
    ["info {0} --report {0}", "map photos -o b.db --report {0}", "export b.db --geojson {0}"],
)
def test_a_report_or_export_never_replaces_a_database(street_database, tmp_path, capsys, words):
    path = shutil.copy(street_database, tmp_path / "a.db")
    assert main(words.format(path).split()) == 2
    assert "the file must end in" in capsys.readouterr().err
    assert path.read_bytes() == street_database.read_bytes()
