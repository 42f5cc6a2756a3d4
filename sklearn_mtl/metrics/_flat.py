"""Metrics that are made of each class's counts of hits and misses."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import make_scorer

from .._data import Labels, check_same_kind, encode_any_labels, encode_pair, row_weights
from .._runtime import Array, MatrixLike, Sparse
from ._common import ratio


def thesis_report(
    y_true: MatrixLike, y_pred: MatrixLike, *, labels: MatrixLike = None
) -> dict[str, float]:
    """Return the five figures of Naik's thesis. A ratio with a zero denominator counts as 0.

    Parameters
    ----------
    y_true, y_pred : labels, indicator matrices, or lists of tuples of labels
        The true and the predicted classes of each row.
    labels : array-like, default=None
        The classes, or columns, to average over. By default, as in scikit-learn, those in
        ``y_true`` or ``y_pred``, or all columns.

    Returns
    -------
    report : dict
        ``micro_f1``, and the means over classes ``macro_precision``, ``macro_recall``,
        ``macro_f1`` and ``macro_mcc``.

    Examples
    --------
    >>> from sklearn_mtl.metrics import thesis_report
    >>> report = thesis_report(["a", "a", "b", "c"], ["a", "a", "b", "b"])
    >>> report["micro_f1"], report["macro_precision"]
    (0.75, 0.5)
    """
    true, predicted = encode_pair(y_true, y_pred)
    return _count(true, predicted, _choose_classes(true, predicted, labels)).report()


def macro_mcc_score(y_true: MatrixLike, y_pred: MatrixLike, *, labels: MatrixLike = None) -> float:
    """Return the mean over classes of the Matthews correlation of that class against the rest.

    The arguments are those of `thesis_report`. scikit-learn's ``matthews_corrcoef`` is a different
    figure, which large classes dominate.

    Examples
    --------
    >>> from sklearn_mtl.metrics import macro_mcc_score
    >>> round(macro_mcc_score(["a", "a", "b", "c"], ["a", "a", "b", "b"]), 3)
    0.526
    """
    return thesis_report(y_true, y_pred, labels=labels)["macro_mcc"]


def lshtc_macro_f1_score(
    y_true: MatrixLike, y_pred: MatrixLike, *, labels: MatrixLike = None
) -> float:
    """Return the harmonic mean of macro precision and macro recall, as the LSHTC challenges do.

    It is never below the mean of the classes' F1. The arguments are those of `thesis_report`,
    except that columns which are empty in both matrices are left out by default.

    Examples
    --------
    >>> from sklearn_mtl.metrics import lshtc_macro_f1_score
    >>> round(lshtc_macro_f1_score(["a", "a", "b", "c"], ["a", "a", "b", "b"]), 3)
    0.571
    """
    true, predicted = encode_pair(y_true, y_pred)
    counts = _count(true, predicted, _choose_classes(true, predicted, labels))
    if labels is None:
        counts = counts.select(counts.true + counts.predicted > 0)
    if not len(counts.true):
        return 0.0
    report = counts.report()
    precision, recall = report["macro_precision"], report["macro_recall"]
    return float(ratio(2 * precision * recall, precision + recall))


def class_size_report(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    y_train: MatrixLike,
    *,
    bounds: Sequence[int] = (0, 10, 100),
    labels: MatrixLike = None,
) -> dict[str, dict[str, float]]:
    """Return `thesis_report` for groups of classes with like numbers of training rows.

    Parameters
    ----------
    y_true, y_pred, labels
        As in `thesis_report`. All rows count in every group, so a row of a large class that is
        taken for a rare one lowers the precision of the rare classes.
    y_train : the same kind as ``y_true``
        The training labels, which give each class its size.
    bounds : increasing integers, default=(0, 10, 100)
        The largest size in each group but the last.

    Returns
    -------
    report : dict of dict
        For each group with any class, such as ``"1-10"``, its ``n_classes``, its ``support`` (true
        labels) and the five figures. ``pandas.DataFrame(report).T`` makes a table of it.

    Examples
    --------
    >>> from sklearn_mtl.metrics import class_size_report
    >>> report = class_size_report(["a", "b"], ["a", "a"], y_train=["a"] * 20 + ["b"])
    >>> {sizes: figures["macro_recall"] for sizes, figures in report.items()}
    {'1-10': 0.0, '11-100': 1.0}
    """
    starts = np.append(0, np.add(bounds, 1)) if len(bounds) else np.zeros(1, int)
    if starts.dtype.kind != "i" or (np.diff(starts) <= 0).any():
        raise ValueError(f"bounds must be increasing integers >= 0; got {bounds!r}.")
    true, predicted = encode_pair(y_true, y_pred)
    train = encode_any_labels(y_train, "y_train")
    check_same_kind(true, train, "y_train")
    classes = _choose_classes(true, predicted, labels)
    counts = _count(true, predicted, classes)
    groups = np.searchsorted(starts, _members(train, classes).sum(axis=1), side="right") - 1

    names = [f"{low}-{end - 1}" if end - low > 1 else f"{low}" for low, end in pairwise(starts)]
    names.append(f"{starts[-1]}+")
    report = {}
    for group in np.unique(groups):
        part = counts.select(groups == group)
        sizes = {"n_classes": len(part.true), "support": int(part.true.sum())}
        report[names[group]] = {**sizes, **part.report()}
    return report


def thesis_scorers(*, labels: MatrixLike = None) -> dict[str, Any]:
    """Return scorers for the figures of `thesis_report`, and for ``lshtc_macro_f1``.

    Pass the dictionary, or one of its values, as ``scoring``. Unlike scikit-learn's named scorers,
    they do not warn about classes that are never predicted.

    Parameters
    ----------
    labels : array-like, default=None
        The classes to average over, as in `thesis_report`.

    Examples
    --------
    >>> from sklearn_mtl.metrics import thesis_scorers
    >>> list(thesis_scorers())
    ['micro_f1', 'macro_precision', 'macro_recall', 'macro_f1', 'macro_mcc', 'lshtc_macro_f1']
    """
    figures = "micro_f1", "macro_precision", "macro_recall", "macro_f1"
    return {
        **{name: make_scorer(_thesis_figure, figure=name, labels=labels) for name in figures},
        "macro_mcc": make_scorer(macro_mcc_score, labels=labels),
        "lshtc_macro_f1": make_scorer(lshtc_macro_f1_score, labels=labels),
    }


def _thesis_figure(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    *,
    figure: str,
    labels: MatrixLike,
    sample_weight: MatrixLike = None,
) -> float:
    true, predicted = encode_pair(y_true, y_pred)
    if labels is None or true.has_columns:
        classes = _choose_classes(true, predicted, labels)
    else:  # A fold may have none of them.
        classes = np.unique(labels).tolist()
    weights = row_weights(true, sample_weight, None)
    return _count(true, predicted, classes, weights).report()[figure]


class _Counts(NamedTuple):
    """For each class, the rows that have it, that are predicted to, and both."""

    true: Array
    predicted: Array
    hits: Array
    n_rows: float

    def select(self, mask: Array) -> _Counts:
        return _Counts(self.true[mask], self.predicted[mask], self.hits[mask], self.n_rows)

    def report(self) -> dict[str, float]:
        true, predicted, hits, n = self
        spread = np.sqrt(np.maximum(true * (n - true) * predicted * (n - predicted), 0))
        figures = {
            "micro_f1": ratio(2 * hits.sum(), true.sum() + predicted.sum()),
            "macro_precision": ratio(hits, predicted),
            "macro_recall": ratio(hits, true),
            "macro_f1": ratio(2 * hits, true + predicted),
            "macro_mcc": ratio(n * hits - true * predicted, spread),
        }
        return {name: float(np.mean(values)) for name, values in figures.items()}


def _choose_classes(true: Labels, predicted: Labels, labels: MatrixLike) -> list[Any]:
    present = list(dict.fromkeys(true.classes.tolist() + predicted.classes.tolist()))
    classes = present if labels is None else np.unique(labels).tolist()
    if true.indicator_format and not set(classes) <= set(present):
        raise ValueError(f"labels must be column numbers from 0 to {len(present) - 1}.")
    if set(classes).isdisjoint(present):
        raise ValueError("There is no class to score: none of the labels is in y_true or y_pred.")
    return classes


def _count(
    true: Labels, predicted: Labels, classes: list[Any], weights: Array | None = None
) -> _Counts:
    T, P = _members(true, classes), _members(predicted, classes)
    weights = np.ones(T.shape[1]) if weights is None else weights
    return _Counts(T @ weights, P @ weights, T.multiply(P) @ weights, weights.sum())


def _members(labels: Labels, classes: list[Any]) -> Sparse:
    """Return the rows of ``labels.members`` for these classes, with an empty one if it has none."""
    places = {label: place for place, label in enumerate(labels.classes.tolist())}
    if list(places) == classes:
        return labels.members
    padded = labels.members.copy()
    padded.resize(len(places) + 1, padded.shape[1])
    return padded[[places.get(label, len(places)) for label in classes]]
