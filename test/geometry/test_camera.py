from types import SimpleNamespace

import numpy as np
import pytest

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform

LENSES = [
    ("plumb_bob", "FULL_OPENCV", [-0.28, 0.07, 0.001, -0.002, 0.01]),
    ("rational_polynomial", "FULL_OPENCV", [0.5, -0.2, 0.001, 0.002, 0.01, 0.8, -0.1, 0.02]),
    ("equidistant", "OPENCV_FISHEYE", [-0.01, 0.05, -0.06, 0.02]),
    ("equidistant", "OPENCV_FISHEYE", [0.0, 0.0, 0.0, 0.0]),
]
POINTS = np.random.default_rng(0).uniform((-0.6, -0.45, 1), (0.6, 0.45, 1), (200, 3))


def region(x_offset=0, y_offset=0, width=0, height=0):
    return SimpleNamespace(x_offset=x_offset, y_offset=y_offset, width=width, height=height)


def info(**changes):
    fields = {
        "width": 640,
        "height": 480,
        "distortion_model": "plumb_bob",
        "k": [500, 0, 322, 0, 505, 238, 0, 0, 1],
        "d": [-0.2, 0.05, 0, 0, 0],
        "r": np.eye(3).ravel(),
        "p": [450, 0, 318, 0, 0, 455, 242, 0, 0, 0, 1, 0],
        "binning_x": 0,
        "binning_y": 0,
        "roi": region(),
    }
    return SimpleNamespace(**fields | changes)


@pytest.mark.parametrize(("model", "colmap_model", "d"), LENSES)
def test_lens_models_agree_with_colmap_in_both_directions(model, colmap_model, d):
    camera = Camera.from_info(info(distortion_model=model, d=d))
    params = [500, 505, 322, 238, *d, *[0, 0, 0] * (len(d) == 5)]
    pycolmap = pytest.importorskip("pycolmap")
    other = pycolmap.Camera(model=colmap_model, width=640, height=480, params=params)
    pixels = other.img_from_cam(POINTS)
    assert np.allclose(camera.project(3 * POINTS), pixels, atol=1e-6)
    assert np.allclose(camera.rays(pixels), POINTS, atol=1e-5)
    assert camera.rays(np.zeros((0, 2))).shape == (0, 3)


def test_what_a_lens_cannot_see_is_not_a_number():
    fisheye = Camera(640, 480, 150, 150, 320, 240, "equidistant", (0, 0, 0, 0))
    assert np.isnan(fisheye.rays(np.array([[0.0, 0.0]]))[0, 0])
    assert np.isnan(fisheye.project(np.array([[0.0, 0.0, -1.0]]))).all()


def test_the_region_of_interest_is_cut_out_before_binning():
    camera = Camera.from_info(info(binning_x=2, binning_y=2, roi=region(340, 40, 300, 400)))
    assert camera.size == (150, 200)
    expected = (Camera.from_info(info()).project(POINTS) - (340, 40)) / 2
    assert np.allclose(camera.project(POINTS), expected)


def test_rectified_images_use_p_and_r_and_no_distortion():
    turn = Transform.from_rotation_vector([0.01, -0.03, 0.02])
    message = info(r=turn.rotation.ravel())
    seen = turn.apply(POINTS) @ np.reshape(message.p, (3, 4))[:, :3].T
    camera = Camera.from_info(message, rectified=True)
    assert np.allclose(camera.project(POINTS), seen[:, :2] / seen[:, 2:])
    assert np.allclose(camera.rays(seen[:, :2] / seen[:, 2:]), POINTS)


def test_the_second_camera_of_a_stereo_pair_sits_at_its_baseline():
    message = info(p=[450, 0, 318, -450 * 0.12, 0, 455, 242, 0, 0, 0, 1, 0])
    assert Camera.from_info(message, rectified=True).lens_offset == pytest.approx((0.12, 0, 0))


def test_ros_1_spelling_and_an_empty_model_without_distortion_are_read():
    fields = vars(info(distortion_model="", d=[]))
    old = SimpleNamespace(**{k.upper() if len(k) == 1 else k: v for k, v in fields.items()})
    assert Camera.from_info(old) == Camera(640, 480, 500, 505, 322, 238)


def test_resizing_keeps_the_rays_of_the_corners():
    camera = Camera.from_info(info())
    small = camera.resized(160, 120)
    assert np.allclose(
        camera.rays(np.array([[-0.5, -0.5], [639.5, 479.5]])),
        small.rays(np.array([[-0.5, -0.5], [159.5, 119.5]])),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"k": [0] * 9}, "not calibrated"),
        ({"k": [np.nan, 0, 322, 0, 505, 238, 0, 0, 1]}, "not finite"),
        ({"k": [-500, 0, 322, 0, 505, 238, 0, 0, 1]}, "must be positive"),
        ({"distortion_model": "double_sphere"}, "'double_sphere' is not one of"),
        ({"distortion_model": "equidistant"}, "takes 4 coefficients, not 5"),
        ({"width": 1280, "height": 960}, "far from the centre"),
        ({"width": 0, "height": 0}, "0x0"),
        ({"roi": region(400, 0, 320, 240)}, "region of interest"),
    ],
)
def test_an_unusable_calibration_is_refused_with_its_cause(changes, reason):
    with pytest.raises(InputError, match=reason):
        Camera.from_info(info(**changes))


@pytest.mark.parametrize(
    "lens",
    [
        {"distortion": (-0.2, 0.05, 0.01, -0.02, 0.0)},
        {
            "model": "rational_polynomial",
            "distortion": (0.1, 0, 0.01, 0, 0, 0, 0, 0, 0.01, 0.02, -0.03, 0),
        },
        {"model": "equidistant", "distortion": (0.1, 0.02, 0.03, -0.01)},
        {"rectification": (0.8, 0, 0.6, 0, 1, 0, -0.6, 0, 0.8)},
    ],
)
def test_a_turned_camera_projects_onto_the_turned_image(lens):
    camera = Camera(640, 480, 500, 510, 330, 230, **lens)
    x, y = np.random.default_rng(0).uniform(-0.4, 0.4, (2, 20))
    u, v = camera.project(np.column_stack([x, y, np.ones(20)])).T
    turned = camera.turned_clockwise().project(np.column_stack([-y, x, np.ones(20)]))
    assert turned == pytest.approx(np.column_stack([479 - v, u]))


def test_rectified_images_with_k_alone_take_k():
    assert Camera.from_info(info(d=[], p=[0] * 12), rectified=True).fx == 500
