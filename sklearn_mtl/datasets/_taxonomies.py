"""The loader of hierarchy files and tables."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from .._data import Hierarchy, headers
from .._runtime import check_choice, check_flag, check_integer
from . import _cells as cells
from . import _doubts as doubts
from . import _layouts as layouts
from ._cells import Row, Table
from ._columns import Column, Columns, advise, find_columns, find_header
from ._text import BadLine, open_text


def load_hierarchy(
    path: Any,
    *,
    layout: str | None = None,
    parent: Column | None = None,
    child: Column | None = None,
    name: Column | None = None,
    levels: Sequence[Column] | None = None,
    paths: bool | None = None,
    delimiter: str | None = None,
    n_header_lines: int | None = None,
    comments: bool | None = None,
    dtype: type[int] | type[str] | None = None,
    encoding: str = "utf-8-sig",
) -> Hierarchy:
    """Read a taxonomy from a text file or a data frame.

    Options are needed only where there is more than one sensible reading. Then a ValueError shows
    the first lines, and says what to pass.

    Parameters
    ----------
    path : path-like, binary file, or pandas or polars DataFrame
        A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is decompressed.
    layout : {"edges", "paths", "children", "outline"}, default=None
        What a line holds: a parent and a child; a path down from the top, perhaps after an id; a
        parent and all its children; or one label, indented under its parent.
    parent, child : str or int, default=None
        The columns of the edges, by their headers or counted from 0. Lines above the header are
        titles. Beside ``levels``, ``child`` holds the id of each row's last node.
    name : str or int, default=None
        The column of `Hierarchy.names`. It names each row's child, or its last level.
    levels : list of str or int, default=None
        The columns of the levels, from the top down. A row may leave out the upper levels that it
        shares with the row above. A single column holds paths such as ``Arts > Music``.
    paths : bool, default=None
        If True, a label under two parents is two nodes, as in `Hierarchy.from_paths`. If False, it
        is one node with two parents. By default, True for strings in paths, levels and outlines.
    delimiter : str, default=None
        The character between cells, which may be quoted as in CSV. ``" "`` is any run of spaces
        and tabs. By default, that of the header, or else that of most lines.
    n_header_lines : int, default=None
        The number of lines to skip. With 0, the first line is data unless columns are named.
    comments : bool, default=None
        Whether a ``#`` at the start of a line, or between spaces, starts a comment. By default,
        it does where it cannot be part of a label.
    dtype : {int, str}, default=None
        The type of the labels. By default, int if all are integers without leading zeros. A data
        frame's strings stay strings.
    encoding : str, default="utf-8-sig"
        The encoding of the text.

    Returns
    -------
    hierarchy : Hierarchy
        It may hold cycles; see `Hierarchy.check_acyclic`.

    Examples
    --------
    >>> from io import BytesIO
    >>> from sklearn_mtl.datasets import load_hierarchy
    >>> load_hierarchy(BytesIO(b"0 1\\n0 2\\n2 5\\n")).to_edges()
    [(0, 1), (0, 2), (2, 5)]
    >>> table = BytesIO(b"Section,Division,Title\\nA,,Farming\\n,01,Crops")
    >>> hierarchy = load_hierarchy(table, levels=["Section", "Division"], name="Title")
    >>> hierarchy.to_edges(), hierarchy.names
    ([('A', '01')], {'A': 'Farming', '01': 'Crops'})
    """
    if isinstance(levels, str | Integral):
        raise ValueError(f"levels must be a list of columns; got {levels!r}.")
    wanted = Columns(parent, child, name, () if levels is None else list(levels))
    reader = _Reader(layout, wanted, paths, delimiter, n_header_lines, comments, dtype)
    if hasattr(path, "columns"):
        try:
            return reader.read_frame(path)
        except BadLine as error:
            raise ValueError(
                f"the table, {error}\nIt has the columns {list(path.columns)}."
            ) from None
    if isinstance(path, str | os.PathLike) and re.search(r"(?i)\.(xlsx?|ods|parquet)$", str(path)):
        raise ValueError(f"{path} is not text. Read it with pandas or polars, and pass the frame.")
    with open_text(path, encoding) as file:
        lines = file.readlines()
        try:
            return reader.read_lines(lines)
        except BadLine as error:
            start = "".join(f"\n    {line.rstrip()!r:.120}" for line in lines[:4])
            error.args = (f"{error}\nThe file starts:{start}",)
            raise


@dataclass
class _Reader:
    """The options, and what they make of a file."""

    layout: str | None
    wanted: Columns
    paths: bool | None
    delimiter: str | None
    n_header_lines: int | None
    comments: bool | None
    dtype: type | None

    def __post_init__(self) -> None:
        check_choice("layout", self.layout, [None, "edges", "paths", "children", "outline"])
        for name in ["paths", "comments"]:
            if getattr(self, name) is not None:
                check_flag(name, getattr(self, name))
                setattr(self, name, bool(getattr(self, name)))
        if self.n_header_lines is not None:
            check_integer("n_header_lines", self.n_header_lines, low=0)
        if not (self.delimiter is None or re.fullmatch(r'[^"\r\n]', str(self.delimiter))):
            raise ValueError(f"delimiter must be one character; got {self.delimiter!r}.")
        if self.dtype not in (None, int, str):
            raise ValueError(f"dtype must be int, str or None; got {self.dtype!r}.")
        for column in self.wanted.given:
            if not isinstance(column, str):
                check_integer("A column that is not a header", column, low=0)
        if self.wanted.parent is not None and self.wanted.levels:
            raise ValueError("Pass either parent or levels.")
        fitting = ("paths", "outline") if self.wanted.levels else ("edges",)
        if self.wanted.given and self.layout not in (None, *fitting):
            raise ValueError(
                f"layout={self.layout!r} does not go with these columns. Leave it out."
            )

    @property
    def is_described(self) -> bool:
        return bool(self.layout or self.wanted.given)

    def read_frame(self, frame: Any) -> Hierarchy:
        table = cells.read_frame(frame)
        has_header = table.numbers[:1] == [1]
        table = table[self.n_header_lines :]
        place = self._find_header(table)
        if place is None and has_header and not self.n_header_lines:
            may_be_upside_down = (
                self.layout == "edges"
                and not self.wanted.given
                and not doubts.fan_out(table[1:].trimmed().rows)
            )
            if may_be_upside_down or not self.is_described:
                raise BadLine(1, advise(table.rows[0], table))
            table = table[1:]
        return self._read_plain(table) if place is None else self._read_headed(table, place)

    def read_lines(self, lines: list[str]) -> Hierarchy:
        skipped = min(self.n_header_lines or 0, len(lines))
        lines = cells.drop_rules(["\n"] * skipped + lines[skipped:])
        cells.refuse_other_formats(lines)
        lines = cells.drop_comments(
            lines, self.comments, self.is_described, self.layout == "outline"
        )
        is_outline = self.layout == "outline" and not (self.delimiter or self.wanted.given)
        if is_outline and not cells.start_with_blanks(lines):
            return self._read_plain(self._without_titles(cells.split_outline(lines)))

        delimiter = self.delimiter or cells.find_delimiter(lines, self.wanted.is_header)
        table = cells.split_lines(lines, delimiter)
        if (place := self._find_header(table)) is not None:
            return self._read_headed(table, place)
        table = table.trimmed()
        if delimiter == ">" and (hierarchy := self._read_paths_after_ids(table)):
            return hierarchy
        indents = {line[: -len(text)] for line in lines if (text := line.lstrip())}
        if len(indents) > 1 and not self.is_described:
            doubts.refuse_outline(table)
        table = self._without_titles(table)
        if delimiter == " " and not (self.delimiter or self.wanted.given):
            doubts.refuse_other_delimiters(table)
        doubts.refuse_notes(table, is_strict=not (self.is_described or self.delimiter))
        is_path_like = delimiter in ">/" and not cells.are_arrows(lines)
        return self._read_plain(table, is_path_like)

    def _without_titles(self, table: Table) -> Table:
        if self.layout == "outline" and not self.wanted.given:
            table = layouts.fill_levels(table)  # Only whole paths show what a line is linked to.
        if self.n_header_lines is not None:
            return table
        return doubts.drop_titles(table, bool(self.wanted.given), self.is_described)

    def _find_header(self, table: Table) -> int | None:
        if not table.rows:
            raise BadLine(1, "the file ends without any node.")
        has_titles = any(isinstance(column, str) for column in self.wanted.given)
        if not has_titles and (self.n_header_lines == 0 or self.layout == "children"):
            return None
        return find_header(table, self.wanted, has_titles or self.n_header_lines is None)

    def _read_headed(self, table: Table, place: int) -> Hierarchy:
        header, body = table.rows[place], table[place + 1 :].without(table.rows[place])
        too_long = (len(row) > len(header) and any(row[len(header) :]) for row in body.rows)
        body.refuse(too_long, f"expected at most {len(header)} columns, as in the header.")
        return self._read_columns(header, table.numbers[place], body)

    def _read_columns(self, header: Row, number: int, body: Table) -> Hierarchy:
        if not body.rows:
            raise BadLine(number, "the file ends without any node.")
        parent, child, name, levels = find_columns(header, number, body, self.wanted)
        names = None if name is None else body.column(name)
        if levels:
            ids = None if child is None else body.column(child)
            descents = layouts.fill_levels(layouts.pick_levels(body, levels))
            dtype = body.label_type(self.dtype, levels if ids is None else [child])
            if (is_tree := self.paths) is None and ids is None and dtype is not str:
                doubts.refuse_local_numbers(descents)
        else:
            lists_nodes = child in headers.matching(header, headers.NODE)
            ids, descents = None, layouts.pair_columns(body, parent, child, lists_nodes)
            dtype, is_tree = body.label_type(self.dtype, [parent, child]), bool(self.paths)
            if names and self.wanted.name is None and not layouts.name_nodes(descents, names):
                names = None
        doubts.refuse_notes(descents, is_strict=not (self.is_described or self.delimiter))
        return layouts.build(descents, dtype, is_tree, ids, names, not self.is_described)

    def _read_plain(self, table: Table, is_path_like: bool = False) -> Hierarchy:
        """Read a table that has no header."""
        if self.wanted.given or not table.rows:
            return self._read_columns((), table.numbers[0] if table.rows else 1, table)
        table = table.trimmed()
        if table.numeric is not None and max(map(len, table.rows)) == 1:
            table, is_path_like = layouts.pick_levels(table, [0]), True
        dtype = table.label_type(self.dtype, range(max(map(len, table.rows))))
        if hierarchy := self._read_paths_after_ids(table):
            return hierarchy
        layout = self.layout or (None if self.paths is None else "paths")
        layout = layout or doubts.find_layout(table, is_path_like)
        if layout == "edges":
            problem = "expected a parent and a child. Pass their columns as parent= and child=."
            table.refuse((len(row) > 2 for row in table.rows), problem)
        elif layout == "children":
            table = layouts.pair_children(table)
        elif layout == "outline":
            table = layouts.fill_levels(table)
        is_tree = self.paths if layout in ("paths", "outline") else bool(self.paths)
        return layouts.build(table, dtype, is_tree, is_strict=not self.is_described)

    def _read_paths_after_ids(self, table: Table) -> Hierarchy | None:
        may_have_ids = self.layout in (None, "paths") and not self.wanted.given
        if not (found := may_have_ids and layouts.split_ids(table, bool(self.layout))):
            return None
        (descents, ids), dtype = found, table.label_type(self.dtype, [0])
        return layouts.build(descents, dtype, True, ids, is_strict=not self.is_described)
