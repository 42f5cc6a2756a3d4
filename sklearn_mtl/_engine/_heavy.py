"""The few *heavy* directions that hold much of the rows' squared norms, split from the rest.

In sparse rows they are the intercept and any unscaled columns, such as a length or a year. In dense
rows, and in dense columns beside sparse ones, they are the first principal axes. Dual ascent is
slow along them unless it treats them apart. The directions are orthonormal, so the split changes
neither the penalty nor the optimum.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._runtime import Array, Matrix, Sparse, squared
from ._footprint import require_mixed

#: As in dual.cu.
MAX_HEAVY = 4
_HEAVY_SHARE = 0.05
_MAX_UNSCALED = 32
#: A direction is unscaled if its mean square is this many times the other directions' sum, and 1.
_UNSCALED = 4.0
#: Each axis of dense rows costs as much as a feature. With these, embeddings need half the visits.
_N_AXES = 64
#: A direction this much shorter than the first is what rounding left of collinear columns.
_ROUNDING = 1e-15
_SAMPLE = 1000
_CHUNK = 512
#: This many columns with an entry in the share `_FULL` of the rows are an embedding, and not terms.
_NARROWEST, _FULL = 32, 0.9
#: Fewer sparse rows do not repay finding the axes of an embedding in them.
_MIXED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Split:
    """Rows as a *light* part, and their values along the heavy directions."""

    #: Dense: the light part and the values, side by side. CSR: the whole rows, in which the
    #: coordinates `support` are to be ignored.
    rows: Matrix
    #: The squared norms of the light part.
    light_norms: Array
    #: The coordinates that the directions involve.
    support: Array
    #: Those coordinates x heavy directions.
    directions: Array
    #: Rows x heavy directions.
    values: Array
    #: The factor that brings an unscaled direction's mean square down to the light part's; else 1.
    scales: Array
    #: Beside dense ``rows``: CSR with the later coordinates' entries, and their squared norms.
    rest: tuple[Sparse, Array] | None = None

    @property
    def is_unscaled(self) -> bool:
        return bool((self.scales < 1).any())


def split_rows(rows: Matrix, squared_norms: Array) -> Split:
    """Split float32 rows, by the directions of a sample of them."""
    if isinstance(rows, np.ndarray):
        return _split_dense(rows, rows.shape[1])
    return _split_mixed(rows) or _split_sparse(rows, squared_norms)


def embedding_width(n_entries: float, shares: Callable[[], Array]) -> int:
    """Return the number of columns that make an embedding, or 0.

    Rows have ``n_entries`` on average. ``shares()`` gives the share of them that each column is in.
    """
    if n_entries < _FULL * _NARROWEST:
        return 0
    width = int(np.count_nonzero(shares() >= _FULL))
    return width if width >= _NARROWEST else 0


def _split_mixed(rows: Sparse) -> Split | None:
    """Split rows whose first coordinates, the most frequent, are nearly full; else return None."""
    if rows.shape[0] < _MIXED_ROWS:
        return None
    sample = _sample(rows)
    n_rows = sample.shape[0]
    width = embedding_width(sample.nnz / n_rows, lambda: np.bincount(sample.indices) / n_rows)
    if not width or 2 * np.count_nonzero(sample.indices < width) < sample.nnz:
        return None
    if (_unscaled(_masses(rows)) >= width).any():
        return None
    require_mixed(rows, width)
    later = np.flatnonzero(rows.indices >= width)
    indptr = later.searchsorted(rows.indptr).astype(rows.indptr.dtype)
    rest = sp.csr_array((rows.data[later], rows.indices[later], indptr), rows.shape)
    return _split_dense(rows, width, (rest, squared(rest, np.float32).sum(axis=1)))


def _sample(rows: Matrix) -> Matrix:
    return rows[:: 1 + rows.shape[0] // _SAMPLE]


def _masses(rows: Sparse) -> Array:
    """Return each coordinate's mean square."""
    sample = _sample(rows)
    return np.bincount(sample.indices, np.square(sample.data, dtype=np.float64)) / sample.shape[0]


def _heaviest(masses: Array) -> Array:
    heavy = np.flatnonzero(masses > _HEAVY_SHARE * masses.sum())
    return heavy[np.argsort(-masses[heavy], kind="stable")[:MAX_HEAVY]]


def _unscaled(masses: Array) -> Array:
    """Return the most coordinates of which each outweighs all the others together."""
    large = np.flatnonzero(masses > _UNSCALED)
    large = large[np.argsort(masses[large], kind="stable")[-_MAX_UNSCALED:]]
    lighter = np.delete(masses, large).sum() + np.append(0, masses[large].cumsum())[:-1]
    large = large[np.logical_or.accumulate(masses[large] > _UNSCALED * lighter)]
    # If they are no small minority, the rows are narrow and Newton's method suits them better.
    return large if 4 * len(large) <= len(masses) else large[:0]


def _scales(values: Array, light_norms: Array) -> Array:
    light = max(light_norms.mean(dtype=np.float64), 1)
    masses = np.einsum("ih,ih->h", values, values, dtype=np.float64) / len(values)
    return light / np.where(masses > _UNSCALED * light, masses, light)


def _split_sparse(rows: Sparse, squared_norms: Array) -> Split:
    masses = _masses(rows)
    unscaled = _unscaled(masses)
    masses[unscaled] = 0
    support = np.concatenate([unscaled, _heaviest(masses)])
    values = rows[:, support].toarray()
    if not len(unscaled):
        light_norms = np.maximum(squared_norms - np.square(values).sum(axis=1), 0)
        return Split(
            rows, light_norms, support, np.eye(len(support)), values, np.ones(len(support))
        )

    # A difference of squared norms would cancel every digit.
    is_light = np.ones(rows.shape[1], np.float32)
    is_light[support] = 0
    light_norms = squared(rows, np.float32) @ is_light
    # Such columns tend to be nearly parallel to each other and to the intercept.
    _, lengths, turn = np.linalg.svd(np.linalg.qr(values.astype(np.float64), "r"))
    directions = turn.T
    directions[:, np.count_nonzero(lengths > _ROUNDING * lengths[0]) :] = 0
    values = (values @ directions).astype(np.float32)
    return Split(rows, light_norms, support, directions, values, _scales(values, light_norms))


def _split_dense(rows: Matrix, width: int, rest: tuple[Sparse, Array] | None = None) -> Split:
    """Split the first ``width`` coordinates. ``rest`` has the others."""

    def dense(part: Matrix) -> Array:
        return part if rest is None else part[:, :width].toarray()

    n_rows, sample = rows.shape[0], dense(_sample(rows)).astype(np.float64)
    directions = _principal_axes(sample, min(_N_AXES, width // 4, len(sample) // 4 + 1))
    # What is left of an unscaled row is a small difference of large numbers.
    is_unscaled = np.square(sample @ directions[:, 0]).mean() > _UNSCALED
    axes = directions.astype(np.float64 if is_unscaled else np.float32)
    both = np.empty((n_rows, width + axes.shape[1]), np.float32)
    light, values = both[:, :width], both[:, width:]
    for start in range(0, n_rows, _CHUNK):
        chunk = slice(start, start + _CHUNK)
        values[chunk] = along = (part := dense(rows[chunk])) @ axes
        np.subtract(part, along @ axes.T, out=light[chunk])
    light_norms = np.einsum("ij,ij->i", light, light) + (0 if rest is None else rest[1])
    scales = _scales(values, light_norms)
    return Split(both, light_norms, np.arange(width), directions, values, scales, rest)


def _principal_axes(sample: Array, n_axes: int) -> Array:
    """Return roughly the first singular vectors, by subspace iteration (Halko et al. 2011)."""
    axes = np.random.default_rng(0).standard_normal((sample.shape[1], n_axes))
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ axes)).Q
    return axes @ np.linalg.svd(np.linalg.qr(sample @ axes, "r")).Vh.T
