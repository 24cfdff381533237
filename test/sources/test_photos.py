import struct
import zlib
from contextlib import suppress

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from photo_support import damaged, picture, save
from PIL.ExifTags import GPS, Base

from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.features.image import check_image, size_of, to_grey
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.sources.photos import open_photo, read_header, read_photo

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.Image", "ignore:::PIL.TiffImagePlugin")


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_comes_upright(tmp_path, orientation, suffix):
    path = save(tmp_path / f"a.{suffix}", orientation=orientation)
    upright = PIL.ImageOps.exif_transpose(PIL.Image.open(path))
    assert np.array_equal(read_photo(path)[..., ::-1], upright)
    assert read_header(path).size == upright.size


def test_real_photographs_of_every_orientation_show_one_scene(shared_data):
    first, *others = map(read_photo, sorted(shared_data.glob("user_files/exif/landscape_*")))
    assert len(others) == 7
    assert max(difference(first, other) for other in others) < 20


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_sensors_calibration_turns_with_the_photograph(tmp_path, orientation):
    sensor = Camera(96, 64, 80, 90, 45, 35, distortion=(-0.1, 0.02, 0.03, -0.04, 0))
    pixels = np.zeros((64, 96, 3), np.uint8)
    pixels[10, 80] = 255
    photo = open_photo(save(tmp_path / "a.png", pixels, orientation), calibration=sensor)
    dot = np.argwhere(photo.load()[..., 0])[:, ::-1]
    before, after = sensor.rays(np.array([[80, 10]])), photo.camera.rays(dot)
    assert np.sort(abs(after)) == pytest.approx(np.sort(abs(before)), abs=1e-5)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGBA", "png"), ("P", "png"), ("P", "gif"), ("CMYK", "jpg"), ("CMYK", "tif"), ("RGB", "bmp")],
)
def test_colour_modes_give_the_pictures_colours(tmp_path, mode, suffix):
    stored = PIL.Image.fromarray(picture()[..., ::-1]).convert(mode, palette=PIL.Image.ADAPTIVE)
    stored.save(tmp_path / f"a.{suffix}", quality=95)
    assert difference(read_photo(tmp_path / f"a.{suffix}"), picture()) < 12


@pytest.mark.parametrize("mode", ["L", "LA"])
def test_grey_stays_grey(tmp_path, mode):
    PIL.Image.fromarray(to_grey(picture())).convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(read_photo(tmp_path / "a.png"), to_grey(picture()))


@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("gain", [257, 64, 16, 4, 1])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, suffix, grey, gain):
    pixels = to_grey(picture()) if grey else picture()
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), pixels.astype(np.uint16) * gain)
    assert np.array_equal(read_photo(tmp_path / f"a.{suffix}"), pixels)


@pytest.mark.parametrize("suffix", ["heic", "avif"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_phones_formats_are_read_like_a_jpeg(tmp_path, suffix, orientation):
    gps = {GPS.GPSLatitude: (1.0, 2.0, 3.0), GPS.GPSLongitude: (1.0, 2.0, 3.0)}
    paths = [save(tmp_path / f"a.{end}", None, orientation, gps=gps) for end in (suffix, "jpg")]
    ours, jpeg = (open_photo(path, calibration=Camera(96, 64, 80, 81, 45, 30)) for path in paths)
    assert ours.camera == jpeg.camera
    assert read_header(paths[0]) == read_header(paths[1])
    assert np.abs(ours.load().astype(int) - jpeg.load()).mean() < 10


def test_deep_colour_is_turned_upright(tmp_path):
    upright = read_photo(save(tmp_path / "a.tif", None, 6))
    data = bytearray(cv2.imencode(".tif", picture().astype(np.uint16) * 16)[1])
    planar = data.rindex(struct.pack("<HHI", Base.PlanarConfiguration, 3, 1))
    data[planar : planar + 10] = struct.pack("<HHIH", Base.Orientation, 3, 1, 6)
    (tmp_path / "b.tif").write_bytes(data)
    assert np.array_equal(read_photo(tmp_path / "b.tif"), upright)


def test_fifty_megapixels_come_reduced_with_their_calibration(tmp_path):
    cv2.imwrite(str(tmp_path / "a.jpg"), cv2.resize(to_grey(picture()), (8161, 6120)))
    photo = open_photo(tmp_path / "a.jpg", calibration=Camera(8161, 6120, 6e3, 6e3, 4080, 3059.5))
    assert size_of(photo.load()) == photo.camera.size == (2041, 1530)
    assert (photo.camera.fy, photo.camera.cx) == pytest.approx((1500, 1020))


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    data = bytearray(cv2.imencode(".png", picture())[1])
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(ImageError, match="limit of 120 megapixels"):
        read_photo(tmp_path / "a.png")


@pytest.mark.parametrize(("keep", "message"), [(0, "not a JPEG"), (-300, "truncated")])
def test_a_file_cut_short_is_named_and_never_padded(tmp_path, keep, message):
    path = save(tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ImageError, match=rf"a\.jpg.*{message}"):
        open_photo(path).load()


@pytest.mark.parametrize(
    ("exif", "focal"),
    [
        ({Base.FocalLengthIn35mmFilm: 36}, 96),
        (
            {
                Base.FocalLength: 50.0,
                Base.FocalPlaneXResolution: 2540.0,
                Base.ExifImageWidth: 4800,
                Base.ExifImageHeight: 3200,
            },
            100,
        ),
        ({Base.FocalLengthIn35mmFilm: 36, Base.ExifImageWidth: 96, Base.ExifImageHeight: 96}, None),
        ({Base.FocalLengthIn35mmFilm: 0, Base.FocalLength: 5.0}, None),
    ],
    ids=["equivalent", "focal plane, scaled down", "cropped", "unknown sensor"],
)
def test_exif_gives_a_rough_calibration_where_it_can(tmp_path, exif, focal):
    camera = open_photo(save(tmp_path / "a.jpg", exif=exif, orientation=6)).camera
    assert (camera and camera.fx) == pytest.approx(focal)
    assert not camera or (camera.size, camera.cx, camera.focal_error) == ((64, 96), 31.5, 0.05)


def test_gps_has_its_signs(tmp_path):
    gps = {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 0.0, 36.0), 5: b"\x01", 6: 4.0}
    assert read_header(save(tmp_path / "a.jpg", gps=gps)).geotag.row[:3] == pytest.approx(
        (-33.5, -70.01, -4)
    )


def test_a_real_photograph_gives_its_focal_length_and_position(shared_data):
    header = read_header(shared_data / "user_files/exif/DSCN0012.jpg")
    assert header.focal_px == pytest.approx(518, abs=1)
    assert header.geotag.row[:2] == pytest.approx((43.467157, 11.885395))


def test_a_calibration_for_another_size_is_refused(tmp_path):
    with pytest.raises(InputError, match="96x64 pixels, but its calibration is for 640x480"):
        open_photo(save(tmp_path / "a.jpg"), calibration=Camera(640, 480, 500, 500, 320, 240))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_damaged_photograph_gives_usable_pixels_or_an_image_error(tmp_path, suffix):
    gps = {GPS.GPSLatitude: (1.0, 2.0, 3.0), GPS.GPSLongitude: (1.0, 2.0, 3.0)}
    exif = {Base.FocalLengthIn35mmFilm: 36, Base.ExifImageWidth: 24, Base.ExifImageHeight: 16}
    path = save(tmp_path / f"a.{suffix}", picture(size=(24, 16)), 6, exif, gps)
    for data in damaged(path.read_bytes(), 150):
        path.write_bytes(data)
        photo = open_photo(path)
        with suppress(ImageError):
            pixels = photo.load()
            check_image(pixels)
            assert not photo.camera or photo.camera.size == size_of(pixels)


def test_damaged_exif_data_does_not_cost_the_photograph(tmp_path):
    path = save(tmp_path / "a.jpg", exif={Base.FocalLengthIn35mmFilm: 36}, gps={1: "N"})
    whole = path.read_bytes()
    start = whole.index(b"Exif") + 6
    for place in range(start, whole.index(b"\xff\xdb")):
        path.write_bytes(whole[:place] + b"\xfe" + whole[place + 1 :])
        assert read_photo(path).shape == (64, 96, 3)
