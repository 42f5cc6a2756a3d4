"""Several kinds of evidence for each class, from models fitted on the same rows."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_expit
from sklearn.preprocessing import normalize

from .._base import Training, scores
from .._data import Hierarchy, cosines
from .._runtime import Array, Sparse, incidence
from .._similarity import TanimotoNeighbors
from ._documents import Documents
from ._examples import Examples
from ._names import Names
from ._parts import fit_part
from ._paths import Paths
from ._vectors import VectorModels

#: The likeness and the number of each row's most similar training rows, as rows x voters.
Voters = tuple[Array, Array]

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
    """Models of the classes and of their ancestors, the rows that vote, and the names."""

    def __init__(
        self, training: Training, examples: Examples, lineage: Sparse, names: Names | None
    ) -> None:
        owner, members, weights = training.options, examples.members, examples.importance
        documents, self._names = examples.documents, names
        self._own = fit_part(
            training, documents.features, members, weights, class_weight="balanced"
        )
        self._ancestors = None
        if lineage.shape[1]:
            self._ancestors = fit_part(
                training,
                documents.features,
                (lineage.T @ members).sign(),
                weights,
                alpha=_ANCESTOR_PENALTY * training.alpha,
                loss="squared_hinge",
            )
        self._voters = TanimotoNeighbors(
            min(_N_VOTERS, len(examples)), n_jobs=owner.n_jobs, device=owner.device
        )
        self._voters.fit(documents.terms.astype(np.float32))
        self._ballots = (members * (weights / weights.mean())).T.tocsr()
        self._vote_powers, self._path_sharpness = (2, 4), 3.0

        sizes = np.maximum(examples.sizes, 1)
        breadth = lineage.sum(axis=0)
        self.log_sizes, self._smallness = np.log(sizes), sizes**-0.5
        self.is_only_named = examples.is_only_named
        self._lineage, self._means = lineage, _shares(lineage)
        self._nearest = _shares(lineage * breadth**-4.0)
        self._ancestor_sizes = _shares(lineage * breadth**-0.5) @ np.log(sizes @ lineage)
        self._paths = Paths.learn(training, examples) if lineage.shape[1] else None
        self._vectors = None
        if documents.vectors is not None:
            weighted = (members * weights).tocsr()
            self._vectors = VectorModels.learn(documents.vectors, weighted, lineage, self._nearest)

    def voters(self, documents: Documents) -> Voters:
        """Find the most similar training rows. Many rows at once are much faster."""
        distances, rows = self._voters.kneighbors(documents.terms.astype(np.float32, copy=False))
        return np.maximum(cosines(distances), 0), rows

    def of(self, documents: Documents, voters: Voters) -> Iterator[tuple[str, Array]]:
        """Yield its `KINDS` for a batch of rows, as arrays that broadcast to rows x classes."""
        own = scores(documents.features, self._own.coef_, self._own.intercept_)
        yield "own score", own
        small = (own - own.max(axis=1, keepdims=True)) * self._smallness
        yield "own score, for small classes", small
        yield "log size", self.log_sizes
        yield "smallness", self._smallness
        yield "only a name", self.is_only_named

        if self._ancestors is not None:
            above = scores(documents.features, self._ancestors.coef_, self._ancestors.intercept_).T
            yield "mean score of the ancestors", (self._means @ above).T
            yield "score of the nearest ancestor", (self._nearest @ above).T
            path = self._lineage @ log_expit(self._path_sharpness * above)
            yield "log-probability of the path", path.T
            yield "log size of the ancestors", self._ancestor_sizes
            yield "number of ancestors", np.diff(self._lineage.indptr)

        if self._paths is not None:
            yield "top-down score", self._paths.of(documents.features)

        broad, narrow, nearest = self._votes(*voters)
        yield "votes of similar rows", broad
        yield "votes of the most similar rows", narrow
        yield "likeness of the nearest row", nearest

        if self._names is not None:
            name, above = self._names.of_terms(documents.terms, nearest)
            yield "likeness of the name", name
            yield "likeness of the ancestor's name", above
        if self._vectors is not None:
            centroid, *others = self._vectors.of(documents.vectors)
            yield "centroid", centroid
            kinds = "whitened centroid", "centroid of the ancestor", "kernel ridge"
            yield from zip(kinds, others, strict=True)
            if self._names is not None:
                name, above = self._names.of_vectors(documents.vectors, centroid)
                yield "encoded name", name
                yield "encoded name of the ancestor", above

    def _votes(self, likeness: Array, voters: Array) -> Array:
        """Return the two kinds of vote, and the likeness of each class's nearest voter."""
        starts = self._ballots.indptr[voters.ravel()]
        counts = self._ballots.indptr[voters.ravel() + 1] - starts
        entries = (starts + counts - counts.cumsum()).repeat(counts) + np.arange(counts.sum())
        cast_by = np.arange(voters.size).repeat(counts)
        places = cast_by // voters.shape[1], self._ballots.indices[entries]
        votes = np.zeros((3, len(voters), self._ballots.shape[1]), np.float32)
        for tally, power in zip(votes, self._vote_powers, strict=False):
            shares = likeness**power
            shares /= np.maximum(shares.sum(axis=1, keepdims=True), np.finfo(shares.dtype).tiny)
            np.add.at(tally, places, shares.ravel()[cast_by] * self._ballots.data[entries])
        np.maximum.at(votes[2], places, likeness.ravel()[cast_by])
        return votes


def _shares(matrix: Sparse) -> Sparse:
    """Scale each row to sum to 1."""
    return normalize(matrix.tocsr(), "l1") if matrix.shape[1] else matrix.tocsr()
