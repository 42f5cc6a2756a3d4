"""The external corpus: its holder, and the one place where estimators receive it."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from .._runtime import Array, Matrix, MatrixLike, batches
from ._validation import check_matrix


class Corpus:
    """Labelled documents that travel whole through cross-validation.

    Cross-validation slices any fit parameter that is as long as ``X``, and ``clone`` copies
    every constructor parameter. A corpus is neither sliced nor copied.

    Parameters
    ----------
    X : sequence of str, or {array-like, sparse matrix} of shape (n_samples, n_features)
        Raw documents for a `TransferPipeline`, or a matrix with the target's columns for a
        classifier.
    y : {array-like, sparse matrix} of shape (n_samples,) or (n_samples, n_classes)
        Labels, a list of labels for each row, or an indicator matrix. They need have nothing in
        common with the target's.

    Examples
    --------
    >>> from sklearn_mtl import Corpus
    >>> Corpus(["the cat purrs", "the dog barks"], ["cat", "dog"])
    Corpus(2 documents)
    """

    # No __len__, shape or __array__: cross-validation indexes whatever has one of them.

    def __init__(self, X: MatrixLike, y: MatrixLike) -> None:
        n_documents, n_labels = n_rows(X, "The corpus's X"), n_rows(y, "The corpus's y")
        if n_documents != n_labels:
            raise ValueError(f"The corpus has {n_documents} documents but {n_labels} rows of y.")
        if n_documents == 0:
            raise ValueError("The corpus is empty.")
        self.X = X
        self.y = y

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        shape = list(getattr(self.X, "shape", ()))
        columns = f", {shape[1]} columns" if len(shape) == 2 else ""
        return f"Corpus({n_rows(self.X)} documents{columns})"


@dataclass(frozen=True)
class OmittedCorpus:
    """Stands where a corpus was left out of a saved model, so that no refit goes without it."""

    description: str


def n_rows(X: MatrixLike, name: str = "X") -> int:
    """Count the rows of a matrix, a data frame or a sequence of documents."""
    if shape := getattr(X, "shape", None):
        return int(shape[0])
    if isinstance(X, str | bytes | dict | set) or not hasattr(X, "__len__"):
        raise TypeError(
            f"{name} must be a list, array or matrix with a row for each document; "
            f"got {type(X).__name__}."
        )
    return len(X)


def check_corpus(external: Any) -> None:
    """Require a `Corpus` or None."""
    if isinstance(external, OmittedCorpus):
        raise ValueError(
            f"The external {external.description} was left out of this model, so it can predict "
            "but not fit. Give it back with set_params(external=Corpus(X_external, y_external)), "
            "or set external=None to fit without borrowing."
        )
    if not isinstance(external, Corpus | None):
        raise TypeError(
            f"external must be a Corpus; got {type(external).__name__}. "
            "Pass external=Corpus(X_external, y_external)."
        )


def resolve_external(
    estimator: BaseEstimator,
    X: Matrix,
    external: Corpus | None,
    X_external: MatrixLike,
    y_external: MatrixLike,
) -> Corpus | None:
    """Return the corpus that ``fit`` was given by either route, or None if it was given none.

    ``X`` has been through `check_features`. The result's ``X`` has been through `check_matrix`
    and has the same columns; its ``y`` is as the user gave it.
    """
    check_corpus(external)
    bare = X_external is not None or y_external is not None
    if bare:
        if external is not None:
            raise ValueError("Pass either external, or X_external and y_external, but not both.")
        if X_external is None or y_external is None:
            missing = "X_external" if X_external is None else "y_external"
            raise ValueError(f"X_external and y_external go together, but {missing} is missing.")
        external = Corpus(X_external, y_external)
    if external is None:
        return None

    name = "X_external" if bare else "external.X"
    matrix = check_matrix(external.X, name, estimator)
    if bare and matrix.shape[0] == X.shape[0]:
        raise ValueError(
            f"X_external has exactly as many rows as X ({X.shape[0]}). Cross-validation silently "
            "slices such arrays along with X, so part of the corpus may be missing. Pass "
            "external=Corpus(X_external, y_external), or use TransferPipeline for raw text."
        )
    if matrix.shape[1] != X.shape[1]:
        raise ValueError(
            f"{name} has {matrix.shape[1]} features, but X has {X.shape[1]} features. Both corpora "
            "must pass through the same fitted transformers, as they do in TransferPipeline."
        )
    _check_column_names(estimator, external.X, name)
    _warn_if_copied(X, matrix)
    return Corpus(matrix, external.y)


def _check_column_names(estimator: BaseEstimator, X_external: MatrixLike, name: str) -> None:
    expected = getattr(estimator, "feature_names_in_", ())
    for ours, theirs in zip(expected, getattr(X_external, "columns", ()), strict=False):
        if ours != theirs:
            raise ValueError(
                f"{name} must have the column names of X, in the same order; "
                f"it has {theirs!r} where X has {ours!r}."
            )


def _warn_if_copied(X: Matrix, X_external: Matrix) -> None:
    ours, theirs = _fingerprints(X), _fingerprints(X_external)
    n_shared = len(np.intersect1d(ours, theirs, assume_unique=True))
    if n_shared >= 10 and n_shared > min(len(ours), len(theirs)) / 2:
        warnings.warn(
            f"{n_shared} distinct rows of X are also in the external corpus. If it holds the rows "
            "that you test on too, their labels leak into training and inflate the scores. Remove "
            "the target's documents from the external corpus.",
            stacklevel=4,
        )


def _fingerprints(X: Matrix, shortest: int = 4) -> Array:
    """Return a checksum of each distinct row, but for rows short enough to recur by chance."""
    checksums = []
    # Batches keep the temporary arrays in cache.
    for batch in batches(X.shape[0], X.size / max(X.shape[0], 1), 2**18):
        rows = sp.csr_array(X[batch])
        terms = rows.data.astype(np.float32).view(np.uint32).astype(np.uint64)
        terms += rows.indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        terms ^= terms >> np.uint64(32)
        terms *= terms
        lengths = np.diff(rows.indptr)
        sums = np.add.reduceat(terms, rows.indptr[:-1][lengths > 0])
        checksums.append(sums[lengths[lengths > 0] >= shortest])
    return np.unique(np.concatenate(checksums))
