"""The graph penalty of recursive regularisation, and the nodes that have no rows of their own.

The penalty is a weighted sum of ``|w_a - w_b|^2 / 2`` over the edges, where each root also has an
edge to zero. A class on an inner node gets an extra leaf, so no two classes are neighbours. Dead
ends are left out and chains become single links, which changes no class's best weights. Write W for
the classes' weights and Z for the remaining nodes', and split the links' Laplacian to match::

    penalty = tr(W' D W - 2 W' B Z + Z' M Z) / 2,      D diagonal

Given Z, class t pays ``D_t / 2`` times its squared distance from its *prior*, row t of
``inv(D) B Z``. With U the classes' best offsets from their priors, and ``H = M - B' inv(D) B``, the
objective as a function of Z has the gradient ``G = H Z - B' U``. Its Hessian lies between H and M.
So the step ``-inv(M) G`` descends, and Z is within ``tr(G' inv(H) G) / 2`` of the minimum.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from ..._data import Hierarchy
from ..._runtime import Array, kernel_arrays, like_weights, undirected
from ._inner_step import factorise
from ._skeleton import find_chains, leads_to


class GraphPenalty:
    """The matrices above, for a hierarchy whose ``nodes`` are the classes.

    Attributes
    ----------
    edges : ndarray of shape (n_edges, 2)
        Parent and child, by their numbers in the hierarchy. Extra leaves follow, and zero is last.
    weights : ndarray of shape (n_edges,)
    is_tie : ndarray of shape (n_edges,)
        Whether the edge's parent is zero.
    node_degrees : ndarray
        The sum of each node's edges, numbered as in ``edges``.
    leaves : ndarray of shape (n_classes,)
        The classes, numbered as in ``edges``.
    chains : ndarray of shape (n_edges,)
        The link that each edge is part of.
    links : ndarray of shape (n_links, 2)
        The lower and the higher end, as rows of W stacked on Z and then on zero.
    degrees : ndarray of shape (n_classes,)
        The diagonal of D.
    pulls : sparse array of shape (n_classes, n_inner)
        B.
    unloaded : tuple of ndarray
        The CSR arrays of H.
    factors : tuple
        Those of M and of H.
    """

    def __init__(self, hierarchy: Hierarchy, nodes: Array) -> None:
        edges, self.leaves, zero = _with_extra_leaves(hierarchy, nodes)
        edges = _tied_to_zero(edges, self.leaves, zero)
        is_class = np.bincount(self.leaves, minlength=zero + 1) > 0
        is_kept = is_class | (np.arange(zero + 1) == zero)
        self.edges = edges = edges[leads_to(edges, is_kept)]
        self.is_tie = edges[:, 0] == zero
        is_kept[edges[self.is_tie, 1]] = True

        # A chain from one class to another keeps a node, so that they do not become neighbours.
        chains, ends = find_chains(edges, is_kept)
        is_bridge = is_class[ends[chains]].all(axis=1) & is_class[edges[:, 1]]
        is_kept[edges[is_bridge, 0]] = True
        self.chains, ends = find_chains(edges, is_kept)

        inner = np.setdiff1d(ends, np.append(self.leaves, zero))
        self.n_inner, places = len(inner), np.zeros(zero + 1, np.intp)
        places[np.r_[self.leaves, inner, zero]] = np.arange(len(nodes) + len(inner) + 1)
        self.links = np.sort(places[ends], axis=1)
        self.set_weights(np.ones(len(edges)))

    def depth(self) -> float:
        """Return the most edges between a node and zero, which bounds the entries of ``inv(H)``."""
        zero = self.edges[self.is_tie, 0][0]
        depths = dijkstra(undirected(self.edges, np.ones(len(self.edges)), zero + 1), indices=zero)
        return float(depths[self.edges].max())

    def set_weights(self, weights: Array) -> None:
        """Give each edge a positive weight."""
        self.weights, self.link_weights = weights, 1 / np.bincount(self.chains, 1 / weights)
        self.node_degrees = np.bincount(self.edges.ravel(), weights.repeat(2))
        n_classes = len(self.leaves)
        links = undirected(self.links, self.link_weights, n_classes + self.n_inner + 1)
        degrees = links.sum(axis=1)
        inner = (sp.diags_array(degrees) - links).tocsr()[n_classes:-1, n_classes:-1]
        self.degrees, links = degrees[:n_classes], links[:n_classes, n_classes:-1]
        self.pulls = like_weights(links)
        unloaded = (inner - links.T @ (links / self.degrees[:, None])).tocsr()
        self.unloaded = kernel_arrays(unloaded, float)
        self.factors = factorise(inner), factorise(unloaded)


def _with_extra_leaves(hierarchy: Hierarchy, nodes: Array) -> tuple[Array, Array, int]:
    """Return the edges, the classes' nodes and the number of nodes, with every class on a leaf."""
    edges = hierarchy.edges[hierarchy.edges[:, 0] != hierarchy.edges[:, 1]]
    is_inner = np.isin(nodes, edges[:, 0])
    leaves = nodes.copy()
    leaves[is_inner] = hierarchy.n_nodes + np.arange(is_inner.sum())
    edges = np.r_[edges, np.c_[nodes, leaves][is_inner]]
    return edges, leaves, hierarchy.n_nodes + int(is_inner.sum())


def _tied_to_zero(edges: Array, leaves: Array, zero: int) -> Array:
    """Return the edges of the components that hold a class, and one from zero to each root."""
    ties = np.bincount(edges[:, 1], minlength=zero) == 0
    # A component that is all cycles has no root, so its first node is tied to zero.
    _, components = connected_components(undirected(edges, np.ones(len(edges)), zero))
    firsts = np.unique(components, return_index=True)[1]
    ties[firsts[np.bincount(components, ties) == 0]] = True
    # Two nodes that are each other's parents share one edge.
    edges = edges[np.unique(np.sort(edges) @ [zero, 1], return_index=True)[1]]
    edges = np.r_[edges, np.c_[np.full(ties.sum(), zero), np.flatnonzero(ties)]]
    return edges[np.isin(components[edges[:, 1]], components[leaves])]
