"""The classes' names: which classes they add, whether they help, and how like them a row is."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .._base import scores
from .._data import Corpus, Hierarchy, Labels, as_labels, check_matrix, encode_any_labels
from .._runtime import Array, Matrix, Sparse, incidence
from ._documents import Documents, split_vectors
from ._examples import Examples

#: Fewer examples than the first cannot show that names are useless; the second are plenty.
_FEWEST_JUDGES, _MOST_JUDGES = 30, 1000


@dataclass(frozen=True, eq=False)
class Descriptions:
    """Checked names. A name with several labels has a row for each."""

    documents: Documents
    #: The label that each row names.
    labels: list[Any]

    @classmethod
    def check(cls, corpus: Corpus) -> Self:
        if not isinstance(corpus, Corpus):
            raise TypeError(f"descriptions must be a Corpus; got {type(corpus).__name__}.")
        terms, vectors = split_vectors(corpus.X, "descriptions.X")
        X, named = check_matrix(terms, "descriptions.X"), encode_any_labels(corpus.y, "Their y")
        if named.has_columns:
            raise ValueError("descriptions must have a label for each row, not an indicator.")
        labels = named.classes.repeat(np.diff(named.members.indptr)).tolist()
        return cls(Documents(X, vectors, X)[named.members.indices], labels)

    def of_classes(self, classes: list[Any]) -> tuple[Documents, Sparse]:
        """Return the names of these classes, and CSR classes x names."""
        positions = {label: position for position, label in enumerate(classes)}
        rows = np.flatnonzero([label in positions for label in self.labels])
        owners = incidence([[positions[self.labels[row]]] for row in rows], len(classes))
        return self.documents[rows], owners.T.tocsr()

    def new_classes(self, classes: list[Any], hierarchy: Hierarchy | None) -> list[Any]:
        """Return the named labels that become classes beside these.

        In a hierarchy they are its leaves, unless the examples are labelled at a coarser level.
        """
        known = set(classes)
        new = [label for label in dict.fromkeys(self.labels) if label not in known]
        if hierarchy is None:
            if len({isinstance(label, str) for label in [*classes, *new]}) > 1:
                raise ValueError(
                    f"The names are of labels like {new[0]!r}, but y has labels like "
                    f"{classes[0] if classes else new[-1]!r}. Give both the same type."
                )
            return new
        nodes, taken = hierarchy.index(new), hierarchy.index(classes)
        if classes and not hierarchy.is_leaf[taken].any():
            return []
        is_refinement = hierarchy.ancestors(nodes)[:, taken].sum(axis=1) > 0
        return [new[i] for i in np.flatnonzero(hierarchy.is_leaf[nodes] & ~is_refinement)]


def with_classes(labels: Labels, new: list[Any]) -> Labels:
    """Add classes that have no row."""
    if not new:
        return labels
    classes = as_labels([*labels.classes.tolist(), *new])
    members = sp.vstack([labels.members, sp.csr_array((len(new), labels.members.shape[1]))], "csr")
    order = np.argsort(classes)
    return replace(labels, classes=classes[order], members=members[order])


def are_informative(names: Documents, owners: Sparse, examples: Examples) -> bool:
    """Tell whether examples resemble their own classes' names clearly more than the others."""
    truth = (examples.members.T @ owners).tocsr()
    rows = np.flatnonzero(np.diff(truth.indptr))
    if len(rows) < _FEWEST_JUDGES:
        return True
    rows = rows[:: 1 + len(rows) // _MOST_JUDGES]
    judges, truth = examples.documents[rows], normalize(truth[rows], "l1")
    views = [(judges.terms, normalize(names.terms))]
    views += [(judges.vectors, names.vectors)] * (names.vectors is not None)
    for own, theirs in views:
        # Against the mean of all names, and of all rows: some names resemble everything.
        by_name = np.asarray(own.mean(axis=0) @ theirs.T).ravel()
        by_row = own @ np.asarray(theirs.mean(axis=0)).ravel()
        likeness = (sp.csr_array(truth @ theirs) * own).sum(axis=1)
        leads = likeness - truth @ by_name - by_row + by_row.mean()
        # Rows of one class rise and fall together, so each class counts once.
        leads = normalize(examples.members[:, rows], "l1") @ leads
        leads = leads[leads != 0]
        if (
            len(leads)
            and leads.mean() > min(3, len(leads) ** 0.5 / 2) * leads.std() / len(leads) ** 0.5
        ):
            return True
    return False


@dataclass(frozen=True, eq=False)
class Names:
    """Compares rows with the names of each class, and of its nearest named ancestor."""

    #: Names x features, as `scores` takes them. The names of one label are neighbours.
    terms: Matrix
    vectors: Array | None
    #: Where each named label's names start.
    starts: Array
    #: For each class, the position of its own label and of that ancestor's, or -1.
    own: Array
    parent: Array

    @classmethod
    def learn(
        cls, names: Descriptions, classes: list[Any], hierarchy: Hierarchy | None, length: float
    ) -> Self:
        """``length`` is that of a typical row."""
        positions: dict[Any, int] = {}
        owners = [positions.setdefault(label, len(positions)) for label in names.labels]
        starts = np.searchsorted(owners, np.arange(len(positions)))
        own = np.array([positions.get(label, -1) for label in classes])
        parent = np.full(len(classes), -1)
        if hierarchy is not None:
            ranks = hierarchy.ancestor_ranks(hierarchy.index(classes))
            above = ranks[:, hierarchy.index(positions)].tocoo()
            farthest_first = np.argsort(-above.data.astype(np.int64), kind="stable")
            kept = farthest_first[above.data[farthest_first] > 1]
            parent[above.row[kept]] = above.col[kept]
        terms = sp.csc_array(normalize(names.documents.terms) / length, dtype=np.float32)
        return cls(terms, names.documents.vectors, starts, own, parent)

    def of_terms(self, X: Matrix, otherwise: Array) -> tuple[Array, Array]:
        return self._by_class(scores(X, self.terms, np.zeros(self.terms.shape[0])), otherwise)

    def of_vectors(self, vectors: Array, otherwise: Array) -> tuple[Array, Array]:
        assert self.vectors is not None
        return self._by_class(vectors @ self.vectors.T, otherwise)

    def _by_class(self, likeness: Array, otherwise: Array) -> tuple[Array, Array]:
        """Return the likeness to the class's names, or ``otherwise``, and to its ancestor's."""
        if len(self.starts) < likeness.shape[1]:
            likeness = np.maximum.reduceat(likeness, self.starts, axis=1)
        own = np.where(self.own < 0, otherwise, likeness.take(self.own, axis=1))
        return own, np.where(self.parent < 0, own, likeness.take(self.parent, axis=1))
