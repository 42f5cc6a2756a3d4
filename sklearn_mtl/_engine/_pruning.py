"""The one rule by which weights are dropped, for dense blocks and for sparse weights.

A weight's *effect* is the most that it adds to the score of any training row, which does not
depend on the feature's unit. Weights stay if their effect exceeds ``prune``. Where even a task's
largest effect is under 1, as under a strong penalty, the threshold shrinks with it.
"""

import numpy as np
import scipy.sparse as sp

from .._runtime import Array, Rows, Sparse, index_dtype, lean_kernel, offsets, trailing_zeros
from ._design import Design
from ._lanes import as_lanes, zero_like
from ._sweeps import row_dot

_LOOK_AHEAD = 24


def pruned_weights(design: Design, coordinates: Array, n_tasks: int, prune: float) -> Sparse:
    """Return the weights of the first ``n_tasks`` lanes as CSR tasks x weights."""
    readout = design.readout.indptr, design.readout.indices, design.readout.data
    masks, counts = np.empty(len(design.used), np.int64), np.zeros(coordinates.shape[1], np.int64)
    _mark(readout, design.reach, as_lanes(coordinates), np.float32(prune), masks, counts)

    starts = offsets(counts)
    positions, values = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.float32)
    _collect(readout, design.used, coordinates, masks, starts.copy(), positions, values)
    index = index_dtype(design.n_weights, len(values))
    arrays: Rows = values, positions.astype(index), starts[: n_tasks + 1].astype(index)
    return sp.csr_array(arrays, (n_tasks, design.n_weights))


def pruned(weights: Sparse, design: Design, prune: float, *, is_one_task: bool = False) -> Sparse:
    """Prune CSR weights with a row for each task, or whose rows are all parts of one."""
    if not (prune and weights.nnz):
        return weights
    reach = np.zeros(design.n_weights, np.float32)
    reach[design.used] = design.reach
    with np.errstate(invalid="ignore"):  # An intercept's reach is infinite, and it may be 0.
        effects = np.abs(weights.data) * reach[weights.indices]
    lengths = np.diff(weights.indptr)
    starts = weights.indptr[:-1][lengths > 0]
    largest = np.maximum.reduceat(np.where(effects < np.inf, effects, 0), starts)
    if is_one_task:
        largest[:] = largest.max()
    kept = np.flatnonzero(effects > np.repeat(prune * np.minimum(largest, 1), lengths[lengths > 0]))
    indptr = kept.searchsorted(weights.indptr).astype(weights.indptr.dtype)
    return sp.csr_array((weights.data[kept], weights.indices[kept], indptr), weights.shape)


@lean_kernel
def _mark(
    readout: Rows, reach: Array, coordinates: Array, prune: float, masks: Array, counts: Array
) -> None:
    """Set a bit of ``masks[j]`` for each lane that keeps weight j, and count them by lane."""
    largest = threshold = zero_like(coordinates)
    for j in range(len(reach)):
        size = abs(row_dot(readout, j, coordinates, min(j + _LOOK_AHEAD, len(reach) - 1)))
        if reach[j] < np.inf:
            largest = np.maximum(largest, size * reach[j])
            threshold = prune * np.minimum(largest, 1.0)
        masks[j] = np.packbits(size > threshold / reach[j])

    # The threshold has only grown, so the few weights that passed it need a second look.
    for j in range(len(reach)):
        if masks[j]:
            mask = np.packbits(abs(row_dot(readout, j, coordinates, j)) > threshold / reach[j])
            masks[j] = mask
            while mask:
                counts[trailing_zeros(mask)] += 1
                mask &= mask - 1


@lean_kernel
def _collect(
    readout: Rows,
    used: Array,
    coordinates: Array,
    masks: Array,
    ends: Array,
    positions: Array,
    values: Array,
) -> None:
    """Append each marked weight to its lane, at ``ends[lane]``."""
    indptr, indices, data = readout
    for j, mask in enumerate(masks):
        while mask:
            lane, weight = trailing_zeros(mask), np.float32(0)
            for p in range(indptr[j], indptr[j + 1]):
                weight += data[p] * coordinates[indices[p], lane]
            positions[ends[lane]], values[ends[lane]] = used[j], weight
            ends[lane] += 1
            mask &= mask - 1
