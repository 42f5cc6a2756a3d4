"""``python -m sklearn_mtl compile``: fill the cache of compiled code, as when an image is built.

A kernel is compiled for each mix of argument types that it meets. So this fits small models, saves
and loads them, and has them answer, with every kind of input that leads to other types.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from . import (
    AdaptiveTransferClassifier,
    Corpus,
    Hierarchy,
    NgramVectorizer,
    STLClassifier,
    TaxonomyClassifier,
    TextClassifier,
    TopDownClassifier,
    load,
    save,
)
from ._engine import NARROW_ENTRIES, sweep
from ._runtime import Array, Matrix, Sparse
from .datasets import make_hierarchical_corpus

_FLOATS = np.float32, np.float64
#: The rows after these serve as an external corpus.
_OWN = 250


class _Encoder:
    """Stands in for a sentence encoder, whose vectors take the same kernels."""

    def transform(self, texts: list[str]) -> Array:
        return normalize(np.cos(np.outer([len(text) for text in texts], np.arange(64.0))))


def _forms(X: Matrix) -> Iterator[Matrix]:
    """Yield ``X`` with each type of value and index."""
    if not sp.issparse(X):
        yield from (X.astype(dtype) for dtype in _FLOATS)
        return
    for dtype, index in product(_FLOATS, (np.int32, np.int64)):
        form = X.astype(dtype)
        form.indptr, form.indices = X.indptr.astype(index), X.indices.astype(index)
        yield form


def _answer(model: Any, batches: list[Any]) -> None:
    """Call every method of prediction, on one row and on many."""
    for X in batches:
        for rows in X[:1], X:
            model.predict(rows)
            model.predict_top_k(rows, 2)
            model.decision_function(rows)
            if hasattr(model, "predict_proba"):
                model.predict_proba(rows)


def _serve(model: Any, batches: list[Any], folder: Path) -> None:
    """Answer as fitted, and as loaded, when the model's arrays are read-only."""
    save(model, path := folder / f"{len(list(folder.iterdir()))}.npz")
    _answer(model, batches)
    _answer(load(path), batches)


def _matrices(X: Matrix, y: Array, hierarchy: Hierarchy, folder: Path) -> None:
    forms, labels = list(_forms(X)), [{label, y[i // 2]} for i, label in enumerate(y)]
    for form in forms:
        for model in TaxonomyClassifier(hierarchy), TopDownClassifier(), STLClassifier():
            _serve(model.fit(form, y), forms, folder)
        external = Corpus(form[_OWN:], y[_OWN:])
        model = AdaptiveTransferClassifier().fit(form[:_OWN], y[:_OWN], external=external)
        _serve(model, forms, folder)
    for model in TaxonomyClassifier(), TopDownClassifier():
        _serve(model.fit(X, labels), forms, folder)
    # With fewer classes the weights are stored in other ways.
    for n_classes in 3, 20:
        _serve(STLClassifier().fit(X, y % n_classes), forms, folder)


def _texts(X: Sparse, y: Array, folder: Path) -> None:
    texts = [" ".join(f"w{j}" for j in row) for row in np.split(X.indices, X.indptr[1:-1])]
    names = dict(zip(y.tolist(), (text[:20] for text in texts), strict=True))
    model = TextClassifier(label_names=names, external=Corpus(texts[_OWN:], y[_OWN:]))
    texts, y = texts[:_OWN], y[:_OWN]
    _serve(model.fit(texts, y), [texts], folder)
    _answer(model.set_params(encoder=_Encoder()).fit(texts, y), [texts])
    NgramVectorizer().fit(texts).transform(texts)


def _solvers(X: Matrix) -> None:
    """Take each solver through both widths of block, which only large problems choose between."""
    copies = NARROW_ENTRIES // X.size + 1
    stack: Any = sp.vstack if sp.issparse(X) else np.vstack
    for rows in X, stack([X] * copies):
        y = np.arange(rows.shape[0]) % 2
        model = STLClassifier(alpha=1.0, tol=1e-6, warm_start=True)  # Newton's method finishes it.
        model.fit(rows, y).fit(rows, y)


def _shortlists() -> None:
    """Fit a problem that is too large to be trained in full."""
    data = make_hierarchical_corpus(16_000, n_classes=4000, document_length=150, random_state=0)
    X = TfidfTransformer(sublinear_tf=True).fit_transform(data.X_train)
    TaxonomyClassifier(data.hierarchy).fit(X, data.y_train)


def compile_kernels() -> None:
    """Compile what the recommended, flat and top-down classifiers need to fit and to answer."""
    data = make_hierarchical_corpus(400, n_classes=80, n_features=2000, random_state=0)
    X, y = sp.csr_array(normalize(data.X_train)), data.y_train
    vectors = normalize(X @ np.random.default_rng(0).normal(size=(X.shape[1], 64)))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for rows in X, vectors:
            _matrices(rows, y, data.hierarchy, Path(folder))
            _solvers(rows)
        _texts(X, y, Path(folder))
    _shortlists()


def main() -> None:
    parser = argparse.ArgumentParser("python -m sklearn_mtl")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("compile", help="fill the cache of compiled code")
    parser.parse_args()
    if (cache := sweep.stats.cache_path) is None:
        parser.exit(1, "No cache folder is writable. Set NUMBA_CACHE_DIR to one that is.\n")
    began = time.perf_counter()
    compile_kernels()
    print(f"Compiled in {time.perf_counter() - began:.0f} s. The engine's cache is {cache}.")


if __name__ == "__main__":
    main()
