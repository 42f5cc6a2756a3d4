"""The kernels that move rows and weights into a design's coordinates."""

import math

import numpy as np

from .._runtime import Array, Rows, lean_kernel


@lean_kernel
def gather(
    source: Rows,
    constant: float,
    chosen: Array,
    bounds: Array,
    slots: Array,
    out: Rows,
    used: Array,
    counts: Array,
    reach: Array,
) -> int:
    """Copy the chosen rows' non-zeros and a constant to ``out``; return the number of columns.

    Each group of rows numbers its columns afresh, as it meets them. ``used``, ``counts`` and
    ``reach`` receive each new column's origin, number of entries and largest absolute value.
    ``slots`` is zero on entry, and holds one more than each feature's latest number.
    """
    indptr, indices, data = source
    new_indptr, new_indices, new_data = out
    intercept, n_used, end = len(slots) - 1, 0, 0
    for group in range(len(bounds) - 1):
        n_earlier = n_used
        for i in range(bounds[group], bounds[group + 1]):
            start, stop = indptr[chosen[i]], indptr[chosen[i] + 1]
            for p in range(start, stop + 1):
                # Unsigned positions spare numba's test for negative indices.
                feature = np.uint32(indices[np.uint64(p)] if p < stop else intercept)
                value = data[np.uint64(p)] if p < stop else constant
                if value == 0:
                    continue
                if slots[feature] <= n_earlier:
                    used[n_used], counts[n_used] = group * len(slots) + feature, 0
                    reach[n_used] = 0 if p < stop else np.inf
                    n_used += 1
                    slots[feature] = n_used
                column = np.uint64(slots[feature] - 1)
                counts[column] += 1
                reach[column] = max(reach[column], abs(value))
                new_indices[end], new_data[end] = column, value
                end += 1
            new_indptr[i + 1] = end
    return n_used


@lean_kernel
def collapse(rows: Rows, n_shared: int, coordinates: Array, shares: Array, squares: Array) -> int:
    """Rewrite the rows in place, from columns to coordinates; return the number of coordinates.

    The columns whose coordinate is -1 are private to a row. They become one new coordinate, and
    ``shares`` receives their direction. ``squares`` receives the rows' squared norms.
    """
    indptr, indices, data = rows
    private, start, end = n_shared, np.uint64(0), 0
    for i in range(len(squares)):
        stop, total, hidden = np.uint64(indptr[i + 1]), 0.0, 0.0
        for p in range(start, stop):
            square = np.float64(data[p]) ** 2
            total += square
            hidden += square if coordinates[np.uint64(indices[p])] < 0 else 0.0
        norm = math.sqrt(hidden)
        for p in range(start, stop):
            column = np.uint64(indices[p])
            if coordinates[column] < 0:
                coordinates[column], shares[column] = private, data[p] / norm
            else:
                indices[end], data[end] = coordinates[column], data[p]
                end += 1
        if hidden:
            indices[end], data[end] = private, norm
            private, end = private + 1, end + 1
        start, indptr[i + 1], squares[i] = stop, end, total
    return private


@lean_kernel
def raise_to_largest(indices: Array, data: Array, largest: Array) -> None:
    """Raise ``largest`` to each column's largest absolute value."""
    for p in range(len(data)):
        column = np.uint64(indices[p])
        largest[column] = max(largest[column], abs(data[p]))


@lean_kernel
def append_mixed(
    source: Rows, constant: float, mix: Array, places: Array, width: int, first: int, out: Rows
) -> None:
    """Write ``(mix[0] x, mix[1] x, ...)`` for each row and its constant, from row ``first`` on.

    Each copy is ``width`` columns wide, and ``places`` gives the column of each feature in it.
    """
    indptr, indices, data = source
    new_indptr, new_indices, new_data = out
    end = new_indptr[first]
    for i in range(len(indptr) - 1):
        for copy, share in enumerate(mix):
            for p in range(indptr[i], indptr[i + 1] + 1 if share else 0):
                is_constant = p == indptr[i + 1]
                if value := constant if is_constant else data[p]:
                    new_indices[end] = copy * width + places[-1 if is_constant else indices[p]]
                    new_data[end] = share * value
                    end += 1
        new_indptr[first + i + 1] = end


@lean_kernel
def project(weights: Rows, places: Array, readin: Rows, out: Array) -> None:
    """Add ``weights @ readin`` to ``out.T``. Weight j has row ``places[j] - 1``, if any."""
    indptr, indices, data = weights
    starts, coordinates, shares = readin
    for task in range(len(indptr) - 1):
        for p in range(indptr[task], indptr[task + 1]):
            place = places[indices[p]]
            if place:
                for q in range(starts[place - 1], starts[place]):
                    out[coordinates[q], task] += data[p] * shares[q]
