"""The recommended estimators beat flat models where they should, and are safe where they cannot."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV

from sklearn_mtl import (
    AdaptiveTransferClassifier,
    Corpus,
    Hierarchy,
    SSLNeighborhoodClassifier,
    STLClassifier,
    TaxonomyClassifier,
    TransferPipeline,
    concatenate_corpora,
)
from sklearn_mtl._blended._blending import blend
from sklearn_mtl._blended._calibration import best_tempering, temper
from sklearn_mtl._blended._evidence import lineages
from sklearn_mtl.datasets import make_hierarchical_corpus, make_transfer_corpora

from ..oracles import dense


def tfidf(data):
    transform = (
        TfidfTransformer(sublinear_tf=True).fit(data.get("X_external", data.X_train)).transform
    )
    data.update({name: transform(value) for name, value in data.items() if name.startswith("X_")})
    return data


PAIR = tfidf(
    make_transfer_corpora(
        300, n_classes=60, n_external_samples=2000, n_external_classes=90, random_state=1
    )
)
RELATED = Corpus(PAIR.X_external, PAIR.y_external)
SHUFFLED = Corpus(PAIR.X_external, np.random.default_rng(0).permutation(PAIR.y_external))
TREE = tfidf(make_hierarchical_corpus(700, n_classes=150, n_test_samples=3000, random_state=0))

both_classifiers = pytest.mark.parametrize("make", [AdaptiveTransferClassifier, TaxonomyClassifier])


def macro_f1(model, data, **corpus):
    predicted = model.fit(data.X_train, data.y_train, **corpus).predict(data.X_test)
    return f1_score(data.y_test, predicted, average="macro", zero_division=0)


@both_classifiers
def test_a_related_corpus_helps(make):
    baseline = macro_f1(STLClassifier(class_weight="balanced", random_state=0), PAIR)
    assert macro_f1(make(random_state=0), PAIR, external=RELATED) > baseline + 0.05


def test_each_of_several_corpora_gets_its_own_strength():
    model = AdaptiveTransferClassifier(random_state=0)
    both = concatenate_corpora(noise=SHUFFLED, kin=RELATED)
    model.fit(PAIR.X_train, PAIR.y_train, external=both)
    assert model.strengths_[0] == 0 < model.strengths_[1]
    assert all(label.startswith("kin:") for labels in model.neighbors_ for label in labels)


def test_the_explanation_names_the_true_relatives():
    model = AdaptiveTransferClassifier(random_state=0).fit(
        PAIR.X_train, PAIR.y_train, external=RELATED
    )
    found = [t in PAIR.related_class[model.neighbors_[t]] for t in set(PAIR.related_class)]
    assert np.mean(found) > 0.8
    profile_weights = dense(model.profile_coef_)[0]
    assert_array_equal(model.neighbor_weights_[0], np.sort(profile_weights)[:-6:-1])


def test_with_no_corpus_it_warns_and_is_stl():
    model = AdaptiveTransferClassifier(tol=1e-8, prune=0, random_state=0)
    with pytest.warns(UserWarning, match="no external corpus"):
        model.fit(PAIR.X_train, PAIR.y_train)
    flat = STLClassifier(alpha=model.alpha_, class_weight="balanced", tol=1e-8, prune=0)
    expected = flat.fit(PAIR.X_train, PAIR.y_train).coef_
    assert_allclose(dense(model.feature_coef_), dense(expected), atol=1e-3)


def test_the_unit_of_the_features_does_not_matter():
    X, y = PAIR.X_train[:50], PAIR.y_train[:50]

    def scores(unit):
        model = AdaptiveTransferClassifier(
            alpha=unit**2, intercept_scaling=unit, tol=1e-5, random_state=0
        )
        model.fit(unit * X, y, external=Corpus(unit * RELATED.X, RELATED.y))
        return model.decision_function(unit * X)

    assert_allclose(scores(64.0), scores(1.0), atol=0.02)


@pytest.mark.parametrize(
    "make", [AdaptiveTransferClassifier, TaxonomyClassifier, SSLNeighborhoodClassifier]
)
def test_several_corpora_of_text_in_a_search(make):
    zoo, farm = (
        Corpus(["cat purr", "purr"], ["lion"] * 2),
        Corpus(["dog bark", "bark", "moo"], [7, 7, 8]),
    )
    steps = [("tfidf", TfidfVectorizer()), ("clf", make())]
    pipeline = TransferPipeline(steps, external=concatenate_corpora(zoo=zoo, farm=farm))
    search = GridSearchCV(pipeline, {"clf__alpha": [0.01, 0.1]}, cv=2).fit(
        ["cat", "dog"] * 2, ["c", "d"] * 2
    )
    assert pickle.loads(pickle.dumps(search)).predict(["purr", "bark"]).tolist() == ["c", "d"]


@both_classifiers
def test_n_jobs_does_not_change_the_scores(make):
    serial, parallel = (
        make(n_jobs=n, random_state=0).fit(PAIR.X_train, PAIR.y_train, external=RELATED)
        for n in (1, 2)
    )
    assert_array_equal(
        serial.decision_function(PAIR.X_test), parallel.decision_function(PAIR.X_test)
    )


def test_the_taxonomy_classifier_beats_flat_and_is_calibrated():
    model = TaxonomyClassifier(TREE.hierarchy, random_state=0)
    flat = STLClassifier(loss="squared_hinge", alpha=1, random_state=0)
    assert macro_f1(model, TREE) > macro_f1(flat, TREE) + 0.01
    assert np.median(np.bincount(TREE.y_train)) <= 3

    probabilities = model.predict_proba(TREE.X_test)
    confidence, correct = probabilities.max(axis=1), model.predict(TREE.X_test) == TREE.y_test
    assert_allclose(probabilities.sum(axis=1), 1)
    errors = np.bincount((5 * confidence).astype(int), confidence - correct)
    assert np.abs(errors).sum() / len(correct) < 0.07


def test_multi_label_thresholds_find_rare_classes():
    def merged(X, y):
        half = len(y) // 2
        Y = sp.eye_array(150, format="csr", dtype=bool)[y]
        return (X[:half] + X[half:]) / 2**0.5, Y[:half] + Y[half:]

    data = tfidf(make_hierarchical_corpus(1600, n_classes=150, random_state=0))
    data.X_train, data.y_train = merged(data.X_train, data.y_train)
    data.X_test, data.y_test = merged(data.X_test, data.y_test)
    model = TaxonomyClassifier(data.hierarchy, random_state=0)
    assert macro_f1(model, data) > macro_f1(STLClassifier(random_state=0), data) + 0.03
    assert_allclose(model.predict_proba(data.X_test).sum(), data.y_test.sum(), rtol=0.25)


def test_lineages_are_the_distinct_groups_of_classes():
    # x and y hold the same classes, the root holds all, and z holds one.
    edges = ["rx", "xy", "ya", "yb", "rz", "zc", "rd", "de"]
    hierarchy = Hierarchy([tuple(edge) for edge in edges])
    lineage = dense(lineages(hierarchy, hierarchy.index("abcde")))
    assert sorted(lineage.T.tolist()) == [[0, 0, 0, 1, 1], [1, 1, 0, 0, 0]]


def test_the_blend_follows_the_informative_evidence():
    rng = np.random.default_rng(0)
    truth = np.eye(6, dtype=bool)[rng.integers(6, size=5000)]
    evidence = rng.normal(size=(5000, 6, 3)) + truth[:, :, None] * [2, 0, -1]
    weights = blend(evidence, truth, np.ones(5000), np.ones(3), sources=np.array(list("abb")))
    assert_allclose(weights / weights[0], [1, 0, -0.5], atol=0.12)


def test_tempering_minimises_the_brier_score():
    rng = np.random.default_rng(0)
    scores, start = 4 * rng.normal(size=(3000, 5)), np.array([0.7, -0.55])
    truth = rng.multinomial(1, softmax(temper(scores, [-0.2, -0.4]), axis=1)).astype(bool)

    def brier(tempering):
        return np.sum((softmax(temper(scores, tempering), axis=1) - truth) ** 2)

    best = minimize(brier, start, method="Nelder-Mead").fun
    assert brier(best_tempering(scores, truth, np.ones(3000), start)) < best + 0.5 < brier(start)
