import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real data sets, named by SKLEARN_MTL_DATA."""
    if "SKLEARN_MTL_DATA" not in os.environ:
        pytest.skip("SKLEARN_MTL_DATA is not set")
    return Path(os.environ["SKLEARN_MTL_DATA"])
