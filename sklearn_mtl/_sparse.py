"""Building the sparse matrices that users receive."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

from ._typing import Array, Sparse


def index_dtype(*sizes: int) -> type:
    """Return int32 if it holds all the sizes, since liblinear and others refuse int64."""
    return sp.get_index_dtype(maxval=max(sizes))


def output_csr(data: Array, indices: Array, indptr: Array, n_columns: int) -> Sparse:
    """Wrap CSR arrays in the container that scikit-learn's ``sparse_interface`` asks for."""
    container = sp.csr_array if get_config()["sparse_interface"] == "sparray" else sp.csr_matrix
    shape = len(indptr) - 1, n_columns
    dtype = index_dtype(len(data), *shape)
    indices, indptr = indices.astype(dtype, copy=False), indptr.astype(dtype, copy=False)
    return container((data, indices, indptr), shape=shape)


def offsets(counts: Array) -> Array:
    """Return the ``indptr`` of rows with these lengths."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def incidence(lists: Sequence[Sequence[int]], n_columns: int) -> Sparse:
    """Return a CSR array whose row i has ones in the columns ``lists[i]``."""
    indptr = np.cumsum([0, *map(len, lists)])
    indices = np.array([column for columns in lists for column in columns], np.intp)
    return sp.csr_array((np.ones(len(indices)), indices, indptr), (len(lists), n_columns))
