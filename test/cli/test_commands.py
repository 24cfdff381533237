import json
import shutil

import cv2
import numpy as np
import pytest
from bag_support import Recording
from photo_support import picture, save, save_landmarks

from buildrec_ros.cli.main import main
from buildrec_ros.database.database import Database
from buildrec_ros.sources.opening import open_queries


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return main(list(map(str, words))), *capsys.readouterr()

    return run


def test_a_database_is_built_extended_and_reduced(run, tmp_path):
    save_landmarks(tmp_path / "first", ["007", "Café"])
    save_landmarks(tmp_path / "more", ["shed"])
    assert run("build", "first", "-o", "a.db") == (0, "a.db: 2 landmarks, 2 views\n", "")
    assert run("add", "a.db", "more")[1] == "a.db: 3 landmarks, 3 views; 1 view added\n"
    assert run("add", "a.db", "more/shed/1.png", "--landmark", "007")[0] == 0
    assert (
        run("remove", "a.db", "Cafe\u0301")[1] == "a.db: 2 landmarks, 3 views; 1 landmark removed\n"
    )
    assert run("upgrade", "a.db")[1] == "a.db: already up to date\n"
    assert [view.landmark for view in Database("a.db").views] == ["007", "shed", "007"]


def test_one_unreadable_photograph_is_named_in_the_summary_and_exit_status(run, tmp_path):
    folder = save_landmarks(tmp_path / "photos", "abc")
    (folder / "b/IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    status, out, err = run("build", "photos", "-o", "a.db")
    assert (status, out) == (1, "a.db: 3 landmarks, 3 views; 1 unreadable photograph skipped\n")
    assert "photos/b/IMG_1.HEIC" in err


def test_a_landmark_with_no_readable_photograph_is_named(run, tmp_path, caplog):
    folder = save_landmarks(tmp_path / "photos", "abc")
    (folder / "b/1.png").rename(folder / "b/1.dng")
    (folder / "c/1.png").write_bytes(b"")
    assert run("build", "photos", "-o", "a.db")[0] == 1
    assert "photos/b is no landmark" in caplog.text and "only .dng" in caplog.text
    assert "landmark 'c' is left out" in caplog.text


def test_build_replaces_views_that_it_did_not_make_only_when_told(run, tmp_path):
    run("build", save_landmarks(tmp_path / "photos", "abc"), "-o", "a.db")
    save_landmarks(tmp_path / "slip", "a")
    status, _, err = run("build", "slip", "-o", "a.db")
    assert status == 2 and "2 of the 3 views" in err and "--overwrite" in err
    assert len(Database("a.db").views) == 3
    assert run("build", "slip", "-o", "a.db", "--overwrite")[0] == 0
    assert len(Database("a.db").views) == 1


def test_an_id_that_was_only_guessed_joins_no_landmark(run, tmp_path):
    for number, name in enumerate(["b1/front.png", "b1/front.jpg", "b2/front.png", "b3/front.png"]):
        save(tmp_path / name, picture(number))
    run("build", "b1", "-o", "a.db", "--method", "mean-color")
    for _ in range(2):
        assert run("add", "a.db", "b2/front.png")[0] == 0
    run("add", "a.db", "b3/front.png", "--landmark", "front")
    landmarks = [view.landmark for view in Database("a.db").views]
    assert landmarks == ["front", "front_2", "front_3", "front"]


def test_manifests_whose_only_folder_has_one_name_stay_apart(run, tmp_path):
    for number, site in enumerate(["x", "y"]):
        for name in "12":
            save(tmp_path / site / f"images/{name}.png", picture([number, int(name)]))
        (tmp_path / site / "list.csv").write_text("image\nimages/1.png\nimages/2.png")
    run("build", "x/list.csv", "-o", "a.db", "--method", "mean-color")
    run("add", "a.db", "y/list.csv")
    assert Database("a.db").labels.tolist() == [0, 0, 1, 1]


def test_a_bag_without_poses_is_added_once_its_landmark_is_named(run, tmp_path):
    run("build", save_landmarks(tmp_path / "photos", "a"), "-o", "a.db", "--method", "mean-color")
    bag = Recording().image(0).save(tmp_path / "bag")
    status, _, err = run("add", "a.db", bag)
    assert status == 2 and "name them with --landmarks" in err
    assert run("add", "a.db", bag, "--landmark", "shed")[0] == 0
    assert [view.landmark for view in Database("a.db").views] == ["a", "shed"]


@pytest.mark.parametrize("command", [("recognize", "a.db"), ("classify",)])
def test_a_frame_takes_one_line_whatever_its_name(run, tmp_path, command):
    folder = save_landmarks(tmp_path / "photos", ["two\nlines"])
    run("build", folder, "-o", "a.db", "--method", "mean-color")
    (line,) = run(*command, "photos")[1].splitlines()
    assert line.startswith("photos/two lines/1.png: ")


def test_set_reaches_the_method(run, tmp_path):
    save_landmarks(tmp_path / "photos", "ab")
    assert (
        run("build", "photos", "-o", "a.db", "--method", "vocabulary-tree", "--set", "depth=2")[0]
        == 0
    )
    assert Database("a.db").options["depth"] == 2
    status, _, err = run("build", "photos", "-o", "a.db", "--set", "colour_of_bikeshed=2")
    assert status == 2 and "has no option 'colour_of_bikeshed'" in err


def test_json_has_a_line_for_each_frame_in_input_order(run, street_database, street_queries):
    status, out, err = run("recognize", street_database, "absent.jpg", street_queries, "--json")
    bad, first, *_, unknown = lines = list(map(json.loads, out.splitlines()))
    assert (status, err) == (1, "buildrec: 1 of 7 frames could not be read\n")
    assert [line["image"] for line in lines] == ["absent.jpg", *(f"{i}.png" for i in range(6))]
    assert (bad["status"], bad["landmark"], bad["candidates"]) == ("bad_image", None, [])
    assert (unknown["status"], unknown["landmark"], unknown["pose"]) == ("unknown", None, None)
    assert (first["status"], first["landmark"]) == ("recognized", "bakery")
    assert first["candidates"][0]["posterior"] == first["posterior"] > 0.9
    truth = next(open_queries(street_queries).photos).map_from_camera
    assert first["pose"]["position"] == pytest.approx(truth.translation, abs=0.25)
    assert abs(np.dot(first["pose"]["orientation"], truth.quaternion)) > 0.999
    assert len(first["pose"]["covariance"]) == 36


def test_a_calibration_file_gives_a_plain_image_its_pose(
    run, street, street_database, street_queries, tmp_path
):
    camera, image = street.camera, street_queries.with_name("0.png")
    info = {
        "width": camera.width,
        "height": camera.height,
        "k": camera.matrix.ravel().tolist(),
        "d": [],
    }
    (tmp_path / "camera.yaml").write_text(json.dumps(info))
    assert "no pose (the camera is not calibrated)" in run("recognize", street_database, image)[1]
    out = run(
        "recognize", street_database, image, "--calibration", "camera.yaml", "--tum", "a.tum"
    )[1]
    assert "bakery" in out and "camera at" in out and "+/- 0.00" not in out
    assert len((tmp_path / "a.tum").read_text().splitlines()[-1].split()) == 8


def test_explain_draws_each_frame_even_where_names_repeat(
    run, street_database, street_queries, tmp_path
):
    image = shutil.copy(street_queries.with_name("0.png"), tmp_path)
    assert run("recognize", street_database, image, image, "--explain")[0] == 0
    assert run("recognize", street_database, "--explain", image, image)[0] == 2
    pictures = sorted(tmp_path.glob("explained/*"))
    assert len(pictures) == 2 and cv2.imread(str(pictures[0])).shape[1] > 640


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("build absent -o a.db", "there is no file or folder absent"),
        ("build . -o a.db --positions p.csv", "are for a COLMAP model"),
        ("add absent.db .", "cannot open database absent.db"),
        ("remove absent.db a", "cannot open database absent.db"),
        ("recognize absent.db a.jpg", "cannot open database absent.db"),
        ("recognize absent.db a.jpg --threshold 90", "threshold must be from 0.5 to 1"),
    ],
)
def test_a_users_error_is_one_line_and_leaves_no_file(run, tmp_path, words, message):
    status, out, err = run(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())
