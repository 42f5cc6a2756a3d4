"""The taxonomy that hierarchical estimators and metrics take."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from ..._runtime import Array, MatrixLike, Sparse, relation
from ._codes import read_codes
from ._reading import Label, as_labels, brief, read_edges, read_names, read_paths
from ._traversal import path_lengths, reachable, tree_path_lengths

_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")


class Hierarchy:
    """An immutable taxonomy of labels: a tree, a forest, or a directed graph.

    Build one with `from_edges`, `from_paths`, `from_codes`, `from_networkx` or
    `sklearn_mtl.datasets.load_hierarchy`. Labels are integers or strings. Nodes are numbered in
    the order of their labels, and every array and matrix here is indexed by those numbers.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy
    >>> hierarchy = Hierarchy.from_edges([("life", "plant"), ("life", "cat"), ("plant", "oak")])
    >>> hierarchy.nodes[hierarchy.is_leaf].tolist()
    ['cat', 'oak']
    >>> hierarchy.depths[hierarchy.index(["oak", "cat"])]
    array([2, 1])
    """

    # There is no __len__ or shape on purpose: cross-validation would try to slice the object.

    def __init__(
        self,
        edges: Iterable[Sequence[Label]],
        nodes: Iterable[Label] = (),
        names: Mapping[Any, str] | None = None,
    ) -> None:
        ends = read_edges(edges)
        labels = ends + as_labels(nodes)
        if not labels:
            raise ValueError("A hierarchy needs at least one node.")
        if str in set(map(type, labels)):
            distinct = dict.fromkeys(labels)
            ordered: list[Label] = [*sorted(label for label in distinct if isinstance(label, int))]
            ordered += sorted(label for label in distinct if isinstance(label, str))
            self._nodes = _frozen(np.array(ordered, dtype=object))
            self._numbers = dict(zip(ordered, count()))
            numbered = np.fromiter(map(self._numbers.__getitem__, ends), np.int64, len(ends))
        else:
            integers, numbered = np.unique(np.array(labels, np.int64), return_inverse=True)
            self._nodes, numbered = _frozen(integers), numbered[: len(ends)]
            self._numbers = dict(zip(integers.tolist(), count()))
        codes = np.sort(numbered[::2] * self.n_nodes + numbered[1::2])
        codes = codes[np.diff(codes, prepend=-1) > 0]
        self._edges = _frozen(np.column_stack(np.divmod(codes, self.n_nodes)))
        given = {} if names is None else read_names(names)
        self._names = {label: name for label, name in given.items() if label in self._numbers}
        if given and not self._names:
            raise ValueError(
                f"None of the labels in names, {brief(list(given))}, is in the hierarchy."
                + self._suggest(list(given))
            )

    @classmethod
    def from_edges(
        cls,
        edges: Iterable[Sequence[Label]],
        nodes: Iterable[Label] = (),
        *,
        names: Mapping[Any, str] | None = None,
    ) -> Self:
        """Build a hierarchy in which each label is one node, with any number of parents.

        Parameters
        ----------
        edges : iterable of (parent, child), or a table with those two columns
            Repeated edges count once. Headers such as ``child`` and ``parent`` may come in either
            order.
        nodes : iterable of labels, default=()
            Further nodes, which need not have edges.
        names : dict, default=None
            The names of some or all nodes, by their labels. Other entries are ignored.
        """
        return cls(edges, nodes, names)

    @classmethod
    def from_paths(
        cls, paths: Iterable[Any], *, separator: str = "/", full_names: bool = False
    ) -> Self:
        """Build a tree or forest from paths that lead down from a top-level node.

        A name that occurs under different parents stands for different nodes. These are labelled
        by their whole paths, such as ``"A/other"`` and ``"B/other"``.

        Parameters
        ----------
        paths : iterable of sequences or of strings, or a table with a column for each level
            Short paths may be padded with ``""``, None or NaN.
        separator : str, default="/"
            What splits a path given as a string, and joins the names in a label.
        full_names : bool, default=False
            Label every node by its whole path.
        """
        edges, nodes, _ = read_paths(paths, separator, full_names)
        return cls(edges, nodes)

    @classmethod
    def from_codes(
        cls,
        codes: Iterable[Label],
        *,
        names: Mapping[Any, str] | None = None,
        lengths: Iterable[int] | None = None,
        separator: str | None = None,
    ) -> Self:
        """Build a forest in which a code's parent is the longest other code that it starts with.

        A range of two-digit codes, such as NAICS's ``"31-33"``, stands for each of them.

        Parameters
        ----------
        codes : iterable of labels, or a dict from them to their names
            If any is a string, all become strings.
        names : dict, default=None
            The names of some or all codes.
        lengths : list of int, default=None
            Add the prefixes with these numbers of characters, if only the leaves are listed.
        separator : str, default=None
            What must follow a prefix. With ``"."``, 1.10 is the sibling of 1.1, not its child.

        Examples
        --------
        >>> from sklearn_mtl import Hierarchy
        >>> Hierarchy.from_codes(["01", "011", "0111", "012"]).to_edges()
        [('01', '011'), ('01', '012'), ('011', '0111')]
        """
        edges, labels = read_codes(codes, lengths, separator)
        if names is None:
            names = codes if isinstance(codes, Mapping) else {}
        named = {labels.get(str(code), code): name for code, name in read_names(names).items()}
        return cls(edges, labels.values(), named)

    @classmethod
    def from_networkx(cls, graph: Any) -> Self:
        """Build a hierarchy from a ``networkx.DiGraph`` whose edges point to the children.

        Nodes take their names from the attribute ``name``, where that is a string.
        """
        if not graph.is_directed():
            raise ValueError("The graph must be directed, from parents to children.")
        names = {node: name for node, name in graph.nodes(data="name") if isinstance(name, str)}
        return cls(graph.edges(), graph.nodes, names)

    def to_edges(self) -> list[tuple[Label, Label]]:
        """Return the ``(parent, child)`` pairs. A node without edges is only in `nodes`."""
        return [(parent, child) for parent, child in self._nodes[self._edges].tolist()]

    def to_paths(self) -> list[tuple[Label, ...]]:
        """Return the labels from a root down to each leaf, for a tree or forest."""
        if not self.is_forest:
            raise ValueError("Paths can only describe a tree or a forest. Use to_edges.")
        leaves = np.flatnonzero(self.is_leaf)
        _, nodes, offsets = reachable(*self._upwards, leaves)
        return [tuple(path[::-1].tolist()) for path in np.split(self._nodes[nodes], offsets[1:-1])]

    def to_networkx(self) -> Any:
        """Return a ``networkx.DiGraph`` whose edges point to the children."""
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from(self._nodes.tolist())
        graph.add_edges_from(self.to_edges())
        networkx.set_node_attributes(graph, self._names, "name")
        return graph

    @property
    def nodes(self) -> Array:
        """The labels, ascending, with integers before strings."""
        return self._nodes

    @property
    def names(self) -> dict[Label, str]:
        """The name of each node that has one, by its label. Names play no part in equality."""
        return self._names

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self._nodes)

    @property
    def edges(self) -> Array:
        """The numbers of the parent and the child of each edge, sorted, in two columns."""
        return self._edges

    @property
    def children(self) -> Sparse:
        """A new boolean CSR array whose row i marks the children of node i."""
        return relation(self._edges[:, 0], self._edges[:, 1], (self.n_nodes, self.n_nodes))

    @property
    def parents(self) -> Sparse:
        """A new boolean CSR array whose row i marks the parents of node i."""
        return self.children.T.tocsr()

    @property
    def is_root(self) -> Array:
        """Whether each node has no parent."""
        return np.bincount(self._edges[:, 1], minlength=self.n_nodes) == 0

    @property
    def is_leaf(self) -> Array:
        """Whether each node has no child."""
        return np.bincount(self._edges[:, 0], minlength=self.n_nodes) == 0

    @property
    def is_forest(self) -> bool:
        """Whether there is no cycle and no node with two parents. A tree is a forest too."""
        return not self._cycle and len(self._edges) == np.count_nonzero(~self.is_root)

    @property
    def depths(self) -> Array:
        """The fewest edges from a root down to each node. There must be no cycle."""
        self.check_acyclic()
        roots = np.flatnonzero(self.is_root)
        depths = dijkstra(self.children, indices=roots, unweighted=True, min_only=True)
        return depths.astype(np.int64)

    def index(self, labels: Iterable[Label]) -> Array:
        """Return the node number of each label, or raise a ValueError that names unknown ones."""
        labels = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
        numbers = np.array([self._numbers.get(label, -1) for label in labels], dtype=np.int64)
        if unknown := list(dict.fromkeys(labels[i] for i in np.flatnonzero(numbers < 0))):
            raise ValueError(
                f"{len(unknown)} label(s) are not in the hierarchy: {brief(unknown)}."
                + self._suggest(unknown)
            )
        return numbers

    def ancestors(self, nodes: Array | None = None) -> Sparse:
        """Return a boolean CSR array whose rows mark some nodes and all their ancestors.

        Parameters
        ----------
        nodes : array-like of node numbers, default=None
            The node of each row. By default, every node.
        """
        return self.ancestor_ranks(nodes).astype(bool)

    def ancestor_ranks(self, nodes: Array | None = None) -> Sparse:
        """Return `ancestors` with 1 for the node, 2 for its parents, 3 for theirs, and so on."""
        starts = np.arange(self.n_nodes) if nodes is None else self._check_numbers(nodes)
        ranks = sp.csr_array(reachable(*self._upwards, starts), shape=(len(starts), self.n_nodes))
        ranks.sort_indices()
        return ranks

    def add_ancestors(self, Y: MatrixLike, *, classes: MatrixLike = None) -> Any:
        """Close a label matrix under ancestors: a row with a node gets all those above it.

        Parameters
        ----------
        Y : array-like or sparse matrix of shape (n_samples, n_classes)
            An indicator matrix.
        classes : array-like of shape (n_classes,), default=None
            The label of each column. By default, `nodes`.

        Returns
        -------
        closed : ndarray or CSR array of shape (n_samples, n_nodes)
            It has a column for each of `nodes`, and is sparse if ``Y`` is.

        Examples
        --------
        >>> from sklearn_mtl import Hierarchy
        >>> hierarchy = Hierarchy.from_codes(["1", "11", "2"])
        >>> hierarchy.add_ancestors([[1, 0], [0, 1]], classes=["11", "2"])
        array([[1, 1, 0],
               [0, 0, 1]])
        """
        nodes = np.arange(self.n_nodes) if classes is None else self.index(classes)
        Y = Y if sp.issparse(Y) else np.asarray(Y)
        if Y.ndim != 2 or Y.shape[1] != len(nodes):
            raise ValueError(
                f"Y must have a column for each of the {len(nodes)} "
                f"{'nodes, or come with classes' if classes is None else 'classes'}; got shape "
                f"{Y.shape}."
            )
        if Y.dtype.kind not in "biuf" or not np.isin((marks := sp.csr_array(Y)).data, (0, 1)).all():
            raise ValueError("Y must be an indicator matrix, of zeros and ones.")
        closed = (marks.astype(bool) @ self.ancestors(nodes)).astype(Y.dtype)
        return closed.sorted_indices() if sp.issparse(Y) else closed.toarray()

    def distances(self, first: Array, second: Array) -> Array:
        """Return the fewest edges, up or down, between each pair of nodes. There must be no cycle.

        Several roots are taken to have one parent in common.

        Parameters
        ----------
        first, second : array-like of node numbers
            The two ends of each path. They are broadcast against each other.
        """
        first, second = np.broadcast_arrays(first, second)
        ends = self._check_numbers(first.ravel()), self._check_numbers(second.ravel())
        depths = np.append(self.depths, -1)
        top, roots = self.n_nodes, np.flatnonzero(self.is_root)
        parents, children = np.vstack([self._edges, np.c_[np.full(len(roots), top), roots]]).T
        if self.is_forest:
            lengths = tree_path_lengths(parents[np.argsort(children)], depths, *ends)
        else:
            links = relation(np.r_[parents, children], np.r_[children, parents], (top + 1, top + 1))
            lengths = path_lengths(links.indptr, links.indices, *ends)
        return lengths.reshape(first.shape)

    def with_single_root(self) -> Hierarchy:
        """Return this hierarchy if it has one root, or else a copy with a new root above them.

        The new root is labelled ``"<root>"``, with more brackets if that is taken.
        """
        return self if np.count_nonzero(self.is_root) <= 1 else self._under_new_root

    @cached_property
    def _under_new_root(self) -> Hierarchy:
        root = "<root>"
        while root in self._numbers:
            root = f"<{root}>"
        edges = self.to_edges() + [(root, top) for top in self._nodes[self.is_root]]
        return Hierarchy(edges, names=self._names)

    def check_acyclic(self) -> None:
        """Raise a ValueError that names a cycle, if there is one."""
        if self._cycle:
            cycle = brief(self._nodes[self._cycle].tolist())
            raise ValueError(f"The hierarchy has a cycle, from parent to child: {cycle}.")

    @cached_property
    def _cycle(self) -> list[int]:
        """The nodes of some cycle, with the first repeated at the end, or none."""
        _, components = connected_components(self.children, connection="strong")
        # Following any edges that stay within a strong component must lead back on itself.
        inner = components[self._edges[:, 0]] == components[self._edges[:, 1]]
        successors = dict(self._edges[inner].tolist())
        if not successors:
            return []
        node = next(iter(successors))
        visits: dict[int, int] = {}
        while node not in visits:
            visits[node] = len(visits)
            node = successors[node]
        return [*list(visits)[visits[node] :], node]

    @cached_property
    def _upwards(self) -> tuple[Array, Array]:
        parents = self.parents
        return parents.indptr, parents.indices

    def _check_numbers(self, nodes: Array) -> Array:
        nodes = np.asarray(nodes)
        are_numbers = nodes.dtype.kind in "iu" and ((nodes >= 0) & (nodes < self.n_nodes)).all()
        if nodes.ndim != 1 or (nodes.size and not are_numbers):
            raise ValueError(
                f"Expected a flat array of node numbers from 0 to {self.n_nodes - 1}. "
                "Hierarchy.index finds them from labels."
            )
        return nodes.astype(np.int64)

    def _suggest(self, unknown: list[Any]) -> str:
        """Name the nodes that differ from unknown labels by zeros, their type or a leading path."""
        padded = {
            float(node): node
            for node in self._numbers
            if isinstance(node, str) and _NUMBER.fullmatch(node) and node != f"{float(node):.15g}"
        }
        for label in unknown:
            if _NUMBER.fullmatch(name := str(label)) and padded.get(float(name), name) != name:
                return (
                    f" {label!r} may be {padded[float(name)]!r} with its zeros lost. Codes lose "
                    "their leading zeros when they are read as numbers. Read the labels as "
                    "strings, as pandas.read_csv does with dtype=str."
                )
        label, name = unknown[0], str(unknown[0])
        similar = [
            node
            for node in self._numbers
            if str(node).endswith(name) and not str(node).removesuffix(name)[-1:].isalnum()
        ]
        return f" For {label!r}, did you mean one of {brief(similar)}?" if similar else ""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Hierarchy):
            return NotImplemented
        return self._numbers == other._numbers and np.array_equal(self._edges, other._edges)

    def __hash__(self) -> int:
        return hash((tuple(self._numbers), self._edges.tobytes()))

    def __repr__(self) -> str:
        return f"Hierarchy(n_nodes={self.n_nodes}, n_edges={len(self._edges)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.to_edges(), list(self._numbers), self._names)

    def __sklearn_clone__(self) -> Self:
        return self


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def check_hierarchy(hierarchy: object) -> None:
    """Check the parameter of that name, for which None means a learned tree."""
    if not isinstance(hierarchy, Hierarchy | None):
        raise ValueError(
            f"hierarchy must be a Hierarchy or None; got {type(hierarchy).__name__}. "
            "Build one with Hierarchy.from_edges or Hierarchy.from_paths."
        )
