"""Labels of any kind as one sparse matrix, and the weights of rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight

from ._sparse import rows_of_places
from ._typing import Array, MatrixLike, Sparse
from ._validation import canonical_csr, check_task_mask


@dataclass(frozen=True)
class IndicatorFormat:
    """The container and dtype of a multi-label ``y``, to give predictions the same."""

    dtype: np.dtype
    #: The SciPy class, or None for an ndarray.
    sparse_class: type | None

    def apply(self, indicator: Sparse) -> Any:
        indicator = indicator.astype(self.dtype)
        return indicator.toarray() if self.sparse_class is None else self.sparse_class(indicator)

    def mark(self, batches: list[Array], shape: tuple[int, int]) -> Any:
        """Return the indicator of these rising, flat places. Each SciPy call takes a row's time."""
        places = np.concatenate(batches)
        if self.sparse_class is None:
            indicator = np.zeros(shape, self.dtype)
            indicator.put(places, 1)
            return indicator
        arrays = np.ones(len(places), self.dtype), *rows_of_places(places, shape)[::-1]
        if self.sparse_class in (sp.csr_array, sp.csr_matrix):
            return self.sparse_class(arrays, shape)
        return self.sparse_class(sp.csr_array(arrays, shape))


@dataclass(frozen=True, eq=False)
class Labels:
    #: The sorted labels, or the column numbers of an indicator matrix.
    classes: Array
    #: CSR, classes x rows: 1 where the row has the label.
    members: Sparse
    #: None if every row has exactly one label.
    indicator_format: IndicatorFormat | None = None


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


def encode_labels(y: MatrixLike, name: str = "y") -> Labels:
    """Encode one label a row, or a dense or sparse indicator matrix."""
    if y is None:
        raise ValueError(f"A classifier requires {name} to be passed, but the target y is None.")
    if sp.issparse(y):
        return _encode_indicator(canonical_csr(y, name), type(y), name)
    if _holds_label_lists(y):
        if any(len(row) != 1 for row in y):
            raise ValueError(
                f"{name} holds a list of labels for each row. Turn it into an indicator matrix "
                "with MultiLabelBinarizer(sparse_output=True)."
            )
        y = [list(row) for row in y]
    y = _as_array(y)
    if y.ndim == 2 and y.shape[1] > 1:
        return _encode_indicator(sp.csr_array(check_array(y, input_name=name)), None, name)

    y = column_or_1d(y, warn=True)
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"{name} has missing labels, or labels of mixed types.") from error
    for label in classes.tolist():
        if label is None or (isinstance(label, float) and not np.isfinite(label)):
            raise ValueError(f"{name} contains NaN, infinity or None, which is not a label.")
        if isinstance(label, float) and not label.is_integer():
            raise ValueError(f"Unknown label type: {name} has continuous values, such as {label}.")
    by_row = sp.csc_array((np.ones(len(y)), codes, np.arange(len(y) + 1)), (len(classes), len(y)))
    return Labels(classes, by_row.tocsr())


def name_columns(labels: Labels, classes: MatrixLike) -> Labels:
    """Label the columns of an indicator matrix."""
    if labels.indicator_format is None or classes is None:
        return labels
    classes = _as_array(classes).copy()
    if classes.shape != labels.classes.shape or len(set(classes.tolist())) < len(classes):
        raise ValueError(f"classes must name each of y's {len(labels.classes)} columns once.")
    return replace(labels, classes=classes)


def encode_any_labels(y: MatrixLike, name: str = "y") -> Labels:
    """Encode as `encode_labels` does, but take a list of labels for each row too."""
    if isinstance(y, ConcatenatedLabels):
        return y.merge()
    if sp.issparse(y) or not _holds_label_lists(y):
        return encode_labels(y, name)
    binarizer = MultiLabelBinarizer(sparse_output=True)
    members = sp.csr_array(binarizer.fit_transform(y).T, dtype=np.float64)
    return Labels(binarizer.classes_, members)


def encode_external_labels(y: MatrixLike) -> Labels:
    labels = encode_any_labels(y, "The external y")
    if not len(labels.classes):
        raise ValueError("The external corpus has no labels: every document's list is empty.")
    return labels


def _as_array(labels: MatrixLike) -> Array:
    # NumPy would turn a NaN or a number among strings into one more string.
    is_mixed = isinstance(labels, list | tuple) and len({isinstance(v, str) for v in labels}) > 1
    return np.asarray(labels, object if is_mixed else None)


def _holds_label_lists(y: MatrixLike) -> bool:
    """Tell rows of labels from rows of an indicator matrix, which are equally long and 0 or 1."""
    if not (isinstance(y, list | tuple) or len(getattr(y, "shape", ())) == 1):
        return False
    first = next(iter(y), None)
    if isinstance(first, str | bytes) or not isinstance(first, Collection):
        return False
    if isinstance(first, set | frozenset) or len(first) < 2:
        return True
    if any(len(row) != len(first) or not set(row) <= {0, 1} for row in y):
        return True
    # Rows that are all the tuple (0, 1) are the two labels that load_lshtc read.
    return all(isinstance(row, tuple) and row == (0, 1) for row in y)


def _encode_indicator(y: Sparse, sparse_class: type | None, name: str) -> Labels:
    if not ((y.data == 0) | (y.data == 1)).all():
        raise ValueError(f"{name} has several columns, so it must be an indicator of 0s and 1s.")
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
        weights = compute_class_weight(class_weight, classes=classes, y=classes)
        return _check_weights(weights, "class_weight")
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
