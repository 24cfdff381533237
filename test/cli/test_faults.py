"""The command line as a process of its own, under kills, limits and closed pipes."""

import os
import resource
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from photo_support import save_landmarks

from buildrec_ros.database.database import Database
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.mapping.references import open_references


@pytest.fixture
def database(tmp_path):
    photos = save_landmarks(tmp_path / "photos", "ab")
    build_database(open_references(photos), tmp_path / "a.db", "histogram")
    (tmp_path / "long.csv").write_text("image,landmark\n" + 5000 * "photos/a/1.png,new\n")
    return tmp_path / "a.db"


def start(database, words, **options):
    command = [sys.executable, "-m", "buildrec_ros", *words.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(command, cwd=database.parent, env=environment, **pipes, **options)


def leave_room(size_bytes):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


def heed_interrupts():
    """A shell that started the tests in the background has told them to ignore Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize(
    ("words", "blow", "status"),
    [
        ("add a.db long.csv", signal.SIGKILL, -signal.SIGKILL),
        ("build long.csv -o a.db", signal.SIGINT, 130),
    ],
)
def test_a_write_that_is_stopped_keeps_the_old_database(database, words, blow, status):
    before, draft = database.read_bytes(), database.with_name(".a.db.partial")
    process = start(database, words, preexec_fn=heed_interrupts)
    while process.poll() is None and not (draft.exists() and draft.stat().st_size):
        time.sleep(0.01)
    process.send_signal(blow)
    assert (process.communicate(), process.returncode) == (("", ""), status)
    assert database.read_bytes() == before


def test_a_write_that_finds_no_room_keeps_the_old_database(database):
    process = start(database, "remove a.db a", preexec_fn=partial(leave_room, 3000))
    assert process.communicate()[1] == "buildrec: cannot write database a.db: File too large\n"
    assert len(Database(database).landmarks) == 2
    assert not database.with_name(".a.db.partial").exists()


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("recognize a.db photos --tum out.tum", "out.tum"),
        ("evaluate a.db photos --report out.html", "out.html"),
        ("recognize a.db photos --explain out", "out/00001_1.explained.jpg"),
    ],
)
def test_an_output_that_finds_no_room_is_named_and_not_left_empty(database, words, name):
    process = start(database, words, preexec_fn=partial(leave_room, 10))
    assert f"buildrec: cannot write {name}: File too large\n" in process.communicate()[1]
    assert not [path for path in database.parent.rglob("*out*") if path.is_file()]
    assert not (database.parent / name).exists()


def test_a_reader_that_stops_listening_ends_the_command_quietly(database):
    with start(database, "recognize a.db long.csv --json") as process:
        assert process.stdout.readline().startswith('{"image": "photos/a/1.png"')
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_recognizing_plain_files_loads_no_library_that_it_does_not_need():
    code = "import sys, buildrec_ros.cli.recognize; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"rclpy", "pycolmap", "rosbags", "scipy", "sklearn", "matplotlib"} & set(loaded)
