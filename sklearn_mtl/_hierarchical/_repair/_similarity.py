"""Which classes are alike, for the rewiring methods that train nothing."""

from ..._data import cosines, sparse_directions
from ..._runtime import Array, Matrix, Sparse
from ..._similarity import TanimotoNeighbors

#: See `sparse_directions`.
_FAINT = 0.1


def nearest_classes(X: Matrix, members: Sparse, k: int, n_jobs: int | None) -> tuple[Array, Array]:
    """Return the cosines and the numbers of each class's ``k`` most similar, best first."""
    # Common words add up in a large class, which would make it the neighbour of every other.
    directions = sparse_directions(X, members, _FAINT, common=0.0, n_jobs=n_jobs)
    distances, neighbors = TanimotoNeighbors(k, n_jobs=n_jobs).fit(directions).kneighbors()
    return cosines(distances), neighbors
