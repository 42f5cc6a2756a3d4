"""What the base class promises to every classifier."""

from inspect import signature

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import sklearn_mtl
from sklearn_mtl import HierarchicalSVC, Hierarchy, OrthogonalTransferClassifier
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
