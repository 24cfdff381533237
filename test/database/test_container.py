import os
from contextlib import suppress

import numpy as np
import pytest
from photo_support import damaged

from buildrec_ros.database import container
from buildrec_ros.database.container import Container
from buildrec_ros.database.container_writer import ContainerWriter, extending
from buildrec_ros.errors import DatabaseError

WHOLE = ({"method": "any"}, [[0, 1, 2], [3, 4, 5]], [b"first", b"", b"third"])


@pytest.fixture(params=["read", "large"])
def path(request, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(container, "READ_WHOLE_BYTES", 0)
    with (tmp_path / "a.db").open("w+b") as file:
        writer = ContainerWriter(file)
        for row in WHOLE[2]:
            writer.add_row("text", row)
        writer.add_array("numbers", np.array(WHOLE[1], np.int16))
        writer.finish(WHOLE[0])
    return tmp_path / "a.db"


def contents(opened):
    return opened.metadata, opened.array("numbers").tolist(), list(opened.column("text", bytes))


def test_what_was_written_is_read(path):
    assert contents(Container(path)) == WHOLE


def test_a_file_cut_anywhere_is_refused_by_name(path):
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        with pytest.raises(DatabaseError, match=r"a\.db is (cut short|not a buildrec database)"):
            Container(path)


def test_no_alteration_changes_what_is_read(path):
    whole = path.read_bytes()
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole)))
    zeroed_pointer = whole[:12] + bytes(24) + whole[36:]
    for data in [*flipped, *damaged(whole, 100), zeroed_pointer]:
        path.write_bytes(data)
        with suppress(DatabaseError):
            assert contents(Container(path)) == WHOLE


def test_a_block_is_checked_on_first_use_and_by_verify(path):
    path.write_bytes(path.read_bytes().replace(b"third", b"THIRD"))
    opened = Container(path)
    assert opened.column("text", bytes)[0] == b"first"
    with pytest.raises(DatabaseError, match="text of view 2 fails its checksum"):
        opened.verify()


def test_a_newer_format_is_refused_by_name(path):
    path.write_bytes(path.read_bytes().replace(b"BUILDREC\x02", b"BUILDREC\x03", 1))
    with pytest.raises(DatabaseError, match=r"a\.db has format version 3.*upgrade"):
        Container(path)


def test_a_reader_keeps_the_file_that_it_opened_when_another_takes_its_name(path):
    opened = Container(path)
    path.with_name("new").write_bytes(b"anything")
    path.with_name("new").replace(path)
    assert contents(opened) == WHOLE


def test_a_file_overwritten_in_place_never_gives_other_contents(path):
    opened = Container(path)
    path.write_bytes(b"")
    if container.READ_WHOLE_BYTES:
        assert contents(opened) == WHOLE
    else:
        with pytest.raises(DatabaseError, match="overwritten while in use"):
            opened.check_unchanged()
        with pytest.raises(DatabaseError, match="fails its checksum"):
            contents(opened)


def change(base, file):
    writer = ContainerWriter(file, base)
    writer.keep(np.array([0, 2]), "none/")
    writer.add_row("text", b"fourth")
    writer.add_array("numbers", np.array([*WHOLE[1], [6, 7, 8]], np.int16))
    return writer


def test_a_change_appends_only_what_is_new_and_a_reader_keeps_the_old(path):
    old, before = Container(path), path.read_bytes()
    with extending(old) as file:
        change(old, file).finish({})
    new = Container(path)
    assert contents(new) == ({}, [*WHOLE[1], [6, 7, 8]], [b"first", b"third", b"fourth"])
    assert [block[1] for block in new.entries["numbers"]["blocks"]] == [12, 6]
    assert path.read_bytes()[container.HEADER_BYTES :].startswith(before[container.HEADER_BYTES :])
    old.check_unchanged()
    assert contents(old) == WHOLE


def test_a_change_that_is_not_committed_leaves_the_file_as_it_was(path):
    old, before = Container(path), path.read_bytes()
    with pytest.raises(KeyboardInterrupt), extending(old) as file:
        writer = change(old, file)
        file.flush()
        assert contents(Container(path)) == WHOLE  # as a kill would leave it
        writer.add_row("text", b"still buffered")
        raise KeyboardInterrupt
    assert path.read_bytes() == before


def test_a_folder_a_pipe_and_a_missing_file_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name in ".", "pipe", "absent":
        with pytest.raises(DatabaseError, match=r"not a database file|No such file"):
            Container(tmp_path / name)
