"""Passes that threads share give what one thread does."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_mtl import TanimotoNeighbors
from sklearn_mtl._base._layout import by_feature
from sklearn_mtl._data import _validation, sparse_directions
from sklearn_mtl._runtime import _sparse, _threads, row_lengths, thread_runs


@pytest.fixture(autouse=True)
def small_shares(monkeypatch):
    monkeypatch.setattr(_threads, "LEAST_SHARE", 10)
    monkeypatch.setattr(_validation, "_FEW_VALUES", 0)
    monkeypatch.setattr(_sparse, "_SQUARED_AT_ONCE", 500)


def skewed(n_rows, n_columns):
    rng = np.random.default_rng(0)
    present = rng.random((n_rows, n_columns)) < 2 / np.arange(1, n_columns + 1)
    return (present * rng.uniform(1, 2, present.shape)).astype(np.float32)


@pytest.mark.parametrize(
    ("n_rows", "n_entries", "least", "n_runs"),
    [(9, 1000, 0, 3), (2, 1000, 0, 2), (9, 19, 0, 1), (9, 1000, 500, 2), (0, 0, 0, 1)],
)
def test_runs_cover_the_rows(n_rows, n_entries, least, n_runs):
    runs = thread_runs(n_rows, n_entries, 3, least)
    assert len(runs) == n_runs
    assert [i for run in runs for i in range(n_rows)[run]] == list(range(n_rows))


def test_weights_by_feature():
    weights = skewed(200, 40)
    coef, intercept = by_feature(sp.csr_array(weights), 2.0, n_jobs=3)
    assert coef.nnz > np.count_nonzero(weights[:, :-1])  # Some columns are filled up.
    assert_array_equal(coef.toarray(), weights[:, :-1])
    assert_array_equal(intercept, 2 * weights[:, -1])


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_directions_of_classes(container):
    rows, members = skewed(50, 30), sp.csr_array(np.arange(50) % 10 == np.c_[:10], dtype=float)
    sums = members @ rows
    sums *= -np.log(np.maximum(np.count_nonzero(sums, axis=0) / 11, 0.5))
    sums *= sums >= 0.2 * sums.max(axis=1, keepdims=True)
    found = [sparse_directions(container(rows), members, 0.2, 0.5, n).toarray() for n in (1, 3)]
    assert_array_equal(*found)
    assert_allclose(found[0], sums / np.linalg.norm(sums, axis=1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_lengths_and_distances(container):
    rows = skewed(50, 30)
    assert_allclose(row_lengths(container(rows)), np.linalg.norm(rows, axis=1), rtol=1e-6)
    found = [TanimotoNeighbors(n_jobs=n).fit(container(rows)).kneighbors() for n in (1, 3)]
    assert_array_equal(*found)


@pytest.mark.parametrize("place", [0, 25, -1])
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("data", np.nan, "NaN"),
        ("indices", 30, "between 0 and 29"),
        ("indptr", -7, "indptr must rise"),
        ("indptr", 10**6, "indptr must rise"),
    ],
)
def test_a_fault_in_any_run_is_found(name, value, message, place):
    rows = sp.csr_array(skewed(50, 30))
    getattr(rows, name)[place] = value
    with pytest.raises(ValueError, match=message):
        TanimotoNeighbors(n_jobs=3).fit(rows)
