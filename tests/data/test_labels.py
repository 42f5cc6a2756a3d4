"""Labels keep their meaning: in any container, of any type, and inside wrappers that renumber."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter

from sklearn_mtl import (
    Corpus,
    Hierarchy,
    HierCostClassifier,
    MultiHierarchyClassifier,
    MultiTaskClassifier,
    SCutClassifier,
    STLClassifier,
    STLClassifierCV,
    TaxonomyClassifier,
    TopDownClassifier,
    load,
    save,
)
from sklearn_mtl.model_selection import RareClassKFold, cross_val_predict_proba

from ..test_common import CLASSIFIERS
from .test_label_sets import MULTI_LABEL

CODES = np.arange(36) % 3
X = 2 * np.eye(3, 5)[CODES] + np.random.default_rng(0).random((36, 5))
SETS = np.eye(3, dtype=int)[CODES] | (np.c_[X[:, 3:], X[:, 3]] > 0.8)

NUMBERED = Hierarchy.from_edges([(0, 1), (0, 2), (1, 3), (1, 4), (2, 5)])
NAMED = Hierarchy.from_paths(["pet/cat", "pet/dog", "plant/oak"])
TAXONOMIES = [(NAMED, np.array(["cat", "dog", "oak"])), (NUMBERED, np.array([3, 4, 5]))]
WITH_HIERARCHY = [
    kind
    for kind in CLASSIFIERS
    if "classes" in kind().get_params() and {"hierarchy", "hierarchies"} & set(kind().get_params())
]

#: Three labels of each type, ascending.
LABELS = [
    ["cat", "dog", "oak"],
    ["0111", "111", "2512"],
    [-7, 0, 2**40],
    [1, 2, 3],
    [2.0, 3.0, 10.0],
    [date(2020, 1, day) for day in (1, 2, 3)],
]
COLUMNS = [
    list,
    tuple,
    np.array,
    lambda y: np.array(y, object),
    lambda y: pd.Series(y, index=np.arange(len(y))[::-1]),
    lambda y: pd.Series(y, dtype=object),
    lambda y: pd.Series(y).convert_dtypes(),
    lambda y: pd.Series(y, dtype="category"),
    pl.Series,
    lambda y: [(label,) for label in y],
]
INDICATORS = [
    lambda Y: Y.astype(bool),
    lambda Y: Y.astype(object),
    lambda Y: Y.tolist(),
    lambda Y: list(Y),
    lambda Y: list(map(tuple, Y)),
    sp.coo_array,
    sp.csc_matrix,
    pd.DataFrame,
    lambda Y: pd.DataFrame(Y).astype("Int64"),
    lambda Y: pd.Series(Y.tolist()),
    lambda Y: pd.Series(list(Y)),
    lambda Y: pl.Series(Y.tolist()),
]
LISTS = [
    list,
    lambda rows: [list(row)[::-1] for row in rows],
    lambda rows: tuple(map(set, rows)),
    lambda rows: [np.array(row) for row in rows],
    lambda rows: np.fromiter(rows, object),
    lambda rows: pd.Series(list(map(list, rows))),
    lambda rows: pl.Series(list(map(list, rows))),
]


def make(kind, hierarchy=None, classes=None):
    options = {"random_state": 0, "alphas": [0.1], "alpha_stars": [0.01]}
    options |= {"hierarchy": hierarchy, "classes": classes, "precision": 0.5, "confidence": 0.5}
    if kind is MultiHierarchyClassifier:
        options |= {"hierarchies": [hierarchy], "classes": None if classes is None else [classes]}
    model = kind()
    return model.set_params(**{k: v for k, v in options.items() if k in model.get_params()})


def corpus(model):
    takes_one = has_fit_parameter(model, "external")
    return {"external": Corpus(X[:9] + 0.1, CODES[:9])} if takes_one else {}


def fit(kind, y, hierarchy=None, classes=None):
    model = make(kind, hierarchy, classes)
    return model.fit(X, y, **corpus(model))


def as_tuples(indicator, labels):
    return [tuple(labels[column] for column in np.flatnonzero(row)) for row in indicator]


def assert_same_scores(model, reference):
    assert_allclose(model.decision_function(X), reference.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@settings(max_examples=8)
@given(labels=st.sampled_from(LABELS), container=st.sampled_from(COLUMNS))
def test_one_label_a_row_of_any_type_in_any_container(kind, labels, container):
    y = container([labels[code] for code in CODES])
    model, reference = fit(kind, y), fit(kind, CODES)
    assert model.classes_.tolist() == labels
    assert_same_scores(model, reference)
    assert model.predict(X).tolist() == [labels[code] for code in reference.predict(X)]
    assert model.score(X, y) == np.mean(reference.predict(X) == CODES)


@pytest.mark.parametrize("kind", MULTI_LABEL)
@settings(max_examples=4)
@given(container=st.sampled_from(INDICATORS))
def test_an_indicator_in_any_container(kind, container):
    model, reference = fit(kind, container(SETS)), fit(kind, SETS)
    assert_same_scores(model, reference)
    assert model.score(X, container(SETS)) == np.mean((reference.predict(X) == SETS).all(axis=1))


@pytest.mark.parametrize("kind", MULTI_LABEL)
@settings(max_examples=4)
@given(labels=st.sampled_from(LABELS), container=st.sampled_from(LISTS))
def test_lists_of_labels_of_any_type_in_any_container(kind, labels, container):
    y = container(as_tuples(SETS, labels))
    model, reference = fit(kind, y), fit(kind, SETS)
    assert model.classes_.tolist() == labels
    assert_same_scores(model, reference)
    assert model.predict(X).tolist() == as_tuples(reference.predict(X), labels)
    assert model.score(X, y) == model.score(X, SETS) == reference.score(X, SETS)


def test_every_container_is_read_alike():
    reference = fit(STLClassifier, SETS)
    for labels in LABELS:
        for container in COLUMNS:
            y = container([labels[code] for code in CODES])
            assert fit(STLClassifier, y).predict(X).tolist() == [labels[code] for code in CODES]
        for container in LISTS:
            assert_same_scores(fit(STLClassifier, container(as_tuples(SETS, labels))), reference)
    for container in INDICATORS:
        assert_same_scores(fit(STLClassifier, container(SETS)), reference)
    with pytest.warns(UserWarning, match="column-vector"):
        assert_same_scores(fit(STLClassifier, pd.DataFrame({"tags": SETS.tolist()})), reference)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([("a", "b"), "ab"], "'ab' for row 1"),
        (pd.Series([["a", "b"], None]), "None for row 1"),
        ([("a", 1), ("b",)], "mixed types"),
        ([[0.2, 0.8], [0.6, 0.4]], "continuous"),
        ([[2, 0, 0], [0, 1, 0]], "indicator of 0s and 1s"),
        ([[1, 0, 0], [0, 1]], "differ in length"),
        ([(), ()], "no labels"),
    ],
)
def test_lists_that_are_no_sets_of_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        STLClassifier().fit(np.eye(2), y)


def test_score_counts_unknown_labels_as_wrong_and_refuses_another_type():
    model = STLClassifier().fit(np.eye(3), [("a", "b"), ("b",), ()])
    assert model.score(np.eye(3), [("b", "a"), ("b", "new"), ()], [1, 2, 5]) == 6 / 8
    with pytest.raises(ValueError, match="labels like"):
        model.score(np.eye(3), [1, 2, 3])


@pytest.mark.parametrize("kind", WITH_HIERARCHY)
def test_lists_of_labels_find_their_nodes(kind):
    if kind in MULTI_LABEL:
        reference = fit(kind, SETS, NUMBERED, [3, 4, 5])
        assert_same_scores(fit(kind, as_tuples(SETS, [3, 4, 5]), NUMBERED), reference)
    else:
        with pytest.raises(ValueError, match="one label a row"):
            fit(kind, as_tuples(SETS, [3, 4, 5]), NUMBERED)


def test_lists_of_labels_in_searches_and_files(tmp_path):
    y, folds = [*as_tuples(SETS, "bcd")[:-1], ("a", "d")], KFold(3)
    assert GridSearchCV(STLClassifier(), {"alpha": [0.1]}, cv=folds).fit(X, y).best_score_ > 0.5
    assert STLClassifierCV(scoring="f1_micro").fit(X, y).best_score_ > 0.7
    predicted = cross_val_predict(STLClassifier(), X, y, cv=folds)
    assert all("bcd"[code] in row for code, row in zip(CODES, predicted, strict=True))
    for estimator in STLClassifier(), OneVsRestClassifier(LinearSVC()):
        model = SCutClassifier(estimator, random_state=0).fit(X, [*y[:-1], ("d",)])
        assert all("bcd"[code] in row for code, row in zip(CODES, model.predict(X), strict=True))
    model = SCutClassifier(random_state=0).fit(X, y)
    # A fold that lacks "a" must not shift the other columns.
    indicator = [[label in row for label in "abcd"] for row in y]
    assert_allclose(model.thresholds_, clone(model).fit(X, indicator).thresholds_, atol=0.1)
    save(model, tmp_path / "model")
    assert load(tmp_path / "model").predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("labels", LABELS)
def test_class_weight_equals_the_same_sample_weight(labels):
    y, weights = [labels[code] for code in CODES], np.array([5, 1, 2])
    by_class = STLClassifier(class_weight={labels[0]: 5, labels[2]: 2}, random_state=0).fit(X, y)
    assert_same_scores(by_class, STLClassifier(random_state=0).fit(X, y, weights[CODES]))


def test_class_weight_for_other_labels_is_refused():
    with pytest.raises(ValueError, match="key 3 is no class"):
        STLClassifier(class_weight={1: 1, 2: 1, 3: 5}).fit(X, CODES)


@pytest.mark.parametrize(("hierarchy", "labels"), TAXONOMIES)
@pytest.mark.parametrize("kind", WITH_HIERARCHY)
def test_numbers_are_trained_on_the_nodes_behind_them(kind, hierarchy, labels):
    reference = fit(kind, labels[CODES], hierarchy)
    assert_same_scores(fit(kind, labels[CODES], hierarchy, labels), reference)
    numbered = fit(kind, CODES, hierarchy, labels)
    assert_same_scores(numbered, reference)
    assert_array_equal(labels[numbered.predict(X)], reference.predict(X))
    reversed_ = fit(kind, 2 - CODES, hierarchy, labels[::-1])
    assert_array_equal(labels[::-1][reversed_.predict(X)], reference.predict(X))


@pytest.mark.parametrize("leaves", [(10, 11, 12), "abc"])
def test_ranks_are_not_taken_for_inner_nodes_that_have_the_first_numbers(leaves):
    hierarchy = Hierarchy.from_edges([(0, 1), (0, 2), *zip((1, 1, 2), leaves, strict=True)])
    with pytest.raises(ValueError, match="renumbered"):
        fit(TopDownClassifier, CODES, hierarchy)


@pytest.mark.parametrize("hierarchy", [NAMED, NUMBERED])
@pytest.mark.parametrize("kind", WITH_HIERARCHY)
def test_numbers_and_columns_without_names_are_refused(kind, hierarchy):
    with pytest.raises(ValueError, match=r"classes=np.unique\(y\)"):
        fit(kind, CODES, hierarchy)
    if kind in MULTI_LABEL:
        with pytest.raises(ValueError, match=r"MultiLabelBinarizer\.classes_"):
            fit(kind, SETS, hierarchy)


WRAPPERS = [
    lambda model: VotingClassifier([("one", model)], voting="soft"),
    lambda model: StackingClassifier([("one", model)], cv=2),
    lambda model: BaggingClassifier(model, 3, random_state=0),
    lambda model: CalibratedClassifierCV(model, cv=2, ensemble=False),
]


@pytest.mark.parametrize(("hierarchy", "labels"), TAXONOMIES)
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_wrappers_that_renumber(wrap, hierarchy, labels):
    y = labels[CODES]
    assert wrap(make(TaxonomyClassifier, hierarchy, labels)).fit(X, y).score(X, y) == 1
    with pytest.raises(ValueError, match="classes="):
        wrap(make(TaxonomyClassifier, hierarchy)).fit(X, y)


@pytest.mark.parametrize(("hierarchy", "labels"), TAXONOMIES)
def test_cross_val_predict_gives_the_probabilities_of_the_real_labels(hierarchy, labels):
    model = make(HierCostClassifier, hierarchy, labels)
    model.set_params(loss="log_loss", class_weight={labels[1]: 3})
    renumbered = cross_val_predict(model, X, labels[CODES], cv=KFold(3), method="predict_proba")
    kept, classes = cross_val_predict_proba(model, X, labels[CODES], cv=KFold(3))
    assert_allclose(renumbered, kept)
    assert_array_equal(classes, labels)


def test_a_graph_and_a_table_name_the_labels_behind_numbers():
    names = TAXONOMIES[0][1]
    model = MultiTaskClassifier("graph", graph=[("cat", "oak")], classes=names).fit(X, CODES)
    assert model.graph_.nonzero()[0].tolist() == [0, 2]
    model = MultiHierarchyClassifier([NAMED, NUMBERED], random_state=0)
    reference = clone(model).fit(X, pd.Series(zip(names[CODES], CODES + 3, strict=True)))
    model.set_params(classes=[names, [3, 4, 5]]).fit(X, np.c_[CODES, CODES])
    assert_same_scores(model, reference)
    assert_array_equal(model.predict(X), np.c_[CODES, CODES])


@pytest.mark.parametrize(
    "edges",
    [
        [(3, 0), (3, 1), (3, 2)],
        [("top", leaf) for leaf in range(50)],
        [(0, 1), (0, 2)],
        [(9, 2), (2, 0), (2, 1)],
        [(9, 8), (8, 0), (9, 2), (2, 1), (2, 7)],
    ],
)
def test_labels_that_really_count_from_zero_are_taken(edges):
    for y in CODES, SETS:
        assert fit(HierCostClassifier, y, Hierarchy.from_edges(edges)).score(X, y) > 0.7


def test_inner_nodes_are_labels_if_classes_says_so():
    assert fit(TopDownClassifier, CODES, NUMBERED, [0, 1, 2]).predict_node(X[1:3]).tolist() == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("y", "classes", "message"),
    [
        (CODES + 1, [1, 2, 3, 4], "could be labels from classes or positions"),
        (CODES + 5, [3, 4, 5], "neither"),
        (CODES, [1, 2, 3, 4, 5], "stop at 2"),
        (CODES, [3, 3, 5], "each label once"),
    ],
)
def test_numbers_that_classes_does_not_explain_are_refused(y, classes, message):
    with pytest.raises(ValueError, match=message):
        fit(TopDownClassifier, y, NUMBERED, classes)


@pytest.mark.parametrize("classes", [None, [3, 4, 5]])
def test_one_against_the_rest_is_not_taken_for_two_nodes(classes):
    with pytest.raises(ValueError, match=r"OneVsRestClassifier|renumbered"):
        OneVsRestClassifier(make(HierCostClassifier, NUMBERED, classes)).fit(X, CODES + 3)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_out_of_fold_probabilities_with_a_class_of_one_row(n_jobs):
    y, weights = np.array(["ant", *TAXONOMIES[0][1][CODES[1:]]]), 1.0 + np.arange(36) % 4
    model = make(HierCostClassifier, Hierarchy.from_edges([*NAMED.to_edges(), ("pet", "ant")]))
    model.set_params(loss="log_loss")
    with parallel_config("threading"):
        probabilities, classes = cross_val_predict_proba(
            model, sp.coo_array(X), y, cv=3, n_jobs=n_jobs, params={"sample_weight": weights}
        )
    assert classes.tolist() == ["ant", "cat", "dog", "oak"]
    assert probabilities[0, 0] == 0
    for train, test in RareClassKFold(3, keep_classes=False).split(X, y):
        own = model.fit(sp.csr_array(X[train]), y[train], weights[train]).predict_proba(X[test])
        assert_allclose(probabilities[test, -own.shape[1] :], own, atol=1e-6)


def test_out_of_fold_probabilities_of_label_sets_groups_and_a_lone_class():
    model, groups = make(STLClassifier), {"cv": GroupKFold(2), "groups": np.arange(36) // 9}
    by_columns, _ = cross_val_predict_proba(model, X, sp.csr_array(SETS), **groups)
    by_lists, classes = cross_val_predict_proba(model, X, as_tuples(SETS, "abc"), **groups)
    assert_allclose(by_lists, by_columns)
    assert classes.tolist() == ["a", "b", "c"]
    assert cross_val_predict_proba(model, X[:4], list("abbb"), cv=2)[0][0].tolist() == [0, 1]
    with pytest.raises(ValueError, match="every row once"):
        cross_val_predict_proba(model, X[:4], list("abbb"), cv=RareClassKFold(2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_all_methods_rank_alike(kind, dtype):
    # The longer rows have probabilities that round to 0 and to 1.
    rows = np.random.default_rng(1).normal(size=(200, 5)) * np.geomspace(0.1, 100, 200)[:, None]
    model, rows = fit(kind, CODES), rows.astype(dtype)
    scores = model.decision_function(rows)
    order = np.argsort(-scores, axis=1, kind="stable")
    assert_array_equal(model.predict(rows), order[:, 0])
    if hasattr(model, "predict_top_k"):
        assert_array_equal(model.predict_top_k(rows, 3)[0], order)
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(rows)
        assert_array_equal(probabilities.argmax(axis=1), order[:, 0])
        assert (np.diff(np.take_along_axis(probabilities, order, axis=1)) <= 0).all()
