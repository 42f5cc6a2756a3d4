"""What the tests and the docstring examples share."""

import gc
import os
import shutil
import sys

import pytest

os.environ["MPLBACKEND"] = "agg"
# On problems this small, BLAS's other threads only spin, which doubles the processor time.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Imports, collection and compilation make millions of lasting objects, which the cycle collector
# would keep visiting.
gc.set_threshold(100_000)


def pytest_xdist_auto_num_workers(config):
    """Start no workers if paths are named: one file could not use them."""
    return 0 if config.args_source == config.ArgsSource.ARGS else None


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def folder_of_the_manual(request):
    """Run the manual's examples in an empty folder, with a tiny encoder in place of a download."""
    if request.path.suffix == ".rst":
        folder = request.getfixturevalue("tmp_path")
        request.getfixturevalue("monkeypatch").chdir(folder)
        tiny = request.config.rootpath / "tests" / "saved" / "encoder"
        shutil.copytree(tiny, folder / "sentence-transformers" / "all-MiniLM-L6-v2")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
