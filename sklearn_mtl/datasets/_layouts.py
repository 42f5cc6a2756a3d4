"""From rows in each layout to a hierarchy.

Every layout becomes a table of descents: rows of labels, each the parent of the next.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, filterfalse, pairwise
from typing import Any

from .._data import Hierarchy, Label, read_paths
from ._cells import Row, Table
from ._text import BadLine

#: Ids with leading zeros, such as "007", are strings: as integers they could clash.
ID = re.compile(r"0|-?[1-9][0-9]{0,17}")
_IDS = re.compile(rf"(?:(?:{ID.pattern})\0)*+")
#: What spreadsheets and data frames make of ids, and of missing ones.
_SPOILT_ID = re.compile(
    r"\d+\.0|\d(\.\d+)?e[-+]\d+|\d{1,3}([,\s]\d{3})+|\d*[\uff10-\uff19]\d*"
    r"|nan|n/?a|null|inf|-|#(?-i:[A-Z/0]+)[!?]?",
    re.IGNORECASE,
)
_MISSING = {"NA", "na", "N/A", "n/a", "NULL", "null", "NaN", "nan", "None", "\\N", "-"}
_ID_AND_NAME = re.compile(r"(\S+)\s+[-:\u2013]\s+(.+)")


def are_ids(labels: Iterable[str]) -> bool:
    return bool(_IDS.fullmatch("\0".join(chain(labels, [""]))))


def are_codes(labels: Iterable[str]) -> bool:
    """Tell whether each label is a single word with a digit."""
    return all(re.fullmatch(r"[^\s\d]*\d\S*", label) for label in labels if label)


def pair_columns(table: Table, parent: int, child: int, lists_nodes: bool) -> Table:
    """Return the descents of two columns. With ``lists_nodes``, a root has a row of its own."""
    parents, children = table.column(parent), table.column(child)
    unlisted = set(parents).difference(children)
    # Databases and R spell out a missing parent, and pandas writes integers beside it as 1.0.
    meant = {label: label[:-2] for label in unlisted if re.fullmatch(r"-?\d+\.0", label)}
    if meant and not are_ids(filter(None, children)):
        meant = {}
    if unlisted & _MISSING and "" not in parents and (lists_nodes or are_codes(children)):
        meant |= dict.fromkeys(unlisted & _MISSING, "")
    pairs = zip(
        map(meant.get, parents, parents, strict=True) if meant else parents, children, strict=True
    )
    rows: list[Row] = [pair if all(pair) else (pair[0] or pair[1],) for pair in pairs]
    table.refuse((not row[0] for row in rows), "the row has neither a parent nor a child.")
    return replace(table, rows=rows)


def name_nodes(descents: Table, names: list[str]) -> bool:
    """Tell whether each node has one name. Otherwise the names are those of the edges."""
    found: dict[str, str] = {}
    pairs = zip(descents.rows, names, strict=True)
    return all(found.setdefault(row[-1], name) == name for row, name in pairs if name)


def pair_children(table: Table) -> Table:
    table.refuse((not row[0] for row in table.rows), "the parent is missing.")
    rows: list[Row] = []
    numbers = []
    for number, (parent, *children) in zip(table.numbers, table.rows, strict=True):
        own: list[Row] = [(parent, child) for child in children if child]
        rows += own or [(parent,)]
        numbers += [number] * (len(own) or 1)
    return replace(table, rows=rows, numbers=numbers)


def pick_levels(table: Table, levels: Sequence[int]) -> Table:
    """Return the cells of the levels. A single column holds whole paths."""
    if len(levels) == 1:
        return replace(table, rows=list(map(_split_path, table.column(levels[0]))))
    columns = [table.column(level) for level in levels]
    for column in columns:
        if (others := set(column) - _MISSING) and "" not in others and are_codes(others):
            column[:] = ["" if label in _MISSING else label for label in column]
    return replace(table, rows=list(zip(*columns, strict=True)))


def fill_levels(table: Table) -> Table:
    """Return whole paths, for rows that leave out the levels that they share with those above."""
    rows = []
    path: list[tuple[int, str]] = []
    for number, row in zip(table.numbers, table.rows, strict=True):
        if not (own := [(level, label) for level, label in enumerate(row) if label]):
            raise BadLine(number, "the row has no label at any level.")
        path = [step for step in path if step[0] < own[0][0]] + own
        if path[0][0]:
            raise BadLine(number, "the top level is missing.")
        rows.append(tuple(label for _, label in path))
    return replace(table, rows=rows)


def split_ids(table: Table, may_be_cells: bool) -> tuple[Table, list[str]] | None:
    """Return the paths and the ids that stand before them, if lines have ids of their own."""
    rows = table.rows
    if table.delimiter == ">":
        starts = ((_ID_AND_NAME.fullmatch(row[0]), row[1:]) for row in rows)
        rows = [(*match.groups(), *rest) if match else () for match, rest in starts]
    elif any(" > " in label for label in table.column(1)):
        rows = [(row[0], *_split_path(row[1])) if len(row) == 2 else () for row in rows]
    elif not may_be_cells or not are_codes(table.column(0)) or are_codes(table.column(1)):
        return None
    found = [row for row in rows if len(row) > 1]
    # Ids differ, and paths share their tops. Otherwise an "id" is the top, or part of its name.
    n_ids = len({row[0] for row in found})
    are_distinct = n_ids == len(found) or table.delimiter == ">"
    if not (are_distinct and len({row[1] for row in found}) < n_ids and 2 * n_ids > len(rows)):
        return None
    table.refuse(
        (len(row) < 2 for row in rows),
        "expected an id and a path, as on most lines. If this is a title, pass n_header_lines.",
    )
    return replace(table, rows=[row[1:] for row in rows]), [row[0] for row in rows]


def _split_path(path: str) -> Row:
    return tuple(name.strip() for name in path.split(" > "))


def build(
    descents: Table,
    dtype: type | None,
    is_tree: bool | None,
    ids: list[str] | None = None,
    names: list[str] | None = None,
    is_strict: bool = False,
) -> Hierarchy:
    """Link the labels of each row. ``ids`` and ``names`` are those of the rows' last nodes.

    In a tree, a label under two parents is two nodes. ``is_tree=None`` asks for one if the labels
    are strings. ``is_strict`` refuses a node that seems to be spelled in two ways.
    """
    rows = _convert(descents, dtype if ids is None else str)
    is_text = isinstance(rows[0][0], str)
    if is_tree or (is_tree is None and is_text):
        edges, nodes, ends = read_paths(rows, "/", False)
    else:
        edges = [row for row in rows if len(row) == 2]
        edges += chain.from_iterable(pairwise(row) for row in rows if len(row) > 2)
        nodes, ends = [row[0] for row in rows if len(row) == 1], [row[-1] for row in rows]
    if is_text and is_strict and dtype is None:
        _refuse_respellings(descents, edges)
    if ids is not None:
        labels = _convert(replace(descents, rows=[(label,) for label in ids]), dtype)
        new = _one_each(descents, ends, [label for (label,) in labels], "ids")
        edges = [(new.get(parent, parent), new.get(child, child)) for parent, child in edges]
        nodes, ends = [new.get(node, node) for node in nodes], [new[end] for end in ends]
        names = names or [row[-1] for row in descents.rows]
    # A root may name itself as its parent. Any other loop is a cycle, and stays.
    if loops := {parent for parent, child in edges if parent == child}:
        loops -= {child for parent, child in edges if parent != child}
        edges = [edge for edge in edges if edge[0] != edge[1] or edge[0] not in loops]
    named = names and _one_each(descents, ends, names, "names")
    return Hierarchy(edges, [*nodes, *loops], named or None)


def _refuse_respellings(table: Table, edges: list[tuple[Label, Label]]) -> None:
    """Refuse a parent whose look-alike is its sibling, or a root: it cuts a branch in two."""
    text = "\n".join(chain.from_iterable(table.rows))
    if _plain(text) == text:
        return
    above = {child: parent for parent, child in edges}
    parents = {parent for parent, _ in edges}
    seen: dict[str, Label] = {}
    for label in dict.fromkeys(chain.from_iterable(edges)):
        key = _plain(str(label))
        if (other := seen.setdefault(key, label)) != label and {label, other} & parents:
            places = {above.get(label), above.get(other)}
            if (len(places) == 1 or None in places) and places.isdisjoint({label, other}):
                table.refuse(
                    (label in row or other in row for row in table.rows),
                    f"{other!a:.60} and {label!a:.60} look alike. Spell them the same if they are "
                    "one node, or pass dtype=str if they are two.",
                )


def _plain(text: str) -> str:
    """Drop case, the full stop that ends a line, and Unicode's variant forms."""
    return unicodedata.normalize("NFKC", text).casefold().replace(".\n", "\n").removesuffix(".")


def _one_each(table: Table, nodes: Sequence[Label], values: Sequence[Label], kind: str) -> dict:
    found: dict[Label, Label] = {}
    for number, node, value in zip(table.numbers, nodes, values, strict=True):
        if value != "" and found.setdefault(node, value) != value:
            problem = f"{node!r:.60} has two {kind}, {found[node]!r:.60} and {value!r:.60}."
            raise BadLine(number, problem)
    return found


def _convert(table: Table, dtype: type | None) -> Sequence[Any]:
    """Return rows of labels, which are all integers or all strings."""
    if dtype is not str and are_ids(chain.from_iterable(table.rows)):
        return [tuple(map(int, row)) for row in table.rows]
    table.refuse(
        ("" in row for row in table.rows),
        'a label is missing. Write each pair or path in full, or pass layout="outline" if a '
        "line's first label is under the last one to its left.",
    )
    others = (
        (number, text)
        for number, row in zip(table.numbers, table.rows, strict=True)
        for text in filterfalse(ID.fullmatch, row)
    )
    if dtype is int:
        for number, text in others:
            if not re.fullmatch(r"[-+]?\d{1,18}(\.0)?", text):
                raise BadLine(number, f"expected integer labels; got {text!r:.60}.")
        return [tuple(int(text.removesuffix(".0")) for text in row) for row in table.rows]
    if dtype is None:
        number, text = next(others)
        if _SPOILT_ID.fullmatch(text) and all(_SPOILT_ID.fullmatch(text) for _, text in others):
            raise BadLine(
                number,
                f"{text!r:.60} is no plain integer. If it stands for one, pass dtype=int; if it is "
                "a label, pass dtype=str; and if it stands for nothing, remove it.",
            )
    return table.rows
