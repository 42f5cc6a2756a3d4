"""From a block's solution to sparse weights, without a dense tasks x features array."""

import numpy as np
import scipy.sparse as sp

from .._jit import kernel
from .._typing import Array, Rows, Sparse
from ._design import Design
from ._lanes import as_lanes, store, zero_like, zeros
from ._sweeps import row_dot


def pruned_weights(design: Design, coordinates: Array, n_tasks: int, prune: float) -> Sparse:
    """Return the weights of the first ``n_tasks`` lanes as CSR tasks x weights.

    A weight's *effect* is the most that it adds to the score of any training row, which does not
    depend on the feature's unit. Weights stay if their effect exceeds ``prune``. Where even a
    task's largest effect is under 1, as under a strong penalty, the threshold shrinks with it.
    """
    width, readout = coordinates.shape[1], design.readout
    # Only the pages that the kernel writes to take up memory.
    positions = np.empty((width, len(design.used)), np.int32)
    values = np.empty(positions.shape, np.float32)
    counts, spill = np.zeros(width, np.int64), zeros(1, width)
    _collect(
        (readout.indptr, readout.indices, readout.data),
        design.reach,
        as_lanes(coordinates),
        np.float32(prune),
        as_lanes(spill),
        spill[0],
        positions,
        values,
        counts,
    )
    kept = [np.s_[task, : counts[task]] for task in range(n_tasks)]
    data = np.concatenate([values[span] for span in kept])
    indices = design.used[np.concatenate([positions[span] for span in kept])]
    index_type = sp.get_index_dtype(maxval=max(design.n_weights, len(data)))
    indptr = np.r_[0, np.cumsum(counts[:n_tasks])].astype(index_type)
    return sp.csr_array((data, indices.astype(index_type), indptr), (n_tasks, design.n_weights))


@kernel
def _collect(
    readout: Rows,
    reach: Array,
    coordinates: Array,
    prune: float,
    spill: Array,
    spilled: Array,
    positions: Array,
    values: Array,
    counts: Array,
) -> None:
    """Append each lane's kept weights to its row. ``spilled`` views ``spill`` lane by lane."""
    largest = zero_like(coordinates)
    for j in range(len(reach)):
        if reach[j] < np.inf:
            largest = np.maximum(largest, abs(row_dot(readout, j, coordinates, j)) * reach[j])
    threshold = prune * np.minimum(largest, 1.0)

    for j in range(len(reach)):
        weight = row_dot(readout, j, coordinates, j)
        keep = abs(weight) > threshold / reach[j]
        if np.any(keep):
            store(spill, 0, np.where(keep, weight, 0.0))
            for lane in range(len(counts)):
                # Written whether kept or not, because a branch here could not be predicted.
                positions[lane, counts[lane]] = j
                values[lane, counts[lane]] = spilled[lane]
                counts[lane] += spilled[lane] != 0
