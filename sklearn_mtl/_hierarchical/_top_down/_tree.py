"""A hierarchy reduced to the choices that have to be learned.

Every class gets an extra leaf under its node, so that labels on inner nodes need no special case.
Nodes without training rows are then dropped. A node that is left with several children is a *fork*,
and each of its edges a *branch*, which has a linear model. Chains of only children are skipped.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..._data import Hierarchy
from ..._runtime import Array, Sparse, offsets


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes have the hierarchy's numbers. The extra leaf of class c is node ``n_nodes + c``."""

    #: It has a single root.
    hierarchy: Hierarchy
    #: The node of each class.
    class_nodes: Array
    #: The node of each fork. The search begins at the first.
    forks: Array
    #: The branches of fork f are ``starts[f]:starts[f + 1]``.
    starts: Array
    #: The child node of each branch.
    heads: Array
    #: Where each branch leads: to a fork, or to class c as ``~c``.
    targets: Array

    @property
    def tails(self) -> Array:
        """The parent node of each branch."""
        return np.repeat(self.forks, np.diff(self.starts))

    @cached_property
    def is_flat(self) -> bool:
        """Whether the branches are the classes, in order."""
        return np.array_equal(~self.targets, np.arange(len(self.class_nodes)))

    def classes_beneath(self) -> Sparse:
        """Return boolean CSR nodes x classes, with the extra leaves."""
        extra_leaves = sp.eye_array(len(self.class_nodes), dtype=bool)
        return sp.vstack([self.hierarchy.ancestors(self.class_nodes).T, extra_leaves], "csr")

    def edges(self) -> Array:
        """Return the labels at both ends of each branch. An extra leaf has its parent's."""
        nodes = np.r_[np.arange(self.hierarchy.n_nodes), self.class_nodes]
        return self.hierarchy.nodes[np.c_[self.tails, nodes[self.heads]]]


def make_tree(hierarchy: Hierarchy, class_nodes: Array, has_rows: Array, multi_label: bool) -> Tree:
    """Reduce an acyclic hierarchy to the forks above the classes that have rows."""
    labels, hierarchy = hierarchy.nodes[class_nodes], hierarchy.with_single_root()
    class_nodes = hierarchy.index(labels)
    n_nodes, root = hierarchy.n_nodes, int(hierarchy.is_root.argmax())
    is_alive = hierarchy.ancestors(class_nodes[has_rows]).sum(axis=0) > 0
    extra_edges = np.c_[class_nodes, n_nodes + np.arange(len(class_nodes))][has_rows]
    parents, children = np.r_[hierarchy.edges[is_alive[hierarchy.edges[:, 1]]], extra_edges].T

    is_fork = np.bincount(parents, minlength=n_nodes + len(class_nodes)) > 1
    # Rows without labels make even an only child of the root a choice.
    is_fork[root] |= multi_label or not is_fork.any()
    ends = np.arange(len(is_fork))
    ends[parents[~is_fork[parents]]] = children[~is_fork[parents]]
    while (ends[ends] != ends).any():
        ends = ends[ends]

    forks = np.flatnonzero(is_fork)
    forks = np.r_[ends[root], forks[forks != ends[root]]]
    numbers = np.r_[np.zeros(n_nodes, np.int64), ~np.arange(len(class_nodes))]
    numbers[forks] = np.arange(len(forks))
    owners, heads = numbers[parents[is_fork[parents]]], children[is_fork[parents]]
    heads = heads[np.argsort(owners, kind="stable")]
    starts = offsets(np.bincount(owners, minlength=len(forks)))
    return Tree(hierarchy, class_nodes, forks, starts, heads, numbers[ends[heads]])
