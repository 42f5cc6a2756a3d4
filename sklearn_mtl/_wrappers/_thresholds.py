"""A threshold for each class of a multi-label classifier, chosen by cross-validation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from .._base import (
    WrappingClassifier,
    check_top_k,
    empty_documents,
    fit_on_rows,
    in_columns,
    last_step,
    list_folds,
    predict_top_k,
    score_batches,
    top_k,
    with_both_columns,
    without_transformers,
)
from .._data import (
    SPARSE_INDICATOR,
    Labels,
    LabelScoreMixin,
    LabelSets,
    check_label_options,
    check_task_mask,
    covered_members,
    encode_labels,
    n_rows,
    row_weights,
)
from .._flat import STLClassifier
from .._runtime import Array, MatrixLike, Seed, Sparse, check_integer, check_real
from .._saving import repeatable


class SCutClassifier(WrappingClassifier):
    """Multi-label classifier with the threshold that maximises each class's F1.

    A rare class seldom scores above 0, so the plain threshold misses most of its documents. This
    scores every training row with a model that has not seen it, and cuts each class's ranking where
    its F1 is highest. It then refits on all rows.

    Parameters
    ----------
    estimator : classifier, default=None
        Any classifier or pipeline that takes an indicator ``y`` and has ``decision_function``. None
        means `STLClassifier`.
    cv : int, splitter or iterable of (train, test) rows, default=3
        A number means shuffled folds. A row counts as often as it is tested.
    min_f1 : float, default=0.2
        A class that cannot reach this F1 is cut at its highest score. Otherwise it would buy a hit
        or two with thousands of false alarms.
    average : {"macro", "micro"}, default="macro"
        With "micro", all classes share the one threshold that has the best micro-F1.
    min_labels, max_labels : int, default=None
        The least and the greatest number of labels that `predict` gives a row. By default, the
        estimator's. See :ref:`label-sets`.
    random_state : int or RandomState, default=None
        Seeds the shuffled folds.

    Attributes
    ----------
    estimator_ : classifier
        The classifier fitted on all rows.
    thresholds_ : ndarray of shape (n_classes,)
        0 for classes with fewer than two rows. With one label a row the best class wins whatever
        its score, so there is nothing to tune, and all are 0.
    classes_ : ndarray of shape (n_classes,)
        Those of ``estimator_``.

    References
    ----------
    After Y. Yang, "A study of thresholding strategies for text categorization", SIGIR 2001.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_mtl import SCutClassifier, STLClassifier
    >>> Y = (np.eye(5, dtype=int) + np.eye(5, k=1, dtype=int))[:4].repeat(6, axis=0)
    >>> timid = STLClassifier(alpha=100)
    >>> timid.fit(Y, Y).score(Y, Y) < 1
    True
    >>> SCutClassifier(timid, cv=30).fit(Y, Y).score(Y, Y)
    1.0
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = 3,
        min_f1: float = 0.2,
        average: str = "macro",
        min_labels: int | None = None,
        max_labels: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.min_f1 = min_f1
        self.average = average
        self.min_labels = min_labels
        self.max_labels = max_labels
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: MatrixLike, **params: Any) -> Self:
        """Choose the thresholds, and fit the estimator.

        Parameters
        ----------
        X : array-like or sparse matrix
            Whatever the estimator takes.
        y : {array-like, sparse matrix} of shape (n_samples, n_classes)
            An indicator matrix, or a list of labels for each row.
        **params
            Passed to the estimator's ``fit``. ``sample_weight`` and ``task_mask`` are split among
            the folds; anything else, such as ``external``, goes to each fit whole. Only the rows
            that a task covers count towards its threshold.

        Returns
        -------
        self : SCutClassifier
            The fitted estimator.
        """
        if self.cv is None or np.isscalar(self.cv):
            check_integer("cv", self.cv, low=2)
        check_real("min_f1", self.min_f1)
        check_label_options(self.average, self.min_labels, self.max_labels)
        estimator = self._unfitted()
        if not hasattr(estimator, "decision_function"):
            raise ValueError(f"estimator must have decision_function; got {estimator!r}.")
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "fit", **params).estimator.fit
        labels, given = encode_labels(y), y
        indicator_format, is_listed = labels.indicator_format, not labels.has_columns
        if indicator_format is None:
            y = labels.decode()
        elif is_listed and not isinstance(last_step(estimator), LabelScoreMixin):
            y = replace(labels, indicator_format=SPARSE_INDICATOR).decode()
        fitted = clone(estimator).fit(X, y, **params)

        if is_listed and y is given and fitted.classes_.tolist() != labels.classes.tolist():
            raise ValueError("The estimator does not read y as sets of labels. Pass an indicator.")

        thresholds, label_sets = np.zeros(len(fitted.classes_)), LabelSets()
        if indicator_format is not None:
            folds = self._folds(X, y)
            n_tests = np.bincount(np.concatenate([test for _, test in folds]), minlength=n_rows(X))
            truth = (labels.members * n_tests).T.tocsr()
            batches = self._held_out_scores(X, y, folds, labels.classes, params)
            for name, mask in params.items():
                if name.endswith("task_mask") and mask is not None:
                    batches, truth = _covered_only(batches, truth, mask)
            thresholds[:] = _best_cuts(batches, truth, self.min_f1, self.average == "micro")
            label_sets = _label_sets(fitted, X, labels, params)
            label_sets = label_sets.bounded(self.min_labels, self.max_labels)
        self.estimator_, self.thresholds_, self._label_sets = fitted, thresholds, label_sets
        self.classes_ = labels.classes if is_listed else fitted.classes_
        self._indicator_format = indicator_format
        return self

    def decision_function(self, X: MatrixLike) -> Array:
        """Return the estimator's scores less the thresholds."""
        check_is_fitted(self)
        scores = self.estimator_.decision_function(X)
        return scores if self._indicator_format is None else scores - self.thresholds_

    def predict(self, X: MatrixLike) -> Any:
        """Predict in the form that ``y`` had, from `decision_function` as `STLClassifier` does."""
        check_is_fitted(self)
        if self._indicator_format is None:
            return self.estimator_.predict(X)
        model, X = without_transformers(self.estimator_, X)
        choose, is_empty = self._label_sets.choose, None
        chosen = []
        for rows, scores in score_batches(model, X):
            # Only now, since the model's checks of X give better errors.
            is_empty = empty_documents(X) if is_empty is None else is_empty
            chosen.append(choose(scores - self.thresholds_, is_empty[rows], rows[0]))
        return self._indicator_format.mark(chosen, n_rows(X), self.classes_)

    def predict_top_k(
        self, X: MatrixLike, k: int = 5, *, probabilities: bool = False
    ) -> tuple[Array, Array]:
        """Return the ``k`` best labels by `decision_function`, and their scores.

        With ``probabilities``, the same labels come with the estimator's probabilities. Those know
        nothing of the thresholds, so they need not fall along a row.
        """
        check_is_fitted(self)
        if self._indicator_format is None:
            return predict_top_k(self.estimator_, X, k, probabilities=probabilities)
        model, X = without_transformers(self.estimator_, X)
        check_top_k(model, k, probabilities)
        k = min(k, len(self.classes_))
        ranked = [top_k(scores - self.thresholds_, k) for _, scores in score_batches(model, X)]
        columns, values = map(np.concatenate, zip(*ranked, strict=True))
        if probabilities:
            for rows, estimates in score_batches(model, X, method="predict_proba"):
                values[rows] = np.take_along_axis(estimates, columns[rows], axis=1)
        return self.classes_[columns], values

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the parameters of `fit` to the estimator."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return MetadataRouter(owner=self).add(estimator=self._unfitted(), method_mapping=mapping)

    def _folds(self, X: MatrixLike, y: MatrixLike) -> list[tuple[Array, Array]]:
        cv = self.cv
        if np.isscalar(cv):
            cv = KFold(
                min(self.cv, n_rows(X)), shuffle=True, random_state=repeatable(self.random_state)
            )
        return list_folds(cv, X, y)

    def _held_out_scores(
        self,
        X: MatrixLike,
        y: MatrixLike,
        folds: list[tuple[Array, Array]],
        classes: Array,
        params: dict[str, Any],
    ) -> Iterator[tuple[Array, Array]]:
        # scikit-learn's cross_val_predict refuses a sparse y, and would hold every score.
        X, y = indexable(X, y)
        for train, test in folds:
            model = fit_on_rows(self._unfitted(), X, y, params, train)
            for rows, scores in score_batches(model, X, test):
                scores = with_both_columns(scores)
                if scores.shape[1] < len(classes):  # Lists of labels have no empty columns.
                    scores = in_columns(scores, model.classes_, classes, -np.inf)
                yield rows, scores

    def _unfitted(self) -> Any:
        return (
            STLClassifier(random_state=self.random_state)
            if self.estimator is None
            else self.estimator
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._unfitted()).input_tags
        tags.classifier_tags.multi_label = True
        return tags


def _label_sets(fitted: Any, X: MatrixLike, labels: Labels, params: dict[str, Any]) -> LabelSets:
    """Return the rules of the fitted model, which may know a hierarchy, or else learn them."""
    if hasattr(model := last_step(fitted), "_label_sets"):
        return replace(model._label_sets, threshold=0.0)
    given = {name.rpartition("__")[2]: value for name, value in params.items()}
    members = covered_members(labels, given.get("task_mask"))
    weights = row_weights(labels, given.get("sample_weight"), None)
    is_empty = empty_documents(without_transformers(fitted, X)[1])
    return LabelSets.learn(members, weights, is_empty, None)


def _covered_only(
    batches: Iterator[tuple[Array, Array]], truth: Sparse, mask: MatrixLike
) -> tuple[Iterator[tuple[Array, Array]], Sparse]:
    """Put the rows that a task does not cover below all of its thresholds, and out of its truth."""
    covered = check_task_mask(mask, truth.shape).T.tocsr()
    kept = ((rows, np.where(covered[rows].toarray(), scores, -np.inf)) for rows, scores in batches)
    return kept, truth * covered


def _best_cuts(
    batches: Iterator[tuple[Array, Array]], truth: Sparse, min_f1: float, is_pooled: bool = False
) -> Array:
    """Return each class's threshold, from batches of rows with their scores and CSR rows x classes.

    To reach ``min_f1``, a class with n rows can accept at most ``2 n / min_f1``. So only that many
    of its best scores, and the next, are ever kept. Pooled classes count as one.
    """
    sizes = np.array([truth.sum()]) if is_pooled else truth.sum(axis=0)
    limits = np.floor(2 * sizes / min_f1).astype(int) + 1
    classes, scores, hits = _best_scores(batches, truth, np.where(sizes >= 2, limits, 0))

    thresholds = np.zeros(len(sizes))
    bounds = classes.searchsorted(np.arange(len(sizes) + 1))
    for t in np.flatnonzero(np.diff(bounds)):
        ranked, found = scores[bounds[t] : bounds[t + 1]], hits[bounds[t] : bounds[t + 1]]
        below = np.r_[ranked[1:], ranked[-1] - 2]
        f1 = 2 * np.cumsum(found) / (sizes[t] + np.arange(1, len(ranked) + 1))
        f1[ranked == below] = 0  # No threshold separates equal scores.
        cut = f1.argmax()
        thresholds[t] = (ranked[cut] + below[cut]) / 2 if f1[cut] >= min_f1 else ranked[0]
    return thresholds


def _best_scores(
    batches: Iterator[tuple[Array, Array]], truth: Sparse, limits: Array
) -> tuple[Array, ...]:
    """Return the class, score and truth of each class's ``limits`` best rows, in that order.

    With one limit, all classes count as the first.
    """
    floors = np.where(limits > 0, -np.inf, np.inf)

    def merge(parts: list[tuple[Array, ...]]) -> tuple[Array, ...]:
        classes, scores, hits = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((-scores, classes))
        ranks = np.arange(len(order)) - classes[order].searchsorted(classes[order])
        last = order[ranks == limits[classes[order]] - 1]
        floors[classes[last]] = scores[last]
        kept = order[ranks < limits[classes[order]]]
        return classes[kept], scores[kept], hits[kept]

    parts: list[tuple[Array, ...]] = []
    room = limits.sum()
    for rows, batch in batches:
        row, column = np.nonzero(batch > floors)
        hits = truth[rows].astype(bool).toarray()[row, column]
        owners = column if len(limits) > 1 else np.zeros_like(column)
        parts.append((owners, batch[row, column].astype(np.float64), hits))
        # Sorting after every batch would take time in proportion to batches x kept scores.
        if (room := room - len(row)) < 0:
            parts, room = [merge(parts)], limits.sum()
    return merge(parts)
