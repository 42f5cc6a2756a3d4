"""Several kinds of evidence for each class, from models fitted on the same rows."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.special import log_expit
from sklearn.preprocessing import normalize

from .._centroids import cosines
from .._flat import Training
from .._hierarchy import Hierarchy
from .._linear._scoring import scores
from .._neighbors import TanimotoNeighbors
from .._sparse import incidence
from .._typing import Array, Matrix, Sparse
from ._parts import fit_part

#: Each kind, in the order of `Evidence.of`, and its weight where no rows can be held out.
KINDS = {
    "own score": 1.5,
    "own score, for small classes": 1.5,
    "mean score of the ancestors": 1.5,
    "score of the nearest ancestor": 0.3,
    "log-probability of the path": 0.3,
    "votes of similar rows": 5.0,
    "votes of the most similar rows": 5.0,
    "log size": 0.0,
    "smallness": 0.8,
    "log size of the ancestors": -0.4,
    "number of ancestors": 0.7,
}

_N_VOTERS = 30
#: The squared hinge, which the ancestors use, suits a stronger penalty than the logistic loss.
_ANCESTOR_PENALTY = 30


def lineages(hierarchy: Hierarchy, nodes: Array) -> Sparse:
    """Return CSR classes x ancestors, for each distinct group of several but not all classes."""
    below = hierarchy.ancestors(nodes).T.tocsr()
    distinct = {tuple(group): None for group in np.split(below.indices, below.indptr[1:-1])}
    groups = [group for group in distinct if 1 < len(group) < len(nodes)]
    return incidence(groups, len(nodes)).T.tocsr()


class Evidence:
    """Models of the classes and of their ancestors, and the rows that vote."""

    def __init__(self, training: Training, features: Matrix, lineage: Sparse, rows: Array) -> None:
        """Fit on ``rows``. ``features`` is the training X, with any external profiles."""
        owner, members = training.estimator, training.labels.members[:, rows]
        features, weights = features[rows], training.row_weights[rows]
        self._n_features = training.X.shape[1]
        self._own = fit_part(
            training, features, members, weights, alpha=owner.alpha, class_weight="balanced"
        )
        self._ancestors = None
        if lineage.shape[1]:
            self._ancestors = fit_part(
                training,
                features,
                (lineage.T @ members).sign(),
                weights,
                alpha=_ANCESTOR_PENALTY * owner.alpha,
                loss="squared_hinge",
            )
        self._voters = TanimotoNeighbors(
            min(_N_VOTERS, len(rows)), n_jobs=owner.n_jobs, device=owner.device
        )
        self._voters.fit(training.X[rows].astype(np.float32))
        self._ballots = (members * (weights / weights.mean())).T.tocsr()

        sizes = np.maximum(members.sum(axis=1), 1)
        breadth = lineage.sum(axis=0)
        self.log_sizes, self._smallness = np.log(sizes), sizes**-0.5
        self._lineage, self._means = lineage, _shares(lineage)
        self._nearest = _shares(lineage * breadth**-4.0)
        self._ancestor_sizes = _shares(lineage * breadth**-0.5) @ np.log(sizes @ lineage)

    def votes(self, features: Matrix) -> list[Sparse]:
        """Return CSR rows x classes for each kind of vote. Many rows at once are much faster."""
        X = features if features.shape[1] == self._n_features else features[:, : self._n_features]
        distances, voters = self._voters.kneighbors(X.astype(np.float32, copy=False))
        closeness, shape = np.maximum(cosines(distances), 0), (len(voters), self._ballots.shape[0])
        places = voters.ravel(), np.arange(len(voters) + 1) * voters.shape[1]
        votes = []
        for power in (2, 4):
            shares = closeness**power
            shares /= np.maximum(shares.sum(axis=1, keepdims=True), np.finfo(shares.dtype).tiny)
            votes.append(sp.csr_array((shares.ravel(), *places), shape) @ self._ballots)
        return votes

    def of(self, features: Matrix, votes: list[Sparse]) -> Iterator[Array]:
        """Yield each of `KINDS` for a batch of rows, as arrays that broadcast to rows x classes."""
        own = scores(features, self._own.coef_, self._own.intercept_)
        yield own
        yield (own - own.max(axis=1, keepdims=True)) * self._smallness
        above = np.empty((len(own), 0))
        if self._ancestors is not None:
            above = scores(features, self._ancestors.coef_, self._ancestors.intercept_)
        yield (self._means @ above.T).T
        yield (self._nearest @ above.T).T
        yield (self._lineage @ log_expit(3 * above).T).T
        yield from (part.toarray() for part in votes)
        yield from (
            self.log_sizes,
            self._smallness,
            self._ancestor_sizes,
            np.diff(self._lineage.indptr),
        )


def _shares(matrix: Sparse) -> Sparse:
    """Scale each row to sum to 1."""
    return normalize(matrix.tocsr(), "l1") if matrix.shape[1] else matrix.tocsr()
