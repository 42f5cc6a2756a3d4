"""Rows as the recommended classifiers see them: terms, and perhaps an encoder's vectors."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from .._runtime import Array, Matrix, MatrixLike, row_view


@dataclass(frozen=True, eq=False)
class Embedded:
    """The rows of a matrix, each with a dense vector from a text encoder.

    `TaxonomyClassifier` takes it as ``X``. It weighs the vectors as evidence of their own, and
    never stores them as sparse. Cross-validation splits it as it does a matrix.

    Parameters
    ----------
    terms : {array, sparse matrix} of shape (n_samples, n_features)
        Such as TF-IDF rows.
    vectors : array of shape (n_samples, n_dimensions)
        Only their directions count.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_mtl import Embedded
    >>> Embedded(np.eye(3), np.ones((3, 2)))[:2].vectors.shape
    (2, 2)
    """

    terms: Any
    vectors: Any

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of ``terms``."""
        return np.shape(self.terms)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Self:
        rows = rows[0] if isinstance(rows, tuple) else rows  # scikit-learn asks for [rows, ...].
        parts = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(_take(part, rows) for part in parts))


@dataclass(frozen=True, eq=False)
class Documents(Embedded):
    """Checked rows. ``vectors`` have unit length, or are None."""

    #: What the linear models see: ``terms``, then any profiles of external corpora.
    features: Matrix

    @property
    def dtype(self) -> np.dtype:
        return self.terms.dtype


def split_vectors(X: MatrixLike, name: str = "X") -> tuple[MatrixLike, Array | None]:
    """Return the unchecked terms, and the checked vectors if ``X`` is `Embedded`."""
    if not isinstance(X, Embedded):
        return X, None
    vectors = check_array(X.vectors, dtype=np.float32, ensure_min_samples=0, input_name="vectors")
    if len(vectors) != len(X):
        raise ValueError(f"{name} has {len(X)} rows of terms, but {len(vectors)} vectors.")
    return X.terms, directions(vectors)


def directions(vectors: Array) -> Array:
    """Return float32 rows of length one. Rows of zeros stay so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))[:, None]
    return np.divide(vectors, lengths, out=np.zeros(vectors.shape, np.float32), where=lengths > 0)


def stack(first: Matrix | None, second: Any) -> Any:
    """Return the rows of both, in the container and type of the first."""
    if first is None:
        return None
    if sp.issparse(first):
        return sp.vstack([first, sp.csr_array(second)], "csr", first.dtype)
    return np.vstack(
        [first, second.toarray() if sp.issparse(second) else second], dtype=first.dtype
    )


def _take(part: Any, rows: Any) -> Any:
    if part is None:
        return None
    if not sp.issparse(part):
        return np.asarray(part)[rows]
    is_run = isinstance(rows, slice) and rows.step is None
    return row_view(part.tocsr(), rows) if is_run else part.tocsr()[rows]
