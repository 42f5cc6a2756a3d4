"""After ``python -m sklearn_mtl compile``, other data than its own compiles nothing."""

import os
import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from numba.core import event
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn_mtl import *
from sklearn_mtl.datasets import make_transfer_corpora

def spell(X):
    return [" ".join(f"é{j}" for j in row) for row in np.split(X.indices, X.indptr[1:-1])]

def serve(model, X):
    save(model, sys.argv[1])
    for each in model, load(sys.argv[1]):
        for rows in X[:1], X[:9], X:
            each.predict(rows), each.predict_proba(rows), each.predict_top_k(rows, 3)

data = make_transfer_corpora(
    700, n_classes=150, n_external_samples=300, n_external_classes=30, random_state=1
)
texts, others, y = spell(data.X_train), spell(data.X_external), data.y_train.astype(str)
with event.install_recorder("numba:compile") as compilations:
    serve(TextClassifier().fit(texts, y), texts)
    for dtype in np.float32, np.float64:
        terms = TfidfVectorizer(dtype=dtype).fit(texts + others)
        X, external = terms.transform(texts), Corpus(terms.transform(others), data.y_external)
        serve(TaxonomyClassifier().fit(X, y), X)
        serve(AdaptiveTransferClassifier().fit(X, y, external=external), X)
        vectors = normalize(X @ np.random.default_rng(0).normal(size=(X.shape[1], 96)))
        serve(TaxonomyClassifier().fit(vectors.astype(dtype), y), vectors.astype(dtype))
for _, happening in compilations.buffer:
    print(happening.data["dispatcher"].py_func.__name__, happening.data["args"])
"""


def test_nothing_is_left_to_compile(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = sys.executable, "-W", "error::UserWarning", "-m", "sklearn_mtl", "compile"
    assert str(tmp_path) in subprocess.check_output(command, env=env, text=True)
    command = sys.executable, "-c", SCRIPT, tmp_path / "model"
    assert subprocess.check_output(command, env=env, text=True) == ""
