"""Flat training and prediction, alone and with an external corpus."""

from functools import cache

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter

from sklearn_mtl import (
    AdaptiveTransferClassifier,
    Corpus,
    MTLNeighborhoodClassifier,
    SSLNeighborhoodClassifier,
    STLClassifier,
    TLNeighborhoodClassifier,
)
from sklearn_mtl.datasets import make_transfer_corpora
from sklearn_mtl.model_selection import RareClassKFold

from . import corpora, liblinear
from .common import best_time

MODELS = {
    "stl": STLClassifier,
    "ssl": SSLNeighborhoodClassifier,
    "tl": TLNeighborhoodClassifier,
    "mtl": MTLNeighborhoodClassifier,
    "adaptive": AdaptiveTransferClassifier,
}


def fit(model, data, external=None):
    corpus = {"external": external or data.external} if has_fit_parameter(model, "external") else {}
    return model.fit(data.X, data.y, **corpus)


def macro_f1(model, data):
    return 100 * f1_score(data.y_test, model.predict(data.X_test), average="macro")


@cache
def generated(n_classes):
    sizes = {"n_external_samples": 20 * n_classes, "n_external_classes": n_classes}
    data = make_transfer_corpora(5 * n_classes, n_classes=n_classes, **sizes, random_state=0)
    tfidf = TfidfTransformer(sublinear_tf=True).fit(data.X_external).transform
    data.X, data.y, data.X_test = tfidf(data.X_train), data.y_train, tfidf(data.X_test)
    data.external = Corpus(tfidf(data.X_external), data.y_external)
    return data


def fit_time(data, name, loss, n_jobs=1):
    """Return an STL model with the usual penalty for its loss, and the seconds that it took."""
    alpha = 0.01 if loss == "log_loss" and name != "clef" else 1.0
    model = STLClassifier(loss=loss, alpha=alpha, tol=liblinear.TOL, n_jobs=n_jobs, random_state=0)
    model.fit(data.X[:99], np.arange(99) % 40)
    return model, best_time(lambda: fit(model, data), 1 if name == "tib_ddc" else 2)


class AgainstLiblinear:
    """One thread each. Our whole fit against liblinear's time on a sample of classes, scaled."""

    params = (["tib_ddc", "short_texts", "noc_onet", "clef"], list(liblinear.LOSSES))
    param_names = ("data", "loss")
    unit = "times faster"

    def track_speedup(self, name, loss):
        data = corpora.load(name)
        model, seconds = fit_time(data, name, loss)
        return liblinear.speedup(model, data, seconds, n_samples=5)


class TwoThreads:
    params = (["tib_ddc", "short_texts"], list(liblinear.LOSSES))
    param_names = ("data", "loss")
    unit = "times faster"

    def track_speedup(self, name, loss):
        one, two = (fit_time(corpora.load(name), name, loss, n_jobs)[1] for n_jobs in (1, 2))
        print(f"{two:.2f} s against {one:.2f} s")
        return one / two


class AgainstStackedLiblinear:
    params = (("npa", "ina"),)
    param_names = ("pooling",)
    unit = "times faster"

    def track_speedup(self, pooling):
        data = corpora.load_pair("tib_ddc_bk")
        model = fit(MTLNeighborhoodClassifier(pooling=pooling, random_state=0), generated(40))
        return liblinear.speedup(model, data, best_time(lambda: fit(model, data), 1), n_samples=3)


class Borrowing:
    """Macro-F1 on the test files, with default arguments."""

    params = (
        list(corpora.PAIRS),
        ["linear_svc", "tuned_svc", *MODELS, "mtl_shuffled", "adaptive_shuffled"],
    )
    param_names = ("pair", "model")

    def track_macro_f1(self, pair, name):
        data, external = corpora.load_pair(pair), None
        if name.endswith("_shuffled"):
            order = np.random.default_rng(0).permutation(len(data.external.y))
            name, external = name.split("_")[0], Corpus(data.external.X[order], data.external.y)
        model = MODELS.get(name, LinearSVC)(random_state=0)
        if name == "tuned_svc":
            grid = {"C": [0.1, 1, 10], "class_weight": [None, "balanced"]}
            model = GridSearchCV(model, grid, scoring="f1_macro", cv=RareClassKFold(3))
        fit(model, data, external)
        print("accuracy:", 100 * np.mean(model.predict(data.X_test) == data.y_test))
        return macro_f1(model, data)


class Pruning:
    """The accuracy that default pruning costs, with the features multiplied by ``scale``."""

    params = (["naics_uksic", "tib_ddc_bk", "clef"], [1e-3, 1.0, 1e3])
    param_names = ("data", "scale")
    unit = "points"

    def track_accuracy_lost(self, name, scale):
        data = corpora.load(name)
        full, pruned = (
            model.fit(scale * data.X, data.y).score(scale * data.X_test, data.y_test)
            for model in (STLClassifier(prune=0, random_state=0), STLClassifier(random_state=0))
        )
        return 100 * (full - pruned)
