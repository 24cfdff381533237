import os
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.numpy

from buildrec_ros import BuildrecError, Database, Recognizer, Source, build_database
from buildrec_ros.simulation import DUSK

WITHOUT_EXTRA = """
import sys
sys.modules["openvino"] = None
from buildrec_ros.cli.main import main
sys.exit(main())
"""


def test_without_the_extra_the_error_says_what_to_install(street_folder, tmp_path):
    arguments = ["build", street_folder, "-o", tmp_path / "x.db", "--method", "learned"]
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRA, *arguments], capture_output=True)
    assert done.returncode == 2
    assert b"pip install 'buildrec_ros[learned]'" in done.stderr


@pytest.fixture(scope="module")
def views(street):
    pytest.importorskip("buildrec_ros.features.dinov2", reason="the learned extra is missing")
    return list(street.references().photos)[:4]


@pytest.fixture(scope="module")
def database(views, tmp_path_factory):
    path = tmp_path_factory.mktemp("learned") / "street.db"
    build_database(Source(views), path, "learned")
    return path


@pytest.fixture
def weights(database):
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(Database(database).options["model"], "model.safetensors")
    return safetensors.numpy.load_file(path)


def test_once_downloaded_it_opens_no_socket_and_reports_to_nobody(database, street_folder):
    script = """
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(9))
from buildrec_ros import Recognizer, open_photo
print(Recognizer(sys.argv[1]).recognize_photo(open_photo(sys.argv[2])).landmark.id)
assert sys.modules["openvino_telemetry"] is None
"""
    photo = next((street_folder / "bakery").iterdir())
    output = subprocess.check_output([sys.executable, "-c", script, database, photo], text=True)
    assert output.strip() == "bakery"


def test_a_model_folder_is_recorded_and_a_change_in_it_is_refused(
    views, weights, street, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    os.mkdir("model")
    safetensors.numpy.save_file(weights, "model/model.safetensors")
    build_database(Source(views), "street.db", "learned", {"model": "model"})
    assert Path(Database("street.db").options["model"]) == tmp_path / "model"
    frame = street.render(street.view_of(street.known[0], 12, 10), DUSK)
    assert Recognizer("street.db").recognize(frame).landmark.id == "bakery"
    weights["layernorm.weight"] = weights["layernorm.weight"] * 2
    safetensors.numpy.save_file(weights, "model/model.safetensors")
    with pytest.raises(BuildrecError, match="has changed since the database was built"):
        Recognizer("street.db")


def test_a_database_built_with_a_folder_opens_where_the_model_lies_elsewhere(
    views, weights, tmp_path, monkeypatch
):
    laptop, path = tmp_path / "laptop", tmp_path / "street.db"
    laptop.mkdir()
    safetensors.numpy.save_file(weights, laptop / "model.safetensors")
    build_database(Source(views), path, "learned", {"model": str(laptop)})
    robot = laptop.rename(tmp_path / "robot")
    assert Recognizer(path).recognize_photo(views[0]).landmark.id == "bakery"  # by the hub's cache
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.setenv("BUILDREC_MODEL", str(robot))
    assert Recognizer(path).recognize_photo(views[0]).landmark.id == "bakery"


def test_a_folder_without_the_model_is_refused_by_name(views, tmp_path):
    with pytest.raises(BuildrecError, match="does not hold DINOv2-small's weights"):
        build_database(Source(views), tmp_path / "x.db", "learned", {"model": str(tmp_path)})
