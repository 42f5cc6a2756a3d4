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

Dense rows stay an array, from which only unused features are left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._runtime import Array, Matrix, Rows, Sparse, index_dtype, kernel_arrays
from ._compaction import append_mixed, collapse, gather, project, raise_to_largest
from ._footprint import require_design
from ._heavy import Split, split_rows
from ._lanes import as_lanes, zeros
from ._sweeps import multiply

#: A model needs a few bytes for every column, used or not.
MAX_FEATURES = 2**28
#: Weights are float32, and so are the squares of the values.
MAX_VALUE = 1e15
#: Arrays stay dense if they have this many columns, and this share of their entries is not zero.
_DENSE_WIDTH, _DENSE_SHARE = 32, 0.25


@dataclass(frozen=True, eq=False)
class Design:
    """Rows in solver coordinates, and the maps between coordinates and weights."""

    #: float32, rows x coordinates: CSR, or an array.
    matrix: Matrix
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

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def is_dense(self) -> bool:
        return isinstance(self.matrix, np.ndarray)

    @cached_property
    def rows(self) -> Sparse:
        """The rows as CSR, for solvers that know no other form."""
        return _for_kernels(sp.csr_array(self.matrix)) if self.is_dense else self.matrix

    @cached_property
    def split(self) -> Split:
        """The rows as dual ascent takes them."""
        return split_rows(self.matrix, self.squared_norms)

    @cached_property
    def precise_rows(self) -> Matrix:
        """The rows in float64, dense if BLAS would be faster on them."""
        if self.is_dense:
            return self.matrix.astype(np.float64)
        rows = _with_data(self.rows, self.rows.data.astype(np.float64))
        return rows.toarray() if 5 * rows.nnz > rows.shape[0] * rows.shape[1] else rows

    @cached_property
    def _places(self) -> Array:
        """One more than each weight's position in `used`, or 0."""
        places: Array = np.zeros(self.n_weights, index_dtype(len(self.used) + 1))
        places[self.used] = np.arange(1, len(self.used) + 1)
        return places

    def coordinates(self, weights: Sparse, width: int = 0) -> Array:
        """Project CSR tasks x weights onto the rows' span; return coordinates x tasks.

        Zeros pad the tasks to ``width`` lanes.
        """
        if weights.shape[1] != self.n_weights:
            raise ValueError(f"Weights of shape {weights.shape} do not fit this design.")
        readin, out = self.readin, zeros(self.shape[1], max(width, weights.shape[0]))
        entries = kernel_arrays(weights, np.float32)
        project(entries, self._places, (readin.indptr, readin.indices, readin.data), out)
        return out

    def with_rows(self, X: Matrix, intercept_scaling: float) -> Self:
        """Return a design whose `scores` are those of other rows, for the same coordinates."""
        constant = np.full((X.shape[0], 1), intercept_scaling, np.float32)
        if self.is_dense and isinstance(X, np.ndarray):
            return replace(self, matrix=np.hstack([X, constant], dtype=np.float32)[:, self.used])
        rows = sp.hstack([single_precision([X], 0), sp.csr_array(constant)], "csr")
        return replace(self, matrix=_for_kernels(rows[:, self.used] @ self.readout))

    def reporting(self, is_wanted: Array) -> Self:
        """Return a design that reads out only the wanted weights."""
        kept = np.flatnonzero(is_wanted[self.used])
        readout, readin = (_for_kernels(part[kept]) for part in (self.readout, self.readin))
        used, reach = self.used[kept], self.reach[kept]
        return replace(self, used=used, reach=reach, readout=readout, readin=readin)

    def scores(self, coordinates: Array) -> Array:
        """Return ``rows @ coordinates``, for float32 coordinates x lanes."""
        rows, out = self.matrix, zeros(self.shape[0], coordinates.shape[1])
        if self.is_dense:
            return np.matmul(rows, coordinates, out=out)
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
    is_dense = mixing is None and all(map(_is_dense, corpora))
    require_design(corpora, mixing, is_dense)
    if is_dense:
        return _dense_design(corpora, intercept_scaling)
    if mixing is not None:
        return _mixed_design(corpora, intercept_scaling, mixing, len(mixing) if report_all else 1)
    design = make_local_design(single_precision(corpora, intercept_scaling), intercept_scaling)
    order = np.argsort(design.used)
    used, readout = design.used[order], _for_kernels(design.readout[order])
    return replace(design, used=used, reach=design.reach[order], readout=readout, readin=readout)


def _is_dense(X: Matrix) -> bool:
    if not isinstance(X, np.ndarray) or X.shape[1] < _DENSE_WIDTH:
        return False
    sample = X[:: 1 + len(X) // 100]
    return bool(np.count_nonzero(sample) > _DENSE_SHARE * sample.size)


def _dense_design(corpora: Sequence[Array], intercept_scaling: float) -> Design:
    """Keep the rows as an array, with a coordinate for each column that is used."""
    reach = np.max([np.maximum(X.max(axis=0), -X.min(axis=0)) for X in corpora], axis=0)
    _check_range(len(reach), max(reach.max(), intercept_scaling))
    rows = np.empty((sum(map(len, corpora)), len(reach) + 1), np.float32)
    np.concatenate(corpora, out=rows[:, :-1])
    rows[:, -1] = intercept_scaling
    reach = np.append(reach, np.inf if intercept_scaling else 0).astype(np.float32)
    if len(used := np.flatnonzero(reach)) < len(reach):
        rows = rows.take(used, axis=1)
    readout = _for_kernels(sp.eye_array(len(used), format="csr"))
    squared_norms = np.einsum("ij,ij->i", rows, rows)
    return Design(rows, squared_norms, len(reach), used, reach[used], readout, readout)


def _mixed_design(
    corpora: Sequence[Matrix], intercept_scaling: float, mixing: Array, n_reported: int
) -> Design:
    """Write the mixed rows once and renumber them in place: they are a fit's largest array."""
    parts = [single_precision([X], intercept_scaling) for X in corpora]
    reach = np.zeros(parts[0].shape[1] + 1, np.float32)
    for part in parts:
        raise_to_largest(part.indices, part.data, reach)
    reach[-1] = np.inf if intercept_scaling else 0
    used, places = np.flatnonzero(reach), np.zeros(len(reach), np.int32)
    places[used] = np.arange(len(used))

    copies, n_rows = np.count_nonzero(mixing, axis=1), sum(part.shape[0] for part in parts)
    n_entries = int(copies @ [part.nnz + part.shape[0] for part in parts])
    out, first = _empty_rows(n_rows, n_entries, len(mixing) * len(used)), 0
    for mix in mixing.astype(np.float32):
        part = parts.pop(0)
        source = part.indptr, part.indices, part.data
        append_mixed(source, np.float32(intercept_scaling), mix, places, len(used), first, out)
        first += part.shape[0]
    rows = sp.csr_array((out[2], out[1], out[0].copy()), (n_rows, len(mixing) * len(used)))
    mixed = _renumber(_for_kernels(rows), 0.0, np.arange(n_rows), np.array([0, n_rows]), out)

    identity = sp.eye_array(len(used), format="csr")
    readout, readin = (
        sp.vstack([_mix(identity, mix) for mix in matrix[:n_reported]], "csr")[:, mixed.used]
        @ mixed.readout
        for matrix in (mixing, np.linalg.inv(mixing).T)
    )
    return replace(
        mixed,
        n_weights=n_reported * len(reach),
        used=(used + len(reach) * np.arange(n_reported)[:, None]).ravel(),
        reach=np.tile(reach[used], n_reported),
        readout=_for_kernels(readout),
        readin=_for_kernels(readin),
    )


def single_precision(corpora: Sequence[Matrix], intercept_scaling: float) -> Sparse:
    """Stack the rows of ``corpora`` for `make_local_design`, or refuse what is out of range."""
    parts = [sp.csr_array(X) for X in corpora]
    rows = sp.vstack(parts, "csr") if len(parts) > 1 else parts[0]
    largest = max(rows.data.max(initial=intercept_scaling), -rows.data.min(initial=0))
    _check_range(rows.shape[1], largest)
    return _for_kernels(rows)


def _check_range(n_features: int, largest: float) -> None:
    if n_features > MAX_FEATURES:
        raise ValueError(f"X has {n_features} features; the limit is {MAX_FEATURES}. Hash them.")
    if largest > MAX_VALUE:
        raise ValueError(
            f"Feature values reach {largest:g}; the limit is {MAX_VALUE:g}. Scale them."
        )


def make_local_design(
    X: Sparse, intercept_scaling: float, chosen: Array | None = None, bounds: Array | None = None
) -> Design:
    """Take the ``chosen`` rows of ``X``, from `single_precision`, in time that follows their size.

    Each group ``chosen[bounds[g]:bounds[g + 1]]`` has a weight vector of its own, and the solution
    reports them end to end. Many small problems can thus be solved as one.
    """
    chosen = np.arange(X.shape[0]) if chosen is None else chosen.astype(np.int64)
    bounds = np.array([0, len(chosen)] if bounds is None else bounds, np.int64)
    n_entries = len(chosen) + int((X.indptr[chosen + 1] - X.indptr[chosen]).sum())
    return _renumber(X, intercept_scaling, chosen, bounds, _empty_rows(len(chosen), n_entries))


def _empty_rows(n_rows: int, n_entries: int, n_columns: int = 0) -> Rows:
    index = index_dtype(n_entries, n_columns)
    return np.zeros(n_rows + 1, index), np.empty(n_entries, index), np.empty(n_entries, np.float32)


def _renumber(
    X: Sparse, intercept_scaling: float, chosen: Array, bounds: Array, out: Rows
) -> Design:
    """Build `make_local_design`'s result in ``out``. With no intercept, that may be X's own."""
    (indptr, indices, data), index = out, out[1].dtype
    n_weights = (len(bounds) - 1) * (X.shape[1] + 1)
    most = min(len(data), n_weights)
    used, counts, reach = np.empty(most, np.int64), np.empty(most, index), np.empty(most, "f")
    n_used = gather(
        (X.indptr, X.indices, X.data),
        np.float32(intercept_scaling),
        chosen,
        bounds,
        np.zeros(X.shape[1] + 1, index),
        out,
        used,
        counts,
        reach,
    )

    # NumPy sorts 16-bit keys in linear time.
    rarity = ~np.minimum(counts[:n_used], 2**16 - 1).astype(np.uint16)
    shared = np.argsort(rarity, kind="stable")[: np.count_nonzero(counts[:n_used] > 1)]
    coordinates, shares = np.full(n_used, -1, index), np.ones(n_used, np.float32)
    coordinates[shared] = np.arange(len(shared))
    squared_norms = np.empty(len(chosen), np.float32)
    width = collapse(out, len(shared), coordinates, shares, squared_norms)
    rows = sp.csr_array((data[: indptr[-1]], indices[: indptr[-1]], indptr), (len(chosen), width))
    readout = sp.csr_array(
        (shares, coordinates, np.arange(n_used + 1, dtype=index)), (n_used, width)
    )
    used, reach, readout = used[:n_used], reach[:n_used], _for_kernels(readout)
    rows = _for_kernels(rows)
    return Design(rows, squared_norms, n_weights, used, reach, readout, readout)


def _mix(rows: Sparse, mix: Array) -> Sparse:
    """Return ``(mix[0] * rows, mix[1] * rows, ...)`` side by side."""
    empty = sp.csr_array(rows.shape, dtype=rows.dtype)
    return sp.hstack([float(share) * rows if share else empty for share in mix], "csr")


def _with_data(rows: Sparse, data: Array) -> Sparse:
    # SciPy's own methods would first sort the indices in place, under the other threads' feet.
    return sp.csr_array((data, rows.indices, rows.indptr), rows.shape)


def _for_kernels(matrix: Sparse) -> Sparse:
    """Freeze a CSR array, with the one set of types that the kernels are compiled for."""
    index = index_dtype(matrix.nnz, *matrix.shape)
    for name, dtype in (("data", np.float32), ("indices", index), ("indptr", index)):
        # A view, since the array may be the caller's.
        array: Array = np.ascontiguousarray(getattr(matrix, name), dtype).view()
        array.flags.writeable = False
        setattr(matrix, name, array)
    return matrix
