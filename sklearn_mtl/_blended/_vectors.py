"""Evidence from an encoder's vectors. Every model here has a closed form.

- A class's *centroid* is the direction of the mean of its vectors.
- *Whitening* by the scatter within the classes, shrunk halfway to a sphere, mutes the directions in
  which examples of one class differ. It is linear discriminant analysis with cosines.
- *Kernel ridge* regresses the classes on ``exp(2 (cos - 1))``: ``W = inv(K + 0.1 I) Y``.
- The *ridge of the terms* does so on the cosines of the same points' terms. An encoder also sees
  shared words, so this tells the blend how much of the kernel ridge it has counted already.
- An *encoded profile* is the direction of ``exp(10 cos)`` over the *landmarks*, which are the
  centroids of the external classes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .._base import scores, typical_length
from .._runtime import Array, Matrix, Sparse, like_weights
from ._documents import Documents, directions
from ._wording import tightness

_RIDGE, _TERMS_RIDGE = 0.1, 0.7
#: The most points of the kernel, whose cost is their cube. More rows are averaged within classes.
MOST_POINTS = 3500


@dataclass(frozen=True, eq=False)
class VectorModels:
    """Arrays have a row a class, but for the first two, the points and the landmarks."""

    mean: Array
    whitening: Array
    centroids: Array
    whitened_centroids: Array
    #: The mean of the centroids of its nearest ancestors.
    ancestor_centroids: Array
    tightness: Array
    #: These four are empty if there are more classes than the kernel may have points.
    points: Array
    ridge_weights: Array
    #: As `scores` takes them, and divided by the length of a typical row.
    term_points: Matrix
    term_weights: Array
    landmarks: Array | None
    profiles: Array | None

    @classmethod
    def learn(
        cls,
        documents: Documents,
        members: Sparse,
        lineage: Sparse,
        nearest: Sparse,
        landmarks: Array | None,
    ) -> Self:
        """``members`` holds the rows' weights. ``nearest`` has shares of ``lineage``'s columns."""
        vectors, shares = documents.vectors, like_weights(normalize(members, "l1"))
        means, mean = shares @ vectors, vectors.mean(axis=0)
        whitening, centroids = _whitening(vectors, means, like_weights(members)), directions(means)
        return cls(
            mean,
            whitening,
            centroids,
            directions((means - mean) @ whitening) * means.any(axis=1, keepdims=True),
            like_weights(nearest) @ directions(lineage.T @ centroids),
            tightness(vectors, members.sign()),
            *_ridges(documents, shares),
            landmarks,
            None if landmarks is None else directions(shares @ _profiles(vectors, landmarks)),
        )

    def of(self, documents: Documents) -> Iterator[tuple[str, Array]]:
        """Yield its `KINDS` that depend on the row."""
        vectors = documents.vectors
        yield "centroid", vectors @ self.centroids.T
        whitened = directions((vectors - self.mean) @ self.whitening)
        yield "whitened centroid", whitened @ self.whitened_centroids.T
        yield "centroid of the ancestor", vectors @ self.ancestor_centroids.T
        yield "kernel ridge", _kernel(vectors, self.points) @ self.ridge_weights
        yield "ridge of the terms", _products(documents.terms, self.term_points) @ self.term_weights
        if self.landmarks is not None and self.profiles is not None:
            yield "encoded profile", _profiles(vectors, self.landmarks) @ self.profiles.T


def _whitening(vectors: Array, means: Array, weights: Sparse) -> Array:
    scatter = (vectors.T * weights.sum(axis=0)) @ vectors - (means.T * weights.sum(axis=1)) @ means
    spread = np.trace(scatter, dtype=np.float64) / len(scatter)
    # With one row a class, the scatter is only rounding.
    scatter = scatter / spread if spread * len(scatter) > 1e-3 * weights.sum() else 0 * scatter
    factor = np.linalg.cholesky(scatter.astype(np.float64) + np.eye(len(scatter)))
    return np.linalg.inv(factor).T.astype(np.float32)


def _profiles(vectors: Array, landmarks: Array) -> Array:
    return directions(np.exp(10 * (vectors @ landmarks.T)))


def _kernel(vectors: Array, points: Array) -> Array:
    return np.exp(2 * (vectors @ points.T - 1))


def _products(terms: Matrix, points: Matrix) -> Array:
    return scores(terms, points, np.zeros(points.shape[0])).astype(np.float32, copy=False)


def _ridges(documents: Documents, shares: Sparse) -> tuple[Array, Array, Matrix, Array]:
    """Return the points and their weights, as points x classes, for the vectors and the terms."""
    sizes = np.diff(shares.indptr)
    limits = np.arange(min(sizes.max(), MOST_POINTS) + 1)
    n_at_least = len(sizes) - np.searchsorted(np.sort(sizes), limits[1:])
    counts = np.minimum(sizes, np.searchsorted(n_at_least.cumsum(), MOST_POINTS, "right"))
    targets = np.zeros((counts.sum(), len(sizes)), np.float32)
    if not counts.any():
        no_terms = sp.csc_array((0, documents.shape[1]), dtype=np.float32)
        return documents.vectors[:0], targets, no_terms, targets
    targets[np.arange(len(targets)), np.arange(len(sizes)).repeat(counts)] = 1

    def solve(gram: Array, ridge: float) -> Array:
        gram.flat[:: len(gram) + 1] = 1 + ridge
        factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
        return scipy.linalg.cho_solve(factor, targets, check_finite=False)

    # Each class deals its rows to its points in turn.
    turns = np.arange(shares.nnz) - shares.indptr[:-1].repeat(sizes)
    owners = (counts.cumsum() - counts).repeat(sizes) + turns % counts.repeat(sizes)
    groups = sp.csr_array((shares.data, (owners, shares.indices)), (len(targets), len(documents)))
    points = directions(groups @ documents.vectors)
    rows = like_weights(sp.csr_array(normalize(groups @ documents.terms)))
    columns = rows.tocsc()
    return (
        points,
        solve(_kernel(points, points), _RIDGE),
        columns / np.float32(typical_length(documents.terms)),
        solve(_products(rows, columns), _TERMS_RIDGE),
    )
