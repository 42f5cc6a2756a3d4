import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_expit
from sklearn.feature_extraction.text import TfidfTransformer

from sklearn_mtl import TanimotoNeighbors, TaxonomyClassifier, checkpoints
from sklearn_mtl._blended import _examples, _parts, _scorer, _shortlists
from sklearn_mtl._blended._shortlists import Draft, Sampler, ShortlistedClassifier
from sklearn_mtl._runtime import side_by_side
from sklearn_mtl.datasets import make_hierarchical_corpus


@pytest.fixture(scope="module")
def data():
    data = make_hierarchical_corpus(4000, n_classes=600, topicality=0.5, random_state=0)
    tfidf = TfidfTransformer().fit(data.X_train).transform
    data.X, data.X_test = (sp.csr_array(tfidf(X), dtype="f") for X in (data.X_train, data.X_test))
    return data


@pytest.fixture
def drawn(monkeypatch):
    """Shrink the shortlists to suit the data, and record the arguments and results of `draw`."""
    calls, draw = [], Sampler.draw
    monkeypatch.setattr(_shortlists, "_HARD", (300, 1.0))
    monkeypatch.setattr(_shortlists, "_ANY", (200, 0.25))
    monkeypatch.setattr(_shortlists, "_LONGEST_SHARE", 0.5)
    monkeypatch.setattr(_shortlists, "_SMALL_WORK", 0)

    def recorded(sampler, positives, random):
        calls.append((draw, sampler, positives, *draw(sampler, positives, random)))
        return calls[-1][3:]

    monkeypatch.setattr(Sampler, "draw", recorded)
    return calls


def fit(X, y, weights=None, draft=None, **parameters):
    model = ShortlistedClassifier(alpha=0.03, tol=0.05, random_state=0, **parameters)
    return model._fit(X, y, weights, kinship=None, draft=draft)


def test_a_shortlist_is_short_unbiased_and_holds_the_nearest_rows(data, drawn):
    weights = np.random.default_rng(0).lognormal(size=4000)
    fit(data.X, data.y_train, weights)
    draw, sampler, positives, rows, chances = drawn[-1]
    assert len(rows) < 1000
    assert (chances[rows.searchsorted(positives.indices)] == 1).all()
    totals = np.zeros(4000)
    for seed in range(100):
        others, chances = draw(sampler, positives, np.random.default_rng(seed))
        totals[others] += weights[others] / chances / 100
    for part in np.array_split(np.argsort(weights), 4):
        assert totals[part].sum() == pytest.approx(weights[part].sum(), rel=0.06)
    likeness = (positives @ data.X @ data.X.T).toarray()
    likeness[:, positives.indices] = 0
    assert np.isin(likeness.argmax(axis=1), rows).mean() > 0.7


def test_the_blend_loses_nothing_and_stays_calibrated(data, drawn, monkeypatch):
    model = TaxonomyClassifier(data.hierarchy, random_state=0)
    ours = model.fit(data.X, data.y_train).predict_proba(data.X_test)
    assert drawn
    monkeypatch.setattr(_shortlists, "_LONGEST_SHARE", 0)
    full = model.fit(data.X, data.y_train).predict(data.X_test)
    accuracy = np.mean(ours.argmax(axis=1) == data.y_test)
    assert np.mean(ours.argmax(axis=1) == full) > 0.9
    assert accuracy > np.mean(full == data.y_test) - 0.01
    assert ours.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_small_and_dense_problems_are_trained_in_full(data, monkeypatch):
    monkeypatch.delattr(Sampler, "draw")
    monkeypatch.setattr(_shortlists, "_LONGEST_SHARE", np.inf)
    fit(data.X, data.y_train)
    monkeypatch.setattr(_shortlists, "_SMALL_WORK", 0)
    X, y = np.random.default_rng(0).normal(size=(200, 5)), np.arange(200) % 40
    assert fit(sp.csr_array(X), y).coef_ == pytest.approx(fit(X, y).coef_, abs=0.5)


def test_threads_and_checkpoints_change_nothing(data, drawn, tmp_path):
    with checkpoints(tmp_path):
        expected = fit(data.X, data.y_train).coef_
        drawn.clear()
        assert (fit(data.X, data.y_train).coef_ != expected).nnz == 0
    assert not drawn
    assert (fit(data.X, data.y_train, n_jobs=2).coef_ != expected).nnz == 0


@pytest.mark.parametrize("n_unseen", [0, 40, 400])
def test_a_draft_serves_the_classes_that_missed_little(data, drawn, n_unseen):
    is_unseen = np.arange(4000) < n_unseen
    draft = fit(data.X, data.y_train, 1.0 * ~is_unseen, intercept_scaling=2)
    model = fit(data.X, data.y_train, draft=Draft(draft, is_unseen), intercept_scaling=2)
    changes = abs(model.decision_function(data.X_test) - draft.decision_function(data.X_test))
    is_new = np.isin(model.classes_, data.y_train[is_unseen]) | (n_unseen == 400)
    assert ((changes.max(axis=0) > 1e-4) == is_new).all()


def test_rows_that_share_no_term_still_meet_negatives(drawn):
    X, y = sp.eye_array(4000, format="csr"), np.arange(4000) % 500
    model = fit(X, y)
    assert drawn
    assert (model.predict(X) == y).all()
    assert model.intercept_.max() < -3


def test_evidence_of_ancestors_and_voters_equals_plain_products(data):
    model = TaxonomyClassifier(data.hierarchy).fit(data.X[:500], data.y_train[:500])
    evidence, rows = model._scorer.evidence, model._check_input(data.X_test[:20])
    likeness, voters = evidence.voters(rows)
    kinds = dict(evidence.of(rows, (likeness, voters)))
    above, ballots = evidence._ancestors.decision_function(rows.terms), evidence._ballots.toarray()
    shares = likeness**4 / (likeness**4).sum(axis=1, keepdims=True)
    for name, expected in {
        "mean score of the ancestors": above @ evidence._means.T,
        "score of the nearest ancestor": above @ evidence._nearest.T,
        "log-probability of the path": log_expit(3 * above) @ evidence._lineage.T,
        "votes of the most similar rows": np.einsum("iv,ivc->ic", shares, ballots[voters]),
        "likeness of the nearest row": (likeness[..., None] * (ballots[voters] > 0)).max(axis=1),
    }.items():
        np.testing.assert_allclose(kinds[name], expected, atol=1e-5, err_msg=name)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sampled_from([1, 7, 300]), st.booleans())
def test_a_look_up_that_bounds_common_features_is_exact(seed, k, is_signed):
    random = np.random.default_rng(seed)
    X = random.random((2000, 60)) * (random.random((2000, 60)) < 0.05)
    X[:, :6] = 0.1 * (random.random((2000, 6)) - is_signed / 2) * (random.random((2000, 6)) < 0.7)
    search = TanimotoNeighbors(k).fit(sp.csr_array(X[12:]))
    assert search._references._postings.common is not None
    dots, norms = X[:12] @ X[12:].T, np.square(X).sum(axis=1)
    expected = 1 - dots / np.maximum(norms[:12, None] + norms[12:] - dots, 1e-300)
    distances, rows = search.kneighbors(sp.csr_array(X[:12]))
    np.testing.assert_allclose(distances, np.sort(expected)[:, :k], atol=1e-12)
    np.testing.assert_allclose(distances, np.take_along_axis(expected, rows, 1), atol=1e-12)


@pytest.mark.parametrize("n_rows", [1, 3])
def test_side_by_side(n_rows):
    parts = [sp.random_array((n_rows, width), density=0.4, rng=0).toarray() for width in (9, 1, 5)]
    joined = side_by_side([parts[0], sp.csr_matrix(parts[1]), sp.csr_array(parts[2])])
    joined.check_format()
    assert (joined.toarray() == np.hstack(parts)).all()


def test_a_tiny_fold_does_not_hand_the_rows_to_rare_classes(monkeypatch):
    data = make_hierarchical_corpus(3000, n_classes=1000, n_features=3000, random_state=0)
    tfidf = TfidfTransformer().fit(data.X_train).transform
    monkeypatch.setattr(_examples, "_ENOUGH_HELD_OUT", 200)
    monkeypatch.setattr(_parts, "_STEADY_WORK", 0)
    monkeypatch.setattr(_scorer, "_RARITY_BONUS", 3)
    accuracies = []
    for small_fold in _scorer._SMALL_FOLD, 0:
        monkeypatch.setattr(_scorer, "_SMALL_FOLD", small_fold)
        model = TaxonomyClassifier(data.hierarchy, random_state=0)
        model.fit(tfidf(data.X_train), data.y_train)
        accuracies.append(model.score(tfidf(data.X_test), data.y_test))
    assert accuracies[0] > 1.12 * accuracies[1]
