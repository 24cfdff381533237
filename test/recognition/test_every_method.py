import importlib.util
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from buildrec_ros import BuildrecError, Photo, Recognizer, Source, Status, build_database
from buildrec_ros.cli.main import main
from buildrec_ros.recognition.methods import METHODS, create_method

COMPARED = [
    "vocabulary-tree",
    "vocabulary-tree regions=mser depth=0 leaf_size=5 branching=4 entropy=false",
    "vocabulary-tree regions=both",
    "extra-trees trees=50",
    "extra-trees subwindows=50",
    "knn neighbours=3",
    "mean-color",
    "histogram",
]
NOISE = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
BLANK = np.zeros((120, 160), np.uint8)


@pytest.fixture(scope="module")
def views(street):
    """One view each of two landmarks and of an unknown building."""
    buildings = *street.known[:2], street.unknown[-1]
    return {each.id: street.render(street.view_of(each, 12, 0)) for each in buildings}


@pytest.fixture(scope="module")
def folder(views, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_landmarks")
    for name in "bakery", "library":
        (folder / name).mkdir()
        cv2.imwrite(str(folder / name / "front.png"), views[name])
    return folder


def recognizer_of(images, variant, tmp_path):
    method, *options = variant.split()
    photos = [Photo(name, image.copy, name) for name, image in images.items()]
    build_database(Source(photos), tmp_path / "a.db", method, dict(o.split("=") for o in options))
    return Recognizer(tmp_path / "a.db")


@pytest.mark.parametrize("method", METHODS)
def test_a_method_builds_and_answers_alike_on_the_command_line_and_in_the_node(
    method, folder, views, tmp_path, capsys
):
    if method == "learned" and not importlib.util.find_spec("openvino"):
        pytest.skip("the learned extra is not installed")
    database = tmp_path / "a.db"
    assert main(["build", str(folder), "-o", str(database), "--method", method]) == 0
    capsys.readouterr()
    assert main(["recognize", str(database), str(folder / "library/front.png"), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    posteriors = [candidate["posterior"] for candidate in answer["candidates"]]
    assert answer["candidates"][0]["landmark"] == "library"
    assert posteriors == sorted(posteriors, reverse=True)
    assert sum(posteriors) + answer["unknown_probability"] == pytest.approx(1)

    from ros_support import running_node  # without ROS, this skips the rest

    with running_node(database) as robot:
        message = robot.show(views["library"])
    assert message.candidates[0].landmark_id == "library"
    assert message.posterior == pytest.approx(answer["posterior"], abs=1e-4)


@pytest.mark.parametrize("variant", COMPARED)
def test_a_database_of_one_view_accepts_no_other_image(variant, views, tmp_path):
    recognizer = recognizer_of({"bakery": views["bakery"]}, variant, tmp_path)
    assert recognizer.recognize(views["bakery"]).candidates[0].landmark.id == "bakery"
    slivers = np.tile(NOISE[:16], (1, 20, 1)), np.tile(NOISE[:, :16, 0], (20, 1)), NOISE[:16, :16]
    for image in views["library"], views[""], NOISE, BLANK, *slivers:
        assert recognizer.recognize(image).status is Status.UNKNOWN


@pytest.mark.parametrize("variant", COMPARED)
def test_equal_blank_views_name_no_landmark(variant, tmp_path):
    recognizer = recognizer_of({"a": BLANK, "b": BLANK}, variant, tmp_path)
    for image in BLANK, NOISE:
        assert recognizer.recognize(image).status is Status.UNKNOWN


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("vocabulary-tree", {"regions": "gloh"}, "one of sift, mser, hessian-affine, both"),
        ("vocabulary-tree", {"branching": "1"}, "branching must be from 2"),
        ("vocabulary-tree", {"depth": "deep"}, "depth takes a value like 6"),
        ("vocabulary-tree", {"entropy": "maybe"}, "entropy takes a value like"),
        ("extra-trees", {"trees": "-1"}, "trees must be from 0"),
        ("knn", {"neighbours": "0"}, "neighbours must be from 1"),
        ("histogram", {"bins": "8"}, "has no option 'bins'"),
        ("forest", {}, "there is no method 'forest'"),
    ],
)
def test_a_wrong_option_is_named(method, options, cause):
    with pytest.raises(BuildrecError, match=cause):
        create_method(method, options)


def modules_after(*commands):
    """What a fresh interpreter has imported once it has run these commands."""
    script = f"""
import sys
from buildrec_ros.cli.main import main
assert not any(main(command) for command in {[list(map(str, each)) for each in commands]})
print(*sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(run.stdout.splitlines()[-1].split())


def test_the_default_method_imports_no_other_method_nor_their_libraries(folder, tmp_path):
    database = tmp_path / "a.db"
    modules = modules_after(["build", folder, "-o", database], ["recognize", database, folder])
    assert not [name for name in modules if ".papers" in name or name.endswith(".learned")]
    assert not modules & {"sklearn", "pycolmap", "openvino"}


def test_randomized_trees_answer_without_scikit_learn(folder, views, tmp_path):
    recognizer_of({"bakery": views["bakery"]}, "extra-trees trees=2", tmp_path)
    assert "sklearn" not in modules_after(["recognize", tmp_path / "a.db", folder])
