"""Checks of data matrices. Kernels do not check bounds, so everything passes through here."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._runtime import (
    Array,
    Matrix,
    MatrixLike,
    Sparse,
    lean_kernel,
    on_threads,
    row_range,
    thread_runs,
)

_FLOATS = (np.float64, np.float32)
_VALUE_TYPES, _INDEX_TYPES = set(map(np.dtype, _FLOATS)), set(map(np.dtype, (np.int32, np.int64)))
_FEW_VALUES = 2**17


def check_features(estimator: BaseEstimator, X: MatrixLike, *, reset: bool) -> Matrix:
    """Validate an estimator's ``X`` as `check_matrix` does, and record or check its columns."""
    if reset:
        return _with_columns(estimator, X, check_matrix(X, "X", estimator), reset=True)
    return sp.csr_array(X) if is_ready(estimator, X) else make_ready(estimator, X)


def make_ready(estimator: BaseEstimator, X: MatrixLike) -> Matrix:
    """Do the rest of `check_features` for an ``X`` that failed `is_ready`."""
    if (rows := _few_dense_rows(estimator, X)) is not None:
        return rows
    return _with_columns(estimator, X, _convert(X, "X", estimator), reset=False)


def _with_columns(estimator: BaseEstimator, X: MatrixLike, checked: Matrix, reset: bool) -> Matrix:
    # Only the original has column names, but it need not have a shape.
    source = X if hasattr(X, "columns") else checked
    validate_data(estimator, source, reset=reset, skip_check_array=True)
    return checked


def is_ready(estimator: BaseEstimator, X: MatrixLike, any_order: bool = False) -> bool:
    """Tell, in microseconds, whether ``X`` is CSR that a fitted estimator can take as it is."""
    return (
        getattr(X, "shape", ())[1:] == (getattr(estimator, "n_features_in_", None),)
        and not hasattr(estimator, "feature_names_in_")
        and _is_sound_csr(X, estimator, any_order)
    )


def _is_sound_csr(X: MatrixLike, estimator: BaseEstimator | None, any_order: bool = False) -> bool:
    if type(X) not in (sp.csr_array, sp.csr_matrix):
        return False
    shape, indptr, indices, data = X.shape, X.indptr, X.indices, X.data
    if not (
        len(shape) == 2
        and shape[1] > 0
        and type(indptr) is type(indices) is type(data) is np.ndarray
        and data.dtype in _VALUE_TYPES
        and indices.dtype in _INDEX_TYPES
        and indptr.dtype == indices.dtype
        and indptr.shape == (shape[0] + 1,)
        and indices.shape == data.shape == (data.size,)
    ):
        return False
    if data.size <= _FEW_VALUES:
        return _is_sound(indptr, indices, data, shape[1], any_order)
    runs = thread_runs(shape[0], data.size, getattr(estimator, "n_jobs", 1))
    return (indptr[0], indptr[-1]) == (0, data.size) and all(
        on_threads(lambda rows: _is_sound(*row_range(X, rows), shape[1], any_order), runs)
    )


def _few_dense_rows(estimator: BaseEstimator, X: MatrixLike) -> Array | None:
    """Return a small, sound array or table as an array: the full checks would outlast its use."""
    names = getattr(estimator, "feature_names_in_", None)
    is_table = hasattr(X, "columns") and hasattr(X, "to_numpy")
    if not (type(X) is np.ndarray if names is None else is_table):
        return None
    shape: Any = getattr(X, "shape", ())
    if shape[1:] != (getattr(estimator, "n_features_in_", None),):
        return None
    if not 0 < shape[0] * shape[1] <= _FEW_VALUES:
        return None
    if names is not None:
        if np.asarray(X.columns, object).tolist() != names.tolist():
            return None
        X = X.to_numpy()
    return X if X.dtype in _VALUE_TYPES and np.isfinite(X).all() else None


@lean_kernel
def _is_sound(indptr: Array, indices: Array, data: Array, n_columns: int, any_order: bool) -> bool:
    """Tell whether there are rows, with finite values at rising indices, and nothing after them."""
    n_values, one = np.uint64(len(indices)), np.uint64(1)
    if len(indptr) < 2 or indptr[0] != 0 or indptr[-1] != len(indices):
        return False
    # Loops over all rows at once vectorise. Indices may fall only where a row starts.
    sound, n_falls = True, 0
    for p in range(n_values):
        sound &= (indices[p] >= 0) & (indices[p] < n_columns) & (abs(data[p]) < np.inf)
    for p in range(one, n_values):
        n_falls += indices[p - one] >= indices[p]
    for i in range(len(indptr) - 1):
        start, stop = indptr[i], indptr[i + 1]
        if not start <= stop <= len(indices):
            return False
        if 0 < start < stop:
            n_falls -= indices[start - 1] >= indices[start]
    return sound and (any_order or n_falls == 0)


def check_matrix(X: MatrixLike, name: str, estimator: BaseEstimator | None = None) -> Matrix:
    """Return ``X`` as a finite float ndarray, or a CSR array with sorted, unique indices.

    The result may share memory with ``X``: never write to it.
    """
    return sp.csr_array(X) if _is_sound_csr(X, estimator) else _convert(X, name, estimator)


def _convert(X: MatrixLike, name: str, estimator: BaseEstimator | None) -> Matrix:
    if sp.issparse(X):
        X = canonical_csr(X, name)
    elif _holds_text(X):
        raise ValueError(
            f"{name} holds raw text, and must be a numeric matrix. Vectorise it first: "
            "TransferPipeline does so for the target and the external corpus together, and the "
            "stock Pipeline does with transform_input=['X_external']."
        )
    return check_array(X, accept_sparse="csr", dtype=_FLOATS, input_name=name, estimator=estimator)


def canonical_csr(X: Sparse, name: str) -> Sparse:
    """Return sparse ``X`` as a CSR array with sorted, unique indices, leaving ``X`` as it was."""
    if X.ndim != 2:
        raise ValueError(f"{name} must have two dimensions; got shape {X.shape}.")
    if X.format not in ("csr", "csc", "coo", "bsr"):
        X = X.tocsr()
    # SciPy's conversions trust the indices too, so this comes first.
    if problem := index_problem(X):
        raise ValueError(f"{name} is a malformed sparse matrix: {problem}.")
    # A new container also drops SciPy's cached flags, which may be out of date.
    X = sp.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_task_mask(mask: MatrixLike, shape: tuple[int, int]) -> Sparse:
    """Return the mask as CSR tasks x rows."""
    mask = sp.csr_array(check_matrix(mask, "task_mask"))
    if mask.shape != shape:
        raise ValueError(f"task_mask has shape {mask.shape}; expected {shape}, a column a class.")
    if not np.isin(mask.data, (0, 1)).all():
        raise ValueError("task_mask must hold only True and False, or 1 and 0.")
    return sp.csr_array(mask.T, dtype=bool)


def index_problem(X: Sparse) -> str | None:
    """Describe what is wrong with the index arrays of a CSR, CSC, BSR or COO matrix."""
    if X.format == "coo":
        bounded = list(zip(X.coords, X.shape, strict=True))
    else:
        shape = np.floor_divide(X.shape, getattr(X, "blocksize", 1))
        n_major, n_minor = shape[::-1] if X.format == "csc" else shape
        indptr = X.indptr
        if indptr.dtype.kind not in "iu" or indptr.shape != (n_major + 1,):
            return f"indptr must hold {n_major + 1} integers"
        if indptr[0] != 0 or indptr[-1] > len(X.indices) or (indptr[1:] < indptr[:-1]).any():
            return "indptr must rise from 0 to at most the number of indices"
        bounded = [(X.indices, n_minor)]
    for indices, bound in bounded:
        if indices.dtype.kind not in "iu" or indices.shape != X.data.shape[:1]:
            return "it must have one integer index for each value"
        if not _within(indices, bound):
            return f"its indices must lie between 0 and {bound - 1}"
    return None


def _within(indices: Array, bound: int) -> bool:
    return not indices.size or bool(indices.min() >= 0 and indices.max() < bound)


def _holds_text(X: Any) -> bool:
    """Tell whether ``X`` is a document or a flat sequence of documents."""
    if isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1:
        X = next(iter(X), None)
    return isinstance(X, str | bytes)
