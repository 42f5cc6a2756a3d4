"""What default arguments give: beside simple peers, in other units, and as probabilities.

``python -m benchmarks.defaults CLASS [PATTERN]`` prints one class's figures.
"""

import warnings

import numpy as np
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import sklearn_mtl as mtl
from sklearn_mtl.metrics import precision_at_k

from . import corpora
from .common import accuracy_and_macro_f1, data_folder, f1_scores, print_figures


class CosineCentroid:
    def fit(self, X, y):
        self.classes = np.unique(y)
        self.centroids = normalize((self.classes[:, None] == y).astype(float) @ X)
        return self

    def predict(self, X):
        return self.classes[(X @ self.centroids.T).argmax(axis=1)]


MODELS = {
    "LinearSVC": LinearSVC,
    "centroid": CosineCentroid,
    "STL": mtl.STLClassifier,
    "SSL": mtl.SSLNeighborhoodClassifier,
    "TL": mtl.TLNeighborhoodClassifier,
    "MTL": mtl.MTLNeighborhoodClassifier,
    "HierCost": mtl.HierCostClassifier,
    "TopDown": mtl.TopDownClassifier,
    "Adaptive": mtl.AdaptiveTransferClassifier,
    "Taxonomy": mtl.TaxonomyClassifier,
}


def fitted(kind, name, X, y, external=None, classes=None, **more):
    """Fit with whichever of the taxonomy and the corpus the model takes."""
    model = MODELS[kind]()
    has_taxonomy = name == "dmoz" or (data_folder(name) / "hierarchy.tsv").exists()
    given = {"hierarchy": has_taxonomy and corpora.taxonomy(name), "classes": classes}
    for key, value in (given | {"random_state": 0}).items():
        if hasattr(model, key) and value is not False:
            setattr(model, key, value)
    if external is not None and kind in ("SSL", "TL", "MTL", "Adaptive", "Taxonomy"):
        more["external"] = external
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fits as STL|The number of unique classes")
        return model.fit(X, y, **more)


def load(name):
    return corpora.load_pair(name) if name in corpora.PAIRS else corpora.load(name)


class Accuracy:
    params, param_names = ([*corpora.PAIRS, "dmoz", "tib_ddc"], [*MODELS]), ["data", "model"]
    timeout = 7200

    def figures(self, name, kind):
        data = load(name)
        model = fitted(kind, name, data.X, data.y, data.get("external"))
        return accuracy_and_macro_f1(data.y_test, model.predict(data.X_test))

    def track_first_figure(self, *case):
        return next(iter(self.figures(*case).values()))


class Units(Accuracy):
    """The worst change of accuracy, and each."""

    params = [*corpora.PAIRS, "dmoz"], ["TopDown", "Adaptive", "Taxonomy"]

    def figures(self, name, kind):
        data = load(name)

        def accuracy(convert, **more):
            corpus = data.get("external") and mtl.Corpus(convert(data.external.X), data.external.y)
            model = fitted(kind, name, convert(data.X), data.y, corpus, **more)
            return 100 * model.score(convert(data.X_test), data.y_test)

        plain = accuracy(lambda X: X)
        changes = {
            "x 0.01": accuracy(lambda X: 0.01 * X) - plain,
            "x 100": accuracy(lambda X: 100 * X) - plain,
            "l1": accuracy(lambda X: normalize(X, "l1")) - plain,
            "1/n": accuracy(lambda X: X, sample_weight=1 / len(data.y)) - plain,
        }
        return {"worst": min(changes.values())} | changes


class Calibration(Accuracy):
    """Mean confidence less accuracy."""

    params = corpora.FEW_SHOT, ["Adaptive", "Taxonomy"], ["with corpus", "alone"]
    param_names = ("data", "model", "corpus")

    def figures(self, name, kind, corpus):
        every = np.arange(len(load(name).y))
        repeats = np.random.default_rng(0).zipf(2, len(every)).clip(max=1000)
        first = np.unique(load(name).y, return_index=True)[1]

        def excess(rows):
            data = corpora.load_rows(name, rows, with_corpus=corpus == "with corpus")
            model = fitted(kind, name, data.X, data.y, data.external)
            labels, chances = model.predict_top_k(data.X_test, 1, probabilities=True)
            return 100 * (chances.mean() - np.mean(labels[:, 0] == data.y_test))

        variants = {"as given": every, "Zipf repeats": every.repeat(repeats), "one example": first}
        return {key: excess(rows) for key, rows in variants.items()}


class SeveralLabels(Accuracy):
    params = (
        ["tib_bk", "go_terms"],
        ["LinearSVC", "STL", "HierCost", "TopDown", "Adaptive", "Taxonomy"],
    )

    def figures(self, name, kind):
        X, y, X_test, y_test, classes = corpora.multi_label(name)
        if kind == "LinearSVC":
            with warnings.catch_warnings(action="ignore"):  # Some labels have no training row.
                model = OneVsRestClassifier(LinearSVC()).fit(X, y)
        else:
            model = fitted(kind, name, X, y, classes=classes)
        first = 100 * precision_at_k(y_test, model.decision_function(X_test), k=1)
        return {"P@1": first} | f1_scores(y_test, model.predict(X_test))


if __name__ == "__main__":
    print_figures(globals())
