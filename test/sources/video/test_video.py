import cv2
import numpy as np
import pytest
from bag_support import START, S
from rosbags.rosbag2 import Writer
from video_support import packets, write_video

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.mapping.references import open_references
from buildrec_ros.outputs.bag_writer import header_fields, make_message
from buildrec_ros.sources.bag.options import BagOptions
from buildrec_ros.sources.bag.reader import standard_types
from buildrec_ros.sources.bag.topics import COMPRESSED_IMAGE
from buildrec_ros.sources.opening import SourceOptions, open_frames
from buildrec_ros.sources.video.packets import COMPRESSED_VIDEO, FFMPEG_PACKET

SCENE = cv2.resize(np.random.default_rng(0).integers(0, 256, (8, 40, 3), np.uint8), (480, 96))
IMAGES = [np.ascontiguousarray(SCENE[:, 8 * i : 8 * i + 128]) for i in range(30)]


def alike(a, b):
    return a.shape == b.shape and cv2.absdiff(a, b).mean() < 8


@pytest.mark.parametrize(
    ("name", "encoder"), [("a.mp4", "libx264"), ("a.MOV", "libx265"), ("a:b.mkv", "libx264")]
)
def test_a_file_gives_every_frame_with_its_time(tmp_path, name, encoder):
    source = open_frames([write_video(tmp_path / name, IMAGES, encoder)])
    frames = list(source.photos)
    assert source.count == 30
    assert [frame.stamp_ns for frame in frames] == [i * S // 10 for i in range(30)]
    assert all(alike(frame.load(), image) for frame, image in zip(frames, IMAGES, strict=True))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phones_rotation_turns_the_pixels_and_the_calibration(tmp_path, turns):
    path = write_video(tmp_path / "a.mp4", IMAGES[:2], rotation=90 * turns)
    options = SourceOptions(Camera(128, 96, 100, 100, 60, 40))
    frame = next(iter(open_frames([path], options).photos))
    assert alike(frame.load(), np.ascontiguousarray(np.rot90(IMAGES[0], turns)))
    assert (frame.camera.cx, frame.camera.cy) == [(40, 67), (67, 55), (55, 60)][turns - 1]


@pytest.mark.parametrize("kept", [0, 0.6])
def test_an_mp4_that_lost_its_end_is_named(tmp_path, kept):
    data = write_video(tmp_path / "a.mp4", IMAGES).read_bytes()
    (tmp_path / "a.mp4").write_bytes(data[: int(kept * len(data))])
    with pytest.raises(InputError, match=r"a\.mp4: it is damaged or cut short"):
        open_frames([tmp_path / "a.mp4"])


def test_an_mkv_that_lost_its_end_gives_the_rest_and_says_so(tmp_path, caplog):
    data = write_video(tmp_path / "a.mkv", IMAGES * 2).read_bytes()
    (tmp_path / "a.mkv").write_bytes(data[: len(data) // 2])
    assert 10 < len(list(open_frames([tmp_path / "a.mkv"]).photos)) < 40
    assert "cut short" in caplog.text


def test_time_ranges_name_a_videos_views(tmp_path):
    (tmp_path / "l.csv").write_text("landmark,start,end\nbakery,0,1.4\nschool,1.5,3\n")
    options = SourceOptions(bag=BagOptions(landmarks=tmp_path / "l.csv"))
    views = list(open_references(write_video(tmp_path / "a.mp4", IMAGES), options).photos)
    assert {view.landmark for view in views} == {"bakery", "school"}
    assert len(views) < 8


def write_bag(path, kind, format, sent):
    store = standard_types()
    with Writer(path, version=8) as bag:
        topic = bag.add_connection("/cam/image_raw/ffmpeg", kind, typestore=store)
        for order, (number, data) in enumerate(sent):
            header = make_message("std_msgs/msg/Header", header_fields(START + number * S, "cam"))
            data = np.frombuffer(data, np.uint8)
            fields = {
                COMPRESSED_IMAGE: (header, format, data),
                FFMPEG_PACKET: (header, 128, 96, format, number, 0, False, data),
                COMPRESSED_VIDEO: (header.stamp, "cam", data, format),
            }[kind]
            bag.write(
                topic, START + order * S, store.serialize_cdr(store.types[kind](*fields), kind)
            )
    return path


@pytest.mark.parametrize(
    ("kind", "format", "encoder"),
    [
        (COMPRESSED_IMAGE, "h264", "libx264"),
        (FFMPEG_PACKET, "libx264", "libx264"),
        (FFMPEG_PACKET, "hevc;nv12;bgr8;bgr8", "libx265"),
        (COMPRESSED_VIDEO, "h265", "libx265"),
    ],
)
def test_a_bags_video_gives_its_frames_from_the_first_key_frame(tmp_path, kind, format, encoder):
    sent = packets(IMAGES, encoder)[3:]
    frames = list(open_frames([write_bag(tmp_path / "bag", kind, format, sent)]).photos)
    assert [frame.stamp_ns for frame in frames] == [START + i * S for i in range(10, 30)]
    assert all(alike(frame.load(), IMAGES[10 + i]) for i, frame in enumerate(frames))


def test_a_bags_video_with_no_key_frame_is_named(tmp_path):
    sent = packets(IMAGES[:6], "libx264")[1:]
    with pytest.raises(InputError, match="has no key frame"):
        list(open_frames([write_bag(tmp_path / "bag", COMPRESSED_IMAGE, "h264", sent)]).photos)
