"""How weights are stored: feature by feature, so that a document reads only its own words'."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils import gen_batches

from .._runtime import (
    FEWER_WEIGHTS,
    Array,
    Matrix,
    Rows,
    Sparse,
    index_dtype,
    lean_kernel,
    offsets,
    on_threads,
    require,
    row_range,
    thread_runs,
)

#: A column with a weight for this share of the classes is filled up with zeros. A full column is
#: added to the scores with vector instructions, at a fifth of the cost for each entry. In text,
#: about 1% of the words have such columns, and they are most of a document's work.
_FILL_SHARE = 1 / 3
#: Shorter columns cost too little to be worth it.
_FILL_LENGTH = 16


def by_feature(
    weights: Sparse, constant: float, is_binary: bool = False, n_jobs: int | None = 1
) -> tuple[Matrix, Array]:
    """Return CSR weights as CSC or, if that is smaller, in Fortran order, and their intercept.

    Their last column is that of a feature whose value is always ``constant``. With ``is_binary``,
    the two rows become one, for the second class.
    """
    weights = ((weights[[1]] - weights[[0]]) / np.float32(2) if is_binary else weights).tocsr()
    n_classes, n_features = weights.shape[0], weights.shape[1] - 1
    runs = thread_runs(n_classes, weights.nnz, n_jobs, least=4 * n_features)
    counts = np.zeros((len(runs), n_features + 1), index_dtype(n_classes * n_features))
    for run, own in zip(runs, counts, strict=True):
        np.add.at(own, row_range(weights, run)[1], own.dtype.type(1))  # `bincount` would copy.
    lengths = counts.sum(axis=0)
    require(stored_bytes(lengths, n_classes), "the finished model", FEWER_WEIGHTS)
    lengths = _filled(lengths, n_classes)
    intercept = float(constant) * weights[:, -1].toarray().astype(float)
    if 2 * lengths[:-1].sum() >= n_classes * n_features:
        dense = np.empty(weights.shape, weights.dtype, "F")
        for rows in gen_batches(n_classes, 64):  # All at once, SciPy would first make a CSC copy.
            dense[rows] = weights[rows].toarray()
        return dense[:, :-1], intercept

    starts = offsets(lengths[:-1])
    starts = starts.astype(index_dtype(starts[-1], *weights.shape))
    classes, values = np.empty(starts[-1], starts.dtype), np.zeros(starts[-1], weights.dtype)
    rows, columns = (weights.indptr, weights.indices, weights.data), (starts, classes, values)
    firsts = (starts[:-1] + (counts.cumsum(axis=0) - counts)[:, :-1]).astype(starts.dtype)
    on_threads(
        lambda run, ends: _transpose(rows, run.start, run.stop, columns, ends), runs, list(firsts)
    )
    coef = sp.csc_array((values, classes, starts), (n_classes, n_features))
    coef.sum_duplicates()  # There are none, which SciPy now remembers.
    return coef, intercept


def stored_bytes(lengths: Array, n_classes: int) -> float:
    """Return the size of the model whose features have these numbers of weights."""
    return min(8 * _filled(lengths, n_classes).sum(), 4 * n_classes * len(lengths))


def _filled(lengths: Array, n_classes: int) -> Array:
    return np.where(lengths >= max(_FILL_SHARE * n_classes, _FILL_LENGTH), n_classes, lengths)


@lean_kernel
def _transpose(rows: Rows, first: int, stop: int, columns: Rows, ends: Array) -> None:
    """Write a run of classes into ``columns``, from ``ends`` on. Gaps in full ones stay zero."""
    indptr, features, weights = rows
    starts, classes, values = columns
    n_classes = len(indptr) - 1
    for c in range(first, stop):
        for p in range(indptr[c], indptr[c + 1]):
            j = features[p]
            if j < len(ends):
                q = starts[j] + c if starts[j + 1] - starts[j] == n_classes else ends[j]
                classes[q], values[q] = c, weights[p]
                ends[j] += 1
    for j in range(len(ends)):
        if starts[j + 1] - starts[j] == n_classes:
            for c in range(first, stop):
                classes[starts[j] + c] = c
