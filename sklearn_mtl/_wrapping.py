"""What the meta-estimators around one classifier share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, gen_batches, indexable

from ._corpus import n_rows
from ._label_sets import empty_rows
from ._labels import LabelScoreMixin
from ._typing import Array, MatrixLike
from ._validation import canonical_csr

_BATCH_MEBIBYTES = 16


class WrappingClassifier(MetaEstimatorMixin, LabelScoreMixin, BaseEstimator):
    """Base class. ``fit`` sets ``estimator_``, which sees the features as they are."""

    estimator_: Any

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_


def fit_on_rows(
    estimator: Any, X: MatrixLike, y: MatrixLike, params: dict[str, Any], rows: Array
) -> Any:
    """Fit a clone on some rows of indexable data, and of the parameters that go by rows."""
    sliced = {
        name: _safe_indexing(*indexable(value), rows)
        for name, value in params.items()
        if name.endswith(("sample_weight", "task_mask")) and np.ndim(value)
    }
    return clone(estimator).fit(_safe_indexing(X, rows), _safe_indexing(y, rows), **params | sliced)


def with_both_columns(scores: Array) -> Array:
    """Return a column for each class, where two classes share one score."""
    return np.c_[-scores, scores] if scores.ndim == 1 else scores


def in_columns(values: Array, own: Array, classes: Array, missing: float) -> Array:
    """Spread a fold's columns, which are for the classes ``own``, among all the sorted classes."""
    if len(set(own.tolist())) < len(own):
        raise ValueError(
            "The estimator has several columns for one label, so they cannot be matched."
        )
    spread = np.full((len(values), len(classes)), missing, values.dtype)
    spread[:, classes.searchsorted(own)] = values
    return spread


def last_step(classifier: Any) -> Any:
    """Return the model that gives the scores of a pipeline, or a fitted search or wrapper."""
    while True:
        if isinstance(classifier, Pipeline):
            classifier = classifier[-1]
        elif hasattr(classifier, "best_estimator_"):
            classifier = classifier.best_estimator_
        elif isinstance(classifier, WrappingClassifier) and hasattr(classifier, "estimator_"):
            classifier = classifier.estimator_
        else:
            return classifier


def without_transformers(classifier: Any, X: MatrixLike) -> tuple[Any, MatrixLike]:
    """Return the classifier at the end of any fitted pipelines, and ``X`` as it reaches that."""
    classifier = getattr(classifier, "best_estimator_", classifier)
    if not isinstance(classifier, Pipeline):
        return classifier, X
    for _, step in classifier.steps[:-1]:
        X = step.transform(X) if hasattr(step, "transform") else X
    return without_transformers(classifier[-1], X)


def empty_documents(X: MatrixLike) -> Array:
    """Mark the rows of a matrix or a table that are all zero, or the texts that are blank."""
    if sp.issparse(X):
        return empty_rows(canonical_csr(X, "X"), X.shape[1])
    if isinstance(next(iter(X)), str) and len(getattr(X, "shape", ())) < 2:
        return np.array([not text.strip() for text in X])
    return (np.asarray(X).reshape(n_rows(X), -1) == 0).all(axis=1)


def score_batches(
    classifier: Any, X: MatrixLike, rows: Array | None = None
) -> Iterator[tuple[Array, Array]]:
    """Yield batches of ``rows``, or of all, with their scores, which are never all held at once."""
    memory = min(_BATCH_MEBIBYTES, get_config()["working_memory"]) * 2**20
    size = max(1, int(memory) // (8 * len(classifier.classes_)))
    if rows is None:
        rows = np.arange(n_rows(X))
        if len(rows) <= size:  # Indexing would take longer than scoring.
            yield rows, classifier.decision_function(X)
            return
        (X,) = indexable(X)
    for batch in gen_batches(len(rows), size):
        yield rows[batch], classifier.decision_function(_safe_indexing(X, rows[batch]))
