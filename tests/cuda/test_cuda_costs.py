"""Which jobs go to the card."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import clone

from sklearn_mtl import STLClassifier
from sklearn_mtl._cuda import _costs
from sklearn_mtl._cuda._costs import _is_faster

from .test_cuda import ON_CARD, X, documents, every_estimator, use, y


@every_estimator
def test_small_jobs_stay_on_the_host(estimator, emulator, monkeypatch):
    monkeypatch.setattr(_costs, "_is_faster", _is_faster)
    model = clone(estimator).set_params(device="cuda").fit(X, y)
    assert_array_equal(use(model), use(clone(estimator).fit(X, y)))
    assert not emulator.launches


@pytest.mark.parametrize("kind", ["dense", "mixed", "unscaled"])
def test_rows_that_need_the_hosts_methods_are_trained_there(kind, emulator):
    words, labels = documents(1000, 4, length=10)
    rng = np.random.default_rng(0)
    vectors, lengths = rng.normal(size=(1000, 40)) / 6, rng.uniform(50, 500, (1000, 1))
    rows = sp.hstack([words, vectors if kind == "mixed" else lengths], "csr")
    STLClassifier(**ON_CARD).fit(vectors if kind == "dense" else rows, labels)
    assert not emulator.launches


def test_large_jobs_go_to_the_card():
    rows = sp.csr_array(np.ones((5000, 200), np.float32))
    assert _costs.training_pays(n_blocks=100, n_rows=50_000, n_entries=5_000_000)
    assert not _costs.training_pays(n_blocks=1, n_rows=500_000, n_entries=50_000_000)
    assert _costs.search_pays(rows, rows)
    assert _costs.scoring_pays(rows, rows.tocsc())
    assert not _costs.scoring_pays(rows[:1], rows.tocsc())
    assert _costs.hashing_pays(n_entries=1_000_000, n_rows=5000, n_permutations=500)
