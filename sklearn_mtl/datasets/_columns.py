"""Finding the header of a table, and the columns that hold its taxonomy."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from .._data import headers, level_columns, matching, plain
from ._cells import TOP, Row, Table, trim
from ._text import BadLine

#: So many parents are enough to tell which other column lists them.
_SAMPLE = 10_000
#: A header, or a number that counts from 0.
type Column = str | int


class Columns(NamedTuple):
    """The columns that a call names, or their numbers once they are found."""

    parent: Any = None
    child: Any = None
    name: Any = None
    levels: Sequence[Any] = ()

    @property
    def given(self) -> list[Any]:
        return [column for column in (*self[:3], *self.levels) if column is not None]

    def is_header(self, row: Row) -> bool:
        """Tell whether a row has the headers asked for or, if none are, well-known ones."""
        if titles := [column for column in self.given if isinstance(column, str)]:
            return any(row) and all(_places(row, title) for title in titles)
        return bool((_parents(row) and _children(row)) or level_columns(row))


def find_header(table: Table, wanted: Columns, may_have_titles: bool) -> int | None:
    """Return the place of the header among the rows, if there is one."""
    top = table.rows[: TOP if may_have_titles else 1]
    place = next((i for i, row in enumerate(top) if wanted.is_header(row)), None)
    if any(isinstance(column, str) for column in wanted.given):
        if place is None:
            best = max(top, key=lambda row: sum(bool(_places(row, c)) for c in wanted.given))
            problem = f"expected a header with {wanted.given}; the nearest is {list(best)}."
            raise BadLine(table.numbers[top.index(best)], problem)
        return place
    if place is None:
        # With no header for the children, "Parent" may as well be a category.
        is_header = _parents(top[0]) and len(trim(top[0])) > 1 and table.delimiter not in (">", "/")
        return 0 if is_header and are_new(top[0], table.rows[1:]) else None
    header, body = table.rows[place], table.rows[place + 1 :]
    titles = list(filter(None, chain(*top[:place])))
    if titles and not (body and len(set(titles)) == len(titles) and are_new(titles, body)):
        return None  # The lines above are data, since they share labels.
    starts = {row[0] for row in body if row != header} - {""}
    leads_on = len(header) == 2 and header[1] in starts
    if not (leads_on or header[0] in starts):
        return place
    if wanted.given or (leads_on and table.delimiter == " "):
        return None
    raise BadLine(
        table.numbers[place],
        f"{list(header)} may be a header or data. Name its columns as parent= and child=, or "
        "pass n_header_lines=0 and their numbers.",
    )


def are_new(cells: Iterable[str], rows: list[Row]) -> bool:
    return set(filter(None, cells)).isdisjoint(chain.from_iterable(rows))


def find_columns(header: Row, number: int, body: Table, wanted: Columns) -> Columns:
    """Return the numbers of the columns, finding by their headers those that are not named."""

    def place(column: Column | None) -> int | None:
        places = [column] if not isinstance(column, str) else _places(header, column)
        if len(places) > 1:
            raise BadLine(number, f"the columns {places} are all called {column!r}. Pass a number.")
        return places[0]

    parent, child, name = map(place, wanted[:3])
    levels = [place(level) for level in wanted.levels]
    names = matching(header, headers.NAME)
    if parent is None and not levels:
        parents = [i for i in _parents(header) if i != child]
        if len(parents) == 1:
            parent = parents[0]
        elif not parents and (levels := list(level_columns(header))):
            known = matching(header, headers.NODE, headers.NAME, headers.REMARK)
            if len({*levels, *known, child, name} - {None}) < len(header):
                levels = []  # Another column may be a level too.
    if parent is not None and child is None:
        child = _find_child(header, body, parent, name)
    if not levels and (parent is None or child is None):
        raise BadLine(number, advise(header, body, parent))
    found = Columns(parent, child, name, levels)
    if len(set(found.given)) < len(found.given) - (name in (child, *levels) and name is not None):
        raise BadLine(number, "the parent, the child and each level need a column of their own.")
    if (last := max(found.given)) >= max(len(header), *map(len, body.rows)):
        raise BadLine(number, f"there is no column {last}. Columns count from 0.")
    names = [i for i in names if i not in found.given]
    return found._replace(name=names[0]) if name is None and len(names) == 1 else found


def advise(header: Row, body: Table, parent: int | None = None) -> str:
    """Say which calls would read a table with this header."""
    problem = f"the header {list(header)} leaves open which columns hold the taxonomy."
    if parent is not None:
        shared = _shared_with(parent, header, body)
        likely = [i for i, count in shared.items() if count == max(shared.values()) > 0]
        child = " or ".join(repr(header[i]) for i in likely) or "<header>"
        return f"{problem} Pass parent={header[parent]!r}, child={child} if that holds the nodes."
    return (
        f"{problem} Pass the headers of two as parent= and child=, or of the levels, from the top "
        "down, as levels=[...]. If a code's prefixes are its ancestors, use Hierarchy.from_codes."
    )


def _places(header: Row, title: Column) -> list[int]:
    """Return the columns with this header or, if there are none, with one spelled alike."""
    exact = [i for i, cell in enumerate(header) if cell == str(title).strip()]
    return exact or [i for i, cell in enumerate(plain(header)) if [cell] == plain([title])]


def _parents(header: Row) -> list[int]:
    has_target = matching(header, headers.TARGET)
    return matching(header, headers.PARENT) or (has_target and matching(header, headers.SOURCE))


def _children(header: Row) -> list[int]:
    return matching(header, headers.CHILD, headers.TARGET) or matching(header, headers.NODE)


def _shared_with(parent: int, header: Row, body: Table) -> dict[int, int]:
    """Count the parents in each other column that is headed like nodes, or has no repeats."""
    sample = body[:_SAMPLE]
    parents = set(sample.column(parent)) - {""}
    parents |= {label.removesuffix(".0") for label in parents}  # As pandas writes integers.
    distinct = {i for i in range(len(header)) if len(set(sample.column(i))) == len(sample.rows)}
    keys = distinct.difference(matching(header, headers.REMARK)).union(_children(header))
    return {i: len(parents.intersection(body.column(i))) for i in sorted(keys - {parent})}


def _find_child(header: Row, body: Table, parent: int, name: int | None) -> int | None:
    """Return the one column that is headed like nodes, unless another holds more of the parents."""
    children = [i for i in _children(header) if i not in (parent, name)]
    if len(children) == 1 and len(trim(header)) == 2:
        return children[0]
    shared, titles = _shared_with(parent, header, body), plain(header)
    is_explicit = matching(header, headers.CHILD, headers.TARGET)
    most = max((shared[i] for i in (children if is_explicit else shared) if i != name), default=0)
    children = [i for i in children if shared[i] == most]
    if len(children) > 1:
        ending = "id" if titles[parent] in ("parent", "pid") else titles[parent][-2:]
        children = [i for i in children if titles[i].endswith(ending) or titles[i] == "child"]
    return children[0] if len(children) == 1 else None
