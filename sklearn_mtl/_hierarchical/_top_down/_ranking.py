"""Filters that rank the features of one fork, with its children as the classes.

Row weights count as repetitions. A feature is *present* where it is not zero or, if it is zero in
no row, where it is above its mean.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from ..._runtime import Array, Sparse

#: Each of mRMR's greedy picks costs a pass over the features. The rest are ranked by the criterion
#: as it stands after this many.
_GREEDY_PICKS = 50


def rank_features(method: str, X: Sparse, children: Sparse) -> Array:
    """Return the features that occur, best first. ``children`` is CSR weights, children x rows."""
    X = X[children.indices].astype(np.float64)
    X.eliminate_zeros()
    features, columns = np.unique(X.indices, return_inverse=True)
    if not len(features):
        return features
    X = sp.csr_array((X.data, columns, X.indptr), (X.shape[0], len(features)))
    y = np.repeat(np.arange(children.shape[0]), np.diff(children.indptr))
    merit = FILTERS[method](X, y, children.data)
    # Rounded, so that frequency decides ties and rounding errors do not.
    return features[np.lexsort((-((X != 0).T @ children.data), -merit.round(10)))]


def gini(X: Sparse, y: Array, weights: Array) -> Array:
    """Return ``sum_k P(k | present)^2``, which is one minus the impurity."""
    counts = _by_class(y, weights) @ _presence(X, weights)
    return _ratio((counts * counts).sum(axis=0), counts.sum(axis=0) ** 2)


def kruskal_wallis(X: Sparse, y: Array, weights: Array) -> Array:
    """Return the statistic H, corrected for ties."""
    n, entries, n_features = weights.sum(), X.tocoo(), X.shape[1]
    # One more entry for each feature stands for all its zeros.
    n_zeros = n - np.bincount(entries.col, weights[entries.row], n_features)
    columns, values = np.r_[entries.col, :n_features], np.r_[entries.data, np.zeros(n_features)]
    order = np.lexsort((values, columns))
    is_new = np.r_[True, (np.diff(columns[order]) != 0) | (np.diff(values[order]) != 0)]
    ties = np.empty(len(order), np.int64)
    ties[order] = np.cumsum(is_new) - 1
    sizes, owners = np.bincount(ties, np.r_[weights[entries.row], n_zeros]), columns[order][is_new]
    centred_ranks = np.cumsum(sizes) - sizes / 2 - n * owners - n / 2
    total = np.bincount(owners, sizes * centred_ranks**2)

    # Ranks are taken from that of zero, so that they stay sparse.
    ranks, zero = np.split(centred_ranks[ties], [X.nnz])
    sums = _by_class(y, weights) @ sp.csr_array(
        (ranks - zero[entries.col], entries.coords), X.shape
    )
    between = _ratio(1.0, np.bincount(y, weights)) @ (sums * sums) - n * zero**2
    return (n - 1) * _ratio(between, np.where(total > 1e-9 * n**3, total, 0))


def mrmr(combine: Callable[[Array, Array], Array], X: Sparse, y: Array, weights: Array) -> Array:
    """Return minus the order in which features are picked by ``combine(relevance, redundancy)``."""
    present, shares = _presence(X, weights), weights / weights.sum()
    by_feature, frequency = present.tocsc(), present.T @ shares
    priors, joint = np.bincount(y, shares), (_by_class(y, shares) @ present).tocoo()
    # The entropy of (class, presence) differs from the class's only where the two occur together.
    split = _entropy(joint.data, priors[joint.row] - joint.data) - _entropy(priors[joint.row])
    own_entropy = _entropy(frequency, 1 - frequency)
    relevance = own_entropy - np.bincount(joint.col, split, X.shape[1])

    picks: list[int] = []
    criterion, redundancy = relevance.copy(), np.zeros_like(relevance)
    for _ in range(min(_GREEDY_PICKS, X.shape[1])):
        picks.append(pick := int(criterion.round(10).argmax()))
        rows = by_feature.indices[by_feature.indptr[pick] : by_feature.indptr[pick + 1]]
        both, alone = shares[rows] @ present[rows], frequency[pick]
        together = _entropy(both, alone - both, frequency - both, 1 - alone - frequency + both)
        redundancy += own_entropy + own_entropy[pick] - together
        criterion = combine(relevance, redundancy / len(picks))
        criterion[picks] = -np.inf
    criterion[picks] = criterion.max(initial=0) + np.arange(len(picks), 0, -1)
    return criterion


FILTERS: dict[str, Callable[[Sparse, Array, Array], Array]] = {
    "gini": gini,
    "kruskal_wallis": kruskal_wallis,
    "mrmr": partial(mrmr, np.subtract),
    "mrmr_quotient": partial(mrmr, lambda relevance, redundancy: relevance / (redundancy + 1e-9)),
}


def _presence(X: Sparse, weights: Array) -> Sparse:
    is_dense = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    thresholds = np.where(is_dense, weights @ X / weights.sum(), -np.inf)
    present = X.copy()
    present.data = (X.data > thresholds[X.indices]).astype(np.float64)
    present.eliminate_zeros()
    return present


def _by_class(y: Array, weights: Array) -> Sparse:
    return sp.csr_array((weights, (y, np.arange(len(y)))))


def _entropy(*probabilities: Array) -> Array:
    return -sum(xlogy(p, np.maximum(p, 1e-300)) for p in probabilities)  # type: ignore[return-value]


def _ratio(above: Array | float, below: Array) -> Array:
    return np.divide(above, below, out=np.zeros(len(below)), where=below > 0)
