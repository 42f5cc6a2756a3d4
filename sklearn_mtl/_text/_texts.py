"""The check of raw texts."""

import math
import reprlib
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._runtime import MatrixLike


def check_texts(X: MatrixLike, name: str = "X") -> list[str]:
    """Return the texts of a sequence, or of a table with one column. Missing ones become empty.

    The result may be ``X`` itself, so it must not be changed.
    """
    rows = X if type(X) is list else _rows(X, name)
    if set(map(type, rows)) <= {str}:
        return rows
    return [_text(value, row, name) for row, value in enumerate(rows)]


def _rows(X: MatrixLike, name: str) -> list[Any]:
    if isinstance(X, str | bytes):
        raise ValueError(
            f"{name} must be a list of texts, but is a single {type(X).__name__}. "
            "For one text, pass [text]."
        )
    if issparse(X):
        raise TypeError(f"{name} must hold raw texts, but is a sparse matrix.")
    if hasattr(X, "__array__"):
        # Arrays keep their class, since a masked one lists its masked values as None.
        table = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
        if table.ndim == 0 or table.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"{name} must be one column of texts, but has shape {table.shape}. "
                "Select a column, or join the columns into one text for each row."
            )
        return table.tolist() if table.ndim == 1 else [row[0] for row in table.tolist()]
    if isinstance(X, Mapping | Set) or not isinstance(X, Iterable):
        raise TypeError(f"{name} must be a list of texts; got {type(X).__name__}.")
    return list(X)


def _text(value: Any, row: int, name: str) -> str:
    if isinstance(value, list | tuple) and len(value) == 1:
        (value,) = value
    if isinstance(value, str):
        return str.__str__(value)  # An enum's own __str__ gives its name.
    if _is_missing(value):
        return ""
    if isinstance(value, bytes):
        advice = "Decode it first."
    elif isinstance(value, list | tuple | np.ndarray):
        advice = "Give one string for each row, not several columns or tokens."
    else:
        advice = "Convert it to str, if it is meant as text."
    raise TypeError(
        f"{name} must hold texts, but row {row} is of type {type(value).__name__}: "
        f"{reprlib.repr(value)}. {advice}"
    )


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or value is getattr(sys.modules.get("pandas"), "NA", None)
