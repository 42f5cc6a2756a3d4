"""Suggestions with probabilities, and the metrics of rankings against brute force."""

import math
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import sklearn_mtl as mtl
from sklearn_mtl import metrics

from ..fitted_models import CLASSES, INDICATOR, X_TEST, X, Y, make

NAMES = "precision_at_k", "recall_at_k", "ndcg_at_k", "propensity_precision_at_k"
LISTS = [tuple(CLASSES[row == 1].tolist()) for row in INDICATOR]


def brute_force(sets, rankings, k, train):
    def gain(label):
        n = sum(label in own for own in train)
        return 1 + (math.log(len(train)) - 1) * 2.5**0.55 * (n + 1.5) ** -0.55

    rows = []
    for own, ranking in zip(sets, rankings, strict=True):
        hits = {place: label for place, label in enumerate(ranking[:k]) if label in own}
        ideal = sum(1 / math.log2(place + 2) for place in range(min(k, len(own))))
        ndcg = sum(1 / math.log2(place + 2) for place in hits) / (ideal or 1)
        found, best = sum(map(gain, hits.values())), sum(sorted(map(gain, own))[-k:])
        rows.append([len(hits) / k, len(hits) / (len(own) or 1), ndcg, found, best])
    *plain, found, best = np.mean(rows, axis=0)
    return [*plain, found / (best or 1)]


def figures(y, scores, k, train, **options):
    *plain, weighted = (getattr(metrics, name) for name in NAMES)
    return [f(y, scores, k=k, **options) for f in plain] + [
        weighted(y, scores, k=k, y_train=train, **options)
    ]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 9), st.booleans(), st.booleans())
def test_metrics_match_brute_force(seed, k, is_sparse, is_listed):
    rng = np.random.default_rng(seed)
    y, train = rng.random((2, 12, 7)) < 0.25
    scores, stored = rng.integers(-2, 3, y.shape), rng.random(y.shape) < (0.5 if is_sparse else 1)
    rankings = [
        sorted(np.flatnonzero(kept), key=lambda c, row=row: -row[c])
        for row, kept in zip(scores, stored, strict=True)
    ]
    sets, train_sets = ([set(np.flatnonzero(row).tolist()) for row in m] for m in (y, train))
    if is_sparse:
        scores = sp.coo_array((scores[stored], stored.nonzero()), y.shape)
    if is_listed:
        sets[0].add(99)  # It has no column.
        found = figures(sets, scores, k, train_sets, classes=range(7))
    else:
        found = figures(sp.csr_array(y), scores, k, train)
    assert_allclose(found, brute_force(sets, rankings, k, train_sets))


def test_a_weight_is_a_repeated_row():
    rng = np.random.default_rng(0)
    scores, weights = rng.random(INDICATOR.shape), rng.integers(0, 3, len(INDICATOR))
    repeated = figures(INDICATOR.repeat(weights, 0), scores.repeat(weights, 0), 2, None)
    assert_allclose(figures(INDICATOR, scores, 2, None, sample_weight=weights), repeated)


def test_sparse_scores_stay_sparse():
    n = 100_000
    scores = sp.eye_array(n, format="csr") + 2 * sp.eye_array(n, k=1)
    assert metrics.precision_at_k(sp.eye_array(n), scores, k=1) == 1 / n
    assert metrics.propensity_precision_at_k(sp.eye_array(n), scores, k=2) == pytest.approx(1)


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        ([0], [[np.nan, 1]], {}, "NaN"),
        ([0, 1], [[0, 1]], {}, "2 rows"),
        (["a"], [[0, 1]], {}, "classes="),
        (["a"], [[0, 1]], {"classes": [1, 2]}, "labels like"),
        ([[0, 1, 1]], [[0, 1]], {}, "3 columns"),
    ],
)
def test_bad_input(y, scores, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.recall_at_k(y, scores, k=1, **options)


@pytest.mark.parametrize("y", [Y, INDICATOR, LISTS])
def test_scorers_in_a_saved_search(y, tmp_path):
    scoring = metrics.ranking_scorers(2, y_train=y) | metrics.thesis_scorers()
    model = make_pipeline(Normalizer(), make(mtl.STLClassifier))
    search = GridSearchCV(
        model, {}, cv=KFold(2), scoring=scoring, refit=NAMES[0], error_score="raise"
    )
    mtl.save(search.fit(X, y), tmp_path / "search")
    search, blurred = pickle.loads(pickle.dumps(mtl.load(tmp_path / "search"))), X + X[::-1]
    expected = figures(y, search.decision_function(blurred), 2, y, classes=search.classes_)
    assert_allclose([search.scoring[name](search, blurred, y) for name in NAMES], expected)


def test_thesis_scorers_take_lists_of_labels_and_weights():
    blurred, weights = X + X[::-1], np.arange(36) % 4
    listed, marked = (make(mtl.STLClassifier).fit(X, y) for y in (LISTS, INDICATOR))
    peers = {"micro_f1": f1_score, "macro_f1": f1_score}
    for name, peer in (
        peers | {"macro_precision": precision_score, "macro_recall": recall_score}
    ).items():
        options = {"average": name[:5], "zero_division": 0, "sample_weight": weights}
        found = metrics.thesis_scorers()[name](listed, blurred, LISTS, sample_weight=weights)
        assert found == pytest.approx(peer(INDICATOR, marked.predict(blurred), **options))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (make(mtl.STLClassifier), Y),
        (make(mtl.STLClassifier), Y == "cat"),
        (make(mtl.STLClassifier), LISTS),
        (make(mtl.TopDownClassifier, loss="log_loss"), Y),
        (make(mtl.TaxonomyClassifier), Y),
        (make(mtl.HierarchicalBayesClassifier), Y),
        (make(mtl.TaxonomyFlattener, estimator=mtl.TopDownClassifier(loss="log_loss")), Y),
        (mtl.TransferPipeline([("scale", Normalizer()), ("clf", mtl.STLClassifier())]), Y),
        (GridSearchCV(make_pipeline(Normalizer(), mtl.STLClassifier()), {}, cv=2), Y),
        (LogisticRegression(), Y),
    ],
)
def test_suggestions_are_the_highest_probabilities(model, y):
    estimates = model.fit(X, y).predict_proba(X_TEST)
    best = np.argsort(-estimates, axis=1, kind="stable")[:, :3]
    with config_context(working_memory=1e-4):
        labels, values = mtl.predict_top_k(FrozenEstimator(model), X_TEST, 3, probabilities=True)
    assert_array_equal(labels, model.classes_[best])
    assert_array_equal(labels, mtl.predict_top_k(model, X_TEST, 3)[0])
    assert_allclose(values, np.take_along_axis(estimates, best, axis=1), rtol=1e-6)


def test_suggestions_follow_the_thresholds():
    model = make(mtl.SCutClassifier).fit(X, LISTS)
    best = np.argsort(-model.decision_function(X), axis=1, kind="stable")[:, :3]
    labels, values = model.predict_top_k(X, 3, probabilities=True)
    assert_array_equal(labels, model.classes_[best])
    assert_allclose(values, np.take_along_axis(model.estimator_.predict_proba(X), best, axis=1))


def test_no_probabilities_without_the_logistic_loss():
    with pytest.raises(ValueError, match="log_loss"):
        mtl.STLClassifier(loss="hinge").fit(X, Y).predict_top_k(X, probabilities=True)
