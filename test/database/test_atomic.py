import os
import signal
import subprocess
import sys

import pytest

from buildrec_ros.database.atomic import replacing, write_file
from buildrec_ros.errors import DatabaseError

WRITER = """
import pathlib, sys
from buildrec_ros.database.atomic import replacing
with replacing(pathlib.Path(sys.argv[1])) as file:
    file.write(b"half of something long")
    file.flush()
    print(flush=True)
    input()
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.db").write_bytes(b"old")
    return tmp_path / "a.db"


def test_a_second_writer_is_refused_and_a_killed_one_leaves_no_harm(path):
    command = [sys.executable, "-c", WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(DatabaseError, match="another process is writing"), replacing(path):
            pass
        other.kill()
    assert (other.returncode, path.read_bytes()) == (-signal.SIGKILL, b"old")
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"new", ["a.db"])


def test_an_interruption_keeps_the_old_file_and_leaves_no_draft(path):
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_bytes(), os.listdir(path.parent)) == (b"old", ["a.db"])


def test_permissions_and_links_to_the_file_are_kept(path):
    path.chmod(0o640)
    link = path.with_name("current.db")
    link.symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (
        True,
        b"new",
        0o640,
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept(path):
    os.chown(path, 1234, 5678)
    write_file(path, b"new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, b"new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)


def test_a_missing_folder_is_named(tmp_path):
    with (
        pytest.raises(DatabaseError, match=r"cannot write database .*absent/a\.db"),
        replacing(tmp_path / "absent/a.db", "database"),
    ):
        pass
