"""The rows that a batch of tasks shares, in the coordinates that the solvers work in.

The solvers know one problem only, with no intercept and the plain penalty ``|u|^2 / 2``. Everything
else is a linear change of variables, made here once for the whole batch:

- The intercept is one more feature, the last, with a constant value.
- Coupled weight vectors ``w_g``, one for each corpus, with penalty ``sum_gh P_gh w_g.w_h / 2``,
  are ``w_g = sum_b M_gb u_b`` for any *mixing* matrix with ``M M' = inv(P)``. A row ``x`` of corpus
  g therefore becomes ``(M_g1 x, M_g2 x, ...)``.
- Unused features are left out and the rest sorted by frequency, so that the busiest weights share
  cache lines and pages.
- The weights of the features that only one row has are always proportional to that row, so they
  collapse into one coordinate. In text, that is over half of all features.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .._typing import Array, Matrix, Sparse
from ._lanes import as_lanes, zeros
from ._sweeps import multiply

#: A model needs a few bytes for every column, used or not.
MAX_FEATURES = 2**28
#: Weights are float32, and so are the squares of the values.
MAX_VALUE = 1e15


@dataclass(frozen=True, eq=False)
class Design:
    """Rows in solver coordinates, and the maps between coordinates and weights."""

    #: float32 CSR, rows x coordinates.
    rows: Sparse
    squared_norms: Array
    #: The number of weights of a task: features and intercept, for each corpus that is reported.
    n_weights: int
    #: The positions among those of the weights that can be non-zero.
    used: Array
    #: The largest absolute value that each used weight is multiplied by; infinite for intercepts.
    reach: Array
    #: CSR, used weights x coordinates: ``weights = readout @ coordinates``.
    readout: Sparse
    #: Of the same shape: ``coordinates = readin.T @ weights``, if every corpus is reported.
    readin: Sparse

    @cached_property
    def precise_rows(self) -> Matrix:
        """The rows in float64, dense if BLAS would be faster on them."""
        rows = _with_data(self.rows, self.rows.data.astype(np.float64))
        return rows.toarray() if 5 * rows.nnz > rows.shape[0] * rows.shape[1] else rows

    def coordinates(self, weights: Sparse) -> Array:
        """Project CSR tasks x weights onto the rows' span; return coordinates x tasks."""
        return (weights[:, self.used] @ self.readin).toarray().T

    def scores(self, coordinates: Array) -> Array:
        """Return ``rows @ coordinates``, for float32 coordinates x lanes."""
        rows, out = self.rows, zeros(self.rows.shape[0], coordinates.shape[1])
        multiply((rows.indptr, rows.indices, rows.data), as_lanes(coordinates), as_lanes(out))
        return out


def make_design(
    corpora: Sequence[Matrix],
    intercept_scaling: float,
    mixing: Array | None = None,
    report_all: bool = False,
) -> Design:
    """Stack the rows of ``corpora``.

    Without ``mixing`` they share one weight vector. With it each has its own, and the solution
    reports the first or, with ``report_all``, all of them end to end. ``intercept_scaling`` is 0
    for no intercept.
    """
    n_features = corpora[0].shape[1]
    if n_features > MAX_FEATURES:
        raise ValueError(f"X has {n_features} features; the limit is {MAX_FEATURES}. Hash them.")
    rows = _with_constant(sp.vstack([sp.csr_array(X) for X in corpora], "csr"), intercept_scaling)
    reach = np.zeros(n_features + 1, np.float32)
    np.maximum.at(reach, rows.indices, np.abs(rows.data))
    reach[-1] = np.inf if intercept_scaling else 0
    used = np.flatnonzero(reach)
    rows = rows[:, used]

    if mixing is None:
        mixing = unmixing = np.ones((1, 1))
    else:
        unmixing = np.linalg.inv(mixing).T
        bounds = np.cumsum([0] + [X.shape[0] for X in corpora])
        parts = zip(mixing, bounds, bounds[1:], strict=False)
        rows = sp.vstack([_mix(rows[start:stop], mix) for mix, start, stop in parts], "csr")

    basis = _compact_basis(rows)
    n_reported = len(mixing) if report_all else 1
    identity = sp.eye_array(len(used), format="csr")
    readout, readin = (
        sp.vstack([_mix(identity, mix) for mix in matrix[:n_reported]], "csr") @ basis
        for matrix in (mixing, unmixing)
    )
    rows = _for_kernels(rows @ basis)
    return Design(
        rows=rows,
        squared_norms=_with_data(rows, rows.data**2) @ np.ones(rows.shape[1], np.float32),
        n_weights=n_reported * (n_features + 1),
        used=(used + (n_features + 1) * np.arange(n_reported)[:, None]).ravel(),
        reach=np.tile(reach[used], n_reported),
        readout=_for_kernels(readout),
        readin=readin,
    )


def _with_constant(rows: Sparse, constant: float) -> Sparse:
    """Append a constant column, in float32 and without stored zeros."""
    largest = max(rows.data.max(initial=constant), -rows.data.min(initial=0))
    if largest > MAX_VALUE:
        raise ValueError(
            f"Feature values reach {largest:g}; the limit is {MAX_VALUE:g}. Scale them."
        )
    column = sp.csr_array(np.full((rows.shape[0], 1), constant))
    rows = sp.hstack([rows, column], "csr", np.float32)
    rows.eliminate_zeros()
    return rows


def _mix(rows: Sparse, mix: Array) -> Sparse:
    """Return ``(mix[0] * rows, mix[1] * rows, ...)`` side by side."""
    empty = sp.csr_array(rows.shape, dtype=rows.dtype)
    return sp.hstack([float(share) * rows if share else empty for share in mix], "csr")


def _compact_basis(rows: Sparse) -> Sparse:
    """Return orthonormal columns whose span holds the rows: shared features, then private ones."""
    counts = np.bincount(rows.indices, minlength=rows.shape[1])
    shared = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]

    private = np.flatnonzero((counts == 1)[rows.indices] & (rows.data != 0))
    values = rows.data[private].astype(np.float64)
    owners, owner = np.unique(rows.indptr.searchsorted(private, "right"), return_inverse=True)
    norms = np.sqrt(np.bincount(owner, values**2))

    entries = np.r_[np.ones(len(shared)), values / norms[owner]].astype(np.float32)
    features = np.r_[shared, rows.indices[private]]
    coordinates = np.r_[np.arange(len(shared)), len(shared) + owner]
    shape = (rows.shape[1], len(shared) + len(owners))
    return sp.csr_array((entries, (features, coordinates)), shape=shape)


def _with_data(rows: Sparse, data: Array) -> Sparse:
    # SciPy's own methods would first sort the indices in place, under the other threads' feet.
    return sp.csr_array((data, rows.indices, rows.indptr), rows.shape)


def _for_kernels(matrix: Sparse) -> Sparse:
    """Freeze a CSR array, with the one set of types that the kernels are compiled for."""
    matrix.data = matrix.data.astype(np.float32, copy=False)
    index_type = sp.get_index_dtype(maxval=max(matrix.nnz, *matrix.shape))
    matrix.indices, matrix.indptr = sp.safely_cast_index_arrays(matrix, index_type)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix
