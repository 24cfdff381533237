import pytest
from photo_support import save
from PIL.ExifTags import GPS

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.sources.manifests import read_manifest
from buildrec_ros.sources.photos import open_photo

EXIF = {GPS.GPSLatitude: (1.0, 30.0, 0.0), GPS.GPSLongitude: (2.0, 0.0, 0.0)}


def read(folder, **cells):
    save(folder / "a.jpg", gps=EXIF)
    (folder / "a.csv").write_text(f"image,{','.join(cells)}\na.jpg,{','.join(cells.values())}")
    return next(iter(read_manifest(folder / "a.csv").photos))


def test_a_row_gives_its_time_odometry_and_reading(tmp_path):
    cells = {"odom_x": "1", "odom_y": "2", "odom_yaw": "0.5", "stamp": "1700000000.1"}
    photo = read(tmp_path, gps_latitude="5", gps_longitude="6", gps_error_m="7", **cells)
    assert (photo.stamp_ns, photo.gps) == (1_700_000_000_100_000_000, Geotag(5, 6, error_m=7))
    assert [*photo.odom_from_base.translation, *photo.odom_from_base.rotation_vector] == (
        pytest.approx([1, 2, 0, 0, 0, 0.5])
    )


def test_exif_is_a_reading_and_a_rows_truth_never_is(tmp_path):
    assert read(tmp_path, sequence="007").gps == Geotag(1.5, 2)
    photo = read(tmp_path, latitude="5", longitude="-6", altitude="7", heading="8")
    assert (photo.geotag, photo.gps) == (Geotag(5, -6, 7, 8), None)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"latitude": "91", "longitude": "0"}, "off the Earth"),
        ({"latitude": "0", "longitude": "0.0"}, "no fix"),
        ({"latitude": "5", "longitude": ""}, "longitude is empty"),
        ({"longitude": "5"}, "no column 'latitude'"),
        ({"latitude": "5", "longitude": "5", "altitude": "1e6"}, "off the Earth"),
        ({"latitude": "5", "longitude": "5", "heading": "4500"}, "past 360"),
        ({"gps_latitude": "5", "gps_longitude": "200"}, "off the Earth"),
        ({"gps_latitude": "5", "gps_longitude": "5", "gps_error_m": "-1"}, "above 0 m"),
        ({"odom_x": "1", "odom_y": "1", "odom_yaw": "nan"}, "not a number"),
        ({"stamp": "1700000000000"}, "give seconds"),
    ],
)
def test_a_faulty_cell_is_refused_by_its_line(tmp_path, cells, message):
    with pytest.raises(InputError, match=f"a.csv, line 2: .*{message}"):
        read(tmp_path, **cells)


def test_a_receiver_without_a_fix_is_named_and_does_no_harm(tmp_path, caplog):
    assert read(tmp_path, gps_latitude="0", gps_longitude="0").gps == Geotag(1.5, 2)
    assert "line 2: a reading of 0, 0" in caplog.text
    assert open_photo(save(tmp_path / "b.jpg", gps=dict.fromkeys(EXIF, (0.0,) * 3))).geotag is None
    assert "b.jpg is left out: latitude 0 and longitude 0" in caplog.text
