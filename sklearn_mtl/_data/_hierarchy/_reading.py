"""Labels, edges and paths in the forms that users give them."""

import reprlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ._headers import downward_order

type Label = int | str
_NUMBERS = int, float, np.integer, np.floating

_repr = reprlib.Repr()
_repr.maxlist, _repr.maxstring = 10, 80
#: A ``repr`` short enough for a message.
brief = _repr.repr


def read_edges(edges: Iterable[Sequence[Label]]) -> list[Label]:
    """Return the parent and then the child of each edge, in one flat list."""
    pairs = list(_rows(edges))
    # Checking a million edges one by one takes longer than all the rest.
    if not (set(map(type, pairs)) <= {tuple, list} and set(map(len, pairs)) <= {2}):
        pairs = list(map(_as_edge, pairs))
    return as_labels(chain.from_iterable(pairs))


def read_names(names: Any) -> dict[Label, str]:
    """Return a dict of names, from a mapping or a pandas series. Missing ones are left out."""
    if not hasattr(names, "items"):
        raise ValueError(f"names must be a dict from labels to strings; got {brief(names)}.")
    given = {}
    for label, name in names.items():
        if isinstance(name, str) and name:
            given[label] = str(name)
        elif not is_padding(name):
            raise ValueError(f"The name of {label!r} must be a string; got {brief(name)}.")
    return dict(zip(as_labels(given), given.values(), strict=True))


def read_paths(
    paths: Iterable[Any], separator: str, full_names: bool
) -> tuple[list[tuple[Label, Label]], list[Label], list[Label]]:
    """Return the edges and the nodes of `Hierarchy.from_paths`, and where the paths end."""
    numbers: dict[tuple[int, Label], int] = {}  # By the parent's number and the node's name.
    ends = []
    for path in _rows(paths):
        parent = -1
        for name in _as_path(path, separator):
            parent = numbers.setdefault((parent, name), len(numbers))
        ends.append(parent)
    keys = list(numbers)
    uses = Counter(name for _, name in keys)

    def whole_path(node: int) -> str:
        names = []
        while node >= 0:
            node, name = keys[node]
            names.append(str(name))
        return separator.join(reversed(names))

    labels = [
        whole_path(node) if full_names or uses[name] > 1 else name
        for node, (_, name) in enumerate(keys)
    ]
    if clashes := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(
            f"Several nodes would be labelled {clashes[0]!r}. Choose a separator that is part "
            "of no name."
        )
    edges = [(labels[key[0]], labels[node]) for key, node in numbers.items() if key[0] >= 0]
    return edges, labels, [labels[end] for end in ends if end >= 0]


def _rows(table: Any) -> Iterable[Any]:
    """Iterate over rows, also of a data frame, which would otherwise give its column names."""
    if isinstance(table, str | bytes | dict):
        raise ValueError(
            f"Expected a list of edges or paths; got {brief(table)}. "
            "sklearn_mtl.datasets.load_hierarchy reads them from a file."
        )
    if not hasattr(table, "shape"):
        return table
    rows = np.asarray(table, dtype=object)
    if hasattr(table, "columns"):
        rows = rows[:, downward_order(list(table.columns))]
    return rows.tolist()


def as_labels(values: Iterable[Any]) -> list[Label]:
    labels = list(values)
    types = set(map(type, labels))
    if types == {str} or (types == {int} and max(map(abs, labels)) < 2**63):
        return labels
    return list(map(as_label, labels))


def as_label(value: Any) -> Label:
    if isinstance(value, str):
        return str(value)
    # Whole floats are what numpy.loadtxt and data frames with gaps make of integers.
    if isinstance(value, _NUMBERS) and -(2**63) < value < 2**63 and value % 1 == 0:
        return int(value)
    raise ValueError(f"A label must be a string or a 64-bit integer; got {brief(value)}.")


def _as_edge(edge: Any) -> tuple[Label, Label]:
    if isinstance(edge, str) or not hasattr(edge, "__len__") or len(edge) != 2:
        raise ValueError(f"An edge must be a (parent, child) pair; got {brief(edge)}.")
    parent, child = edge
    return as_label(parent), as_label(child)


def _as_path(path: Any, separator: str) -> list[Label]:
    if not isinstance(path, Iterable):
        raise ValueError(f"A path must be a sequence of names or a string; got {path!r}.")
    names = path.removeprefix(separator).split(separator) if isinstance(path, str) else list(path)
    while names and is_padding(names[-1]):
        names.pop()
    if any(map(is_padding, names)):
        raise ValueError(f"The path {brief(path)} has a gap.")
    return [as_label(name) for name in names]


def is_padding(name: Any) -> bool:
    if isinstance(name, str):
        return not name
    return name is None or str(name) in ("nan", "<NA>")
