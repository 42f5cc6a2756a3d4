import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import cross_validate

from sklearn_mtl import Corpus
from sklearn_mtl._base import ExternalCorpusMixin
from sklearn_mtl._data._corpus import resolve_external
from sklearn_mtl._data._validation import check_features


class Recorder(ClassifierMixin, BaseEstimator):
    """Keeps what it was fitted on, and predicts the label of the most similar row."""

    __metadata_request__fit = ExternalCorpusMixin._ExternalCorpusMixin__metadata_request__fit

    def fit(self, X, y, sample_weight=None, *, external=None, X_external=None, y_external=None):
        self.X_ = check_features(self, X, reset=True)
        self.external_ = resolve_external(self, self.X_, external, X_external, y_external)
        self.y_, self.sample_weight_, self.classes_ = np.asarray(y), sample_weight, np.unique(y)
        return self

    def predict(self, X):
        return self.predict_top_k(X, k=1)[0][:, 0]

    def predict_top_k(self, X, k=5):
        scores = sp.csr_array(check_features(self, X, reset=False) @ self.X_.T).toarray()
        best = np.argsort(-scores, kind="stable")[:, :k]
        return self.y_[best], np.take_along_axis(scores, best, axis=1)


X, X_OTHER = np.random.default_rng(0).random((2, 60, 6))
y = np.arange(60) % 3


def test_corpus_is_shared_by_clone_and_survives_pickle():
    corpus = Corpus(X, y)
    assert clone(corpus) is corpus
    copy = pickle.loads(pickle.dumps(corpus))
    assert_array_equal(copy.X, X)
    assert joblib.hash(copy) == joblib.hash(corpus) != joblib.hash(Corpus(X, y + 1))
    assert repr(corpus) == "Corpus(60 documents, 6 columns)"


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((["a", "b"], [0]), ValueError, "2 documents but 1 rows"),
        (([], []), ValueError, "empty"),
        (("ab", [0, 1]), TypeError, "got str"),
        ((iter("ab"), [0, 1]), TypeError, "a row for each document"),
        ((X, None), TypeError, "corpus's y"),
    ],
)
def test_bad_corpus(arguments, error, message):
    with pytest.raises(error, match=message):
        Corpus(*arguments)


@pytest.mark.parametrize("routing", [False, True])
def test_cross_validation_passes_a_corpus_as_long_as_x_whole(routing):
    params = {"external": Corpus(X_OTHER, y)}
    with config_context(enable_metadata_routing=routing):
        result = cross_validate(Recorder(), X, y, cv=3, params=params, return_estimator=True)
    for fold in result["estimator"]:
        assert_array_equal(fold.external_.X, X_OTHER)


@pytest.mark.parametrize("routing", [False, True])
def test_sliced_bare_arrays_are_refused(routing):
    params = {"X_external": X_OTHER, "y_external": y}
    with (
        config_context(enable_metadata_routing=routing),
        pytest.raises(ValueError, match=r"Corpus.*TransferPipeline"),
    ):
        cross_validate(Recorder(), X, y, cv=3, params=params, error_score="raise")


def test_both_routes_give_a_validated_matrix_and_untouched_labels():
    matrix, labels = sp.coo_matrix(np.eye(2, 6, dtype=int)), ["a", "b"]
    for params in (
        {"external": Corpus(matrix, labels)},
        {"X_external": matrix, "y_external": labels},
    ):
        external = Recorder().fit(X, y, **params).external_
        assert isinstance(external.X, sp.csr_array)
        assert external.X.dtype == float
        assert external.y is labels
    assert Recorder().fit(X, y).external_ is None


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"external": (X_OTHER, y)}, TypeError, "must be a Corpus; got tuple"),
        ({"external": Corpus(X_OTHER, y), "y_external": y}, ValueError, "not both"),
        ({"X_external": X_OTHER[:5]}, ValueError, "y_external is missing"),
        ({"y_external": y[:5]}, ValueError, "X_external is missing"),
        ({"X_external": X_OTHER[:5], "y_external": y[:4]}, ValueError, "5 documents but 4"),
        ({"external": Corpus(["a text"], [0])}, ValueError, "raw text.*TransferPipeline"),
        ({"external": Corpus(X_OTHER[:, :5], y)}, ValueError, "5 features, but X has 6"),
        ({"external": Corpus(X_OTHER * np.nan, y)}, ValueError, "external.X contains NaN"),
    ],
)
def test_bad_external(params, error, message):
    with pytest.raises(error, match=message):
        Recorder().fit(X, y, **params)


def test_column_names_must_agree():
    target, other = (pd.DataFrame(matrix, columns=list("abcdef")) for matrix in (X, X_OTHER))
    assert_array_equal(Recorder().fit(target, y, external=Corpus(other, y)).external_.X, X_OTHER)
    with pytest.raises(ValueError, match="'f' where X has 'a'"):
        Recorder().fit(target, y, external=Corpus(other.iloc[:, ::-1], y))


@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
def test_a_copy_of_the_target_rows_warns(container):
    external = Corpus(container(np.vstack([X_OTHER, X[::-1]])), np.r_[y, y])
    with pytest.warns(UserWarning, match="40 distinct rows of X.*leak"):
        Recorder().fit(X[:40], y[:40], external=external)


def test_coincidences_do_not_warn():
    Recorder().fit(X, y, external=Corpus(np.vstack([X[:20], X_OTHER[20:]]), y))
    short_texts = X * (np.arange(6) < 2)
    Recorder().fit(short_texts, y, external=Corpus(short_texts, y))
