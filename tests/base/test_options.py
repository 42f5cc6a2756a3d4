"""What the base class promises to every classifier."""

from inspect import signature

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import sklearn_mtl
from sklearn_mtl import HierarchicalSVC, Hierarchy, OrthogonalTransferClassifier, TopDownClassifier
from sklearn_mtl._base import BaseClassifier, Options

PUBLIC = [getattr(sklearn_mtl, name) for name in sklearn_mtl.__all__]
KINDS = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseClassifier)]
NUMBERS = np.arange(24) % 3
X = np.eye(3)[NUMBERS] + 0.1 * np.random.default_rng(0).random((24, 3))


@pytest.mark.parametrize("kind", KINDS)
def test_a_constructor_keeps_its_arguments_and_fakes_no_others(kind):
    arguments = {name: object() for name in signature(kind).parameters}
    assert vars(kind(**arguments)) == arguments
    assert not [name for name in Options.__annotations__ if hasattr(kind, name)]


@pytest.mark.filterwarnings("ignore:.*no external corpus")
@pytest.mark.parametrize("kind", [kind for kind in KINDS if "alpha" in signature(kind).parameters])
def test_an_automatic_alpha_is_the_number_that_is_reported(kind):
    model = kind(alpha="auto", random_state=0).fit(X, NUMBERS)
    given = clone(model).set_params(alpha=model.alpha_)
    if "intercept_scaling" in given.get_params():
        given.set_params(intercept_scaling=model.intercept_scaling_)
    assert_array_equal(model.predict(X), NUMBERS)
    assert given.fit(X, NUMBERS).alpha_ == model.alpha_
    if given.intercept_scaling_ == model.intercept_scaling_:
        assert_array_equal(given.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("kind", [HierarchicalSVC, OrthogonalTransferClassifier])
def test_classes_name_the_numbers_of_an_encoded_y(kind):
    hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    names = np.array(["cat", "elm", "oak"])
    encoded = kind(hierarchy, classes=names, random_state=0).fit(X, NUMBERS)
    named = kind(hierarchy, random_state=0).fit(X, names[NUMBERS])
    assert_array_equal(encoded.predict(X), NUMBERS)
    assert_array_equal(encoded.decision_function(X), named.decision_function(X))


def test_two_hooks_make_a_classifier():
    class Centroids(BaseClassifier):
        def _train(self, training):
            self.centroids_ = training.positives @ training.X

        def _score(self, X):
            return lambda batch, _: batch @ self.centroids_.T

    model = Centroids().fit(X, np.array(["a", "b", "c"])[NUMBERS])
    assert model.predict_top_k([[0, 1, 2]], 2)[0].tolist() == [["c", "b"]]
    assert Centroids().fit(X, NUMBERS > 0).decision_function(X).shape == (24,)


@pytest.mark.parametrize(
    ("n_terms", "is_learned", "alpha"), [(5, True, 1), (5, False, 0.5), (200, True, 0.2)]
)
def test_top_down_penalises_phrases_more_than_documents(n_terms, is_learned, alpha):
    X = np.kron(np.eye(6), np.ones(n_terms)) / np.sqrt(n_terms)
    hierarchy = None if is_learned else Hierarchy([(9, leaf) for leaf in range(6)])
    assert TopDownClassifier(hierarchy).fit(X, np.arange(6) // 2).alpha_ == pytest.approx(alpha)
