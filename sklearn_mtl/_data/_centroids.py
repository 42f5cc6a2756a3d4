"""A point for each class, by which to tell how alike two classes are.

``members`` is always CSR classes x rows, and may hold the rows' weights.
"""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .._runtime import Array, Matrix, Sparse


def centroids(X: Matrix, members: Sparse, *, unit: bool = False) -> Matrix:
    """Return the mean row of each class or, with ``unit``, its direction."""
    means = normalize(members, "l1") @ X
    return normalize(means, copy=False) if unit else means


def sparse_directions(X: Matrix, members: Sparse, faint: float, common: float) -> Sparse:
    """Return the direction of each class as float32 CSR, without its faint entries.

    Entries under the share ``faint`` of a class's largest barely affect which classes are alike.
    Features that over the share ``common`` of the classes have weigh less, the more have them.
    """
    sums = sp.csr_array(members @ X)
    sums.eliminate_zeros()
    shares = np.bincount(sums.indices).clip(1) / (sums.shape[0] + 1)
    sums.data *= -np.log(np.maximum(shares, common))[sums.indices]
    # scikit-learn's normalize would first sort the indices.
    lengths = np.diff(sums.indptr)
    starts, lengths = sums.indptr[:-1][lengths > 0], lengths[lengths > 0]
    sums.data /= np.repeat(np.maximum.reduceat(np.abs(sums.data), starts), lengths)
    sums.data[np.abs(sums.data) < faint] = 0
    sums.data /= np.repeat(np.sqrt(np.add.reduceat(sums.data**2, starts)), lengths)
    sums.eliminate_zeros()
    return sums.astype(np.float32)


def cosines(distances: Array) -> Array:
    """Convert Tanimoto distances between unit vectors, where ``1 - distance = cos / (2 - cos)``."""
    return 2 * (1 - distances) / (2 - distances)
