"""Graphs of tasks, as symmetric CSR arrays of edge weights with an empty diagonal."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np
import scipy.sparse as sp

from ..._data import check_matrix
from ..._runtime import Array, Matrix, MatrixLike, Sparse, undirected
from ..._similarity import TanimotoNeighbors


def from_pairs(pairs: Array, n_tasks: int) -> Sparse:
    """Link each pair of task numbers once, with weight 1."""
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return undirected(pairs, np.ones(len(pairs)), n_tasks).sign()


def from_user(graph: MatrixLike, names: Sequence[Hashable]) -> Sparse:
    """Take pairs of names, or a matrix, of whose two weights for an edge the larger counts."""
    shape, square = getattr(graph, "shape", None), (len(names), len(names))
    if shape is None or (shape != square and shape[1:] == (2,) and not sp.issparse(graph)):
        return from_pairs(number_pairs(graph, names, "graph"), len(names))
    if shape != square:
        raise ValueError(f"graph has shape {shape}; expected {square}, or a list of pairs.")
    links = sp.csr_array(check_matrix(graph, "graph"), dtype=np.float64)
    if links.min() < 0:
        raise ValueError(
            f"graph has a negative weight, {links.min():g}. Pass the adjacency matrix, "
            "not the Laplacian."
        )
    upper = sp.triu(links.maximum(links.T), 1, "csr")
    return upper + upper.T


def number_pairs(edges: MatrixLike, names: Sequence[Hashable], name: str) -> Array:
    """Number the pairs of names, except those with a task that this fit lacks, as a fold may."""
    if not isinstance(edges, Collection):
        raise ValueError(f"{name} must be a list of pairs of tasks; got {edges!r:.80}.")
    numbers, pairs = {task: number for number, task in enumerate(names)}, []
    for edge in np.asarray(edges).tolist() if hasattr(edges, "shape") else edges:
        if isinstance(edge, str) or not hasattr(edge, "__len__") or len(edge) != 2:
            raise ValueError(f"Each edge of {name} must be a pair of tasks; got {edge!r:.80}.")
        pairs.append(
            [numbers.get(tuple(end) if isinstance(end, list) else end, -1) for end in edge]
        )
    known = [pair for pair in pairs if min(pair) >= 0]
    if pairs and not known:
        raise ValueError(f"No edge of {name} joins two tasks, which have names like {names[0]!r}.")
    return np.array(known, np.intp).reshape(-1, 2)


def nearest_pairs(points: Matrix, queries: Matrix | None, k: int, n_jobs: int | None) -> Array:
    """Pair each query, or each point, with the k most Tanimoto-similar points that overlap it."""
    k = min(k, points.shape[0] - (queries is None))
    if not k:
        return np.empty((0, 2), np.intp)
    distances, indices = TanimotoNeighbors(k, n_jobs=n_jobs).fit(points).kneighbors(queries)
    return np.c_[np.nonzero(distances < 1)[0], indices[distances < 1]]
