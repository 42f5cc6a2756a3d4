"""Whole fits of a generated problem with the shape of DMOZ-2012, on two threads."""

import resource
import time
from functools import partial

from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils import Bunch

from sklearn_mtl import Corpus, MTLNeighborhoodClassifier, STLClassifier
from sklearn_mtl.datasets import make_transfer_corpora

from . import liblinear
from .corpora import cached

MODELS = {
    "stl": partial(STLClassifier, alpha=0.01),
    "mtl": partial(MTLNeighborhoodClassifier, alpha=0.01),
}
N_THREADS = 2


@cached
def _generate():
    data = make_transfer_corpora(
        383_408,
        n_classes=11_947,
        n_external_samples=200_000,
        n_external_classes=36_000,
        n_features=348_548,
        document_length=260,
        random_state=0,
    )
    tfidf = TfidfTransformer(sublinear_tf=True).fit(data.X_train).transform
    X, X_external, X_test = map(tfidf, (data.X_train, data.X_external, data.X_test))
    external = Corpus(X_external, data.y_external)
    return Bunch(X=X, y=data.y_train, X_test=X_test, y_test=data.y_test, external=external)


class Dmoz:
    params = (list(MODELS),)
    param_names = ("model",)
    timeout = 3 * 3600

    def setup_cache(self):
        """In a process of its own, so that generating the data counts in no fit's memory."""
        _generate()

    def fit(self, name):
        data, model = _generate(), MODELS[name](n_jobs=N_THREADS, random_state=0, verbose=1)
        corpus = {"external": data.external} if name == "mtl" else {}
        start = time.perf_counter()
        model.fit(data.X, data.y, **corpus)
        seconds, accuracy = time.perf_counter() - start, model.score(data.X_test, data.y_test)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(f"{seconds:.0f} s, {peak / 1e9:.2f} GB, {model.coef_.size:,} weights, {accuracy=}")
        return data, model, seconds

    def peakmem_fit(self, name):
        self.fit(name)

    def track_speedup(self, name):
        """For each class and thread. liblinear's classes are spread by size."""
        data, model, seconds = self.fit(name)
        return liblinear.speedup(model, data, N_THREADS * seconds, n_samples=2)

    track_speedup.unit = "times faster"
