"""Metrics of each row's k best classes, for dense or sparse scores."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from .._base import predict_top_k, top_k
from .._data import Labels, as_labels, encode_any_labels, index_problem, row_weights
from .._runtime import (
    Array,
    MatrixLike,
    Sparse,
    WeightedScorer,
    batches,
    check_flag,
    check_integer,
    check_real,
)
from ._common import ratio

#: Jain et al.'s constants for data on which they have not been estimated.
_A, _B = 0.55, 1.5
_SCORES_PER_BATCH = 2**20


def precision_at_k(
    y_true: MatrixLike,
    y_score: MatrixLike,
    *,
    k: int,
    classes: MatrixLike = None,
    sample_weight: MatrixLike = None,
) -> float:
    """Return the mean share of a row's ``k`` first places that hold a true label.

    Parameters
    ----------
    y_true : labels, an indicator matrix, or a list of tuples of labels
        The true classes of each row. A row without any scores 0.
    y_score : {array-like, sparse matrix} of shape (n_samples, n_classes)
        Higher is better, and of equal scores the earlier column. A sparse row ranks only its
        stored entries; places that it leaves empty are misses.
    k : int
        The number of places.
    classes : array-like of shape (n_classes,), default=None
        The label of each column. A true label that is not among them is a miss. By default,
        integers are column numbers, and other labels are sorted and must all occur.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row.

    Examples
    --------
    >>> from sklearn_mtl.metrics import precision_at_k
    >>> precision_at_k([[1, 0, 1]], [[0.9, 0.5, 0.1]], k=2)
    0.5
    """
    return _judge(y_true, y_score, k, classes, sample_weight).precision()


def recall_at_k(
    y_true: MatrixLike,
    y_score: MatrixLike,
    *,
    k: int,
    classes: MatrixLike = None,
    sample_weight: MatrixLike = None,
) -> float:
    """Return the mean share of a row's true labels that are in its ``k`` first places.

    The arguments are those of `precision_at_k`.

    Examples
    --------
    >>> from sklearn_mtl.metrics import recall_at_k
    >>> recall_at_k([[1, 0, 1]], [[0.9, 0.5, 0.1]], k=3)
    1.0
    """
    return _judge(y_true, y_score, k, classes, sample_weight).recall()


def ndcg_at_k(
    y_true: MatrixLike,
    y_score: MatrixLike,
    *,
    k: int,
    classes: MatrixLike = None,
    sample_weight: MatrixLike = None,
) -> float:
    """Return the mean normalised discounted cumulative gain of the ``k`` first places.

    A hit gains ``1 / log2(1 + place)``, and a row's sum is divided by the most that it could get.
    The arguments are those of `precision_at_k`.

    Examples
    --------
    >>> from sklearn_mtl.metrics import ndcg_at_k
    >>> ndcg_at_k([[0, 0, 1]], [[0.9, 0.5, 0.1]], k=3)
    0.5
    """
    return _judge(y_true, y_score, k, classes, sample_weight).ndcg()


def propensity_precision_at_k(
    y_true: MatrixLike,
    y_score: MatrixLike,
    *,
    k: int,
    y_train: MatrixLike = None,
    a: float = _A,
    b: float = _B,
    normalize: bool = True,
    classes: MatrixLike = None,
    sample_weight: MatrixLike = None,
) -> float:
    """Return `precision_at_k` with each hit weighted by its label's inverse propensity.

    A label with ``n`` of ``N`` training rows weighs ``1 + (log(N) - 1) ((b + 1) / (n + b))**a``.

    Parameters
    ----------
    y_true, y_score, k, classes, sample_weight
        As in `precision_at_k`.
    y_train : the same kind as ``y_true``, default=None
        The labels to count. Published figures count the training labels. None counts ``y_true``.
    a, b : float, default=0.55 and 1.5
        The constants of the propensity model.
    normalize : bool, default=True
        Divide by the figure of the best possible ranking, as published figures do.

    References
    ----------
    After H. Jain, Y. Prabhu and M. Varma, "Extreme multi-label loss functions for recommendation,
    tagging, ranking & other missing label applications", KDD 2016.

    Examples
    --------
    >>> from sklearn_mtl.metrics import propensity_precision_at_k
    >>> y_train = [(0,)] * 99 + [(1,)]
    >>> round(propensity_precision_at_k([{0, 1}], [[0.9, 0.1]], k=1, y_train=y_train), 2)
    0.32
    """
    check_real("a", a, allow_zero=True)
    check_real("b", b)
    check_flag("normalize", normalize)
    hits = _judge(y_true, y_score, k, classes, sample_weight)
    return hits.propensity_precision(y_train, a, b, normalize)


def ranking_scorers(k: int = 5, *, y_train: MatrixLike = None) -> dict[str, Any]:
    """Return a scorer for each of the four ranking metrics.

    They rank with `~sklearn_mtl.predict_top_k`, so they take any classifier or pipeline, and never
    hold the scores of all rows and classes.

    Parameters
    ----------
    k : int, default=5
        The number of places.
    y_train : labels, an indicator matrix, or a list of tuples of labels, default=None
        As in `propensity_precision_at_k`.

    Examples
    --------
    >>> from sklearn_mtl.metrics import ranking_scorers
    >>> list(ranking_scorers(3))
    ['precision_at_k', 'recall_at_k', 'ndcg_at_k', 'propensity_precision_at_k']
    """
    check_integer("k", k)
    scorers = {f"{name}_at_k": RankingScorer(name, k) for name in ("precision", "recall", "ndcg")}
    weighted = RankingScorer("propensity_precision", k, {"y_train": y_train})
    return scorers | {"propensity_precision_at_k": weighted}


@dataclass(frozen=True, eq=False)
class RankingScorer(WeightedScorer):
    #: A method of `_Hits`, which is called with the options.
    figure: str
    k: int
    options: dict[str, Any] = field(default_factory=dict, repr=False)

    def __call__(
        self, estimator: Any, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None
    ) -> float:
        labels, classes = predict_top_k(estimator, X, self.k)[0], estimator.classes_
        column_of = {label: column for column, label in enumerate(classes.tolist())}
        columns = np.array([column_of[label] for label in labels.ravel().tolist()])
        ranked = *np.divmod(np.arange(labels.size), labels.shape[1]), columns
        shape = len(labels), len(classes)
        hits = _hits(encode_any_labels(y), ranked, shape, self.k, classes, sample_weight)
        return getattr(hits, self.figure)(**self.options)


class _Hits(NamedTuple):
    """The true labels that were ranked: the row, place and column of each."""

    rows: Array
    places: Array
    columns: Array
    k: int
    #: CSR, rows x labels. The labels without a column of scores come last.
    truth: Sparse
    names: list[Any]
    has_columns: bool
    weights: Array

    def precision(self) -> float:
        return self._mean(1 / self.k)

    def recall(self) -> float:
        return self._mean(1 / np.diff(self.truth.indptr)[self.rows])

    def ndcg(self) -> float:
        sizes = np.diff(self.truth.indptr)[self.rows]
        best = np.cumsum(1 / np.log2(2 + np.arange(sizes.max(initial=0))))
        sizes = sizes.clip(max=min(self.k, len(best)))
        return self._mean(1 / np.log2(2 + self.places) / best[sizes - 1])

    def propensity_precision(
        self, y_train: MatrixLike, a: float = _A, b: float = _B, normalize: bool = True
    ) -> float:
        counts, n_rows = self.weights @ self.truth, self.weights.sum()
        if y_train is not None:
            train = encode_any_labels(y_train, "y_train")
            if train.has_columns != self.has_columns:
                raise ValueError("y_true and y_train must both be indicator matrices, or neither.")
            counts = _in_columns(train, self.names, "y_train")[0].sum(axis=0)
            n_rows = train.members.shape[1]
        gains = 1 + max(np.log(n_rows) - 1, 0) * ((b + 1) / (counts + b)) ** a
        found = self._mean(gains[self.columns] / self.k)
        if not normalize:
            return found
        rows, _, columns = _best_stored(self.truth, gains[self.truth.indices], self.k)
        best = self.weights[rows] @ gains[columns] / self.k / self.weights.sum()
        return float(ratio(found, best))

    def _mean(self, gains: Any) -> float:
        return float(np.sum(self.weights[self.rows] * gains) / self.weights.sum())


def _judge(
    y_true: MatrixLike, y_score: MatrixLike, k: int, classes: MatrixLike, sample_weight: MatrixLike
) -> _Hits:
    check_integer("k", k)
    true = encode_any_labels(y_true, "y_true")
    has_indices = sp.issparse(y_score) and y_score.format in ("csr", "csc", "bsr", "coo")
    if has_indices and (problem := index_problem(y_score)):
        raise ValueError(f"y_score is not a valid sparse matrix: {problem}")
    options = {"dtype": [np.float64, np.float32], "ensure_all_finite": False, "ensure_2d": False}
    scores = check_array(y_score, accept_sparse="csr", input_name="y_score", **options)
    if scores.ndim == 1:  # Two classes share a score.
        scores = np.c_[-scores, scores]
    if np.isnan(np.min(scores.data if sp.issparse(scores) else scores, initial=0)):
        raise ValueError("y_score contains NaN.")
    if sp.issparse(scores):
        scores = scores.copy()
        scores.sum_duplicates()
        ranked = _best_stored(scores, scores.data, k)
    else:
        ranked = _best_dense(scores, min(k, scores.shape[1]))
    return _hits(true, ranked, scores.shape, k, classes, sample_weight)


def _best_stored(matrix: Sparse, values: Array, k: int) -> tuple[Array, ...]:
    """Return the row, place and column of each CSR row's k entries with the highest values."""
    rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
    places = np.arange(len(rows)) - matrix.indptr[rows]
    kept = places < k
    return rows[kept], places[kept], matrix.indices[np.lexsort((-values, rows))[kept]]


def _best_dense(scores: Array, k: int) -> tuple[Array, ...]:
    parts = batches(len(scores), scores.shape[1], _SCORES_PER_BATCH)
    columns = np.concatenate([top_k(np.ascontiguousarray(scores[rows]), k)[0] for rows in parts])
    return *np.divmod(np.arange(columns.size), k), columns.ravel()


def _hits(
    true: Labels,
    ranked: tuple[Array, ...],
    shape: tuple[int, ...],
    k: int,
    classes: MatrixLike,
    sample_weight: MatrixLike,
) -> _Hits:
    if true.members.shape[1] != shape[0]:
        raise ValueError(
            f"y_true has {true.members.shape[1]} rows, but the scores have {shape[0]}."
        )
    truth, names = _in_columns(true, _column_names(true, classes, shape[1]), "y_true")
    rows, places, columns = ranked
    is_hit = truth[rows, columns] > 0 if len(rows) else np.zeros(0, bool)
    found = rows[is_hit], places[is_hit], columns[is_hit]
    return _Hits(*found, k, truth, names, true.has_columns, row_weights(true, sample_weight, None))


def _column_names(true: Labels, classes: MatrixLike, n_columns: int) -> list[Any]:
    if classes is not None:
        names = as_labels(classes)
        if names.shape != (n_columns,) or len(set(names.tolist())) < n_columns:
            raise ValueError(f"classes must name each of the {n_columns} columns of scores once.")
        return names.tolist()
    if true.has_columns or set(true.classes.tolist()) <= set(range(n_columns)):
        return list(range(n_columns))
    if len(true.classes) != n_columns:
        raise ValueError(
            f"y_true has {len(true.classes)} labels, which are not the numbers of the {n_columns} "
            "columns of scores. Name the columns with classes=."
        )
    return true.classes.tolist()


def _in_columns(labels: Labels, names: list[Any], name: str) -> tuple[Sparse, list[Any]]:
    """Return CSR rows x labels and its labels: ``names``, and then any others."""
    if labels.has_columns:
        if len(labels.classes) != len(names):
            raise ValueError(f"{name} has {len(labels.classes)} columns, for {len(names)} classes.")
        return labels.members.T.tocsr(), names
    own = labels.classes.tolist()
    if own and isinstance(own[0], str) not in {isinstance(label, str) for label in names}:
        raise ValueError(f"{name} has labels like {own[0]!r}, but the classes like {names[0]!r}.")
    column_of = {label: column for column, label in enumerate(dict.fromkeys(names + own))}
    entries = labels.members.tocoo()
    columns = np.array([column_of[label] for label in own], np.intp)[entries.row]
    shape = entries.shape[1], len(column_of)
    return sp.csr_array((entries.data, (entries.col, columns)), shape), list(column_of)
