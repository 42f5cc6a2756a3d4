"""Building CSR where it may have a single row, which SciPy takes longer to check than we to use."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy.sparse as sp

from ._sparse import index_dtype
from ._typing import Array, Matrix, Sparse


def csr_rows(data: Array, indices: Array, indptr: Array, n_columns: int) -> Sparse:
    """Wrap arrays that are known to be sound."""
    index = index_dtype(len(data), len(indptr), n_columns)
    indices, indptr = indices.astype(index, copy=False), indptr.astype(index, copy=False)
    if len(indptr) != 2:
        return sp.csr_array((data, indices, indptr), (len(indptr) - 1, n_columns))
    row = object.__new__(sp.csr_array)
    vars(row).update(vars(_empty_row(n_columns)), data=data, indices=indices, indptr=indptr)
    return row


def side_by_side(parts: Sequence[Matrix]) -> Sparse:
    """Join the columns of CSR matrices or arrays, as a CSR array."""
    parts = [part if sp.issparse(part) else sp.csr_array(part) for part in parts]
    if parts[0].shape[0] != 1:
        return sp.hstack([sp.csr_array(part) for part in parts], "csr")
    indices, n_columns = [], 0
    for part in parts:
        indices.append(part.indices[: part.indptr[1]] + np.int64(n_columns))
        n_columns += part.shape[1]
    data = np.concatenate([part.data[: part.indptr[1]] for part in parts])
    return csr_rows(data, np.concatenate(indices), np.array([0, len(data)]), n_columns)


@lru_cache(maxsize=64)
def _empty_row(n_columns: int) -> Sparse:
    return sp.csr_array((1, n_columns))
