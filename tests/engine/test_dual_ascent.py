"""Dual ascent by itself: its certificate against brute force, and its work in passes."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import entr
from sklearn.feature_extraction.text import TfidfTransformer

from sklearn_mtl._engine import _losses
from sklearn_mtl._engine._block import Cancellation, Settings, lay_out, solve_block
from sklearn_mtl._engine._design import make_design
from sklearn_mtl._engine._dual import DualAscent
from sklearn_mtl._engine._schedule import Step
from sklearn_mtl._engine._tasks import Tasks
from sklearn_mtl._engine._uniform import uniform_duals
from sklearn_mtl.datasets import make_transfer_corpora

from ..oracles import LOSSES

DATA = make_transfer_corpora(3000, n_classes=100, n_external_samples=300, random_state=0)
X = TfidfTransformer(sublinear_tf=True).fit_transform(DATA.X_train)
DESIGN = make_design([X], 1.0)


def tasks_with(alpha):
    positives = sp.csr_array((DATA.y_train == np.arange(20, 52)[:, None]).astype(float))
    return Tasks(positives, np.ones(X.shape[0]), np.full(32, alpha))


def passes_to_converge(tasks, loss):
    dual = DualAscent(DESIGN, lay_out(DESIGN, tasks, Settings(loss, 1e-3, 100, 0)), 1e-3, 0)
    while dual.gaps.max() > 1e-3 and dual.passes < 100:
        dual.iterate()
    return dual.passes


@pytest.mark.parametrize("loss", LOSSES)
def test_the_gap_is_the_true_one_while_the_intercept_lags(loss):
    tasks = tasks_with(0.01 if loss == "log_loss" else 1.0)
    block = lay_out(DESIGN, tasks, Settings(loss, 1e-3, 100, 0))
    dual = DualAscent(DESIGN, block, 0.1, 0)
    dual.iterate()
    dual._lags += 0.03  # More than is usually left, so that its terms show.
    dual._heavy -= 0.03
    dual._schedule.step = Step.MEASURE
    dual.iterate()
    rows, costs, a = DESIGN.rows.astype(float), block.costs.astype(float), dual._duals.astype(float)
    u, summed = dual.sums.astype(float), rows.T @ (costs * a)
    primal = (abs(costs) * LOSSES[loss](np.sign(costs) * (rows @ u))).sum(0) + (u**2).sum(0) / 2
    bound = (abs(costs) * _losses.gain(block.loss, a)).sum(0) - (summed**2).sum(0) / 2
    assert abs(u - summed).max() > 0.02
    np.testing.assert_allclose(dual.gaps, primal / bound - 1, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("alpha", [0.01, 0.1, 1.0, 10.0, 100.0])
def test_few_passes_suffice_under_any_usual_penalty(alpha):
    assert passes_to_converge(tasks_with(alpha), "log_loss") < 9


def test_a_start_from_a_stronger_penalty_costs_little_more_than_none():
    start = solve_block(
        DESIGN, tasks_with(0.01), Settings("log_loss", 1e-3, 9, 0), 0, Cancellation()
    )
    cold = tasks_with(0.001)
    warm = replace(cold, start=start.weights)
    assert passes_to_converge(warm, "log_loss") < 2 + passes_to_converge(cold, "log_loss")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(2, 3), st.sampled_from([0.0, 2.0]))
def test_mixed_rows_score_as_the_weights_of_their_corpus(seed, n_corpora, constant):
    rng = np.random.default_rng(seed)
    corpora = [
        sp.random_array((rng.integers(1, 6), 7), density=0.3, rng=rng).tocsr() for _ in "123"
    ]
    corpora = corpora[:n_corpora]
    mixing = np.tril(rng.uniform(0.5, 2, (n_corpora, n_corpora)))
    design = make_design(corpora, constant, mixing, report_all=True)
    u, weights = rng.normal(size=design.rows.shape[1]), np.zeros(design.n_weights)
    weights[design.used] = design.readout @ u
    pairs = zip(corpora, weights.reshape(n_corpora, -1), strict=True)
    expected = np.concatenate([rows @ w[:-1] + constant * w[-1] for rows, w in pairs])
    np.testing.assert_allclose(design.rows @ u, expected, atol=1e-5)
    back = design.coordinates(sp.csr_array(weights[None]))
    np.testing.assert_allclose(back[:, 0], u, atol=1e-4)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("constant", [0.0, 1.0])
def test_uniform_duals_are_the_best_with_one_value_on_each_side(container, constant):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(0.1, 0.2, (60, 40)), rng.uniform(0.5, 2, 60)
    members = np.arange(60) < np.c_[[0, 1, 5, 50]]
    penalties = np.array([[30.0, 30, 30, 30], [1, 0.5, 0.1, 2]])
    tasks = Tasks(sp.csr_array(members * weights), weights, penalties[0])
    found = uniform_duals(make_design([container(X)], constant), tasks, penalties)

    def negative_dual(pair, is_positive, penalty):
        duals, costs = np.where(is_positive, *pair), weights / penalty
        u = (np.where(is_positive, costs, -costs) * duals) @ np.c_[X, np.full(60, constant)]
        return u @ u / 2 - costs @ (entr(duals) + entr(1 - duals))

    for k, t in np.ndindex(penalties.shape):
        task = members[t], penalties[k, t]
        best = minimize(negative_dual, [0.1, 0.1], task, bounds=[(1e-9, 1 - 1e-9)] * 2)
        assert negative_dual(found[k, t], *task) == pytest.approx(best.fun, rel=1e-4)
