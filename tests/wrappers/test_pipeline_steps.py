"""Steps that fit in their own way, and corpora with only some of the target's columns."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)

from sklearn_mtl import Corpus, MTLNeighborhoodClassifier, TransferPipeline, load, save

from ..data.test_corpus import Recorder
from .test_pipeline import (
    EXTERNAL,
    MATRIX_CORPUS,
    OTHER_TEXTS,
    TEXTS,
    X_OTHER,
    X,
    assert_received_both,
    dense,
    polars_frame,
    routing,  # noqa: F401
    text_model,
    y,
)
from .test_pipeline import frame as matrix_frame

with_and_without_routing = pytest.mark.usefixtures("routing")


class FirstHalf(Pipeline):
    def fit(self, X, y, **params):
        return super().fit(X[: len(y) // 2], y[: len(y) // 2], **params)


def around(final):
    return TransferPipeline([("final", final)], external=MATRIX_CORPUS)


@with_and_without_routing
@pytest.mark.parametrize("nest", [lambda step: step, make_pipeline], ids=["bare", "nested"])
def test_a_pipeline_with_its_own_fit(nest):
    own = FirstHalf([("scale", MaxAbsScaler()), ("skip", None), ("clf", Recorder())])
    model = around(nest(own)).fit(X, y)
    assert_received_both(own["clf"], MaxAbsScaler().fit(X[:30]), X[:30], X_OTHER)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), own.predict(X))


@with_and_without_routing
def test_a_stock_pipeline_inside_one_with_its_own_fit():
    stock = make_pipeline(MaxAbsScaler(), Recorder())
    model = around(FirstHalf([("stock", stock)])).fit(X, y)
    assert model["final"]["stock"] is stock
    assert_received_both(stock[-1], MaxAbsScaler().fit(np.r_[X[:30], X_OTHER]), X[:30], X_OTHER)


def test_a_baseline_with_its_own_fit():
    model = around(FirstHalf([("clf", LogisticRegression())])).fit(X, y)
    assert_allclose(model["final"]["clf"].coef_, LogisticRegression().fit(X[:30], y[:30]).coef_)


@with_and_without_routing
def test_imbalanced_learn():
    imblearn = pytest.importorskip("imblearn")
    labels = np.repeat([0, 1, 2], [40, 10, 10])
    sampler = ("sample", imblearn.over_sampling.RandomOverSampler(random_state=0))
    own = imblearn.pipeline.Pipeline([("scale", MaxAbsScaler()), sampler, ("clf", Recorder())])
    model = text_model(final=own).fit(TEXTS, labels)
    assert np.bincount(own["clf"].y_).tolist() == [40, 40, 40]
    expected = own["scale"].transform(model[0].transform(OTHER_TEXTS))
    assert_allclose(dense(own["clf"].external_.X), dense(expected))
    assert len(model.predict(TEXTS)) == 60

    own = imblearn.pipeline.Pipeline([sampler, ("clf", LogisticRegression())])
    assert text_model(final=own).fit(TEXTS, y).score(TEXTS, y) == 1
    search = GridSearchCV(own.set_params(clf=Recorder()), {"sample__random_state": [0, 1]}, cv=2)
    best = around(search).fit(X, labels)["final"].best_estimator_["clf"]
    assert len(best.y_) == 120
    assert_array_equal(best.external_.X, X_OTHER)


@with_and_without_routing
@pytest.mark.parametrize(
    ("classifier", "grid"),
    [(Recorder(), {"scale__clip": [False, True]}), (LogisticRegression(), {"clf": [Recorder()]})],
    ids=["in the steps", "in the grid"],
)
def test_a_search_over_a_pipeline(classifier, grid):
    stock = Pipeline([("scale", MaxAbsScaler()), ("clf", classifier)])
    search = GridSearchCV(stock, grid, cv=2, error_score="raise")
    around(search).fit(X, y)
    both = MaxAbsScaler().fit(np.r_[X, X_OTHER])
    assert_received_both(search.best_estimator_["clf"], both, X, X_OTHER)
    assert search.estimator is stock
    assert search.best_estimator_.external is None


@with_and_without_routing
def test_a_search_over_a_pipeline_with_its_own_fit():
    own = FirstHalf([("scale", "passthrough"), ("clf", Recorder())])
    best = around(GridSearchCV(own, {}, cv=2)).fit(X, y)["final"].best_estimator_["clf"]
    assert_received_both(best, FunctionTransformer(), X[:30], X_OTHER)
    for search in (
        GridSearchCV(own, {"scale": [MaxAbsScaler()]}),
        GridSearchCV(clone(own).set_params(scale=MaxAbsScaler()), {}),
    ):
        with pytest.raises(ValueError, match="transformers of a FirstHalf"):
            around(search).fit(X, y)


@with_and_without_routing
def test_calibration_of_a_pipeline():
    stock = make_pipeline(TfidfVectorizer(), MTLNeighborhoodClassifier())
    model = TransferPipeline([("clf", CalibratedClassifierCV(stock, cv=2))], external=EXTERNAL)
    for fold in model.fit(TEXTS, y)["clf"].calibrated_classifiers_:
        assert [labels[0] for labels in fold.estimator[-1].neighbors_] == EXTERNAL.y[:3]


@with_and_without_routing
def test_ensembles():
    stock = make_pipeline(MaxAbsScaler(), Recorder())
    vote = VotingClassifier([("plain", LogisticRegression()), ("stock", stock)])
    member = around(vote).fit(X, y)["final"].estimators_[1][-1]
    assert_received_both(member, MaxAbsScaler().fit(np.r_[X, X_OTHER]), X, X_OTHER)
    for member in around(OneVsRestClassifier(Recorder())).fit(X, y)["final"].estimators_:
        assert_array_equal(member.external_.X, X_OTHER)
    with pytest.raises(ValueError, match="resamples the columns"):
        around(BaggingClassifier(Recorder(), bootstrap_features=True)).fit(X, y)


YEARS = 1990.0 + np.arange(60)
COLUMNS = {"year": YEARS, "text": TEXTS, "shop": ["north", "south"] * 30}
TFIDF = TfidfVectorizer().fit(TEXTS + OTHER_TEXTS)
FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
ONLY_TEXT = {
    "list": OTHER_TEXTS,
    "array": np.array(OTHER_TEXTS),
    "pandas column": pd.Series(OTHER_TEXTS, index=range(60, 0, -1)),
    "polars column": pl.Series(OTHER_TEXTS),
    "pandas": pd.DataFrame({"id": y, "text": OTHER_TEXTS}, index=range(60, 0, -1)),
    "polars": pl.DataFrame({"text": OTHER_TEXTS}),
    "pandas blanks": pd.DataFrame({"text": OTHER_TEXTS, "year": np.nan, "shop": None}),
    "polars blanks": pl.DataFrame({"text": OTHER_TEXTS, "year": np.nan, "shop": None}),
}


def columns(*others, **options):
    return ColumnTransformer([("tfidf", TfidfVectorizer(), "text"), *others], **options)


def fit(target, other, *steps, **params):
    steps = [*((f"step{i}", step) for i, step in enumerate(steps)), ("clf", Recorder())]
    return TransferPipeline(steps, external=Corpus(other, y)).fit(target, y, **params)


def assert_corpus_is_words_then(model, rest):
    expected = np.c_[dense(TFIDF.transform(OTHER_TEXTS)), rest]
    assert_allclose(dense(model["clf"].external_.X), expected, atol=1e-12)


@FRAMES
@pytest.mark.parametrize("other", ONLY_TEXT.values(), ids=ONLY_TEXT)
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_a_corpus_with_only_the_text(frame, other, sparse_threshold):
    others = ("year", StandardScaler(), ["year"]), ("shop", OneHotEncoder(), ["shop"])
    step = columns(*others, sparse_threshold=sparse_threshold)
    model = fit(frame(COLUMNS), other, step)
    assert step.named_transformers_["tfidf"].vocabulary_ == TFIDF.vocabulary_
    assert_allclose(step.named_transformers_["year"].scale_, YEARS.std())
    assert step.named_transformers_["shop"].categories_[0].tolist() == ["north", "south"]
    assert_corpus_is_words_then(model, np.zeros((60, 3)))
    assert_allclose(dense(model["clf"].X_), dense(step.transform(frame(COLUMNS))))
    assert not hasattr(step.transformers[0][1], "vocabulary_")


@FRAMES
def test_later_steps_do_not_learn_from_filler(frame):
    def step():
        return columns(("year", "passthrough", ["year"]), sparse_threshold=0)

    model = fit(frame(COLUMNS), OTHER_TEXTS, step(), StandardScaler(), MaxAbsScaler())
    assert_allclose(model[1].mean_[-1], YEARS.mean())
    assert not model["clf"].external_.X[:, -1].any()

    model = fit(frame(COLUMNS), OTHER_TEXTS, step(), TruncatedSVD(2), StandardScaler())
    assert model[2].n_samples_seen_ == 60


@FRAMES
def test_a_corpus_with_some_of_the_numbers(frame):
    target = frame({"text": TEXTS, "a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "d": X[:, 3]})
    other = frame({"c": YEARS, "text": OTHER_TEXTS, "a": YEARS})
    step = columns(("ab", MaxAbsScaler(), ["a", "b"]), ("d", "drop", [4]), remainder=MaxAbsScaler())
    model = fit(target, other, step)
    assert_corpus_is_words_then(model, np.c_[YEARS / X[:, 0].max(), 0 * y, YEARS / YEARS.max()])
    assert type(step.named_transformers_["remainder"]) is MaxAbsScaler


@FRAMES
def test_column_transformers_in_a_row(frame):
    first = ColumnTransformer(
        [("year", StandardScaler(), ["year"])],
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform=frame.__module__.partition(".")[0])
    second = columns(("shop", OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = fit(frame(COLUMNS), frame({"text": OTHER_TEXTS}), first, second)
    assert_corpus_is_words_then(model, np.zeros((60, 3)))


class Lengths(BaseEstimator):
    """Learns nothing."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.array([[len(text)] for text in X])


def test_other_kinds_of_part():
    step = columns(
        ("length", Lengths(), "text"),
        ("numbers", StandardScaler(), make_column_selector(dtype_include="number")),
        ("none", StandardScaler(), []),
        ("shop", TargetEncoder(), ["shop"]),
        transformer_weights={"length": 2},
    )
    model = fit(pd.DataFrame(COLUMNS), OTHER_TEXTS, step)
    assert_corpus_is_words_then(
        model, np.c_[2 * Lengths().transform(OTHER_TEXTS), np.zeros((60, 4))]
    )


@FRAMES
def test_a_supervised_part_leaves_the_others_both_corpora(frame):
    other = frame({"shop": COLUMNS["shop"], "id": y, "year": YEARS, "text": OTHER_TEXTS})
    step = columns(("best", SelectKBest(chi2, k=1), ["year"]))
    assert_corpus_is_words_then(fit(pd.DataFrame(COLUMNS), other, step), YEARS)


@pytest.mark.parametrize("selection", [[1, 2], slice(1, 3), [-3, -2], [False, True, True, False]])
@pytest.mark.parametrize("container", [np.array, matrix_frame, polars_frame])
def test_ways_to_select_columns(container, selection):
    step = ColumnTransformer([("scale", MaxAbsScaler(), selection)], remainder=SelectKBest(k=1))
    TransferPipeline([("step", step)], external=Corpus(container(X_OTHER), y[:25])).fit(
        container(X), y
    )
    assert_allclose(step.named_transformers_["scale"].scale_, X_OTHER[:, 1:3].max(axis=0))


def test_weights_reach_the_parts():
    weights, target = np.arange(60.0), pd.DataFrame({"a": X[:, 0], "b": X[:, 1]})
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        step = ColumnTransformer([("a", scaler, ["a"]), ("b", scaler, ["b"])])
        corpus = Corpus(pd.DataFrame({"a": YEARS}), y)
        TransferPipeline([("step", step)], external=corpus).fit(target, sample_weight=weights)
    a, b = (step.named_transformers_[name].mean_ for name in "ab")
    assert_allclose(a, np.average(np.r_[X[:, 0], YEARS], weights=np.r_[weights, np.ones(60)]))
    assert_allclose(b, np.average(X[:, 1], weights=weights))


def test_a_partial_corpus_in_a_search():
    stock = make_pipeline(columns(("year", MaxAbsScaler(), ["year"])), Recorder())
    search = GridSearchCV(stock, {}, cv=2, error_score="raise")
    TransferPipeline([("search", search)], external=EXTERNAL).fit(pd.DataFrame(COLUMNS), y)
    assert_corpus_is_words_then({"clf": search.best_estimator_[-1]}, 0 * y)


def test_a_partial_corpus_in_a_pipeline_with_its_own_fit():
    own = FirstHalf([("step", columns(("year", MaxAbsScaler(), ["year"]))), ("clf", Recorder())])
    TransferPipeline([("own", own)], external=EXTERNAL).fit(pd.DataFrame(COLUMNS), y)
    words = TfidfVectorizer().fit(TEXTS[:30]).transform(OTHER_TEXTS)
    assert_allclose(dense(own["clf"].external_.X), np.c_[dense(words), 0 * y])


@FRAMES
def test_a_partial_corpus_is_cached_validated_and_saved(frame, tmp_path):
    target = frame(COLUMNS)
    steps = [
        ("step", columns(("year", MaxAbsScaler(), ["year"]))),
        ("clf", MTLNeighborhoodClassifier()),
    ]
    model = TransferPipeline(steps, external=EXTERNAL, memory=str(tmp_path))
    assert cross_val_score(model, target, y, cv=2, error_score="raise").min() == 1
    save(model.fit(target, y), tmp_path / "model.mtl")
    assert_array_equal(load(tmp_path / "model.mtl").predict(target), y)


@FRAMES
def test_a_frame_of_one_text_column(frame):
    target, other = frame({"text": TEXTS}), frame({"text": OTHER_TEXTS})
    assert_received_both(fit(target, OTHER_TEXTS, columns())["clf"], TFIDF)
    assert_received_both(fit(TEXTS, other, TfidfVectorizer())["clf"], TFIDF)
    for corpus in (other, OTHER_TEXTS):
        for step in (TfidfVectorizer(), make_union(TfidfVectorizer())):
            with pytest.raises(ValueError, match=r"X\['text'\] and not X\[\['text'\]\]"):
                fit(target, corpus, step)
    with pytest.raises(ValueError, match="made 1 rows of 120"):
        fit(target, other, FunctionTransformer(list))


def test_blank_columns_are_not_imputed():
    target, other = pd.DataFrame({"a": y, "b": YEARS}), pd.DataFrame({"a": y, "b": np.nan})
    model = fit(target, other, SimpleImputer(), StandardScaler())
    assert_allclose(model[1].scale_[1], YEARS.std())
    assert_allclose(model["clf"].external_.X, np.c_[(y - 1) / y.std(), 0 * y])


@FRAMES
def test_columns_that_cannot_be_matched(frame):
    target, step = frame(COLUMNS), columns(("shop", TfidfVectorizer(), "shop"))
    with pytest.raises(ValueError, match="several columns that it could be"):
        fit(target, OTHER_TEXTS, step)
    for other in ({"body": OTHER_TEXTS}, {"year": YEARS}):
        with pytest.raises(ValueError, match="none of the columns"):
            fit(target, frame(other), step)
    named = frame({"text": OTHER_TEXTS})["text"]
    assert_corpus_is_words_then(fit(target, named, step), np.zeros((60, 2)))
