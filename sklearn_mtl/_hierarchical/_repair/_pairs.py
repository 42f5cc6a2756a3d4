"""Rewiring that unites each pair of similar leaf classes, the most similar first (rewHier)."""

import numpy as np

from ._draft import Draft, Node
from ._problem import Problem
from ._similarity import nearest_classes

_DEFAULT_NEIGHBORS = 10


def unite_pairs(
    problem: Problem,
    draft: Draft,
    n_neighbors: int | None,
    min_similarity: float,
    n_jobs: int | None,
) -> None:
    """Move one of a pair to the other if it is like all the classes there, or else make a node."""
    classes, hierarchy = problem.classes, problem.hierarchy
    if not (k := min(n_neighbors or _DEFAULT_NEIGHBORS, len(classes) - 1)):
        return
    similarities, neighbors = nearest_classes(problem.X, problem.members, k, n_jobs)
    is_leaf = hierarchy.is_leaf[hierarchy.index(classes)]
    rows, ranks = np.nonzero(
        (similarities > min_similarity) & is_leaf[:, None] & is_leaf[neighbors]
    )
    order = np.argsort(-similarities[rows, ranks], kind="stable")
    pairs = dict.fromkeys(
        (classes[min(a, b)], classes[max(a, b)])
        for a, b in zip(rows[order], neighbors[rows, ranks][order], strict=True)
    )
    leaves = {label for label, leaf in zip(classes, is_leaf, strict=True) if leaf}

    def fits_beside(guest: Node, host: Node) -> bool:
        hosts = (node for node in draft.children(draft.parent(host)) if node in leaves)
        return all((guest, node) in pairs or (node, guest) in pairs for node in hosts)

    for a, b in pairs:
        if draft.parent(a) == draft.parent(b):
            continue
        if fits_beside(a, b):
            draft.move("rewire", a, draft.parent(b))
        elif fits_beside(b, a):
            draft.move("rewire", b, draft.parent(a))
        else:
            draft.join("rewire", a, b, draft.common_ancestor(a, b))
