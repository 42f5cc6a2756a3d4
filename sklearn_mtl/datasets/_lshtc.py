"""Loaders of svmlight, LSHTC and Extreme Classification files."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._runtime import Sparse, as_tuples, offsets, output_csr
from ._dialects import Reader
from ._svmlight import Rows
from ._text import Source, open_text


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
    raises a ValueError with its number, and so does a file without any pair. Under an Extreme
    Classification header, blank lines are empty rows if its count needs them.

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
        reader = Reader(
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


def _label_sets(rows: Rows) -> list[tuple[int, ...]]:
    labels = as_tuples(rows.labels, offsets(rows.label_counts))
    return [tuple(sorted(set(own))) for own in labels]
