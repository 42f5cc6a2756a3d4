import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sklearn_mtl import TaxonomyClassifier
from sklearn_mtl._blended._examples import Examples


def folds(ids, y):
    """Return the ids that a fit holds out in each fold."""

    class Stop(Exception):
        pass

    class Spy(TaxonomyClassifier):
        def _train(self, training, **data):
            raise Stop([ids[test] for _, test in Examples.distinct(training, None).folds()])

    with pytest.raises(Stop) as stop:
        Spy(random_state=0).fit(sp.eye_array(200, format="csr")[ids], y)
    return stop.value.args[0]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 2**31), st.integers(0, 99))
def test_a_new_row_leaves_the_other_classes_in_their_folds(seed, new):
    ids, y = np.arange(100), np.random.default_rng(seed).integers(40, size=100)
    assume(np.count_nonzero(y == y[new]) > 1)  # A new class would renumber the others.
    before, after = folds(np.delete(ids, new), np.delete(y, new)), folds(ids, y)
    for old, test in zip(before, after, strict=True):
        assert test[y[test] != y[new]].tolist() == old[y[old] != y[new]].tolist()
    assert sorted(np.concatenate(after)) == ids[np.bincount(y)[y] > 1].tolist()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 2**31))
def test_every_label_keeps_a_row_to_train_on(seed):
    Y = np.random.default_rng(seed).random((100, 60)) < 0.04
    tests = folds(np.arange(100), Y)
    assert len(tests) == 3
    for test in tests:
        assert (np.delete(Y, test, axis=0).any(axis=0) == Y.any(axis=0)).all()
