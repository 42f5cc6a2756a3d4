"""Dense rows, unscaled columns and the cold start, on one thread.

``python -m benchmarks.dense [OTHER_CHECKOUT]`` prints the tables, with the cold start of another
checkout beside this one's. It needs SKLEARN_MTL_DATA, and the ``encoder`` extra on its first run.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import sklearn_mtl
from sklearn_mtl import NgramVectorizer, SentenceEncoder, STLClassifier
from sklearn_mtl.datasets import load_text_corpus

from . import corpora
from .common import best_time, data_folder
from .encoding import MODELS

EMBEDDED = ["banking77_clinc150", "naics_uksic"]
COLUMNS = ["length", "year", "several"]
RECOMMENDED = ["TaxonomyClassifier", "AdaptiveTransferClassifier"]
CHECKOUT = Path(sklearn_mtl.__file__).parents[1]

FIRST_USE = """
import json, sys, time
from numba.core import event
from sklearn.feature_extraction.text import TfidfTransformer
import sklearn_mtl
from sklearn_mtl.datasets import make_transfer_corpora

data = make_transfer_corpora(
    600, n_classes=100, n_external_samples=600, n_external_classes=50, random_state=0
)
weigh = TfidfTransformer().fit(data.X_external).transform
X, X_test, X_external = map(weigh, (data.X_train, data.X_test[:100], data.X_external))
more = {"external": sklearn_mtl.Corpus(X_external, data.y_external)} if "Ada" in sys.argv[1] else {}
model, began = getattr(sklearn_mtl, sys.argv[1])(random_state=0), time.perf_counter()
with event.install_recorder("numba:compile") as compilations:
    model.fit(X, data.y_train, **more).predict(X_test)
print(json.dumps([time.perf_counter() - began, len(compilations.buffer)]))
"""


def read(name, part):
    return load_text_corpus(data_folder(name) / f"{part}.jsonl.gz")


def embedded(name, part):
    """Return MiniLM's vectors, which are kept in the temporary folder, and the labels."""
    texts, labels = read(name, part)
    path = Path(tempfile.gettempdir()) / "sklearn_mtl_benchmarks" / f"minilm_{name}_{part}.npy"
    if not path.exists():
        np.save(path, SentenceEncoder(MODELS[0]).fit_transform(texts))
    return np.load(path), np.ravel(labels)


@cache
@threadpool_limits.wrap(1)
def race(name):
    """Return our seconds and accuracy, and scikit-learn's."""
    (X, y), test = embedded(name, "train"), embedded(name, "test")
    ours, peer = STLClassifier(alpha=0.01, random_state=0), LogisticRegression(alpha=0.01)
    our_time, peer_time = best_time(lambda: ours.fit(X, y)), best_time(lambda: peer.fit(X, y), 1)
    return (our_time, 100 * ours.score(*test)), (peer_time, 100 * peer.score(*test))


@cache
@threadpool_limits.wrap(1)
def fit_time(name, columns):
    """Time a default fit on TF-IDF beside the texts' lengths, random years, or those and grades."""
    data, texts = corpora.load(name), read(name, "train")[0]
    rng, length = np.random.default_rng(0), [len(text) for text in texts]
    year, grade = rng.integers(1990, 2025, len(texts)), rng.integers(1, 9, len(texts))
    values = {None: [], "length": [length], "year": [year], "several": [length, year, grade]}
    X = sp.hstack([data.X, np.reshape(values[columns], (-1, len(texts))).T], "csr")
    # Of tib_ddc, every eighth class: the rare ones are the hard ones, and stay as rare.
    labels = np.unique(data.y, return_inverse=True)[1]
    rows = labels % (8 if name == "tib_ddc" else 1) == 0
    X, y, model = X[rows], labels[rows], STLClassifier(random_state=0)
    clone(model).fit(X[:99], np.arange(99) % 40)
    return best_time(lambda: model.fit(X, y), 2)


@cache
@threadpool_limits.wrap(1)
def mixed_times(name):
    """Time default fits on TF-IDF, on the vectors, and on both in one sparse matrix."""
    vectors, y = embedded(name, "train")
    words, model = NgramVectorizer().fit_transform(read(name, "train")[0]), STLClassifier()
    parts = words, vectors, sp.hstack([words, vectors], "csr")
    return [best_time(lambda X=X: model.fit(X, y), 2) for X in parts]


def run(arguments, cache_folder, checkout=CHECKOUT):
    more = {"NUMBA_CACHE_DIR": cache_folder, "PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=os.environ | more, cwd=cache_folder)


def cold_start(model, checkout=CHECKOUT):
    """Return the seconds of a first fit and prediction with an empty cache, and with it filled."""
    with tempfile.TemporaryDirectory() as folder:
        return [json.loads(run(["-c", FIRST_USE, model], folder, checkout))[0] for _ in range(2)]


class Embeddings:
    params = (EMBEDDED,)
    param_names = ("data",)
    timeout = 600

    def track_speedup(self, name):
        (ours, _), (theirs, _) = race(name)
        return theirs / ours

    def track_accuracy_gained(self, name):
        (_, ours), (_, theirs) = race(name)
        return ours - theirs

    def track_cost_of_mixing(self, name):
        words, vectors, both = mixed_times(name)
        return both / (words + vectors)

    track_cost_of_mixing.unit = "times the two fits apart"
    track_speedup.unit = "times faster"
    track_accuracy_gained.unit = "points"


class UnscaledColumns:
    params = (["naics_uksic", "tib_ddc"], COLUMNS)
    param_names = ("data", "columns")
    unit = "times slower"

    def track_cost(self, name, columns):
        return fit_time(name, columns) / fit_time(name, None)


class ColdStart:
    params = (RECOMMENDED,)
    param_names = ("model",)
    unit = "seconds"

    def track_empty_cache(self, model):
        return cold_start(model)[0]

    def track_filled_cache(self, model):
        return cold_start(model)[1]


def main(others):
    for name in EMBEDDED:
        (ours, accuracy), (peer, peer_accuracy) = race(name)
        print(
            f"{name}, MiniLM: {ours:.2f} s and {accuracy:.2f}% against LogisticRegression's "
            f"{peer:.2f} s and {peer_accuracy:.2f}%: {peer / ours:.1f}x"
        )
        print("  TF-IDF {:.2f} s, vectors {:.2f} s, both {:.2f} s".format(*mixed_times(name)))
    for name in UnscaledColumns.params[0]:
        costs = (f"{c} {UnscaledColumns().track_cost(name, c):.1f}x" for c in COLUMNS)
        print(f"{name}, TF-IDF: {fit_time(name, None):.2f} s. With", ", ".join(costs))
    for model in RECOMMENDED:
        for checkout in CHECKOUT, *others:
            empty, filled = cold_start(model, Path(checkout).resolve())
            print(f"{model} in {checkout}: first use {empty:.1f} s, from the cache {filled:.2f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
