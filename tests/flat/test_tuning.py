"""The cross-validated classifiers, against GridSearchCV over the plain ones."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_mtl import (
    Corpus,
    MTLNeighborhoodClassifier,
    MTLNeighborhoodClassifierCV,
    STLClassifier,
    STLClassifierCV,
    TLNeighborhoodClassifier,
    TLNeighborhoodClassifierCV,
    TransferPipeline,
    checkpoints,
)
from sklearn_mtl._engine import DualAscent, Path
from sklearn_mtl.datasets import make_transfer_corpora
from sklearn_mtl.model_selection import RareClassKFold

from ..checks import WithCorpus, classifier_checks
from ..oracles import dense, small_corpora, weights_of

STL, TL, MTL = STLClassifierCV, TLNeighborhoodClassifierCV, MTLNeighborhoodClassifierCV
PLAIN = {STL: STLClassifier, TL: TLNeighborhoodClassifier, MTL: MTLNeighborhoodClassifier}
PRECISE = {"tol": 1e-10, "prune": 0, "random_state": 0}
ALPHAS, STARS = [1.0, 0.03], [0.0, 0.02, 0.5]
X, y, EXTERNAL = small_corpora()
Y = np.eye(4, dtype=int)[y]
Y[::4, 1] = 1

every_search = pytest.mark.parametrize("make", PLAIN)


def corpus_for(make, external=EXTERNAL):
    return {} if make is STL else {"external": external}


def tune(make, X=X, y=y, sample_weight=None, external=EXTERNAL, **parameters):
    grid = {"alphas": ALPHAS} | ({} if make is STL else {"alpha_stars": STARS})
    return make(**grid | parameters).fit(X, y, sample_weight, **corpus_for(make, external))


def stock_scores(make, y=y, scoring=None, cv=3, data=None, **parameters):
    grid = {"alpha": ALPHAS} | ({} if make is STL else {"alpha_star": STARS})
    cv = RareClassKFold(cv) if isinstance(cv, int) else cv
    search = GridSearchCV(PLAIN[make](**parameters), grid, scoring=scoring, cv=cv, refit=False)
    results = search.fit(X, y, **corpus_for(make), **data or {}).cv_results_
    scores = [results[f"split{fold}_test_score"] for fold in range(search.n_splits_)]
    return np.reshape(scores, (-1, *map(len, grid.values())))


def mean_square(model, X, y):
    return np.mean(model.decision_function(X) ** 2)


# Scores


@pytest.mark.parametrize(
    ("make", "parameters"),
    [
        (STL, {}),
        (STL, {"class_weight": "balanced", "fit_intercept": False}),
        (TL, {}),
        (TL, {"pooling": "ina", "k": 3, "similarity": "set", "intercept_scaling": 2.0}),
        (TL, {"alpha_external": 0.2, "loss": "squared_hinge", "class_weight": {0: 3}}),
    ],
)
@pytest.mark.parametrize("labels", [y, y == 0, Y], ids=["classes", "binary", "indicator"])
def test_scores_are_those_of_the_stock_search(make, parameters, labels):
    parameters = parameters | PRECISE | {"scoring": mean_square, "y": labels}
    assert_allclose(tune(make, **parameters).scores_, stock_scores(make, **parameters), rtol=2e-3)


@pytest.mark.parametrize("make", [STL, TL])
@pytest.mark.parametrize("scoring", [None, "f1_macro"])
@pytest.mark.parametrize("labels", [y.astype(str), y == 0], ids=["classes", "binary"])
def test_scores_of_labels_are_those_of_the_stock_search(make, scoring, labels):
    weights = np.linspace(0.5, 2, len(y))
    parameters = PRECISE | {"scoring": scoring, "y": labels}
    expected = stock_scores(make, data={"sample_weight": weights}, **parameters)
    assert_allclose(tune(make, sample_weight=weights, **parameters).scores_, expected)


@pytest.mark.parametrize("loss", ["log_loss", "hinge", "squared_hinge", "squared_error"])
@pytest.mark.parametrize("form", ["sparse", "dense", "unscaled"])
def test_rough_path_scores_as_the_stock_search_does(loss, form):
    data = make_transfer_corpora(600, n_classes=40, n_features=1000, random_state=0)
    X, y = TfidfTransformer(sublinear_tf=True).fit_transform(data.X_train), data.y_train
    if form == "dense":
        X = X @ np.random.default_rng(0).normal(size=(X.shape[1], 64)) / 8
    elif form == "unscaled":
        X = sp.hstack([X, data.X_train.sum(axis=1).reshape(-1, 1)], "csr")
    alphas = [0.01, 1, 0.002, 0.01, 0.001] if loss == "log_loss" else [0.1, 1]
    alphas += [0.01, 0.005, 0.002] if form == "sparse" else []
    ours = STL(alphas=alphas, loss=loss, random_state=0).fit(X, y)
    plain = STLClassifier(loss=loss, prune=0, random_state=0)
    stock = GridSearchCV(plain, {"alpha": alphas}, cv=RareClassKFold(3), refit=False).fit(X, y)
    assert_allclose(ours.scores_.mean(axis=0), stock.cv_results_["mean_test_score"], atol=0.015)
    threaded = STL(alphas=alphas, loss=loss, random_state=0, n_jobs=2).fit(X, y)
    assert_array_equal(threaded.scores_, ours.scores_)


def test_search_resumes_from_checkpoints(tmp_path, monkeypatch):
    with checkpoints(tmp_path):
        first = tune(TL)
        monkeypatch.delattr(DualAscent, "survey")
        assert_array_equal(tune(TL).scores_, first.scores_)


@settings(max_examples=5)
@given(st.sampled_from([STL, TL]), st.integers(0, 99))
def test_sample_weights_reach_training_and_scoring(make, seed):
    weights = np.random.default_rng(seed).uniform(0.1, 3, len(y))
    parameters = PRECISE | {"scoring": "neg_log_loss", "class_weight": "balanced"}
    expected = stock_scores(make, data={"sample_weight": weights}, **parameters)
    assert_allclose(tune(make, sample_weight=weights, **parameters).scores_, expected, rtol=2e-3)


@pytest.mark.parametrize("pooling", ["npa", "ina"])
def test_multi_task_scores_are_near_the_exact_ones(pooling):
    parameters = PRECISE | {"scoring": "neg_log_loss", "pooling": pooling}
    ours, exact = tune(MTL, **parameters).scores_, stock_scores(MTL, **parameters)
    assert_allclose(ours[..., 0], exact[..., 0], rtol=2e-3)
    assert_allclose(ours[..., 1], exact[..., 1], rtol=0.02)
    # This candidate alone has alpha_star above alpha, so it is solved jointly.
    assert_allclose(ours[:, 1, 2], exact[:, 1, 2], rtol=2e-3)


def test_no_doubtful_approximation_wins():
    def scoring(model, X, y):
        is_joint = model.tol > 1e-3
        return model.alpha_star * (-1 if is_joint and model.alpha_star > 3 else 1)

    model = tune(MTL, alphas=[0.1], alpha_stars=[0.1, 2, 3, 4, 5], scoring=scoring)
    assert_allclose(model.scores_.mean(axis=0), [[0.1, 2, 3, -4, -5]])
    assert model.alpha_star_ == 3


def test_default_precision_scores_and_picks_as_the_stock_search_does():
    data = make_transfer_corpora(
        200, n_classes=40, n_external_samples=800, n_external_classes=40, random_state=0
    )
    tfidf = TfidfTransformer(sublinear_tf=True).fit(data.X_external).transform
    arguments = {"X": tfidf(data.X_train), "y": data.y_train}
    arguments["external"] = Corpus(tfidf(data.X_external), data.y_external)
    alphas, stars = [10, 0.01], [0, 0.01, 10]
    ours = MTL(alphas=alphas, alpha_stars=stars, random_state=0).fit(**arguments)
    grid = {"alpha": alphas, "alpha_star": stars}
    stock = GridSearchCV(PLAIN[MTL](random_state=0), grid, cv=RareClassKFold(3)).fit(**arguments)
    exact = stock.cv_results_["mean_test_score"].reshape(2, 3)
    assert_allclose(ours.scores_.mean(axis=0), exact, atol=0.03)
    assert exact[alphas.index(ours.alpha_), stars.index(ours.alpha_star_)] >= exact.max() - 0.01


def test_neighbour_tasks_are_solved_once_for_each_external_penalty(monkeypatch):
    calls, weights = [], Path.weights

    def spy(path, is_wanted):
        calls.extend(own.penalty[0] for own in path.candidates)
        return weights(path, is_wanted)

    monkeypatch.setattr(Path, "weights", spy)
    tune(TL)
    tune(MTL, alpha_external=0.7)
    assert calls == [*ALPHAS, 0.7]


# The choice and the refit


@every_search
@pytest.mark.parametrize("labels", [y, sp.coo_array(Y)], ids=["classes", "indicator"])
def test_refit_is_the_plain_model_of_the_best_candidate(make, labels):
    weights = np.linspace(0.5, 2, len(y))

    def scoring(model, X, y, sample_weight):
        assert model.predict(X).shape == y.shape
        return -abs(model.alpha - 0.03) - abs(getattr(model, "alpha_star", 0.02) - 0.02)

    model = tune(make, y=labels, sample_weight=weights, scoring=scoring, random_state=3, n_jobs=2)
    chosen = {"alpha": 0.03} | ({} if make is STL else {"alpha_star": 0.02})
    assert {name: getattr(model, name + "_") for name in chosen} == chosen
    assert model.best_score_ == 0
    plain = PLAIN[make](**chosen, random_state=3).fit(X, labels, weights, **corpus_for(make))
    assert_array_equal(weights_of(model), weights_of(plain))
    assert_array_equal(dense(model.predict(X)), dense(plain.predict(X)))
    assert (model.n_iter_, model.dual_gap_) == (plain.n_iter_, plain.dual_gap_)


def test_first_of_equals_wins_and_nan_never_does():
    def scoring(model, X, y):
        return np.nan if model.alpha == 3 else 1.0

    assert tune(STL, alphas=np.array([3, 2, 1]), scoring=scoring).alpha_ == 2
    with pytest.raises(ValueError, match="NaN for every candidate"):
        tune(STL, alphas=[3], scoring=scoring)


@pytest.mark.parametrize("make", [TL, MTL])
def test_without_a_corpus(make):
    with pytest.warns(UserWarning, match="fits as STL"):
        model = tune(make, external=None, random_state=0)
    alone = tune(STL, random_state=0)
    assert_array_equal(model.scores_, np.dstack(len(STARS) * [alone.scores_]))
    assert_array_equal(weights_of(model), weights_of(alone))


def test_only_held_out_rows_have_neighbours():
    rows, external = np.eye(3)[[0, 1, 2, 1]], Corpus([[0, 0, 1]], ["lion"])
    model = tune(TL, rows, [0, 1, 0, 1], external=external, cv=[([0, 1], [2, 3])])
    assert [len(labels) for labels in model.neighbors_] == [1, 0]
    assert model.scores_.shape == (1, 2, 3)


# Inputs


@every_search
def test_lone_classes_and_folds_that_lack_a_class(make):
    labels = pd.Series(np.where(np.arange(len(y)) == 0, "lone", y.astype(str)))
    for cv in 4, KFold(4):
        model = tune(make, pd.DataFrame(X.toarray()).add_prefix("x"), labels, cv=cv)
        assert len(model.scores_) == 4
        assert "lone" in model.classes_
        assert model.score(pd.DataFrame(X.toarray()).add_prefix("x"), labels) > 0.5


@every_search
def test_transfer_pipeline(make):
    steps = [("tfidf", TfidfTransformer()), ("clf", make(alphas=ALPHAS, random_state=0))]
    pipeline = TransferPipeline(steps, external=EXTERNAL).fit(X, y)
    transform = pipeline[0].transform
    corpus = corpus_for(make, Corpus(transform(EXTERNAL.X), EXTERNAL.y))
    direct = make(alphas=ALPHAS, random_state=0).fit(transform(X), y, **corpus)
    assert_allclose(pipeline[-1].scores_, direct.scores_)
    assert_array_equal(pipeline.predict(X), direct.predict(transform(X)))


def test_scorer_that_takes_no_weights():
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        model = tune(STL, sample_weight=np.ones(len(y)), scoring=mean_square, random_state=0)
    assert_array_equal(model.scores_, tune(STL, scoring=mean_square, random_state=0).scores_)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"alphas": 10}, "alphas must list"),
        ({"alphas": []}, "alphas must list"),
        ({"alphas": [1, 0]}, "Each of alphas"),
        ({"alpha_stars": [np.nan]}, "Each of alpha_stars"),
        ({"alpha_external": 0}, "alpha_external"),
        ({"pooling": "all"}, "pooling"),
        ({"cv": 1}, "cv must be"),
        ({"cv": 41}, "Cannot fill 41 folds"),
        ({"cv": []}, "no folds"),
        ({"cv": [([0, 1], [])]}, "none to score on"),
        ({"scoring": ["accuracy"]}, "one name or one callable"),
        ({"scoring": "best"}, "scoring"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        tune(MTL, **parameters)


def test_on_the_card(card):
    parameters = {"scoring": "neg_log_loss", "tol": 1e-5, "prune": 0, "cv": 2, "alphas": [0.1]}
    on_card = tune(TL, device="cuda", **parameters)
    assert_allclose(on_card.scores_, tune(TL, **parameters).scores_, rtol=0.03)


class MTLWithCorpus(WithCorpus, MTL):
    pass


@classifier_checks(
    [STL(alphas=[0.1, 1]), TL(alphas=[0.1], cv=2)],
    variants=[MTLWithCorpus(alphas=[0.1], alpha_stars=[0.01, 0.1], cv=2)],
)
@pytest.mark.filterwarnings("ignore:.*fits as STL")
def test_check(estimator, check):
    check(estimator)


def test_a_logistic_step_on_phrases_takes_one_pass(monkeypatch):
    data = make_transfer_corpora(192, n_classes=64, document_length=6, random_state=0)
    X, survey, passes = TfidfTransformer().fit_transform(data.X_train), DualAscent.survey, []
    monkeypatch.setattr(DualAscent, "survey", lambda self: passes.append(1) or survey(self))
    n_steps = 2 * STL(random_state=0).fit(X, data.y_train).scores_.size
    assert n_steps <= len(passes) < 1.3 * n_steps
