"""The checks that a table without a known header has one sensible reading."""

import re
from collections.abc import Iterable
from itertools import chain, pairwise

from .._data import headers
from ._cells import OPAQUE, TOP, Row, Table
from ._columns import advise, are_new
from ._layouts import ID, are_codes, are_ids
from ._text import BadLine

_CODE = re.compile(r"[A-Z]*[^\w\s]?\d")
_MARK = re.compile(r"[<>;|,]|(^| )[^\w\s]+( |$)|: ")
_QUANTITY = re.compile(r"[-+]?(\d*\.\d+(e[-+]?\d+)?|\d+e[-+]\d+|[\d.]+ ?%)")
_LINK = re.compile(
    r"(.*[#/]|rdfs|skos)?(isa|(is)?(sub|super)?(class|type|kind|part|parent|child|instance)of"
    r"|has(a|part|parent|child|subclass)?|broader|narrower|contains|includes)>?"
)
_ASK_TITLE = (
    "if it is a title, pass n_header_lines=<the number of lines above the data>; if it is data, "
    "pass n_header_lines=0."
)
_KNOWN = headers.PARENT, headers.CHILD, headers.NODE, headers.NAME, re.compile("children|path")


def drop_titles(table: Table, has_columns: bool, is_described: bool) -> Table:
    """Leave out words above a file of integers, and refuse any other line that may be a title."""
    rows = table.rows
    count = next((i for i, row in enumerate(rows[:TOP]) if all(map(ID.fullmatch, row))), 0)
    words = list(chain(*rows[:count]))
    if count and are_new(words, rows[count:]) and are_ids(chain(*rows[count:])):
        if all(word[:1].isdigit() for word in words):
            return table
        widths = set(map(len, rows[count:])) - {1}
        as_wide = [row for row in rows[:count] if len(row) in widths]
        has_codes = any(map(ID.fullmatch, words)) or any(map(_CODE.match, chain(*as_wide)))
        if has_codes or len(as_wide) > 1:
            raise BadLine(table.numbers[0], _doubt(rows[0], table))
        if as_wide and not has_columns and widths == {2} and not fan_out(rows[count:]):
            raise BadLine(table.numbers[count - 1], _doubt(as_wide[0], table))
        return table[count:]
    if len(rows) > 1 and _may_be_title(rows[0], table[1:], is_described):
        raise BadLine(table.numbers[0], _doubt(rows[0], table))
    is_wordy = len(rows) > 2 and not any(are_codes([cell]) for cell in rows[-1] if cell)
    if is_wordy and are_ids(chain(*rows[:-1])):
        raise BadLine(table.numbers[-1], "remove this if it is a note, or pass n_header_lines=0.")
    return table


def _doubt(row: Row, table: Table) -> str:
    if len(row) == 1:
        return (
            f"{row[0]!r:.60} is linked to nothing. If a header follows, name its columns as "
            f"parent= and child=, or as levels=[...]. Otherwise: {_ASK_TITLE}"
        )
    return f"if this line heads the columns, {advise(row, table)} Otherwise: {_ASK_TITLE}"


def fan_out(pairs: list[Row]) -> bool:
    """Tell whether pairs make no sense upside down: they branch from one root, or as a forest."""
    edges = {pair for pair in pairs if len(pair) == 2}
    parents, children = {edge[0] for edge in edges}, {edge[1] for edge in edges}
    n_roots = len(parents - children)
    return len(children - parents) > n_roots and (n_roots == 1 or len(children) == len(edges))


def _may_be_title(first: Row, rest: Table, is_described: bool) -> bool:
    if not are_new(first, rest.rows):
        return False
    shapes = {re.sub(r"\d+", "0", label) for label in chain(*rest.rows[:1000])}
    if any(re.sub(r"\d+", "0", cell) in shapes for cell in first if cell):
        return False  # It has codes like the others.
    labels, widths = set(chain(*rest.rows)), set(map(len, rest.rows))
    if len(first) == 1:
        return widths != {1}
    if rest.delimiter in (">", "/"):
        return False
    if is_described or headers.matching(first, *_KNOWN) or are_codes(labels):
        return True
    # A call without options has always read lines of which none stands out.
    columns = enumerate(first) if len(rest.rows) > 1 else ()
    if any(_are_terse(rest.column(i)) and not _are_terse([title]) for i, title in columns):
        return True
    are_linked = len(labels) < sum(map(len, rest.rows))
    return are_linked or len(first) not in widths


def _are_terse(labels: Iterable[str]) -> bool:
    """Tell whether each label could be a code, such as 01, B or en."""
    return all(len(label) <= 2 or label.isupper() or are_codes([label]) for label in labels)


def refuse_outline(table: Table) -> None:
    """Refuse lines of unequal indentation, unless they are plainly pairs or paths."""
    widths = set(map(len, table.rows))
    if are_ids(chain(*table.rows)):
        is_doubtful = widths == {1}
    else:
        is_doubtful = 1 in widths or table.delimiter == " "
    if is_doubtful and table.delimiter != ">":
        raise BadLine(
            table.numbers[0],
            'some lines are indented. Pass layout="outline" if that shows their depth, or else '
            'the layout of each line: "edges", "paths" or "children".',
        )


def refuse_notes(descents: Table, is_strict: bool) -> None:
    """Refuse words that are linked to nothing, if they stand among codes or ``is_strict``."""
    lone = {row[0] for row in descents.rows if len(row) == 1}
    if strays := {label for label in lone if re.search(r"[\s>;|,]|^\W+$", label)}:
        linked = set(chain(*(row for row in descents.rows if len(row) > 1)))
        strays -= linked
        if strays and (is_strict or (linked and are_codes(linked) and not are_codes(strays))):
            descents.refuse(
                (row[0] in strays for row in descents.rows),
                "this is linked to nothing. If it is a title, pass n_header_lines, and if a note, "
                "remove it."
                + is_strict
                * f" If it is one label, pass delimiter={descents.delimiter!r}.",
            )


def refuse_other_delimiters(table: Table) -> None:
    """Refuse lines that were split at spaces for want of a mark that most of them have."""
    if not are_ids(chain.from_iterable(table.rows)):
        problem = "pass the delimiter that splits this line, or delimiter=' ' if spaces do."
        table.refuse((_MARK.search(OPAQUE.sub("x", " ".join(row))) for row in table.rows), problem)


def refuse_local_numbers(levels: Table) -> None:
    """Refuse an integer at two levels, since each level may number its nodes afresh."""
    if are_ids(chain.from_iterable(levels.rows)):
        depths: dict[str, int] = {}
        levels.refuse(
            (any(depths.setdefault(n, i) != i for i, n in enumerate(row)) for row in levels.rows),
            "a number occurs at two levels. Pass paths=True if it stands for two nodes, or "
            "paths=False if for one.",
        )


def find_layout(table: Table, is_path_like: bool) -> str:
    """Return "edges" or "paths", or refuse rows that read as well in another way."""
    rows, number = table.rows, table.numbers[0]
    if max(map(len, rows)) > 2:
        starts = {row[0] for row in rows}
        lower = {label for row in rows for label in row[1:] if label != row[0]}
        share_tops = len(starts) < len(rows) and starts.isdisjoint(lower)
        are_paths = is_path_like or (share_tops and not _may_have_attributes(rows))
        if are_paths and not _names_links(table[:1000]):
            return "paths"
        raise BadLine(
            number,
            'pass layout="children" if each line holds a parent and then its children, or '
            'layout="paths" if it leads down from the top, perhaps after an id. If the columns '
            "are those of a table, such as edges with weights, names or kinds, pass their "
            "numbers, counted from 0, as parent= and child=, or as levels=[...].",
        )
    if max(map(len, rows)) == 1 and any(
        b[0].startswith(a[0]) for a, b in pairwise(sorted({*rows}))
    ):
        raise BadLine(
            number,
            "no line has two labels. If these are codes whose prefixes are their ancestors, use "
            'Hierarchy.from_codes. Pass the delimiter if they are paths, or else layout="edges".',
        )
    pairs = {row for row in rows[:1000] if len(row) == 2}
    if (
        not is_path_like
        and len({pair[0] for pair in pairs}) < len(pairs)
        and not _doubt_pairs(pairs)
    ):
        return "edges"  # No further line could raise a doubt.
    pairs = {row for row in rows if len(row) == 2}
    if is_path_like:
        children = {child for _, child in pairs}
        if len(children) < len(pairs) and children.isdisjoint(parent for parent, _ in pairs):
            raise BadLine(
                number,
                'a name has two parents. Pass layout="paths" if it stands for two nodes, or '
                'layout="edges" if for one.',
            )
    elif pairs and (problem := _doubt_pairs(pairs)):
        raise BadLine(
            number,
            f'{problem}. Pass layout="edges" if parents do come first, or parent=1, child=0 if '
            "children do. For codes and their names, use Hierarchy.from_codes.",
        )
    return "edges"


def _names_links(table: Table) -> bool:
    """Tell whether a column holds mostly words such as is_a. Its shape can be that of a level."""
    return any(
        2 * len(headers.matching(table.column(i), _LINK)) > len(table.rows) for i in range(3)
    )


def _may_have_attributes(rows: list[Row]) -> bool:
    """Tell whether a column of would-be paths may describe the others, as a weight or a name does.

    A level of a taxonomy branches somewhere, whereas an attribute has one value for each edge.
    """
    if headers.matching(rows[0][-1:], headers.REMARK):
        return True
    width = max(map(len, rows))
    longest = {row for row in rows if len(row) == width}
    if all(_QUANTITY.fullmatch(row[-1]) and not row[-1].startswith(row[-2]) for row in longest):
        return True
    if any(1 < len(row) < width for row in rows):
        return False
    # Between each parent and its child may stand the kind of their link.
    has_one_link = len({row[1] for row in longest}) == 1 < len({row[0] for row in longest})
    return has_one_link or len({row[:-1] for row in longest}) == len(longest)


def _doubt_pairs(pairs: set[tuple[str, str]]) -> str | None:
    """Say why pairs may not be parents and then children, if there is a reason."""
    parents, children = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    are_apart = parents.isdisjoint(children)
    if len(parents) == len(pairs):
        if len(pairs) > 2 and (are_apart or len(children) < len(pairs)):
            return "no parent has two children"
        if are_apart and len(children) == 2 and _are_terse(parents) != _are_terse(children):
            return "one column seems to hold codes, and the other their names"
    if are_apart and not any(are_codes([child]) for child in children) and are_codes(parents):
        return "each line has a code and then a name"
    if all(first != second and first.startswith(second) for first, second in pairs):
        return "each line's first label extends its second"
    return None
