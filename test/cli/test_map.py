import json
import shutil

import numpy as np
import pytest
from bag_support import EARTH
from survey_support import SMALL, passing, record, true_centres
from video_support import write_video

from buildrec_ros import Database, Recognizer, open_references
from buildrec_ros.cli.main import main

pycolmap = pytest.importorskip("pycolmap")


def buildrec(*arguments):
    return main(list(map(str, arguments)))


def off_by(database, positions, truth):
    on_earth = [EARTH.viewpoint_of(database.map_frame.geotag_of(each)) for each in positions]
    return np.abs(np.array(on_earth)[:, :2] - truth[:, :2]).max()


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("map"), passing(2, 14)[:8]
    bag = record(frames)
    for second, (_, base) in enumerate(frames):
        bag.fix(second, *base.translation[:2])
        bag.messages[-1][3]["position_covariance"] = 0.1**2 * np.eye(3)
    source = bag.save(folder / "bag")
    assert buildrec("map", source, "-o", folder / "map.db", "--report", folder / "map.html") == 0
    return folder


def test_a_pose_in_the_map_is_right_and_carries_the_maps_error(mapped):
    database, frames = Database(mapped / "map.db"), passing(7, 9, lane=1)[:1]
    pose = Recognizer(mapped / "map.db").recognize(frames[0][0], SMALL).pose
    assert off_by(database, [pose.map_from_camera.translation], true_centres(frames)) < 0.1
    assert pose.covariance[0, 0] > database.map_frame.alignment_error_m**2 > 0


def test_both_reports_show_the_same_map(mapped, capsys):
    assert buildrec("info", mapped / "map.db", "--report", mapped / "info.html") == 0
    assert "8 of 8 frames" in capsys.readouterr().out
    page = (mapped / "info.html").read_text()
    assert page == (mapped / "map.html").read_text()
    assert "From above" in page
    assert "Residuals of the positions" in page


def test_a_video_joins_the_map_and_extends_it(mapped, tmp_path):
    path, frames = shutil.copy(mapped / "map.db", tmp_path), passing(7, 9, lane=1)
    before, video = (
        len(Database(path).views),
        write_video(tmp_path / "a.mp4", [a for a, _ in frames]),
    )
    assert buildrec("add", path, video, "--spacing", 0.1) == 0
    database = Database(path)
    error_m = off_by(database, database.positions.poses[before:, :3], true_centres(frames))
    assert error_m < min(0.6, 3 * database.positions.pose_errors[before:, 0].max())
    assert database.map_frame == Database(mapped / "map.db").map_frame


def test_a_recording_of_somewhere_else_is_refused_and_changes_nothing(mapped, tmp_path, capsys):
    path = shutil.copy(mapped / "map.db", tmp_path / "map.db")
    assert buildrec("add", path, record(passing(110, 4)).save(tmp_path / "bag")) == 2
    assert "Start the recording on mapped ground" in capsys.readouterr().err
    assert path.read_bytes() == (mapped / "map.db").read_bytes()


def test_the_exports_hold_the_route_and_points_that_fit_their_images(mapped, tmp_path):
    database, geojson, model = Database(mapped / "map.db"), tmp_path / "a.geojson", tmp_path / "m"
    assert buildrec("export", database.path, "--geojson", geojson, "--colmap", model) == 0
    route, landmark = json.loads(geojson.read_text())["features"]
    start = EARTH.geotag_of(true_centres(passing(2, 14))[0])
    assert route["geometry"]["coordinates"][0] == pytest.approx(
        [start.longitude, start.latitude], abs=2e-6
    )
    assert landmark["properties"]["id"] == "stretch_001"
    colmap = pycolmap.Reconstruction(model / "sparse")
    colmap.update_point_3d_errors()
    assert colmap.num_points3D() > 300
    assert colmap.compute_mean_reprojection_error() < 0.05
    read_back = [photo.map_from_camera.translation for photo in open_references(model).photos]
    assert np.allclose(read_back, database.positions.poses[:, :3])


def test_the_same_recording_adds_nothing_and_may_be_mapped_anew(mapped, tmp_path):
    path, views = shutil.copy(mapped / "map.db", tmp_path), len(Database(mapped / "map.db").views)
    assert buildrec("add", path, mapped / "bag", "--spacing", 100) == 0
    assert len(Database(path).views) == views
    assert buildrec("map", mapped / "bag", "-o", path, "--spacing", 6) == 0
    assert len(Database(path).views) < views
