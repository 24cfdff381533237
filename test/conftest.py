import os
import signal
from pathlib import Path

import pytest

from benchmarks.datasets import DATA
from buildrec_ros.ros.loopback import loopback_environment

pytest_plugins = ["drive_support", "street_support"]

os.environ.update(loopback_environment())
# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps derived copies out of the user's cache, where the hub's models are still found."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("HF_HOME", str(usual / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real photographs, which is no part of the repository."""
    if not DATA.is_dir():
        pytest.skip(f"the real photographs are not at {DATA}: set BUILDREC_DATA")
    return DATA
