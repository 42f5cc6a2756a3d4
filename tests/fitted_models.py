"""Small fitted models of every kind, and all that they can say about some rows.

Run as a script, this writes what `test_released_models.py` opens. Take ``sklearn_mtl`` from a
checkout of the release, and keep the files of earlier releases::

    PYTHONPATH=../release python tests/fitted_models.py tests/saved/pickles-0.1.0.xz
"""

import lzma
import pickle
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.validation import has_fit_parameter

import sklearn_mtl as mtl

SAVED = Path(__file__).parent / "saved"
METHODS = (
    *("predict", "decision_function", "predict_proba", "predict_top_k", "predict_node"),
    *("predict_orphans", "transform", "signatures", "kneighbors"),
)
CLASSES = np.array(["cat", "dog", "elm", "fir", "oak", "pig"])
PATHS = ["animal/cat", "animal/dog", "animal/oak", "animal/pig", "tree/elm", "tree/fir"]


def documents(n_rows, seed):
    """Row i is of class i % 6, which has five of the 40 words to itself."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(0.08 + 1.2 * (np.arange(40) // 5 == np.arange(n_rows)[:, None] % 6))
    counts[:, -1] += 1
    return sp.csr_array(counts / np.linalg.norm(counts, axis=1, keepdims=True))


def texts(X):
    return [" ".join(f"w{column}" for column in np.flatnonzero(row)) for row in X.toarray()]


X, X_EXTERNAL, X_TEST = documents(36, 0), documents(30, 1), documents(6, 2)
Y, Y_EXTERNAL = CLASSES[np.arange(36) % 6], np.arange(30) % 6 + 100
INDICATOR = (np.eye(6, dtype=int) + np.eye(6, k=3, dtype=int))[np.arange(36) % 6]


class Recipe(NamedTuple):
    estimator: object
    X: object = X
    y: object = Y
    X_test: object = X_TEST

    def fit(self, estimator=None):
        """Fit a new model, or the given one."""
        estimator = clone(self.estimator) if estimator is None else estimator
        if has_fit_parameter(estimator, "X_external"):
            return estimator.fit(self.X, self.y, external=mtl.Corpus(X_EXTERNAL, Y_EXTERNAL))
        return estimator.fit(self.X, self.y)


def make_recipes():
    """Every public estimator under its name, and variants that hold other things once fitted."""
    tree = mtl.Hierarchy.from_paths(PATHS)
    sizes = mtl.Hierarchy.from_edges([(0, 1), (0, 2), (1, 3), (1, 4), (2, 5)])
    shared = {"random_state": 0, "hierarchy": tree, "n_permutations": 8, "n_bins": 8}
    shared["n_components"] = 8

    def make(kind, **params):
        known = kind().get_params()
        return kind(**{key: shared[key] for key in shared if key in known} | params)

    public = {name: getattr(mtl, name) for name in mtl.__all__ if name != "TransferPipeline"}
    recipes = {name: Recipe(make(kind)) for name, kind in public.items() if hasattr(kind, "fit")}
    both = mtl.concatenate_corpora(
        one=mtl.Corpus(texts(X_EXTERNAL[:18]), Y_EXTERNAL[:18]),
        other=mtl.Corpus(texts(X_EXTERNAL[18:]), Y_EXTERNAL[18:].astype(str)),
    )
    for name, classifier, external in [
        ("", mtl.MTLNeighborhoodClassifier, mtl.Corpus(texts(X_EXTERNAL), Y_EXTERNAL)),
        ("-corpora", mtl.AdaptiveTransferClassifier, both),
    ]:
        steps = [("tfidf", TfidfVectorizer()), ("clf", make(classifier))]
        pipeline = mtl.TransferPipeline(steps, external=external)
        recipes[f"TransferPipeline{name}"] = Recipe(pipeline, texts(X), Y, texts(X_TEST))
    return recipes | {
        "binary": Recipe(make(mtl.STLClassifier, prune=0), y=np.arange(36) % 2),
        "sparse weights": Recipe(make(mtl.STLClassifier, loss="hinge", prune=0.5)),
        "multi-label": Recipe(make(mtl.STLClassifier), y=sp.csr_matrix(INDICATOR)),
        "warm": Recipe(make(mtl.MTLNeighborhoodClassifier, pooling="ina", warm_start=True)),
        "thresholds": Recipe(make(mtl.SCutClassifier), y=INDICATOR),
        "learned tree": Recipe(make(mtl.TopDownClassifier, hierarchy=None, max_leaves=2)),
        "orphans": Recipe(
            make(mtl.TopDownClassifier, orphan_rate=0.1, feature_selection="gini", max_features=20)
        ),
        "multi-label taxonomy": Recipe(make(mtl.TaxonomyClassifier, classes=CLASSES), y=INDICATOR),
        "graph": Recipe(make(mtl.MultiTaskClassifier, regularizer="graph")),
        "two hierarchies": Recipe(
            make(mtl.MultiHierarchyClassifier, hierarchies=[tree, sizes], warm_start=True),
            y=np.array([Y, np.arange(36) % 3 + 3], dtype=object).T,
        ),
        "dense neighbours": Recipe(make(mtl.TanimotoNeighbors), X.toarray() + 0.1),
    }


RECIPES = make_recipes()


def outputs(model, X):
    """Return a list of dense arrays for each method that the model has."""
    results = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    return {
        name: [
            part.toarray() if sp.issparse(part) else part
            for part in (result if isinstance(result, tuple) else [result])
        ]
        for name, result in results.items()
    }


def assert_outputs(model, X, expected, tolerance=0):
    actual = outputs(model, X)
    assert expected
    for name, parts in expected.items():
        for ours, theirs in zip(actual[name], parts, strict=True):
            if theirs.dtype.kind == "f":
                assert_allclose(ours, theirs, tolerance, tolerance, err_msg=name, strict=True)
            else:
                assert_array_equal(ours, theirs, err_msg=name, strict=True)


if __name__ == "__main__":
    cases = {}
    for name, recipe in RECIPES.items():
        model = recipe.fit()
        expected = outputs(model, recipe.X_test)
        # A pickle each, so that one model that fails to open does not hide the others.
        cases[name] = pickle.dumps(model), recipe.X_test, expected
    Path(sys.argv[1]).write_bytes(lzma.compress(pickle.dumps(cases)))
