import os
import subprocess
import sys
import unicodedata
from contextlib import suppress

import pytest
from photo_support import damaged, save

from buildrec_ros.database.facts import Landmark
from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.sources.manifests import read_manifest

HEADER = "image,landmark,x,y,z,qx,qy,qz,qw,fx,fy,cx,cy\n"
ROW = "photos/a.jpg,007,1.5,2,3,0,0,0.707,0.707,80,81,47.5,31.5\n"


@pytest.fixture
def manifest(tmp_path):
    save(tmp_path / "photos/a.jpg")

    def write(text):
        (tmp_path / "manifest.csv").write_text(text)
        return tmp_path / "manifest.csv"

    return write


def photos(path, **options):
    return list(read_manifest(path, **options).photos)


def test_a_row_gives_its_landmark_pose_and_calibration(manifest):
    (photo,) = photos(manifest(HEADER + ROW))
    assert (photo.name, photo.landmark, photo.load().shape) == ("photos/a.jpg", "007", (64, 96, 3))
    assert photo.camera == Camera(96, 64, 80, 81, 47.5, 31.5)
    assert photo.map_from_camera.apply([1, 0, 0]) == pytest.approx([1.5, 3, 3])


def test_an_empty_label_means_unknown_and_a_missing_column_unlabelled(manifest):
    assert photos(manifest("image,landmark\nphotos/a.jpg,"))[0].landmark == ""
    assert photos(manifest("image\nphotos/a.jpg"))[0].landmark is None


def test_a_rows_own_intrinsics_come_before_the_calibration_file(manifest):
    path = manifest("image,fx,fy,cx,cy,k1\nphotos/a.jpg,80,80,48,32,-0.1\nphotos/a.jpg,,,,,")
    given = Camera(96, 64, 70, 70, 48, 32)
    own, other = photos(path, calibration=given)
    assert (own.camera.fx, own.camera.distortion, other.camera) == (80, (-0.1, 0, 0, 0, 0), given)


@pytest.mark.parametrize(
    "written",
    [r"photos\a.jpg", r".\photos\a.jpg", r"C:\Users\me\photos\a.jpg", r"\\nas\s\photos\a.jpg"],
)
def test_windows_paths_are_found(manifest, written):
    assert photos(manifest(f"image\n{written}"))[0].load().shape == (64, 96, 3)


def test_an_accent_matches_however_the_file_system_composed_it(manifest, tmp_path):
    save(tmp_path / unicodedata.normalize("NFD", "église 1.jpg"))
    assert photos(manifest("image\néglise 1.jpg"))[0].load().shape == (64, 96, 3)


def test_an_accent_in_a_label_is_read_in_an_ascii_locale(manifest):
    code = (
        "import sys, buildrec_ros as br\n"
        "print(ascii(next(br.open_references(sys.argv[1]).photos).landmark))"
    )
    words = [sys.executable, "-c", code, manifest("image,landmark\nphotos/a.jpg,église")]
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output(words, env=os.environ | ascii_only, text=True)
    assert output.strip() == ascii("église")


def test_a_missing_photograph_fails_alone(manifest):
    missing, there = photos(manifest(HEADER + ROW.replace("a.jpg", "b.jpg") + ROW))
    with pytest.raises(ImageError, match=r"b\.jpg: there is no such file"):
        missing.load()
    assert there.camera


def test_a_landmarks_name_and_location_may_stand_on_any_of_its_rows(manifest):
    header = "image,landmark,Landmark Name,landmark_x,landmark_y,landmark_z\n"
    rows = 'a,hall,"Hall, old",,,\nb,hall,,1,2,3\nc,shed,,,,\n'
    found = read_manifest(manifest(header + rows)).landmarks
    assert found == {"hall": Landmark("hall", "Hall, old", (1, 2, 3))}
    with pytest.raises(InputError, match="line 5: landmark 'hall' has the name 'Shed' here"):
        read_manifest(manifest(header + rows + "d,hall,Shed,,,"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.707,0.707", "1,1", "length 1.414, not 1"),
        ("0.707,0.707", "0,0", "length 0, not 1"),
        (",2,3,", ",,3,", "y is empty"),
        (",2,3,", ",2e30,3,", "position .* is past"),
        ("80,81", "-80,81", "focal lengths must be positive"),
        ("47.5,31.5", "95.5,63.5", "another size"),
        ("007", "", "landmark is empty"),
        ("photos/a.jpg", "", "image is empty"),
    ],
)
def test_a_bad_row_is_named(manifest, old, new, message):
    with pytest.raises(InputError, match=f"manifest.csv, line 3: .*{message}"):
        photos(manifest(HEADER + ROW + ROW.replace(old, new)), need_labels=True)


def test_a_missing_pose_column_is_named(manifest):
    with pytest.raises(InputError, match="line 2: there is no column 'qw'"):
        read_manifest(manifest(HEADER.replace("qw", "w") + ROW))


def test_a_calibration_for_another_size_names_its_row(manifest):
    with pytest.raises(InputError, match=r"line 2: .* 96x64 pixels, but .* for 640x480"):
        photos(manifest("image\nphotos/a.jpg"), calibration=Camera(640, 480, 9, 9, 320, 240))
    with pytest.raises(InputError, match=r"line 2: .* 96x64 pixels, but .* for 100x64"):
        photos(manifest("image,fx,fy,cx,cy,width,height\nphotos/a.jpg,80,80,48,32,100,64"))


def test_a_damaged_manifest_is_read_or_refused_with_an_input_error(manifest):
    path = manifest(HEADER + 3 * ROW)
    for data in damaged(path.read_bytes(), 400):
        path.write_bytes(data)
        with suppress(InputError):
            assert all(photo.load().shape == (64, 96, 3) for photo in photos(path))


def test_two_spellings_of_one_id_are_named(manifest, caplog):
    photos(manifest("image,landmark\nphotos/a.jpg,cafe\nphotos/a.jpg,bar\nphotos/a.jpg,Cafe."))
    assert [each.split(", ")[-1] for each in caplog.messages] == [
        "line 4: 'Cafe.' and 'cafe' are taken for two landmarks"
    ]
