"""What the options and the header of one svmlight-like file make of its rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._runtime import Array, check_flag, check_integer, index_dtype, offsets
from ._svmlight import Rows, scan
from ._text import BadLine

_CHUNK_SIZE = 2**19
_DEFAULT_MAX_FEATURES = 2**31 - 1
_MAX_FEATURES = 2**40
_EXTREME_HEADER = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*(?:#.*\s*)?")
_MATRIX_HEADER = re.compile(r"\s*\d+\s+\d+\s*")
_BLANK_LINE = re.compile(rb"\n[ \t]*\n|\n[ \t]+\Z")
#: A line that starts with a number or holds a pair. NUL is a sign of the wrong encoding.
_DATA = re.compile(r"^\s*[-+.]?\d|\d:[-+.\d]|\0")
_ASK_ROW_ID = "Pass row_id=True if each line starts with an id, or row_id=False if with a label."
_MATRIX_FILE = (
    "two numbers look like the 'rows columns' header of a file with only features, or only labels. "
    "To read features, make it 'rows columns 1'. Otherwise, separate labels with commas."
)


class File(NamedTuple):
    rows: Rows
    first_index: int
    width: int
    multilabel: bool


class _Header(NamedTuple):
    """The first line of an Extreme Classification file."""

    line: int
    n_rows: int
    n_features: int
    n_labels: int


@dataclass
class Reader:
    """The options for one file, and what they make of its rows."""

    n_features: int | None
    multilabel: bool | None
    zero_based: bool | None
    document_id: bool
    row_id: bool | None
    sum_duplicates: bool
    dtype: Any

    def __post_init__(self) -> None:
        if self.n_features is not None:
            check_integer("n_features", self.n_features, high=_MAX_FEATURES)
        for name in ["multilabel", "zero_based", "document_id", "row_id", "sum_duplicates"]:
            if getattr(self, name) is not None:
                check_flag(name, getattr(self, name))
        if self.zero_based and self.document_id:
            raise ValueError("Feature 0 cannot be both a column (zero_based) and a document_id.")
        if np.dtype(self.dtype) not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64; got {self.dtype!r}.")

    def read(self, text: IO[str]) -> File:
        number, line = self._skip_titles(text)
        header = None
        if match := _EXTREME_HEADER.fullmatch(line):
            header, line = _Header(number, *map(int, match.groups())), "\n"
            if header.n_features > (self.n_features or _DEFAULT_MAX_FEATURES):
                raise BadLine(number, f"the header's {header.n_features} features {self._excess}")
        elif not self.row_id and _MATRIX_HEADER.fullmatch(line):
            raise BadLine(number, _MATRIX_FILE)
        counts_from_0 = bool(header) if self.zero_based is None else self.zero_based
        first_index = 0 if counts_from_0 and not self.document_id else 1

        parts, width = [], header.n_features if header else 1
        blanks: dict[int, bytes] = {}
        has_pairs = False
        for first_line, chunk in _chunks(text, number, line):
            rows = scan(chunk, first_line, bool(self.row_id))
            has_pairs |= bool(rows.counts.any())
            if header and _BLANK_LINE.search(b"\n" + chunk[:-1]):
                lines = enumerate(chunk[:-1].splitlines(), start=first_line)
                blanks |= {n: blank for n, blank in lines if n > number and not blank.strip()}
            self._check(rows, first_index, header)
            width = max(width, rows.indices.max(initial=0) + 1 - first_index)
            parts.append(self._tidy(rows, first_index, width))
        rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))

        if header and header.n_rows != len(rows.lines):
            rows = _add_empty_rows(rows, blanks, header)
            self._check_label_counts(rows)
        if not (header or has_pairs):
            problem = (
                "no line has an index:value pair. If this is a CSV table, read it with pandas."
            )
            raise BadLine(number, problem)
        if self.row_id is None and _has_row_numbers(rows):
            raise BadLine(rows.lines[0], f"the first labels count up from here. {_ASK_ROW_ID}")
        return File(rows, first_index, width, bool(header or (rows.label_counts != 1).any()))

    def _skip_titles(self, text: IO[str]) -> tuple[int, str]:
        """Return the first line with numbers, after its line number."""
        number = 1
        for number, line in enumerate(text, start=1):
            content = line.partition("#")[0]
            if _DATA.search(content):
                return number, line
            if self.row_id is None and re.match(r"\W*id\b", content, re.IGNORECASE):
                raise BadLine(number, f"the header names an id. {_ASK_ROW_ID}")
        raise BadLine(number, "the file ends without any line like '1 2:0.5'.")

    @property
    def _excess(self) -> str:
        if self.n_features:
            return f"would not fit in n_features={self.n_features}."
        return "would need 2**31 columns or more. If that is meant, pass n_features."

    def _check(self, rows: Rows, first_index: int, header: _Header | None) -> None:
        if first_index and not self.document_id:
            _refuse(
                rows.indices == 0,
                rows.counts,
                rows.lines,
                "feature 0 is ambiguous. Pass zero_based=True if it is the first column, or "
                "document_id=True if it holds a document id, as in LSHTC1.",
            )
        columns = rows.indices - first_index
        beyond = columns >= (self.n_features or _DEFAULT_MAX_FEATURES)
        _refuse(beyond, rows.counts, rows.lines, f"a feature index {self._excess}")
        if header:
            problem = f"a feature index is beyond the header's {header.n_features} features."
            _refuse(columns >= header.n_features, rows.counts, rows.lines, problem)
            problem = f"a label is beyond the header's {header.n_labels} labels."
            _refuse(rows.labels >= header.n_labels, rows.label_counts, rows.lines, problem)
        self._check_label_counts(rows)

    def _check_label_counts(self, rows: Rows) -> None:
        if self.multilabel is not None and not self.multilabel:
            problem = "expected exactly one label, since multilabel=False."
            _refuse(rows.label_counts != 1, np.ones_like(rows.counts), rows.lines, problem)

    def _tidy(self, rows: Rows, first_index: int, width: int) -> Rows:
        """Return rows with their final values, and sorted column numbers for indices."""
        if self.document_id:
            rows.values[rows.indices == 0] = 0
        shape = len(rows.lines), width + first_index
        X = sp.csr_array((rows.values, rows.indices, offsets(rows.counts)), shape=shape)
        X.sum_duplicates()
        counts = np.diff(X.indptr)
        if not self.sum_duplicates:
            problem = "a feature index is repeated. Pass sum_duplicates=True to add up its values."
            _refuse(counts != rows.counts, np.ones_like(counts), rows.lines, problem)
        with np.errstate(over="ignore"):
            X.data = X.data.astype(self.dtype)
        _refuse(~np.isfinite(X.data), counts, rows.lines, f"a value is too large for {X.dtype}.")
        X.eliminate_zeros()
        indices = (X.indices - first_index).astype(index_dtype(width))
        return rows._replace(counts=np.diff(X.indptr), indices=indices, values=X.data)


def _chunks(text: IO[str], number: int, line: str) -> Iterator[tuple[int, bytes]]:
    """Yield runs of whole lines that start with ``line``, each after its first line number."""
    while chunk := (line + text.read(_CHUNK_SIZE) + text.readline()).encode(errors="replace"):
        yield number, chunk + b"\n"
        number, line = number + chunk.count(b"\n"), ""


def _add_empty_rows(rows: Rows, blanks: dict[int, bytes], header: _Header) -> Rows:
    """Take blank lines for rows without labels or features, if that gives the header's count."""
    n_missing, last = header.n_rows - len(rows.lines), rows.lines.max(initial=0)
    empty = [number for number, blank in blanks.items() if blank]  # The space after no labels.
    if len(empty) != n_missing:
        empty = list(blanks)
        if not sum(number < last for number in empty) <= n_missing <= len(empty):
            problem = f"the header promises {header.n_rows} rows, but {len(rows.lines)} follow."
            raise BadLine(header.line, problem)
    places = rows.lines.searchsorted(empty[:n_missing])
    return rows._replace(
        lines=np.insert(rows.lines, places, empty[:n_missing]),
        label_counts=np.insert(rows.label_counts, places, 0),
        counts=np.insert(rows.counts, places, 0),
    )


def _refuse(is_bad: Array, counts: Array, lines: Array, problem: str) -> None:
    """Report the line of the first bad item, given how many items each row has."""
    if is_bad.any():
        raise BadLine(lines.repeat(counts)[is_bad.argmax()], problem)


def _has_row_numbers(rows: Rows) -> bool:
    """Tell whether the first labels count up, before a dummy 0 or for too long to be chance."""
    if len(rows.lines) < 2 or rows.label_counts.min() < 2:
        return False
    starts = offsets(rows.label_counts)[:-1]
    counts_up = (np.diff(rows.labels[starts]) == 1).all()
    return bool(counts_up and (len(starts) >= 10 or not np.delete(rows.labels, starts).any()))
