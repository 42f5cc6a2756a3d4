"""The cells of a hierarchy file or of a data frame."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._data import is_padding
from ._text import BadLine

type Row = tuple[str, ...]

#: How far down a header is looked for.
TOP = 50
#: Quoted text and URIs, in which nothing is a delimiter.
OPAQUE = re.compile(r'"[^"\n]*"|<[^\s<>]+>|\b\w+://[^\s,;|>]*')

_FORMATS = {
    "RDF, such as SKOS in Turtle or N-Triples. Read it with rdflib, as the manual shows": (
        r"(@prefix|PREFIX) \S*:|(@base|BASE) <|(<\S+>|_:\S+)\s+(<\S+>|a|\w*:\w+)\s.*[;.,]\s*$"
    ),
    "XML. Read SKOS or OWL with rdflib, as the manual shows": r"<(\?xml|rdf:RDF|!DOCTYPE)",
    "OBO. Read it with obonet, as the manual shows": r"format-version:|\[Term\]\s*$",
    "ARFF. Pass the paths of its class attribute to Hierarchy.from_paths": r"(?i)@relation\s",
    "JSON. Pass its edges to Hierarchy.from_edges": r'\{\s*$|\[\s*$|\{\s*"|\[\s*[\[{]',
    "DOT. Read it with networkx, for Hierarchy.from_networkx": r"(strict )?(di)?graph\b.*\{",
    'a drawn tree. Replace its lines by spaces, and pass layout="outline"': r"[├└]|[|`+]-- \w",
}
#: From a # that starts a line or stands alone. "C#" and errors such as "#N/A" are labels.
_COMMENT = re.compile(r"^\s*#(?!N/A|[A-Z/0]+[!?]).*|\s#\s.*")
_ARROW = re.compile(r"(?<![-=])[-=]+>")
_RULE = re.compile(r"(?=.*(---|===))[-=+|:\s]+")
_BULLET = re.compile(r"[-*+•]\s+")
_DIVIDED = re.compile(r"[\s>;|,/]")


@dataclass
class Table:
    """Rows of stripped cells, none of them blank throughout, and their line numbers."""

    rows: list[Row]
    numbers: Sequence[int]
    delimiter: str | None = None
    #: For a data frame, the columns that hold numbers, and a line where each has no label.
    numeric: dict[int, int | None] | None = None

    def __getitem__(self, part: slice) -> Self:
        return replace(self, rows=self.rows[part], numbers=self.numbers[part])

    def column(self, place: int) -> list[str]:
        return [row[place] if place < len(row) else "" for row in self.rows]

    def trimmed(self) -> Self:
        """Return the table without the blank cells that end its rows."""
        return replace(self, rows=[row if row[-1] else trim(row) for row in self.rows])

    def without(self, header: Row) -> Self:
        """Return the table without repeats of its header, as at the top of each page."""
        if header not in self.rows:
            return self
        kept = [i for i, row in enumerate(self.rows) if row != header]
        return replace(
            self, rows=[self.rows[i] for i in kept], numbers=[self.numbers[i] for i in kept]
        )

    def label_type(self, dtype: type | None, columns: Iterable[int]) -> type | None:
        """Return the type of some columns' labels, or None if their text must show it."""
        if self.numeric is None:
            return dtype
        fractions = [self.numeric[place] for place in columns if place in self.numeric]
        for number in filter(None, fractions):
            raise BadLine(
                number, "a label is a float or a list. Read codes as strings, one in a cell."
            )
        return dtype or (None if fractions else str)

    def refuse(self, faults: Iterable[Any], problem: str) -> None:
        """Report the first row that has a fault, given a truth value for each."""
        for number, fault in zip(self.numbers, faults, strict=True):
            if fault:
                raise BadLine(number, problem)


def trim(row: Row) -> Row:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def read_frame(frame: Any) -> Table:
    """Return a pandas or polars frame as a file would hold it, with any header on line 1."""
    header = tuple(str(title).strip() for title in frame.columns)
    values = frame.rows() if hasattr(frame, "rows") else np.asarray(frame, dtype=object).tolist()
    numeric: dict[int, int | None] = {}

    def as_text(value: Any, place: int, number: int) -> str:
        if isinstance(value, str):
            return value.strip()
        if is_padding(value):
            return ""
        if isinstance(value, float | np.floating):
            if value.is_integer() and abs(float(value)) < 2**53:
                value = int(value)
            else:
                numeric[place] = number
        elif isinstance(value, Iterable):
            numeric[place] = number
        numeric.setdefault(place, None)
        return str(value)

    rows = {1: header} if not all(re.fullmatch(r"(column_)?\d+", title) for title in header) else {}
    for number, row in enumerate(values, start=2):
        if any(cells := tuple(as_text(value, i, number) for i, value in enumerate(row))):
            rows[number] = cells
    return Table(list(rows.values()), list(rows), numeric=numeric)


def refuse_other_formats(lines: list[str]) -> None:
    for number, line in enumerate(lines, start=1):
        if "\0" in line:
            raise BadLine(number, "this is not text. Pass the file's encoding.")
    for number, line in enumerate(lines[:TOP], start=1):
        for name, start in _FORMATS.items():
            if re.match(start, line):
                raise BadLine(number, f"this is {name}.")


def drop_rules(lines: list[str]) -> list[str]:
    """Blank out the lines of dashes under a title or a header, as in Markdown or from SQL."""
    return ["\n" if _RULE.fullmatch(line) else line for line in lines[:TOP]] + lines[TOP:]


def drop_comments(
    lines: list[str], comments: bool | None, is_described: bool, is_outline: bool
) -> list[str]:
    """Blank out comments. If ``comments`` is None, refuse those that could as well be labels."""
    marked = [i for i, line in enumerate(lines) if "#" in line and _COMMENT.search(line)]
    if comments is False or not marked:
        return lines
    kept = lines.copy()
    for i in marked:
        kept[i] = _COMMENT.sub("", lines[i])
    start = next((i for i, line in enumerate(kept) if line.strip()), len(kept))
    if comments or re.fullmatch(r'[-\d\s,;|>"]+\d"?\s*', "".join(kept[start + 1 :])):
        return kept  # Below any header there are only integers.
    sample = "".join(lines[i] for i in range(start, len(lines))[:TOP] if kept[i].strip())
    marks = {" "} if is_outline else set(sample).intersection('\t>;|,/"')
    for i in marked:
        is_spaced, is_alone = re.search(r"(^|\s)#(\W|$)", lines[i]), not kept[i].strip()
        is_one_cell = (marks or set(" \t>;|,")).isdisjoint(lines[i].strip())
        if is_spaced:
            is_comment = not marks or (is_alone and (i < start or is_one_cell))
        else:
            is_comment = i < start and is_one_cell and not sample[:1].isspace() and not is_outline
        if is_comment:
            continue
        if not is_described or (is_spaced and is_alone):
            problem = "pass comments=True if # starts a comment, or comments=False if a label."
            raise BadLine(i + 1, problem)
        kept[i] = lines[i]
    return kept


def find_delimiter(lines: list[str], is_header: Callable[[Row], bool]) -> str:
    """Return the mark that splits a header, or else that most lines have."""
    for line in lines[:TOP]:
        for mark in "\t;|,":
            if mark in line and is_header(tuple(cell.strip('" \n') for cell in line.split(mark))):
                return mark
    text = "".join(lines)
    if re.fullmatch(r"[-\d\s]*", text):
        return " "
    if " > " in text:
        starts = re.findall(r"^([^\s>,;|]+)([\t,;|])\S", text, re.MULTILINE)
        if len(dict(starts)) == sum(map(bool, map(str.strip, lines))):
            return starts[0][1]  # Each path follows an id.
    text = OPAQUE.sub("x", text) if '"' in text or "://" in text or "<" in text else text
    divided = [line for line in text.split("\n") if _DIVIDED.search(line.strip())]
    common = [
        mark
        for mark in "\t>;|,/"
        if mark in text and 2 * sum(mark in line for line in divided) >= len(divided)
    ]
    if common == ["/"] and any(" " in line.strip() for line in divided):
        raise BadLine(1, "pass delimiter='/' or ' ' to say what separates labels.")
    if not common:
        return ">" if " > " in text else " "
    rivals = [mark for mark in common if mark in ";|,"]
    if common[0] == ">" and any(all(re.search(rf"[{m}]\S", d) for d in divided) for m in rivals):
        raise BadLine(
            1, "if the paths are a column, pass its number in levels; else delimiter='>'."
        )
    if len(rivals) < 2 or common[0] in "\t>":
        return common[0]
    # Within a name, a space follows each comma or semicolon.
    if len(bare := [mark for mark in rivals if re.search(rf"[{mark}]\S", text)]) != 1:
        raise BadLine(1, f"pass delimiter={rivals[0]!r} or {rivals[1]!r} to say what splits lines.")
    return bare[0]


def split_lines(lines: list[str], delimiter: str) -> Table:
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    elif delimiter == "/":
        lines = [line.removeprefix("/") for line in lines]
    elif delimiter == ">" and are_arrows(lines):
        lines = [_ARROW.sub(">", line) for line in lines]
    # Spaces after a closing quote are no fault, but line breaks inside quotes must stay.
    padded = (line.rstrip(" \n") + "\n" for line in lines)
    reader = csv.reader(padded, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, numbers, number = [], [], 1
    try:
        for cells in reader:
            if any(row := tuple(map(str.strip, cells))):
                rows.append(row)
                numbers.append(number)
            number = reader.line_num + 1
    except csv.Error as error:
        raise BadLine(number, f"cannot split the line into labels ({error}).") from None
    return Table(rows, numbers, delimiter)


def are_arrows(lines: list[str]) -> bool:
    text = "".join(lines)
    return text.count("->") + text.count("=>") == text.count(">") > 0


def start_with_blanks(lines: list[str]) -> bool:
    """Tell whether some lines start with an empty cell, as a spreadsheet saves an outline."""
    return any(re.match(r' *([,;|]|""\s*[\t,;|])', line) for line in lines)


def split_outline(lines: list[str]) -> Table:
    """Put each line in the column of its depth. Drop bullets if all indented lines have one."""
    entries = {number: line for number, line in enumerate(lines, start=1) if line.strip()}
    has_bullets = all(_BULLET.match(line.strip()) for line in entries.values() if line[0].isspace())
    has_tabs = any(line[0] == "\t" for line in entries.values())
    rows: list[Row] = []
    indents: list[str] = []
    for number, line in entries.items():
        if has_tabs and "\t" in line.strip():
            raise BadLine(number, "a label holds a tab. Pass delimiter='\\t' if tabs split lines.")
        indent = line[: len(line) - len(line.lstrip())]
        if indent in indents:
            del indents[indents.index(indent) + 1 :]
        elif not indents or indent.startswith(indents[-1]):
            indents.append(indent)
        else:
            problem = "the indentation matches that of no line above. If a title is indented, "
            raise BadLine(number, problem + "pass n_header_lines.")
        bullet = has_bullets and _BULLET.match(line.strip())
        rows.append(("",) * (len(indents) - 1) + (line.strip()[bullet.end() if bullet else 0 :],))
    if len(rows) > 1 and max(map(len, rows)) == 1:
        raise BadLine(1, "no line is indented. Pass the delimiter if a character indents them.")
    return Table(rows, list(entries))
