"""How much a text is made of the terms that the training texts use, and the doubt that follows.

A text's *commonness* is the mean of ``log(1 + 10 n)`` over its terms, where n training texts and
names have the term. An external corpus does not count: it may be of another domain. Each training
text is judged by all the others, which shows how low the commonness of a new one may well be.

An encoder understands synonyms and perhaps other languages, so its vectors can vouch for a text of
rare terms, by their cosine with the nearest training text.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._runtime import Array, Sparse
from ._documents import Embedded, directions, split_vectors

# Chosen on validation data.
_POWER, _LEAST = 2.5, 0.1
#: The most training texts that are doubted at all, and the most familiarity they lose on average.
_DOUBTED, _COST = 0.3, 0.06
#: Fewer texts do not show what is usual.
_FEWEST_TEXTS = 30
_MOST_VECTORS = 1000


@dataclass(frozen=True, eq=False)
class Familiarity:
    """It is 1 from the ``usual`` commonness up, and falls as a ``power`` of it to ``least``."""

    #: For each column, its commonness, and what takes the idf out of its squared value.
    commonness: Array
    scales: Array
    usual: float
    #: The commonness of an empty row.
    of_nothing: float
    #: Some training texts' vectors, less their ``centre``, and the usual cosine with the nearest.
    vectors: Array | None = None
    centre: Array | None = None
    usual_cosine: float = 1.0
    power: float = _POWER
    least: float = _LEAST

    @classmethod
    def learn(cls, rows: Sparse | Embedded, named: Sparse | Embedded, idf: Array) -> Self | None:
        """Take the distinct texts and the names. Return None if they show nothing usual."""
        (texts, vectors), (names, _) = split_vectors(rows), split_vectors(named)
        has_terms = np.diff(texts.indptr) > 0
        if np.count_nonzero(has_terms) < _FEWEST_TEXTS:
            return None
        counts = np.bincount(np.r_[texts.indices, names.indices], minlength=len(idf))
        scales = idf.astype(np.float32) ** -2
        own = _means(texts, _commonness(counts - 1), scales, 0.0)[has_terms]
        # Texts of a second, rare kind would lose much, so then fewer are doubted.
        for usual in np.quantile(own, np.linspace(_DOUBTED, 0, 21)).tolist():
            if usual > 0 and np.mean(1 - np.minimum(own / usual, 1) ** _POWER) <= _COST:
                of_nothing = 0.0 if has_terms.all() else usual
                return cls(_commonness(counts), scales, usual, of_nothing, *_spread(vectors))
        return None

    def of(self, rows: Embedded) -> Array:
        """Return the familiarity of each row."""
        shares = _means(rows.terms, self.commonness, self.scales, self.of_nothing) / self.usual
        if self.vectors is not None and len(rare := np.flatnonzero(shares < 1)):
            cosines = directions(rows.vectors[rare] - self.centre) @ self.vectors.T
            shares[rare] = np.maximum(shares[rare], cosines.max(axis=1) / self.usual_cosine)
        return np.maximum(np.minimum(shares, 1) ** self.power, self.least)

    def doubt(self, scores: Array, batch: Embedded, is_multi_label: bool) -> None:
        """Flatten unfamiliar rows' log-probabilities, or lower their log-odds, in place."""
        familiarity = self.of(batch)
        if len(rows := np.flatnonzero(familiarity < 1)):
            own, factors = scores[rows], familiarity[rows, None]
            if is_multi_label:
                scores[rows] = own + np.log(factors)
            else:  # Log-probabilities cannot overflow, and SciPy's checks are slow.
                own *= factors
                scores[rows] = own - np.log(np.exp(own).sum(axis=1, keepdims=True))


def _spread(vectors: Array | None) -> tuple[Array | None, Array | None, float]:
    """Return the three fields about vectors."""
    if vectors is None:
        return None, None, 1.0
    centre = vectors.mean(axis=0)
    sample = directions(vectors[:: -(-len(vectors) // _MOST_VECTORS)] - centre)
    cosines = sample @ sample.T
    np.fill_diagonal(cosines, 0)
    return sample, centre, max(float(np.quantile(cosines.max(axis=1), _DOUBTED)), 0.01)


def _commonness(counts: Array) -> Array:
    return np.log1p(10 * np.maximum(counts, 0), dtype=np.float32)


def _means(terms: Sparse, values: Array, scales: Array, otherwise: float) -> Array:
    """Return the mean of the columns' ``values`` in each row."""
    weights = terms.data**2 * scales.take(terms.indices)
    rows = np.flatnonzero(terms.indptr[1:] > terms.indptr[:-1])
    means, starts = np.full(terms.shape[0], otherwise), terms.indptr[rows]
    totals = np.add.reduceat(weights * values.take(terms.indices), starts)
    means[rows] = totals / np.add.reduceat(weights, starts)
    return means
