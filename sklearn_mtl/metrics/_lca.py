"""The F1 over lowest common ancestors, after the LSHTC and BioASQ challenges."""

from collections import Counter
from collections.abc import Collection
from itertools import chain, pairwise

from .._data import Hierarchy
from .._runtime import Array


class LcaScorer:
    """Scores rows whose labels are among ``nodes``, in a hierarchy with a single root."""

    def __init__(self, hierarchy: Hierarchy, nodes: Array) -> None:
        ranks = hierarchy.ancestor_ranks(nodes)
        entries = list(zip(ranks.indices.tolist(), ranks.data.tolist(), strict=True))
        spans = zip(nodes.tolist(), pairwise(ranks.indptr.tolist()), strict=True)
        #: For each label, the length of the shortest path up to each of its ancestors.
        self._ranks = {node: dict(entries[start:stop]) for node, (start, stop) in spans}
        self._parents = hierarchy.parents.tolil().rows

    def f1(self, true: Collection[int], predicted: Collection[int]) -> float:
        if not (true and predicted):
            return 0.0
        true, predicted = self._lowest(true), self._lowest(predicted)
        true_options = {node: self._meetings(node, predicted) for node in true}
        predicted_options = {node: self._meetings(node, true) for node in predicted}
        chosen = _cover([*true_options.values(), *predicted_options.values()])

        true_nodes, predicted_nodes = set(true), set(predicted)
        for options, own, opposite in [
            (true_options, true_nodes, predicted_nodes),
            (predicted_options, predicted_nodes, true_nodes),
        ]:
            for node, partners in options.items():
                ancestor = next(ancestor for ancestor in chosen if ancestor in partners)
                own.update(self._path(node, ancestor, own))
                paths = [self._path(partner, ancestor, opposite) for partner in partners[ancestor]]
                opposite.update(min(paths, key=lambda path: len(path - opposite)))
        return 2 * len(true_nodes & predicted_nodes) / (len(true_nodes) + len(predicted_nodes))

    def _lowest(self, nodes: Collection[int]) -> list[int]:
        """Drop the nodes that are ancestors of others."""
        uses = Counter(chain.from_iterable(self._ranks[node] for node in nodes))
        return [node for node in nodes if uses[node] == 1]

    def _meetings(self, node: int, others: list[int]) -> dict[int, list[int]]:
        """Return the nearest of ``others``, by the common ancestors through which they are so."""
        own = self._ranks[node]
        routes = [
            (own[ancestor] + rank, ancestor, other)
            for other in others
            for ancestor, rank in self._ranks[other].items()
            if ancestor in own
        ]
        shortest = min(routes)[0]
        meetings: dict[int, list[int]] = {}
        for length, ancestor, other in routes:
            if length == shortest:
                meetings.setdefault(ancestor, []).append(other)
        return meetings

    def _path(self, node: int, ancestor: int, taken: set[int]) -> set[int]:
        """Return the shortest path up to ``ancestor`` with the fewest nodes not yet ``taken``."""
        costs, below, level = {node: 0}, {}, [node]
        while ancestor not in costs:
            next_level = []
            # The first to reach a parent is then the cheapest.
            for child in sorted(level, key=costs.__getitem__):
                for parent in self._parents[child]:
                    if parent not in costs:
                        costs[parent], below[parent] = costs[child] + (parent not in taken), child
                        next_level.append(parent)
            level = next_level
        path = {ancestor}
        while ancestor != node:
            ancestor = below[ancestor]
            path.add(ancestor)
        return path


def _cover(options: list[dict[int, list[int]]]) -> list[int]:
    """Choose greedily a few ancestors, so that each label has one of its options."""
    chosen = []
    while options:
        votes = Counter(chain.from_iterable(options))
        chosen.append(max(votes, key=votes.__getitem__))
        options = [ancestors for ancestors in options if chosen[-1] not in ancestors]
    return chosen
