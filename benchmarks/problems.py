"""Generated problems of many shapes. They need no files."""

from functools import cache

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.random_projection import GaussianRandomProjection
from sklearn.utils import Bunch

from sklearn_mtl import Corpus, Hierarchy
from sklearn_mtl.datasets import make_hierarchical_corpus

SMALL, LARGE = {"rows": 400, "classes": 20}, {"rows": 20_000, "classes": 500}
#: The arguments of `generate`. The first four are asv's; the others vary one thing each.
PROBLEMS = {
    "small_sparse": SMALL,
    "small_dense": SMALL | {"dense": True, "features": 50},
    "large_sparse": LARGE,
    "large_dense": LARGE | {"dense": True, "features": 200},
    "medium": {},
    "two_classes": {"rows": 10_000, "classes": 2},
    "five_classes": {"rows": 10_000, "classes": 5},
    "embeddings": {"dense": True, "features": 256, "classes": 40},
    "short_rows": {"length": 3},
    "long_rows": {"rows": 500, "classes": 40, "length": 2000},
    "counts": {"counts": True},
    "multi_label": {"multi_label": True},
    "table": {"dense": True, "features": 30, "classes": 10, "table": True},
}
SIZES = list(PROBLEMS)[:4]


def problem(name, **changes):
    return generate(**PROBLEMS[name] | changes)


@cache
def generate(
    rows=2000,
    classes=100,
    features=20_000,
    length=60,
    dense=False,
    counts=False,
    multi_label=False,
    table=False,
):
    """Return equally many training, test and external rows, and the hierarchy of their classes.

    Rows are TF-IDF or, if ``dense``, its projection at unit length. A ``table`` is a DataFrame
    with strings for labels. With ``multi_label``, each row is two documents.
    """
    corpus = make_hierarchical_corpus(
        3 * rows,
        n_classes=classes,
        n_test_samples=0,
        n_features=5000 if dense else features,
        document_length=length,
        topicality=0.7 if dense else 0.3,
        random_state=0,
    )
    # The first row of each class goes to the training part.
    is_first = np.isin(np.arange(3 * rows), np.unique(corpus.y_train, return_index=True)[1])
    order = np.argsort(~is_first, kind="stable")
    X, y, hierarchy = corpus.X_train[order], corpus.y_train[order], corpus.hierarchy
    external_labels = y[2 * rows :]
    if multi_label:
        y = sp.eye_array(classes, format="csr", dtype=int)[y]
        others = np.roll(np.arange(3 * rows), -1)
        X, y = X + X[others], (y + y[others]).sign()
    if not counts:
        X = TfidfTransformer(sublinear_tf=True).fit_transform(X)
    if dense:
        X = normalize(GaussianRandomProjection(features, random_state=0).fit_transform(X))
    if table:
        X, y = pd.DataFrame(X).add_prefix("x"), pd.Series(y).map("c{}".format)
        hierarchy = Hierarchy([(f"c{a}", f"c{b}") for a, b in hierarchy.to_edges()])
    return Bunch(
        X=X[:rows],
        y=y[:rows],
        X_test=X[rows : 2 * rows],
        y_test=y[rows : 2 * rows],
        external=Corpus(X[2 * rows :], external_labels),
        hierarchy=hierarchy,
    )


def paths(hierarchy, y):
    """Return each row's path below the root, as the strings that hiclass takes."""
    by_leaf = {path[-1]: path[1:] for path in hierarchy.to_paths()}
    return np.array([by_leaf[label] for label in y], str)
