"""Every regime and loss reaches the minimum of the objective that its documentation states."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import linprog
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from sklearn_mtl import (
    Corpus,
    MTLNeighborhoodClassifier,
    SSLNeighborhoodClassifier,
    STLClassifier,
    TLNeighborhoodClassifier,
)
from sklearn_mtl._engine import _hessian

from ..oracles import LOSSES, Objective, signs, small_corpora, weights_of, with_constant

TOL = 1e-3
EXACT = {"prune": 0, "random_state": 0}
PENALTIES = {"alpha": 0.3, "alpha_star": 0.7, "alpha_external": 0.2}

every_loss = pytest.mark.parametrize("loss", LOSSES)
every_pooling = pytest.mark.parametrize(("pooling", "k"), [("npa", 2), ("ina", 1), ("ina", 3)])


def signed(X, is_positive, constant=1.0):
    return signs(is_positive)[:, None] * with_constant(X, constant)


def neighbour_rows(model, external, t):
    """Return the signed external rows of each neighbour task of class t."""
    neighbours = model.neighbors_[t]
    pools = [neighbours] if model.pooling == "npa" else neighbours[:, None]
    return [signed(external.X, np.isin(external.y, pool)) for pool in pools if len(pool)]


def assert_stl_is_optimal(model, X, y, sample_weight=1.0, tol=TOL):
    constant = model.intercept_scaling * model.fit_intercept
    for label, w in zip(model.classes_[::-1], weights_of(model)[::-1], strict=False):
        objective = Objective(
            model.loss, signed(X, y == label, constant), model.alpha, sample_weight
        )
        assert objective.excess(w) < tol


@every_loss
@pytest.mark.parametrize("n_classes", [2, 5, 34])
def test_stl(loss, n_classes):
    X, y, _ = small_corpora(n_classes, n_samples=70)
    assert_stl_is_optimal(STLClassifier(loss=loss, alpha=0.1, **EXACT).fit(X, y), X, y)


@given(
    seed=st.integers(0, 10_000),
    loss=st.sampled_from(list(LOSSES)),
    alpha=st.sampled_from([1e-2, 1.0, 1e3]),
    scale=st.sampled_from([1e-3, 1.0, 30.0]),
    density=st.sampled_from([0.05, 0.3, 1.0]),
    n_features=st.sampled_from([1, 6, 60]),
    fit_intercept=st.booleans(),
    intercept_scaling=st.sampled_from([0.5, 10.0]),
)
def test_stl_on_random_problems(seed, scale, density, n_features, **parameters):
    rng = np.random.default_rng(seed)
    X = scale * rng.normal(size=(25, n_features)) * (rng.random((25, n_features)) < density)
    y, sample_weight = np.arange(25) % 3, rng.integers(0, 4, 25) + np.eye(25)[0]
    model = STLClassifier(**parameters, **EXACT).fit(X, y, sample_weight)
    assert_stl_is_optimal(model, X, y, sample_weight)


@every_loss
def test_conjugate_gradients_reach_a_tight_tol(loss, monkeypatch):
    monkeypatch.setattr(_hessian, "can_factorise", lambda *_: False)
    X, y, _ = small_corpora()
    model = STLClassifier(loss=loss, tol=1e-9, alpha=0.1, **EXACT).fit(X, y)
    assert model.dual_gap_ <= 1e-9
    assert_stl_is_optimal(model, X, y, tol=1e-6)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("log_loss", LogisticRegression(solver="liblinear", alpha=0.5, tol=1e-8)),
        ("hinge", LinearSVC(loss="hinge", C=2, tol=1e-8, max_iter=100_000)),
        ("squared_hinge", LinearSVC(C=2, tol=1e-8)),
    ],
)
def test_weights_are_liblinears(loss, peer):
    X, y, _ = small_corpora()
    model = STLClassifier(loss=loss, alpha=0.5, tol=1e-10, **EXACT).fit(X, y == y[0])
    assert_allclose(weights_of(model), weights_of(peer.fit(X.toarray(), y == y[0])), atol=1e-4)


@every_loss
def test_ssl(loss):
    X, y, external = small_corpora()
    model = SSLNeighborhoodClassifier(loss=loss, alpha=0.1, **EXACT).fit(X, y, external=external)
    for label, w, neighbours in zip(
        model.classes_, weights_of(model), model.neighbors_, strict=True
    ):
        borrowed = with_constant(external.X[np.isin(external.y, neighbours)])
        assert len(borrowed)
        assert Objective(loss, np.r_[signed(X, y == label), borrowed], 0.1).excess(w) < TOL


@every_loss
@every_pooling
def test_tl(loss, pooling, k):
    X, y, external = small_corpora()
    model = TLNeighborhoodClassifier(k, pooling=pooling, loss=loss, **PENALTIES, **EXACT)
    model.fit(X, y, external=external)
    for t, w in enumerate(weights_of(model)):
        sources = [
            Objective(loss, rows, 0.2).minimiser() for rows in neighbour_rows(model, external, t)
        ]
        own = Objective(loss, signed(X, y == model.classes_[t]), 0.3)
        strength = 0.3 + 0.7 * len(sources)
        best = Objective(loss, own.rows, strength, centre=0.7 * sum(sources) / strength).minimiser()
        ours, theirs = (own(u) + 0.7 / 2 * np.sum((u - np.array(sources)) ** 2) for u in (w, best))
        assert abs(ours / theirs - 1) < TOL


def joint_objective(model, X, y, external, t):
    """Return MTL's objective over w and the v_j end to end, straight from its definition."""
    tasks = neighbour_rows(model, external, t)
    penalty = np.diag([0.3] + [0.2] * len(tasks))
    for j in range(1, len(tasks) + 1):
        penalty[np.ix_([0, j], [0, j])] += 0.7 * np.array([[1, -1], [-1, 1]])
    rows = block_diag(signed(X, y == model.classes_[t]), *tasks)
    return Objective(model.loss, rows, np.kron(penalty, np.eye(X.shape[1] + 1))), tasks


@every_loss
@every_pooling
def test_mtl(loss, pooling, k):
    X, y, external = small_corpora(n_classes=3)
    model = MTLNeighborhoodClassifier(k, pooling=pooling, loss=loss, **PENALTIES, **EXACT)
    model.fit(X, y, external=external)
    for t, w in enumerate(weights_of(model)):
        joint, tasks = joint_objective(model, X, y, external, t)
        # The model reports w alone, so complete it with the best v_j for that w.
        sources = [Objective(loss, rows, 0.9, centre=0.7 * w / 0.9).minimiser() for rows in tasks]
        assert joint.excess(np.concatenate([w, *sources])) < TOL


@pytest.mark.parametrize("n_external", [15, 61], ids=["smaller", "larger"])
def test_mtl_whichever_corpus_is_larger(n_external):
    X, y, external = small_corpora(n_classes=3)
    external = Corpus(external.X[:n_external], external.y[:n_external])
    model = MTLNeighborhoodClassifier(tol=1e-9, **PENALTIES, **EXACT).fit(X, y, external=external)
    for t, w in enumerate(weights_of(model)):
        best = joint_objective(model, X, y, external, t)[0].minimiser()
        assert_allclose(w, best[: len(w)], atol=1e-3)


@pytest.mark.parametrize("pooling", ["npa", "ina"])
@pytest.mark.parametrize("warm_start", [False, True])
def test_mtl_with_different_numbers_of_neighbours(pooling, warm_start):
    X = np.eye(4).repeat(2, axis=0) * np.arange(1, 9)[:, None] / 4
    y = np.arange(4).repeat(2)
    # Classes 0, 1, 2 and 3 overlap with three, none, one and two external classes.
    external = Corpus(np.array([[1, 0, 1, 0], [2, 0, 0, 1], [1, 0, 0, 3.0]]), np.arange(3))
    model = MTLNeighborhoodClassifier(9, pooling=pooling, tol=1e-9, warm_start=warm_start)
    model.set_params(**PENALTIES, **EXACT).fit(X, y, external=external)
    assert [len(neighbours) for neighbours in model.neighbors_] == [3, 0, 1, 2]
    for t, w in enumerate(weights_of(model)):
        assert_allclose(w, joint_objective(model, X, y, external, t)[0].minimiser()[:5], atol=1e-4)


def test_raw_counts_in_many_dimensions():
    rng = np.random.default_rng(0)
    X, y, _ = small_corpora(n_classes=12, n_samples=1500, n_features=4000)
    X.data = rng.zipf(2.0, X.nnz).clip(max=200).astype(float)
    model = STLClassifier(alpha=0.01, **EXACT).fit(X, y)
    peer = LogisticRegression(solver="liblinear", alpha=0.01, tol=1e-8, max_iter=1000)
    for t in (0, 11):
        objective = Objective("log_loss", signed(X, y == t), 0.01)
        best = weights_of(peer.fit(sp.csr_matrix(X.toarray()), y == t))[0]
        assert objective(weights_of(model)[t]) < (1 + TOL) * objective(best)


@pytest.mark.parametrize("loss", ["log_loss", "squared_hinge"])
@pytest.mark.parametrize("n_features", [150, 20_000])
def test_one_huge_feature_among_words(loss, n_features):
    X, y, _ = small_corpora(n_samples=120, n_features=n_features)
    stamps = np.random.default_rng(0).integers(1, 100, (120, 1)) / 64
    model = STLClassifier(loss=loss, alpha=1, **EXACT).fit(sp.hstack([X, stamps * 2**30]), y)
    # In the feature's own unit, its weight is all but free.
    used = np.r_[np.unique(X.indices), -2, -1]
    penalty = np.diag(np.r_[np.ones(len(used) - 2), 2.0**-60, 1])
    w = weights_of(model)[0] * np.r_[np.ones(n_features), 2**30, 1]
    rows = signed(sp.hstack([X, stamps]), y == 0)[:, used]
    assert Objective(loss, rows, penalty).excess(w[used]) < TOL


def test_collinear_features_of_huge_scale():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3)), np.arange(60) % 3
    model = STLClassifier(loss="squared_error", **EXACT).fit(np.c_[X, X] * 1e9, y)
    best = np.linalg.lstsq(with_constant(X), signs(y[:, None] == np.arange(3)))[0]
    assert_allclose(model.decision_function(np.c_[X, X] * 1e9), with_constant(X) @ best, atol=0.02)


@every_loss
def test_unscaled_clef(loss, data_folder):
    X, y = load_svmlight_file(data_folder / "clef" / "train.svm.gz")
    model = STLClassifier(loss=loss, alpha=0.01, **EXACT).fit(X, y)
    for t in (3, 40):
        is_positive = y == model.classes_[t]
        objective = Objective(loss, signed(X, is_positive), 0.01)
        if loss == "hinge":
            # Any weights bound the minimum from above. With so weak a penalty, those that minimise
            # the loss alone, a linear programme, are a close bound.
            slack = sp.hstack([-sp.csr_array(objective.rows), -sp.eye_array(len(y))])
            bounds = [(None, None)] * 81 + [(0, None)] * len(y)
            best = linprog(
                np.r_[np.zeros(81), np.ones(len(y))], slack, -np.ones(len(y)), bounds=bounds
            )
            best = best.x[:81]
        else:
            peer = {
                "log_loss": LogisticRegression(alpha=0.01, solver="newton-cholesky", tol=1e-10),
                "squared_hinge": LinearSVC(C=100, dual=False, tol=1e-10, max_iter=10_000),
                "squared_error": Ridge(alpha=0.005),
            }[loss].set_params(fit_intercept=False)
            best = peer.fit(with_constant(X), signs(is_positive)).coef_.ravel()
        assert objective(weights_of(model)[t]) < (1 + TOL) * objective(best)
