"""Small inputs on which users of related libraries have been surprised."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mtl import Corpus, Hierarchy, HierCostClassifier, TLNeighborhoodClassifier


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
