import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_mtl import STLClassifier
from sklearn_mtl._blended import _wording
from sklearn_mtl._blended._topics import Topics


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, min_side=3), elements=st.integers(-4, 4)),
    st.integers(1, 9),
)
def test_profiles_are_those_of_a_full_sort(scores, size):
    n_classes = scores.shape[1]
    model = STLClassifier().fit(np.eye(n_classes), np.arange(n_classes))
    model.coef_, model.intercept_ = np.eye(n_classes, order="F"), np.zeros(n_classes)
    found = Topics(model.classes_, model, scale=3.0, strength=4.0, size=size).profiles(scores)

    for row, profile in zip(scores, found.toarray(), strict=True):
        padded = np.r_[row, 0]
        floor = np.sort(padded)[::-1][min(size, n_classes)]
        shares = np.maximum(np.exp(padded / 4) - np.exp(floor / 4), 0)
        shares *= 6 * np.sqrt(padded.max() - floor) / (np.linalg.norm(shares) or 1)
        assert_allclose(profile, shares[:-1], atol=1e-12)


@pytest.mark.parametrize(("weight", "n_dropped"), [(0.1, 2), (0.6, 1), (5, 0)])
def test_common_terms_go_only_while_they_are_a_small_part_of_the_rows(weight, n_dropped):
    n_rows = 2 * _wording._FEWEST_COMMON
    common = weight * (np.arange(n_rows)[:, None] >= [1, 10])
    X = sp.hstack([sp.csr_array(common), sp.eye_array(n_rows)], "csr")
    before = X.copy()
    rest = _wording.without_common_terms(X)

    assert_array_equal(np.flatnonzero(rest.count_nonzero(axis=0) == 0), range(n_dropped))
    assert_allclose(rest.power(2).sum(axis=1), X.power(2).sum(axis=1))
    assert (before != X).nnz == 0
