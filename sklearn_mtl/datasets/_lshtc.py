"""Loaders of svmlight, LSHTC and Extreme Classification files."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from .._parameters import check_flag, check_integer
from .._sparse import index_dtype, offsets, output_csr
from .._typing import Array, Sparse
from ._svmlight import Rows, scan
from ._text import BadLine, Source, open_text

_CHUNK_SIZE = 2**19
_DEFAULT_MAX_FEATURES = 2**31 - 1
_MAX_FEATURES = 2**40
_EXTREME_HEADER = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*(?:#.*\s*)?")
#: A line that starts with a number or holds a pair. NUL is a sign of the wrong encoding.
_DATA = re.compile(r"^\s*[-+.]?\d|\d:[-+.\d]|\0")


def load_lshtc(
    path: Source,
    *,
    n_features: int | None = None,
    multilabel: bool | None = None,
    zero_based: bool | None = None,
    document_id: bool = False,
    row_id: bool | None = None,
    sum_duplicates: bool = False,
    dtype: DTypeLike = np.float64,
    encoding: str = "utf-8-sig",
) -> tuple[Sparse, Any]:
    """Read an svmlight, LSHTC or Extreme Classification file.

    A line holds integer labels separated by commas, then ``index:value`` pairs in any order.
    Leading title lines, blank lines, ``#`` comments and ``qid:n`` are skipped. Any other line
    raises a ValueError with its number.

    Parameters
    ----------
    path : path-like or binary file
        A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is decompressed.
    n_features : int, default=None
        The number of columns, at most ``2**40``. By default it is what an Extreme Classification
        header says or the largest index needs, and must be below ``2**31``.
    multilabel : bool, default=None
        Whether to return a tuple of labels for each row. By default, True if there is an Extreme
        Classification header or any row has other than one label. False refuses such rows.
    zero_based : bool, default=None
        Whether the first column has index 0. By default, True only under an Extreme
        Classification header. It is never inferred from the indices.
    document_id : bool, default=False
        Drop feature 0, which holds a document id in LSHTC1.
    row_id : bool, default=None
        Drop the first number of each line, which is a row id in the LSHTC4 test file. By default,
        a file that seems to have such ids is refused.
    sum_duplicates : bool, default=False
        Add up the values of an index that is repeated in a line, instead of refusing it.
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The type of the values.
    encoding : str, default="utf-8-sig"
        The encoding of the text.

    Returns
    -------
    X : sparse matrix of shape (n_samples, n_features)
        In CSR format, with sorted indices.
    y : ndarray of shape (n_samples,), or list of tuples of int
        The labels. ``MultiLabelBinarizer(sparse_output=True)`` makes tuples an indicator matrix.

    Examples
    --------
    >>> from io import BytesIO
    >>> from sklearn_mtl.datasets import load_lshtc
    >>> X, y = load_lshtc(BytesIO(b"Data\\n545, 32 3:1 1:2\\n7 2:0.5\\n"))
    >>> X.toarray()
    array([[2. , 0. , 1. ],
           [0. , 0.5, 0. ]])
    >>> y
    [(32, 545), (7,)]
    """
    X, y = load_lshtc_files(
        [path],
        n_features=n_features,
        multilabel=multilabel,
        zero_based=zero_based,
        document_id=document_id,
        row_id=row_id,
        sum_duplicates=sum_duplicates,
        dtype=dtype,
        encoding=encoding,
    )
    return X, y


def load_lshtc_files(
    paths: Iterable[Source],
    *,
    n_features: int | None = None,
    multilabel: bool | None = None,
    zero_based: bool | None = None,
    document_id: bool = False,
    row_id: bool | list[bool | None] | None = None,
    sum_duplicates: bool = False,
    dtype: DTypeLike = np.float64,
    encoding: str = "utf-8-sig",
) -> list[Any]:
    """Read several files as `load_lshtc` does, into matrices whose columns mean the same.

    Parameters
    ----------
    paths : list of path-like or binary files
        The files.
    n_features, zero_based, document_id, sum_duplicates, dtype, encoding
        As in `load_lshtc`, for all the files.
    multilabel : bool, default=None
        As in `load_lshtc`. By default, one multi-label file makes them all multi-label.
    row_id : bool or list of bool, default=None
        As in `load_lshtc`, for all the files or for each.

    Returns
    -------
    [X1, y1, X2, y2, ...] : list
        The matrix and the labels of each file.

    Examples
    --------
    >>> from io import BytesIO
    >>> from sklearn_mtl.datasets import load_lshtc_files
    >>> X, y, X_test, y_test = load_lshtc_files([BytesIO(b"1 2:1"), BytesIO(b"2 5:1")])
    >>> X.shape, X_test.shape
    ((1, 5), (1, 5))
    """
    if isinstance(paths, str | os.PathLike) or hasattr(paths, "read"):
        raise TypeError("paths must be a list of files. load_lshtc reads a single one.")
    paths = list(paths)
    row_ids = row_id if isinstance(row_id, list | tuple) else [row_id] * len(paths)
    if not paths or len(row_ids) != len(paths):
        raise ValueError("paths must name at least one file, and as many as row_id has entries.")
    files = []
    for path, has_ids in zip(paths, row_ids, strict=True):
        reader = _Reader(
            n_features, multilabel, zero_based, document_id, has_ids, sum_duplicates, dtype
        )
        # Only titles and comments can hold more than ASCII, and they need not be legible.
        with open_text(path, encoding, errors="replace") as text:
            files.append(reader.read(text))
    if len({file.first_index for file in files}) > 1:
        raise ValueError(
            "Only some of the files have an Extreme Classification header, which counts features "
            "from 0. Pass zero_based=True if they all do."
        )
    width = int(n_features or max(file.width for file in files))
    if multilabel is None:
        multilabel = any(file.multilabel for file in files)
    results = []
    for file in files:
        rows = file.rows
        X = output_csr(rows.values, rows.indices, offsets(rows.counts), width)
        results += [X, _label_sets(rows) if multilabel else rows.labels]
    return results


class _File(NamedTuple):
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
class _Reader:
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

    def read(self, text: IO[str]) -> _File:
        number, line = self._skip_titles(text)
        header = None
        if match := _EXTREME_HEADER.fullmatch(line):
            header, line = _Header(number, *map(int, match.groups())), "\n"
            if header.n_features > (self.n_features or _DEFAULT_MAX_FEATURES):
                raise BadLine(number, f"the header's {header.n_features} features {self._excess}")
        counts_from_0 = bool(header) if self.zero_based is None else self.zero_based
        first_index = 0 if counts_from_0 and not self.document_id else 1

        parts, width = [], header.n_features if header else 1
        for first_line, chunk in _chunks(text, number, line):
            rows = scan(chunk, first_line, bool(self.row_id))
            self._check(rows, first_index, header)
            width = max(width, rows.indices.max(initial=0) + 1 - first_index)
            parts.append(self._tidy(rows, first_index, width))
        rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))

        if header and header.n_rows != len(rows.lines):
            problem = f"the header promises {header.n_rows} rows, but {len(rows.lines)} follow."
            raise BadLine(header.line, problem)
        if self.row_id is None and _has_row_numbers(rows):
            raise BadLine(rows.lines[0], f"the first labels count up from here. {_ASK_ROW_ID}")
        return _File(rows, first_index, width, bool(header or (rows.label_counts != 1).any()))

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


_ASK_ROW_ID = "Pass row_id=True if each line starts with an id, or row_id=False if with a label."


def _chunks(text: IO[str], number: int, line: str) -> Iterator[tuple[int, bytes]]:
    """Yield runs of whole lines that start with ``line``, each after its first line number."""
    while chunk := (line + text.read(_CHUNK_SIZE) + text.readline()).encode(errors="replace"):
        yield number, chunk + b"\n"
        number, line = number + chunk.count(b"\n"), ""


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


def _label_sets(rows: Rows) -> list[tuple[int, ...]]:
    labels, bounds = rows.labels.tolist(), offsets(rows.label_counts).tolist()
    return [tuple(sorted(set(labels[start:stop]))) for start, stop in pairwise(bounds)]
