import os
import signal
from pathlib import Path

import pytest

from buildrec_ros.ros.loopback import loopback_environment

pytest_plugins = ["street_support"]

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

os.environ.update(loopback_environment())
# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real photographs, which is no part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real photographs are not at ../shared/data")
    return SHARED_DATA
