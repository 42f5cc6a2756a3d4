"""Flat training and prediction, alone and with an external corpus."""

import tempfile
from functools import cache

import numpy as np
import scipy.sparse as sp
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


class Generated:
    """Needs no data files."""

    params = (list(MODELS), [20, 500])
    param_names = ("model", "n_classes")

    def setup(self, model, n_classes):
        self.data = generated(n_classes)
        self.model = fit(MODELS[model](random_state=0), self.data)
        self.row = self.data.X_test[:1]
        self.model.predict_top_k(self.row)

    def time_fit(self, *_):
        fit(self.model, self.data)

    def peakmem_fit(self, *_):
        fit(self.model, self.data)

    def time_predict(self, *_):
        self.model.predict(self.data.X_test)

    def time_predict_one_row(self, *_):
        self.model.predict(self.row)

    def time_predict_top_k(self, *_):
        self.model.predict_top_k(self.data.X_test)

    def track_macro_f1(self, *_):
        return macro_f1(self.model, self.data)


def timeraw_first_fit():
    """With nothing compiled yet."""
    setup = f"""
    import os
    os.environ["NUMBA_CACHE_DIR"] = {tempfile.mkdtemp()!r}
    from sklearn_mtl import Corpus, MTLNeighborhoodClassifier
    from sklearn_mtl.datasets import make_transfer_corpora
    data = make_transfer_corpora(100, n_classes=40, n_external_samples=400, random_state=0)
    external = Corpus(data.X_external, data.y_external)
    """
    return "MTLNeighborhoodClassifier().fit(data.X_train, data.y_train, external=external)", setup


class AgainstLiblinear:
    """One thread each. Our whole fit against liblinear's time on a sample of classes, scaled."""

    params = (["tib_ddc", "short_texts", "noc_onet", "clef"], list(liblinear.LOSSES))
    param_names = ("data", "loss")
    unit = "times faster"

    def track_speedup(self, name, loss):
        data = corpora.load(name)
        alpha = 0.01 if loss == "log_loss" and name != "clef" else 1.0
        model = STLClassifier(loss=loss, alpha=alpha, tol=liblinear.TOL, random_state=0)
        model.fit(data.X[:99], np.arange(99) % 40)
        ours = best_time(lambda: fit(model, data), 1 if name == "tib_ddc" else 2)
        theirs = [
            liblinear.seconds_for_one_class(data.X, data.y == label, loss, 1 / alpha)
            for label in model.classes_[liblinear.sample_classes(data.y, 5)]
        ]
        print(f"{ours:.2f} s against {np.mean(theirs) * len(model.classes_):.1f} s")
        return np.mean(theirs) * len(model.classes_) / ours


class AgainstStackedLiblinear:
    """MTL's objective is that of one liblinear model on block-stacked features."""

    params = (("npa", "ina"),)
    param_names = ("pooling",)
    unit = "times faster"

    def track_speedup(self, pooling):
        data = corpora.load_pair("tib_ddc_bk")
        model = fit(MTLNeighborhoodClassifier(pooling=pooling, random_state=0), generated(20))
        ours = best_time(lambda: fit(model, data), 1)

        m = 1 if pooling == "npa" else model.k
        r = model.alpha_star / (model.alpha_star + model.alpha)
        shared = (model.alpha + m * model.alpha * r) ** -0.5
        private = (model.alpha_star + model.alpha) ** -0.5
        own, external = (
            sp.hstack([X, np.ones((X.shape[0], 1))]) for X in (data.X, data.external.X)
        )
        blocks = [[shared * own] + [None] * m]
        for task in range(m):
            blocks += [[r * shared * external] + [None] * m]
            blocks[-1][1 + task] = private * external
        stacked = sp.bmat(blocks, "csr")

        theirs = []
        for t in liblinear.sample_classes(data.y, 3):
            pools = [set(pool) for pool in np.split(model.neighbors_[t], m)]
            borrowed = [not pool.isdisjoint(labels) for pool in pools for labels in data.external.y]
            signs = np.r_[data.y == model.classes_[t], borrowed]
            theirs.append(liblinear.seconds_for_one_class(stacked, signs, "log_loss", 1, False))
        print(f"{ours:.2f} s against {np.mean(theirs) * len(model.classes_):.1f} s")
        return np.mean(theirs) * len(model.classes_) / ours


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
