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


@pytest.mark.parametrize("kind", ["dense", "unscaled"])
def test_rows_that_need_the_hosts_methods_are_trained_there(kind, emulator):
    rows, labels = documents(60, 4, length=20)
    rng = np.random.default_rng(0)
    beside_lengths = sp.hstack([rows, rng.uniform(50, 500, (60, 1))], "csr")
    STLClassifier(**ON_CARD).fit(
        rng.normal(size=(60, 40)) if kind == "dense" else beside_lengths, labels
    )
    assert not emulator.launches


def test_large_jobs_go_to_the_card():
    rows = sp.csr_array(np.ones((5000, 200), np.float32))
    assert _costs.training_pays(n_blocks=100, n_rows=50_000, n_entries=5_000_000)
    assert not _costs.training_pays(n_blocks=1, n_rows=500_000, n_entries=50_000_000)
    assert _costs.search_pays(rows, rows)
    assert _costs.scoring_pays(rows, rows.tocsc())
    assert not _costs.scoring_pays(rows[:1], rows.tocsc())
    assert _costs.hashing_pays(n_entries=1_000_000, n_rows=5000, n_permutations=500)
