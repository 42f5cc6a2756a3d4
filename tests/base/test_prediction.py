"""Scores, rankings, probabilities, pruning, and the memory that they take."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numba.core import event
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import config_context

from sklearn_mtl import STLClassifier
from sklearn_mtl._base import _scoring

from ..oracles import dense, small_corpora

X, y, _ = small_corpora(n_classes=70, n_samples=300, n_features=600)


@pytest.fixture(scope="module", params=[0, 0.1], ids=["dense", "sparse"])
def model(request):
    model = STLClassifier(prune=request.param, random_state=0).fit(X, y)
    assert sp.issparse(model.coef_) == bool(request.param)
    return model


def peak_memory(function):
    """Measure again if kernels were compiled or loaded, which depends on the tests run before."""
    tracemalloc.start()
    try:
        with event.install_recorder("numba:compiler_lock") as compilations:
            function()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return peak_memory(function) if compilations.buffer else peak


@pytest.mark.parametrize("rows", [X, X[:1], dense(X), dense(X[:1]), X.astype(np.float32)])
@pytest.mark.parametrize("working_memory", [1024, 0.01])
def test_scores_are_the_linear_model(model, rows, working_memory):
    expected = dense(rows) @ dense(model.coef_).T + model.intercept_
    with config_context(working_memory=working_memory):
        scores = model.set_params(n_jobs=2).decision_function(rows)
        assert_array_equal(model.predict(rows), expected.argmax(axis=1))
    assert scores.dtype == rows.dtype
    assert_allclose(scores, expected, atol=1e-4 if rows.dtype == np.float32 else 1e-12)


@given(seed=st.integers(0, 1000), k=st.integers(1, 80))
def test_top_k_breaks_ties_by_class_order(seed, k):
    model = STLClassifier().fit(np.eye(70), np.arange(70) * 2)
    model.coef_, model.intercept_ = np.eye(70), np.zeros(70)
    scores = np.random.default_rng(seed).integers(-3, 3, (5, 70))
    best = np.array([sorted(range(70), key=lambda c: -row[c])[:k] for row in scores])
    labels, values = model.predict_top_k(scores, k)
    assert_array_equal(labels, 2 * best)
    assert_array_equal(values, np.take_along_axis(scores, best, axis=1))


@pytest.mark.parametrize("n_values", [3, 300, 10**6])
def test_top_k_of_many_more_classes(n_values):
    scores = np.random.default_rng(0).integers(n_values, size=(20, 400)).astype(float)
    scores[0, 10:] = -np.inf
    best = [sorted(range(400), key=lambda c: -row[c])[:100] for row in scores]
    assert _scoring.top_k(scores, 100)[0].tolist() == best


def test_top_k_of_two_classes():
    model = STLClassifier().fit(X, y == 0)
    labels, scores = model.predict_top_k(X, 2)
    assert_array_equal(labels[:, 0], model.predict(X))
    assert_allclose(scores[labels], model.decision_function(X))


def test_probabilities_are_normalised_sigmoids(model):
    sigmoids = expit(model.decision_function(X))
    assert_allclose(model.predict_proba(X), sigmoids / sigmoids.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("target", [y, y == 0, np.c_[y == 0, y < 5]])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_probabilities_never_reach_zero_or_one(target, dtype):
    probabilities = STLClassifier().fit(X, target).predict_proba(X.astype(dtype) * 1e6)
    assert probabilities.min() > 0
    assert probabilities.max() < 1


def test_only_the_logistic_loss_has_probabilities():
    assert not hasattr(STLClassifier(loss="hinge"), "predict_proba")


def test_weights_of_the_wrong_shape_are_refused():
    model = STLClassifier().fit(X, y)
    model.coef_ = model.coef_[:, :5]
    with pytest.raises(ValueError, match="coef_ has shape"):
        model.predict(X)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e3, np.logspace(-2, 2, 600)])
def test_pruning_drops_exactly_the_weights_of_small_effect(scale):
    scaled = sp.csr_array(X * scale)
    full, pruned = (STLClassifier(prune=p, random_state=0).fit(scaled, y) for p in (0, 0.02))
    effects = np.abs(dense(full.coef_)) * dense(abs(scaled).max(axis=0))
    threshold = 0.02 * effects.max(axis=1, keepdims=True).clip(max=1)
    clear = np.abs(effects / threshold - 1) > 1e-4
    expected = np.where(effects > threshold, dense(full.coef_), 0)
    assert_array_equal(dense(pruned.coef_)[clear], expected[clear])
    assert_array_equal(pruned.intercept_, full.intercept_)
    assert 0 < np.count_nonzero(expected) < np.count_nonzero(effects)


def test_memory_follows_the_kept_weights():
    rng = np.random.default_rng(0)
    wide = sp.random_array((4000, 2**20), density=13 / 2**20, format="csr", rng=rng)
    labels = sp.eye_array(1000, format="csr", dtype=bool)[np.arange(4000) % 1000]
    model = STLClassifier(loss="squared_hinge", alpha=1).fit(wide[:40], labels[:40])
    model.predict(wide[:1])  # Compile before measuring.
    assert peak_memory(lambda: model.fit(wide, labels)) < 100e6  # Dense weights would be 4 GB.
    with config_context(working_memory=1):  # All scores would be 32 MB.
        assert peak_memory(lambda: model.predict(wide)) < 4e6
        assert peak_memory(lambda: model.predict_top_k(wide)) < 4e6


def test_one_row_does_not_copy_the_weights(model):
    row = X[:1]
    model.predict(row)
    assert peak_memory(lambda: model.predict(row)) < model.coef_.size * 4 / 2
