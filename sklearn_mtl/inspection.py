"""What a fitted classifier has learned."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline

from ._base import layers
from ._runtime import Array, MatrixLike, check_integer

__all__ = ["top_terms"]


def top_terms(
    estimator: Any, label: Any, *, n_terms: int = 10, feature_names: MatrixLike = None
) -> list[tuple[str, float]]:
    """Return the features that speak most for a class.

    Parameters
    ----------
    estimator : fitted classifier
        A flat linear classifier, or a pipeline, search or meta-estimator around one. Of
        `~sklearn_mtl.AdaptiveTransferClassifier`, only the features' own weights count; its
        ``neighbors_`` has the external classes.
    label : label
        One of ``classes_``.
    n_terms : int, default=10
        The most features to return.
    feature_names : array-like of shape (n_features,), default=None
        The names of the columns that the classifier sees. By default, those that the pipeline's
        earlier steps give, else ``feature_names_in_``, else ``"x0"``, ``"x1"`` and so on.

    Returns
    -------
    terms : list of (str, float)
        Names and weights, the largest first. Only positive weights are listed.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_mtl import STLClassifier
    >>> from sklearn_mtl.inspection import top_terms
    >>> model = make_pipeline(TfidfVectorizer(), STLClassifier())
    >>> model = model.fit(["purr purr meow", "bark", "tweet"], ["cat", "dog", "bird"])
    >>> [term for term, weight in top_terms(model, "cat")]
    ['purr', 'meow']
    """
    check_integer("n_terms", n_terms)
    *wrappers, classifier = layers(estimator)
    weights = _class_weights(classifier, label)
    if feature_names is None:
        feature_names = _feature_names(wrappers, classifier)
    names = np.asarray(feature_names, dtype=object)
    if names.shape != weights.shape:
        raise ValueError(
            f"feature_names must name each of the {len(weights)} features; got shape {names.shape}."
        )
    positive = np.flatnonzero(weights > 0)
    best = positive[np.argsort(-weights[positive], kind="stable")[:n_terms]]
    return [(str(names[column]), float(weights[column])) for column in best]


def _class_weights(classifier: Any, label: Any) -> Array:
    coef = getattr(classifier, "coef_", getattr(classifier, "feature_coef_", None))
    if coef is None or hasattr(classifier, "branches_") or hasattr(classifier, "edges_"):
        raise ValueError(
            "top_terms needs a flat linear classifier, whose coef_ has a row for each class; got "
            f"{type(classifier).__name__}."
        )
    classes = classifier.classes_.tolist()
    if label not in classes:
        raise ValueError(f"{label!r} is not in classes_, which has labels such as {classes[0]!r}.")
    row, sign = classes.index(label), 1
    if len(classes) == 2 and coef.shape[0] == 1:
        row, sign = 0, 1 if row else -1
    weights = coef[[row]].toarray()[0] if sp.issparse(coef) else coef[row]
    return sign * weights


def _feature_names(wrappers: list[Any], classifier: Any) -> MatrixLike:
    steps = [step for w in wrappers if isinstance(w, Pipeline) for _, step in w.steps[:-1]]
    names = None
    for step in steps:
        if hasattr(step, "get_feature_names_out"):
            names = step.get_feature_names_out(names)
        elif step not in (None, "passthrough"):
            # It may have moved the columns. A vectoriser further on names its own.
            names = None
    if names is not None:
        return names
    for layer in [classifier] if steps else [classifier, *wrappers]:
        if hasattr(layer, "feature_names_in_"):
            return layer.feature_names_in_
    return [f"x{column}" for column in range(classifier.n_features_in_)]
