"""Copies of a row, which are no new evidence and must not test the model that saw them."""

from collections.abc import Hashable, Iterable, Iterator
from hashlib import blake2b
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.model_selection import check_cv

from ..._data import canonical_csr
from ..._runtime import Array, MatrixLike, Seed
from ...model_selection import RareClassKFold


def number_copies(X: MatrixLike) -> Array:
    """Number the rows from 0, with the same number for equal ones."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in _keys(X)])


def _keys(X: MatrixLike) -> Iterable[Hashable]:
    if sp.issparse(X):
        X = canonical_csr(X, "X")
        rows = (slice(*ends) for ends in pairwise(X.indptr))
        return (_digest(X.indices[row], X.data[row]) for row in rows)
    return map(_key, X if isinstance(X, list | tuple) else np.asarray(X))


def _key(row: Any) -> Hashable:
    if isinstance(row, str | bytes):
        return row
    cells = np.asarray(row) if hasattr(row, "shape") else np.asarray(row, object)
    return repr(cells.tolist()) if cells.dtype == object else _digest(cells)


def _digest(*arrays: Array) -> bytes:
    return blake2b(b"".join(array.tobytes() for array in arrays), digest_size=16).digest()


def folds(
    cv: Any, X: MatrixLike, y: Array, groups: MatrixLike, copies: Array, weights: Array, seed: Seed
) -> Iterator[tuple[Array, Array]]:
    """Yield training rows, and test rows that have weight and no copy among them."""
    rows = np.arange(len(y))
    if isinstance(cv, Integral):
        if groups is not None:
            raise ValueError("groups need a cv that keeps them together, such as GroupKFold().")
        weighted = np.flatnonzero(weights)
        firsts = np.sort(weighted[np.unique(copies[weighted], return_index=True)[1]])
        if len(firsts) < 2:
            return
        n_splits = min(int(cv), len(firsts))
        cv = RareClassKFold(n_splits, shuffle=True, random_state=seed, keep_classes=False)
        tested = (np.isin(copies, copies[firsts[test]]) for _, test in cv.split(firsts, y[firsts]))
        splits = ((~is_tested, is_tested) for is_tested in tested)
    else:
        splits = check_cv(cv).split(X, y, groups)
    for trained, held_out in splits:
        train, test = (rows[part][weights[part] > 0] for part in (trained, held_out))
        test = test[~np.isin(copies[test], copies[train])]
        if len(test) and len(set(y[train].tolist())) > 1:  # No classifier takes a single class.
            yield train, test
