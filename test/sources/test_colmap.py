from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from photo_support import damaged, picture, save
from scipy.spatial.transform import Rotation

from buildrec_ros.database.facts import Landmark
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Similarity, Transform
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.mapping.references import open_references
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.sources.colmap import read_colmap
from buildrec_ros.sources.colmap_model import LENSES, read_model
from buildrec_ros.sources.opening import SourceOptions

pycolmap = pytest.importorskip("pycolmap")

NORTH = Rotation.from_euler("x", -90, degrees=True).as_matrix()
TRUTH = [
    Transform(NORTH, np.array(xyz, float))
    for xyz in [(0, 0, 0), (40, -9, 0), (80, 9, 0), (90, 30, 0)]
]
MODEL_FROM_MAP = Similarity(0.1, Transform.from_pose([1, 2, 3], [0.1, 0.7, -0.3, 0.5]))


def write_model(project, camera="PINHOLE 96 64 80 81 48 32"):
    folder, lines = project / "sparse/0", []
    folder.mkdir(parents=True)
    for number, pose in enumerate(TRUTH):
        inverse = MODEL_FROM_MAP.apply_to_pose(pose).inverse()
        numbers = [*np.roll(inverse.quaternion, 1), *inverse.translation]
        lines.append(f"{number + 1} {' '.join(map(str, numbers))} 1 {number}.jpg\n1 2 -1\n")
        save(project / f"images/{number}.jpg")
    (folder / "images.txt").write_text("".join(lines))
    (folder / "cameras.txt").write_text(f"1 {camera}\n")
    (folder / "points3D.txt").touch()
    return folder


def to_binary(model):
    pycolmap.Reconstruction(model).write_binary(model)
    for file in model.glob("*.txt"):
        file.unlink()
    return model


def worst_error(source, origin=(0, 0, 0)):
    shift = Transform(np.eye(3), np.array(origin, float))
    pairs = zip(source.photos, TRUTH, strict=True)
    return np.max([(shift @ photo.map_from_camera).distance_to(true) for photo, true in pairs])


@pytest.mark.parametrize("form", [lambda model: model, to_binary], ids=["text", "binary"])
def test_known_positions_give_the_model_its_place_and_labels(tmp_path, form):
    form(write_model(tmp_path / "yard"))
    (tmp_path / "known.csv").write_text(
        "image,x,y,z,landmark,landmark_name\n0.jpg,0,0,0\n1.jpg,40,-9,0\n2.jpg,80,9,0\n"
        "3.jpg,,,,barn,Old barn\nunregistered.jpg,5,5,5"
    )
    source = open_references(tmp_path / "yard", SourceOptions(positions=tmp_path / "known.csv"))
    photos = list(source.photos)
    assert worst_error(replace(source, photos=photos)) < 0.001
    assert [photo.landmark for photo in photos] == ["yard", "yard", "yard", "barn"]
    assert source.landmarks == {"barn": Landmark("barn", "Old barn")}
    assert (source.map_frame.metric, source.map_frame.alignment_error_m) == (True, 0.01)


def test_gps_gives_an_east_north_up_frame_and_metres_of_error(tmp_path):
    model = write_model(tmp_path)
    for number, pose in enumerate(TRUTH):
        east, north, _ = pose.translation
        gps = {1: "N", 2: (45.0, 1.0, 9 + north / 30.870), 3: "E", 4: (7.0, 0.0, east / 21.896)}
        save(tmp_path / f"images/{number}.jpg", gps=gps)
    source = read_colmap(model)
    assert source.map_frame.alignment_error_m == 3
    assert worst_error(source, origin=TRUTH[2].translation) < 0.05
    first = (45 + 1 / 60 + 9 / 3600, 7, 120)
    assert worst_error(read_colmap(model, origin=first)) < 0.05


def test_without_positions_the_model_has_no_scale(tmp_path, caplog):
    assert not read_colmap(write_model(tmp_path)).map_frame.metric
    assert "no scale" in caplog.text


@pytest.mark.parametrize("name", sorted(LENSES.keys() & pycolmap.CameraModelId.__members__))
def test_each_lens_projects_as_colmap_does(tmp_path, name):
    theirs = pycolmap.Camera(model=name, width=96, height=64)
    values = {"f": 80, "fx": 80, "fy": 83, "cx": 47, "cy": 33}
    names = theirs.params_info.split(", ")
    theirs.params = [values.get(key, 0.01 * place) for place, key in enumerate(names)]
    model = write_model(tmp_path, f"{name} 96 64 {' '.join(map(str, theirs.params))}")
    points = np.array([[0.4, -0.3, 1.0], [-0.2, 0.1, 2.0]])
    assert read_model(model)[0][1].project(points) + 0.5 == pytest.approx(
        theirs.img_from_cam(points)
    )


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_a_photograph_stored_on_its_side_keeps_its_rays(tmp_path, orientation):
    model, pixels, rays = write_model(tmp_path), np.zeros_like(picture()), []
    pixels[8:16, 72:80] = 255
    for stored_as in 1, orientation:
        save(tmp_path / "images/0.jpg", pixels, stored_as)
        photo = next(read_colmap(model).photos)
        spot = np.argwhere(photo.load()[..., 0] > 128).mean(axis=0)[None, ::-1]
        rays.append(photo.map_from_camera.apply(photo.camera.rays(spot)))
    assert rays[0] == pytest.approx(rays[1])


def test_a_lens_that_ros_lacks_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match="FOV: run colmap image_undistorter"):
        read_colmap(write_model(tmp_path, "FOV 96 64 80 80 48 32 0.9"))


def test_a_project_with_two_models_lists_them(tmp_path):
    model = write_model(tmp_path)
    (tmp_path / "sparse/1").symlink_to(model)
    with pytest.raises(InputError, match=r"several models.*sparse/0.*sparse/1"):
        open_references(tmp_path)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin"])
def test_a_binary_file_cut_anywhere_is_refused(tmp_path, name):
    path = to_binary(write_model(tmp_path)) / name
    whole = path.read_bytes()
    for length in range(0, len(whole), 3):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cannot read the COLMAP model"):
            read_model(path.parent)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "cameras.txt", "images.txt"])
def test_a_damaged_model_is_read_or_refused_with_an_input_error(tmp_path, name):
    model = write_model(tmp_path)
    path = (to_binary(model) if name.endswith("bin") else model) / name
    for data in damaged(path.read_bytes(), 100):
        path.write_bytes(data)
        with suppress(InputError):
            assert all(photo.map_from_camera for photo in read_colmap(model).photos)


def test_both_forms_of_a_real_model_agree_and_an_image_left_out_is_localised(shared_data, tmp_path):
    project, known = shared_data / "user_files/colmap", tmp_path / "known.csv"
    rows = (
        "{},{},{},{}\n".format(name, *3 * NORTH @ pose.translation)
        for name, _, pose in read_model(project / "model_txt")
    )
    known.write_text("image,x,y,z\n" + "".join(rows))
    text, binary = (
        read_colmap(project / f"model_{form}", positions=known) for form in ("txt", "bin")
    )
    photos = list(binary.photos)
    assert len(photos) == 11
    for one, other in zip(text.photos, photos, strict=True):
        assert max(one.map_from_camera.distance_to(other.map_from_camera)) < 0.001
    build_database(replace(binary, photos=photos[3:5] + photos[6:8]), tmp_path / "castle.db")
    result = Recognizer(tmp_path / "castle.db").recognize_photo(photos[5])
    metres, degrees = result.pose.map_from_camera.distance_to(photos[5].map_from_camera)
    assert metres < 0.25 and degrees < 0.5


def test_a_model_that_holds_few_of_its_folders_photographs_says_so(tmp_path, caplog):
    model = write_model(tmp_path)
    read_colmap(model)
    assert "holds only" not in caplog.text
    for number in range(4, 10):
        save(tmp_path / f"images/{number}.jpg")
    read_colmap(model)
    assert "holds only 4 of the 10 photographs" in caplog.text
