import os
import threading

import pytest
from photo_support import save

from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import InputError
from buildrec_ros.mapping.references import open_references
from buildrec_ros.sources.opening import (
    SourceOptions,
    decoded_ahead,
    open_frames,
    open_queries,
)


def labels(source):
    return [(photo.name, photo.landmark) for photo in source.photos]


def test_folders_name_the_landmarks_and_stray_files_are_passed_over(tmp_path):
    for name in "007/10.JPG", "007/2.Png", "Cafe\u0301 Nord/side/a b.jpeg", "__MACOSX/007/2.png":
        save(tmp_path / name)
    for name in ".DS_Store", "007/._2.Png", "007/Thumbs.db", "notes.txt":
        (tmp_path / name).write_bytes(b"\0")
    (tmp_path / "007/loop").symlink_to(tmp_path)
    assert labels(open_references(tmp_path)) == [
        ("007/2.Png", "007"),
        ("007/10.JPG", "007"),
        ("Café Nord/side/a b.jpeg", "Café Nord"),
    ]


def test_a_name_that_is_not_utf8_can_still_be_printed(tmp_path):
    save(tmp_path / os.fsdecode(b"caf\xe9/1.jpg"))
    (photo,) = open_references(tmp_path).photos
    assert (photo.landmark, photo.load().ndim) == (r"caf\xe9", 3)


def test_loose_photographs_are_a_landmark_each_unless_one_is_named(tmp_path, caplog):
    save(tmp_path / "hall.jpg"), save(tmp_path / "shed.jpg")
    assert labels(open_references(tmp_path)) == [("hall.jpg", "hall"), ("shed.jpg", "shed")]
    assert "--landmark" in caplog.text
    named = open_references(tmp_path, SourceOptions(landmark="farm"))
    assert labels(named) == [("hall.jpg", "farm"), ("shed.jpg", "farm")]


def test_a_manifest_needs_only_images(tmp_path):
    (tmp_path / "site.csv").write_text(
        "image,x,y,z,qx,qy,qz,qw\nphotos/hall/a.jpg\nb.jpg\nc.jpg,0,0,0,0,0,0,1"
    )
    source = open_references(tmp_path / "site.csv", SourceOptions(frame_id="site_map"))
    assert [label for _, label in labels(source)] == ["hall", "b", "site"]
    assert source.map_frame.frame_id == "site_map"


def test_inputs_follow_each_other_in_the_order_given(tmp_path):
    single, inner = save(tmp_path / "z.jpg"), save(tmp_path / "folder/a.jpg")
    (tmp_path / "list.csv").write_text("image\nz.jpg")
    source = open_frames([single, tmp_path / "list.csv", inner.parent])
    assert source.count == 3
    assert [name for name, _ in labels(source)] == [str(single), "z.jpg", str(inner)]


def test_a_missing_or_empty_source_is_refused(tmp_path):
    with pytest.raises(InputError, match="there is no file or folder"):
        open_references(tmp_path / "absent")
    with pytest.raises(InputError, match="there are no photographs in"):
        open_references(tmp_path)


def test_zubud_is_read_as_it_is_distributed(tmp_path):
    for name in "object0001.view01", "object0001.view02", "object0100.view01":
        save(tmp_path / f"png-ZuBuD/{name}.png")
    for number in 1, 2:
        save(tmp_path / f"1000city/qimage/qimg000{number}.JPG")
    truth = tmp_path / "zubud_groundtruth.txt"
    truth.write_text("TEST\tTRAIN\n001\t100\n002\t001\n")
    for folder in tmp_path, tmp_path / "png-ZuBuD":
        found = [label for _, label in labels(open_references(folder))]
        assert found == ["object0001", "object0001", "object0100"]
    for path in truth, tmp_path, tmp_path / "1000city/qimage":
        expected = [("qimg0001.JPG", "object0100"), ("qimg0002.JPG", "object0001")]
        assert labels(open_queries(path)) == expected
    truth.write_text("TEST\tTRAIN\n003\t100\n")
    with pytest.raises(InputError, match=r"line 2: there is no qimg0003\.JPG"):
        open_queries(truth)


def test_the_next_photograph_is_decoded_while_one_is_in_use():
    started = [threading.Event() for _ in range(4)]
    photos = decoded_ahead(Photo(str(i), event.set) for i, event in enumerate(started))
    assert next(photos).name == "0"
    assert started[1].wait(30) and not started[2].is_set()
    assert [photo.name for photo in photos] == ["1", "2", "3"]


def test_decoding_ahead_hands_over_every_photograph_before_a_sources_error():
    def source():
        yield Photo("0", list)
        raise InputError("bad row")

    photos = decoded_ahead(source())
    assert next(photos).name == "0"
    with pytest.raises(InputError, match="bad row"):
        next(photos)
