import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score

import sklearn_mtl as mtl
from sklearn_mtl._blended._calibration import best_threshold
from sklearn_mtl._data import LabelSets

KINDS = mtl.TextClassifier, mtl.TaxonomyClassifier, mtl.AdaptiveTransferClassifier
KINDS += (mtl.SCutClassifier,)


def problem(n_rows, seed):
    """Return noisy rows with labels, of which a few are common and many rare."""
    rng = np.random.default_rng(seed)
    Y = rng.random((n_rows, 20)) < np.r_[0.4, 0.4, np.full(18, 0.04)]
    Y[:, 0] |= ~Y.any(axis=1)
    return (Y & (rng.random(Y.shape) < 0.8) | (rng.random(Y.shape) < 0.1)) * 1.0, Y * 1


def predict(kind, X_new, **options):
    (X, Y), data = problem(600, 0), {}
    if kind is mtl.TextClassifier:
        X, X_new = ([" ".join(f"w{j}" for j in np.flatnonzero(x)) for x in A] for A in (X, X_new))
    elif kind is mtl.AdaptiveTransferClassifier:
        data = {"external": mtl.Corpus(np.eye(20), np.arange(20) // 2)}
    model = kind(random_state=0, **options).fit(X, Y, **data)
    return model.predict(X_new), model.decision_function(X_new)


@pytest.mark.parametrize("kind", KINDS)
def test_each_average_is_best_by_its_own_measure(kind):
    X, Y = problem(3000, 1)
    macro, micro = (predict(kind, X, average=average)[0] for average in ("macro", "micro"))
    assert f1_score(Y, micro, average="micro") > f1_score(Y, macro, average="micro")
    assert f1_score(Y, macro, average="macro") > f1_score(Y, micro, average="macro")


@pytest.mark.parametrize("kind", KINDS)
def test_bounds_keep_the_best_labels(kind):
    X = np.r_[problem(200, 1)[0], np.zeros((1, 20))]
    free, (chosen, scores) = predict(kind, X)[0], predict(kind, X, min_labels=3, max_labels=4)
    assert free.sum(axis=1).min() < 3 < 4 < free.sum(axis=1).max()
    assert (chosen.sum(axis=1) == free.sum(axis=1).clip(3, 4)).all()
    worst_in = scores.min(axis=1, where=chosen > 0, initial=np.inf)
    assert (worst_in >= scores.max(axis=1, where=chosen == 0, initial=-np.inf)).all()


def test_no_least_number_allows_empty_sets():
    rules, scores, is_empty = LabelSets(required=((0, 2),)), -np.ones((1, 2)), np.zeros(1, bool)
    sizes = [len(rules.bounded(least, None).choose(scores, is_empty)) for least in (None, 0, 9)]
    assert sizes == [1, 0, 2]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 2**31), st.integers(0, 4), st.integers(0, 3))
def test_bounded_sets_stay_closed(seed, least, more):
    rng, most = np.random.default_rng(seed), max(least + more, 1)
    parents = np.tril(rng.random((8, 8)) < 0.2, -1)
    above = np.linalg.matrix_power(parents + np.eye(8), 8) > np.eye(8)
    rules = LabelSets(implied=sp.csr_array(above)).bounded(least, most)
    chosen = np.zeros((20, 8), bool)
    chosen.flat[rules.choose(rng.normal(-0.5, 1, (20, 8)), np.zeros(20, bool))] = True
    assert least <= chosen.sum(axis=1).min() <= chosen.sum(axis=1).max() <= most
    assert (chosen >= chosen @ above).all()


def test_the_pooled_cut_is_the_best_of_all():
    class Echo(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_ = np.arange(y.shape[1])
            return self

        def decision_function(self, X):
            return X

    Y = problem(40, 0)[1]
    X = 2 * Y + np.random.default_rng(0).normal(size=Y.shape)
    (cut,) = set(mtl.SCutClassifier(Echo(), average="micro").fit(X, Y).thresholds_)
    best = max(2 * Y[other < X].sum() / (Y.sum() + (other < X).sum()) for other in X.flat)
    assert f1_score(Y, cut < X, average="micro") == pytest.approx(best)
    columns = np.indices(Y.shape)[1]
    cut = best_threshold(X, Y > 0, columns, "micro")
    assert f1_score(Y, cut < X, average="micro") > best - 0.03


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [{"average": "f1"}, {"min_labels": -1}, {"max_labels": 0}, {"min_labels": 3, "max_labels": 2}],
)
def test_bad_options_are_named(kind, options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        predict(kind, np.eye(20), **options)
