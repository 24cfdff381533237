import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from buildrec_ros.cli.main import main


@pytest.fixture(scope="module")
def photos(street, tmp_path_factory):
    """Five rendered buildings in building/ and five clouds of colour in other/."""
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number, building in enumerate(street.known):
        cloud = cv2.resize(random.integers(0, 256, (6, 8, 3), np.uint8), (320, 240))
        view = street.render(street.view_of(building, 14, 15))
        for name, image in (("building", view), ("other", cloud)):
            (folder / name).mkdir(exist_ok=True)
            cv2.imwrite(str(folder / name / f"{number}.jpg"), image)
    return folder


def classify(capsys, *arguments):
    status = main(["classify", "--json", *map(str, arguments)])
    printed = capsys.readouterr()
    return status, [json.loads(line) for line in printed.out.splitlines()], printed.err


def test_a_line_of_json_is_printed_for_each_image_in_order(photos, capsys):
    status, lines, _ = classify(capsys, photos)
    assert status == 0
    assert [line["image"] for line in lines] == sorted(map(str, photos.rglob("*.jpg")))
    assert [line["building_probability"] > 0.5 for line in lines] == [True] * 5 + [False] * 5


def test_an_unreadable_image_is_named_and_the_rest_are_classified(photos, tmp_path, capsys):
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8")
    status, (bad, good), _ = classify(capsys, tmp_path / "cut.jpg", photos / "building" / "0.jpg")
    assert (status, bad["building_probability"]) == (1, None)
    assert "cut.jpg" in bad["reason"]
    assert good["building_probability"] > 0.5


def test_classifying_does_not_import_scikit_learn(photos):
    script = "import sys; from buildrec_ros.cli.main import main; main(sys.argv[1:]); "
    script += "print('sklearn' in sys.modules)"
    command = [sys.executable, "-c", script, "classify", str(photos / "other" / "0.jpg")]
    answer, imported = subprocess.check_output(command, text=True).splitlines()
    assert "0.jpg: no building" in answer
    assert imported == "False"


def test_a_model_follows_the_folders_that_it_is_trained_on(photos, tmp_path, capsys):
    shutil.copytree(photos / "building", tmp_path / "other")
    shutil.copytree(photos / "other", tmp_path / "Building")
    (tmp_path / "other" / "empty.jpg").touch()
    model = tmp_path / "swapped.npz"
    status, [summary], error = classify(capsys, tmp_path, "--train", model, "--classifier", "tree")
    assert (status, summary["photographs"]) == (1, 10)
    assert summary["accuracy"] >= 0.9
    assert "empty.jpg" in error
    lines = classify(capsys, photos, "--model", model)[1]
    assert [line["building_probability"] > 0.5 for line in lines] == [False] * 5 + [True] * 5


@pytest.mark.parametrize(
    ("part", "model", "cause"),
    [
        ("building", "model.npz", "neither building/ nor other/"),
        (".", "holiday.jpg", "needs a .npz name"),
        (".", "missing/model.npz", "a folder that exists"),
    ],
)
def test_training_names_what_is_wrong_and_writes_nothing(
    photos, tmp_path, capsys, part, model, cause
):
    status, _, error = classify(capsys, photos / part, "--train", tmp_path / model)
    assert status == 2
    assert cause in error
    assert not list(tmp_path.iterdir())


def test_training_needs_both_classes(photos, tmp_path, capsys):
    shutil.copytree(photos / "other", tmp_path / "other")
    status, _, error = classify(capsys, tmp_path, "--train", tmp_path / "model.npz")
    assert status == 2
    assert "building/ has 0 and other/ has 5" in error
