import json

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from buildrec_ros.cli.main import main
from buildrec_ros.simulation import CAMERA, looking_at

COVERED = 3


@pytest.fixture(scope="module")
def manifest(street, tmp_path_factory):
    """A level camera moves sideways past the bakery, is covered once, and is carried on."""
    folder, rows = tmp_path_factory.mktemp("drive"), []
    starts = [street.known[0].centre[0]] * 5 + [street.known[4].centre[0]] * 2
    for number, start in enumerate(starts):
        x, moved = start + 0.3 * number, 0.3 * number
        pose = looking_at((x, -14, 1.6), (x, 0, 1.6))
        cv2.imwrite(str(folder / f"{number}.png"), street.render(pose) * (number != COVERED))
        values = number / 5, 2, -moved, 0, *pose.translation, *pose.quaternion
        values += CAMERA.fx, CAMERA.fy, CAMERA.cx, CAMERA.cy
        rows.append(",".join([f"{number}.png", *map(str, values)]))
    header = "image,stamp,odom_x,odom_y,odom_yaw,x,y,z,qx,qy,qz,qw,fx,fy,cx,cy"
    (folder / "drive.csv").write_text("\n".join([header, *rows]))
    return folder / "drive.csv"


def test_the_track_is_printed_and_saved(street_database, manifest, tmp_path, capsys):
    outputs = ["--tum", str(tmp_path / "a.tum"), "--output-bag", str(tmp_path / "bag")]
    assert main(["track", str(street_database), str(manifest), "--json", *outputs]) == 0
    out, err = capsys.readouterr()
    lines = list(map(json.loads, out.splitlines()))
    assert "7 frames: 6 tracking, 1 coasting, 0 lost" in err
    assert [line["landmark"] for line in lines] == [
        *["bakery"] * 3,
        None,
        "bakery",
        *["museum"] * 2,
    ]
    positions = np.array([line["track"]["position"] for line in lines])
    truth = np.loadtxt(manifest, delimiter=",", skiprows=1, usecols=(5, 6, 7))
    assert positions == pytest.approx(truth, abs=0.05)
    assert np.loadtxt(tmp_path / "a.tum")[:, 1:4] == pytest.approx(positions)
    with AnyReader([tmp_path / "bag"]) as bag:
        assert bag.topics["/landmark"].msgcount == bag.topics["/track"].msgcount == 7


def test_a_map_without_positions_says_so_and_still_names(street_folder, tmp_path, capsys):
    assert main(["build", str(street_folder / "bakery"), "-o", str(tmp_path / "a.db")]) == 0
    assert main(["track", str(tmp_path / "a.db"), str(street_folder / "bakery" / "1.png")]) == 0
    line = capsys.readouterr().out.splitlines()[-1]
    assert "lost, sees " in line and "does not say where its views were taken" in line


def test_evaluate_scores_and_draws_the_track(street_database, manifest, tmp_path, capsys):
    report = tmp_path / "a.html"
    main(["evaluate", str(street_database), str(manifest), "--json", "--report", str(report)])
    track = json.loads(capsys.readouterr().out)["track"]
    assert (track["starts"], track["recovered"], track["wrong"], track["localized"]) == (2, 2, 0, 1)
    assert (track["route_m"], track["tracking"]) == pytest.approx((1.5, 0.8))
    assert max(track[name]["max"] for name in ("along_m", "across_m", "height_m")) < 0.05
    assert "The track over the mapped route" in report.read_text(encoding="utf-8")


def test_a_map_of_geotags_answers_on_the_earth_and_is_judged_by_them(
    street_folder, tmp_path, capsys
):
    image, table, path = street_folder / "bakery" / "1.png", tmp_path / "a.csv", tmp_path / "a.db"
    table.write_text(f"image,latitude,longitude\n{image},51.5,-0.1\n")
    assert main(["build", str(table), "-o", str(path)]) == 0
    assert main(["recognize", str(path), str(image)]) == 0
    assert " m, latitude 51.5000000, longitude -0.1000000, no pose" in capsys.readouterr().out
    assert main(["evaluate", str(path), str(table)]) == 0
    assert "geotags stood for the truth" in capsys.readouterr().out
