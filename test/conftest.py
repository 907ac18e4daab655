import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def test_data():
    """The folder of public data sets and bags."""
    if "CTP_TEST_DATA" not in os.environ:
        pytest.skip("set CTP_TEST_DATA to the folder of public data sets")
    return Path(os.environ["CTP_TEST_DATA"])
