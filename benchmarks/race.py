"""From the raw texts of ``tib_ddc`` to test predictions, beside fastText and the label trees.

``python -m benchmarks.race [N_THREADS [PEER ...]]`` prints the times and accuracies.
SKLEARN_MTL_PEERS names a Python that has omikuji, libpecos and fasttext. Writing the data in a
peer's format is not timed, and for fastText that includes splitting and lower-casing the words.
"""

import sys
import time
from functools import cache

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

from sklearn_mtl import NgramVectorizer, TopDownClassifier

from .top_down import run_peer
from .vectorizing import read

PEERS = ["omikuji", "pecos", "fasttext", "fasttext_longer"]


def run_ours(n_threads):
    """Return the seconds and the accuracy."""
    (X, y), (X_test, y_test) = read("abstracts", "train"), read("abstracts", "test")
    model = make_pipeline(
        NgramVectorizer(n_jobs=n_threads), TopDownClassifier(n_jobs=n_threads, random_state=0)
    )
    model.fit(X[::8], y[::8]).predict(X_test)  # Compiles the kernels.
    start = time.perf_counter()
    labels = model.fit(X, y).predict(X_test)
    return time.perf_counter() - start, 100 * np.mean(labels == y_test)


@cache
def _prepared(as_rows):
    """Return the seconds that count, and the data as TF-IDF rows or else as lines of words."""
    (X, y), (X_test, y_test) = read("abstracts", "train"), read("abstracts", "test")
    vectorizer, start = TfidfVectorizer(sublinear_tf=True, dtype=np.float32), time.perf_counter()
    if as_rows:
        X, X_test = vectorizer.fit_transform(X), vectorizer.transform(X_test)
    else:
        words = vectorizer.build_analyzer()
        X, X_test = ([" ".join(words(text)) for text in part] for part in (X, X_test))
    return as_rows * (time.perf_counter() - start), Bunch(X=X, y=y, X_test=X_test, y_test=y_test)


def run_theirs(peer, n_threads):
    seconds, data = _prepared(not peer.startswith("fasttext"))
    result = run_peer(peer, data, n_threads)
    return seconds + result["fit"] + result["batch"], result["micro"]


class FromRawText:
    params = (PEERS, [1, 2])
    param_names = ("peer", "n_threads")
    unit = "times faster"
    timeout = 900

    def track_speedup(self, peer, n_threads):
        theirs, ours = run_theirs(peer, n_threads), run_ours(n_threads)
        print(f"Seconds and accuracy: {ours} against {theirs}")
        return theirs[0] / ours[0]


if __name__ == "__main__":
    n_threads = int(sys.argv[1]) if sys.argv[1:] else 1
    ours, accuracy = run_ours(n_threads)
    print(f"{'ours':16} {ours:6.2f} s, accuracy {accuracy:.1f}", flush=True)
    for peer in sys.argv[2:] or PEERS:
        seconds, accuracy = run_theirs(peer, n_threads)
        print(
            f"{peer:16} {seconds:6.2f} s, accuracy {accuracy:.1f}: {seconds / ours:.1f}x",
            flush=True,
        )
