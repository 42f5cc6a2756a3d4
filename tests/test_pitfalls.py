"""Small inputs on which users of related libraries have been surprised."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.model_selection import cross_val_predict

import sklearn_mtl
from sklearn_mtl import (
    AdaptiveTransferClassifier,
    BBitMinwiseHasher,
    Corpus,
    HierarchicalSVC,
    Hierarchy,
    HierCostClassifier,
    SCutClassifier,
    STLClassifier,
    TanimotoNeighbors,
    TaxonomyClassifier,
    TLNeighborhoodClassifier,
    TopDownClassifier,
    TransferPipeline,
)
from sklearn_mtl.metrics import thesis_report, thesis_scorers
from sklearn_mtl.model_selection import RareClassKFold

from .base.test_prediction import peak_memory
from .oracles import small_corpora


def test_ten_times_the_costs_equal_a_tenth_of_alpha():
    hierarchy = Hierarchy.from_paths(["pet/cat", "pet/dog", "plant/oak"])
    X, y, costs = np.tri(3), ["cat", "dog", "oak"], np.array([1, 2, 3])

    def scores(alpha, costs):
        model = HierCostClassifier(hierarchy, alpha=alpha, imbalance=False, tol=1e-8, prune=0)
        return model.fit(X, y, costs).decision_function(X)

    assert_allclose(scores(10, 10 * costs), scores(1, costs), atol=1e-3)
    assert not np.allclose(scores(10, costs), scores(1, costs), atol=0.1)
    with pytest.raises(ValueError, match="negative"):
        scores(1, -costs)


def test_a_small_class_inside_a_huge_one_has_its_exact_similarity():
    columns = np.arange(21_000)
    X = np.array([columns < 104, columns >= 20_900], float)
    external = Corpus(np.array([columns < 20_777, columns >= 20_800], float), ["huge", "other"])
    model = TLNeighborhoodClassifier(k=1, similarity="set").fit(X, [0, 1], external=external)
    assert model.neighbors_[0].tolist() == ["huge"]
    assert_allclose(model.neighbor_similarities_[0], [104 / 20_777], rtol=1e-4)


@pytest.mark.parametrize("n_external_classes", [2, 7])
def test_classes_of_one_row_with_fewer_or_more_external_classes(n_external_classes):
    X, y = np.eye(4), list("abcd")
    rows = np.random.default_rng(0).random((14, 4))
    external = Corpus(rows, np.arange(14) % n_external_classes)
    model = TLNeighborhoodClassifier(k=3, pooling="ina").fit(X, y, external=external)
    assert model.predict(X).tolist() == y
    assert {len(own) for own in model.neighbors_} == {min(3, n_external_classes)}


def test_no_private_module_of_scikit_learn_is_imported():
    sources = "".join(path.read_text() for path in Path(sklearn_mtl.__file__).parent.rglob("*.py"))
    modules = set(re.findall(r"(?:from|import) (sklearn\.[\w.]+)", sources))
    assert "sklearn.base" in modules
    assert not {module for module in modules if "._" in module}


def test_a_rare_label_is_cut_at_zero_until_its_threshold_is_tuned():
    Y = np.c_[np.arange(60) % 2, np.arange(60) % 20 == 0].astype(int)
    plain = STLClassifier(alpha=5).fit(Y, Y)
    assert_array_equal(plain.predict(Y), plain.decision_function(Y) > 0)
    assert not plain.predict(Y)[:, 1].any()
    assert_array_equal(SCutClassifier(plain, cv=10, random_state=0).fit(Y, Y).predict(Y), Y)


def test_a_warm_start_survives_a_new_class_in_the_first_column():
    X, y, _ = small_corpora(n_classes=8, n_samples=80)
    old, weights = y > 0, (y > 0) * 1.0  # The new class weighs nothing, so no optimum moves.
    model = STLClassifier(warm_start=True, tol=1e-10, prune=0, random_state=0)
    before = model.fit(X[old], y[old]).decision_function(X)
    # At this tol, any start would do. One from another class's weights would be far off.
    model.set_params(tol=0.5).fit(X, y, weights)
    assert_allclose(model.decision_function(X)[:, 1:], before, atol=0.01)
    cold = model.set_params(warm_start=False).fit(X, y, weights)
    assert not np.allclose(cold.decision_function(X)[:, 1:], before, atol=0.01)


def test_an_unseeded_hasher_gives_both_corpora_the_same_codes():
    X = np.eye(3).repeat(5, axis=1)
    steps = [("hash", BBitMinwiseHasher()), ("clf", TLNeighborhoodClassifier(k=1))]
    model = TransferPipeline(steps, external=Corpus(X, list("abc"))).fit(X, [0, 1, 2])
    assert_array_equal(model[-1].neighbors_, [["a"], ["b"], ["c"]])
    assert_allclose(model[-1].neighbor_similarities_, 1)


@pytest.mark.parametrize(
    ("model", "multi_label", "megabytes"),
    [
        (STLClassifier(), False, 4),
        (STLClassifier(), True, 4),
        (TopDownClassifier(), False, 4),
        (SCutClassifier(cv=2), True, 8),
        (HierarchicalSVC(tol=1e9), False, 8),
        (TaxonomyClassifier(), False, 36),  # It holds 30 voters for each row.
    ],
    ids=lambda value: type(value).__name__,
)
def test_20k_rows_by_2k_classes_fit_a_small_working_memory(model, multi_label, megabytes):
    X = sp.eye_array(2000, format="csr")
    model.fit(X, X.astype(bool) if multi_label else range(2000)).predict(X[:1])
    rows = X[np.arange(20_000) % 2000]
    with config_context(working_memory=1):  # All scores would be 320 MB.
        assert peak_memory(lambda: model.predict(rows)) < megabytes * 1e6


@pytest.mark.parametrize("make", [TopDownClassifier, HierarchicalSVC])
def test_one_row_does_not_copy_the_weights_of_the_nodes(make):
    X = sp.random_array((60, 20_000), density=0.1, format="csr", rng=0)
    model, row = make(prune=0).fit(X, np.arange(60) % 20), sp.eye_array(1, 20_000, format="csr")
    model.predict(row)
    assert peak_memory(lambda: model.predict(row)) < 50_000 < model.coef_.size / 4


def test_a_sparse_y_of_10k_by_100k_stays_sparse():
    X = sp.eye_array(10_000, format="csr")
    Y = sp.csr_array((np.ones(100_000, bool), np.arange(100_000), np.arange(10_001) * 10))
    hierarchy = Hierarchy.from_edges([(-1 - leaf // 100, leaf) for leaf in range(100_000)])
    top_down = TopDownClassifier(hierarchy, alpha=0.1).fit(X[:9], Y[:9, :90])

    def work():
        train, _ = next(RareClassKFold(2, keep_classes=False).split(X, Y))
        predicted = top_down.fit(X, Y).predict(X[train[:100]])
        assert sp.issparse(predicted)
        assert thesis_report(Y[train[:100]], predicted)["micro_f1"] == 1

    assert peak_memory(work) < 250e6  # As bytes, Y would be 1 GB.
    # A flat fit of every column takes too long for a test.
    flat = STLClassifier(alpha=0.1, loss="squared_hinge", tol=0.1).fit(X[:9], Y[:9, :90])
    assert peak_memory(lambda: flat.fit(X, Y[:, :4000])) < 10_000 * 4000 / 2


@pytest.mark.parametrize("binary", [False, True])
def test_both_devices_agree_on_real_values_stored_zeros_and_empty_rows(binary, card):
    X = sp.csr_array(([2, 0, 0.5, -1, 3, 0.0], [0, 1, 2, 0, 1, 2], [0, 3, 5, 5, 6]))
    similarity = 1 / 3 if binary else -2 / (4.25 + 10 + 2)
    for device in ("cpu", "cuda"):
        search = TanimotoNeighbors(4, binary=binary, device=device).fit(X)
        distances = search.kneighbors_graph(X, mode="distance").toarray()
        expected = [[1, similarity, 0, 0], [similarity, 1, 0, 0], [0] * 4, [0] * 4]
        assert_allclose(1 - distances, expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
@pytest.mark.parametrize("model", [STLClassifier(), TopDownClassifier(loss="log_loss", alpha=0.01)])
def test_probabilities_keep_their_columns_when_a_fold_holds_two_classes_of_three(model):
    y = np.array([0, 0, 1, 2, 1, 2])
    folds = [([0, 1, 2, 3], [4, 5]), ([4, 5], [0, 1, 2, 3])]
    probabilities = cross_val_predict(model, np.eye(3)[y], y, cv=folds, method="predict_proba")
    assert probabilities[range(2, 6), y[2:]].min() > 0.9
    assert not probabilities[:4, 0].any()


def test_thirty_classes_in_a_thousand_rows_raise_no_warning():
    y = np.arange(1000) % 30
    X = np.eye(30)[y]
    for make in (STLClassifier, TopDownClassifier, HierCostClassifier):
        model = make(class_weight={0: 2}).fit(X, y)
        assert {scorer(model, X, y) for scorer in thesis_scorers().values()} == {1}


def test_the_adaptive_classifier_borrows_nothing_across_disjoint_vocabularies():
    external = Corpus(np.eye(2, 4, k=2), ["first", "second"])
    with pytest.warns(UserWarning, match="borrows nothing"):
        model = AdaptiveTransferClassifier().fit(np.eye(2, 4), [0, 1], external=external)
    assert [len(own) for own in model.neighbors_] == [0, 0]
    assert model.predict(np.eye(2, 4)).tolist() == [0, 1]
