"""Joining the rows of two corpora, and parting them again, in the container that the user chose."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import scipy.sparse as sp

from .._runtime import MatrixLike
from ._corpus import Corpus, n_rows
from ._labels import ConcatenatedLabels, encode_external_labels
from ._validation import canonical_csr


def concatenate_corpora(**corpora: Corpus) -> Corpus:
    """Make one corpus of several, whose classes stay apart.

    `AdaptiveTransferClassifier` and `TaxonomyClassifier` learn how much to trust each. To the
    other estimators it is one corpus with all the classes.

    Parameters
    ----------
    **corpora : Corpus
        By name. All hold texts, or all hold matrices with the same columns.

    Returns
    -------
    corpus : Corpus
        Its labels read ``"name:label"``.

    Examples
    --------
    >>> from sklearn_mtl import Corpus, concatenate_corpora
    >>> concatenate_corpora(zoo=Corpus(["lions roar"], ["lion"]), farm=Corpus(["cows moo"], [7]))
    Corpus(2 documents)
    """
    if not corpora or not all(isinstance(corpus, Corpus) for corpus in corpora.values()):
        raise TypeError("concatenate_corpora takes one or more arguments like name=Corpus(X, y).")
    X = reduce(lambda above, below: stack_rows(above, below)[0], (c.X for c in corpora.values()))
    labels = {name: encode_external_labels(corpus.y) for name, corpus in corpora.items()}
    return Corpus(X, ConcatenatedLabels(labels))


def stack_rows(X: MatrixLike, X_external: MatrixLike) -> tuple[MatrixLike, int]:
    """Return the rows of ``X`` followed by the external ones, and the number of the former."""
    if isinstance(X, Iterator):
        X = list(X)
    elif hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    n_target = n_rows(X)
    ours, theirs = _describe_row(X), _describe_row(X_external)
    if ours and theirs and ours != theirs:
        raise ValueError(
            f"X has {ours} in each row, but the external corpus has {theirs}. The steps transform "
            "both, so give both in the same form."
        )
    if sp.issparse(X) or sp.issparse(X_external):
        parts = [
            canonical_csr(part, name) if sp.issparse(part) else sp.csr_array(np.asarray(part))
            for part, name in [(X, "X"), (X_external, "external.X")]
        ]
        both = sp.vstack(parts, format="csr")
        # Steps were chosen for X, and may not take the other corpus's container.
        if not sp.issparse(X):
            return stack_rows(X, both[n_target:].toarray())
        return (sp.csr_matrix(both) if sp.isspmatrix(X) else both), n_target
    if hasattr(X, "columns") and hasattr(X_external, "columns"):
        X_external = frame_like(X, X_external)
    if hasattr(X, "iloc"):
        return _stack_pandas(X, X_external), n_target
    if hasattr(X, "columns"):
        return _stack_polars(X, X_external), n_target
    if hasattr(X_external, "to_numpy"):
        X_external = X_external.to_numpy()
    # An array of fixed-width strings would pad every document to the longest.
    if isinstance(X, np.ndarray) and (X.ndim > 1 or X.dtype.kind != "U"):
        dtype = object if X.dtype == object else None
        return np.concatenate([X, np.asarray(X_external, dtype)]), n_target
    return [*X, *X_external], n_target


def split_rows(both: MatrixLike, n_target: int) -> tuple[MatrixLike, MatrixLike]:
    """Undo `stack_rows`, after a transformer has been at the rows."""
    rows: MatrixLike = both.tocsr() if sp.issparse(both) else getattr(both, "iloc", both)
    return rows[:n_target], rows[n_target:]


def holds_texts(X: MatrixLike) -> bool:
    """Tell whether each row is a text."""
    return len(getattr(X, "shape", ())) < 2 and isinstance(next(iter(X), None), str | bytes)


def _describe_row(X: MatrixLike) -> str | None:
    """Say what a row is, unless it is something that only the steps understand."""
    if len(getattr(X, "shape", ())) == 2:
        return f"{X.shape[1]} features"
    return "a text" if holds_texts(X) else None


def _stack_pandas(X: MatrixLike, X_external: MatrixLike) -> MatrixLike:
    import pandas as pd  # Optional, but X is one of its objects.

    if X.ndim == 1:
        X_external = pd.Series(X_external).rename(X.name)
    elif not hasattr(X_external, "columns"):
        X_external = pd.DataFrame(X_external, columns=X.columns)
    # Steps that align on the index need it to be unique.
    return pd.concat([X, X_external], ignore_index=True)


def _stack_polars(X: MatrixLike, X_external: MatrixLike) -> MatrixLike:
    import polars as pl  # Optional, but X is one of its frames.

    if not hasattr(X_external, "columns"):
        X_external = pl.DataFrame(X_external, X.columns, orient="row")
    return pl.concat([X, X_external.select(X.columns)], how="vertical_relaxed")


def frame_like(X: MatrixLike, X_external: MatrixLike) -> MatrixLike:
    """Return the external frame in X's library, in which columns are then matched by name."""
    if missing := [name for name in X.columns if name not in X_external.columns]:
        raise ValueError(
            f"The external corpus lacks these columns of X: {missing}. Only a ColumnTransformer "
            "can tell which of its transformers need them, so make one the first step."
        )
    if hasattr(X_external, "iloc") == hasattr(X, "iloc"):
        return X_external
    return type(X)({name: X_external[name].to_numpy() for name in X.columns})
