"""Joint training on tib_bk's two hierarchies: accuracy on a part, and cost on the whole."""

import gzip
import json
import time
from functools import cache
from itertools import product

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import Bunch

from sklearn_mtl import MultiHierarchyClassifier, MultiTaskClassifier, STLClassifier
from sklearn_mtl.datasets import load_hierarchy

from .common import data_folder

FIELDS = {"labels": "hierarchy.tsv", "labels2": "hierarchy2.tsv"}
COUPLINGS = {"l21": (10, 30, 100), "trace": (30, 100, 300), "graph": (0.1, 0.3, 1)}


def _records(name):
    with gzip.open(data_folder("tib_bk") / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def _prepare(parts, min_count):
    """Vectorise lists of records, with the words and classes that the first has often enough."""
    vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=min_count)
    Xs = [vectorizer.fit_transform([record["text"] for record in parts[0]])]
    Xs += [vectorizer.transform([record["text"] for record in part]) for part in parts[1:]]
    classes, indicators = [], []
    for field in FIELDS:
        binarizer = MultiLabelBinarizer(sparse_output=True)
        y = sp.csr_array(binarizer.fit_transform([r[field] for part in parts for r in part]))
        kept = y[: len(parts[0])].sum(axis=0) >= min_count
        classes.append(binarizer.classes_[kept])
        indicators.append(y[:, kept])
    y, bounds = sp.hstack(indicators, "csr"), np.cumsum([0, *map(len, parts)])
    return Bunch(
        parts=[(X, y[start:stop]) for X, start, stop in zip(Xs, bounds, bounds[1:], strict=False)],
        classes=classes,
        hierarchies=[load_hierarchy(data_folder("tib_bk") / name) for name in FIELDS.values()],
    )


@cache
def whole():
    """Return the training and the test file."""
    return _prepare([_records("train"), _records("test")], min_count=1)


@cache
def mathematics_and_computing():
    """Return 2,000 training records, the other such records for validation, and the test ones."""
    train, test = (
        [r for r in _records(name) if all(code[:2] in ("31", "54") for code in r["labels"])]
        for name in ("train", "test")
    )
    np.random.default_rng(0).shuffle(train)
    return _prepare([train[:2000], train[2000:], test], min_count=2)


def hierarchical(data, **parameters):
    return MultiHierarchyClassifier(
        data.hierarchies, classes=data.classes, random_state=0, **parameters
    )


def evaluate(model, X, y):
    """Return each hierarchy's mean AUC over nodes and macro-F1 over classes, in percent."""
    figures, class_scores = [], model.decision_function(X)
    inner_scores = (X @ model.inner_coef_.T).toarray() + model.inner_intercept_
    for number, hierarchy in enumerate(model.hierarchies_):
        own = model.class_hierarchies_ == number
        rows = y[:, own].sum(axis=1) > 0
        true, scores = y[rows][:, own], class_scores[rows][:, own]
        inner = [j for j, (source, _) in enumerate(model.inner_nodes_) if source == number]
        above = hierarchy.ancestors(hierarchy.index(model.classes_[own]))
        above = above[:, hierarchy.index([model.inner_nodes_[j][1] for j in inner])]

        is_below = sp.hstack([true, true @ above]).toarray() > 0
        node_scores = np.c_[scores, inner_scores[rows][:, inner]]
        mixed = is_below.any(axis=0) & ~is_below.all(axis=0)
        auc = roc_auc_score(is_below[:, mixed], node_scores[:, mixed])
        predicted = (scores > 0) | (scores == scores.max(axis=1, keepdims=True))
        present = np.flatnonzero(true.sum(axis=0))
        f1 = f1_score(true.toarray(), predicted, labels=present, average="macro")
        figures += [100 * auc, 100 * f1]
    return figures


def compare(regularizer, setting):
    """Return the coupling whose figures have the best mean in validation, and its test figures."""
    data = mathematics_and_computing()
    models = (
        hierarchical(data, regularizer=regularizer, setting=setting, coupling=coupling).fit(
            *data.parts[0]
        )
        for coupling in ([0] if setting == "stl" else COUPLINGS[regularizer])
    )
    best = max(models, key=lambda model: np.mean(evaluate(model, *data.parts[1])))
    return best.coupling, evaluate(best, *data.parts[2])


def job(name):
    """Return a model, and its X and y from the whole training file."""
    data = whole()
    X, y = data.parts[0]
    if name == "hierarchies":
        return hierarchical(data), X, y
    model = STLClassifier() if name == "flat" else MultiTaskClassifier(name)
    return model.set_params(random_state=0), X, y[:, : len(data.classes[0])]


def seconds(model, X, y):
    clone(model).fit(X[:500], y[:500])  # Loads the kernels.
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


class WholeFile:
    params = ("l21", "graph", "hierarchies")
    param_names = ("job",)
    timeout = 1200

    def track_time_over_flat(self, name):
        return seconds(*job(name)) / seconds(*job("flat"))

    def peakmem_fit(self, name):
        model, X, y = job(name)
        model.fit(X, y)


if __name__ == "__main__":
    print("regulariser, setting, coupling, then AUC and macro-F1 of BK and of Dewey")
    for case in [("graph", "stl"), *product(COUPLINGS, ("shmtl", "mhmtl"))]:
        coupling, figures = compare(*case)
        print(*case, coupling, *(f"{figure:.1f}" for figure in figures), flush=True)
