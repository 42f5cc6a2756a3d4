"""What ``"auto"`` means for the penalty and the intercept. The figures come from validation data.

A repeated row counts as a weight of 2 throughout.
"""

import math

import numpy as np
import scipy.sparse as sp

from .._engine import embedding_width
from .._runtime import Array, Matrix, row_lengths

#: The number of terms in a short phrase, and in a document.
_PHRASE, _DOCUMENT = 10, 100
#: Rows with more of the features than this are not bags of terms.
_DENSE = 0.2


def plain_alpha(X: Matrix, weights: Array, loss: str) -> float:
    """Return the penalty that suits ``loss`` on rows of unit length."""
    return 0.01 * weakening(X, weights, loss) if loss == "log_loss" else 1.0


def weakening(X: Matrix, weights: Array, loss: str) -> float:
    """Return a factor on the logistic penalty, from 1 for phrases to 1e-4 for documents.

    Logistic intercepts follow the sizes of the classes. A long document shares little with the few
    others of its class, so only large weights let a rare class overcome its intercept.
    """
    if loss != "log_loss" or (n_terms := _n_terms(X, weights)) is None:
        return 1.0
    factor = (_PHRASE / n_terms) ** 4
    # Longer rows, such as raw counts, weaken the penalty by themselves.
    return min(factor * max(typical_length(X, weights), 1) ** 2, 1) if factor < 1 else factor


def brevity(X: Matrix, weights: Array) -> float:
    """Return 1 for phrases, falling to 0 for documents and for rows that are no bags of terms."""
    return math.log(_DOCUMENT / (_n_terms(X, weights) or _DOCUMENT), _DOCUMENT / _PHRASE)


def _n_terms(X: Matrix, weights: Array) -> float | None:
    """Return the mean number of a row's terms, from a phrase's to a document's, or else None."""
    counts = X.count_nonzero(axis=1) if sp.issparse(X) else np.count_nonzero(X, axis=1)
    n_terms = np.average(counts, weights=weights)
    if n_terms > _DENSE * X.shape[1]:
        return None
    n_terms -= embedding_width(n_terms, lambda: _column_shares(X, weights))
    return float(np.clip(n_terms, _PHRASE, _DOCUMENT))


def _column_shares(X: Matrix, weights: Array) -> Array:
    if sp.issparse(X):  # SciPy's comparisons would sort the caller's indices.
        present = sp.csr_array((X.data != 0, X.indices, X.indptr), X.shape)
    else:
        present = X != 0
    return weights @ present / weights.sum()


def typical_length(X: Matrix, weights: Array | float = 1.0) -> float:
    """Return the mean length of the rows that have any, or 1."""
    lengths = row_lengths(X)
    weights = weights * (lengths > 0)
    return float(np.average(lengths, weights=weights)) if np.any(weights) else 1.0


def in_units(X: Matrix, weights: Array, alpha: float, constant: float) -> tuple[float, float]:
    """Convert a penalty and a constant feature for rows of length and weight 1 to these rows.

    Weights above 1 stand for repeated rows. With a mean below 1, they are only proportions.
    """
    length = typical_length(X, weights)
    return alpha * length**2 * min(float(weights[weights > 0].mean()), 1), constant * length
