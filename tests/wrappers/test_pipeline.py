import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.callback import AutoPropagatedCallbackMixin, FitCallback, ProgressBar
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectFromModel, SelectKBest, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_mtl import Corpus, MTLNeighborhoodClassifier, STLClassifier, TransferPipeline
from sklearn_mtl.datasets import make_transfer_corpora

from ..data.test_corpus import Recorder

rng = np.random.default_rng(0)
y = np.arange(60) % 3
TEXTS = [f"topic{label} word{rng.integers(9)} word{rng.integers(9)}" for label in y]
# As long as TEXTS, which is when cross-validation slices fit parameters.
OTHER_TEXTS = [f"topic{label} other{rng.integers(9)} other{rng.integers(9)}" for label in y]
OTHER_LABELS = [f"class {label}" for label in y]
EXTERNAL = Corpus(OTHER_TEXTS, OTHER_LABELS)
X, X_OTHER = rng.random((60, 4)), 5 * rng.random((25, 4))
MATRIX_CORPUS = Corpus(X_OTHER, y[:25])


@pytest.fixture(params=[False, True], ids=["no_routing", "routing"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


def text_model(*middle, final=None, external=EXTERNAL, **params):
    final = Recorder() if final is None else final
    steps = [("tfidf", TfidfVectorizer()), *middle, ("clf", final)]
    return TransferPipeline(steps, external=external, **params)


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def assert_received_both(classifier, transformer, target=TEXTS, other=OTHER_TEXTS):
    assert_allclose(dense(classifier.X_), dense(transformer.transform(target)), atol=1e-12)
    assert_allclose(dense(classifier.external_.X), dense(transformer.transform(other)), atol=1e-12)


def expected_failures(pipeline):
    names = ["check_dont_overwrite_parameters", "check_estimators_overwrite_params"]
    return dict.fromkeys(names, "Every Pipeline fits its steps in place.")


class WithAnyWidthCorpus(TransferPipeline):
    """The checks' data vary in width, so this makes a corpus to match."""

    def fit(self, X, y):
        shape = X.shape if sp.issparse(X) else np.asarray(X).shape
        external = Corpus(np.eye(7, shape[1]), range(7)) if len(shape) == 2 else None
        return super().fit(X, y, external=external)


@parametrize_with_checks(
    [
        pipeline([("scale", MaxAbsScaler()), ("clf", LogisticRegression())])
        for pipeline in (TransferPipeline, WithAnyWidthCorpus)
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("ours", [list, tuple, np.array, pd.Series, pl.Series, iter])
@pytest.mark.parametrize("theirs", [list, tuple, np.array, pd.Series, pl.Series])
def test_vectoriser_is_fitted_on_both_corpora(ours, theirs):
    model = text_model(external=Corpus(theirs(OTHER_TEXTS), OTHER_LABELS)).fit(ours(TEXTS), y)
    assert_received_both(model[-1], TfidfVectorizer().fit(TEXTS + OTHER_TEXTS))
    assert model[-1].external_.y is OTHER_LABELS


def frame(matrix):
    return pd.DataFrame(matrix, columns=list("abcd"))


def polars_frame(matrix):
    return pl.DataFrame(matrix, list("abcd"))


MATRICES = [np.array, np.ndarray.tolist, frame, polars_frame, sp.csr_matrix, sp.coo_array]


@pytest.mark.parametrize("ours", MATRICES)
@pytest.mark.parametrize("theirs", MATRICES)
def test_matrices_of_any_two_kinds(ours, theirs):
    steps = [("scale", MaxAbsScaler()), ("clf", Recorder())]
    model = TransferPipeline(steps, external=Corpus(theirs(X_OTHER), y[:25])).fit(ours(X), y)
    assert_received_both(model[-1], MaxAbsScaler().fit(np.vstack([X, X_OTHER])), X, X_OTHER)
    assert sp.issparse(model[-1].X_) == sp.issparse(ours(X))
    assert len(model.predict(ours(X))) == 60


def test_frames_are_joined_by_column_name_and_keep_their_index():
    target = frame(X).set_axis(range(100, 160))
    external = Corpus(frame(X_OTHER).iloc[:, ::-1], y[:25])
    model = TransferPipeline([("scale", StandardScaler())], external=external)
    result = model.set_output(transform="pandas").fit_transform(target)
    assert_allclose(model[0].mean_, np.vstack([X, X_OTHER]).mean(axis=0))
    pd.testing.assert_frame_equal(result, model.transform(target))


@pytest.mark.parametrize("ours", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("theirs", [pd.DataFrame, pl.DataFrame])
def test_text_column_of_a_frame(ours, theirs):
    target, other = ours({"text": TEXTS, "id": y}), theirs({"id": y, "text": OTHER_TEXTS})
    steps = [("columns", ColumnTransformer([("tfidf", TfidfVectorizer(), "text")]))]
    model = TransferPipeline([*steps, ("clf", Recorder())], external=Corpus(other, y))
    assert_received_both(model.fit(target, y)[-1], TfidfVectorizer().fit(TEXTS + OTHER_TEXTS))


class ClassMeans(TransformerMixin, BaseEstimator):
    """Supervised, with no tag to say so."""

    def fit(self, X, y):
        self.means_ = np.array([dense(X)[y == label].mean(axis=0) for label in np.unique(y)])
        return self

    def transform(self, X):
        return X @ self.means_.T


@pytest.mark.parametrize(
    "step",
    [
        SelectKBest(chi2, k=4),
        SelectFromModel(LogisticRegression()),
        make_union(SelectKBest(chi2, k=2), MaxAbsScaler()),
        ColumnTransformer([("best", SelectKBest(chi2, k=2), slice(5, 20))]),
        ClassMeans(),
    ],
    ids=lambda step: type(step).__name__,
)
def test_supervised_steps_see_target_rows_only(step):
    model = text_model(("step", clone(step))).fit(TEXTS, y)
    tfidf = FrozenEstimator(TfidfVectorizer().fit(TEXTS + OTHER_TEXTS))
    assert_received_both(model[-1], make_pipeline(tfidf, clone(step)).fit(TEXTS, y))


@pytest.mark.parametrize("inner", [Pipeline, TransferPipeline])
def test_nested_pipelines_equal_the_flat_one(inner, routing):
    steps = [
        ("counts", CountVectorizer()),
        ("best", SelectKBest(chi2, k=15)),
        ("skip", "passthrough"),
        ("tfidf", TfidfTransformer()),
        ("clf", Recorder()),
    ]
    flat = clone(TransferPipeline(steps, external=EXTERNAL)).fit(TEXTS, y)
    nested = [("head", inner(steps[:2])), ("tail", inner(steps[2:]))]
    model = TransferPipeline(nested, external=EXTERNAL).fit(TEXTS, y)
    assert "other0" in model["head"]["counts"].vocabulary_
    assert_received_both(model["tail"]["clf"], flat[:-1])


def test_corpus_reaches_a_wrapped_classifier(routing):
    model = text_model(final=GridSearchCV(Recorder(), {}, cv=2)).fit(TEXTS, y)
    assert_received_both(model[-1].best_estimator_, model[0])


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_grid_with_a_baseline_and_a_choice_of_corpus(routing, n_jobs, processes):
    def n_external_rows(model, X, y):
        external = getattr(model[-1], "external_", None)
        return external.X.shape[0] if external else 0

    grid = {
        "clf": [Recorder(), LogisticRegression()],
        "external": [EXTERNAL, Corpus(OTHER_TEXTS[:9], y[:9]), None],
    }
    search = GridSearchCV(
        text_model(), grid, scoring=n_external_rows, cv=3, n_jobs=n_jobs, error_score="raise"
    ).fit(TEXTS, y)
    assert search.cv_results_["mean_test_score"].tolist() == [60, 9, 0, 0, 0, 0]
    assert search.best_estimator_.external is EXTERNAL


def test_held_out_rows_stay_out_of_the_vocabulary(routing):
    texts = [f"{text} row{i}" for i, text in enumerate(TEXTS)]
    model, params = text_model(external=None), {"external": EXTERNAL}
    folds = cross_validate(model, texts, y, params=params, return_estimator=True, cv=3)
    for fold in folds["estimator"]:
        assert sum(word.startswith("row") for word in fold[0].vocabulary_) == 40
        assert fold[-1].external_.X.shape[0] == 60


def test_sample_weight(routing):
    weights = np.arange(60.0)
    scaler, classifier = StandardScaler(), Recorder()
    params = {"scale__sample_weight": weights, "clf__sample_weight": weights}
    if routing:
        params = {"sample_weight": weights}
        for step in (scaler, classifier):
            step.set_fit_request(sample_weight=True)
    steps = [("scale", scaler), ("skip", None), ("clf", classifier)]
    TransferPipeline(steps, external=MATRIX_CORPUS).fit(X, y, **params)
    expected = np.average(np.vstack([X, X_OTHER]), axis=0, weights=np.r_[weights, np.ones(25)])
    assert_allclose(scaler.mean_, expected)
    assert classifier.sample_weight_ is weights


def test_memory_refits_only_when_a_corpus_changes(tmp_path, monkeypatch):
    sizes, fit_transform = [], TfidfVectorizer.fit_transform

    def counted(self, X, y=None):
        sizes.append(len(X))
        return fit_transform(self, X)

    monkeypatch.setattr(TfidfVectorizer, "fit_transform", counted)
    model = text_model(memory=str(tmp_path)).fit(TEXTS, y)
    copy = pickle.loads(pickle.dumps(clone(model))).fit(TEXTS, y)
    assert sizes == [120]
    assert_received_both(copy[-1], model[0])
    copy.set_params(external=Corpus(OTHER_TEXTS, y)).fit(TEXTS, y)
    assert_array_equal(copy[-1].external_.y, y)
    copy.set_params(external=Corpus(OTHER_TEXTS[:9], y[:9])).fit(TEXTS, y)
    assert sizes[-1] == 69


def test_slices():
    model = text_model(("scale", MaxAbsScaler()))
    assert model[:1].external is model[:].external is EXTERNAL
    assert model[1:].external is None
    features = clone(model)[:-1].fit_transform(TEXTS)
    assert_allclose(dense(features), dense(model.fit(TEXTS, y)[-1].X_))


def test_delegated_methods():
    model = text_model()
    with pytest.raises(NotFittedError):
        model.predict_top_k(TEXTS)
    labels, scores = model.fit(TEXTS, y).predict_top_k(TEXTS, k=2)
    assert labels.shape == scores.shape == (60, 2)
    assert_array_equal(labels[:, 0], y)
    assert model.set_params(external=None).score(TEXTS, y) == 1
    assert_array_equal(model[1:].predict_top_k(model[0].transform(TEXTS), 2)[0], labels)
    for method in ("fit_transform", "fit_predict", "predict_proba"):
        assert not hasattr(model, method)
    clustering = text_model(final=KMeans(3, random_state=0))
    assert not hasattr(clustering, "predict_top_k")
    assert clustering.fit_predict(TEXTS).shape == (60,)
    assert clustering.fit_transform(TEXTS).shape == (60, 3)


class Log(AutoPropagatedCallbackMixin, FitCallback):
    max_propagation_depth = None

    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"{type(estimator).__name__} {context.task_name}")

    def on_fit_task_end(self, estimator, context):
        pass


def test_callbacks_and_verbose(capsys):
    steps = [("scale", make_pipeline(StandardScaler())), ("clf", "passthrough")]
    model, log = TransferPipeline(steps, external=MATRIX_CORPUS, verbose=True), Log()
    model.set_callbacks(log).fit(X, y)
    assert log.events == [
        "setup",
        "TransferPipeline fit",
        "TransferPipeline fit-scale",
        "Pipeline fit-transform",
        "Pipeline fit-standardscaler",
        "StandardScaler fit",
        "TransferPipeline fit-clf",
        "teardown",
    ]
    assert "(step 2 of 2) Processing clf" in capsys.readouterr().out
    model.set_callbacks(ProgressBar()).fit(X, y)
    assert "100%" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("external", "target", "params", "error", "message"),
    [
        ((OTHER_TEXTS, y), TEXTS, {}, TypeError, "must be a Corpus"),
        (EXTERNAL, "one text", {}, TypeError, "a row for each document"),
        (MATRIX_CORPUS, TEXTS, {}, ValueError, "a text in each row.* has 4 features"),
        (MATRIX_CORPUS, X[:, :3], {}, ValueError, "3 features in each row.* has 4 features"),
        (Corpus(pd.DataFrame(X), y), frame(X), {}, ValueError, "lacks these columns"),
        (EXTERNAL, TEXTS, {"external": MATRIX_CORPUS}, ValueError, "given another"),
        (None, TEXTS, {"clf__external": EXTERNAL}, ValueError, "would skip the steps"),
        (EXTERNAL, TEXTS, {"sample_weight": y}, ValueError, "clf__sample_weight"),
    ],
)
def test_bad_input(external, target, params, error, message):
    with pytest.raises(error, match=message):
        text_model(external=external).fit(target, y, **params)


def test_bad_steps():
    with pytest.raises(ValueError, match="not unique"):
        text_model(("tfidf", MaxAbsScaler())).fit(TEXTS, y)
    with pytest.raises(TypeError, match="should be transformers"):
        text_model(("middle", LogisticRegression())).fit(TEXTS, y)
    with pytest.raises(ValueError, match="transform_input"):
        text_model(final=make_pipeline(Recorder(), transform_input=["X_more"])).fit(TEXTS, y)
    with pytest.raises(ValueError, match="X_val"):
        text_model().fit(TEXTS, y, X_val=TEXTS)


def test_stock_pipeline_route(processes):
    params = {"X_external": OTHER_TEXTS[:50], "y_external": OTHER_LABELS[:50]}
    model = make_pipeline(TfidfVectorizer(), Recorder(), transform_input=["X_external"])
    with config_context(enable_metadata_routing=True):
        grid = {"tfidfvectorizer__binary": [False, True]}
        best = GridSearchCV(model, grid, cv=3, n_jobs=2).fit(TEXTS, y, **params).best_estimator_
        assert_received_both(best[-1], best[0], other=OTHER_TEXTS[:50])
        with pytest.raises(ValueError, match="transform_input"):
            model.set_params(transform_input=None).fit(TEXTS, y, **params)


def test_search_with_the_real_classifiers(routing):
    corpora = make_transfer_corpora(
        120, n_classes=12, n_external_samples=1500, n_external_classes=30, random_state=0
    )
    train, test, other = (
        [" ".join(f"w{word}" for word in row) for row in corpora[name].tolil().rows]
        for name in ("X_train", "X_test", "X_external")
    )
    external = Corpus(other, corpora.y_external)
    grid = {"clf": [STLClassifier(random_state=0), MTLNeighborhoodClassifier(random_state=0)]}
    search = GridSearchCV(text_model(external=external), grid, cv=KFold(3), error_score="raise")
    model = search.fit(train, corpora.y_train).best_estimator_
    assert isinstance(model[-1], MTLNeighborhoodClassifier)

    tfidf = TfidfVectorizer().fit(train + other)
    by_hand = MTLNeighborhoodClassifier(random_state=0).fit(
        tfidf.transform(train), corpora.y_train, external=Corpus(tfidf.transform(other), external.y)
    )
    labels, scores = by_hand.predict_top_k(tfidf.transform(test), 3)
    assert_array_equal(model.predict(test), labels[:, 0])
    assert_allclose(model.predict_top_k(test, 3)[1], scores, atol=1e-3)
