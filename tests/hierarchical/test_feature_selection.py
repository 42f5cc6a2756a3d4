"""The filters that the top-down classifier applies at each node."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kruskal
from sklearn.metrics import mutual_info_score

from sklearn_mtl import Hierarchy, TopDownClassifier
from sklearn_mtl._hierarchical._top_down._ranking import FILTERS

seeds = st.integers(0, 999)


def weighted_sample(seed):
    """Rows with ties, zeros and negative values; their weights; and the same rows repeated."""
    rng = np.random.default_rng(seed)
    X, y = rng.choice([-1.0, 0, 0, 0, 1, 2], (40, 6)), np.arange(40) % 3
    counts = rng.integers(1, 4, 40)
    return (sp.csr_array(X), y, counts.astype(float)), X.repeat(counts, axis=0), y.repeat(counts)


@given(seeds)
def test_kruskal_wallis(seed):
    weighted, X, y = weighted_sample(seed)
    expected = kruskal(*[X[y == k] for k in range(3)]).statistic
    assert FILTERS["kruskal_wallis"](*weighted) == pytest.approx(expected, abs=1e-9)


@given(seeds)
def test_gini(seed):
    weighted, X, y = weighted_sample(seed)
    expected = [np.sum((np.bincount(y[x != 0]) / np.count_nonzero(x)) ** 2) for x in X.T]
    assert FILTERS["gini"](*weighted) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "combine"), [("mrmr", np.subtract), ("mrmr_quotient", np.divide)])
@pytest.mark.parametrize("seed", range(3))
def test_mrmr(name, combine, seed):
    weighted, X, y = weighted_sample(seed)
    present, picks = (X != 0).T, []

    def criterion(feature):
        relevance = mutual_info_score(present[feature], y)
        overlaps = [mutual_info_score(present[feature], present[pick]) for pick in picks]
        return combine(relevance, np.mean(overlaps)) if picks else relevance

    while len(picks) < 6:
        picks.append(max(set(range(6)) - set(picks), key=criterion))
    assert np.argsort(-FILTERS[name](*weighted)).tolist() == picks


def noisy_problem(n_rows):
    """Feature 0 tells the two parents apart, 1 the first's leaves, and 2 to 41 the second's."""
    rng = np.random.default_rng(0)
    y, X = np.arange(n_rows) % 4, rng.normal(size=(n_rows, 100))
    X[:, 0] += 6 * (y // 2)
    X[:, 1] += 2.5 * (y == 1)
    X[:, 2:42] += 0.7 * (y == 3)[:, None]
    X[:, 99] = 7
    return X, y


HIERARCHY = Hierarchy.from_edges([("r", "a"), ("r", "b"), ("a", 0), ("a", 1), ("b", 2), ("b", 3)])


@pytest.mark.parametrize("method", FILTERS)
def test_each_parent_uses_its_own_features_only(method):
    X, y = noisy_problem(400)
    model = TopDownClassifier(HIERARCHY, feature_selection=method, max_features=0.03, prune=0)
    selected = model.fit(X, y).selected_features_
    assert (selected["r"][0], selected["a"][0]) == (0, 1)
    assert 2 <= selected["b"][0] < 42
    for (parent, _), coef in zip(model.branches_, model.coef_.toarray(), strict=True):
        assert len(selected[parent]) == 3
        assert set(np.flatnonzero(coef)) == set(selected[parent])


def test_the_number_of_features_is_chosen_on_held_out_rows():
    X, y = noisy_problem(2600)

    def fit(**options):
        return TopDownClassifier(HIERARCHY, random_state=0, **options).fit(X[:600], y[:600])

    adaptive, shared = (
        fit(feature_selection="kruskal_wallis", max_features=how) for how in ("adaptive", "global")
    )
    assert len(adaptive.selected_features_["a"]) <= 10 < len(adaptive.selected_features_["b"])
    assert len(set(map(len, shared.selected_features_.values()))) == 1
    assert adaptive.score(X[600:], y[600:]) > fit().score(X[600:], y[600:]) + 0.02


@pytest.mark.parametrize("method", FILTERS)
def test_too_few_rows_keep_every_feature(method):
    X = np.diag([1.0, 1, 0, 0])
    model = TopDownClassifier(HIERARCHY, feature_selection=method).fit(X, range(4))
    assert {k: sorted(v) for k, v in model.selected_features_.items()} == {
        "r": [0, 1],
        "a": [0, 1],
        "b": [],
    }
