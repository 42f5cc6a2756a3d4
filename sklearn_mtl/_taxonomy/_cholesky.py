"""Solving one sparse, positive definite system for very many sparse right-hand sides.

SuperLU factorises ``A = L diag(d) L'``. Its own solver takes one column at a time and returns it
dense, so the substitutions are done here, on several columns side by side.
"""

from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from .._jit import kernel
from .._sparse import index_dtype, kernel_arrays, offsets
from .._typing import Array, Rows, Sparse

_WIDTH = 16
#: L below its diagonal as CSC, d, and the row of L for each row of A.
_Factors: TypeAlias = tuple[Rows, Array, Array]


class Cholesky:
    """The factors of a symmetric positive definite sparse matrix A."""

    def __init__(self, matrix: Sparse) -> None:
        # This ordering adds no entries to the factors of a tree.
        factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        lower = kernel_arrays(sp.tril(factors.L, -1, "csc"), float)
        self._factors = lower, factors.U.diagonal(), factors.perm_c

    def solve(self, B: Sparse, floors: Array) -> tuple[Sparse, float]:
        """Return ``inv(A) B`` where it exceeds each column's floor, and the `trace`."""
        counts = np.zeros(B.shape[1], np.int64)
        rows, values, trace = _solve(self._factors, *_columns(B), floors, counts)
        indptr: Array = offsets(counts).astype(index_dtype(len(rows)))
        return sp.csc_array((values, rows, indptr), B.shape).tocsr(), trace

    def trace(self, B: Sparse) -> float:
        """Return ``tr(B' inv(A) B)``, which takes the forward substitution only."""
        return _trace(self._factors, *_columns(B))


def _columns(B: Sparse) -> tuple[Rows, Array]:
    """Return the CSC arrays of B, and the columns that have entries."""
    B = B.tocsc()
    return kernel_arrays(B, float), np.flatnonzero(np.diff(B.indptr))


@kernel
def _forward(factors: _Factors, B: Rows, batch: Array, x: Array) -> float:
    """Set ``x = inv(L diag(d)) B`` for a batch of columns, and return their part of the trace."""
    (starts, below, entries), pivots, places = factors
    x.fill(0)
    for c, column in enumerate(batch):
        for p in range(B[0][column], B[0][column + 1]):
            x[places[B[1][p]], c] = B[2][p]
    squares = np.zeros(_WIDTH)
    for j in range(len(pivots)):
        source, inverse = x[j], 1 / pivots[j]
        for p in range(starts[j], starts[j + 1]):
            target, entry = x[below[p]], entries[p]
            for c in range(_WIDTH):
                target[c] -= entry * source[c]
        for c in range(_WIDTH):
            squares[c] += source[c] * source[c] * inverse
            source[c] *= inverse
    return squares.sum()


@kernel
def _trace(factors: _Factors, B: Rows, columns: Array) -> float:
    x, trace = np.zeros((len(factors[1]), _WIDTH)), 0.0
    for first in range(0, len(columns), _WIDTH):
        trace += _forward(factors, B, columns[first : first + _WIDTH], x)
    return trace


@kernel
def _solve(
    factors: _Factors, B: Rows, columns: Array, floors: Array, counts: Array
) -> tuple[Array, Array, float]:
    """Return the rows and values that the solution keeps, and the trace. Fill in their counts."""
    (starts, below, entries), _, places = factors
    n = len(places)
    x, trace, size = np.zeros((n, _WIDTH)), 0.0, 0
    rows, values = np.empty(2 * _WIDTH * n, np.int32), np.empty(2 * _WIDTH * n, np.float32)
    for first in range(0, len(columns), _WIDTH):
        batch = columns[first : first + _WIDTH]
        trace += _forward(factors, B, batch, x)
        for j in range(n - 1, -1, -1):
            target = x[j]
            for p in range(starts[j], starts[j + 1]):
                source, entry = x[below[p]], entries[p]
                for c in range(_WIDTH):
                    target[c] -= entry * source[c]

        if size + _WIDTH * n > len(rows):
            rows, values = np.concatenate((rows, rows)), np.concatenate((values, values))
        for c, column in enumerate(batch):
            floor, before = floors[column], size
            for i in range(n):
                if abs(x[places[i], c]) > floor:
                    rows[size], values[size] = i, x[places[i], c]
                    size += 1
            counts[column] = size - before
    return rows[:size], values[:size], trace
