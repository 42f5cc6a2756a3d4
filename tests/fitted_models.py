"""Small fitted models of every kind, and all that they can say about some rows.

Run as a script, this writes what `test_released_models.py` opens. Take ``sklearn_mtl`` from a
checkout of the release, and keep the files of earlier releases::

    PYTHONPATH=../release python tests/fitted_models.py tests/saved/release-0.2.0.xz
"""

import io
import lzma
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import sklearn_mtl as mtl
from sklearn_mtl.metrics import hierarchical_scorers, thesis_scorers
from sklearn_mtl.model_selection import RareClassKFold

SAVED = Path(__file__).parent / "saved"
METHODS = (
    *("predict", "decision_function", "predict_proba", "predict_top_k", "predict_node"),
    *("predict_orphans", "transform", "signatures", "kneighbors", "predict_log_proba"),
    *("kneighbors_graph", "radius_neighbors_graph"),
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
    #: For an estimator whose ``fit`` takes a corpus.
    external: object = mtl.Corpus(X_EXTERNAL, Y_EXTERNAL)

    def fit_params(self):
        takes_corpus = has_fit_parameter(self.estimator, "X_external")
        return {"external": self.external} if takes_corpus else {}

    def fit(self, estimator=None):
        """Fit a new model, or the given one."""
        estimator = clone(self.estimator) if estimator is None else estimator
        return estimator.fit(self.X, self.y, **self.fit_params())


TREE = mtl.Hierarchy.from_paths(PATHS)


def make(kind, **params):
    shared = {"random_state": 0, "hierarchy": TREE, "n_permutations": 8, "n_bins": 8}
    shared |= {"n_components": 8, "precision": 0.6, "back_off": True}
    known = kind().get_params()
    return kind(**{key: shared[key] for key in shared if key in known} | params)


def make_recipes():
    """Every public estimator under its name, and variants that hold other things once fitted."""
    sizes = mtl.Hierarchy.from_edges([(0, 1), (0, 2), (1, 3), (1, 4), (2, 5)])
    public = {name: getattr(mtl, name) for name in mtl.__all__ if name != "TransferPipeline"}
    encoder = public.pop("SentenceEncoder")(os.path.relpath(SAVED / "encoder"))
    recipes = {name: Recipe(make(kind)) for name, kind in public.items() if hasattr(kind, "fit")}
    recipes["SentenceEncoder"] = Recipe(encoder, texts(X), Y, texts(X_TEST))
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
    if hasattr(mtl, "TextClassifier"):
        names = {"cat": ["w0 w1", "w2"], "pig": "w26", "animal": "w3 w7"}
        sources = {"label_names": names, "external": both, "encoder": encoder}
        model = make(mtl.TextClassifier, **sources)
        recipes["TextClassifier"] = Recipe(model, texts(X), Y, texts(X_TEST))
    return recipes | {
        "NgramVectorizer": Recipe(mtl.NgramVectorizer(), texts(X), Y, texts(X_TEST)),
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
            make(mtl.MultiHierarchyClassifier, hierarchies=[TREE, sizes], warm_start=True),
            y=np.array([Y, np.arange(36) % 3 + 3], dtype=object).T,
        ),
        "dense neighbours": Recipe(make(mtl.TanimotoNeighbors), X.toarray() + 0.1),
    }


RECIPES = make_recipes()


def outputs(model, X):
    """Return a list of dense arrays for each method that the model has."""
    names = [name for name in METHODS if hasattr(model, name)]
    if "predict_node" in names and model.predict(X).ndim == 2:  # A descent gives one label.
        names = [name for name in names if name not in ("predict_node", "predict_orphans")]
    results = {name: getattr(model, name)(X) for name in names}
    return {
        name: [
            part.toarray() if sp.issparse(part) else part
            for part in (result if isinstance(result, tuple) else [result])
        ]
        for name, result in results.items()
    }


def parts_of(model):
    """Return the objects in a model that are of the package's classes and stored by attributes."""
    parts = {}

    class Spy(pickle.Pickler):
        def persistent_id(self, value):
            is_ours = type(value).__module__.startswith("sklearn_mtl")
            if is_ours and not isinstance(value, mtl.Hierarchy | tuple):
                parts[id(value)] = value

    Spy(io.BytesIO()).dump(model)
    return list(parts.values())


def assert_outputs(model, X, expected, tolerance=0):
    actual = outputs(model, X)
    assert expected
    for name, parts in expected.items():
        for ours, theirs in zip(actual[name], parts, strict=True):
            if theirs.dtype.kind == "f":
                assert_allclose(ours, theirs, tolerance, tolerance, err_msg=name, strict=True)
            else:
                assert_array_equal(ours, theirs, err_msg=name, strict=True)


def release_recipes():
    """`RECIPES` and further variants, with test rows that are hard to call, and an empty one."""
    rng = np.random.default_rng(3)
    hard = sp.vstack(
        [X_TEST, (X_TEST + documents(9, 4)[3:]) / 2, X_TEST / 9, 0 * X_TEST[:1]], "csr"
    )
    hard.eliminate_zeros()
    # Enough noisy rows to tune on, in classes of unequal size.
    rows = np.flatnonzero(rng.random(240) < (np.arange(240) % 6 + 1) / 6)
    many, codes = (documents(240, 5)[rows] + documents(240, 6)[rng.permutation(rows)]) / 2, rows % 6
    tags = np.eye(6, dtype=int)[codes] | (rng.random((len(rows), 6)) < 0.1)
    closed = np.column_stack([tags, tags[:, [0, 1, 4, 5]].max(axis=1), tags[:, 2:4].max(axis=1)])
    nodes = [*CLASSES.tolist(), "animal", "tree"]
    # More classes than a profile holds.
    wide = mtl.Corpus(documents(216, 7), np.arange(216) % 108)
    both = mtl.concatenate_corpora(
        wide=wide, tags=mtl.Corpus(documents(36, 8), sp.csr_array(INDICATOR))
    )
    dag = mtl.Hierarchy.from_edges([*TREE.to_edges(), ("tree", "oak"), ("tree", "unused")])

    targets = {"tuned": CLASSES[codes], "binary": CLASSES[codes % 2], "tags": tags}
    recipes = dict(RECIPES)
    for name, recipe in RECIPES.items():
        known = recipe.estimator.get_params(deep=False)
        if name != type(recipe.estimator).__name__ or not hasattr(recipe.estimator, "predict"):
            continue
        for variant, y in targets.items():
            estimator = clone(recipe.estimator)
            multi_label = get_tags(estimator).classifier_tags.multi_label
            if recipe.X is not X or (y is tags and not multi_label):
                continue
            if y is tags and "hierarchy" in known:
                estimator.set_params(classes=CLASSES)
            if "warm_start" in known:
                estimator.set_params(warm_start=True)
            recipes[f"{name}, {variant}"] = Recipe(estimator, many, y, external=wide)

    def add(name, kind, y=targets["tuned"], external=wide, rows=many, **params):
        recipes[name] = Recipe(make(kind, **params), rows, y, external=external)

    for kind in mtl.TaxonomyClassifier, mtl.AdaptiveTransferClassifier:
        add(f"{kind.__name__}, corpora", kind, Y, both, X)  # Too few rows to reject a corpus.
        add(f"{kind.__name__}, dense", kind, rows=many.toarray().astype(np.float32))
    for kind in mtl.TaxonomyClassifier, mtl.TopDownClassifier, mtl.HierCostClassifier:
        add(f"{kind.__name__}, closed", kind, closed, None, classes=nodes)
        add(f"{kind.__name__}, DAG", kind, external=None, hierarchy=dag)
        add(f"{kind.__name__}, inner", kind, np.array(nodes)[rows % 8], None)
    add("taxonomy, learned", mtl.TaxonomyClassifier, external=None, hierarchy=None)
    add("per node", mtl.TopDownClassifier, strategy="per_node", loss="log_loss", beam_width=1)
    add("per level", mtl.TopDownClassifier, strategy="per_level")
    add("trace", mtl.MultiTaskClassifier, regularizer="trace", coupling=1.0, warm_start=True)
    add("warm graph", mtl.MultiTaskClassifier, regularizer="graph", warm_start=True)
    add("warm INA", mtl.TLNeighborhoodClassifier, pooling="ina", warm_start=True)
    add("flattened", mtl.TaxonomyFlattener, method="level")
    add("densified", mtl.OnePermutationHasher, densify=True, b=2)
    add("sets", mtl.TanimotoNeighbors, binary=True, mode="connectivity")
    add("splitter", mtl.STLClassifierCV, cv=RareClassKFold(2, shuffle=True, random_state=0))
    scoring = thesis_scorers() | hierarchical_scorers(TREE)
    search = GridSearchCV(make(mtl.STLClassifier), {"alpha": [0.1, 1]}, scoring=scoring, cv=2)
    recipes["search"] = Recipe(search.set_params(refit="lca_f1"))
    return {
        name: recipe._replace(X_test=hard) if recipe.X_test is X_TEST else recipe
        for name, recipe in recipes.items()
    }


def stored_forms(value):
    """Return the bytes that each way of storing makes of a value."""
    joblib.dump(value, dumped := io.BytesIO())
    with tempfile.TemporaryDirectory() as folder:
        mtl.save(value, path := Path(folder, "model.mtl"))
        saved = path.read_bytes()
    return {"save": saved, "pickle": pickle.dumps(value), "joblib": dumped.getvalue()}


def release_case(recipe):
    """Each part is stored by itself, so that one that fails to open does not hide the others."""
    model = recipe.fit()
    models = {"fitted": model, "unfitted": clone(model)}
    if hasattr(model, "without_corpus"):
        models["without corpus"] = model.without_corpus()
    return stored_forms(models) | {
        "training": pickle.dumps((recipe.X, recipe.y, recipe.fit_params())),
        "X": recipe.X_test,
        "outputs": outputs(model, recipe.X_test),
    }


if __name__ == "__main__":
    cases = {name: release_case(recipe) for name, recipe in release_recipes().items()}
    Path(sys.argv[1]).write_bytes(lzma.compress(pickle.dumps(cases)))
