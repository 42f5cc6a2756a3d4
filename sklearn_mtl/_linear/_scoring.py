"""Scores of a batch of rows against stored weights, and the best classes among them."""

import numpy as np
import scipy.sparse as sp

from .._jit import kernel
from .._typing import Array, Matrix, Rows

_NO_INDEX = np.empty(0, np.int32)
#: For fewer dense rows than this, BLAS cannot repay converting the weights to their type.
_BLAS_ROWS = 8


def scores(X: Matrix, coef: Matrix, intercept: Array) -> Array:
    """Return ``X @ coef.T + intercept`` in X's type. ``coef`` is CSC or in Fortran order."""
    if sp.issparse(coef):
        by_feature = (coef.indptr, coef.indices, coef.data)
    elif sp.issparse(X) or len(X) < _BLAS_ROWS:
        by_feature = (_NO_INDEX, _NO_INDEX, coef.ravel("F"))
    else:
        return (X @ coef.T + intercept).astype(X.dtype, copy=False)
    X = X if sp.issparse(X) else sp.csr_array(X)
    out = np.empty((X.shape[0], len(intercept)), X.dtype)
    out[:] = intercept
    _accumulate((X.indptr, X.indices, X.data), by_feature, out)
    return out


def top_k(scores: Array, k: int) -> tuple[Array, Array]:
    """Return the columns and values of each row's k best scores. Earlier columns win ties."""
    if k > 64:  # The kernel's insertion sort would lose to a full sort.
        columns = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    else:
        columns = np.empty((len(scores), k), np.intp)
        _select(scores, columns)
    return columns, np.take_along_axis(scores, columns, axis=1)


@kernel
def _accumulate(rows: Rows, by_feature: Rows, out: Array) -> None:
    """Add ``rows @ by_feature`` to ``out``. Without indices, ``by_feature`` is dense."""
    indptr, indices, data = rows
    starts, classes, weights = by_feature
    n_classes = out.shape[1]
    for i in range(len(out)):
        total = out[i]
        for p in range(indptr[i], indptr[i + 1]):
            feature, x = indices[p], data[p]
            if len(starts):
                start, stop = np.int64(starts[feature]), np.int64(starts[feature + 1])
            else:
                start, stop = feature * n_classes, (feature + 1) * n_classes
            # Unsigned positions spare numba's test for negative indices, so the loop vectorises.
            first = np.uint64(start)
            if stop - start == n_classes:
                for c in range(np.uint64(n_classes)):
                    total[c] += x * weights[first + c]
            else:
                for q in range(first, np.uint64(stop)):
                    total[np.uint32(classes[q])] += x * weights[q]


@kernel
def _select(scores: Array, best: Array) -> None:
    """Fill each row of ``best`` with the columns of the highest scores, best first."""
    k = best.shape[1]
    for i in range(len(scores)):
        row, kept, worst = scores[i], best[i], scores[i, 0]
        for column in range(len(row)):
            if column < k or row[column] > worst:
                place = min(column, k - 1)
                while place and row[column] > row[kept[place - 1]]:
                    kept[place] = kept[place - 1]
                    place -= 1
                kept[place] = column
                worst = row[kept[min(column, k - 1)]]
