"""Rewiring by the similarity of classes, without training a classifier.

A leaf class is a *stray* if none of its most similar classes is near it in the hierarchy. The other
classes are *settled*: they stay, and decide where the strays go.
"""

import math

import numpy as np
import scipy.sparse as sp

from ..._data import Hierarchy
from ..._runtime import Array, Sparse
from ._draft import Draft, Node
from ._problem import Problem
from ._similarity import nearest_classes

_MOST_NEIGHBORS = 10
#: This many times as many classes have a say in which neighbour a stray joins.
_VOTERS = 3
#: "Near" is so narrow that a class placed at random has a neighbour there about this often.
_CHANCE = 0.2
#: A class overwhelms a node that has under three times its rows, in classes under half its size.
#: The way down to that node would then draw the documents of other large classes.
_ROOM, _OVERSIZE = 3, 2


def rewire(
    problem: Problem,
    draft: Draft,
    n_neighbors: int | None,
    min_similarity: float,
    n_jobs: int | None,
) -> None:
    """Move each stray to its settled neighbours. Two that are each other's nearest get a node."""
    hierarchy, classes = problem.hierarchy.with_single_root(), problem.classes
    k = n_neighbors or min(_MOST_NEIGHBORS, math.ceil(math.sqrt(len(classes)) / 2))
    if len(classes) < 2:
        return
    members = problem.members
    n_voters = min(_VOTERS * k, len(classes) - 1)
    similarities, neighbors = nearest_classes(problem.X, members, n_voters, n_jobs)
    similarities[similarities <= min_similarity] = 0

    nodes = hierarchy.index(classes)
    is_leaf = hierarchy.is_leaf[nodes]
    is_stray = is_leaf & similarities.any(axis=1)
    is_stray &= ~(_are_near(hierarchy, nodes, neighbors[:, :k]) * similarities[:, :k]).any(axis=1)
    ancestors, sizes = hierarchy.ancestors(nodes).astype(float), members.sum(axis=1)
    hosts = _most_central(ancestors, neighbors, similarities * ~is_stray[neighbors], k)
    is_settled = ~is_stray & (sizes > 0)
    loads = zip(sizes * is_settled @ ancestors, is_settled @ ancestors, strict=True)
    load: dict[Node, tuple[float, float]] = dict(zip(hierarchy.nodes.tolist(), loads, strict=True))

    def new_parent(host: int, size: float) -> Node:
        """Return the lowest node above the host that a class of this size does not overwhelm."""
        path = draft.path(classes[host])[: -1 if is_leaf[host] else None]
        for node in path[:0:-1]:
            n_rows, n_classes = load[node]
            if n_rows >= _ROOM * size or _OVERSIZE * n_rows >= n_classes * size:
                return node
        return path[1] if path[1:] and hierarchy is problem.hierarchy else None

    for stray in np.flatnonzero(is_stray):
        label, nearest = classes[stray], neighbors[stray, 0]
        if is_stray[nearest] and neighbors[nearest, 0] == stray:
            if stray < nearest:
                host, other = max(hosts[stray], hosts[nearest]), classes[nearest]
                if host < 0:
                    parent = draft.common_ancestor(label, other)
                else:
                    parent = new_parent(host, sizes[stray] + sizes[nearest])
                draft.join("rewire", label, other, parent)
        elif hosts[stray] >= 0:
            parent = new_parent(hosts[stray], sizes[stray])
            if parent != draft.parent(label):
                draft.move("rewire", label, parent)


def _are_near(hierarchy: Hierarchy, nodes: Array, neighbors: Array) -> Array:
    """Tell whether each neighbour lies under a small ancestor of its class, or the smallest."""
    ancestors = hierarchy.ancestors(nodes)
    sizes = ancestors.sum(axis=0)[ancestors.indices]
    smallest = np.minimum.reduceat(np.where(sizes > 1, sizes, len(nodes)), ancestors.indptr[:-1])
    limits = np.maximum(smallest, _CHANCE * len(nodes) / neighbors.shape[1])
    near = ancestors.copy()
    near.data = sizes <= limits.repeat(np.diff(ancestors.indptr))
    return np.column_stack([(near * ancestors[b]).sum(axis=1) > 0 for b in neighbors.T])


def _most_central(ancestors: Sparse, neighbors: Array, votes: Array, k: int) -> Array:
    """Of each class's first ``k`` neighbours, return the voter nearest to all voters, or -1."""
    n_classes, n_voters = neighbors.shape
    indptr = np.arange(n_classes + 1) * n_voters
    ballots = sp.csr_array((votes.ravel(), neighbors.ravel(), indptr), (n_classes, n_classes))
    by_node, neighbors, votes = ballots @ ancestors, neighbors[:, :k], votes[:, :k]
    support = np.column_stack([(by_node * ancestors[b]).sum(axis=1) for b in neighbors.T])
    best = (support * (votes > 0)).argmax(axis=1)
    return np.where(votes.any(axis=1), neighbors[np.arange(n_classes), best], -1)
