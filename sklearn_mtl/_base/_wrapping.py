"""What the meta-estimators around one classifier share."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data import LabelScoreMixin, canonical_csr, empty_rows, n_rows
from .._runtime import Array, MatrixLike, ResumableEstimator, batches, safe_indexing
from ._prediction import check_top_k
from ._scoring import top_k


class WrappingClassifier(MetaEstimatorMixin, LabelScoreMixin, ResumableEstimator):
    """Base class. ``fit`` sets ``estimator_``, which sees the features as they are."""

    estimator_: Any

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_


def estimator_has(method: str) -> Callable[[DelegatingClassifier], bool]:
    return lambda self: hasattr(vars(self).get("estimator_") or self._unfitted(), method)


class DelegatingClassifier(WrappingClassifier):
    """Base class of the wrappers that predict just as ``estimator_`` does."""

    def predict(self, X: MatrixLike) -> Any:
        """Return the predictions of ``estimator_``."""
        return self._fitted().predict(self._input(X))

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: MatrixLike) -> Array:
        """Return the scores of ``estimator_``."""
        return self._fitted().decision_function(self._input(X))

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: MatrixLike) -> Array:
        """Return the probabilities of ``estimator_``."""
        return self._fitted().predict_proba(self._input(X))

    @available_if(estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: MatrixLike) -> Array:
        """Return the log-probabilities of ``estimator_``."""
        return self._fitted().predict_log_proba(self._input(X))

    def predict_top_k(
        self, X: MatrixLike, k: int = 5, *, probabilities: bool = False
    ) -> tuple[Array, Array]:
        """Return the ``k`` best labels of ``estimator_``, and their scores or probabilities."""
        return predict_top_k(self._fitted(), self._input(X), k, probabilities=probabilities)

    @property
    def classes_(self) -> Array:
        return self.estimator_.classes_

    def _input(self, X: MatrixLike) -> MatrixLike:
        """Return ``X`` as ``estimator_`` takes it."""
        return X

    def _unfitted(self) -> Any:
        raise NotImplementedError

    def _fitted(self) -> Any:
        if not hasattr(self, "estimator_"):  # The full check takes as long as a prediction.
            check_is_fitted(self, "estimator_")
        return self.estimator_


def predict_top_k(
    estimator: Any, X: MatrixLike, k: int = 5, *, probabilities: bool = False
) -> tuple[Array, Array]:
    """Rank the best classes of any fitted classifier, pipeline or search.

    It calls the classifier's own ``predict_top_k``, or else scores a batch of rows at a time.

    Parameters
    ----------
    estimator : classifier, pipeline or search
        It may be frozen, or come from another library.
    X : list, array, sparse matrix or data frame
        Whatever the estimator takes.
    k : int, default=5
        Classes to return for each row; all of them if there are fewer.
    probabilities : bool, default=False
        Return probabilities in place of scores.

    Returns
    -------
    labels : ndarray of shape (n_samples, k)
        Best first.
    scores : ndarray of shape (n_samples, k)
        From ``decision_function``, or from ``predict_proba`` if that is asked for or all there is.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_mtl import NgramVectorizer, STLClassifier, predict_top_k
    >>> model = make_pipeline(NgramVectorizer(), STLClassifier())
    >>> model = model.fit(["purr", "bark", "oink"], ["cat", "dog", "pig"])
    >>> predict_top_k(model, ["bark bark oink"], 2, probabilities=True)[0].tolist()
    [['dog', 'pig']]
    """
    check_is_fitted(estimator)
    model, X = without_transformers(estimator, X)
    if hasattr(model, "predict_top_k"):
        return model.predict_top_k(X, k, **({"probabilities": True} if probabilities else {}))
    check_top_k(model, k, probabilities)
    has_scores = hasattr(model, "decision_function") and not probabilities
    k = min(k, len(model.classes_))
    scored = score_batches(model, X, method="decision_function" if has_scores else "predict_proba")
    ranked = [top_k(with_both_columns(scores), k) for _, scores in scored]
    columns, scores = map(np.concatenate, zip(*ranked, strict=True))
    return model.classes_[columns], scores


def list_folds(cv: Any, X: MatrixLike, y: MatrixLike) -> list[tuple[Array, Array]]:
    """Return the numbers of the training and the test rows of a splitter, or of given splits."""
    rows = np.arange(n_rows(X))
    folds = [(rows[train], rows[test]) for train, test in check_cv(cv).split(X, y)]
    if not folds:
        raise ValueError("cv gave no folds. A generator of splits can be used for one fit only.")
    if not all(len(train) and len(test) for train, test in folds):
        raise ValueError("cv gave a fold with no rows to train on, or none to score on.")
    return folds


def fit_on_rows(
    estimator: Any, X: MatrixLike, y: MatrixLike, params: dict[str, Any], rows: Array
) -> Any:
    """Fit a clone on some rows of indexable data, and of the parameters that go by rows."""
    sliced = {
        name: safe_indexing(*indexable(value), rows)
        for name, value in params.items()
        if name.endswith(("sample_weight", "task_mask")) and np.ndim(value)
    }
    return clone(estimator).fit(safe_indexing(X, rows), safe_indexing(y, rows), **params | sliced)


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
    if isinstance(classifier, FrozenEstimator):
        return without_transformers(classifier.estimator, X)
    if hasattr(classifier, "best_estimator_"):
        return without_transformers(classifier.best_estimator_, X)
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
    classifier: Any, X: MatrixLike, rows: Array | None = None, method: str = "decision_function"
) -> Iterator[tuple[Array, Array]]:
    """Yield batches of ``rows``, or of all, with their scores, which are never all held at once."""
    score, is_all = getattr(classifier, method), rows is None
    rows = np.arange(n_rows(X)) if rows is None else rows
    parts = list(batches(len(rows), 8 * len(classifier.classes_)))
    if is_all and len(parts) < 2:  # Indexing would take longer than scoring.
        yield rows, score(X)
        return
    (X,) = indexable(X)
    for part in parts:
        yield rows[part], score(safe_indexing(X, rows[part]))
