import numpy as np
import pytest

from buildrec_ros.database.map_frame import MapFrame
from buildrec_ros.geometry.geodesy import Geotag, east_north_up, geodetic

ORIGINS = [(51.5, -0.1, 20.0), (-33.9, 179.999, 0.0), (89.9, 10.0, 3000.0)]


def fixes_near(origin):
    fixes = origin + np.random.default_rng(0).uniform(-1, 1, (50, 3)) * [0.09, 0.2, 100]
    fixes[:, 1] = (fixes[:, 1] + 180) % 360 - 180
    return fixes


@pytest.mark.parametrize("origin", ORIGINS)
def test_positions_are_colmaps(origin):
    pycolmap = pytest.importorskip("pycolmap")
    earth = pycolmap.GPSTransform(pycolmap.GPSTransformEllipsoid.WGS84)
    expected = np.array(earth.ellipsoid_to_enu(fixes_near(origin), *origin))
    assert east_north_up(fixes_near(origin), origin)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("origin", ORIGINS)
def test_a_position_leads_back_to_its_fix_from_anywhere_on_the_earth(origin):
    fixes = np.vstack([fixes_near(each) for each in ORIGINS])
    error = geodetic(east_north_up(fixes, origin)[0], origin) - fixes
    assert (np.abs(error) < [1e-8, 1e-8, 1e-3]).all()


def test_a_turned_map_converts_both_ways():
    frame, geotag = MapFrame(origin=ORIGINS[0], yaw_rad=np.pi / 2), Geotag(51.501, -0.1, 20, 350)
    viewpoint = frame.viewpoint_of(geotag)
    assert viewpoint == pytest.approx([111.26, 0, 0, np.radians(10), 5], abs=0.01)
    assert frame.geotag_of(viewpoint[:3], viewpoint[3]).row == pytest.approx(geotag.row)
    assert MapFrame().geotag_of((0, 0, 0)) is None
