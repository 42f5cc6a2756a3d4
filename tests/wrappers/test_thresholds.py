import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sklearn_mtl import (
    HierCostClassifier,
    MTLNeighborhoodClassifier,
    MultiTaskClassifier,
    RecursiveRegularizationClassifier,
    SCutClassifier,
    STLClassifier,
    TopDownClassifier,
)
from sklearn_mtl._wrappers._thresholds import _best_cuts

from ..oracles import small_corpora

X, y, EXTERNAL = small_corpora(n_classes=12, n_samples=400, n_features=400)
Y = sp.csr_array(np.c_[np.eye(12, dtype=bool)[y], y < 2, y < 0])


@given(seed=st.integers(0, 10_000), min_f1=st.sampled_from([0.01, 0.3, 0.7]), ties=st.booleans())
def test_cuts_are_the_best_of_all_midpoints(seed, min_f1, ties):
    rng = np.random.default_rng(seed)
    truth = rng.random((60, 5)) < [0.02, 0.05, 0.1, 0.5, 1]
    scores = np.round(rng.normal(size=truth.shape) + truth - 1, 0 if ties else 9)
    batches = ((rows, scores[rows]) for rows in np.array_split(rng.permutation(60), 4))
    thresholds = _best_cuts(batches, sp.csr_array(truth, dtype=float), min_f1)
    for threshold, own, column in zip(thresholds, truth.T, scores.T, strict=True):
        levels = np.unique(column)[::-1]
        cuts = (levels + np.r_[levels[1:], levels[-1] - 2]) / 2
        f1 = [2 * np.sum(own & (column > cut)) / (own.sum() + np.sum(column > cut)) for cut in cuts]
        expected = cuts[np.argmax(f1)] if max(f1) >= min_f1 else levels[0]
        assert_allclose(threshold, expected if own.sum() >= 2 else 0)


@pytest.mark.parametrize(
    ("estimator", "gain"),
    [
        (STLClassifier(alpha=1), 0.1),
        (TopDownClassifier(alpha=5, max_leaves=4, random_state=0), 0.05),
        (HierCostClassifier(alpha=30, random_state=0), 0.05),
        (RecursiveRegularizationClassifier(alpha=10, tol=0.5, random_state=0), 0.05),
    ],
)
def test_thresholds_find_rare_classes(estimator, gain):
    tuned = SCutClassifier(estimator, random_state=0).fit(X[:300], Y[:300])
    plain, ours = (
        f1_score(Y[300:], model.decision_function(X[300:]) > 0, average="macro", zero_division=0)
        for model in (tuned.estimator_, tuned)
    )
    assert ours > plain + gain
    assert isinstance(tuned.predict(X), sp.csr_array)
    scores = tuned.decision_function(X)
    expected = scores > 0
    expected[np.arange(len(scores)), scores.argmax(axis=1)] = True
    expected[:, 12] |= expected[:, :2].any(axis=1)
    assert_array_equal(tuned.predict(X).toarray(), expected)


@pytest.mark.parametrize("routing", [False, True])
def test_every_fit_gets_the_external_corpus(routing):
    # A fit without it would warn, and warnings are errors.
    with config_context(enable_metadata_routing=routing):
        model = SCutClassifier(MTLNeighborhoodClassifier()).fit(X, Y, external=EXTERNAL)
    assert len(model.estimator_.neighbors_[0]) == 2


def test_around_a_pipeline_of_texts():
    texts, labels = ["cat purr", "dog bark", "cat dog"] * 4, [[1, 0], [0, 1], [1, 1]] * 4
    model = SCutClassifier(make_pipeline(TfidfVectorizer(), STLClassifier()), random_state=0)
    assert model.fit(texts, labels).predict(texts).tolist() == labels


def test_an_estimator_without_scores_is_refused():
    with pytest.raises(ValueError, match="decision_function"):
        SCutClassifier(KNeighborsClassifier()).fit(X, Y)


@pytest.mark.parametrize("container", [np.asarray, sp.coo_array])
def test_rows_that_a_task_does_not_cover_leave_its_threshold_alone(container):
    known = np.random.default_rng(0).random(Y.shape) < 0.7
    model = SCutClassifier(MultiTaskClassifier(random_state=0), random_state=0)
    true, flipped = (
        model.fit(X, labels, task_mask=container(known)).thresholds_
        for labels in (Y.toarray(), Y.toarray() == known)
    )
    assert np.count_nonzero(true) > 10
    assert_allclose(flipped, true, atol=0.05)


def test_cv_takes_splitters_and_splits():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4))
    Y = (X + rng.normal(size=X.shape) > 1).astype(int)

    def thresholds(cv):
        model = SCutClassifier(STLClassifier(random_state=0), cv=cv, random_state=0)
        return model.fit(X, Y).thresholds_

    splitter = KFold(3, shuffle=True, random_state=0)
    splits = list(splitter.split(X))
    for cv in splitter, splits, 2 * splits:
        assert thresholds(cv).tolist() == thresholds(3).tolist()

    # Rows that are never tested are no misses.
    train, test = splits[0]
    scores = STLClassifier(random_state=0).fit(X[train], Y[train]).decision_function(X[test])
    for cut, own, truth in zip(thresholds(splits[:1]), scores.T, Y[test].T, strict=True):
        assert f1_score(truth, own > cut) == max(f1_score(truth, own >= score) for score in own)
    with pytest.raises(ValueError, match="no folds"):
        thresholds([])
