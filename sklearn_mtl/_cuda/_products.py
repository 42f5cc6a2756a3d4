"""Products of query rows with target rows: a model's scores, and Tanimoto similarities.

Features that many queries and many targets share become dense columns, and are multiplied as
matrices. The targets' other entries are sorted into a list for each feature and tile of targets,
and a thread block adds one query's lists into one tile in shared memory. Queries go in batches,
whose products stay on the card when only the best are wanted.

The targets' entries stay on the card between calls. Their lists do not: those depend on the
queries, and a result must not depend on the calls before it.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._data import canonical_csr
from .._runtime import Array, Matrix, Sparse
from . import _runtime
from ._copies import fingerprint, kept, make_room
from ._runtime import LANES, MAX_WARPS, DeviceArray, empty, groups, upload, upload_csr, zeros

#: As in products.cu: targets in a tile of the sparse product, and a dense one's side in bytes.
_TILE, _DENSE_TILE_BYTES = 4096, 512
#: A feature is dense if this share of all pairs of a query and a target both have it.
_MIN_PAIR_SHARE = 1 / 256
_SAMPLE_SIZE = 2**19
#: Enough to fill the card, and not too much for the host when a batch's scores are copied back.
_MAX_BATCH_BYTES = 2**28


def scores(X: Matrix, coef: Matrix, intercept: Array) -> Iterator[tuple[Array, slice]]:
    """Yield ``X @ coef.T + intercept`` in X's type, in batches, and the rows of each."""
    X, model = _load_model(X, coef, intercept)
    for rows in model.batches(X, k=0):
        yield model.multiply(X, rows).get(), rows


def best_scores(X: Matrix, coef: Matrix, intercept: Array, k: int) -> tuple[Array, Array]:
    """Return the columns and values of each row's k best scores. Earlier columns win ties."""
    X, model = _load_model(X, coef, intercept)
    ranked = [model.select(model.multiply(X, rows), k) for rows in model.batches(X, k)]
    values, columns = map(np.concatenate, zip(*ranked, strict=True))
    return columns, values.astype(X.dtype)


def most_similar(
    queries: Matrix,
    query_norms: Array,
    references: Matrix,
    norms: Array,
    k: int,
    own: bool,
    dtype: np.dtype,
) -> list[tuple[Array, Array]]:
    """Return the similarities and indices of each query's best in each part of the references.

    There are as many parts as it takes to fit the card. With ``own``, query i ranks reference i
    last. Queries must be sparse if the references are. References that fit whole stay on the card
    for as long as ``norms`` lives: the two are only valid together, and ``norms`` is never the
    user's own array.
    """
    n_references, n_features = references.shape
    frequent, sizes = None, np.full(n_references, n_features * dtype.itemsize)
    if sp.issparse(references):
        frequent = _frequent_features(queries, _feature_shares(references))
        # Entries are held twice while they are sorted, and so are the lists' bounds.
        sizes = 2 * _row_bytes(references, dtype, len(frequent)) + 16 * groups(n_features, _TILE)

    make_room(2 * sizes.sum())
    parts = _runs(sizes, _runtime.free_memory() // 2)

    def search(part: slice) -> tuple[Array, Array]:
        copy = partial(_Rows.upload, references, dtype, part)
        targets = _Targets(copy() if parts[1:] else kept(norms, dtype, copy), frequent)
        part_norms, part_k = upload(norms[part], np.float64), min(k, targets.size)
        ranked = []
        for rows in targets.batches(queries, part_k):
            both_norms = upload(query_norms[rows], np.float64), part_norms
            first_self = rows.start - part.start if own else n_references
            ranked.append(
                targets.select(targets.multiply(queries, rows), part_k, both_norms, first_self)
            )
        similarities, columns = map(np.concatenate, zip(*ranked, strict=True))
        return similarities, columns + part.start

    return [search(part) for part in parts]


class _Rows(NamedTuple):
    """A matrix on the card: one dense array, or the three of CSR."""

    arrays: tuple[DeviceArray, ...]
    shape: tuple[int, int]
    dtype: np.dtype

    @classmethod
    def upload(cls, matrix: Matrix, dtype: np.dtype, rows: slice = slice(None)) -> _Rows:
        shape = len(range(matrix.shape[0])[rows]), matrix.shape[1]
        if sp.issparse(matrix):
            return cls(upload_csr(matrix, dtype, rows), shape, dtype)
        return cls((upload(matrix[rows], dtype),), shape, dtype)


class _Targets:
    """Rows on the card, ready to be multiplied.

    ``frequent`` lists the features of a sparse matrix to keep dense, and is None for a dense one.
    With ``by_feature`` the sparse matrix is transposed: it has a row for each feature.
    """

    def __init__(
        self,
        matrix: _Rows,
        frequent: Array | None,
        by_feature: bool = False,
        bias: Array | None = None,
    ) -> None:
        arrays, (n_major, n_minor), dtype = matrix
        self._dtype, self._slots, self._side = dtype, None, _DENSE_TILE_BYTES // dtype.itemsize
        self._bias = None if bias is None else upload(bias, dtype)
        self.size, self._n_features = (n_minor, n_major) if by_feature else (n_major, n_minor)
        if frequent is None:
            self._width, (self._dense,) = self._n_features, arrays
            return

        slots = np.full(self._n_features, -1, np.int32)
        slots[frequent] = np.arange(len(frequent))
        self._width, self._slots = len(frequent), upload(slots, np.int32)
        entries = *arrays, n_major, int(by_feature), self._slots
        self._dense = self._gather(entries, self.size)

        grid = (groups(n_major, MAX_WARPS),)
        counts = zeros(groups(self.size, _TILE) * self._n_features + 1, np.uint64)
        self._launch("post", grid, MAX_WARPS, *entries, self._n_features, counts, None, None)
        bounds = _runtime.running_sum(counts)
        n_posted = int(bounds[-1].get())
        self._lists = bounds, empty(n_posted, np.uint16), empty(n_posted, dtype)
        if n_posted:
            self._launch("post", grid, MAX_WARPS, *entries, self._n_features, *self._lists)

    def batches(self, queries: Matrix, k: int) -> list[slice]:
        """Cut the queries into runs whose products, and k best, fit on the card."""
        sizes = _row_bytes(queries, self._dtype, self._width + self.size) + 12 * k
        # The floor keeps the dense product's grid within CUDA's limit.
        sizes = np.maximum(sizes, groups(_MAX_BATCH_BYTES, _runtime.MAX_GRID_HEIGHT * self._side))
        return _runs(sizes, min(_runtime.free_memory() // 2, _MAX_BATCH_BYTES))

    def multiply(self, queries: Matrix, rows: slice) -> DeviceArray:
        """Return ``queries[rows] @ targets.T + bias``."""
        n = rows.stop - rows.start
        if self._slots is None:
            batch = queries[rows]
            dense = upload(batch.toarray() if sp.issparse(batch) else batch, self._dtype)
        else:
            csr = upload_csr(queries, self._dtype, rows)
            dense = self._gather((*csr, n, 0, self._slots), n)
        out = empty((n, self.size), self._dtype)
        grid = groups(self.size, self._side), groups(n, self._side)
        factors = dense, n, self._dense, self.size, self._width
        self._launch("dense_product", grid, MAX_WARPS, *factors, self._bias, out)
        if self._slots is not None:
            grid, n_warps = (n, groups(self.size, _TILE)), _runtime.warps_for(self.size, _TILE // 8)
            lists = self._n_features, *self._lists, self.size
            self._launch("add_sparse_product", grid, n_warps, *csr, *lists, out)
        return out

    def select(
        self,
        products: DeviceArray,
        k: int,
        norms: tuple[DeviceArray, DeviceArray] = (None, None),
        first_self: int | None = None,
    ) -> tuple[Array, Array]:
        """Return the values and columns of each query's k best, as ``select_best`` ranks them."""
        n = products.shape[0]
        values, columns = empty((n, k), np.float64), empty((n, k), np.int32)
        first_self = self.size if first_self is None else first_self
        arguments = products, self.size, *norms, first_self, int(k), values, columns
        self._launch("select_best", (n,), _runtime.warps_for(self.size, 8 * LANES), *arguments)
        return values.get(), columns.get().astype(np.intp)

    def _gather(self, entries: tuple[Any, ...], n_rows: int) -> DeviceArray:
        dense = zeros((n_rows, self._width), self._dtype)
        grid = (groups(entries[3], MAX_WARPS),)
        self._launch("gather_frequent", grid, MAX_WARPS, *entries, self._width, dense)
        return dense

    def _launch(self, kernel: str, grid: tuple[int, ...], n_warps: int, *arguments: Any) -> None:
        _runtime.launch(f"products_{self._dtype.name}", kernel, grid, n_warps, *arguments)


def _load_model(X: Matrix, coef: Matrix, intercept: Array) -> tuple[Matrix, _Targets]:
    """Return X in the form that the model on the card takes, and that model."""
    is_sparse = sp.issparse(X) or sp.issparse(coef)
    # The entries and their lists, as much again for the dense columns and the bounds, and a batch.
    make_room(4 * (4 + X.dtype.itemsize) * coef.size + 2 * _MAX_BATCH_BYTES, spared=coef)
    # Users may edit the weights. If they replace them, the copy goes with the old ones.
    version = is_sparse, X.dtype, fingerprint(coef)
    if not is_sparse:
        rows = kept(coef, version, partial(_Rows.upload, coef, X.dtype))
        return X, _Targets(rows, None, bias=intercept)

    def upload_by_feature() -> tuple[_Rows, Array]:
        weights = canonical_csr(sp.csr_array(coef.T), "coef_")  # A repeated index would be a race.
        return _Rows.upload(weights, X.dtype), np.diff(weights.indptr) / coef.shape[0]

    (rows, shares), X = kept(coef, version, upload_by_feature), sp.csr_array(X)
    return X, _Targets(rows, _frequent_features(X, shares), by_feature=True, bias=intercept)


def _feature_shares(X: Sparse) -> Array:
    """Estimate the share of the rows that have each feature."""
    step = X.nnz // _SAMPLE_SIZE + 1
    sample = X[::step] if step > 1 else X
    return np.bincount(sample.indices[: sample.nnz], minlength=X.shape[1]) / sample.shape[0]


def _frequent_features(queries: Sparse, target_shares: Array) -> Array:
    return np.flatnonzero(_feature_shares(queries) * target_shares > _MIN_PAIR_SHARE)


def _row_bytes(X: Matrix, dtype: np.dtype, n_dense: int) -> Array:
    """Return what each row takes on the card, with ``n_dense`` more values beside it."""
    lengths = np.diff(X.indptr).astype(np.int64) if sp.issparse(X) else np.zeros(len(X), np.int64)
    return 16 + lengths * (4 + dtype.itemsize) + n_dense * dtype.itemsize


def _runs(sizes: Array, budget: int) -> list[slice]:
    """Cut a sequence into runs whose sizes add up to at most ``budget``, or of one item."""
    ends, runs, start = np.cumsum(sizes), [], 0
    while start < len(sizes):
        stop = int(ends.searchsorted(ends[start] - sizes[start] + budget, "right"))
        runs.append(slice(start, max(stop, start + 1)))
        start = runs[-1].stop
    return runs
