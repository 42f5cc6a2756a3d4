"""`NgramVectorizer` beside ``TfidfVectorizer(sublinear_tf=True)``, which has one thread.

``python -m benchmarks.vectorizing [TEXTS ...]`` prints the speed-ups and the accuracies.
"""

import sys
from functools import cache

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

from sklearn_mtl import NgramVectorizer, STLClassifier
from sklearn_mtl.datasets import load_text_corpus

from .common import data_folder, mean_time

TEXTS = {"abstracts": "tib_ddc", "questions": "banking77_clinc150", "phrases": "naics_uksic"}
RANGES = {"word": (1, 1), "char_wb": (3, 5)}
JOBS = ["fit_transform", "transform", "one_row"]
#: The peer takes over a millisecond for the character n-grams of an abstract.
MOST_FOR_CHARACTERS = 12_000


@cache
def read(texts, part):
    X, labels = load_text_corpus(data_folder(TEXTS[texts]) / f"{part}.jsonl.gz")
    return list(X), np.ravel(labels)


class Trial:
    """A fitted vectoriser, with training and test texts."""

    def __init__(self, side, texts, analyzer, n_jobs=1):
        options = {"analyzer": analyzer, "ngram_range": RANGES[analyzer]}
        if side == "ours":
            self.vectorizer = NgramVectorizer(n_jobs=n_jobs, **options)
        else:
            self.vectorizer = TfidfVectorizer(sublinear_tf=True, **options)
        (self.X, self.y), (self.X_test, self.y_test) = read(texts, "train"), read(texts, "test")
        if analyzer == "char_wb" and len(self.X) > MOST_FOR_CHARACTERS:
            step = len(self.X) // MOST_FOR_CHARACTERS + 1
            self.X, self.y = self.X[::step], self.y[::step]
        self.rows = self.vectorizer.fit_transform(self.X)
        self.singles = self.X_test[:: len(self.X_test) // 200]
        self.one_row()

    def fit_transform(self):
        clone(self.vectorizer).fit_transform(self.X)

    def transform(self):
        return self.vectorizer.transform(self.X_test)

    def one_row(self):
        for text in self.singles:
            self.vectorizer.transform([text])

    def seconds(self, job):
        return mean_time(getattr(self, job), 0.3) / (len(self.singles) if job == "one_row" else 1)

    def accuracy(self):
        """Use a convex model, which unlike a learned tree ignores the order of the columns."""
        model = STLClassifier(random_state=0).fit(self.rows, self.y)
        return 100 * model.score(self.transform(), self.y_test)


class Vectorizing:
    params = (list(TEXTS), list(RANGES))
    param_names = ("texts", "analyzer")
    timeout = 600

    def setup(self, *params):
        self.ours, self.peer = Trial("ours", *params), Trial("peer", *params)

    def _speedup(self, job):
        return self.peer.seconds(job) / self.ours.seconds(job)

    def time_fit_transform(self, *_):
        self.ours.fit_transform()

    def track_fit_transform_speedup(self, *_):
        return self._speedup("fit_transform")

    def track_transform_speedup(self, *_):
        return self._speedup("transform")

    def track_one_row_speedup(self, *_):
        return self._speedup("one_row")

    def track_two_threads_speedup(self, *params):
        threaded = Trial("ours", *params, n_jobs=2)
        return self.ours.seconds("fit_transform") / threaded.seconds("fit_transform")

    def track_accuracy_gain(self, *_):
        return self.ours.accuracy() - self.peer.accuracy()


if __name__ == "__main__":
    for texts in sys.argv[1:] or TEXTS:
        for analyzer in RANGES:
            ours, peer = Trial("ours", texts, analyzer), Trial("peer", texts, analyzer)
            print(
                f"{texts}, {analyzer}: accuracy {ours.accuracy():.2f}, peer {peer.accuracy():.2f}"
            )
            for job in JOBS:
                seconds = ours.seconds(job)
                print(f"  {job:14} {1e3 * seconds:9.3f} ms {peer.seconds(job) / seconds:6.1f}x")
            seconds = Trial("ours", texts, analyzer, n_jobs=2).seconds("fit_transform")
            print(f"  {'on 2 threads':14} {1e3 * seconds:9.3f} ms", flush=True)
