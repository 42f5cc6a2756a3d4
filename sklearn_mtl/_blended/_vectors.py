"""Evidence from an encoder's vectors. Every model here has a closed form.

- A class's *centroid* is the direction of the mean of its vectors.
- *Whitening* by the scatter within the classes, shrunk halfway to a sphere, mutes the directions in
  which examples of one class differ. It is linear discriminant analysis with cosines.
- *Kernel ridge* regresses the classes on ``exp(2 (cos - 1))``: ``W = inv(K + 0.1 I) Y``.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .._runtime import Array, Sparse, like_weights
from ._documents import directions

_RIDGE = 0.1
#: The most points of the kernel, whose cost is their cube. More rows are averaged within classes.
_MOST_POINTS = 3500


@dataclass(frozen=True, eq=False)
class VectorModels:
    """Arrays have a row a class, but for the first two and the points."""

    mean: Array
    whitening: Array
    centroids: Array
    whitened_centroids: Array
    #: The mean of the centroids of its nearest ancestors.
    ancestor_centroids: Array
    #: Both are empty if there are more classes than the kernel may have points.
    points: Array
    ridge_weights: Array

    @classmethod
    def learn(cls, vectors: Array, members: Sparse, lineage: Sparse, nearest: Sparse) -> Self:
        """``members`` holds the rows' weights. ``nearest`` has shares of ``lineage``'s columns."""
        shares = like_weights(normalize(members, "l1"))
        means, mean = shares @ vectors, vectors.mean(axis=0)
        weights = like_weights(members)
        scatter = (vectors.T * weights.sum(axis=0)) @ vectors - (
            means.T * weights.sum(axis=1)
        ) @ means
        spread = np.trace(scatter, dtype=np.float64) / len(scatter)
        # With one row a class, the scatter is only rounding.
        scatter = scatter / spread if spread * len(scatter) > 1e-3 * weights.sum() else 0 * scatter
        factor = np.linalg.cholesky(scatter.astype(np.float64) + np.eye(len(scatter)))
        whitening = np.linalg.inv(factor).T.astype(np.float32)
        centroids = directions(means)
        whitened = directions((means - mean) @ whitening) * means.any(axis=1, keepdims=True)
        above = like_weights(nearest) @ directions(lineage.T @ centroids)
        return cls(mean, whitening, centroids, whitened, above, *_kernel_ridge(vectors, shares))

    def of(self, vectors: Array) -> tuple[Array, Array, Array, Array]:
        """Return the cosines with the three kinds of centroid, and the ridge's scores."""
        return (
            vectors @ self.centroids.T,
            directions((vectors - self.mean) @ self.whitening) @ self.whitened_centroids.T,
            vectors @ self.ancestor_centroids.T,
            _kernel(vectors, self.points) @ self.ridge_weights,
        )


def _kernel(vectors: Array, points: Array) -> Array:
    return np.exp(2 * (vectors @ points.T - 1))


def _kernel_ridge(vectors: Array, shares: Sparse) -> tuple[Array, Array]:
    """Return the points and their weights, as points x classes."""
    sizes = np.diff(shares.indptr)
    limits = np.arange(min(sizes.max(), _MOST_POINTS) + 1)
    n_at_least = len(sizes) - np.searchsorted(np.sort(sizes), limits[1:])
    counts = np.minimum(sizes, np.searchsorted(n_at_least.cumsum(), _MOST_POINTS, "right"))
    if not counts.any():
        return vectors[:0], np.zeros((0, len(sizes)), np.float32)
    # Each class deals its rows to its points in turn.
    turns = np.arange(shares.nnz) - shares.indptr[:-1].repeat(sizes)
    owners = (counts.cumsum() - counts).repeat(sizes) + turns % counts.repeat(sizes)
    groups = sp.csr_array((shares.data, (owners, shares.indices)), (counts.sum(), len(vectors)))
    points = directions(groups @ vectors)
    gram, targets = _kernel(points, points), np.zeros((len(points), len(sizes)), np.float32)
    gram.flat[:: len(points) + 1] = 1 + _RIDGE
    targets[np.arange(len(points)), np.arange(len(sizes)).repeat(counts)] = 1
    factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    return points, scipy.linalg.cho_solve(factor, targets, check_finite=False)
