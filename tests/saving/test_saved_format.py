"""The saved file: any value goes through it, and no damaged or foreign file does.

``python -m tests.test_saved_format`` writes the kept file of the current format version.
"""

import json
import lzma
import os
import pickle
import signal
import stat
import subprocess
import sys
import zlib
from collections import Counter, OrderedDict, defaultdict
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath, PureWindowsPath
from uuid import UUID

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal
from sklearn.feature_selection import chi2
from sklearn.utils import Bunch

from sklearn_mtl import Hierarchy, __version__, load, save
from sklearn_mtl._saving import _allowed
from sklearn_mtl._saving._container import BLOCK_SIZE, write_container
from sklearn_mtl._saving._schema import VERSION

from ..fitted_models import SAVED, assert_outputs
from .test_released_models import PICKLES

posix = pytest.mark.skipif(os.name != "posix", reason="Needs POSIX files and signals")

#: One value for each case of the encoding. The kept files hold these, so change none of them.
VALUES = {
    "plain": [None, True, 2**70, -0.0, float("nan"), "\0猫\udcff"],
    "collections": [(1, [2]), {3}, frozenset("a"), {(4, 5): b"\xff"}, range(3), slice(1, None)],
    "texts": [date(2020, 2, 29), datetime(2020, 1, 1, 2), Decimal("1.10"), UUID(int=7), Path("a")],
    "packed": [list("abcdefghijklmnopq"), list(range(17)), list(np.arange(17.0))],
    "pieces": [np.arange(length) for length in range(17)],
    "arrays": [
        np.eye(2, 3, order="F"),
        np.array([1, "a"], object),
        np.ma.array([1, 2], mask=[0, 1]),
    ],
    "numpy": [np.float32(1.5), np.dtype(">i2"), np.float32, np.random.RandomState(0)],
    "sparse": [sp.csc_array(np.eye(2, 3)), sp.coo_matrix(np.eye(3, 2))],
    "constants": [chi2, float, sp.csr_array],
    "hierarchy": Hierarchy([(1, "a")], nodes=["alone"]),
    "tables": [
        pd.Series(["x", "y"], index=[5, 3], name="label"),
        pd.DataFrame({"text": ["a", "b"], 7: [1.5, 2.5]}, index=["one", "two"]),
        pl.DataFrame({"text": ["a", "b"], "size": [1, 2]}),
    ],
}

#: The cases that version 2 added.
LATER_VALUES = {
    "numbers": [1 - 2j, Fraction(1, 3), bytearray(b"a"), np.number],
    "texts": [time(1, 2), timedelta(-1, 2, 3), PurePosixPath("a/b"), PureWindowsPath("c:/a")],
    "dicts": [OrderedDict(b=1, a=2), Counter("aab"), Bunch(a=[1])],
    "cells": [pd.NA, pd.NaT, pd.Timestamp("2020-01-01 00:00:00.000000001"), pd.Timedelta(1, "ns")],
    "tables": [
        pd.Series(pd.period_range("2020", periods=2, freq="M")),
        pd.Series(pd.interval_range(0.5, 2.5, closed="left")),
        pd.Series([1, "a", pd.NA]),
        pl.DataFrame({"labels": [["a"], ["b"]], "fields": [{"x": 1}, {"x": 2}]}),
    ],
}


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(ours, np.ndarray | np.generic):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert np.isfortran(ours) == np.isfortran(theirs)
        if ours.dtype == object:
            assert_same(ours.tolist(), theirs.tolist())
        else:
            assert ours.tobytes() == theirs.tobytes()
    elif sp.issparse(ours):
        assert_same(ours.toarray(), theirs.toarray())
    elif isinstance(ours, np.random.RandomState):
        assert_same(ours.get_state(), theirs.get_state())
    elif isinstance(ours, pd.Series | pd.DataFrame | pl.DataFrame):
        assert ours.equals(theirs)
    elif isinstance(ours, float):
        assert repr(ours) == repr(theirs)
    else:
        assert ours is theirs or ours == theirs


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "model.mtl"


def load_bytes(content, path, **options):
    path.unlink(missing_ok=True)  # An earlier test may still have it mapped.
    path.write_bytes(content)
    return load(path, **options)


def saved_bytes(value, path):
    save(value, path)
    return path.read_bytes()


# Round trips

strings = st.text(st.characters(exclude_categories=()) | st.just("\0"), max_size=4)
scalars = [st.none(), st.booleans(), st.integers(), st.floats(), strings, st.binary(max_size=3)]
shapes = hnp.array_shapes(min_dims=0, min_side=0, max_side=3)
arrays = hnp.arrays(hnp.scalar_dtypes() | hnp.unicode_string_dtypes(), shapes)
alike = [st.lists(kind, min_size=15, max_size=18) for kind in scalars[1:5]]
values = st.recursive(
    st.one_of(*scalars, *alike, arrays, arrays.map(np.transpose), arrays.map(np.flip)),
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(tuple),
        st.lists(inner).map(lambda items: np.fromiter(items, object)),
        st.dictionaries(strings | st.integers() | st.tuples(strings), inner),
        inner.map(lambda shared: [shared, {"again": shared}] * 9),
    ),
    max_leaves=6,
)


@settings(max_examples=100)
@given(values, st.booleans())
def test_any_value_comes_back(path, value, mmap):
    save(value, path)
    assert_same(load(path, mmap=mmap), value)


@pytest.mark.parametrize("values", [VALUES, LATER_VALUES], ids=["first", "later"])
def test_each_case_comes_back(values, path):
    save(values, path)
    assert_same(load(path), values)


def test_plainer_forms(path):
    moments = pd.Series(pd.date_range("2020-01-01", periods=2, tz="Europe/Paris"))
    flags = pd.Series([True, None], dtype="boolean")
    save([defaultdict(list, a=[1]), sp.eye(2).todense(), moments, flags], path)
    loaded = load(path)
    assert_same(loaded[:2], [{"a": [1]}, np.eye(2)])
    assert (loaded[2].tolist(), loaded[3].tolist()) == (moments.tolist(), [True, pd.NA])


def test_a_list_that_contains_itself_is_refused(path):
    loop = []
    loop.append(loop)
    with pytest.raises(TypeError, match=r"model\[0\]: it contains itself"):
        save(loop, path)


@pytest.mark.parametrize("table", ["_CLASSES", "_CONSTANTS"])
def test_allowed_names_exist_and_are_unique(table):
    names = " ".join(getattr(_allowed, table).values()).split()
    find = _allowed.allowed_class if table == "_CLASSES" else _allowed.allowed_constant
    assert [find(name).__name__ for name in names] == list(dict.fromkeys(names))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_kept_file_of_each_version(version, path):
    kept = load_bytes(lzma.decompress((SAVED / f"format-{version}.mtl.xz").read_bytes()), path)
    assert_same(kept["values"], VALUES)
    if version == 1:  # Later models are kept by release, since they change until it is made.
        for name, (_, X, expected) in PICKLES.items():
            assert_outputs(kept["models"][name], X, expected, tolerance=1e-5)
    else:
        assert_same(kept["later values"], LATER_VALUES)


def test_layout_is_as_documented(path):
    content = saved_bytes(np.arange(3, dtype="<i2"), path)
    assert content[:24] == b"\x89SKLEARN-MTL\r\n\x1a\n" + VERSION.to_bytes(8, "little")
    start, stop = np.frombuffer(content, "<u8", 2, 24)
    assert content[40:64] == __version__.encode().ljust(24, b"\0")
    assert content[64:start] == b"\0\0\1\0\2\0".ljust(64, b"\0")
    assert json.loads(content[start:stop]) == array("<i2", 3)
    assert content[stop:] == zlib.crc32(content[:stop]).to_bytes(4, "little")


# Damaged and foreign files


def test_every_altered_byte_and_every_truncation_is_noticed(path):
    content = saved_bytes({"weights": sp.csr_array(np.eye(2))}, path)
    for position, byte in enumerate(content):
        altered = content[:position] + bytes([byte ^ 1 << position % 8]) + content[position + 1 :]
        with pytest.raises(ValueError, match=r"model\.mtl.*damaged"):
            load_bytes(altered, path)
        with pytest.raises(ValueError, match="truncated" if position else "empty"):
            load_bytes(content[:position], path)


@pytest.fixture(scope="module")
def several_blocks(path):
    return saved_bytes([np.arange(BLOCK_SIZE // 3), VALUES], path)


@given(st.data(), st.integers(1, 255), st.booleans())
def test_damage_to_a_larger_file(path, several_blocks, data, flips, mmap):
    altered = bytearray(several_blocks)
    block = data.draw(st.integers(0, 2)) * BLOCK_SIZE
    position = data.draw(st.integers(block, min(block + BLOCK_SIZE, len(altered)) - 1))
    altered[position] ^= flips
    for content in altered, several_blocks[: position + 1][:-1], several_blocks + bytes([flips]):
        with pytest.raises(ValueError, match=r"damaged|truncated|empty|pickle"):
            load_bytes(content, path, mmap=mmap)


def test_newer_file(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sklearn_mtl._saving._container.VERSION", VERSION + 1)
        patch.setattr("sklearn_mtl._saving._container.__version__", "9.1.0")
        save(1, path)
    with pytest.raises(ValueError, match=f"format version {VERSION + 1}.*newer release 9.1.0"):
        load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([1]), "looks like a pickle"),
        (zlib.compress(pickle.dumps([1])), "not written by sklearn_mtl.save"),
        (b"1 1:0.5 7:2\n" * 20, "not written by sklearn_mtl.save"),
    ],
    ids=["pickle", "compressed", "text"],
)
def test_other_files(content, message, path):
    with pytest.raises(ValueError, match=message):
        load_bytes(content, path)


def array(dtype, length, offset=0):
    return {"array": dtype, "shape": [length], "order": "C", "offset": offset}


def matrix(indices, indptr, kind="csc_array"):
    """The file's arrays are the int32 numbers 0 to 15, so a part is given by its first."""
    parts = [array("<f4", 2), array("<i4", 2, 4 * indices), array("<i4", 3, 4 * indptr)]
    return {"sparse": kind, "layout": "csc", "shape": [2, 2], "parts": parts}


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"object": "this", "state": {}}, "'this', which .* do not allow"),
        ({"object": "save", "state": {}}, "do not allow"),
        ({"object": "chi2", "state": {}}, "do not allow"),
        ({"constant": "eval"}, "do not allow"),
        ({"constant": "this.s"}, "do not allow"),
        ({"object": "STLClassifier", "state": {"predict": 1}}, "not data"),
        ({"object": "Pipeline", "state": {"predict": 1}}, "not data"),
        ({"object": "Corpus", "state": {"__array_interface__": 1}}, "not data"),
        (matrix(1, 0), "indices must lie between 0 and 1"),
        (matrix(0, 1), "should start with 0"),
        (matrix(0, 0, "chi2"), "no sparse class"),
        (array("|O", 2), "malformed"),
        (array("i4,O", 1), "unknown dtype"),
        (array("<i4", 17), "buffer is smaller"),
        (array("<i4", 1, -4), "offset must be"),
        (array("<i4", 1, 1), "misaligned"),
        (
            {"random_state": ["MT19937", {"collection": "list", "items": [1] * 624}, 625, 0, 0.0]},
            "out of range",
        ),
        ({"same": 0}, "malformed"),
        ({"reduce": "anything"}, "unknown value"),
    ],
)
def test_bad_descriptions_under_good_checksums(description, message, path):
    path.unlink(missing_ok=True)
    with path.open("x+b") as file:
        write_container(file, json.dumps(description).encode(), [np.arange(16, dtype="<i4")])
    with pytest.raises(ValueError, match=f"Cannot load.*{message}"):
        load(path)
    assert "this" not in sys.modules


def test_a_malformed_matrix_is_not_saved(path):
    weights = sp.csr_array(np.eye(2))
    weights.indices[0] = 2
    with pytest.raises(TypeError, match="malformed sparse matrix"):
        save(weights, path)


# Writing


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_failed_save_leaves_the_old_file_and_nothing_else(error, tmp_path, monkeypatch):
    def fail(_):
        raise error

    path = tmp_path / "model.mtl"
    save("old", path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        save("new", path)
    assert list(tmp_path.iterdir()) == [path]
    assert load(path) == "old"


@posix
def test_killed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.mtl"
    save("old", path)
    # The system kills the process at the write that passes the limit.
    script = """if True:
        import resource, signal, sys, numpy, sklearn_mtl
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))
        sklearn_mtl.save(numpy.ones(10**5), sys.argv[1])
    """
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGXFSZ
    assert [draft.stat().st_size for draft in tmp_path.glob(".*.tmp")] == [10**5]
    assert load(path) == "old"


@posix
def test_saving_over_a_mapped_file(path):
    numbers = np.arange(10**6)
    save(numbers, path)
    mapped = load(path)
    save(["shifted", np.ones(9), mapped], path)
    assert_array_equal(load(path)[2], numbers)
    save("short", path)
    assert_array_equal(mapped, numbers)
    assert joblib.Parallel(2)([joblib.delayed(np.sum)(mapped)]) == [numbers.sum()]


@posix
def test_permissions_and_links(tmp_path):
    path, plain, link = (tmp_path / name for name in ("model.mtl", "plain", "latest"))
    plain.touch()
    save(1, path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    save(2, link)
    assert (load(path), stat.S_IMODE(path.stat().st_mode), link.is_symlink()) == (2, 0o640, True)


def test_bad_destinations(tmp_path):
    with pytest.raises(OSError, match="it is a folder"):
        save(1, tmp_path)
    with pytest.raises(FileNotFoundError, match=r"missing.{1,2}model\.mtl'$"):
        save(1, tmp_path / "missing" / "model.mtl")


if __name__ == "__main__":
    kept = SAVED / f"format-{VERSION}.mtl.xz"
    content = saved_bytes({"values": VALUES, "later values": LATER_VALUES}, kept)
    kept.write_bytes(lzma.compress(content))
