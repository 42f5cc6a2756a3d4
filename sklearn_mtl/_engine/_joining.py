"""Joining the weights of blocks, with at most two copies of them in memory."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp

from .._runtime import Array, Rows, Sparse, index_dtype, offsets
from ._footprint import require_sorted_copy


def join_rows(parts: Iterable[Sparse], positions: Array) -> Sparse:
    """Stack CSR weights, and move row i of the stack to ``positions[i]``.

    Each part is copied as it arrives, so that the next can reuse its memory. Parts that were all
    kept until the end would stay in the heap even when freed. A bytearray grows without a copy.
    """
    data, indices, lengths = bytearray(), bytearray(), []
    for part in parts:
        n_columns, dtype, index = part.shape[1], part.dtype, index_dtype(part.shape[1])
        data += np.ascontiguousarray(part.data[: part.nnz]).data
        indices += np.ascontiguousarray(part.indices[: part.nnz], index).data
        lengths.append(np.diff(part.indptr))
        del part
    indptr = offsets(np.concatenate(lengths))
    indptr = indptr.astype(index_dtype(n_columns, indptr[-1]))
    require_sorted_copy(len(data) + len(indices))
    arrays: Rows = np.frombuffer(data, dtype), np.frombuffer(indices, index), indptr
    return sp.csr_array(arrays, (len(positions), n_columns))[np.argsort(positions)]
