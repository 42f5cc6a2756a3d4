import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_mtl import (
    AdaptiveTransferClassifier,
    Corpus,
    OrthogonalTransferClassifier,
    SCutClassifier,
    STLClassifier,
    TaxonomyClassifier,
    TextClassifier,
    TopDownClassifier,
    TransferPipeline,
)
from sklearn_mtl.inspection import top_terms

TEXTS = 2 * ["purr purr meow", "bark bark growl", "tweet"]
Y = 2 * ["cat", "dog", "bird"]


def terms(*arguments, **options):
    return [term for term, _ in top_terms(*arguments, **options)]


@pytest.mark.parametrize("container", [np.asarray, sp.csc_array])
def test_the_largest_positive_weights_come_first(container):
    model = STLClassifier().fit(np.eye(3, 4), ["a", "b", "c"])
    model.coef_ = container([[0, 0, 0, 0], [1, -5, 3, 0], [1, 2, 3, 4]])
    assert top_terms(model, "a") == []
    assert top_terms(model, "b") == [("x2", 3), ("x0", 1)]
    assert top_terms(model, "c", n_terms=2, feature_names=list("pqrs")) == [("s", 4), ("r", 3)]


@pytest.mark.parametrize(("y", "labels"), [(["a", "b"], "ab"), (np.eye(2), [0, 1])])
def test_two_classes(y, labels):
    model = STLClassifier().fit(np.eye(2), y)
    assert [terms(model, label) for label in labels] == [["x0"], ["x1"]]


def test_names_pass_through_selection_and_meta_estimators():
    inner = make_pipeline(TfidfTransformer(), SCutClassifier(STLClassifier()))
    pipeline = make_pipeline(CountVectorizer(), SelectKBest(chi2, k=2), "passthrough", inner)
    search = GridSearchCV(pipeline, {}, cv=2).fit(TEXTS, Y)
    assert terms(search, "cat") == ["purr"]


def test_external_classes_are_not_terms():
    external = Corpus(["purr meow hiss", "bark growl", "tweet"], ["lion", "wolf", "owl"])
    steps = [("counts", CountVectorizer()), ("clf", AdaptiveTransferClassifier())]
    model = TransferPipeline(steps, external=external).fit(TEXTS, Y)
    assert model[-1].profile_coef_.shape[1] == 3
    assert terms(model, "cat") == ["purr", "meow"]


@pytest.mark.parametrize("library", [pd, pl])
def test_names_of_a_table(library):
    X = library.DataFrame({"purr": [1, 0, 0], "bark": [0, 1, 0], "tweet": [0, 0, 1]})
    for model in (
        STLClassifier(),
        SCutClassifier(),
        make_pipeline(TfidfTransformer(), STLClassifier()),
    ):
        assert terms(model.fit(X, library.Series(Y[:3])), "dog") == ["bark"]


def test_the_recommended_classifiers():
    assert terms(TextClassifier().fit(TEXTS, Y), "cat") == ["purr", "meow"]
    model = make_pipeline(CountVectorizer(), TaxonomyClassifier())
    assert terms(model.fit(TEXTS, Y), "dog") == ["bark", "growl"]
    assert terms(model.fit(TEXTS[:2], Y[:2]), "cat") == ["purr", "meow"]


def test_errors_name_the_cause():
    with pytest.raises(NotFittedError):
        top_terms(STLClassifier(), "cat")
    model = STLClassifier().fit(np.eye(3), Y[:3])
    with pytest.raises(ValueError, match="'cow' is not in classes_"):
        top_terms(model, "cow")
    with pytest.raises(ValueError, match="each of the 3 features"):
        top_terms(model, "cat", feature_names=["one"])
    for classifier in TopDownClassifier, OrthogonalTransferClassifier:
        with pytest.raises(ValueError, match="flat linear classifier"):
            top_terms(classifier().fit(np.eye(3), Y[:3]), "cat")
