"""The graph penalty of recursive regularisation, and the nodes that have no rows of their own.

The penalty is a weighted sum of ``|w_a - w_b|^2 / 2`` over the edges, where each root also has an
edge to zero. A class on an inner node gets an extra leaf, so no two classes are neighbours. Write W
for the classes' weights and Z for the other nodes', and split the graph's Laplacian to match::

    penalty = tr(W' D W - 2 W' B Z + Z' M Z) / 2,      D diagonal

Given Z, class t pays ``D_t / 2`` times its squared distance from row t of ``inv(D) B Z``. Given W,
the best Z is ``inv(M) B' W``.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from .._hierarchy import Hierarchy
from .._sparse import like_weights, squared, undirected
from .._typing import Array, Sparse
from ._cholesky import Cholesky


class GraphPenalty:
    """The matrices D, B and M of a hierarchy whose ``nodes`` are the classes.

    Attributes
    ----------
    edges : ndarray of shape (n_edges, 2)
        Parent and child, as rows of W stacked on Z.
    parents : ndarray of shape (n_edges,)
        The parent again, by its number in the hierarchy.
    weights : ndarray of shape (n_edges,)
    degrees, inner_degrees : ndarray
        The diagonals of D and M.
    """

    def __init__(self, hierarchy: Hierarchy, nodes: Array) -> None:
        edges, nodes, n_nodes = _with_extra_leaves(hierarchy, nodes)
        ties = np.bincount(edges[:, 1], minlength=n_nodes) == 0
        # A component that is all cycles has no root, so its first node is tied to zero.
        _, components = connected_components(undirected(edges, np.ones(len(edges)), n_nodes))
        firsts = np.unique(components, return_index=True)[1]
        ties[firsts[np.bincount(components, ties) == 0]] = True
        # Two nodes that are each other's parents share one edge.
        edges = edges[np.unique(np.sort(edges) @ [n_nodes, 1], return_index=True)[1]]

        order = np.r_[nodes, np.setdiff1d(np.arange(n_nodes), nodes)]
        self.edges, self.parents, self._ties = np.argsort(order)[edges], edges[:, 0], ties[order]
        self.n_inner = n_nodes - len(nodes)
        self.set_weights(np.ones(len(edges)))

    def set_weights(self, weights: Array) -> None:
        """Give each edge a positive weight."""
        links = undirected(self.edges, weights, len(self._ties))
        degrees, n_classes = links.sum(axis=1) + self._ties, len(self._ties) - self.n_inner
        self.weights = weights
        self.degrees, self.inner_degrees = degrees[:n_classes], degrees[n_classes:]
        self._inner = (sp.diags_array(degrees) - links).tocsr()[n_classes:, n_classes:]
        links = links[:n_classes, n_classes:]
        means = (links / self.degrees[:, None]).tocsr()
        self._pull, self._means = like_weights(links.T), like_weights(means)
        self._factors = Cholesky(self._inner)
        self._unloaded_factors = Cholesky(self._inner - links.T @ means)

    def priors(self, Z: Sparse) -> Sparse:
        """Return the point that each class is pulled towards."""
        return self._means @ Z

    def smooth(self, W: Sparse, floors: Array) -> tuple[Sparse, float]:
        """Return the best Z without entries under each feature's floor, and the penalty there."""
        Z, explained = self._factors.solve(self._pull @ W, floors)
        return Z, (self.degrees @ squared(W).sum(axis=1) - explained) / 2

    def gap(self, W: Sparse, Z: Sparse) -> float:
        """Bound what better Z could gain, where W are the classes' best weights for this Z.

        As a function of Z, the objective has the gradient ``G = M Z - B' W``, and its Hessian is at
        least ``H = M - B' inv(D) B``. So it is within ``tr(G' inv(H) G) / 2`` of its minimum.
        """
        gradient = self._inner @ Z - self._pull @ W
        return self._unloaded_factors.trace(gradient) / 2


def _with_extra_leaves(hierarchy: Hierarchy, nodes: Array) -> tuple[Array, Array, int]:
    """Return the edges, the classes' nodes and the number of nodes, with every class on a leaf."""
    edges = hierarchy.edges[hierarchy.edges[:, 0] != hierarchy.edges[:, 1]]
    is_inner = np.isin(nodes, edges[:, 0])
    leaves = nodes.copy()
    leaves[is_inner] = hierarchy.n_nodes + np.arange(is_inner.sum())
    edges = np.r_[edges, np.c_[nodes, leaves][is_inner]]
    return edges, leaves, hierarchy.n_nodes + int(is_inner.sum())
