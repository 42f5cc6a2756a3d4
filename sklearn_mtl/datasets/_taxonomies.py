"""The loader of hierarchy files."""

import csv
import re
from itertools import chain, pairwise
from typing import Any, TypeAlias

from .._hierarchy import Hierarchy
from .._parameters import check_flag, check_integer
from ._text import BadLine, Source, open_text

#: The labels of each line that has any, by line number.
_Rows: TypeAlias = dict[int, list[str]]

#: Ids with leading zeros, such as "007", are names: as integers they could clash.
_ID = re.compile(r"0|-?[1-9][0-9]{0,17}")
#: What spreadsheets and data frames make of ids, and of missing ones.
_SPOILT_ID = re.compile(
    r"\d+\.0|\d(\.\d+)?e[-+]\d+|\d{1,3}([,\s]\d{3})+|nan|n/?a|null|inf|-|#.*", re.IGNORECASE
)
#: A # that starts a line or stands alone. Names like "C#" and errors like "#N/A" stay.
_COMMENT = re.compile(r"^\s*#(?!N/A|[A-Z/0]+[!?]).*|\s#\s.*")
_KEY = r"[ _-]?(id|name|node|label|code)?"
_PARENT = re.compile(rf"(parent|broader|source|from){_KEY}", re.IGNORECASE)
_CHILD = re.compile(rf"(child|narrower|target|to|node|category)?{_KEY}", re.IGNORECASE)
_LEVEL = re.compile(r"((sub)*[ _-]?category|level)[ _-]?\d*", re.IGNORECASE)
_MAX_HEADER_LINES = 10
_ASK_HEADER = "this may be a title. Pass n_header_lines to skip it, or n_header_lines=0 to read it."


def load_hierarchy(
    path: Source,
    *,
    paths: bool | None = None,
    delimiter: str | None = None,
    n_header_lines: int | None = None,
    dtype: type[int] | type[str] | None = None,
    encoding: str = "utf-8-sig",
) -> Hierarchy:
    """Read a taxonomy from parent-child pairs or from paths, one on each line.

    Blank lines and ``#`` comments are skipped. A line with one label is a top-level node.

    Parameters
    ----------
    path : path-like or binary file
        A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is decompressed.
    paths : bool, default=None
        If True, a name under two parents is two nodes, as in `Hierarchy.from_paths`. If False, it
        is one node with two parents. By default, True if the labels are strings and some line has
        more than two.
    delimiter : str, default=None
        The character between labels, which may be quoted as in CSV. ``" "`` is any run of spaces
        and tabs. By default, the first of tab, ``>``, ``;``, ``|``, ``,``, space and ``/`` that
        most lines use.
    n_header_lines : int, default=None
        The number of lines to skip. By default, words above a file of integers are skipped,
        column names such as ``parent`` and ``child`` select those columns, and a doubtful first
        line is refused.
    dtype : {int, str}, default=None
        The type of the labels. By default, int if all are integers without leading zeros.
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
    >>> load_hierarchy(BytesIO(b"Arts > Music > Free jazz")).to_paths()
    [('Arts', 'Music', 'Free jazz')]
    """
    if paths is not None:
        check_flag("paths", paths)
    if n_header_lines is not None:
        check_integer("n_header_lines", n_header_lines, low=0)
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1):
        raise ValueError(f"delimiter must be one character; got {delimiter!r}.")
    if dtype not in (None, int, str):
        raise ValueError(f"dtype must be int, str or None; got {dtype!r}.")

    with open_text(path, encoding) as text:
        lines = {
            number: _COMMENT.sub("", line).rstrip()
            for number, line in enumerate(text, start=1)
            if number > (n_header_lines or 0)
        }
        mark = delimiter or _find_delimiter(lines)
        rows = {n: names for n, line in lines.items() if (names := _split(n, line, mark))}
        if n_header_lines is None:
            rows = _drop_titles(_apply_column_names(rows))
        if delimiter is None:
            _refuse_stray_labels(rows, mark)
        if not rows:
            raise BadLine(max(lines, default=1), "the file ends without any node.")
        dtype = dtype or _find_type(rows)
        descents = [_convert(number, names, dtype) for number, names in rows.items()]

    if paths or (paths is None and dtype is str and max(map(len, descents)) > 2):
        return Hierarchy.from_paths(descents)
    lone_nodes = [labels[0] for labels in descents if len(labels) == 1]
    return Hierarchy.from_edges(chain.from_iterable(map(pairwise, descents)), lone_nodes)


def _find_delimiter(lines: dict[int, str]) -> str:
    divided = {n: line for n, line in lines.items() if re.search(r"[\s>;|,/]", line.lstrip())}
    for mark in "\t>;|,/":
        if 2 * sum(mark in line for line in divided.values()) >= max(len(divided), 1):
            spaced = [n for n, line in divided.items() if " " in line.lstrip()]
            if mark == "/" and spaced:
                raise BadLine(spaced[0], "pass delimiter='/' or ' ' to say what separates labels.")
            return mark
    return " "


def _split(number: int, line: str, delimiter: str) -> list[str]:
    if "\0" in line:
        raise BadLine(number, "this is not text. Pass the file's encoding.")
    names = line.split()
    if _are_ids(names) or (delimiter == " " and '"' not in line):
        return names
    if delimiter == " ":
        line = " ".join(names)
    elif delimiter == "/":
        line = line.removeprefix("/")
    try:
        (fields,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)
    except csv.Error as error:
        raise BadLine(number, f"cannot split the line into labels ({error}).") from None
    names = [field.strip() for field in fields]
    while names and not names[-1]:
        names.pop()
    return names


def _apply_column_names(rows: _Rows) -> _Rows:
    """Return the rows below a line of column names, if there is one, as pairs if it says so."""
    numbers = list(rows)
    for place, number in enumerate(numbers[:_MAX_HEADER_LINES], start=1):
        names = rows[number]
        parents = [i for i, name in enumerate(names) if _PARENT.fullmatch(name)]
        children = [i for i, name in enumerate(names) if name and _CHILD.fullmatch(name)]
        names_levels = len(names) > 1 and all(map(_LEVEL.fullmatch, names))
        if not ((parents and children) or names_levels) or not _are_isolated(numbers[:place], rows):
            continue
        if names_levels:
            return {n: rows[n] for n in numbers[place:]}
        if len(parents) > 1:
            raise BadLine(number, "several columns name a parent. Keep one.")
        pairs = {}
        for n in numbers[place:]:
            if len(rows[n]) > len(names):
                raise BadLine(n, f"expected at most {len(names)} columns, as in the header.")
            cells = rows[n] + [""] * len(names)
            parent, child = cells[parents[0]], cells[children[0]]
            pairs[n] = [parent, child] if parent and child else [parent or child]
        return pairs
    return rows


def _drop_titles(rows: _Rows) -> _Rows:
    """Leave out words above a file of ids, and refuse a first line that may be a title."""
    numbers = list(rows)
    wordy = [number for number in numbers if not _are_ids(rows[number])]
    if len(wordy) < len(numbers) and wordy == numbers[: len(wordy)] and _are_isolated(wordy, rows):
        for number in wordy:
            if any(map(_ID.fullmatch, rows[number])):
                raise BadLine(number, _ASK_HEADER)
        return {number: rows[number] for number in numbers[len(wordy) :]}
    above_pairs = wordy and {len(rows[number]) for number in numbers[1:]} == {2}
    if above_pairs and len(rows[numbers[0]]) != 2 and _are_isolated(numbers[:1], rows):
        raise BadLine(numbers[0], _ASK_HEADER)
    return rows


def _are_isolated(numbers: list[int], rows: _Rows) -> bool:
    """Tell whether the other lines use none of the names in the first few."""
    names = {name for number in numbers for name in rows[number] if name}
    return all(map(names.isdisjoint, list(rows.values())[len(numbers) :]))


def _refuse_stray_labels(rows: _Rows, delimiter: str) -> None:
    """Refuse a stray label that may be a title, or a pair with another delimiter."""
    linked = {name for names in rows.values() if len(names) > 1 for name in names}
    for number, (name, *others) in rows.items():
        if not others and name not in linked and re.search(r"[\s>;|,]|^\W+$", name):
            raise BadLine(
                number,
                f"{name!r:.60} is linked to nothing. Pass n_header_lines if it is a title, or "
                f"delimiter={delimiter!r} if it is one label.",
            )


def _are_ids(names: list[str]) -> bool:
    return all(map(_ID.fullmatch, names))


def _find_type(rows: _Rows) -> type:
    others = {n: name for n, names in rows.items() for name in names if not _ID.fullmatch(name)}
    if not others:
        return int
    labels = chain.from_iterable(rows.values())
    if all(_ID.fullmatch(name) or _SPOILT_ID.fullmatch(name) for name in labels):
        number, name = next(iter(others.items()))
        raise BadLine(number, f"{name!r:.60} is no plain integer. Pass dtype=int or dtype=str.")
    return str


def _convert(number: int, names: list[str], dtype: type) -> list[Any]:
    if "" in names:
        raise BadLine(number, "a label is missing. Write each pair or path in full.")
    if dtype is str:
        return names
    try:
        return [int(name.removesuffix(".0")) for name in names]
    except ValueError:
        raise BadLine(number, f"expected integer labels; got {names!r:.60}.") from None
