import contextlib
import io
import json
import shutil
import subprocess
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest

from buildrec_ros.errors import ImageError
from buildrec_ros.features.image import check_image
from buildrec_ros.sources.frames import decode_frame

WIDTH, HEIGHT = 32, 20
BGR = (40, 120, 200)
YUV = (132, 81, 169)  # the same colour in BT.601's limited range
BAYER = [f"bayer_{order}" for order in ("rggb", "bggr", "gbrg", "grbg")]
DEPTHS = [
    f"{name}{bits}" for name in ("mono", "bgr", "rgb", "bgra", "rgba", *BAYER) for bits in (8, 16)
]
PACKED = [*DEPTHS, "yuv422", "yuv422_yuy2", "uyvy", "yuyv", "8UC1", "8UC3", "8UC4"]
CV_BRIDGE = """
import json, sys
import cv_bridge
from sensor_msgs.msg import Image
answers = []
for each in json.load(sys.stdin):
    message = Image(**dict(each, data=bytes(each["data"])))
    wanted = "mono8" if message.encoding.startswith("mono") else "bgr8"
    answers.append(cv_bridge.CvBridge().imgmsg_to_cv2(message, wanted).tolist())
json.dump(answers, sys.stdout)
"""


def plain_rows(encoding):
    """One colour in an encoding, written from the encoding's definition."""
    value = dict(zip("bgrayuvm", (*BGR, 255, *YUV, 77), strict=True))
    aliases = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "yuv422": "uyvy"}
    name = {**aliases, "yuv422_yuy2": "yuyv"}.get(encoding, encoding).rstrip("168")
    if name.startswith("bayer"):
        tile = np.reshape([value[letter] for letter in name[-4:]], (2, 2))
        rows = np.tile(tile, (HEIGHT // 2, WIDTH // 2))
    else:
        pixel = [value[letter] for letter in name.replace("mono", "m")]
        rows = np.tile(pixel, (HEIGHT, WIDTH // 2 if "y" in name else WIDTH))
    return (rows * 257 - 60).astype("<u2") if encoding.endswith("16") else rows.astype(np.uint8)


def image(encoding, rows, padding=0, big_endian=False, **changes):
    rows = (rows.byteswap() if big_endian else rows).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    fields = {"width": WIDTH, "height": HEIGHT, "step": rows.shape[1], "data": rows.tobytes()}
    return SimpleNamespace(encoding=encoding, is_bigendian=int(big_endian), **fields | changes)


def compressed(pixels, suffix, format):
    return SimpleNamespace(format=format, data=cv2.imencode(suffix, pixels)[1].ravel())


@pytest.mark.parametrize("encoding", PACKED)
def test_every_encoding_gives_its_colour_whatever_the_padding_and_byte_order(encoding):
    for padding, big_endian in ((0, False), (7, False), (0, True), (8, True)):
        pixels = decode_frame(image(encoding, plain_rows(encoding), padding, big_endian))
        check_image(pixels)
        grey = encoding.startswith(("mono", "8UC1"))
        assert pixels.shape == (HEIGHT, WIDTH, 3)[: 2 if grey else 3]
        assert np.abs(pixels.astype(int) - (77 if grey else BGR)).max() <= (2 * ("y" in encoding))


@pytest.mark.parametrize("encoding", ["nv12", "nv21", "nv24"])
@pytest.mark.parametrize(
    ("stride", "step_counts_both_planes"), [(32, False), (40, False), (32, True)]
)
def test_planar_yuv_gives_its_colour(encoding, stride, step_counts_both_planes):
    pair = YUV[:0:-1] if encoding == "nv21" else YUV[1:]
    pairs = stride * HEIGHT // (1 if encoding == "nv24" else 4)
    data = bytes([YUV[0]] * stride * HEIGHT + [*pair] * pairs)
    step = len(data) // HEIGHT if step_counts_both_planes else stride
    pixels = decode_frame(image(encoding, plain_rows("mono8"), data=data, step=step))
    assert pixels.shape == (HEIGHT, WIDTH, 3)
    assert np.abs(pixels.astype(int) - BGR).max() <= 2


def test_pixels_equal_those_of_cv_bridge():
    python = shutil.which("python3", path="/usr/bin")
    bridge = [python, "-I", "-c", CV_BRIDGE]
    if not python or subprocess.run(bridge, input=b"[]", capture_output=True).returncode:
        pytest.skip("the system's Python has no cv_bridge (Debian: python3-cv-bridge)")
    rng, messages = np.random.default_rng(0), []
    for encoding in [*DEPTHS, "yuv422"]:
        shape = plain_rows(encoding)
        rows = rng.integers(0, np.iinfo(shape.dtype).max + 1, shape.shape, shape.dtype)
        messages += [image(encoding, rows), image(encoding, rows, big_endian=True)]
    request = json.dumps([vars(each) | {"data": list(each.data)} for each in messages])
    answers = json.loads(subprocess.check_output(bridge, input=request.encode()))
    for message, expected in zip(messages, answers, strict=True):
        assert np.array_equal(decode_frame(message), expected), message.encoding


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("name", ["mono", "bgr", "bayer_rggb"])
def test_fewer_bits_in_sixteen_give_the_pixels_of_eight(name, bits):
    rows = plain_rows(f"{name}8")
    rows[:2] = 250
    expected, deep = decode_frame(image(f"{name}8", rows)), rows.astype("<u2") << (bits - 8)
    pixels = deep.reshape(HEIGHT, WIDTH, -1)
    for message in image(f"{name}16", deep), compressed(pixels, ".png", f"{name}16; png"):
        assert np.abs(decode_frame(message).astype(int) - expected).max() <= ("bayer" in name)


def test_an_rclpy_message_is_decoded_without_a_copy():
    sensor_msgs = pytest.importorskip("sensor_msgs.msg")
    message = sensor_msgs.Image(**vars(image("bgr8", plain_rows("bgr8"))))
    assert np.shares_memory(decode_frame(message), np.frombuffer(message.data, np.uint8))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"data": b""}, "no data"),
        ({"data": bytes(100)}, "100 bytes"),
        ({"data": bytes(WIDTH * HEIGHT * 3 + 1)}, "do not make 32x20"),
        ({"step": WIDTH, "data": bytes(WIDTH * HEIGHT)}, "step of 32"),
        ({"width": 0}, "0x20"),
        ({"width": 2**31, "height": 2**31}, "past the limit"),
        ({"encoding": "16UC1"}, "depth"),
        ({"encoding": "32FC1"}, "depth"),
        ({"encoding": "h264"}, "'h264'"),
        ({"encoding": "nv21"}, "do not make"),
    ],
)
def test_a_malformed_image_is_refused_with_its_cause(changes, reason):
    message = image("bgr8", plain_rows("bgr8"))
    with pytest.raises(ImageError, match=reason):
        decode_frame(SimpleNamespace(**vars(message) | changes))


@pytest.mark.parametrize(
    ("pixels", "suffix", "format", "expected"),
    [
        (np.full((20, 32, 3), BGR, np.uint8), ".jpg", "rgb8; jpeg compressed bgr8", BGR),
        (np.full((20, 32, 3), BGR, np.uint8), ".tiff", "", BGR),
        (np.full((20, 32, 4), (*BGR, 9), np.uint8), ".png", "bgra8; png compressed bgra8", BGR),
        (np.full((20, 32), 77, np.uint8), ".jpg", "jpeg", 77),
        (np.full((20, 32), 77 * 257, np.uint16), ".png", "mono16; png compressed ", 77),
        (plain_rows("bayer_grbg8"), ".png", "bayer_grbg8; png compressed ", BGR),
    ],
)
def test_compressed_images_give_bgr_or_grey(pixels, suffix, format, expected):
    decoded = decode_frame(compressed(pixels, suffix, format))
    assert decoded.shape == (HEIGHT, WIDTH, *np.shape(expected))
    assert np.abs(decoded.astype(int) - expected).max() <= 2


def test_exif_does_not_turn_a_frame_away_from_its_calibration():
    exif, file = PIL.Image.Exif(), io.BytesIO()
    exif[274] = 6
    PIL.Image.new("L", (WIDTH, HEIGHT)).save(file, "JPEG", exif=exif)
    assert decode_frame(SimpleNamespace(format="jpeg", data=file.getvalue())).shape == (20, 32)


def test_compressed_depth_other_codecs_and_cut_data_are_refused():
    png = compressed(np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8), ".png", "").data
    for format, data, reason in [
        ("16UC1; compressedDepth png", png, "depth"),
        ("h264", bytes(99), "no JPEG"),
        ("png", png[:999], "cut short"),
    ]:
        with pytest.raises(ImageError, match=reason):
            decode_frame(SimpleNamespace(format=format, data=data))


def test_a_huge_compressed_image_is_refused_from_its_header():
    data = bytearray(compressed(np.zeros((16, 16), np.uint8), ".jpg", "").data)
    at = data.index(b"\xff\xc0") + 5
    data[at : at + 4] = (30_000).to_bytes(2, "big") * 2
    with pytest.raises(ImageError, match="past the limit"):
        decode_frame(SimpleNamespace(format="jpeg", data=data))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_random_messages_give_usable_pixels_or_an_image_error():
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 255, (24, 24, 3), np.uint8)
    files = [compressed(noise, suffix, "").data for suffix in (".jpg", ".png", ".tiff")]
    for trial in range(1500):
        width, height = rng.integers(14, 24, 2).tolist()
        step = int(width * rng.choice([0, 1, 1.5, 2, 3, 4, 8]) + rng.choice([0, 0, 3]))
        size = int(step * height * rng.choice([1, 1, 1.5, 3]))
        encoding = str(rng.choice([*PACKED, "nv12", "nv21", "nv24", "", "8UC2"]))
        raw = image(encoding, noise[0], width=width, height=height, step=step, data=bytes(size))
        data = files[trial % 3].copy()
        data[rng.integers(-150, 150, 2)] = rng.integers(0, 256, 2)
        for message in (raw, SimpleNamespace(format="", data=data)):
            with contextlib.suppress(ImageError):
                pixels = decode_frame(message)
                assert pixels.dtype == np.uint8
                assert message is not raw or pixels.shape[:2] == (height, width)
