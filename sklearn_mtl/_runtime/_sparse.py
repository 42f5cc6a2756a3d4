"""Building and converting sparse matrices, where SciPy has no way or too slow a way."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

from ._batches import batches
from ._typing import Array, Matrix, Rows, Sparse

#: Bytes. A fresh array for all the squares would take several times as long to fill.
_SQUARED_AT_ONCE = 2**22


def index_dtype(*sizes: int) -> type:
    """Return int32 if it holds all the sizes, since liblinear and others refuse int64."""
    return np.int32 if max(sizes) < 2**31 else np.int64


def as_rows(X: Matrix) -> Rows:
    """Return the arrays of CSR, or those of an array's non-zeros, which SciPy is slow to find."""
    if not isinstance(X, np.ndarray):
        return X.indptr, X.indices, X.data
    places = np.flatnonzero(X != 0)
    return *rows_of_places(places, X.shape), X.take(places)


def row_range(X: Sparse, rows: slice) -> Rows:
    """Return the arrays of a run of CSR's rows, without copying their entries."""
    start, stop, _ = rows.indices(X.shape[0])
    indptr = X.indptr[start : stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return indptr - indptr[0], X.indices[entries], X.data[entries]


def row_view(X: Matrix, rows: slice) -> Matrix:
    """Return ``X[start:stop]`` of an array or of CSR, which SciPy would copy."""
    if not sp.issparse(X):
        return X[rows]
    indptr, indices, data = row_range(X, rows)
    view = type(X)((len(indptr) - 1, X.shape[1]))
    view.indptr, view.indices, view.data = indptr, indices, data
    return view


def rows_of_places(places: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the ``indptr`` and ``indices`` of rising, flat places in a matrix."""
    firsts, index = np.arange(shape[0] + 1) * shape[1], index_dtype(len(places), *shape)
    indptr = places.searchsorted(firsts)
    columns = places - firsts[:-1].repeat(indptr[1:] - indptr[:-1])
    return indptr.astype(index), columns.astype(index)


def output_csr(data: Array, indices: Array, indptr: Array, n_columns: int) -> Sparse:
    """Wrap CSR arrays in the container that scikit-learn's ``sparse_interface`` asks for."""
    container = sp.csr_array if get_config()["sparse_interface"] == "sparray" else sp.csr_matrix
    shape = len(indptr) - 1, n_columns
    dtype = index_dtype(len(data), *shape)
    indices, indptr = indices.astype(dtype, copy=False), indptr.astype(dtype, copy=False)
    return container((data, indices, indptr), shape=shape)


def offsets(counts: Array | Sequence[int]) -> Array:
    """Return the ``indptr`` of rows with these lengths."""
    indptr = np.zeros(len(counts) + 1, np.int64)
    indptr[1:] = counts
    return indptr.cumsum(out=indptr)


def incidence(lists: Sequence[Sequence[int]], n_columns: int) -> Sparse:
    """Return a CSR array whose row i has ones in the columns ``lists[i]``."""
    indptr = offsets([len(columns) for columns in lists])
    indices = np.array([column for columns in lists for column in columns], np.intp)
    return sp.csr_array((np.ones(len(indices)), indices, indptr), (len(lists), n_columns))


def as_tuples(values: Array, indptr: Array) -> list[tuple[int, ...]]:
    """Return the values of each row. For the indices of CSR, this undoes `incidence`."""
    flat = values.tolist()
    return [tuple(flat[start:stop]) for start, stop in pairwise(indptr.tolist())]


def relation(rows: Array | list[int], columns: Array | list[int], shape: tuple[int, int]) -> Sparse:
    """Return a boolean CSR array that marks these places."""
    places: Array = np.array([rows, columns], index_dtype(*shape))
    return sp.csr_array((np.ones(len(rows), bool), tuple(places)), shape)


def undirected(edges: Array, weights: Array, n_nodes: int) -> Sparse:
    """Return the symmetric CSR adjacency matrix of the edges, which are in two columns."""
    links = sp.csr_array((weights, edges.T), (n_nodes, n_nodes))
    return links + links.T


def squared(matrix: Matrix, dtype: type = np.float64) -> Matrix:
    """Square the entries of an array or of CSR. SciPy's own method would first sort the indices."""
    if not sp.issparse(matrix):
        return np.square(matrix, dtype=dtype)
    data = np.square(matrix.data, dtype=dtype)
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def row_lengths(X: Matrix) -> Array:
    """Return the Euclidean length of each row of an array or of CSR."""
    runs = batches(X.shape[0], 8 * X.size / max(X.shape[0], 1), _SQUARED_AT_ONCE)
    return np.sqrt(np.concatenate([[], *(squared(row_view(X, rows)).sum(axis=1) for rows in runs)]))


def move_columns(matrix: Sparse, columns: Array, n_columns: int) -> Sparse:
    """Return wider CSR, in which column j of the CSR ``matrix`` is column ``columns[j]``."""
    indices = columns.astype(index_dtype(n_columns))[matrix.indices]
    return sp.csr_array((matrix.data, indices, matrix.indptr), (matrix.shape[0], n_columns))


def like_weights(matrix: Sparse) -> Sparse:
    """Return CSR in the weights' own types, since a product would convert the weights to these."""
    matrix = matrix.tocsr()
    arrays = matrix.data.astype(np.float32), *sp.safely_cast_index_arrays(matrix)
    return sp.csr_array(arrays, matrix.shape)


def kernel_arrays(matrix: Sparse, dtype: type) -> Rows:
    """Copy the arrays of CSR or CSC into one set of types, so that a kernel compiles once."""
    return (
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32),
        matrix.data.astype(dtype),
    )
