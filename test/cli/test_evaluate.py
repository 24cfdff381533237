import json
import shutil

import cv2
import pytest

from buildrec_ros.cli.main import main
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.simulation import OVERCAST, Street, drive


def buildrec(*arguments):
    return main(list(map(str, arguments)))


def figures(capsys, *arguments):
    capsys.readouterr()
    assert buildrec("evaluate", *arguments, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_a_manifest_gives_ranking_pose_and_latency(street_database, street_queries, capsys):
    found = figures(capsys, street_database, street_queries)
    assert (found["known"], found["unknown"], found["top5"]) == (5, 1, 1)
    assert found["wrong_acceptances"] == found["pose"]["wrong"] == 0
    assert found["pose"]["position_error_m"]["median"] < 0.25
    assert {"total", "pose"} < found["latency_ms"].keys()


def test_an_unreadable_query_is_a_named_miss(street_database, street_folder, tmp_path, capsys):
    shutil.copytree(street_folder / "bakery", tmp_path / "bakery")
    (tmp_path / "bakery" / "0.png").write_bytes(b"not a picture")
    assert buildrec("evaluate", street_database, tmp_path, "--report", tmp_path / "r.html") == 1
    printed = capsys.readouterr().out
    assert "0.png" in printed
    assert printed.endswith("0 wrong acceptances in 3 frames, at a recall of 66.7%.\n")
    assert "Unreadable:\n  1 frame" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_report_without_ground_truth_claims_nothing(street_database, street_queries, tmp_path):
    report = tmp_path / "r.html"
    assert (
        buildrec("evaluate", street_database, street_queries.parent / "0.png", "--report", report)
        == 0
    )
    page = report.read_text(encoding="utf-8")
    assert "no ground truth to judge by" in page
    assert "wrongly accepted" not in page


def test_zubud_is_read_as_distributed(street_folder, street_queries, tmp_path, capsys):
    views, queries = tmp_path / "png-ZuBuD", tmp_path / "qimage"
    views.mkdir()
    queries.mkdir()
    for number, (name, query) in enumerate([("bakery", 0), ("museum", 4)], 1):
        shutil.copy(street_folder / name / "1.png", views / f"object{number:04d}.view01.png")
        pixels = cv2.imread(str(street_queries.parent / f"{query}.png"))
        cv2.imwrite(str(queries / f"qimg{3 - number:04d}.JPG"), pixels)
    (tmp_path / "zubud_groundtruth.txt").write_text("TEST\tTRAIN\n001\t2\n002\t1\n")
    assert buildrec("build", views, "-o", tmp_path / "z.db") == 0
    found = figures(capsys, tmp_path / "z.db", queries)
    assert (found["known"], found["top1"]) == (2, 1)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_two_bags_become_a_report_in_two_commands(storage, tmp_path, capsys):
    street = Street(known=1, unknown=1)
    first, second = drive(street, 0, 6, 1.5), drive(street, 2, 5, 0.3, OVERCAST, seed=1)
    for name, shots in (("mapping", first), ("second", second)):
        write_drive(tmp_path / name, (shot.photo for shot in shots), storage=storage)
    database, report = tmp_path / "street.db", tmp_path / "report.html"
    assert buildrec("build", tmp_path / "mapping", "-o", database) == 0
    found = figures(capsys, database, tmp_path / "second", "--report", report)
    assert (found["known"], found["wrong_acceptances_per_hour"], found["pose"]["wrong"]) == (
        5,
        0,
        0,
    )
    assert found["recovery"]["seed"]["recovered"] == 1
    assert "Trajectory" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--report", "street.db"], ".html"),
        (["--report", "nowhere/report.html"], "no folder nowhere"),
        (["--tolerance", "0", "5"], "tolerance"),
        (["--radius", "-1"], "radius"),
        (["--max-speed", "nan"], "--max-speed"),
    ],
)
def test_a_bad_option_is_refused_before_the_run(options, cause, capsys):
    assert buildrec("evaluate", "street.db", "queries.csv", *options) == 2
    assert cause in capsys.readouterr().err
