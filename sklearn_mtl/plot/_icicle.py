"""A hierarchy laid out as columns of boxes, each beside its parent and as tall as its leaves."""

from typing import Any, NamedTuple

import numpy as np

from .._data import Hierarchy
from .._runtime import Array


class Boxes(NamedTuple):
    """The number of each box's node, its column, and its extent in leaves."""

    nodes: Array
    columns: Array
    tops: Array
    heights: Array

    @property
    def n_leaves(self) -> int:
        return int((self.tops + self.heights).max())

    @property
    def is_thin(self) -> Array:
        """Whether a white outline would hide each box's colour."""
        return self.heights <= self.n_leaves / 150

    def corners(self) -> Any:
        """Return the four (x, y) corners of each box."""
        x = self.columns[:, None] + [0, 0.98, 0.98, 0]
        return np.stack([x, self.tops[:, None] + self.heights[:, None] * [0, 0, 1, 1]], axis=-1)


def lay_out(hierarchy: Hierarchy, root: Any, max_depth: int) -> Boxes:
    """Place the nodes below ``root``. One with several parents goes beside a shallowest one."""
    hierarchy.check_acyclic()
    children = hierarchy.children
    first = np.flatnonzero(hierarchy.is_root) if root is None else hierarchy.index([root])
    # A single root would spend a column on saying nothing.
    if len(first) == 1 and not hierarchy.is_leaf[first[0]]:
        first = children[first].indices
    order = first.tolist()
    parents, columns = dict.fromkeys(order, -1), dict.fromkeys(order, 0)
    for node in order:
        for child in children.indices[children.indptr[node] : children.indptr[node + 1]].tolist():
            if child not in parents:
                parents[child], columns[child] = node, columns[node] + 1
                order.append(child)

    heights = dict.fromkeys([-1, *order], 0)
    for node in reversed(order):
        heights[node] = max(heights[node], 1)
        heights[parents[node]] += heights[node]
    tops, free = {}, {-1: 0}
    for node in order:
        tops[node] = free[node] = free[parents[node]]
        free[parents[node]] += heights[node]
    rows = [(node, columns[node], tops[node], heights[node]) for node in order]
    return Boxes(*np.array([row for row in rows if row[1] < max_depth]).T)
