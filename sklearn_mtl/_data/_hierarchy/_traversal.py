"""Breadth-first searches over a graph held as the index arrays of a CSR matrix."""

import numpy as np

from ..._runtime import Array, inlined, kernel, lean_kernel


@inlined
def _search(
    indptr: Array, indices: Array, start: int, goal: int, queue: Array, steps: Array
) -> int:
    """Queue the nodes reached from ``start``, stopping at ``goal``, and return how many they are.

    ``steps`` must be -1 throughout, and receives their distances.
    """
    queue[0], steps[start] = start, 0
    head, tail = 0, 1
    while head < tail and (goal < 0 or steps[goal] < 0):
        node = queue[head]
        head += 1
        for place in range(indptr[node], indptr[node + 1]):
            neighbor = indices[place]
            if steps[neighbor] < 0:
                queue[tail], steps[neighbor] = neighbor, steps[node] + 1
                tail += 1
    return tail


def reachable(indptr: Array, indices: Array, starts: Array) -> tuple[Array, Array, Array]:
    """Return CSR arrays whose row i counts the nodes on each shortest path from ``starts[i]``."""
    room = np.empty(len(indptr), np.int64), np.full(len(indptr), -1, np.int64)
    offsets = np.zeros(len(starts) + 1, np.int64)
    _reach(indptr, indices, starts, *room, offsets[:0], offsets[:0], offsets)
    lengths, nodes = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.int64)
    _reach(indptr, indices, starts, *room, lengths, nodes, offsets)
    return lengths, nodes, offsets


@lean_kernel
def _reach(
    indptr: Array,
    indices: Array,
    starts: Array,
    queue: Array,
    steps: Array,
    lengths: Array,
    nodes: Array,
    offsets: Array,
) -> None:
    """Fill the arrays of `reachable`. If ``nodes`` is empty, fill only the offsets."""
    for i in range(len(starts)):
        n_reached = _search(indptr, indices, starts[i], np.int64(-1), queue, steps)
        offsets[i + 1] = offsets[i] + n_reached
        for k in range(n_reached):
            if len(nodes):
                nodes[offsets[i] + k], lengths[offsets[i] + k] = queue[k], steps[queue[k]] + 1
            steps[queue[k]] = -1


@kernel
def path_lengths(indptr: Array, indices: Array, starts: Array, goals: Array) -> Array:
    """Return the number of edges on the shortest path from each start to its goal."""
    queue, steps = np.empty(len(indptr), np.int64), np.full(len(indptr), -1)
    lengths = np.empty(len(starts), np.int64)
    for i in range(len(starts)):
        n_reached = _search(indptr, indices, starts[i], goals[i], queue, steps)
        lengths[i] = steps[goals[i]]
        for node in queue[:n_reached]:
            steps[node] = -1
    return lengths


@kernel
def tree_path_lengths(parents: Array, depths: Array, starts: Array, goals: Array) -> Array:
    """Do as `path_lengths` in a tree, by climbing until the two ends meet."""
    lengths = np.zeros(len(starts), np.int64)
    for i in range(len(starts)):
        first, second = starts[i], goals[i]
        while first != second:
            if depths[first] < depths[second]:
                first, second = second, first
            first = parents[first]
            lengths[i] += 1
    return lengths
