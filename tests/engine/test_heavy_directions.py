"""Dense rows and unscaled columns: dual ascent alone reaches the optimum, in few passes."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.preprocessing import normalize

from sklearn_mtl import STLClassifier
from sklearn_mtl._engine import _heavy, _tiles
from sklearn_mtl._engine._block import Cancellation, Settings, lay_out, solve_block
from sklearn_mtl._engine._design import make_design
from sklearn_mtl._engine._dual import DualAscent
from sklearn_mtl._engine._tasks import Tasks

from ..oracles import LOSSES, Objective, signs, with_constant
from .test_dual_ascent import DATA, X, tasks_with

TOL = 1e-3


def embeddings(n_rows, width, n_classes, seed=0):
    """Unit rows around their class's centre, with a common mean and a falling spectrum."""
    rng = np.random.default_rng(seed)
    y, spread = np.arange(n_rows) % n_classes, 1 / np.arange(1, width + 1) ** 0.5
    rows = (rng.normal(size=(n_classes, width))[y] + rng.normal(size=(n_rows, width))) * spread
    turn = np.linalg.qr(rng.normal(size=(width, width))).Q
    return normalize(rows @ turn + 0.2).astype(np.float32), y


def columns(n_rows):
    rng = np.random.default_rng(0)
    length, year = rng.lognormal(6, 0.6, n_rows).round(), rng.integers(1990, 2025, n_rows)
    return {
        "length": length[:, None],
        "year": year[:, None],
        "several": np.c_[length, year, rng.integers(1, 9, n_rows)],
    }


def one_vs_rest(y, alpha, weights):
    classes = np.unique(y)
    positives = sp.csr_array((y == classes[:, None]) * weights)
    return Tasks(positives, weights, np.full(len(classes), alpha))


def ascend(design, tasks, loss, tol=TOL, most=400):
    dual = DualAscent(design, lay_out(design, tasks, Settings(loss, tol, 100, 0)), tol, 0)
    while dual.gaps.max() > tol and dual.passes < most:
        dual.iterate()
    assert dual.gaps.max() <= tol
    return dual


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("tol", [0.05, TOL])
@pytest.mark.parametrize("kind", ["dense", "dense and unscaled", "sparse and unscaled"])
def test_the_gap_bounds_the_distance_to_the_optimum(kind, loss, tol):
    rows, y = embeddings(203, 35, 10)
    units = np.ones(36)
    if "unscaled" in kind:
        rows[:, :2], units[:2] = columns(203)["several"][:, :2], 1000
    weights = np.arange(203.0) % 3  # Some rows take no part, so tiles are not always full.
    design = make_design([sp.csr_array(rows) if "sparse" in kind else rows], 1.0)
    assert design.is_dense == ("dense" in kind)
    dual = ascend(design, one_vs_rest(y, 1.0, weights), loss, tol)
    found = design.readout @ dual.sums.astype(float)
    for task in dual.gaps.argmax(), 0:
        # The oracle is given the same problem in units that it can cope with.
        signed = signs(y == task)[:, None] * with_constant(rows.astype(float)) / units
        objective = Objective(loss, signed, np.diag(units**-2), weights)
        assert objective.excess(found[:, task] * units) <= dual.gaps[task] + 1e-5


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("extra", ["words", "words and a year", "nothing"])
def test_vectors_beside_sparse_columns_reach_the_optimum(extra, loss, monkeypatch):
    monkeypatch.setattr(_heavy, "_MIXED_ROWS", 0)
    vectors, y = embeddings(203, 35, 10)
    words = sp.random_array((203, 150), density=0.02 * (extra != "nothing"), rng=0)
    rows, units = sp.hstack([words, vectors]).toarray(), np.ones(186)
    if "year" in extra:
        rows[:, 0], units[0] = columns(203)["year"][:, 0], 1000
    weights, design = np.arange(203.0) % 3, make_design([sp.csr_array(rows)], 1.0)
    assert design.split.rest[0].nnz <= words.nnz
    tasks, found = one_vs_rest(y, 1.0, weights), np.zeros((186, 32))
    cold = ascend(design, tasks, loss)
    start = sp.csr_array(np.eye(186)[:, design.used] @ design.readout @ cold.sums[:, :10]).T
    for dual in cold, ascend(design, replace(tasks, start=start.tocsr()), loss):
        found[design.used] = design.readout @ dual.sums
        signed = signs(y == 0)[:, None] * with_constant(rows) / units
        objective = Objective(loss, signed, np.diag(units**-2), weights)
        assert objective.excess(found[:, 0] * units) <= dual.gaps[0] + 1e-5


def test_the_width_of_the_registers_changes_no_result(monkeypatch):
    rows, y = embeddings(203, 35, 32)
    design, tasks, found = make_design([rows], 1.0), one_vs_rest(y, 1.0, np.ones(203)), []
    for width in 16, 32:
        monkeypatch.setattr(_tiles, "_strip_width", lambda width=width: width)
        found.append(ascend(design, tasks, "log_loss").sums)
    assert found[0].any()
    assert_allclose(*found, atol=1e-5)


def test_vectors_beside_phrases_are_not_counted_as_their_terms():
    vectors, y = embeddings(300, 100, 10)
    phrases = normalize(sp.random_array((300, 2000), density=0.002, format="csr", rng=0))
    both = sp.hstack([phrases, vectors], "csr")
    for rows in both, both.toarray():
        assert STLClassifier().fit(rows, y).alpha_ == STLClassifier().fit(phrases, y).alpha_ == 0.01


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(1, 30), st.sampled_from([0.0, 1.0, 30.0]))
def test_dense_designs_score_as_their_weights(seed, n_rows, constant):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows, 40)) * rng.choice([0, 1, 1, 1, 1e4], 40)
    design = make_design([rows, np.asfortranarray(rows[::-1], np.float32)], constant)
    split, expected = design.split, with_constant(np.r_[rows, rows[::-1]], constant)
    assert design.is_dense
    assert design.used.tolist() == np.flatnonzero(expected.any(axis=0)).tolist()
    joined = split.rows[:, : design.shape[1]] + split.values @ split.directions.T
    assert_allclose(joined, expected[:, design.used], atol=1e-6 * abs(expected).max())
    assert_allclose(design.rows.toarray(), expected[:, design.used], rtol=1e-6)


def test_dense_rows_need_fewer_passes_and_no_sparse_copy(monkeypatch):
    monkeypatch.setattr(_heavy, "_MIXED_ROWS", np.inf)
    rows, y = embeddings(2000, 128, 32)
    tasks, design = one_vs_rest(y, 0.01, np.ones(2000)), make_design([rows], 1.0)
    as_sparse = ascend(make_design([sp.csr_array(rows)], 1.0), tasks, "log_loss")
    assert ascend(design, tasks, "log_loss").passes < 0.7 * as_sparse.passes
    assert "rows" not in vars(design)


@pytest.mark.parametrize(("name", "most"), [("length", 2.5), ("year", 2.5), ("several", 4)])
@pytest.mark.parametrize(("loss", "alpha"), [("log_loss", 1e-4), ("squared_hinge", 1.0)])
def test_unscaled_columns_cost_few_more_passes(name, most, loss, alpha):
    plain = ascend(make_design([X], 1.0), tasks_with(alpha), loss)
    design = make_design([sp.hstack([X, columns(len(DATA.y_train))[name]], "csr")], 1.0)
    assert ascend(design, tasks_with(alpha), loss).passes < most * plain.passes


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_a_warm_start_keeps_the_weight_of_an_unscaled_column(layout):
    rows, y = embeddings(400, 64, 10)
    design = make_design([layout(np.c_[rows, columns(400)["year"]])], 1.0)
    cold = one_vs_rest(y, 0.1, np.ones(400))
    start = solve_block(design, cold, Settings("log_loss", 1e-8, 99, 0), 0, Cancellation())
    warm = ascend(design, replace(cold, start=start.weights), "log_loss")
    assert warm.passes < ascend(design, cold, "log_loss").passes
