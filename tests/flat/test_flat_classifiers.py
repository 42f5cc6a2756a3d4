"""What users see of the flat classifiers: targets, weights, containers, borrowing, warm starts."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import f1_score

from sklearn_mtl import (
    Corpus,
    MTLNeighborhoodClassifier,
    SSLNeighborhoodClassifier,
    STLClassifier,
    TLNeighborhoodClassifier,
)
from sklearn_mtl.datasets import make_transfer_corpora

from ..oracles import dense, small_corpora, weights_of

BORROWERS = [
    SSLNeighborhoodClassifier,
    TLNeighborhoodClassifier,
    MTLNeighborhoodClassifier,
    partial(MTLNeighborhoodClassifier, pooling="ina"),
]
PRECISE = {"tol": 1e-10, "prune": 0, "random_state": 0}
X, y, EXTERNAL = small_corpora()

every_borrower = pytest.mark.parametrize("make", BORROWERS)
every_classifier = pytest.mark.parametrize("make", [STLClassifier, *BORROWERS])


def fit(model, X=X, y=y, external=EXTERNAL, **data):
    corpus = {} if isinstance(model, STLClassifier) else {"external": external}
    return model.fit(X, y, **corpus, **data)


def assert_same_model(first, second):
    assert np.abs(weights_of(first)).max() > 0.1
    assert_allclose(weights_of(first), weights_of(second), atol=2e-3)


# Targets and weights


@pytest.mark.parametrize(
    "names",
    [
        np.array(["a", "b", "c", "d"]),
        np.array(["a", "b", "c", "d"], object),
        np.array([-5, -1, 7, 2**60]),
        np.array([1, 2, 3, 4], object),
        np.array([1.0, 2.0, 3.0, 4.0]),
        np.arange(4).astype("datetime64[D]"),
    ],
)
def test_any_label_type(names):
    predicted = STLClassifier().fit(X, names[y]).predict(X)
    assert predicted.dtype == names.dtype
    assert_array_equal(predicted, names[y])


@pytest.mark.parametrize("dtype", ["category", "string", "Int64"])
def test_pandas_labels(dtype):
    labels = pd.Series(y).astype(dtype)
    assert STLClassifier().fit(X, labels).predict(X).tolist() == labels.tolist()


@pytest.mark.parametrize(("column", "row"), [(list, set), (pd.Series, list), (pl.Series, list)])
def test_one_label_in_a_collection_is_that_label(column, row):
    model = STLClassifier().fit(X, column([row([label]) for label in y.tolist()]))
    assert_array_equal(model.predict(X), y, strict=True)


def test_a_class_for_every_row():
    assert_array_equal(STLClassifier().fit(np.eye(40), range(40)).predict(np.eye(40)), range(40))


@every_classifier
@pytest.mark.parametrize("container", [np.array, sp.csr_array, sp.csc_matrix, sp.coo_array])
@pytest.mark.parametrize("dtype", [bool, np.int8, float])
def test_multi_label_predictions_are_like_y(make, container, dtype):
    # Class 3 leaves rows with no label; the fourth column is empty; the last overlaps others.
    Y = np.c_[y == 0, y == 1, y == 2, y < 0, y < 2].astype(dtype)
    predicted = fit(make(), y=container(Y)).predict(X)
    assert type(predicted) is type(container(Y))
    assert predicted.dtype == dtype
    assert_array_equal(dense(predicted), Y)


@every_classifier
def test_an_indicator_matrix_equals_its_labels(make):
    assert_same_model(fit(make(**PRECISE)), fit(make(**PRECISE), y=np.eye(4)[y]))


@every_classifier
def test_a_weight_equals_repeated_rows(make):
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    counts[np.unique(y, return_index=True)[1]] = 2
    rows = np.repeat(np.arange(len(y)), counts)
    weighted = fit(make(class_weight="balanced", **PRECISE), sample_weight=counts)
    assert_same_model(weighted, fit(make(class_weight="balanced", **PRECISE), X[rows], y[rows]))


@every_classifier
def test_class_weight_is_a_row_weight(make):
    by_class = fit(make(class_weight={0: 3, 2: 0.5}, **PRECISE))
    assert_same_model(by_class, fit(make(**PRECISE), sample_weight=np.array([3, 1, 0.5, 1])[y]))


def test_balanced_weights_of_multi_label_rows():
    Y = np.array([[1, 0, 0], [1, 0, 0], [1, 1, 0], [0, 0, 0]])
    balanced = STLClassifier(class_weight="balanced", **PRECISE).fit(np.eye(4), Y)
    assert_same_model(
        balanced, STLClassifier(**PRECISE).fit(np.eye(4), Y, [2 / 3, 2 / 3, 4 / 3, 1])
    )


# Containers


def untidy(matrix):
    """The same matrix, read-only, with int64 indices that are reversed and given twice."""
    coo = matrix.tocoo()
    order = np.lexsort((-coo.col, coo.row)).repeat(2)
    messy = sp.csr_array(matrix.shape)
    messy.data, messy.indices = coo.data[order] / 2, coo.col[order].astype(np.int64)
    messy.indptr = 2 * matrix.indptr.astype(np.int64)
    for array in (messy.data, messy.indices, messy.indptr):
        array.flags.writeable = False
    return messy


@every_classifier
@pytest.mark.parametrize("convert", [untidy, dense, sp.csc_matrix, lambda X: X.astype(np.float32)])
def test_containers_do_not_matter(make, convert):
    model = fit(make(**PRECISE), convert(X), external=Corpus(convert(EXTERNAL.X), EXTERNAL.y))
    reference = fit(make(**PRECISE))
    assert_same_model(model, reference)
    assert_allclose(model.decision_function(convert(X)), reference.decision_function(X), atol=5e-3)


@every_classifier
def test_input_is_left_alone(make):
    data = [X.astype(np.float32), EXTERNAL.X.astype(np.float32), np.ones(len(y))]
    data[0].data[::5] = 0
    before = pickle.dumps(data)
    fit(
        make(class_weight="balanced"),
        data[0],
        y,
        Corpus(data[1], EXTERNAL.y),
        sample_weight=data[2],
    )
    assert pickle.dumps(data) == before


@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_all_rows_empty(loss, fit_intercept):
    model = STLClassifier(loss=loss, fit_intercept=fit_intercept, tol=1e-8)
    model.fit(sp.csr_array((5, 3)), [0, 1, 1, 1, 2])
    assert model.predict(np.ones((1, 3))) == (1 if fit_intercept else 0)


@every_classifier
def test_n_jobs_does_not_change_the_model(make, backend):
    X, y, external = small_corpora(n_classes=70, n_samples=200, n_features=500)
    serial = fit(make(random_state=3), X, y, external)
    parallel = fit(make(random_state=3, n_jobs=2), X, y, external)
    assert_array_equal(weights_of(serial), weights_of(parallel))


# Borrowing


@pytest.mark.parametrize("similarity", ["tanimoto", "unit", "set"])
def test_neighbours_are_the_most_similar_centroids(similarity):
    weights, names = np.linspace(0.1, 2, len(y)), np.array(list("abcdef"))
    model = SSLNeighborhoodClassifier(k=3, similarity=similarity)
    model.fit(X, y, weights, external=Corpus(EXTERNAL.X, names[EXTERNAL.y]))

    def centroid(rows, weights=None):
        mean = np.average(dense(rows), axis=0, weights=weights)
        return {"tanimoto": mean, "unit": mean / np.linalg.norm(mean), "set": 1.0 * (mean > 0)}[
            similarity
        ]

    theirs = [centroid(EXTERNAL.X[EXTERNAL.y == j]) for j in range(6)]
    for t in range(4):
        a = centroid(X[y == t], weights[y == t])
        scores = np.array([a @ b / (a @ a + b @ b - a @ b) for b in theirs])
        best = np.argsort(-scores, kind="stable")[:3]
        assert_array_equal(model.neighbors_[t], names[best])
        assert_allclose(model.neighbor_similarities_[t], scores[best], rtol=1e-5)


def test_an_external_corpus_without_labels_is_refused():
    with pytest.raises(ValueError, match="no labels"):
        fit(MTLNeighborhoodClassifier(), external=Corpus(EXTERNAL.X, [[]] * len(EXTERNAL.y)))


def test_external_lists_of_one_label():
    listed = Corpus(EXTERNAL.X, [[label] for label in EXTERNAL.y])
    make = partial(MTLNeighborhoodClassifier, random_state=0)
    assert_same_model(fit(make(), external=listed), fit(make()))


@every_borrower
def test_external_label_lists_equal_their_indicator(make):
    lists = [[f"c{j}", "c0"][: 1 + i % 2] if i else [] for i, j in enumerate(EXTERNAL.y)]
    indicator = np.array([[f"c{j}" in own for j in range(6)] for own in lists])
    named = fit(make(**PRECISE), external=Corpus(EXTERNAL.X, lists))
    numbered = fit(make(**PRECISE), external=Corpus(EXTERNAL.X, sp.csr_array(indicator)))
    assert_same_model(named, numbered)
    assert named.neighbors_[0].tolist() == [f"c{j}" for j in numbered.neighbors_[0]]


@every_borrower
@pytest.mark.parametrize(
    ("external", "cause"),
    [
        (None, "no external corpus"),
        (Corpus(sp.eye_array(2, 152, k=150), [0, 1]), "no external class"),
    ],
)
def test_with_nothing_to_borrow_it_warns_and_is_stl(make, external, cause):
    padded = sp.hstack([X, sp.csr_array((len(y), 2))])
    with pytest.warns(UserWarning, match=cause):
        model = make(random_state=0).fit(padded, y, external=external)
    assert [len(labels) for labels in model.neighbors_] == [0] * 4
    assert_array_equal(weights_of(model), weights_of(STLClassifier(random_state=0).fit(padded, y)))


@pytest.mark.parametrize("make", BORROWERS[1:])
def test_no_pull_is_stl(make):
    assert_same_model(fit(make(alpha_star=0, **PRECISE)), fit(STLClassifier(**PRECISE)))


@every_borrower
def test_two_classes_share_one_row_of_weights(make):
    both = weights_of(fit(make(**PRECISE), y=np.c_[y != 0, y == 0]))
    assert_allclose(
        weights_of(fit(make(**PRECISE), y=y == 0)), np.diff(both, axis=0) / 2, atol=2e-3
    )


@pytest.mark.parametrize("make", BORROWERS[1:])
def test_borrowing_helps_rare_classes(make):
    data = make_transfer_corpora(
        300, n_classes=60, n_external_samples=2000, n_external_classes=90, random_state=1
    )
    tfidf = TfidfTransformer(sublinear_tf=True).fit(data.X_external).transform
    external = Corpus(tfidf(data.X_external), data.y_external)

    def macro_f1(model):
        predicted = fit(model, tfidf(data.X_train), data.y_train, external).predict(
            tfidf(data.X_test)
        )
        return f1_score(data.y_test, predicted, average="macro")

    assert macro_f1(make(random_state=0)) > macro_f1(STLClassifier(random_state=0)) + 0.02


# Stopping and starting


@every_classifier
def test_too_few_iterations_warn(make):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = fit(make(max_iter=1, tol=1e-5))
    assert model.n_iter_ == 1
    assert model.dual_gap_ > model.tol


def test_an_unreachable_tol_warns():
    with pytest.warns(ConvergenceWarning, match="Raise tol"):
        STLClassifier(tol=1e-300).fit(X, y)


@every_classifier
@pytest.mark.parametrize("scale", [1, 100])
def test_a_warm_start_saves_iterations(make, scale):
    external = Corpus(scale * EXTERNAL.X, EXTERNAL.y)
    model = fit(make(warm_start=True, **PRECISE), scale * X, external=external)
    cold = pickle.loads(pickle.dumps(model))
    fit(model, scale * X, external=external)
    assert model.n_iter_ < cold.n_iter_ * 0.7
    assert_same_model(model, cold)


@every_classifier
def test_a_warm_start_follows_labels(make):
    model = fit(make(warm_start=True, **PRECISE), X[y > 0], y[y > 0]).set_params(alpha=0.1)
    assert_same_model(fit(model), fit(clone(model)))


def test_a_warm_start_finds_classes_that_have_moved():
    model = STLClassifier(warm_start=True, **PRECISE).fit(X, y)
    cold_iterations = model.n_iter_
    model.classes_, model.intercept_ = model.classes_[::-1], model.intercept_[::-1]
    model.coef_ = dense(model.coef_)[::-1]
    assert model.fit(X, y).n_iter_ < cold_iterations * 0.7


# Bad input


def corrupt(array_name, position, value):
    broken = X.copy()
    getattr(broken, array_name)[position] = value
    return broken


@every_classifier
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"X": corrupt("data", 0, np.nan)}, "NaN"),
        ({"X": corrupt("data", 0, -np.inf)}, "infinity"),
        ({"X": corrupt("data", 0, -1e20)}, "the limit is"),
        ({"X": corrupt("indices", 3, 150)}, "malformed"),
        ({"X": corrupt("indices", 3, -1)}, "malformed"),
        ({"X": corrupt("indptr", 3, 10**6)}, "malformed"),
        ({"X": ["some text"] * len(y)}, "raw text"),
        ({"y": y[1:]}, "inconsistent numbers"),
        ({"y": 0 * y}, "one class"),
        ({"y": y + 0.5}, "continuous"),
        ({"y": np.r_[y[1:], np.nan]}, "NaN"),
        ({"y": [None, *map(str, y[1:])]}, "missing labels"),
        ({"y": [np.nan, *map(str, y[1:])]}, "missing labels"),
        ({"y": np.c_[y, y]}, "MultiLabelBinarizer|0s and 1s"),
        ({"y": [[0, 1], *y[1:]]}, "a list of labels for each row"),
        ({"sample_weight": y - 1}, "negative"),
        ({"sample_weight": y * np.nan}, "NaN"),
        ({"sample_weight": y[1:]}, "shape"),
        ({"sample_weight": y * 1e30}, "Raise alpha"),
    ],
)
def test_bad_data_is_refused_and_the_model_kept(make, data, message):
    model = fit(make(), X[:, :100], external=Corpus(EXTERNAL.X[:, :100], EXTERNAL.y))
    before = model.decision_function(X[:, :100])
    with pytest.raises(ValueError, match=message):
        fit(model, **data)
    assert_array_equal(model.decision_function(X[:, :100]), before)


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match="features; the limit is"):
        STLClassifier().fit(sp.eye_array(2, 2**40, format="csr"), [0, 1])


@pytest.mark.parametrize("name", MTLNeighborhoodClassifier().get_params())
@pytest.mark.parametrize("value", ["nonsense", np.nan, -1.5])
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match="seed" if name == "random_state" else name):
        fit(MTLNeighborhoodClassifier(**{name: value}))
