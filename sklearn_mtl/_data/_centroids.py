"""A point for each class, by which to tell how alike two classes are.

``members`` is always CSR classes x rows, and may hold the rows' weights.
"""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .._runtime import Array, Matrix, Sparse, like_weights, on_threads, thread_runs


def centroids(X: Matrix, members: Sparse, *, unit: bool = False) -> Matrix:
    """Return the mean row of each class or, with ``unit``, its direction."""
    means = normalize(members, "l1") @ X
    return normalize(means, copy=False) if unit else means


def sparse_directions(
    X: Matrix, members: Sparse, faint: float, common: float, n_jobs: int | None = 1
) -> Sparse:
    """Return the direction of each class as float32 CSR, without its faint entries.

    Entries under the share ``faint`` of a class's largest barely affect which classes are alike.
    Features that over the share ``common`` of the classes have weigh less, the more have them.
    """
    # In X's own types, or SciPy would convert X.
    members = like_weights(normalize(members, "max"))
    runs = thread_runs(members.shape[0], X.size, n_jobs)
    parts = on_threads(lambda run: sp.csr_array(members[run] @ X), runs)
    n_users = sum(np.bincount(part.indices, minlength=X.shape[1]) for part in parts)
    rarity = -np.log(np.maximum(np.maximum(n_users, 1) / (members.shape[0] + 1), common), dtype="f")

    def directions(sums: Sparse) -> Sparse:
        sums.data *= rarity[sums.indices]
        sums.data /= _by_row(np.maximum, np.abs(sums.data), sums.indptr)
        sums.data *= np.abs(sums.data) >= faint
        sums.eliminate_zeros()
        sums.data /= np.sqrt(_by_row(np.add, sums.data**2, sums.indptr))
        return sums

    return sp.vstack(on_threads(directions, parts), "csr", np.float32)


def _by_row(function: np.ufunc, data: Array, indptr: Array) -> Array:
    """Give each entry its row's reduction. scikit-learn's normalize would first sort the row."""
    lengths = np.diff(indptr)
    return function.reduceat(data, indptr[:-1][lengths > 0]).repeat(lengths[lengths > 0])


def cosines(distances: Array) -> Array:
    """Convert Tanimoto distances between unit vectors, where ``1 - distance = cos / (2 - cos)``."""
    return 2 * (1 - distances) / (2 - distances)
