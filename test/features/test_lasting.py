import cv2
import numpy as np
import pytest
from scipy.ndimage import correlate

from buildrec_ros.features.lasting import _convolve, value_at
from buildrec_ros.features.local import lasting_of


@pytest.mark.parametrize("dilation", [1, 2, 4])
def test_a_layer_agrees_with_scipys_correlation(dilation):
    random = np.random.default_rng(dilation)
    x, kernel = np.float32(random.normal(size=(9, 12, 1))), random.normal(size=(3, 3, 1, 1))
    spread = np.zeros((2 * dilation + 1,) * 2)
    spread[::dilation, ::dilation] = kernel[..., 0, 0]
    expected = np.maximum(correlate(x[..., 0], spread, mode="constant") + 0.5, 0)
    found = _convolve(x, kernel, np.array([0.5]), dilation=dilation)
    assert found[..., 0] == pytest.approx(expected, abs=1e-5)


def test_a_map_is_read_by_x_and_then_y():
    cells = np.float32([[0, 1], [2, 3]])
    assert value_at(cells, np.array([[0.1, 0.1], [0.9, 0.1], [0.1, 0.9]])).tolist() == [0, 1, 2]


def test_a_real_streets_road_counts_for_less_than_its_skyline(shared_data):
    paths = sorted((shared_data / "drive" / "first").iterdir())[::40]  # it was not fitted on these
    maps = np.mean([lasting_of(cv2.imread(str(path))) for path in paths], 0)
    third, middle = len(maps) // 3, slice(maps.shape[1] // 3, -maps.shape[1] // 3)
    assert maps[-third:, middle].mean() < 0.75 * maps[:third, middle].mean()


@pytest.mark.parametrize(
    ("image", "thing", "building"),
    [
        pytest.param("queries/0558.jpg", (0.65, 0.72), (0.55, 0.3), id="a word on the road"),
        pytest.param("references/0911.jpg", (0.8, 0.55), (0.35, 0.2), id="a van"),
    ],
)
def test_paint_and_traffic_count_for_little(shared_data, image, thing, building):
    cells = lasting_of(cv2.imread(str(shared_data / "streets" / image)))
    little, much = value_at(cells, np.array([thing, building]))
    assert little < 0.4 and much > 0.9
