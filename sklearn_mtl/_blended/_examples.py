"""The distinct training rows, and the folds in which they are held out.

A copy of a held-out row must not stay behind to teach its label, so equal rows become one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self
from zlib import crc32

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .._base import Training
from .._data import row_weights
from .._runtime import Array, Matrix, Sparse, row_lengths
from ._documents import Documents, stack

_ENOUGH_HELD_OUT = 3000
_FEWEST_HELD_OUT = 30


@dataclass(frozen=True, eq=False)
class Examples:
    documents: Documents
    #: CSR, classes x rows.
    members: Sparse
    #: The summed weights of each row's copies, with any class weights.
    weights: Array
    #: Without class weights, 1 for a typical row, and rising only as the logarithm above that.
    #: New texts resemble the distinct ones, not the few that make up most of the traffic.
    importance: Array
    #: The rows that are classes' names. They are never held out.
    is_name: Array
    #: Where each row first stood in ``X``, or -1.
    positions: Array
    #: Random for a class's first row, and one more for each next. They decide the folds, which a
    #: new row therefore leaves as they were in all other classes.
    tickets: Array

    @classmethod
    def distinct(cls, training: Training, vectors: Array | None) -> Self:
        """Merge the rows that are equal and have equal labels, and drop those of no weight."""
        rows = np.flatnonzero(training.row_weights)
        given = row_weights(training.labels, training.sample_weight, None)[rows]
        texts = _numbers(training.X, vectors)[rows]
        first, copies = _first_and_copies(texts, _numbers(training.labels.members.T.tocsr())[rows])
        totals = np.bincount(texts, given)
        typical = np.median(totals[totals > 0])
        # The labels of one text keep their proportions.
        repeats = np.maximum(totals[texts] / typical, 1)
        importance = np.bincount(copies, given / typical * (1 + np.log(repeats)) / repeats)
        weights, kept = np.bincount(copies, training.row_weights[rows]), rows[first]
        X, members = training.X, training.labels.members
        if len(kept) < X.shape[0]:
            X, members = X[kept], members[:, kept]
            vectors = None if vectors is None else vectors[kept]
        tickets = _tickets(members, training.random_state)
        is_name = np.zeros(len(kept), bool)
        return cls(Documents(X, vectors, X), members, weights, importance, is_name, kept, tickets)

    def with_names(self, names: Documents, members: Sparse) -> Self:
        """Add names as rows of weight 1. An example that repeats its class's name is that name."""
        own, ones = self.documents, np.ones(len(names))
        X, vectors = stack(own.terms, names.terms), stack(own.vectors, names.vectors)
        members = sp.hstack([self.members, members], "csr")
        first, copies = _first_and_copies(_numbers(X, vectors), _numbers(members.T.tocsr()))
        is_name = np.isin(np.arange(len(first)), copies[len(own) :])
        weights, importance = np.r_[self.weights, ones], np.r_[self.importance, ones]
        none = np.full(len(names), -1)
        rest = is_name[copies], np.r_[self.positions, none], np.r_[self.tickets, none]
        return type(self)(Documents(X, vectors, X), members, weights, importance, *rest)[first]

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Array) -> Self:
        by_row = self.weights, self.importance, self.is_name, self.positions, self.tickets
        return type(self)(self.documents[rows], self.members[:, rows], *(a[rows] for a in by_row))

    def with_features(self, features: Matrix) -> Self:
        return replace(self, documents=replace(self.documents, features=features))

    @property
    def sizes(self) -> Array:
        """The number of examples of each class, without its names."""
        return self.members @ (~self.is_name).astype(np.float64)

    @property
    def is_only_named(self) -> Array:
        return (self.sizes == 0) & (np.diff(self.members.indptr) > 0)

    def folds(self) -> Iterator[tuple[Array, Array]]:
        """Yield the rows to train on and to hold out: enough folds to tune on, or none."""
        rows = np.flatnonzero(~self.is_name)
        members, sizes = self.members[:, rows], self.sizes
        if np.count_nonzero((sizes == 1) @ members == 0) < _FEWEST_HELD_OUT:
            return
        n_splits, n_held_out = max(3, len(rows) // _ENOUGH_HELD_OUT), 0
        for fold in range(n_splits):
            is_tested = self.tickets[rows] % n_splits == fold
            # Each class keeps at least one example to train on.
            is_emptied = (members @ is_tested.astype(np.float64) == sizes) & (sizes > 0)
            is_tested[members.indices[members.indptr[:-1][is_emptied]]] = False
            if len(test := rows[is_tested]):
                yield np.setdiff1d(np.arange(len(self)), test), test
            if (n_held_out := n_held_out + len(test)) >= _ENOUGH_HELD_OUT * 2 / 3:
                return

    @cached_property
    def has_unused_terms(self) -> bool:
        """Whether a new text can keep terms that no row has, and so look as strange as it is."""
        X = self.documents.terms
        return sp.issparse(X) and not _used_columns(X).all()

    @cached_property
    def _normalisation(self) -> tuple[str, float] | None:
        """The norm and the length of all rows, if their vectoriser learned its terms from them.

        It drops the other terms of a new text, and then normalises what is left. That makes new
        texts look more familiar than held-out ones.
        """
        X = self.documents.terms
        if not sp.issparse(X) or self.has_unused_terms:
            return None
        for norm, lengths in ("l2", row_lengths(X)), ("l1", abs(X).sum(axis=1)):
            if np.allclose(lengths[lengths > 0], lengths.max(), rtol=1e-3, atol=0):
                return norm, float(lengths.max())
        return None

    def held_out(self, train: Array, test: Array) -> Documents:
        """Return the ``test`` rows as they would be if they were new."""
        documents, X = self.documents[test], self.documents.terms
        if self._normalisation is None:
            return documents
        (norm, length), terms = self._normalisation, documents.terms.copy()
        terms.data *= _used_columns(X[train])[terms.indices]
        terms = normalize(terms, norm) * length
        features = sp.hstack([terms, documents.features[:, X.shape[1] :]], "csr")
        return Documents(terms, documents.vectors, features)


def _tickets(members: Sparse, random_state: np.random.RandomState) -> Array:
    """Number each class's rows from a hash of its position. A row goes with its rarest class."""
    seed, sizes = int(random_state.randint(2**31 - 1)), np.diff(members.indptr)
    by_size = np.argsort(sizes, kind="stable")
    strata = np.full(members.shape[1], len(sizes))
    np.minimum.at(strata, members.indices, np.argsort(by_size).repeat(sizes))
    starts = np.array([*(crc32(b"%d" % c, seed) for c in by_size), seed], np.int64)
    order = np.argsort(strata, kind="stable")
    ranks = np.arange(len(order)) - strata[order].searchsorted(strata[order])
    return starts[strata] + ranks[np.argsort(order)]


def _used_columns(X: Sparse) -> Array:
    return np.bincount(X.indices, minlength=X.shape[1]) > 0


def _numbers(X: Matrix, vectors: Array | None = None) -> Array:
    """Give equal rows the same number."""
    if sp.issparse(X):
        if not X.data.all():
            X = X.copy()
            X.eliminate_zeros()
        spans = pairwise(X.indptr.tolist())
        keys = (X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in spans)
    else:
        keys = (row.tobytes() for row in X)
    if vectors is not None:
        keys = (key + vector.tobytes() for key, vector in zip(keys, vectors, strict=True))
    seen: dict[bytes, int] = {}
    return np.fromiter((seen.setdefault(key, len(seen)) for key in keys), np.int64, X.shape[0])


def _first_and_copies(texts: Array, label_sets: Array) -> tuple[Array, Array]:
    """Return the rows where each pair first appears, and each row's position among those."""
    pairs = texts * (label_sets.max() + 1) + label_sets
    _, first, copies = np.unique(pairs, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[copies]
