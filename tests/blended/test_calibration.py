"""The recommended classifiers' probabilities mean what they say, and rank as their scores do."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import f1_score

from sklearn_mtl import (
    AdaptiveTransferClassifier,
    Corpus,
    STLClassifier,
    TaxonomyClassifier,
    TextClassifier,
    TopDownClassifier,
)
from sklearn_mtl._blended._calibration import best_link, log_odds, with_tail
from sklearn_mtl.datasets import load_text_corpus
from sklearn_mtl.metrics import precision_at_k

from .test_recommended import PAIR, RELATED, both_classifiers

pytestmark = pytest.mark.filterwarnings("ignore:.*fits as STL")


@pytest.mark.parametrize(
    ("name", "file", "rows", "limit"),
    [
        ("naics_uksic", "train_3shot", "each once", 0.05),
        ("naics_uksic", "train_3shot", "each three times", 0.05),
        ("hwu64_clinc150", "train_5shot", "Zipf repeats", 0.05),
        ("hwu64_clinc150", "train_5shot", "one a class", 0.08),
    ],
)
@both_classifiers
def test_mean_confidence_is_the_accuracy(make, data_folder, name, file, rows, limit):
    texts, y = load_text_corpus(data_folder / name / f"{file}.jsonl.gz")
    new_texts, y_new = load_text_corpus(data_folder / name / "test.jsonl.gz")
    every, y = np.arange(len(y)), np.ravel(y)
    rows = {
        "each once": every,
        "each three times": np.tile(every, 3),
        "Zipf repeats": every.repeat(np.random.default_rng(0).zipf(2, len(y))),
        "one a class": np.unique(y, return_index=True)[1],
    }[rows]
    vectorizer = TfidfVectorizer(sublinear_tf=True)
    model = make(random_state=0).fit(vectorizer.fit_transform([texts[i] for i in rows]), y[rows])
    labels, chances = model.predict_top_k(vectorizer.transform(new_texts), 1, probabilities=True)
    assert abs(chances.mean() - np.mean(labels == y_new)) < limit


def test_one_text_a_class_gives_the_right_confidence(data_folder):
    texts, y = load_text_corpus(data_folder / "banking77_clinc150" / "train.jsonl.gz")
    texts, y = np.array(texts), np.ravel(y)
    first = np.unique(y, return_index=True)[1]
    model = TextClassifier(random_state=0).fit(texts[first], y[first])
    labels, chances = model.predict_top_k(texts[1::7], 1, probabilities=True)
    assert abs(chances.mean() - np.mean(labels[:, 0] == y[1::7])) < 0.05


@both_classifiers
def test_copies_of_rows_are_never_on_both_sides_of_a_fold(make):
    X, y, thrice = PAIR.X_train, PAIR.y_train, np.tile(np.arange(len(PAIR.y_train)), 3)
    exact = {"prune": 0, "random_state": 0} | ({} if make is TaxonomyClassifier else {"tol": 1e-6})
    repeated = make(**exact).fit(X[thrice], y[thrice], external=RELATED)
    weighted = make(**exact).fit(X, y, sample_weight=3, external=RELATED)
    expected = weighted.predict_proba(PAIR.X_test)
    assert_allclose(repeated.predict_proba(PAIR.X_test), expected, atol=0.03)
    assert abs(expected.max(axis=1).mean() - weighted.score(PAIR.X_test, PAIR.y_test)) < 0.08


def test_the_best_score_is_a_log_probability():
    model = TaxonomyClassifier(random_state=0).fit(PAIR.X_train, PAIR.y_train)
    scores = model.predict_top_k(PAIR.X_test, 1)[1][:, 0]
    assert_allclose(np.exp(scores), model.predict_proba(PAIR.X_test).max(axis=1), rtol=1e-5)


def tagged(n_rows, n_tags=150, n_words=2000):
    """Five tags a row, a few of them very frequent. Each tag has 25 words."""
    rng, words = np.random.default_rng(0), np.arange(1, n_words + 1)
    frequencies = np.arange(1, n_tags + 1) ** -1.1
    own_words, Y = rng.integers(n_words, size=(n_tags, 25)), np.zeros((n_rows, n_tags), int)
    counts = rng.multinomial(40, 1 / words / np.sum(1 / words), n_rows)
    for row, tags_of_row in zip(counts, Y, strict=True):
        tags = rng.choice(n_tags, 5, replace=False, p=frequencies / frequencies.sum())
        tags_of_row[tags] = 1
        np.add.at(row, own_words[rng.choice(tags, 8), rng.integers(25, size=8)], 1)
    return TfidfTransformer(sublinear_tf=True).fit_transform(sp.csr_array(counts)), Y


X, Y = tagged(3000)


@both_classifiers
def test_several_labels_have_one_ranking_and_a_tuned_threshold(make):
    model, X_new, Y_new = make(random_state=0).fit(X[:1500], Y[:1500]), X[1500:], Y[1500:]
    chances, chosen = model.predict_proba(X_new), model.predict(X_new) > 0
    labels = model.predict_top_k(X_new, 10)[0]
    assert (np.diff(np.take_along_axis(chances, labels, axis=1)) <= 0).all()
    assert_array_equal(labels[:, 0], chances.argmax(axis=1))
    least_chosen = chances.min(axis=1, where=chosen, initial=1)
    assert (least_chosen >= chances.max(axis=1, where=~chosen, initial=0)).all()

    plain = STLClassifier(random_state=0).fit(X[:1500], Y[:1500]).predict(X_new)
    ours, theirs = (f1_score(Y_new, P, average="macro", zero_division=0) for P in (chosen, plain))
    assert ours > theirs + 0.02
    likely = (chances > 0.7) & (chances < 0.9)
    assert abs(chances[likely].mean() - Y_new[likely].mean()) < 0.07


def test_no_simpler_model_has_a_better_first_label():
    def first(model):
        scores = (
            model.set_params(random_state=0).fit(X[:1500], Y[:1500]).decision_function(X[1500:])
        )
        return precision_at_k(Y[1500:], scores, k=1)

    simpler = TopDownClassifier(), STLClassifier(), STLClassifier(loss="squared_hinge")
    assert first(TaxonomyClassifier()) >= max(map(first, simpler))


def test_the_link_finds_a_bend():
    rng = np.random.default_rng(0)
    scores = rng.normal(-2, 2, (4000, 20))
    true = np.where(scores < -1, 2 * scores + 0.5, 0.7 * scores - 0.8)
    link = best_link(scores, rng.random(scores.shape) < expit(true))
    assert abs(expit(log_odds(scores, link)) - expit(true)).max() < 0.08


def test_the_link_gives_the_unlikely_labels_their_true_sum():
    rng = np.random.default_rng(0)
    scores = rng.normal(-9, 2, (1500, 2000))
    truth = rng.random(scores.shape) < expit(np.minimum(scores, 3 * scores + 10))
    best = np.arange(len(scores))[:, None], np.argsort(-scores)[:, :5]
    places, counts = with_tail(best, truth)
    assert counts.sum() == pytest.approx(scores.size, rel=0.01)
    link = best_link(scores[places], truth[places], counts)
    assert expit(log_odds(scores, link)).sum() == pytest.approx(truth.sum(), rel=0.1)


def test_the_gap_is_that_of_the_parts():
    model = TaxonomyClassifier(random_state=0).fit(PAIR.X_train, PAIR.y_train)
    assert model.dual_gap_ >= model._scorer.evidence._own.dual_gap_ > 0


def test_features_can_be_selected_by_the_adaptive_classifier():
    selector = SelectFromModel(AdaptiveTransferClassifier(random_state=0), threshold=1e-9)
    selector.fit(PAIR.X_train, PAIR.y_train, external=Corpus(RELATED.X, RELATED.y))
    kept, used = set(np.flatnonzero(selector.get_support())), set(PAIR.X_train.indices)
    assert kept <= used
    assert len(kept) > 0.9 * len(used)
    assert selector.transform(PAIR.X_test).shape[1] == selector.get_support().sum()
