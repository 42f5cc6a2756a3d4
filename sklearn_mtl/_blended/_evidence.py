"""Several kinds of evidence for each class, from models fitted on the same rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from .._base import Training, scores
from .._data import Hierarchy, cosines
from .._runtime import Array, Matrix, Sparse, as_rows, as_tuples, csr_rows, incidence
from .._similarity import TanimotoNeighbors
from ._documents import Documents
from ._examples import Examples
from ._kernels import inherit, vote
from ._names import Names
from ._parts import fit_part
from ._paths import Paths
from ._shortlists import Draft
from ._vectors import VectorModels
from ._wording import known_shares, tightness, vocabularies, without_common_terms

#: The likeness and the number of each row's most similar training rows, as rows x voters.
Voters = tuple[Array, Array]
#: Of the classes' models, and of the ancestors'.
Drafts = tuple[Draft | None, Draft | None]

_N_VOTERS = 30
#: The squared hinge, which the ancestors use, suits a stronger penalty than the logistic loss.
ANCESTOR_PENALTY = 30
#: Beyond this many stored values times classes, the classes' vocabularies do not repay their time.
_VOCABULARY_WORK = 4e9


def lineages(hierarchy: Hierarchy, nodes: Array) -> Sparse:
    """Return CSR classes x ancestors, for each distinct group of several but not all classes."""
    below = hierarchy.ancestors(nodes).T.tocsr()
    distinct = {tuple(group): None for group in np.split(below.indices, below.indptr[1:-1])}
    groups = [group for group in distinct if 1 < len(group) < len(nodes)]
    return incidence(groups, len(nodes)).T.tocsr()


class Context(NamedTuple):
    """What is the same in every fold."""

    #: From `lineages`.
    lineage: Sparse
    names: Names | None
    #: The centroids of the external classes' vectors.
    landmarks: Array | None
    #: Those of all folds. Their size decides which kinds there are, so that all folds agree.
    examples: Examples


class Evidence:
    """Models of the classes and of their ancestors, the rows that vote, and the names."""

    def __init__(
        self,
        training: Training,
        examples: Examples,
        context: Context,
        drafts: Drafts = (None, None),
    ) -> None:
        owner, members, weights = training.options, examples.members, examples.importance
        documents, lineage, self._names = examples.documents, context.lineage, context.names
        X, kinship = documents.features, _kinship(lineage)
        # A row with several labels would pass the weight of its rarest on to the others.
        balance = "balanced" if training.labels.indicator_format is None else None
        self._own = fit_part(
            training, X, members, weights, kinship, drafts[0], class_weight=balance
        )
        self._ancestors = None
        if lineage.shape[1]:
            self._ancestors = fit_part(
                training,
                X,
                (lineage.T @ members).sign(),
                weights,
                _shares(lineage.T) @ kinship,
                drafts[1],
                alpha=ANCESTOR_PENALTY * training.alpha,
                loss="squared_hinge",
            )
        self._voters = TanimotoNeighbors(
            min(_N_VOTERS, len(examples)), n_jobs=owner.n_jobs, device=owner.device
        )
        self._voters._keep(without_common_terms(documents.terms.astype(np.float32)))
        self._ballots = (members * (weights / weights.mean())).T.tocsr()
        self._vote_powers, self._path_sharpness = (2, 4), 3.0

        # A class with only a name counts as the smallest with examples, in a fold and after it.
        sizes = np.maximum(examples.sizes, 1)
        sizes[examples.is_only_named] = min(sizes[examples.sizes > 0], default=1)
        breadth = lineage.sum(axis=0)
        self.log_sizes, self._smallness = np.log(sizes), sizes**-0.5
        self.is_only_named = examples.is_only_named
        self._lineage, self._means = lineage, _shares(lineage)
        self._nearest = _shares(lineage * breadth**-4.0)
        self._ancestor_sizes = _shares(lineage * breadth**-0.5) @ np.log(sizes @ lineage)
        has_paths = lineage.shape[1] and Paths.are_worthwhile(training, context.examples)
        self._paths = Paths.learn(training, examples) if has_paths else None
        self._tightness: Array | None = tightness(X, members)
        is_small = context.examples.documents.terms.size * members.shape[0] <= _VOCABULARY_WORK
        self._vocabularies = vocabularies(documents.terms, members) if is_small else None
        self._vectors = None
        if documents.vectors is not None:
            weighted = (members * weights).tocsr()
            self._vectors = VectorModels.learn(
                documents, weighted, lineage, self._nearest, context.landmarks
            )

    def as_drafts(self, is_unseen: Array) -> Drafts:
        """Offer the linear models to the evidence that has these further examples too."""
        return Draft(self._own, is_unseen), self._ancestors and Draft(self._ancestors, is_unseen)

    def voters(self, documents: Documents) -> Voters:
        """Find the most similar training rows. Many rows at once are much faster."""
        X = documents.terms
        if isinstance(X, np.ndarray):
            X = X.astype(np.float32, copy=False)
        else:  # SciPy's conversion takes as long as a search for a short text.
            X = csr_rows(X.data.astype(np.float32, copy=False), X.indices, X.indptr, X.shape[1])
        distances, rows = self._voters._nearest(X, self._voters.n_neighbors)
        return np.maximum(cosines(distances), 0), rows

    def of(self, documents: Documents, voters: Voters) -> Iterator[tuple[str, Array]]:
        """Yield its `KINDS` for a batch of rows, as arrays that broadcast to rows x classes."""
        yield from self.of_rows(documents, voters)
        yield from self.of_classes()

    def of_classes(self) -> Iterator[tuple[str, Array]]:
        """Yield the kinds that are the same for every row."""
        yield "log size", self.log_sizes
        yield "smallness", self._smallness
        yield "only a name", self.is_only_named
        if self._tightness is not None:
            yield "tightness", self._tightness
        if self._ancestors is not None:
            yield "log size of the ancestors", self._ancestor_sizes
            yield "number of ancestors", np.diff(self._lineage.indptr)
        if self._vectors is not None:
            yield "tightness of the vectors", self._vectors.tightness

    def of_rows(self, documents: Documents, voters: Voters) -> Iterator[tuple[str, Array]]:
        """Yield the other kinds, as rows x classes."""
        own = scores(documents.features, self._own.coef_, self._own.intercept_)
        yield "own score", own
        small = (own - own.max(axis=1, keepdims=True)) * self._smallness
        yield "own score, for small classes", small
        if self._vocabularies is not None:
            yield "share of known terms", known_shares(documents.terms, self._vocabularies)

        if self._ancestors is not None:
            mean, nearest, path = self._inherited(documents.features)
            yield "mean score of the ancestors", mean
            yield "score of the nearest ancestor", nearest
            yield "log-probability of the path", path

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
            yield from (encoded := dict(self._vectors.of(documents))).items()
            if self._names is not None:
                name, above = self._names.of_vectors(documents.vectors, encoded["centroid"])
                yield "encoded name", name
                yield "encoded name of the ancestor", above

    def _inherited(self, X: Matrix) -> Array:
        """Return what each class has of its ancestors' scores, as `inherit` does."""
        assert self._ancestors is not None
        above = scores(X, self._ancestors.coef_, self._ancestors.intercept_)
        # Both hold shares in the places of the lineage.
        means, shares = self._means, (self._means.data, self._nearest.data)
        sharp = np.multiply(above, self._path_sharpness, dtype=np.float32)
        # SciPy's log_expit, or double precision, takes several times as long.
        logarithms = np.minimum(sharp, 0) - np.log(1 + np.exp(-np.abs(sharp)))
        out = np.empty((3, len(above), len(self.log_sizes)), above.dtype)
        inherit(means.indptr, means.indices, shares, self._eldest, above, logarithms, out)
        return out

    @cached_property
    def _eldest(self) -> Array:
        """The first class that has the same ancestors as each."""
        first: dict[tuple[int, ...], int] = {}
        paths = as_tuples(self._means.indices, self._means.indptr)
        return np.array([first.setdefault(path, c) for c, path in enumerate(paths)], np.uint32)

    def _votes(self, likeness: Array, voters: Array) -> Array:
        """Return the two kinds of vote, and the likeness of each class's nearest voter."""
        votes = np.zeros((3, len(voters), len(self.log_sizes)), np.float32)
        vote(as_rows(self._ballots), likeness, voters, tuple(self._vote_powers), votes)
        return votes


def _kinship(lineage: Sparse) -> Array:
    """Return each class's place in a depth-first walk of the hierarchy."""
    broad_first = lineage[:, np.argsort(-lineage.sum(axis=0), kind="stable")].sorted_indices()
    paths = as_tuples(broad_first.indices, broad_first.indptr)
    return np.argsort(sorted(range(len(paths)), key=paths.__getitem__))


def _shares(matrix: Sparse) -> Sparse:
    """Scale each row to sum to 1."""
    return normalize(matrix.tocsr(), "l1") if matrix.shape[1] else matrix.tocsr()
