"""A hierarchy that can be edited, and the record of its edits."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple, Self

from ..._data import Hierarchy, Label

#: A label, or None for the place above the roots.
type Node = Label | None


class Edit(NamedTuple):
    """One change to a hierarchy. A parent of None is no parent."""

    operation: str
    node: Node
    old_parent: Node
    new_parent: Node


class Draft:
    """An acyclic hierarchy under repair. No edit removes a class or a leaf.

    Of a node's several parents, the first is *its* parent: paths follow it, and moves replace it.
    """

    def __init__(self, hierarchy: Hierarchy, classes: list[Label]) -> None:
        labels = hierarchy.nodes.tolist()
        self.edits: list[Edit] = []
        self._kept = {*classes, *hierarchy.nodes[hierarchy.is_leaf].tolist()}
        self._taken, self._names = set(labels), hierarchy.names
        self._n_created = 0
        # Dictionaries serve as ordered sets, so that edits do not depend on the hashes of strings.
        self._parents: dict[Node, dict[Node, None]] = {label: {} for label in labels}
        self._children: dict[Node, dict[Node, None]] = {node: {} for node in (None, *labels)}
        roots = [(None, root) for root in hierarchy.nodes[hierarchy.is_root].tolist()]
        for parent, child in [*roots, *hierarchy.to_edges()]:
            self._link(parent, child)

    def copy(self) -> Self:
        other = copy(self)
        other.edits = self.edits.copy()
        other._parents = {node: nodes.copy() for node, nodes in self._parents.items()}
        other._children = {node: nodes.copy() for node, nodes in self._children.items()}
        return other

    def to_hierarchy(self) -> Hierarchy:
        labels = [node for node in self._parents if node is not None]
        edges = [(up, node) for node in labels for up in self._parents[node] if up is not None]
        names = {node: self._names[node] for node in labels if node in self._names}
        return Hierarchy(edges, labels, names)

    def parent(self, node: Node) -> Node:
        return next(iter(self._parents[node]))

    def children(self, node: Node) -> Iterator[Node]:
        return iter(self._children[node])

    def n_children(self, node: Node) -> int:
        return len(self._children[node])

    def path(self, node: Node) -> list[Node]:
        """Return the nodes from None down to ``node``."""
        path = [node]
        while path[-1] is not None:
            path.append(self.parent(path[-1]))
        return path[::-1]

    def common_ancestor(self, first: Node, second: Node) -> Node:
        """Return the lowest node on the paths of both."""
        above = set(self.path(second))
        return [node for node in self.path(first) if node in above][-1]

    def flatten(self, node: Node) -> None:
        """Hand a node's children to its parents. A class stays, as a leaf."""
        self.edits.append(Edit("flatten", node, self.parent(node), None))
        for child in list(self._children[node]):
            self._unlink(node, child)
            for parent in self._parents[node]:
                self._link(parent, child)
        if node not in self._kept:
            self._remove(node)

    def promote(self, node: Node) -> None:
        """Move a node under its grandparent."""
        self.move("promote", node, self.parent(self.parent(node)))

    def demote(self, node: Node, sibling: Node) -> None:
        """Move a node under its sibling, unless another edge makes that its descendant."""
        if node not in self._ancestors(sibling):
            self.move("demote", node, sibling)

    def merge(self, first: Node, second: Node) -> None:
        """Put two siblings under a new node."""
        self.join("merge", first, second, self.parent(first))

    def join(self, operation: str, first: Node, second: Node, parent: Node) -> None:
        """Create a node under ``parent``, and move two nodes into it."""
        while (node := f"<new {self._n_created}>") in self._taken:
            self._n_created += 1
        self._n_created += 1
        self._parents[node], self._children[node] = {}, {}
        self._link(parent, node)
        self.edits.append(Edit("create", node, None, parent))
        self.move(operation, first, node)
        self.move(operation, second, node)

    def move(self, operation: str, node: Node, parent: Node) -> None:
        """Give a node another parent, and delete the inner nodes that this leaves empty."""
        old = self.parent(node)
        self.edits.append(Edit(operation, node, old, parent))
        self._unlink(old, node)
        self._parents[node] = {parent: None} | self._parents[node]
        self._link(parent, node)
        emptied = [old]
        for inner in emptied:
            if inner in self._parents and inner not in self._kept and not self._children[inner]:
                self.edits.append(Edit("delete", inner, self.parent(inner), None))
                emptied += self._parents[inner]
                self._remove(inner)

    def _ancestors(self, node: Node) -> set[Node]:
        found, pending = {node}, [node]
        while pending:
            parents = self._parents.get(pending.pop(), {}).keys() - found
            found |= parents
            pending += parents
        return found

    def _link(self, parent: Node, child: Node) -> None:
        self._parents[child][parent] = self._children[parent][child] = None

    def _unlink(self, parent: Node, child: Node) -> None:
        del self._parents[child][parent], self._children[parent][child]

    def _remove(self, node: Node) -> None:
        for parent in self._parents.pop(node):
            del self._children[parent][node]
        del self._children[node]
