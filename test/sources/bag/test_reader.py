import contextlib
import shutil
import sqlite3
import tracemalloc

import numpy as np
import pytest
import yaml
from bag_support import CAMERA, START, Recording, S, noise, photos
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.outputs.drive_writer import image_fields, write_drive
from buildrec_ros.sources.bag.drive import open_frames, open_queries
from buildrec_ros.sources.bag.files import is_bag
from buildrec_ros.sources.bag.reader import Bag, standard_types
from buildrec_ros.sources.bag.topics import COMPRESSED_IMAGE, find_camera

FRAMES = 5


def copy_to_ros2(source, path, storage, mode):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with Bag(source) as bag, writer:
        connections = {
            name: writer.add_connection(name, topic.type, typestore=standard_types())
            for name, topic in bag.topics.items()
        }
        for record in bag.records(bag.topics):
            writer.write(connections[record.topic], record.time_ns, record.data)
    return path


def copy_to_ros1(source, path, compression=None):
    types = get_typestore(Stores.ROS1_NOETIC)
    definition = "geometry_msgs/TransformStamped[] transforms"
    types.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with Bag(source) as bag, writer:
        connections = {
            name: writer.add_connection(name, topic.type, typestore=types)
            for name, topic in bag.topics.items()
        }
        for record in bag.records(bag.topics):
            data = standard_types().cdr_to_ros1(record.data, record.type)
            writer.write(connections[record.topic], record.time_ns, data)
    return path


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "plain"
    write_drive(path, photos(FRAMES))
    return path


def assert_whole(path, count=FRAMES):
    source = open_queries(path)
    assert source.count == count
    for frame, photo in zip(source.photos, photos(count), strict=True):
        assert np.array_equal(frame.load(), photo.load())
        assert (frame.stamp_ns, frame.camera) == (photo.stamp_ns, CAMERA)
        assert max(frame.map_from_camera.distance_to(photo.map_from_camera)) < 1e-6


@pytest.mark.parametrize(
    "form",
    [(storage, mode) for storage in ("MCAP", "SQLITE3") for mode in ("NONE", "FILE", "MESSAGE")]
    + [("MCAP", "STORAGE")],
    ids="-".join,
)
def test_every_storage_and_compression_gives_the_same_frames(plain, tmp_path, form):
    path = copy_to_ros2(plain, tmp_path / "drive", *form)
    assert_whole(path)
    (file,) = path.glob("drive.*")
    assert is_bag(path) and is_bag(file)
    if form[1] in ("NONE", "STORAGE"):
        assert_whole(file)
    else:
        with pytest.raises(InputError, match="folder"):
            open_frames(file)


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_a_ros_1_bag_gives_the_same_frames(plain, tmp_path, compression):
    assert_whole(copy_to_ros1(plain, tmp_path / "drive.bag", compression))


def test_a_real_ros_1_bag_is_read(shared_data):
    (frame,) = open_frames(shared_data / "user_files/bags/aruco_images.bag").photos
    assert frame.load().shape == (960, 1280, 3)
    assert frame.stamp_ns == 1491682360_314066469
    assert frame.camera.fx == pytest.approx(1014.343)


def test_a_bag_from_before_definitions_were_stored_is_read(tmp_path):
    write_drive(tmp_path / "old", photos(FRAMES), storage="sqlite3", codec="png")
    with contextlib.closing(sqlite3.connect(tmp_path / "old/old.db3")) as file:
        file.executescript("DROP TABLE message_definitions; DROP TABLE schema")
    assert_whole(tmp_path / "old/metadata.yaml")


@pytest.mark.parametrize("with_metadata", [True, False])
def test_the_parts_of_a_split_bag_follow_in_numeric_order(tmp_path, with_metadata):
    split, names = tmp_path / "split", [f"split_{number}.mcap" for number in range(11)]
    split.mkdir()
    for name, photo in zip(names, photos(11), strict=True):
        write_drive(tmp_path / name, [photo])
        shutil.copy(tmp_path / name / f"{name}.mcap", split / name)
    if with_metadata:
        write_drive(tmp_path / "whole", photos(11))
        metadata = yaml.safe_load((tmp_path / "whole/metadata.yaml").read_text())
        metadata["rosbag2_bagfile_information"]["relative_file_paths"] = names
        (split / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    assert_whole(split, 11)


def test_a_folder_of_unrelated_bags_or_of_photographs_is_not_one_bag(plain, tmp_path):
    for name in ("monday.mcap", "tuesday.mcap"):
        shutil.copy(plain / "plain.mcap", tmp_path / name)
    with pytest.raises(InputError, match=r"several recordings \(monday"):
        Bag(tmp_path)
    (tmp_path / "church").mkdir()
    assert not is_bag(tmp_path)


@pytest.mark.parametrize("with_metadata", [True, False])
def test_an_mcap_cut_short_gives_its_readable_part(tmp_path, caplog, with_metadata):
    written = photos(12, (480, 640))
    write_drive(tmp_path / "cut", written)
    file = tmp_path / "cut/cut.mcap"
    file.write_bytes(file.read_bytes()[:3_000_000])
    if not with_metadata:
        (tmp_path / "cut/metadata.yaml").unlink()
    source = open_queries(tmp_path / "cut")
    assert source.count == 8
    for frame, photo in zip(source.photos, written[:8], strict=True):
        assert np.array_equal(frame.load(), photo.load()) and frame.map_from_camera
    assert "cut short" in caplog.text


def test_a_bag_with_nothing_readable_names_the_cause(plain, tmp_path):
    files = [
        copy_to_ros1(plain, tmp_path / "one.bag"),
        copy_to_ros2(plain, tmp_path / "sql", "SQLITE3", "NONE") / "sql.db3",
        copy_to_ros2(plain, tmp_path / "cap", "MCAP", "NONE") / "cap.mcap",
    ]
    for file in files:
        for size in (file.stat().st_size // 2, 0):
            file.write_bytes(file.read_bytes()[:size])
            with pytest.raises(InputError, match=f"{file.name}.* cut short"):
                open_frames(file)


def test_damaged_bags_give_frames_or_an_input_error(plain, tmp_path):
    rng = np.random.default_rng(0)
    write_drive(tmp_path / "small", photos(3, (16, 16)))
    files = [
        copy_to_ros1(tmp_path / "small", tmp_path / "one.bag"),
        copy_to_ros2(tmp_path / "small", tmp_path / "sql", "SQLITE3", "NONE") / "sql.db3",
        tmp_path / "small/small.mcap",
        tmp_path / "small/metadata.yaml",
    ]
    for file in files:
        whole = np.frombuffer(file.read_bytes(), np.uint8)
        for _ in range(25):
            data = whole.copy()
            data[rng.choice(np.flatnonzero(whole), 4)] = rng.integers(0, 256, 4)
            file.write_bytes(data.tobytes())
            with contextlib.suppress(InputError):
                for frame in open_queries(file).photos:
                    assert frame.load().size >= 16 * 16
        file.write_bytes(whole.tobytes())


def test_a_damaged_message_is_one_bad_frame(tmp_path):
    write_drive(tmp_path / "bag", photos(3), storage="sqlite3")
    with contextlib.closing(sqlite3.connect(tmp_path / "bag/bag.db3")) as file, file:
        file.execute("UPDATE messages SET data = 7 WHERE timestamp = ?", [START + S])
    first, bad, last = open_queries(tmp_path / "bag").photos
    assert first.load().shape == last.load().shape
    with pytest.raises(ImageError, match="cannot be read"):
        bad.load()


def test_a_path_that_sqlite_would_misread_is_named(tmp_path):
    write_drive(tmp_path / "bag", photos(1), storage="sqlite3")
    with pytest.raises(InputError, match="cannot have #"):
        Bag((tmp_path / "bag").rename(tmp_path / "run #2"))


def test_memory_does_not_follow_the_length_of_a_bag(tmp_path):
    write_drive(tmp_path / "long", photos(120, (480, 640)))
    source = open_queries(tmp_path / "long")
    tracemalloc.start()
    assert sum(frame.load().size for frame in source.photos) == 120 * 480 * 640
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * 480 * 640


def camera_of(recording, tmp_path, *names):
    with Bag(recording.save(tmp_path / "bag")) as bag:
        return find_camera(bag, *names)


def test_depth_debug_and_compressed_copies_are_no_second_camera(tmp_path):
    recording = Recording().image(0).info(0).info(0, topic="/depth/camera_info")
    recording.image(0, "/depth/image", encoding="16UC1").image(0, "/recognizer/debug_image")
    jpeg = image_fields(noise(0), "jpeg")
    recording.add("/cam/image_raw/compressed", COMPRESSED_IMAGE, 0, "optical", jpeg)
    assert camera_of(recording, tmp_path) == ("/cam/image_raw", "/cam/camera_info")


@pytest.mark.parametrize("name", ["", "/rear/image"])
def test_several_cameras_or_a_wrong_name_list_the_topics(tmp_path, name):
    recording = Recording().image(0, "/left/image").image(0, "/right/image")
    with pytest.raises(InputError, match=r"/left/image \(1\), /right/image \(1\)"):
        camera_of(recording, tmp_path, name)


@pytest.mark.parametrize(("camera", "info"), [("left/image", None), ("right/image", "/info")])
def test_a_camera_never_takes_the_calibration_of_another(tmp_path, camera, info):
    recording = Recording().image(0, "/left/image", "left").image(0, "/right/image", "right")
    recording.info(0, topic="/info", frame="right")
    assert camera_of(recording, tmp_path, camera) == (f"/{camera}", info)


def test_a_bag_without_images_says_what_it_has(tmp_path):
    with pytest.raises(InputError, match="no images; it has /cam/camera_info"):
        camera_of(Recording().info(0), tmp_path)


def test_stamps_are_the_headers_unless_those_are_empty(tmp_path):
    recording = Recording().image(0).image(1, header={})
    frames = open_frames(recording.save(tmp_path / "bag")).photos
    assert [frame.stamp_ns - START for frame in frames] == [0, S + S // 100]


def test_an_existing_bag_is_never_overwritten(plain):
    with pytest.raises(InputError, match="exists"):
        write_drive(plain, photos(1))
    assert_whole(plain)
