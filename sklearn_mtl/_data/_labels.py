"""Labels of any kind as one sparse matrix, and the weights of rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from .._runtime import Array, MatrixLike, Sparse, as_tuples, move_columns, rows_of_places
from ._validation import canonical_csr, check_task_mask

_NOT_AN_INDICATOR = "{} has several columns, so it must be an indicator of 0s and 1s."


@dataclass(frozen=True)
class IndicatorFormat:
    """The container and dtype of a multi-label ``y``, to give predictions the same."""

    #: ``object`` if ``y`` listed each row's labels. Predictions are then tuples of labels.
    dtype: np.dtype
    #: The SciPy class, or None for an ndarray.
    sparse_class: type | None

    @property
    def is_listed(self) -> bool:
        return self.dtype.kind == "O"

    def apply(self, indicator: Sparse, classes: Array) -> Any:
        """Return CSR rows x classes in this format."""
        if self.is_listed:
            return _tuples(indicator.indptr, indicator.indices, classes)
        indicator = indicator.astype(self.dtype)
        return indicator.toarray() if self.sparse_class is None else self.sparse_class(indicator)

    def mark(self, batches: list[Array], n_rows: int, classes: Array) -> Any:
        """Return the indicator of these rising, flat places. Each SciPy call takes a row's time."""
        places, shape = np.concatenate(batches), (n_rows, len(classes))
        if self.is_listed:
            return _tuples(*rows_of_places(places, shape), classes)
        if self.sparse_class is None:
            indicator = np.zeros(shape, self.dtype)
            indicator.put(places, 1)
            return indicator
        arrays = np.ones(len(places), self.dtype), *rows_of_places(places, shape)[::-1]
        if self.sparse_class in (sp.csr_array, sp.csr_matrix):
            return self.sparse_class(arrays, shape)
        return self.sparse_class(sp.csr_array(arrays, shape))


def _tuples(indptr: Array, columns: Array, classes: Array) -> Array:
    # An array, since scikit-learn's tools cannot join lists of rows of different lengths.
    return np.fromiter(as_tuples(classes[columns], indptr), object)


#: For the tools that take several labels a row only as a matrix.
SPARSE_INDICATOR = IndicatorFormat(np.dtype(np.int8), sp.csr_array)


@dataclass(frozen=True, eq=False)
class Labels:
    #: The sorted labels, or the column numbers of an indicator matrix.
    classes: Array
    #: CSR, classes x rows: 1 where the row has the label.
    members: Sparse
    #: None if every row has exactly one label.
    indicator_format: IndicatorFormat | None = None

    @property
    def as_given(self) -> Array:
        """The classes as predictions have to name them."""
        return self.classes

    @property
    def has_columns(self) -> bool:
        """Whether ``y`` was an indicator matrix."""
        return self.indicator_format is not None and not self.indicator_format.is_listed

    def decode(self) -> Any:
        """Return ``y`` as an array or a sparse matrix."""
        by_row = self.members.T.tocsr()
        if self.indicator_format is None:
            return self.as_given[by_row.indices]
        return self.indicator_format.apply(by_row, self.as_given)


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberedLabels(Labels):
    """The labels behind a ``y`` of numbers."""

    numbers: Array

    @property
    def as_given(self) -> Array:
        return self.numbers


@dataclass(frozen=True, eq=False)
class ConcatenatedLabels:
    """The ``y`` of several corpora whose rows follow one another, by the corpora's names."""

    parts: dict[str, Labels]

    def __len__(self) -> int:
        return sum(part.members.shape[1] for part in self.parts.values())

    def merge(self) -> Labels:
        """Return one set of classes, each named as ``"corpus:label"``."""
        names = [f"{name}:{label}" for name, part in self.parts.items() for label in part.classes]
        members = sp.block_diag([part.members for part in self.parts.values()], "csr")
        return Labels(np.array(names), members)


class LabelScoreMixin(ClassifierMixin):
    """A ``score`` that takes every ``y`` that ``fit`` does."""

    def score(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None) -> float:
        """Return the share of rows whose label, or whole set of labels, is predicted.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.
        y : labels, an indicator matrix, or a list of labels for each row
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.

        Returns
        -------
        score : float
            The accuracy.
        """
        predicted, true = encode_any_labels(self.predict(X)), encode_any_labels(y)
        check_consistent_length(predicted.members.T, true.members.T, sample_weight)
        columns = {label: column for column, label in enumerate(self.classes_.tolist())}
        if true.has_columns and len(true.classes) != len(columns):
            raise ValueError(f"y has {len(true.classes)} columns, for {len(columns)} classes.")
        kinds = {isinstance(label, str) for label in [*true.classes[:1], self.classes_[0]]}
        if len(kinds) > 1 and not true.has_columns:
            raise ValueError(f"y has labels like {true.classes[0]!r}, not {self.classes_[0]!r}.")

        def by_row(labels: Labels) -> Sparse:
            names = self.classes_ if labels.has_columns else labels.classes
            places = np.array([columns.get(name, len(columns)) for name in names.tolist()], int)
            return move_columns(labels.members.T.tocsr(), places, len(columns) + 1)

        n_wrong = (by_row(true) != by_row(predicted)).sum(axis=1)
        return float(np.average(n_wrong == 0, weights=row_weights(true, sample_weight, None)))


def encode_labels(y: MatrixLike, name: str = "y") -> Labels:
    """Encode one label a row, a dense or sparse indicator matrix, or a list of labels a row."""
    if y is None:
        raise ValueError(f"A classifier requires {name} to be passed, but the target y is None.")
    if sp.issparse(y):
        return _encode_indicator(canonical_csr(y, name), type(y), name)
    if _holds_label_lists(y):
        return _encode_training_lists(y, name)
    y = as_labels(y)
    if y.ndim == 2 and y.shape[1] > 1:
        return _encode_indicator(sp.csr_array(check_array(y, input_name=name)), None, name)

    y = column_or_1d(y, warn=True)
    if _holds_rows(y):  # They were the only column of a table.
        return encode_labels(y, name)
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} has missing labels, or labels of mixed types.") from error
    by_row = sp.csc_array((np.ones(len(y)), codes, np.arange(len(y) + 1)), (len(classes), len(y)))
    return Labels(_check_classes(classes, name), by_row.tocsr())


def encode_any_labels(y: MatrixLike, name: str = "y") -> Labels:
    """Encode labels that are only compared or counted, so that lists of them have no format."""
    if isinstance(y, ConcatenatedLabels):
        return y.merge()
    return _encode_lists(y, name) if _holds_label_lists(y) else encode_labels(y, name)


def encode_external_labels(y: MatrixLike) -> Labels:
    labels = encode_any_labels(y, "The external y")
    if not len(labels.classes):
        raise ValueError("The external corpus has no labels: every document's list is empty.")
    return labels


def as_labels(labels: MatrixLike) -> Array:
    """Return an array, with a second axis if the entries are rows, as in a column of lists."""
    if _holds_rows(labels):
        return np.asarray([list(row) for row in labels])
    # NumPy would turn a NaN or a number among strings into one more string.
    is_mixed = isinstance(labels, list | tuple) and len({isinstance(v, str) for v in labels}) > 1
    return np.asarray(labels, object if is_mixed else None)


def _is_row(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _holds_rows(y: MatrixLike) -> bool:
    is_flat = isinstance(y, list | tuple) or len(getattr(y, "shape", ())) == 1
    return is_flat and not sp.issparse(y) and _is_row(next(iter(y), None))


def _holds_label_lists(y: MatrixLike) -> bool:
    """Tell rows of labels from rows of an indicator matrix, which are equally long and 0 or 1."""
    if not _holds_rows(y):
        return False
    first = next(iter(y))
    if isinstance(first, set | frozenset) or len(first) < 2:
        return True
    if not all(_is_row(row) and len(row) == len(first) and set(row) <= {0, 1} for row in y):
        return True
    # Rows that are all the tuple (0, 1) are the two labels that load_lshtc read.
    return all(isinstance(row, tuple) and row == (0, 1) for row in y)


def _encode_lists(y: MatrixLike, name: str) -> Labels:
    for number, row in enumerate(y):
        if not _is_row(row):
            raise ValueError(
                f"{name} holds a list of labels for each row, but {row!r} for row {number}. Give "
                "that a list too, which may be empty."
            )
    binarizer = MultiLabelBinarizer(sparse_output=True)
    try:
        members = sp.csr_array(binarizer.fit_transform(y).T, dtype=np.float64)
    except TypeError as error:
        raise ValueError(f"{name} has missing labels, or labels of mixed types.") from error
    return Labels(unboxed(_check_classes(binarizer.classes_, name)), members)


def _encode_training_lists(y: MatrixLike, name: str) -> Labels:
    labels, lengths = _encode_lists(y, name), [len(row) for row in y]
    if set(lengths) == {1}:
        return encode_labels(as_labels([label for row in y for label in row]), name)
    if not len(labels.classes):
        raise ValueError(f"{name} has no labels: every row's list is empty.")
    # A number that recurs within a row shows counts or several outputs, and not a set of labels.
    if labels.members.nnz < sum(lengths) and labels.classes.dtype != object:
        if len(set(lengths)) == 1:
            raise ValueError(_NOT_AN_INDICATOR.format(name))
        if set(labels.classes.tolist()) == {0, 1}:
            raise ValueError(f"{name} has rows of 0s and 1s that differ in length.")
    return replace(labels, indicator_format=IndicatorFormat(np.dtype(object), None))


def _check_classes(classes: Array, name: str) -> Array:
    for label in classes.tolist():
        is_float = isinstance(label, float | np.floating)
        if label is None or (is_float and not np.isfinite(label)):
            raise ValueError(f"{name} contains NaN, infinity or None, which is not a label.")
        if is_float and not label.is_integer():
            raise ValueError(f"Unknown label type: {name} has continuous values, such as {label}.")
    return classes


def unboxed(classes: Array) -> Array:
    """Return numbers that are held as objects in their own dtype."""
    values = classes.tolist()
    if classes.dtype == object and all(isinstance(label, Real | np.bool_) for label in values):
        typed = np.array(values)
        return typed if typed.tolist() == values else classes
    return classes


def _encode_indicator(y: Sparse, sparse_class: type | None, name: str) -> Labels:
    if not ((y.data == 0) | (y.data == 1)).all():
        raise ValueError(_NOT_AN_INDICATOR.format(name))
    members = sp.csr_array(y.T, dtype=np.float64)
    members.eliminate_zeros()
    return Labels(np.arange(y.shape[1]), members, IndicatorFormat(y.dtype, sparse_class))


def covered_members(labels: Labels, task_mask: MatrixLike) -> Sparse:
    """Return the members, without the rows that a class's task does not cover."""
    members = labels.members
    return (
        members if task_mask is None else members * check_task_mask(task_mask, members.shape[::-1])
    )


def row_weights(labels: Labels, sample_weight: MatrixLike, class_weight: Any) -> Array:
    """Multiply ``sample_weight`` by the mean weight of each row's classes, if it has any."""
    n_rows = labels.members.shape[1]
    weights = _check_weights(1.0 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_rows},).")
    weights = np.full(n_rows, weights)

    if class_weight is not None:
        by_class = _class_weights(labels.classes, labels.members @ weights, class_weight)
        n_labels = labels.members.sum(axis=0)
        weights *= np.where(n_labels, by_class @ labels.members / np.maximum(n_labels, 1), 1)
    if not weights.any():
        raise ValueError("Every row has zero weight; at least one weight must be above zero.")
    return weights


def _class_weights(classes: Array, sizes: Array, class_weight: Any) -> Array:
    if isinstance(class_weight, dict):
        # scikit-learn's compute_class_weight would read a label such as "0111" as a number.
        names = classes.tolist()
        unweighted = [name for name in names if name not in class_weight]
        # Keys may be missing from a fold, and classes may go without a weight, but not both.
        if unweighted and len(names) - len(unweighted) < len(class_weight):
            unknown = min(class_weight.keys() - set(names), key=repr)
            raise ValueError(
                f"The classes {unweighted!r:.80} are not in class_weight, whose key {unknown!r} is "
                "no class of y."
            )
        return _check_weights([class_weight.get(name, 1.0) for name in names], "class_weight")
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None; got {class_weight!r}.")
    present = sizes > 0
    return np.divide(sizes.sum(), present.sum() * sizes, out=np.ones_like(sizes), where=present)


def _check_weights(weights: MatrixLike, name: str) -> Array:
    weights = np.asarray(weights, np.float64)
    if not np.isfinite(weights).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if (weights < 0).any():
        raise ValueError(f"{name} must not be negative; got {weights.min():g}.")
    return weights
