"""The weights and the names of a classifier's features."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline

from .._base import layers
from .._blended import AdaptiveTransferClassifier, TaxonomyClassifier
from .._runtime import Array, Matrix, MatrixLike, check_integer
from .._text import TextClassifier


def top_terms(
    estimator: Any, label: Any, *, n_terms: int = 10, feature_names: MatrixLike = None
) -> list[tuple[str, float]]:
    """Return the features that speak most for a class.

    Parameters
    ----------
    estimator : fitted classifier
        Any that `explain` takes. Of `~sklearn_mtl.TaxonomyClassifier` and
        `~sklearn_mtl.AdaptiveTransferClassifier`, only the features' weights in the class's own
        linear model count. Of `~sklearn_mtl.TextClassifier`, only those of whole words do.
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
    flat_weights(classifier)
    if wrappers and isinstance(wrappers[-1], TextClassifier):
        names = wrappers[-1].features_.words_.get_feature_names_out()
    else:
        names = name_features(wrappers, classifier, feature_names)
    weights = class_weights(classifier, class_column(estimator.classes_, label))[0][: len(names)]
    positive = np.flatnonzero(weights > 0)
    best = positive[np.argsort(-weights[positive], kind="stable")[:n_terms]]
    return [(names[column], float(weights[column])) for column in best]


def class_column(classes: Array, label: Any) -> int:
    labels = classes.tolist()
    if label not in labels:
        raise ValueError(f"{label!r} is not in classes_, which has labels such as {labels[0]!r}.")
    return labels.index(label)


def flat_weights(classifier: Any) -> tuple[Matrix, Array]:
    """Return the weights of the features and then of any profiles, and the intercepts."""
    if isinstance(classifier, TaxonomyClassifier):
        classifier = classifier._scorer.evidence._own
    if isinstance(classifier, AdaptiveTransferClassifier):
        return classifier._coef, classifier.intercept_
    is_flat = not (hasattr(classifier, "branches_") or hasattr(classifier, "edges_"))
    if not (is_flat and hasattr(classifier, "coef_") and hasattr(classifier, "classes_")):
        raise ValueError(
            "This needs a TextClassifier, a TaxonomyClassifier or a flat linear classifier, whose "
            f"coef_ has a row for each class; got {type(classifier).__name__}."
        )
    return classifier.coef_, classifier.intercept_


def class_weights(classifier: Any, column: int) -> tuple[Array, float]:
    """Return one class's part of `flat_weights`."""
    (coef, intercepts), row, sign = flat_weights(classifier), column, 1
    if len(classifier.classes_) == 2 and coef.shape[0] == 1:
        row, sign = 0, 1 if column else -1
    weights = coef[[row]].toarray()[0] if sp.issparse(coef) else coef[row]
    return sign * weights, sign * float(np.broadcast_to(intercepts, coef.shape[:1])[row])


def name_features(wrappers: list[Any], classifier: Any, given: MatrixLike) -> Array:
    """Return the name of each column that the classifier sees."""
    names = np.asarray(_feature_names(wrappers, classifier) if given is None else given, object)
    if names.shape != (count := classifier.n_features_in_,):
        raise ValueError(
            f"feature_names must name each of the {count} features; got shape {names.shape}."
        )
    return np.array([str(name) for name in names], object)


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
