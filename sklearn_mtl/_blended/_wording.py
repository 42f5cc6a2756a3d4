"""What a class's rows show when taken together: the terms they use, and how alike they are."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .._base import scores
from .._runtime import Array, Matrix, Sparse, like_weights, row_lengths, squared

#: A term is common if this share of the rows have it, and this many. Chosen on validation data.
_COMMON_SHARE, _FEWEST_COMMON = 0.03, 2000
#: The most of the rows' squared length that is given up as common.
_COMMON_MASS = 0.25


def vocabularies(terms: Matrix, members: Sparse) -> Sparse:
    """Return CSC classes x terms, with a 1 where any row of the class has the term."""
    return like_weights(sp.csr_array(like_weights(members) @ abs(terms)).sign()).tocsc()


def known_shares(terms: Matrix, vocabularies: Sparse) -> Array:
    """Return the share of each row's terms, by their weights, that each class has.

    A linear model can be won by one strong term. This asks that the class explain them all.
    """
    terms = terms if sp.issparse(terms) else sp.csr_array(terms)
    terms = terms if terms.data.min(initial=0) >= 0 else abs(terms)
    known = scores(terms, vocabularies, np.zeros(vocabularies.shape[0]))
    totals = terms.data.sum() if len(known) == 1 else terms.sum(axis=1)[:, None]
    return known / np.maximum(totals, np.finfo(known.dtype).tiny)


def tightness(X: Matrix, members: Sparse) -> Array:
    """Return the mean cosine between two rows of each class, less its mean over the classes.

    The rows of a tight class stand for little else, so a middling likeness to them means less than
    one to a loose class. A class of n rows keeps ``(n - 1) / n`` of its difference.
    """
    X, members = normalize(X), like_weights(members)
    sizes = members @ (row_lengths(X) > 0).astype(np.float64)
    if not (has_pairs := sizes > 1).any():
        return np.zeros(len(sizes))
    cosines = (row_lengths(members @ X) ** 2 - sizes) / np.maximum(sizes * (sizes - 1), 1)
    return (cosines - cosines[has_pairs].mean()) * (1 - 1 / np.maximum(sizes, 1))


def without_common_terms(X: Matrix) -> Matrix:
    """Drop the commonest terms of many sparse rows, and restore the rows' lengths.

    Those terms take much of the time of a search for similar rows, and do not help it.
    """
    if not sp.issparse(X):
        return X
    counts = np.bincount(X.indices, minlength=X.shape[1])
    common = np.flatnonzero(counts > max(_COMMON_SHARE * X.shape[0], _FEWEST_COMMON))
    if not len(common):
        return X
    common, masses = common[np.argsort(-counts[common], kind="stable")], squared(X).sum(axis=0)
    is_kept = np.ones(X.shape[1], bool)
    is_kept[common] = masses[common].cumsum() > _COMMON_MASS * masses.sum()
    rest = sp.csr_array((X.data * is_kept[X.indices], X.indices, X.indptr), X.shape, copy=True)
    rest.eliminate_zeros()
    lengths = np.diff(rest.indptr)
    rest.data *= row_lengths(X).repeat(lengths) / row_lengths(rest).repeat(lengths)
    return rest
