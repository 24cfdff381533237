import numpy as np
import pytest
from bag_support import EARTH, Recording, noise, planar
from photo_support import picture, save
from PIL.ExifTags import GPS

from buildrec_ros.database.database import Database
from buildrec_ros.database.map_frame import MapFrame
from buildrec_ros.database.positions import Positions
from buildrec_ros.mapping.editing import add_views, build_database
from buildrec_ros.mapping.georeference import on_earth
from buildrec_ros.mapping.references import open_references
from buildrec_ros.outputs.drive_writer import LOOKING_AHEAD


def manifest(path, east_m, heading=90):
    lines = ["image,latitude,longitude,heading"]
    for east in east_m:
        geotag, name = EARTH.geotag_of((east, 0, 0)), f"{path.stem}/{east}.png"
        save(path.parent / name, picture(east))
        lines.append(f"{name},{geotag.latitude},{geotag.longitude},{heading}")
    path.write_text("\n".join(lines))
    return path


def build(source, path):
    build_database(open_references(source), path, "mean-color")
    return Database(path)


def add(source, database):
    add_views(database.path, open_references(source, database=database))
    return Database(database.path)


def test_geotagged_rows_become_stretches_of_a_map_on_the_earth(tmp_path):
    database = build(manifest(tmp_path / "a.csv", [0, 16, 32, 48, 500]), tmp_path / "a.db")
    assert database.labels.tolist() == [0, 0, 1, 1, 2] and database.in_stretch.all()
    assert database.follows.tolist() == [False, True, True, True, False]
    step = database.viewpoints[1] - database.viewpoints[0]
    assert [*step[:3], *database.viewpoints[0, 3:]] == pytest.approx([16, 0, 0, 0, 5], abs=0.01)


def test_added_rows_share_the_origin_and_the_names_of_mapped_places(tmp_path):
    old = build(manifest(tmp_path / "a.csv", [0, 16, 32]), tmp_path / "a.db")
    new = add(manifest(tmp_path / "b.csv", [33, 900]), old)
    assert new.map_frame == old.map_frame
    assert new.labels.tolist() == [0, 0, 1, 1, 2]
    assert new.viewpoints[3, 0] - new.viewpoints[2, 0] == pytest.approx(1, abs=0.01)


def test_a_folder_keeps_its_landmarks_and_gains_places_from_exif(tmp_path):
    gps = {GPS.GPSLatitude: (1.0, 30.0, 0.0), GPS.GPSLongitude: (2.0, 0.0, 0.0)}
    save(tmp_path / "photos/hall/1.jpg", gps=gps | {GPS.GPSImgDirection: 0.0})
    save(tmp_path / "photos/mill/1.jpg")
    database = build(tmp_path / "photos", tmp_path / "a.db")
    assert database.map_frame.origin == (1.5, 2, 0)
    assert not (database.in_stretch | database.follows).any()
    assert database.viewpoints[0] == pytest.approx([0, 0, 0, np.pi / 2, 5])
    assert np.isnan(database.viewpoints[1]).all()


def test_a_bag_with_only_gps_builds_a_map_and_joins_one(tmp_path):
    def northward(name, start_m):
        recording = Recording().image(-5)  # before the first fix
        for second in range(9):
            recording.fix(second, 0, start_m + 8 * second).image(second + 0.5, pixels=noise(second))
        return recording.save(tmp_path / name)

    old = build(northward("first", 0), tmp_path / "a.db")
    assert (len(old.views), len(old.landmarks), old.posed_views) == (10, 3, 0)
    assert np.diff(old.viewpoints[1:9, 1]) == pytest.approx(8, abs=0.01)
    assert old.viewpoints[1:9, 3] == pytest.approx(np.pi / 2, abs=0.01)
    new = add(northward("second", 1), old)
    assert new.labels[11:19].tolist() == old.labels[1:9].tolist()


@pytest.mark.parametrize(("length_m", "is_fitted"), [(200, True), (10, False)])
def test_a_posed_map_is_fitted_to_geotags_that_spread_enough(length_m, is_fitted):
    truth, random = MapFrame(origin=(48.0, 8.0, 100.0), yaw_rad=1.0), np.random.default_rng(0)
    poses = [planar(x, 5) @ LOOKING_AHEAD for x in np.linspace(0, length_m, 40)]
    read = [pose.translation + random.normal(0, 3, 3) for pose in poses]
    read[7] += 300
    rows = np.array([[*pose.translation, *pose.quaternion] for pose in poses])
    geotags = np.array([truth.geotag_of(position).row for position in read])
    frame = on_earth(MapFrame(), Positions(rows, geotags, np.zeros(40), np.zeros((40, 2))))
    assert bool(frame.origin) == is_fitted
    if is_fitted:
        end = frame.viewpoint_of(truth.geotag_of((200, 5, 0), 0.0))
        assert end[:3] == pytest.approx([200, 5, 0], abs=3) and abs(end[3]) < 0.03
