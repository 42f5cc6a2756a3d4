"""HierCost's costs, computed for a block of classes at a time.

For class t and a row with label l, let g be the distance from t to l, and a the number of proper
ancestors that they share. Of several labels the nearest counts. With maxima over the rows:

========  =================  ===============
cost      negative row       positive row
========  =================  ===============
``trd``   g                  max g
``etrd``  base ^ g           base ^ max g
``nca``   max a - a + 1      max a + 1
========  =================  ===============

A row with no label is as far away as the farthest row.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from ..._data import Hierarchy, reachable
from ..._runtime import Array, Sparse, as_tuples, incidence, undirected
from ._skeleton import leads_to

COSTS = ("trd", "etrd", "nca")

_MAX_COST = 1e12


@dataclass(frozen=True, eq=False)
class TaxonomyCosts:
    """The engine's `CostFactors`. Rows with the same labels make a group."""

    cost: str
    base: float
    #: The node of each task.
    nodes: Array
    row_groups: Array
    #: CSR, groups x nodes: the labels of each group.
    group_nodes: Sparse
    #: CSR, with a row for each node that matters: proper ancestors for "nca", or else neighbours.
    links: Sparse

    @classmethod
    def build(
        cls, cost: str, base: float, hierarchy: Hierarchy, nodes: Array, members: Sparse
    ) -> Self:
        """``nodes`` places the classes of ``members``, which is CSR classes x rows."""
        edges, roots, top = hierarchy.edges, np.flatnonzero(hierarchy.is_root), hierarchy.n_nodes
        if cost == "nca":
            tops = np.full((len(nodes), 1), len(roots) > 1)
            links = sp.hstack([hierarchy.ancestor_ranks(nodes) > 1, tops], "csr", np.float32)
            nodes = np.arange(len(nodes))
        else:
            edges = np.r_[edges, np.c_[np.full(len(roots), top), roots]]
            edges = edges[leads_to(edges, np.bincount(nodes, minlength=top + 1) > 0)]
            kept = np.union1d(nodes, edges)
            links = undirected(kept.searchsorted(edges), np.ones(len(edges)), len(kept))
            nodes = kept.searchsorted(nodes)

        by_row = members.tocsc()
        groups: dict[tuple[int, ...], int] = {}
        row_labels = as_tuples(nodes[by_row.indices], by_row.indptr)
        row_groups = [groups.setdefault(labels, len(groups)) for labels in row_labels]
        group_nodes = incidence(list(groups), links.shape[0])
        return cls(cost, base, nodes, np.array(row_groups), group_nodes, links)

    def __getitem__(self, tasks: Array) -> Self:
        return replace(self, nodes=self.nodes[tasks])

    def table(self) -> Array:
        """Return the costs as groups x tasks."""
        remoteness = self._nearest_label(self._remoteness())
        is_labelled = np.isfinite(remoteness)
        farthest = remoteness.max(axis=0, where=is_labelled, initial=-np.inf)
        is_positive = self.group_nodes[:, self.nodes].toarray() > 0
        if not is_labelled.any():
            return np.ones_like(remoteness)
        remoteness = np.where(is_labelled, remoteness, farthest)
        if self.cost == "nca":
            return np.where(is_positive, 0, remoteness) - remoteness.min(axis=0) + 1
        distance = np.where(is_positive, np.maximum(farthest, 1), remoteness)
        if self.cost == "trd":
            return distance
        if distance.max() * np.log(self.base) > np.log(_MAX_COST):
            raise ValueError(
                f"Classes lie {distance.max():.0f} edges apart, so cost='etrd' with "
                f"base={self.base} exceeds {_MAX_COST:g}. Lower base, or use cost='trd'."
            )
        return self.base**distance

    def _remoteness(self) -> Array:
        """Return g, or -a for "nca", as nodes x tasks."""
        if self.cost == "nca":
            return -(self.links @ self.links[self.nodes].T.toarray())
        ranks = reachable(self.links.indptr, self.links.indices, self.nodes)
        return sp.csr_array(ranks, (len(self.nodes), self.links.shape[0])).toarray().T - 1.0

    def _nearest_label(self, remoteness: Array) -> Array:
        """Reduce nodes x tasks to groups x tasks. A group with no label gets infinity."""
        groups = self.group_nodes
        nearest = np.full((groups.shape[0], len(self.nodes)), np.inf)
        if len(labelled := np.flatnonzero(np.diff(groups.indptr))):
            nearest[labelled] = np.minimum.reduceat(
                remoteness[groups.indices], groups.indptr[labelled]
            )
        return nearest


def imbalance_costs(members: Sparse, row_weights: Array) -> Array:
    """Return ``1 + 20 / (1 + exp(max(n - 10, 0)))``, with n the size of a row's rarest class."""
    by_class = 20 * expit(-np.maximum(members @ row_weights - 10, 0))
    return 1 + (members * by_class[:, None]).max(axis=0).toarray()
