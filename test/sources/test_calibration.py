import json
from contextlib import suppress

import pytest
from photo_support import damaged

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.sources.calibration import is_rectified, read_calibration

YAML = """\
image_width: 640
image_height: 480
camera_matrix:
  rows: 3
  cols: 3
  data: [500, 0, 320, 0, 501, 240, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  data: [-0.1, 0, 1e-05, 0, 0]
projection_matrix:
  data: [480, 0, 322, 0, 0, 481, 241, 0, 0, 0, 1, 0]
"""
K, D = [500, 0, 320, 0, 501, 240, 0, 0, 1], [-0.1, 0, 1e-05, 0, 0]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "camera.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_calibration(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        "\ufeff" + YAML.replace("\n", "\r\n").replace("  ", "\t").replace(": ", ":\u00a0"),
        "%YAML:1.0\n---\n" + YAML.replace("matrix:", "matrix: !!opencv-matrix"),
        YAML.replace("distortion_model: plumb_bob\n", ""),
        json.dumps({"width": 640, "height": 480, "K": K, "D": D}, indent="\t"),
        f"height: 480\nwidth: 640\nd: {D}\nk: {K}\nbinning_x: 0\n---\nheight: 4",
    ],
    ids=["plain", "windows", "opencv", "no model", "json", "topic echo"],
)
def test_each_form_gives_the_same_camera(read, text):
    assert read(text) == Camera(640, 480, 500, 501, 320, 240, "plumb_bob", tuple(D))


def test_rectified_images_take_the_projection_and_no_distortion(read):
    assert read(YAML, rectified=True) == Camera(640, 480, 480, 481, 322, 241)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("image_width: 640", "", "there is no image_width"),
        ("image_width: 640", "image_width: 1280", "another size"),
        ("501", "501,5", "camera_matrix has 10 numbers"),
        ("501", ".nan", "camera_matrix holds '.nan'"),
        ("320, 0, 501, 240, 0, 0", "0, 0, 501, 0, 320, 240", "last row"),
        ("[500", "[0", "not calibrated"),
        ("plumb_bob", "omni", "'omni' is not one of"),
        ("plumb_bob", "equidistant", "takes 4 coefficients"),
        ("1]", "1", "not YAML"),
        ("rows: 3", "rows: " + "[" * 600, "not YAML"),
        ("distortion_coefficients", "dist_coeffs", "there is no distortion_coefficients"),
        ("image_height: 480", "image_height: 480\nimage_height: 400", "image_height appears twice"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_its_cause(read, old, new, message):
    with pytest.raises(InputError, match=f"camera.yaml.*{message}"):
        read(YAML.replace(old, new))


@pytest.mark.parametrize(
    ("name", "model", "size", "fx", "rectified_fx"),
    [
        ("usb_cam.yaml", "plumb_bob", (640, 480), 438.78, 393.65),
        ("raspicam_v2.yaml", "plumb_bob", (1280, 960), 999.46, 1022.14),
        ("rovio_equidistant.yaml", "equidistant", (752, 480), 470.35, 431.81),
        ("isaac_rational_polynomial.json", "rational_polynomial", (1920, 1200), 959.56, 550.10),
    ],
)
def test_real_drivers_files_are_read(shared_data, name, model, size, fx, rectified_fx):
    path = shared_data / "user_files/calibration" / name
    raw, rectified = read_calibration(path), read_calibration(path, rectified=True)
    assert (raw.model, raw.size) == (model, size)
    assert (raw.fx, rectified.fx) == pytest.approx((fx, rectified_fx), abs=0.01)


def test_a_damaged_file_is_read_or_refused_with_an_input_error(read):
    for data in damaged(YAML.encode(), 200):
        with suppress(InputError):
            assert read(data).fx > 0


def test_rectified_topics_are_known_by_a_whole_word():
    rectified = ["image_rect", "/a/image_rect_color/compressed", "/zed/rect/image", "/rectified"]
    raw = ["/camera/image_raw", "/direct/image", "/my_rectory/image", "/rgb/image_corrected"]
    assert list(filter(is_rectified, rectified + raw)) == rectified
