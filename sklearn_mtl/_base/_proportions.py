"""Rows of proportions, for the classifiers whose defaults do not depend on the units of X."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .._data import Corpus
from .._runtime import Matrix


class ProportionsMixin:
    """Gives rows unit length if ``alpha`` is "auto" and every training row sums to 1.

    Such a row is shorter the more terms it has, so no one scale would suit them all.
    """

    alpha: float | str

    def _training_rows(self, X: Matrix) -> Matrix:
        self._takes_proportions = self.alpha == "auto" and _are_proportions(X)
        return self._rescaled(X)

    def _rescaled(self, X: Matrix) -> Matrix:
        if not (self._takes_proportions and X.shape[0]):
            return X
        return sp.csr_array(normalize(X)) if sp.issparse(X) else normalize(X)

    def _rescaled_corpus(self, corpus: Corpus) -> Corpus:
        return Corpus(self._rescaled(corpus.X), corpus.y)


def _are_proportions(X: Matrix) -> bool:
    sums = X.sum(axis=1)
    return bool(sums.any() and np.allclose(sums[sums != 0], 1, rtol=1e-4) and X.min() >= 0)
