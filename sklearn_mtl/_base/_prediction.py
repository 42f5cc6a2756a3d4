"""Labels, rankings and probabilities, from scores that come a batch of rows at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from scipy.special import expit
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data import LabelScoreMixin, LabelSets, empty_rows, is_ready, make_ready
from .._runtime import Array, Matrix, MatrixLike, batches, check_flag, check_integer, row_view
from . import _scoring
from ._options import Options

#: Takes a batch of rows and their place among all. Returns rows x classes or, for two classes and
#: one label a row, perhaps the second column alone.
BatchScorer = Callable[[Matrix, slice], Array]
#: Takes a batch's scores and its place.
Reduction = Callable[[Array, slice], Any]


def is_logistic(classifier: Any) -> bool:
    if (loss := classifier._options().loss) != "log_loss":
        raise AttributeError(f"Probabilities need loss='log_loss'; got {loss!r}.")
    return True


def check_top_k(classifier: Any, k: int, probabilities: bool) -> None:
    """Check the arguments of ``predict_top_k``."""
    check_integer("k", k)
    check_flag("probabilities", probabilities)
    if probabilities and not hasattr(classifier, "predict_proba"):
        hint = " They need loss='log_loss'." if hasattr(classifier, "loss") else ""
        raise ValueError(f"This {type(classifier).__name__} has no probabilities.{hint}")


class Predictor(LabelScoreMixin):
    """The half of `BaseClassifier` that predicts."""

    classes_: Array
    n_features_in_: int
    _indicator_format: Any
    _label_sets: LabelSets

    def _options(self, **fixed: Any) -> Options:
        raise NotImplementedError

    def _score(self, X: Matrix) -> BatchScorer:
        """Return the function that scores the batches of ``X``, as `_check_input` left it."""
        raise NotImplementedError

    def decision_function(self, X: MatrixLike) -> Array:
        """Score every class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes), or (n_samples,)
            With two classes and one label a row, the score of ``classes_[1]`` alone.
        """
        scores = self._per_class(X, lambda scores: scores)
        return scores[:, 1].copy() if self._is_binary() else scores

    def predict(self, X: MatrixLike) -> Any:
        """Predict the best class or, after a multi-label fit, a set of labels.

        A set holds the classes that score above 0. If every training row had a label, it holds at
        least the best class, or none for an empty document. If the training sets were closed under
        ancestors, so is it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.

        Returns
        -------
        y : ndarray of shape (n_samples,), or indicator matrix of shape (n_samples, n_classes)
            An indicator matrix has the container and dtype that ``y`` had in `fit`. If that listed
            each row's labels, the array holds a tuple of labels for each row.
        """
        X = self._check_input(X)
        if self._indicator_format is None:
            return self.classes_[self._best_columns(X)]
        return self._predict_sets(X)

    def predict_top_k(
        self, X: MatrixLike, k: int = 5, *, probabilities: bool = False
    ) -> tuple[Array, Array]:
        """Rank the best classes, without holding the scores of all.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.
        k : int, default=5
            Classes to return for each document; all of them if there are fewer.
        probabilities : bool, default=False
            Return probabilities in place of scores. The labels are the same.

        Returns
        -------
        labels : ndarray of shape (n_samples, k)
            Best first. Of equal scores, the one earlier in ``classes_`` comes first.
        scores : ndarray of shape (n_samples, k)
            Their scores, as from `decision_function`, or else as from `predict_proba`.
        """
        check_top_k(self, k, probabilities)
        X, k = self._check_input(X), min(k, len(self.classes_))
        columns, scores = self._ranked_columns(X, k, probabilities)
        return self.classes_[columns], scores

    @available_if(is_logistic)
    def predict_proba(self, X: MatrixLike) -> Array:
        """Estimate the probability of every class. Only for ``loss="log_loss"``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The logistic function of the scores, strictly between 0 and 1. With one label a row,
            each row is scaled to sum to 1.
        """
        return self._per_class(X, self._strict_probabilities)

    @available_if(is_logistic)
    def predict_log_proba(self, X: MatrixLike) -> Array:
        """Return the logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        return np.log(probabilities, out=probabilities)

    def _best_columns(self, X: Matrix) -> Array:
        best = self._in_batches(X, lambda scores, _: scores.argmax(axis=1))
        return np.concatenate(best) if best[1:] else best[0]

    def _ranked_columns(self, X: Matrix, k: int, probabilities: bool) -> tuple[Array, ...]:
        return self._rank_among(slice(None), X, k, probabilities)

    def _rank_among(self, own: slice, X: Matrix, k: int, probabilities: bool) -> tuple[Array, ...]:
        def best(scores: Array, _: slice) -> tuple[Array, Array]:
            columns, values = _scoring.top_k(np.ascontiguousarray(scores[:, own]), k)
            if probabilities:
                values = np.take_along_axis(self._strict_probabilities(scores)[:, own], columns, 1)
            return columns, values

        return tuple(map(np.concatenate, zip(*self._in_batches(X, best), strict=True)))

    def _predict_sets(self, X: Matrix, score: BatchScorer | None = None) -> Any:
        choose, is_empty = self._label_sets.choose, self._empty_rows(X)
        chosen = self._in_batches(
            X, lambda scores, rows: choose(scores, is_empty[rows], rows.start), score
        )
        return self._indicator_format.mark(chosen, X.shape[0], self.classes_)

    def _empty_rows(self, X: Matrix) -> Array:
        return empty_rows(X, self.n_features_in_)

    def _probabilities(self, scores: Array) -> Array:
        single_label = self._indicator_format is None
        return _scoring.normalised_sigmoids(scores) if single_label else expit(scores)

    def _strict_probabilities(self, scores: Array) -> Array:
        """Return `_probabilities` strictly between 0 and 1, and highest for the best score."""
        estimates = self._probabilities(scores)
        limits = np.finfo(estimates.dtype)
        estimates.clip(limits.tiny, 1 - limits.epsneg, out=estimates)
        return _scoring.break_ties(estimates, scores)

    def _is_binary(self) -> bool:
        return len(self.classes_) == 2 and self._indicator_format is None

    def _check_input(self, X: MatrixLike) -> Matrix:
        # Either of the full checks takes a good part of one row's prediction.
        if "classes_" not in vars(self):
            check_is_fitted(self, "classes_")
        return X if is_ready(self, X) else make_ready(self, X)

    def _per_class(self, X: MatrixLike, convert: Callable[[Array], Array]) -> Array:
        """Return the converted scores of all rows and classes, holding them once only."""
        X = self._check_input(X)
        out = np.empty((X.shape[0], len(self.classes_)), X.dtype)
        self._in_batches(X, lambda scores, rows: np.copyto(out[rows], convert(scores)))
        return out

    def _in_batches(
        self, X: Matrix, reduce: Reduction, score: BatchScorer | None = None
    ) -> list[Any]:
        """Reduce the scores of each batch of rows, which have a column for every class."""
        score = score or self._score(X)
        return self._for_each_batch(
            X, lambda batch, rows: reduce(self._opposed(score(batch, rows)), rows)
        )

    def _opposed(self, scores: Array) -> Array:
        """Make the scores of two classes that exclude each other sum to 0."""
        if not self._is_binary():
            return scores
        is_single = scores.shape[1] == 1
        return np.hstack([-scores, scores]) if is_single else (scores - scores[:, ::-1]) / 2

    def _for_each_batch(
        self, X: Matrix, run: Callable[[Matrix, slice], Any], size: int | None = None
    ) -> list[Any]:
        """Call ``run(batch, its slice)`` on ``size`` rows at a time, or as many as scores allow."""
        if X.shape[0] == 1:
            return [run(X, slice(None))]
        row_size = 1 if size else X.dtype.itemsize * len(self.classes_)
        parts = list(batches(X.shape[0], row_size, size))
        if len(parts) < 2:
            return [run(X, slice(None))]
        if effective_n_jobs(n_jobs := self._options().n_jobs) == 1:
            return [run(row_view(X, rows), rows) for rows in parts]
        parallel = Parallel(n_jobs, require="sharedmem")
        return parallel(delayed(run)(row_view(X, rows), rows) for rows in parts)
