"""`explain`: finding the classifier inside its wrappers, and asking it about each row."""

from typing import Any

import numpy as np
from sklearn.utils import indexable

from .._base import WrappingClassifier, layers, with_both_columns, without_transformers
from .._blended import TaxonomyClassifier
from .._data import n_rows
from .._runtime import Array, MatrixLike, check_integer, safe_indexing
from .._text import TextClassifier, check_texts
from ._explanation import Explanation, Explanations
from ._reasons import BlendReasons, LinearReasons, TextReasons
from ._terms import class_column, name_features


def explain(
    model: Any,
    X: MatrixLike,
    *,
    label: Any = None,
    n_terms: int = 5,
    n_similar: int = 3,
    feature_names: MatrixLike = None,
) -> list[Explanation]:
    """Give the reasons for each row's best class, or for the class that you name.

    The result prints as text, and shows as tables in a notebook. See :doc:`/explaining`.

    Parameters
    ----------
    model : fitted classifier
        A `~sklearn_mtl.TextClassifier`, a `~sklearn_mtl.TaxonomyClassifier`, an
        `~sklearn_mtl.AdaptiveTransferClassifier` or a flat linear classifier. It may be inside
        pipelines, searches and this package's wrappers.
    X : list, array, sparse matrix or data frame
        Whatever the model takes.
    label : label, or list with a label for each row, default=None
        The class to explain. By default, the one with the row's highest score.
    n_terms : int, default=5
        The most terms, and the most external classes, to list.
    n_similar : int, default=3
        The most training rows to list, of the 30 that vote.
    feature_names : array-like of shape (n_features,), default=None
        As in `top_terms`.

    Returns
    -------
    explanations : list
        An object for each row, with these attributes. What a model lacks is None or empty.

        - ``label``, ``score``, ``probability``: the class, and what ``decision_function`` and
          ``predict_proba`` give it.
        - ``parts``: a dict of each source's share. The values add up to ``score``.
        - ``terms``, ``external_classes``: pairs of a name and its effect, the strongest first.
          A negative effect speaks against the class.
        - ``similar_rows``: tuples of ``position``, ``likeness``, ``labels`` and ``text``.
        - ``text``, ``name``, ``familiarity``: the row's text, the class's name that is most like
          it, and a number that is under 1 if it is unlike the training texts.

    Examples
    --------
    >>> from sklearn_mtl import TextClassifier
    >>> from sklearn_mtl.inspection import explain
    >>> model = TextClassifier(random_state=0)
    >>> model = model.fit(["bakes bread", "mends pipes", "pulls teeth"], ["2141", "5314", "2253"])
    >>> (why,) = explain(model, ["he mends taps"])
    >>> why.label, why.terms[0][0], why.similar_rows[0].text
    ('5314', 'mends', 'mends pipes')
    """
    check_integer("n_terms", n_terms, low=0)
    check_integer("n_similar", n_similar, low=0)
    nested = list(layers(model))
    classifier, X, thresholds = _unwrap(model, X)
    reasons: LinearReasons | BlendReasons
    if isinstance(classifier, TextClassifier):
        reasons, X = TextReasons(classifier, n_terms, n_similar), check_texts(X)
    else:
        kind = BlendReasons if isinstance(classifier, TaxonomyClassifier) else LinearReasons
        reasons = kind(classifier, n_terms, n_similar)
        reasons.names = name_features(nested[:-1], classifier, feature_names)
    classes, (X,) = model.classes_, indexable(X)
    columns = _columns(classes, label, n_rows(X))

    explanations, labels = Explanations(), classes.tolist()
    for position, column in enumerate(columns):
        row = safe_indexing(X, [position])
        scores = with_both_columns(classifier.decision_function(row))[0]
        column = int((scores - thresholds).argmax()) if column is None else column
        probability = None
        if hasattr(classifier, "predict_proba"):
            probability = float(classifier.predict_proba(row)[0, column])
        score, found = float((scores - thresholds)[column]), reasons.of(row, scores, column)
        if thresholds.any():
            found["parts"]["threshold"] = -float(thresholds[column])
        explanations.append(Explanation(labels[column], score, probability, **found))
    return explanations


def _unwrap(model: Any, X: MatrixLike) -> tuple[Any, MatrixLike, Array]:
    """Return the classifier, ``X`` as it reaches that, and what wrappers take off its scores."""
    thresholds = np.zeros(1)
    while True:
        model, X = without_transformers(model, X)
        if isinstance(model, TextClassifier) or not isinstance(model, WrappingClassifier):
            return model, X, thresholds
        model, thresholds = model.estimator_, thresholds + getattr(model, "thresholds_", 0)


def _columns(classes: Array, label: Any, count: int) -> list[int | None]:
    """Return the column of the class to explain in each row, or None for the best."""
    if label is None:
        return [None] * count
    if not np.ndim(label):
        return [class_column(classes, label)] * count
    if len(label) != count:
        raise ValueError(f"label must be one label, or one for each of the {count} rows of X.")
    return [class_column(classes, own) for own in label]
