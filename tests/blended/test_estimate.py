"""`estimate_memory` for the classifiers that blend, against what their fits allocate."""

import tracemalloc

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from sklearn_mtl import (
    AdaptiveTransferClassifier,
    Corpus,
    Embedded,
    TaxonomyClassifier,
    TextClassifier,
    estimate_memory,
)
from sklearn_mtl.datasets import make_transfer_corpora

DATA = make_transfer_corpora(
    900,
    n_classes=200,
    n_test_samples=0,
    n_external_samples=900,
    n_external_classes=200,
    n_features=3000,
    document_length=20,
    random_state=0,
)
X, EXTERNAL = normalize(DATA.X_train), Corpus(normalize(DATA.X_external), DATA.y_external)
TEXTS = [" ".join(f"w{j:x}" for j in row) for row in np.split(X.indices, X.indptr[1:-1])]
VECTORS = np.random.default_rng(0).random((900, 128), np.float32)


@pytest.mark.parametrize(
    ("kind", "rows", "extra"),
    [
        (AdaptiveTransferClassifier, X, {"external": EXTERNAL}),
        (TaxonomyClassifier, X, {}),
        (TaxonomyClassifier, Embedded(X, VECTORS), {"external": EXTERNAL}),
        (TextClassifier, TEXTS, {}),
    ],
)
def test_the_estimate_is_near_the_peak(kind, rows, extra):
    model = kind(random_state=0)
    estimate = estimate_memory(model, rows, DATA.y_train, **extra)
    assert vars(model) == vars(kind(random_state=0))
    model.fit(rows, DATA.y_train, **extra)  # Compiles what the trial did not need.
    tracemalloc.start()
    try:
        model.fit(rows, DATA.y_train, **extra)
        measured = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.6 < estimate.peak / measured < 1.6
