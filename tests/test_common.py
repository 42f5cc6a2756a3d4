"""Every public classifier, in scikit-learn's meta-estimators and on tables."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

import sklearn_mtl
from sklearn_mtl import Corpus
from sklearn_mtl.model_selection import RareClassKFold

PUBLIC = [getattr(sklearn_mtl, name) for name in sklearn_mtl.__all__]
CLASSIFIERS = [c for c in PUBLIC if isinstance(c, type) and issubclass(c, ClassifierMixin)]
CLASSIFIERS.remove(sklearn_mtl.TextClassifier)  # It takes no matrix, and has these tests itself.

CODES = np.arange(36) % 3
X = 6 * np.eye(3, 5)[CODES] + np.random.default_rng(0).random((36, 5))
Y = np.array(["cat", "dog", "oak"])[CODES]
COLUMNS = ["purr", "bark", "leaf", "the", "a"]


@pytest.fixture(params=CLASSIFIERS)
def classifier(request):
    classifier = request.param()
    quick = {"random_state": 0, "alphas": [0.01, 0.1], "alpha_stars": [0.01]}
    quick |= {"precision": 0.5, "confidence": 0.5, "k": 1}  # One external class is like each.
    return classifier.set_params(**{k: v for k, v in quick.items() if k in classifier.get_params()})


def corpus(classifier, prefix="", convert=np.asarray):
    takes_one = has_fit_parameter(classifier, "external")
    return {f"{prefix}external": Corpus(convert(X[:9] + 0.1), CODES[:9])} if takes_one else {}


def test_pipeline_in_a_grid_search(classifier):
    pipeline = Pipeline([("tfidf", TfidfTransformer()), ("clf", classifier)])
    search = GridSearchCV(pipeline, {"tfidf__use_idf": [False, True]}, cv=2, error_score="raise")
    search.fit(X, Y, **corpus(classifier, "clf__"))
    assert search.best_score_ == 1
    assert search.predict(X).tolist() == Y.tolist()


def test_cross_val_predict(classifier):
    options = {"cv": 2, "params": corpus(classifier)}
    assert cross_val_predict(classifier, X, Y, **options).tolist() == Y.tolist()
    scores = cross_val_predict(classifier, X, Y, method="decision_function", **options)
    assert scores.argmax(axis=1).tolist() == CODES.tolist()


def test_calibration(classifier):
    calibrated = CalibratedClassifierCV(classifier, cv=2).fit(X, Y, **corpus(classifier))
    assert calibrated.predict_proba(X)[range(len(X)), CODES].min() > 0.5


def test_calibration_with_a_class_too_rare_for_every_fold(classifier):
    rows = np.flatnonzero((CODES != 1) | (np.arange(len(X)) < 6))
    folds = list(RareClassKFold(3).split(X[rows], Y[rows]))
    calibrated = CalibratedClassifierCV(classifier, cv=folds, ensemble=False)
    calibrated.fit(X[rows], Y[rows], **corpus(classifier))
    assert calibrated.predict(X).tolist() == Y.tolist()


@pytest.mark.parametrize("library", [pd, pl])
def test_tables(classifier, library):
    def table(X, columns=COLUMNS):
        return library.DataFrame(dict(zip(columns, X.T, strict=True)))

    classifier.fit(table(X), library.Series(Y), **corpus(classifier, convert=table))
    assert classifier.feature_names_in_.tolist() == COLUMNS
    assert classifier.predict(table(X)).tolist() == Y.tolist()
    with pytest.raises(ValueError, match="feature names should match"):
        classifier.predict(table(X, COLUMNS[::-1]))
