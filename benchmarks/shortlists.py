"""`TaxonomyClassifier` and `TextClassifier` beside a label tree, and beside training in full.

``python -m benchmarks.shortlists [dewey] [texts] [many_classes] [multi_label]`` prints the figures,
on one thread; by default the first three.
"""

import resource
import sys
from functools import partial
from unittest.mock import patch

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

from sklearn_mtl import TaxonomyClassifier, TopDownClassifier
from sklearn_mtl._blended import _shortlists
from sklearn_mtl.datasets import make_hierarchical_corpus

from . import corpora, selective
from .common import best_time, f1_scores
from .taxonomy import calibration_error, multi_label_scores

in_full = partial(patch.object, _shortlists, "_LONGEST_SHARE", 0)


def compile_kernels():
    data = make_hierarchical_corpus(15_000, n_classes=1500, document_length=20, random_state=0)
    X = TfidfTransformer().fit_transform(data.X_train)
    with patch.object(_shortlists, "_SMALL_WORK", 0):
        for model in (TopDownClassifier, TaxonomyClassifier):
            model(data.hierarchy).fit(X, data.y_train).predict(X[:1])


def fit_beside_top_down(hierarchy, X, y):
    """Return both models, and the ratio of their times."""
    models = [model(hierarchy, random_state=0) for model in (TaxonomyClassifier, TopDownClassifier)]
    ours, theirs = (best_time(partial(model.fit, X, y), 1) for model in models)
    print(f"fit: {ours:.1f} s, top-down {theirs:.1f} s, ratio {ours / theirs:.1f}", flush=True)
    return *models, ours / theirs


def microseconds(predict, rows):
    """Return the mean time of one row. Different rows keep the weights out of the cache."""
    return 1e6 * best_time(lambda: [predict(row) for row in rows]) / len(rows)


def scores(model, X, y):
    return {name: round(score, 2) for name, score in f1_scores(y, model.predict(X)).items()}


class Dewey:
    """All of tib_ddc."""

    timeout = 600

    def setup(self):
        self.data, self.hierarchy = corpora.load("tib_ddc"), corpora.taxonomy("tib_ddc")
        compile_kernels()

    def track_cost_in_top_down_fits(self):
        self.model, _, ratio = fit_beside_top_down(self.hierarchy, self.data.X, self.data.y)
        return ratio

    def track_microseconds_for_one_row(self):
        return microseconds(self._fitted().predict, [self.data.X_test[[i]] for i in range(300)])

    def track_macro_f1_lost(self):
        data, full = self.data, TaxonomyClassifier(self.hierarchy, random_state=0)
        with in_full():
            full.fit(data.X, data.y)
        results = []
        for name, model in ("shortlists", self._fitted()), ("in full", full):
            results.append(scores(model, data.X_test, data.y_test))
            print(f"{name}: {results[-1]}, calibration error {calibration_error(model, data):.3f}")
        return results[1]["macro"] - results[0]["macro"]

    def _fitted(self):
        if not hasattr(self, "model"):
            self.track_cost_in_top_down_fits()
        return self.model


class MultiLabel:
    timeout = 600

    def track_macro_f1_lost(self):
        model = TaxonomyClassifier(corpora.taxonomy("tib_bk"), random_state=0)
        ours = multi_label_scores(model, "tib_bk")
        with in_full():
            full = multi_label_scores(model, "tib_bk")
        print(f"shortlists: {ours}, in full: {full}")
        return full["macro"] - ours["macro"]


class ManyClasses:
    """300,000 generated rows in 100,000 classes."""

    timeout = 900

    def setup(self):
        data = make_hierarchical_corpus(
            300_000, n_classes=100_000, depth=4, n_features=200_000, random_state=0
        )
        tfidf = TfidfTransformer(sublinear_tf=True).fit(data.X_train).transform
        self.data, self.X, self.X_test = data, tfidf(data.X_train), tfidf(data.X_test)
        compile_kernels()

    def track_cost_in_top_down_fits(self):
        *models, ratio = fit_beside_top_down(self.data.hierarchy, self.X, self.data.y_train)
        for model in models:
            print(type(model).__name__, scores(model, self.X_test, self.data.y_test))
        print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 976_562:.2f} GB")
        return ratio

    def peakmem_fit(self):
        TaxonomyClassifier(self.data.hierarchy, random_state=0).fit(self.X, self.data.y_train)


class ShortTexts:
    params = (["naics_uksic", "noc_onet"], ["alone", "names and external"])
    param_names = ("data", "sources")

    def track_microseconds_for_one_text(self, name, sources):
        hierarchy, names, external = selective.sources(name)
        given = ({}, None) if sources == "alone" else (names, external)
        model = selective.text(hierarchy, *given).fit(*selective.read(name, corpora.PAIRS[name]))
        texts = np.random.default_rng(0).choice(selective.read(name, "test")[0], 300)
        return microseconds(model.predict, [[text] for text in texts])


def dewey():
    (benchmark := Dewey()).setup()
    print(f"one row: {benchmark.track_microseconds_for_one_row():.0f} µs")
    benchmark.track_macro_f1_lost()


def texts():
    for name in ShortTexts.params[0]:
        for sources in ShortTexts.params[1]:
            time = ShortTexts().track_microseconds_for_one_text(name, sources)
            print(f"{name}, {sources}: {time:.0f} µs", flush=True)


def many_classes():
    (benchmark := ManyClasses()).setup()
    benchmark.track_cost_in_top_down_fits()


def multi_label():
    MultiLabel().track_macro_f1_lost()


if __name__ == "__main__":
    for part in sys.argv[1:] or ["dewey", "texts", "many_classes"]:
        print(f"== {part}", flush=True)
        globals()[part]()
