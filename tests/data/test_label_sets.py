"""Multi-label predictions keep the rules of the training sets, in every classifier."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from sklearn_mtl import (
    Corpus,
    Hierarchy,
    MultiHierarchyClassifier,
    MultiTaskClassifier,
    SCutClassifier,
    STLClassifier,
    TopDownClassifier,
    load,
    save,
)
from sklearn_mtl._data._label_sets import LabelSets, empty_rows, implied_labels
from sklearn_mtl.datasets import load_text_corpus

from ..test_common import CLASSIFIERS

MULTI_LABEL = [c for c in CLASSIFIERS if get_tags(c()).classifier_tags.multi_label]

PARENTS = {f"leaf{i:02}": f"mid{i // 2}" for i in range(12)} | {
    f"mid{i}": f"top{i // 2}" for i in range(6)
}
TREE = Hierarchy.from_edges([(parent, child) for child, parent in PARENTS.items()])
NAMES = TREE.nodes
ABOVE = TREE.ancestors().toarray()

_rng = np.random.default_rng(0)
LEAVES = np.zeros((120, len(NAMES)), int)
LEAVES[np.arange(120), np.arange(120) % 12] = LEAVES[np.arange(40), _rng.integers(0, 12, 40)] = 1
CLOSED = np.sign(LEAVES @ ABOVE)
X = sp.csr_array(normalize(np.c_[LEAVES[:, :12], _rng.random((120, 30)) < 0.15]))
#: Faint mixtures, of which no model is sure.
VAGUE = sp.csr_array(normalize(_rng.random((200, 42)) * (_rng.random((200, 42)) < 0.3)))
EMPTY = sp.csr_array((1, 42))


def fitted(kind, y, hierarchy=TREE, names=NAMES, **params):
    options = {"random_state": 0, "alphas": [0.1], "alpha_stars": [0.01]}
    options |= {"hierarchy": hierarchy, "classes": names}
    if kind is MultiHierarchyClassifier:
        options |= {"hierarchies": [hierarchy], "classes": [names]}
    model = kind()
    model.set_params(**{k: v for k, v in options.items() if k in model.get_params()})
    if has_fit_parameter(model, "external"):
        params["external"] = Corpus(X[:24] + VAGUE[:24] / 9, np.arange(24) % 12)
    return model.fit(X, y, **params)


def is_closed(sets):
    return np.array_equal(np.sign(sets @ ABOVE), sets)


@pytest.mark.parametrize("kind", MULTI_LABEL)
def test_a_document_gets_its_best_label_and_an_empty_one_none(kind):
    model = fitted(kind, LEAVES[:, :12], names=NAMES[:12])
    scores = model.decision_function(VAGUE)
    expected = scores > (model._label_sets.threshold if hasattr(model, "_label_sets") else 0)
    expected[np.arange(len(scores)), scores.argmax(axis=1)] = True
    assert_array_equal(model.predict(VAGUE), expected)
    assert_array_equal(model.predict(VAGUE[[3]]), expected[[3]])
    assert not model.predict(EMPTY).any()
    assert not model.predict(sp.vstack([VAGUE, EMPTY]).toarray())[-1].any()


@pytest.mark.parametrize("hierarchy", [TREE, None])
@pytest.mark.parametrize("kind", MULTI_LABEL)
def test_closed_sets_give_closed_predictions(kind, hierarchy):
    predicted = fitted(kind, CLOSED, hierarchy).predict(VAGUE)
    assert is_closed(predicted)
    assert predicted.any(axis=1).all()


@pytest.mark.parametrize("kind", [STLClassifier, TopDownClassifier])
def test_only_rows_of_some_weight_set_the_rules(kind):
    y, weights = CLOSED.copy(), np.r_[0, 0, np.ones(118)]
    y[0], y[1] = 0, LEAVES[1]
    assert is_closed(fitted(kind, y, sample_weight=weights).predict(VAGUE))
    model = fitted(kind, y)
    assert not model.predict(VAGUE).any(axis=1).all()


def test_one_open_set_ends_closure_under_a_given_hierarchy():
    y = np.r_[LEAVES[:1], CLOSED[1:]]
    assert fitted(TopDownClassifier, y)._label_sets.implied is None


def test_labels_that_a_task_does_not_cover_do_not_count():
    mask = np.ones((120, 12), bool)
    mask[50] = LEAVES[50, :12] == 0
    model = MultiTaskClassifier().fit(X, LEAVES[:, :12], task_mask=mask)
    assert_array_equal(model.predict(VAGUE), model.decision_function(VAGUE) > 0)


def test_each_of_several_hierarchies_gets_a_closed_set():
    y = np.c_[CLOSED, LEAVES[:, :12]]
    y[60:70, len(NAMES) :] = 0
    predicted = MultiHierarchyClassifier([TREE, None], classes=[NAMES, range(12)]).fit(X, y)
    first, second = np.split(predicted.predict(VAGUE), [len(NAMES)], axis=1)
    assert is_closed(first)
    assert first.any(axis=1).all()
    assert second.any(axis=1).all()


def test_thresholds_around_a_foreign_pipeline():
    words = np.array([f"word{j}" for j in range(42)])
    texts, vague = ([" ".join(words[row > 0]) for row in rows.toarray()] for rows in (X, VAGUE))
    svm = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC(random_state=0)))
    predicted = SCutClassifier(svm, random_state=0).fit(texts, CLOSED).predict([*vague, "", "new"])
    assert is_closed(predicted)
    assert predicted.any(axis=1).tolist() == [True] * len(vague) + [False, False]


@pytest.mark.parametrize("threshold", [-0.6, 0.3])
@pytest.mark.parametrize("kind", [STLClassifier, TopDownClassifier])
def test_threshold(kind, threshold):
    model = fitted(kind, LEAVES[:, :12], names=NAMES[:12])
    model._label_sets = replace(model._label_sets, threshold=threshold)
    scores = model.decision_function(VAGUE)
    expected = (scores > threshold) | (scores == scores.max(axis=1, keepdims=True))
    assert_array_equal(model.predict(VAGUE), expected)


@pytest.mark.parametrize("kind", [STLClassifier, TopDownClassifier, SCutClassifier])
def test_rules_are_stored_and_without_them_the_scores_decide(kind, tmp_path):
    model = fitted(kind, CLOSED)
    save(model, tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(VAGUE), model.predict(VAGUE))
    model._label_sets = LabelSets()
    assert_array_equal(model.predict(VAGUE), model.decision_function(VAGUE) > 0)


def test_a_labelled_row_of_zeros_is_no_empty_document():
    X, y = np.array([[0.0], [1]] * 5), np.array([[1, 0], [0, 1]] * 5)
    assert_array_equal(STLClassifier().fit(X, y).predict(X), y)


def test_stored_zeros_are_no_features():
    X = sp.csr_array(([0.0, 1, 0, 2], [0, 0, 1, 2], [0, 1, 3, 3, 4]), (4, 3))
    assert empty_rows(X, 3).tolist() == [True, False, True, False]
    assert empty_rows(X, 2).tolist() == [True, False, True, True]


@given(seed=st.integers(0, 10_000), n_rows=st.integers(1, 200), n_paths=st.integers(1, 3))
def test_closure_is_found_without_the_hierarchy(seed, n_rows, n_paths):
    rng = np.random.default_rng(seed)
    tree = Hierarchy.from_edges([(rng.integers(i // 4, i // 2), i) for i in range(4, 60)])
    above = tree.ancestors().toarray()
    sets = above[rng.choice(np.flatnonzero(~tree.is_root), (n_rows, n_paths))].any(axis=1)
    rules = LabelSets.learn(sp.csr_array(sets.T), np.ones(n_rows), np.zeros(n_rows, bool), None)
    scores = np.where(sets.any(axis=0), rng.normal(-2, 1, (30, len(above))), -9)
    chosen = np.zeros(scores.shape, bool)
    chosen.put(rules.choose(scores, np.zeros(30, bool)), True)
    assert_array_equal(chosen @ above, chosen)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(("n_tags", "n_rows"), [(50, 100), (500, 300), (5000, 1000)])
def test_rare_tags_that_meet_by_chance_imply_nothing(n_tags, n_rows, repeats):
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, n_tags + 1)
    sets = np.zeros((n_rows, n_tags), bool)
    for row in sets:
        row[rng.choice(n_tags, 5, replace=False, p=shares / shares.sum())] = True
    members = sp.csr_array(sets.repeat(repeats, axis=0).T)
    assert implied_labels(members, np.ones(n_rows * repeats), None) is None


def test_library_records_get_their_best_label_and_no_chance_companions(data_folder):
    texts, y = load_text_corpus(data_folder / "tib_bk" / "train.jsonl.gz")
    X = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(texts[:3500])
    model = STLClassifier(random_state=0).fit(X[:3000], y[:3000])
    scores = model.decision_function(X[3000:])
    expected = (scores > 0) | (scores == scores.max(axis=1, keepdims=True))
    predicted = model.predict(X[3000:])
    assert predicted.tolist() == [tuple(model.classes_[row]) for row in expected]
