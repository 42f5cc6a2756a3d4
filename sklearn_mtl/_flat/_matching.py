"""Which external classes each target class borrows from, and the tasks that they make."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._data import Corpus, Labels, centroids, encode_external_labels
from .._runtime import Array, Matrix, Sparse, incidence
from .._similarity import TanimotoNeighbors

SIMILARITIES = ("tanimoto", "unit", "set")

#: The positions of the external classes whose documents are the positives of one task.
Pool = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Matches:
    """The external corpus, and the neighbours in it of every target class."""

    X: Matrix
    labels: Labels
    #: For each target class, positions in ``labels.classes``, most similar first.
    neighbors: list[Array]
    similarities: list[Array]

    def pools(self, pooling: str) -> list[list[Pool]]:
        """Return the neighbour tasks of each target class: one in all, or one a neighbour."""
        lists = [indices.tolist() for indices in self.neighbors]
        if pooling == "npa":
            return [[tuple(sorted(indices))] if indices else [] for indices in lists]
        return [[(index,) for index in indices] for indices in lists]

    def positives(self, pools: Sequence[Sequence[int]]) -> Sparse:
        """Return CSR pools x external rows: 1 where the row has any label of the pool."""
        return (incidence(pools, len(self.labels.classes)) @ self.labels.members).sign()


def match_classes(
    X: Matrix,
    positives: Sparse,
    corpus: Corpus | None,
    k: int,
    similarity: str,
    n_jobs: int | None,
    device: str,
) -> Matches:
    """Compare the centroids of the classes of ``positives`` (classes x rows) and of ``corpus``."""
    if corpus is None:
        nothing = np.empty((positives.shape[0], 0))
        no_labels = Labels(np.empty(0), sp.csr_array((0, 0)))
        return Matches(X[:0], no_labels, list(nothing.astype(int)), list(nothing))

    labels = encode_external_labels(corpus.y)
    search = TanimotoNeighbors(
        min(k, len(labels.classes)), binary=similarity == "set", n_jobs=n_jobs, device=device
    )
    search.fit(centroids(corpus.X, labels.members, unit=similarity == "unit"))
    distances, indices = search.kneighbors(centroids(X, positives, unit=similarity == "unit"))
    counts = np.count_nonzero(distances < 1, axis=1)
    return Matches(
        X=corpus.X,
        labels=labels,
        neighbors=[row[:count] for row, count in zip(indices, counts, strict=True)],
        similarities=[1 - row[:count] for row, count in zip(distances, counts, strict=True)],
    )
