"""Solving one sparse, positive definite system for very many sparse right-hand sides.

SuperLU factorises ``A = L diag(d) L'``. Its own solver takes one column at a time and returns it
dense, so the substitutions are done here, on several columns side by side.
"""

from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from .._jit import kernel
from .._sparse import kernel_arrays
from .._typing import Array, Rows, Sparse

#: The compiler unrolls shorter loops, and then does not vectorise them.
_WIDTH = 64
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
        rows, columns, values, trace = _solve(self._factors, *_columns(B), floors)
        return sp.csr_array((values, (rows, columns)), B.shape), trace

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
        for p in range(starts[j], starts[j + 1]):
            target, entry = np.uint64(below[p]), entries[p]
            for c in range(_WIDTH):
                x[target, c] -= entry * x[j, c]
        inverse = 1 / pivots[j]
        for c in range(_WIDTH):
            squares[c] += x[j, c] * x[j, c] * inverse
            x[j, c] *= inverse
    return squares.sum()


@kernel
def _trace(factors: _Factors, B: Rows, columns: Array) -> float:
    x, trace = np.zeros((len(factors[1]), _WIDTH)), 0.0
    for first in range(0, len(columns), _WIDTH):
        trace += _forward(factors, B, columns[first : first + _WIDTH], x)
    return trace


@kernel
def _solve(
    factors: _Factors, B: Rows, columns: Array, floors: Array
) -> tuple[Array, Array, Array, float]:
    """Return the rows, columns and values that the solution keeps, and the trace."""
    (starts, below, entries), _, places = factors
    n = len(places)
    x, limits, trace, size = np.zeros((n, _WIDTH)), np.zeros(_WIDTH), 0.0, 0
    rows = np.empty(2 * _WIDTH * n, np.int32)
    kept, values = np.empty_like(rows), np.empty(len(rows), np.float32)
    for first in range(0, len(columns), _WIDTH):
        batch = columns[first : first + _WIDTH]
        trace += _forward(factors, B, batch, x)
        for j in range(n - 1, -1, -1):
            for p in range(starts[j], starts[j + 1]):
                source, entry = np.uint64(below[p]), entries[p]
                for c in range(_WIDTH):
                    x[np.uint64(j), c] -= entry * x[source, c]

        limits[: len(batch)] = floors[batch]  # Any lanes after these hold zeros.
        if size + _WIDTH * n > len(rows):
            rows, values = np.concatenate((rows, rows)), np.concatenate((values, values))
            kept = np.concatenate((kept, kept))
        for i in range(n):
            at, n_above = np.uint64(places[i]), 0
            for c in range(_WIDTH):  # Vector instructions rule out most rows.
                n_above += abs(x[at, c]) > limits[c]
            for c in range(len(batch) if n_above else 0):
                rows[size], kept[size], values[size] = i, batch[c], x[at, c]
                size += abs(x[at, c]) > limits[c]
    return rows[:size], kept[:size], values[:size], trace
