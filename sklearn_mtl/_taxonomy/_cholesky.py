"""Solving one sparse, positive definite system for very many sparse right-hand sides.

SuperLU factorises ``A = L diag(d) L'``. Its own solver takes one column at a time and returns it
dense, so the substitutions are done here, on several columns side by side.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from .._jit import kernel
from .._sparse import index_dtype, offsets
from .._typing import Array, Rows, Sparse

_WIDTH = 16


class Cholesky:
    """The factors of a symmetric positive definite sparse matrix A."""

    def __init__(self, matrix: Sparse) -> None:
        # This ordering adds no entries to the factors of a tree.
        factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        self._lower = _arrays(sp.tril(factors.L, -1, "csc"))
        self._pivots, self._places = factors.U.diagonal(), factors.perm_c

    def solve(self, B: Sparse, floors: Array) -> tuple[Sparse, float]:
        """Return ``inv(A) B`` where it exceeds each column's floor, and ``tr(B' inv(A) B)``."""
        B = B.tocsc()
        columns = np.flatnonzero(np.diff(B.indptr))
        counts = np.zeros(B.shape[1], np.int64)
        rows, values, trace = _substitute(
            self._lower, self._pivots, self._places, _arrays(B), columns, floors, counts
        )
        indptr: Array = offsets(counts).astype(index_dtype(len(rows)))
        return sp.csc_array((values, rows, indptr), B.shape).tocsr(), trace


def _arrays(matrix: Sparse) -> Rows:
    return (
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32),
        matrix.data.astype(float),
    )


@kernel
def _substitute(
    lower: Rows, pivots: Array, places: Array, B: Rows, columns: Array, floors: Array, counts: Array
) -> tuple[Array, Array, float]:
    """Solve for ``columns`` of B. Both matrices are CSC. Row i of A is row ``places[i]`` of L."""
    starts, below, factors = lower
    n = len(pivots)
    x = np.zeros((n, _WIDTH))
    rows, values = np.empty(2 * _WIDTH * n, np.int32), np.empty(2 * _WIDTH * n, np.float32)
    squares, size = np.zeros(_WIDTH), 0
    for first in range(0, len(columns), _WIDTH):
        batch = columns[first : first + _WIDTH]
        x.fill(0)
        for c, column in enumerate(batch):
            for p in range(B[0][column], B[0][column + 1]):
                x[places[B[1][p]], c] = B[2][p]

        for j in range(n):
            source, inverse = x[j], 1 / pivots[j]
            for p in range(starts[j], starts[j + 1]):
                target, factor = x[below[p]], factors[p]
                for c in range(_WIDTH):
                    target[c] -= factor * source[c]
            for c in range(_WIDTH):
                squares[c] += source[c] * source[c] * inverse
                source[c] *= inverse
        for j in range(n - 1, -1, -1):
            target = x[j]
            for p in range(starts[j], starts[j + 1]):
                source, factor = x[below[p]], factors[p]
                for c in range(_WIDTH):
                    target[c] -= factor * source[c]

        if size + _WIDTH * n > len(rows):
            rows, values = np.concatenate((rows, rows)), np.concatenate((values, values))
        for c, column in enumerate(batch):
            floor, before = floors[column], size
            for i in range(n):
                if abs(x[places[i], c]) > floor:
                    rows[size], values[size] = i, x[places[i], c]
                    size += 1
            counts[column] = size - before
    return rows[:size], values[:size], squares.sum()
