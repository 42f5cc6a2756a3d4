import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from joblib import parallel_config

from sklearn_mtl._cuda import _copies, _costs, _runtime
from sklearn_mtl._cuda._devices import check_device

from .emulator import Compiler, CuPy

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real data sets, named by SKLEARN_MTL_DATA."""
    if "SKLEARN_MTL_DATA" not in os.environ:
        pytest.skip("SKLEARN_MTL_DATA is not set")
    return Path(os.environ["SKLEARN_MTL_DATA"])


@pytest.fixture
def processes():
    """joblib's loky backend. Tests share its workers, which take seconds to start."""
    with parallel_config("loky", max_nbytes=100):  # Workers get read-only memmaps.
        yield


@pytest.fixture(params=["threads", "processes"])
def backend(request):
    """Runs a test once on joblib's threads and once on its processes."""
    if request.param == "processes":
        request.getfixturevalue("processes")


@pytest.fixture(scope="session")
def compiler(tmp_path_factory):
    """What builds CUDA kernels for the emulator."""
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("The emulator needs Linux and g++")
    return Compiler(tmp_path_factory.mktemp("kernels"))


@pytest.fixture
def everything_pays(monkeypatch):
    """Sends even the smallest job to the card."""
    monkeypatch.setattr(_costs, "_is_faster", lambda *_: True)


@pytest.fixture
def emulator(compiler, monkeypatch, everything_pays):
    """The emulator, in CuPy's place."""
    # An installed CuPy has lazy modules, which would load against the emulator once looked at.
    for name in {"cupyx", *sys.modules}:
        if name.partition(".")[0] in ("cupy", "cupyx"):
            monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setitem(sys.modules, "cupy", CuPy(compiler))
    monkeypatch.setattr(_copies, "_entries", {})
    _runtime._module.cache_clear()
    yield sys.modules["cupy"]
    _runtime._module.cache_clear()


@pytest.fixture
def gpu(everything_pays):
    """CuPy, if it has a device."""
    try:
        check_device("cuda")
    except (ImportError, RuntimeError) as error:
        pytest.skip(str(error))
    return sys.modules["cupy"]


@pytest.fixture(params=["emulator", "gpu"])
def card(request):
    """Runs a test once with each of the two behind ``device="cuda"``."""
    return request.getfixturevalue(request.param)
