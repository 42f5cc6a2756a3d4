"""The part of a taxonomy's graph that bears on its classes.

Edges have no direction here. A branch that leads to no class pulls on nothing and lies on no path
between classes. A chain of nodes with two edges each acts as one edge, as springs in series do.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..._runtime import Array, kernel, undirected


def leads_to(edges: Array, is_kept: Array) -> Array:
    """Return whether each edge stays, once dead ends that hold no kept node are cut back."""
    degrees = np.bincount(edges.ravel(), minlength=len(is_kept))
    neighbors = np.zeros(len(is_kept), np.int64)
    np.add.at(neighbors, edges.ravel(), edges[:, ::-1].ravel())
    _peel(degrees, neighbors, is_kept)
    return degrees[edges].min(axis=1) > 0


@kernel
def _peel(degrees: Array, neighbors: Array, is_kept: Array) -> None:
    """``neighbors`` sums the numbers of each node's neighbours, and so names its last one."""
    for node in range(len(degrees)):
        while degrees[node] == 1 and not is_kept[node]:
            last = neighbors[node]
            degrees[node] = 0
            degrees[last] -= 1
            neighbors[last] -= node
            node = last


def find_chains(edges: Array, is_kept: Array) -> tuple[Array, Array]:
    """Return the chain of each edge, and the two ends of each chain. A chain may be one edge."""
    is_passed = (np.bincount(edges.ravel(), minlength=len(is_kept)) == 2) & ~is_kept
    nodes, owners = edges.ravel(), np.arange(len(edges)).repeat(2)
    passed = np.flatnonzero(is_passed[nodes])
    joints = owners[passed[np.argsort(nodes[passed], kind="stable")]].reshape(-1, 2)
    chains = connected_components(undirected(joints, np.ones(len(joints)), len(edges)))[1]
    ends = np.flatnonzero(~is_passed[nodes])
    return chains, nodes[ends[np.argsort(chains[owners[ends]], kind="stable")]].reshape(-1, 2)
