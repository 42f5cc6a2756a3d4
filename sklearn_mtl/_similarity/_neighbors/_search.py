"""The exact search: prepares the rows, shares out blocks of queries and merges their results.

On the CPU, a block is searched in one of three ways:

- Dense references are multiplied with it by BLAS, a tile at a time.
- Sparse references stream past an index of the block, in which frequent features are dense
  columns for SIMD. The references need no transposing, and everything written stays in cache.
- When the queries meet only a small part of the references' values, as a single query does, each
  query is looked up in the transposed references instead.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from joblib import delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from ..._cuda import most_similar, search_pays
from ..._runtime import (
    Array,
    Matrix,
    Rows,
    Sparse,
    even_slices,
    offsets,
    on_threads,
    row_lengths,
    run_jobs,
    squared,
    thread_runs,
)
from . import _kernels

#: Queries in a block. Their running products stay in the first-level cache.
_BLOCK_SIZE = 2048
#: A feature is added as a dense column if one in this many of a block's queries has it.
_DENSE_RATIO = 8
#: Dense references with a lower share of non-zeros are searched as sparse ones.
_MIN_DENSITY = 0.03
#: Entries in one BLAS product.
_TILE_SIZE = 2**21
#: Look up this many queries or fewer, or blocks in which a reference value meets this many.
_FEW_QUERIES, _FEW_MEETINGS = 16, 2
#: Below this many queries times stored values, a scan saves milliseconds and takes a second to
#: compile. Single queries need the look-up anyway.
_MIN_SCANNED_WORK = 2**25
#: A look-up may treat a feature as common if one in this many references has it, and this many.
_COMMON_RATIO, _FEWEST_COMMON = 16, 1000
#: The common features' greatest share of the squared norms. More would loosen the bound.
_COMMON_MASS = 0.03
#: Below this many queries times stored values, starting workers costs more than it saves.
_MIN_SHARED_WORK = 2**28
#: Rounding may put a row at this distance from its own copy, or this far outside a radius.
_RADIUS_SLACK = 1e-12


class Resources(NamedTuple):
    """The estimator's parameters that do not change the result."""

    n_jobs: int | None
    device: str
    verbose: int


class Postings(NamedTuple):
    """Sparse references by feature, but for the most common features, which are kept by row."""

    columns: Rows
    #: None where no feature is common. The look-up then compiles sooner.
    common: _kernels.Common | None
    least_norm: float

    @classmethod
    def of(cls, X: Sparse, norms: Array) -> Self:
        columns, slots = X.tocsc(), np.full(X.shape[1], -1, np.int16)
        counts = np.diff(columns.indptr)
        frequent = np.flatnonzero(counts > max(X.shape[0] / _COMMON_RATIO, _FEWEST_COMMON))
        frequent = frequent[np.argsort(-counts[frequent], kind="stable")[: _kernels.MOST_COMMON]]
        masses = squared(columns[:, frequent].T).sum(axis=1)
        chosen = frequent[masses.cumsum() < _COMMON_MASS * squared(X).sum()]
        values, posted, starts = _csr_arrays(columns, X.dtype)
        if not len(chosen):
            return cls((values, posted, starts), None, norms.min())
        slots[chosen] = np.arange(len(chosen))
        common, is_rare = columns[:, chosen].tocsr(), (slots < 0).repeat(counts)
        rare = values[is_rare], posted[is_rare], offsets(counts * (slots < 0))
        return cls(rare, (slots, _csr_arrays(common, X.dtype), row_lengths(common)), norms.min())


class References:
    """Validated rows among which to search, in the form that the kernels take."""

    def __init__(self, X: Matrix, binary: bool, n_jobs: int | None) -> None:
        self.binary = binary
        self.sparse = sp.issparse(X) or np.count_nonzero(X) < _MIN_DENSITY * X.size
        self.columns = None
        if sp.issparse(X) and X.shape[1] > max(X.nnz, 2**20):
            # The index of a block has an entry for each column, so keep the used ones only.
            self.columns = np.unique(X.indices)
        self.X, self.norms = self._prepare(X, n_jobs)

    def _prepare(self, X: Matrix, n_jobs: int | None) -> tuple[Matrix, Array]:
        """Return the rows as they are to be multiplied, and their squared norms."""
        if self.sparse and not sp.issparse(X):
            X = sp.csr_array(X)
        if not sp.issparse(X):
            X = np.ascontiguousarray((X != 0).astype(np.float32) if self.binary else X)
            return X, _squared_norms(X.ravel(), np.arange(len(X) + 1) * X.shape[1], n_jobs)
        data = (X.data != 0).astype(np.float32) if self.binary else X.data
        indices, width = X.indices, X.shape[1]
        if self.columns is not None:
            # What the references lack goes to one more column, where it meets nothing.
            width = len(self.columns) + 1
            indices = np.searchsorted(self.columns, X.indices)
            indices[np.append(self.columns, -1)[indices] != X.indices] = width - 1
        if self.binary or self.columns is not None or not isinstance(X, sp.sparray):
            X = sp.csr_array((data, indices, X.indptr), shape=(X.shape[0], width))
        return X, _squared_norms(X.data, X.indptr, n_jobs)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_postings"}

    @cached_property
    def _postings(self) -> Postings:
        return Postings.of(self.X, self.norms)

    def search(self, queries: Matrix | None, k: int, resources: Resources) -> tuple[Array, Array]:
        """Return the distances and indices of each query's ``k`` nearest references.

        With no queries, each reference looks for its nearest among the others.
        """
        if queries is None:
            return self._search(self.X, self.norms, k, True, resources)
        return self._search(*self._prepare(queries, resources.n_jobs), k, False, resources)

    def _search(
        self, Q: Matrix, query_norms: Array, k: int, own: bool, resources: Resources
    ) -> tuple[Array, Array]:
        X, norms = self.X, self.norms
        sparse, n_references = self.sparse, X.shape[0]
        n_jobs, device, verbose = resources
        is_on_card = device == "cuda" and search_pays(Q, X)
        if sparse and not is_on_card and Q.shape[0] == 1:  # Planning would outlast it.
            first_self = 0 if own else n_references
            heaps = _look_up(Q, query_norms, first_self, k, slice(None), norms, *self._postings)
            return _merge([heaps], k)
        # Single precision would lose the products of very large or very small values.
        moderate = all(n.min() > 1e-30 and n.max() < 1e30 for n in (norms, query_norms))
        dtype = np.result_type(Q.dtype, X.dtype) if moderate else np.dtype(np.float64)
        if is_on_card:
            dtype = dtype if sparse or self.binary else np.dtype(np.float64)
            return _merge(most_similar(Q, query_norms, X, norms, k, own, dtype), k)

        # The blocks decide the order of sums, so they must not depend on n_jobs. Spare workers
        # share the references instead.
        blocks = even_slices(Q.shape[0], -(-Q.shape[0] // _BLOCK_SIZE))
        n_workers = effective_n_jobs(n_jobs) if Q.shape[0] * X.size > _MIN_SHARED_WORK else 1
        n_parts = n_workers if len(blocks) < 4 * n_workers else 1
        task: Callable[..., tuple[Array, Array]]
        arrays: tuple[object, ...]
        if not sparse:
            task, arrays = _scan_dense, (X, np.float32 if moderate else np.float64)
        elif _meets_little(Q, X):
            task, arrays, n_parts = _look_up, self._postings, 1
        else:
            task, arrays = _scan_sparse, (*_csr_arrays(X, dtype), X.shape[1])
        parts = even_slices(n_references, n_parts)
        with threadpool_limits(1, "blas") if n_workers > 1 and not sparse else nullcontext():
            jobs = (
                delayed(task)(
                    Q[block],
                    query_norms[block],
                    block.start if own else n_references,
                    k,
                    part,
                    norms,
                    *arrays,
                )
                for block in blocks
                for part in parts
            )
            found = list(run_jobs(jobs, n_jobs if n_workers > 1 else 1, (norms, *arrays), verbose))
        merged = [_merge(found[batch], k) for batch in even_slices(len(found), len(blocks))]
        distances, neighbors = map(np.vstack, zip(*merged, strict=True))
        return distances, neighbors

    def within(
        self, queries: Matrix | None, radius: float, resources: Resources
    ) -> tuple[Array, Array]:
        """Return object arrays of the distances and indices of the references near each query."""
        own = queries is None
        # Double precision, or rounding would exceed the slack.
        if queries is None:
            Q, query_norms = self.X.astype(np.float64, copy=False), self.norms
        else:
            Q, query_norms = self._prepare(queries.astype(np.float64, copy=False), resources.n_jobs)
        distances, neighbors = np.empty((2, Q.shape[0]), object)
        pending, k, n_references = np.arange(Q.shape[0]), 2, self.X.shape[0]
        # Ask again, for more, wherever even the last neighbour was near enough.
        while len(pending):
            k = min(8 * k, n_references)
            far, rows = self._search(Q[pending], query_norms[pending], k, False, resources)
            near = far <= radius + _RADIUS_SLACK
            done = ~near[:, -1] | (k == n_references)
            if own:
                near &= rows != pending[:, None]
            for i in np.flatnonzero(done):
                distances[pending[i]], neighbors[pending[i]] = far[i, near[i]], rows[i, near[i]]
            pending = pending[~done]
        return distances, neighbors


def _meets_little(queries: Sparse, references: Sparse) -> bool:
    """Tell whether a value of the references meets so few queries that scanning it is a waste."""
    if queries.shape[0] <= _FEW_QUERIES or queries.shape[0] * references.nnz < _MIN_SCANNED_WORK:
        return True
    sample = references.indices[:: references.nnz // 4096 + 1]
    n_met = np.bincount(queries.indices, minlength=queries.shape[1])[sample].sum()
    return n_met <= _FEW_MEETINGS * len(sample) * max(queries.shape[0] / _BLOCK_SIZE, 1)


def _look_up(
    queries: Sparse,
    query_norms: Array,
    first_self: int,
    k: int,
    part: slice,
    norms: Array,
    *postings: Any,
) -> tuple[Array, Array]:
    heaps = _vacant_heaps(len(query_norms), k)
    arrays = _csr_arrays(queries, np.dtype(np.float64))
    room = np.zeros(len(norms)), np.zeros(_kernels.MOST_COMMON)
    _kernels.look_up(arrays, query_norms, *postings, norms, first_self, *heaps, *room)
    return heaps


def _scan_sparse(
    queries: Sparse,
    query_norms: Array,
    first_self: int,
    k: int,
    part: slice,
    norms: Array,
    data: Array,
    indices: Array,
    indptr: Array,
    n_features: int,
) -> tuple[Array, Array]:
    min_dense = len(query_norms) // _DENSE_RATIO + 1
    index = _kernels.index_block(*_csr_arrays(queries, data.dtype), n_features, min_dense)
    heaps = _vacant_heaps(len(query_norms), k)
    room = _kernels.room_to_scan(len(query_norms), indptr[part.start : part.stop + 1], data.dtype)
    references = data, indices, indptr, norms, part.start, part.stop
    _kernels.scan_sparse(*index, query_norms, *references, first_self, *heaps, room)
    return heaps


def _scan_dense(
    queries: Matrix,
    query_norms: Array,
    first_self: int,
    k: int,
    part: slice,
    norms: Array,
    references: Array,
    dtype: type[np.floating],
) -> tuple[Array, Array]:
    if sp.issparse(queries):
        queries = queries.toarray()
    if len(queries) <= _FEW_QUERIES:  # Rounding the references would cost more than it saves.
        dtype = np.result_type(dtype, references.dtype).type
    rounded = queries.astype(dtype, copy=False).T
    # Rounding moves a product by at most (n + 2) * eps/2 * |q| |r|, and |q| |r| <= (q.q + r.r)/2.
    slack = (queries.shape[1] + 2) * float(np.finfo(dtype).eps) / 2
    heaps = _vacant_heaps(len(queries), k)
    step = max(_TILE_SIZE // max(queries.shape), 64)
    for first in range(part.start, part.stop, step):
        tile = references[first : min(first + step, part.stop)].astype(dtype, copy=False)
        _kernels.scan_dense(
            tile @ rounded,
            slack,
            queries,
            query_norms,
            references,
            norms,
            first,
            first_self,
            *heaps,
        )
    return heaps


def _squared_norms(data: Array, indptr: Array, n_jobs: int | None) -> Array:
    data, indptr = np.ascontiguousarray(data), indptr.astype(np.int64)
    norms = np.empty(len(indptr) - 1)
    on_threads(
        lambda rows: _kernels.squared_norms(data, indptr[rows.start :], norms[rows]),
        thread_runs(len(norms), len(data), n_jobs),
    )
    if norms.max() > 1e300 or (norms.max() < 1e-300 and data.any()):
        raise ValueError("X holds values too large or too small to square. Rescale it.")
    # An empty row has similarity 0 to every row. Any positive norm gives that without 0 / 0.
    norms[norms == 0] = 1
    return norms


def _csr_arrays(X: Sparse, dtype: np.dtype) -> tuple[Array, Array, Array]:
    indices = np.ascontiguousarray(X.indices, np.int32).view(np.uint32)
    return np.ascontiguousarray(X.data, dtype), indices, X.indptr.astype(np.int64)


def _vacant_heaps(n_queries: int, k: int) -> tuple[Array, Array]:
    return np.full((n_queries, k), _kernels.VACANT), np.zeros((n_queries, k), np.intp)


def _merge(heaps: list[tuple[Array, Array]], k: int) -> tuple[Array, Array]:
    """Return the k best of one block's heaps as sorted distances and indices."""
    similarities, neighbors = map(np.hstack, zip(*heaps, strict=True)) if heaps[1:] else heaps[0]
    best = np.lexsort((neighbors, -similarities))[:, :k]
    if len(best) > 1:
        best += neighbors.shape[1] * np.arange(len(best))[:, None]
    return np.maximum(1 - similarities.take(best), 0), neighbors.take(best)
