"""The stored form of the weights, and the shortcuts of prediction, against dense arithmetic."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_expit, softmax
from sklearn import config_context

from sklearn_mtl import SCutClassifier, STLClassifier, TopDownClassifier
from sklearn_mtl._data import _validation, check_features, is_ready

from ..oracles import dense

N_CLASSES, N_FEATURES = 203, 90


def model_with(weights):
    model = STLClassifier()
    model._set_model(np.arange(len(weights)), None, sp.csr_array(weights), 1.0)
    model.n_features_in_ = weights.shape[1] - 1
    return model


def problem(seed, rarity=6):
    """Return weights whose columns range from empty to full, and rows from empty to full."""
    rng = np.random.default_rng(seed)
    shares = rng.permutation(np.linspace(0, 1, N_FEATURES + 1)) ** rarity
    weights = rng.normal(size=(N_CLASSES, N_FEATURES + 1)).astype(np.float32)
    weights *= rng.random(weights.shape) < shares
    X = rng.normal(size=(12, N_FEATURES))
    return weights, X * (rng.random(X.shape) < np.linspace(0, 1, 12)[:, None])


@given(seed=st.integers(0, 1000), rarity=st.sampled_from([0.3, 6]), k=st.integers(1, 70))
def test_stored_weights_and_scores_are_those_given(seed, rarity, k):
    weights, X = problem(seed, rarity)
    model, expected = model_with(weights), X @ weights[:, :-1].T + weights[:, -1]
    assert sp.issparse(model.coef_) == (rarity == 6)
    assert_array_equal(np.c_[dense(model.coef_), model.intercept_], weights)
    assert model._get_weights(1.0).nnz == np.count_nonzero(weights)
    for rows in (X, sp.csr_matrix(X)):
        assert_allclose(scores := model.decision_function(rows), expected, atol=1e-12)
        best = np.argsort(-scores, kind="stable")[:, :k]
        assert_array_equal(model.predict_top_k(rows, k)[0], best)
    assert_allclose(model.decision_function(np.asfortranarray(X[5:8])), expected[5:8], atol=1e-12)


@given(seed=st.integers(0, 1000), n_classes=st.integers(3, 20), rarity=st.sampled_from([0.3, 6]))
def test_scores_of_few_classes(seed, n_classes, rarity):
    weights, X = problem(seed, rarity)
    weights = weights[:n_classes]
    scores = model_with(weights).decision_function(sp.csr_array(X))
    assert_allclose(scores, X @ weights[:, :-1].T + weights[:, -1], atol=1e-12)


@pytest.mark.parametrize("level", [-2000, -41, -39, 0, 2000])
def test_probabilities_at_any_level_of_the_scores(level):
    model = model_with(np.eye(3, 4, dtype=np.float32))
    scores = level + np.array([[0.0, -1, -5]])
    assert_allclose(model.predict_proba(scores), softmax(log_expit(scores), axis=1))


@given(rows=st.lists(st.lists(st.integers(-1, 4), max_size=3), min_size=1, max_size=4))
@example(rows=[[1, 2], [], [0, 3], [3]])
@example(rows=[[1, 2], [], [1, 1]])
def test_rows_are_ready_only_with_rising_indices_in_range(rows):
    X = sp.csr_array((len(rows), 4))
    X.indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    X.indices = np.array([j for row in rows for j in row], np.int32)
    X.data = np.ones(len(X.indices))
    sound = all(row == sorted(set(row) & {0, 1, 2, 3}) for row in rows)
    assert is_ready(model_with(np.eye(3, 5)), X) == sound


def test_unsorted_rows_are_tried_for_soundness_once(monkeypatch):
    calls, is_sound = [], _validation._is_sound
    monkeypatch.setattr(_validation, "_is_sound", lambda *a: calls.append(1) or is_sound(*a))
    X = sp.csr_array(([1.0, 2.0], [3, 0], [0, 2]), (1, 4))
    checked = check_features(model_with(np.eye(3, 5)), X, reset=False)
    assert (checked.indices.tolist(), checked.data.tolist()) == ([0, 3], [2, 1])
    assert (X.indices.tolist(), len(calls)) == ([3, 0], 1)


def test_only_long_columns_are_filled():
    weights, _ = problem(0)
    lengths, stored = np.count_nonzero(weights[:, :-1], axis=0), model_with(weights).coef_
    assert_array_equal(np.diff(stored.indptr), np.where(lengths > 67, N_CLASSES, lengths))
    assert stored.nnz > lengths.sum()
    stored.check_format()


def edit_in_place(coef):
    coef.data[::3] = 1
    return coef


def drop_zeros(coef):
    coef.eliminate_zeros()
    return coef


def repeat_classes(coef):
    return sp.csc_array((coef.data, coef.indices // 2, coef.indptr), coef.shape)


def reverse_classes(coef):
    return sp.csc_array((coef.data, N_CLASSES - 1 - coef.indices, coef.indptr), coef.shape)


@pytest.mark.parametrize(
    "change", [edit_in_place, drop_zeros, repeat_classes, reverse_classes, sp.csr_matrix, dense]
)
def test_scores_follow_changed_weights(change):
    weights, X = problem(0)
    model = model_with(weights)
    model.predict(sp.csr_array(X))
    model.coef_ = change(model.coef_)
    expected = X @ dense(model.coef_.astype(float, copy=True)).T + model.intercept_
    assert_allclose(model.decision_function(sp.csr_array(X)), expected, atol=1e-12)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_few_dense_rows_are_still_checked(table):
    X, y = {"a": [1.0, 0.0], "b": [0.0, 1.0]}, ["a", "b"]
    named, unnamed = STLClassifier().fit(table(X), y), STLClassifier().fit(np.eye(2), y)
    assert named.predict(table(X)).tolist() == unnamed.predict(np.eye(2)).tolist() == y
    with pytest.raises(ValueError, match="NaN"):
        named.predict(table(X | {"a": [1.0, None]}))
    with pytest.raises(ValueError, match="infinity"):
        unnamed.predict(np.full((1, 2), np.inf))
    with pytest.raises(ValueError, match="3 features"):
        unnamed.predict(np.ones((1, 3)))
    with pytest.raises(ValueError, match="0 sample"):
        unnamed.predict(np.ones((0, 2)))
    with pytest.warns(UserWarning, match="valid feature names"):
        named.predict(np.eye(2))
    with pytest.warns(UserWarning, match="without feature names"):
        unnamed.predict(table(X))


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix, sp.csc_array, sp.lil_array])
@pytest.mark.parametrize("working_memory", [1024, 0.001])
@pytest.mark.parametrize(
    "model", [STLClassifier(), SCutClassifier(), TopDownClassifier(beam_width=1, max_leaves=3)]
)
def test_multi_label_predictions_are_the_scores_above_zero(model, working_memory, container):
    X = np.random.default_rng(0).normal(size=(120, 12))
    model.set_params(random_state=0).fit(X[:60], container((X[:60] > 0.3).astype(np.int8)))
    with config_context(working_memory=working_memory):
        predicted = model.predict(X)
    assert type(predicted) is type(container(X))
    assert predicted.dtype == np.int8
    assert 0.2 < dense(predicted).mean() < 0.6
    scores = model.decision_function(X)
    expected = scores > 0
    expected[np.arange(len(X)), scores.argmax(axis=1)] = True  # Every training row had a label.
    assert_array_equal(dense(predicted), expected)
