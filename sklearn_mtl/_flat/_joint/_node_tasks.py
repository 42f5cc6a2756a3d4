"""A binary task for every node of several hierarchies, and the edges between those tasks."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._data import Hierarchy, class_nodes
from ..._engine import Tasks
from ..._runtime import Array, Sparse, offsets
from ._label_tables import StackedLabels
from ._links import nearest_pairs
from ._problem import Coverage


@dataclass(frozen=True, eq=False)
class NodeTasks:
    """The tasks of one hierarchy: its classes, and then the *inner* nodes above them.

    A class's positive rows are its own, and an inner node's are those at or below it. A class on an
    inner node thus has two tasks, which are linked. A single root has no negative row, and no task.
    """

    names: list[Any]
    n_classes: int
    #: CSR, tasks x rows: 1 for the positive rows.
    members: Sparse
    #: The numbers of a parent's task and a child's, in two columns.
    pairs: Array

    @classmethod
    def build(cls, hierarchy: Hierarchy, classes: Array, members: Sparse) -> Self:
        nodes = class_nodes(hierarchy, classes)
        ranks = hierarchy.ancestor_ranks(nodes)
        is_inner = (ranks > 1).sum(axis=0) > 0
        if np.count_nonzero(hierarchy.is_root) == 1:
            is_inner &= ~hierarchy.is_root
        inner = np.flatnonzero(is_inner)

        tasks = np.full(hierarchy.n_nodes, -1)
        tasks[nodes] = np.arange(len(nodes))
        tasks[inner] = len(nodes) + np.arange(len(inner))
        pairs = np.r_[tasks[hierarchy.edges], np.c_[tasks[nodes], np.arange(len(nodes))]]
        return cls(
            names=classes.tolist() + hierarchy.nodes[inner].tolist(),
            n_classes=len(classes),
            members=sp.vstack([members, (ranks[:, inner].T @ members).sign()], "csr"),
            pairs=pairs[(pairs >= 0).all(axis=1)],
        )


class AllTasks:
    """The tasks of every hierarchy, one hierarchy after another."""

    def __init__(self, hierarchies: list[Hierarchy], labels: StackedLabels) -> None:
        self._parts = parts = [
            NodeTasks.build(hierarchy, labels.classes[own], labels.members[own])
            for number, hierarchy in enumerate(hierarchies)
            for own in [labels.sources == number]
        ]
        sizes = [len(part.names) for part in parts]
        self._firsts = offsets(sizes)
        #: Each task's hierarchy, and that with its label.
        self.sources = np.repeat(np.arange(len(parts)), sizes)
        self.names = [(number, name) for number, part in enumerate(parts) for name in part.names]
        self.is_class = np.concatenate([np.arange(len(p.names)) < p.n_classes for p in parts])
        #: Hierarchies x rows: whether the row has a label there.
        self._is_labelled = np.array([part.members.sum(axis=0) > 0 for part in parts])

    def describe(self, row_weights: Array, alpha: float) -> Tasks:
        """Let each task cover the rows that have a label in its hierarchy."""
        positives = sp.vstack([part.members for part in self._parts], "csr") * row_weights
        patterns, row_groups = np.unique(self._is_labelled, axis=1, return_inverse=True)
        coverage = Coverage(row_groups.ravel(), sp.csr_array(patterns[self.sources]))
        return Tasks(
            positives.tocsr(), row_weights, np.full(len(self.names), alpha, float), factors=coverage
        )

    def pairs_within(self) -> Array:
        return np.concatenate([part.pairs + self._firsts[h] for h, part in enumerate(self._parts)])

    def pairs_across(self, row_weights: Array, k: int, n_jobs: int | None) -> Array:
        """Pair each task with the k of each other hierarchy that have the best Jaccard index."""
        found = [np.empty((0, 2), np.intp)]
        for one, other in permutations(range(len(self._parts)), 2):
            # Tanimoto similarity on these values is the Jaccard index of weighted, shared rows.
            values = np.sqrt(row_weights * self._is_labelled[[one, other]].all(axis=0))
            queries, points = (self._parts[h].members * values for h in (one, other))
            found.append(nearest_pairs(points, queries, k, n_jobs) + self._firsts[[one, other]])
        return np.concatenate(found)
