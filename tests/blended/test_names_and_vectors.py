"""Names and an encoder's vectors as evidence, on matrices."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import normalize

from sklearn_mtl import Corpus, Embedded, Hierarchy, TaxonomyClassifier
from sklearn_mtl._blended import Documents, _evidence, _paths, _vectors, _wording
from sklearn_mtl._blended._calibration import best_sharpening

RNG, N_CLASSES = np.random.default_rng(0), 60
WORDS, CENTRES = RNG.integers(400, size=(N_CLASSES, 6)), RNG.normal(size=(N_CLASSES, 24))


def rows(labels, n_words=2):
    counts = np.zeros((len(labels), 400))
    for row, label in zip(counts, labels, strict=True):
        row[[*RNG.choice(WORDS[label], n_words, replace=False), *RNG.integers(400, size=2)]] = 1
    return sp.csr_array(normalize(counts))


def vectors(labels):
    return CENTRES[labels] + 1.2 * RNG.normal(size=(len(labels), 24))


CLASSES = np.arange(N_CLASSES)
Y, Y_NEW = np.tile(CLASSES, 3), np.tile(CLASSES, 30)
X, X_NEW, NAMES = rows(Y), rows(Y_NEW), Corpus(rows(CLASSES, 4), CLASSES)


def accuracy(X=X, X_new=X_NEW, **sources):
    return TaxonomyClassifier(random_state=0).fit(X, Y, **sources).score(X_new, Y_NEW)


def test_true_names_help_and_shuffled_ones_do_no_harm():
    alone = accuracy()
    assert accuracy(descriptions=NAMES) > alone + 0.03
    assert accuracy(descriptions=Corpus(NAMES.X, np.roll(CLASSES, 1))) > alone - 0.01


def test_true_vectors_help_and_random_ones_do_no_harm():
    alone = accuracy()
    assert accuracy(Embedded(X, vectors(Y)), Embedded(X_NEW, vectors(Y_NEW))) > alone + 0.05
    noise = [Embedded(part, RNG.normal(size=(part.shape[0], 24))) for part in (X, X_NEW)]
    assert accuracy(*noise) > alone - 0.015


def test_classes_with_only_a_name_get_their_share():
    # The share is learned from some 30 held-out rows here, so one fit's is noisy.
    shares = []
    for seed in range(4):
        model = TaxonomyClassifier(random_state=seed)
        model.fit(X[Y >= 15], Y[Y >= 15], descriptions=NAMES)
        assert model.classes_.tolist() == CLASSES.tolist()
        shares.append(np.mean(model.predict(X_NEW) < 15))
    assert 0.75 < np.mean(shares) / np.mean(Y_NEW < 15) < 1.25


def test_names_alone_suffice():
    model = TaxonomyClassifier(random_state=0).fit(X[:0], [], descriptions=NAMES)
    nearest_name = np.mean((X_NEW @ NAMES.X.T).argmax(axis=1) == Y_NEW)
    assert model.score(X_NEW, Y_NEW) > 0.9 * nearest_name > 0.45


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["a1", "b1"], ["a1", "a2", "b1"]),  # Inner nodes are named, but do not become classes.
        (["a", "b1"], ["a", "b1"]),  # Nor do the leaves under a class.
        (["a", "b"], ["a", "b"]),
    ],
)
def test_which_named_nodes_become_classes(y, classes):
    hierarchy = Hierarchy.from_paths(["a/a1", "a/a2", "b/b1", "b/unnamed"])
    names = Corpus(np.eye(6), ["a", "a1", "a2", "a2", "b", "b1"])
    model = TaxonomyClassifier(hierarchy).fit(np.eye(6)[[1, 5]], y, descriptions=names)
    assert model.classes_.tolist() == classes


@pytest.mark.parametrize(
    ("X", "descriptions", "message"),
    [
        (np.eye(2), Corpus(np.eye(3), [0, 1, 1]), "has 3 features, but X has 2"),
        (np.eye(2), Corpus(np.eye(2), ["0", "1"]), "Give both the same type"),
        (Embedded(np.eye(2), np.eye(2)), Corpus(np.eye(2), [0, 1]), "has no vectors"),
        (Embedded(np.eye(2), np.eye(3)), None, "2 rows of terms, but 3 vectors"),
        (Embedded(np.eye(2), [[np.nan], [1]]), None, "vectors contains NaN"),
    ],
)
def test_sources_that_do_not_fit_are_refused(X, descriptions, message):
    with pytest.raises(ValueError, match=message):
        TaxonomyClassifier().fit(X, [0, 1], descriptions=descriptions)


def test_cross_validation_splits_embedded_rows_and_not_their_names():
    both, names = Embedded(X, vectors(Y)), Corpus(Embedded(NAMES.X, CENTRES), CLASSES)
    model = TaxonomyClassifier(random_state=0)
    assert cross_val_score(model, both, Y, cv=3, params={"descriptions": names}).min() > 0.8


def test_kernel_ridge_is_scikit_learns(monkeypatch):
    points, new = (normalize(vectors(y)).astype(np.float32) for y in (Y, Y_NEW[:50]))
    members, none = sp.csr_array(CLASSES[:, None] == Y, dtype=float), sp.csr_array((N_CLASSES, 0))
    # Between unit vectors, |a - b|^2 = 2 - 2 cos.
    expected = KernelRidge(0.1, kernel="rbf", gamma=1).fit(points, members.T.toarray()).predict(new)
    of_terms = KernelRidge(0.7, kernel="linear").fit(X, members.T.toarray()).predict(X_NEW[:50])
    arguments = Documents(3 * X, points, X), members, none, none, None
    kinds = dict(_vectors.VectorModels.learn(*arguments).of(Documents(3 * X_NEW[:50], new, None)))
    assert_allclose(kinds["kernel ridge"], expected, atol=1e-4)
    assert_allclose(kinds["ridge of the terms"], of_terms, atol=1e-4)
    monkeypatch.setattr(_vectors, "MOST_POINTS", 130)
    assert len(_vectors.VectorModels.learn(*arguments).points) == 2 * N_CLASSES


@pytest.mark.parametrize("container", [sp.csr_array, np.array])
def test_known_shares_and_tightness_by_hand(container):
    terms = container([[2.0, 0, 0], [1, 0, 0], [0, 3, 0], [0, 0, -1], [0, 0, 0], [1, 1, 0]])
    members = sp.csr_array(np.arange(3)[:, None] == [0, 0, 1, 1, 1, 2], dtype=float)
    # The pairs have cosines of 1 and 0. An empty row is in none.
    assert_allclose(_wording.tightness(terms, members), [0.25, -0.25, 0])
    vocabularies, new = _wording.vocabularies(terms, members), container([[1.0, 0, -3], [0, 0, 0]])
    expected = [[0.25, 0.75, 0.25], [0, 0, 0]]
    assert_allclose(_wording.known_shares(new, vocabularies), expected)
    assert_allclose(_wording.known_shares(new[:1], vocabularies), expected[:1])


def test_the_vectors_of_a_corpus_link_names_to_texts():
    # Names lie on the first axes and texts on the others. Only the external classes span both.
    names, texts, labels = *np.split(np.eye(8), 2), np.arange(4)

    def embedded(vectors):
        return Embedded(np.ones((4, 1)), vectors)

    def score(external):
        model, named = TaxonomyClassifier(random_state=0), Corpus(embedded(names), labels)
        model.fit(embedded(names)[:0], [], descriptions=named, external=Corpus(external, [*"abcd"]))
        return model.score(embedded(texts), labels)

    assert score(embedded(names + texts)) == 1
    assert score(np.ones((4, 1))) <= 0.5


def test_sharpening_finds_the_trait_that_foretells_hits():
    rng = np.random.default_rng(0)
    logits, counts = np.c_[np.zeros(40_000), -np.sort(rng.gamma(4, size=(40_000, 2)))], [1, 1, 3]
    traits = rng.normal(2, size=(40_000, 2))
    scaled = logits * np.exp(traits @ [0.3, 0] - 1)[:, None]
    is_hit = rng.random(40_000) < softmax(scaled.repeat(counts, axis=1), axis=1)[:, 0]
    effects, constant = best_sharpening(logits, is_hit, traits, np.ones(40_000), np.array(counts))
    assert_allclose([*effects, constant], [0.3, 0, -1], atol=0.05)


def test_folds_weigh_no_kind_that_the_final_model_lacks(monkeypatch):
    # All rows are over these limits, but a fold's are under them.
    monkeypatch.setattr(_paths, "_MOST_EXAMPLES", len(Y) - 1)
    monkeypatch.setattr(_evidence, "_VOCABULARY_WORK", X.nnz * N_CLASSES - 1)
    model = TaxonomyClassifier(random_state=0).fit(Embedded(X, vectors(Y)), Y)
    assert {"top-down score", "share of known terms"}.isdisjoint(model.evidence_weights_)
    chances = model.predict_proba(Embedded(X_NEW, vectors(Y_NEW)))
    assert abs(chances.max(axis=1).mean() - np.mean(chances.argmax(axis=1) == Y_NEW)) < 0.1
