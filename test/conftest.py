import os
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def test_data():
    """The folder of public data sets and bags."""
    if "CTP_TEST_DATA" not in os.environ:
        pytest.skip("set CTP_TEST_DATA to the folder of public data sets")
    return Path(os.environ["CTP_TEST_DATA"])


# A robot's workspace has no training extra, and `colcon test` must still run there.
collect_ignore = [] if find_spec("torch") else ["learning", "test_tutorial.py"]
