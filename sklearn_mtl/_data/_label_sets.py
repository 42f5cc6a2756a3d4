"""From scores to sets of labels that keep the rules which the training sets kept."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._runtime import (
    Array,
    Matrix,
    Sparse,
    as_tuples,
    batches,
    check_choice,
    check_integer,
    incidence,
    relation,
)
from ._hierarchy import Hierarchy

#: Chance seldom repeats an implication in this many different sets.
_WELL_SUPPORTED = 3
_BATCH_PAIRS = 2**25


@dataclass(frozen=True, eq=False)
class LabelSets:
    """Gives a row the labels that score above `threshold`, and those that the rules add."""

    threshold: float = 0.0
    #: The first and the stop column of each run of classes in which a row gets at least its best.
    required: tuple[tuple[int, int], ...] = ()
    #: Whether a row without features gets no label, whatever the intercepts say.
    skips_empty_rows: bool = False
    #: CSR, classes x classes: the labels that each brings along.
    implied: Sparse | None = None
    #: The bounds on the size of a set, which go before all other rules.
    least: int = 0
    most: int | None = None

    @classmethod
    def learn(
        cls, members: Sparse, weights: Array, is_empty: Array, ancestors: Sparse | None
    ) -> Self:
        """Find the rules that the rows of some weight keep.

        ``is_empty`` marks the rows without features. The rest is as in `implied_labels`.
        """
        implied = implied_labels(members, weights, ancestors)
        if not members.sum(axis=0)[weights > 0].all():
            return cls(implied=implied)
        # Where rows without features were labelled, as among dense ones, their scores stand.
        skips_empty_rows = not is_empty[weights > 0].any()
        return cls(0.0, ((0, members.shape[0]),), skips_empty_rows, implied)

    def bounded(self, min_labels: int | None, max_labels: int | None) -> Self:
        """Return the rules with a user's bounds. None leaves a bound as it is."""
        least = self.least if min_labels is None else int(min_labels)
        most = self.most if max_labels is None else int(max_labels)
        return replace(self, least=least, most=most, required=self.required * (min_labels != 0))

    def choose(self, scores: Array, is_empty: Array, first_row: int | None = 0) -> Array:
        """Return the labels of a batch, as rising, flat places among the scores of all rows."""
        chosen = scores > self.threshold
        for start, stop in self.required:
            best = scores[:, start:stop].argmax(axis=1) + start
            chosen[np.arange(len(best)), best] |= ~is_empty
        if self.skips_empty_rows:
            chosen[is_empty] = False
        if least := min(self.least, scores.shape[1]):
            short = np.flatnonzero(chosen.sum(axis=1) < least)
            ranks = np.where(chosen[short], -np.inf, -scores[short])
            chosen[short[:, None], np.argpartition(ranks, least - 1, axis=1)[:, :least]] = True
        if self.implied is not None:
            rows, classes = np.divmod(np.flatnonzero(chosen), scores.shape[1])
            starts = self.implied.indptr[classes]
            counts = self.implied.indptr[classes + 1] - starts
            entries = (starts + counts - counts.cumsum()).repeat(counts) + np.arange(counts.sum())
            chosen[rows.repeat(counts), self.implied.indices[entries]] = True
        if self.most is not None:
            for row in np.flatnonzero(chosen.sum(axis=1) > self.most):
                self._trim(chosen[row], scores[row], self.most)
        return np.flatnonzero(chosen) + (first_row or 0) * scores.shape[1]

    def _trim(self, chosen: Array, scores: Array, most: int) -> None:
        """Keep one row's best labels that fit, together with those they bring along."""
        labels, kept = np.flatnonzero(chosen), set[int]()
        for label in labels[np.argsort(-scores[labels], kind="stable")].tolist():
            wanted = kept | {label}
            if (implied := self.implied) is not None:
                wanted.update(implied.indices[implied.indptr[label] : implied.indptr[label + 1]])
            if len(wanted) <= most:
                kept = wanted
        chosen[labels] = False
        chosen[list(kept)] = True


def check_label_options(average: str, min_labels: int | None, max_labels: int | None) -> None:
    check_choice("average", average, ("macro", "micro"))
    if min_labels is not None:
        check_integer("min_labels", min_labels, low=0)
    if max_labels is not None:
        check_integer("max_labels", max_labels, low=max(min_labels or 0, 1))


def empty_rows(X: Matrix, n_features: int) -> Array:
    """Mark the rows of an array or of CSR that are zero in their first ``n_features`` columns."""
    if X.shape[1] > n_features:
        X = X[:, :n_features]
    if isinstance(X, np.ndarray):
        return np.logical_not(X.any(axis=1))
    ends = X.indptr if X.data.all() else np.flatnonzero(X.data).searchsorted(X.indptr)
    return ends[1:] == ends[:-1]


def class_ancestors(hierarchy: Hierarchy, nodes: Array) -> Sparse:
    """Return boolean CSR classes x classes: each class, and the classes above its node."""
    return hierarchy.ancestors(nodes)[:, nodes]


def implied_labels(members: Sparse, weights: Array, ancestors: Sparse | None) -> Sparse | None:
    """Return the labels that each brings along, if the sets of the rows of some weight are closed.

    ``members`` is classes x rows. Without `class_ancestors`, the sets have to show a hierarchy.
    """
    sets = sp.csr_array(members.T != 0)[weights > 0]
    implied = _evident_ancestors(sets) if ancestors is None else _if_closed(sets, ancestors)
    return implied if implied.nnz else None


def _if_closed(sets: Sparse, ancestors: Sparse) -> Sparse:
    """Return the proper ancestors if every set holds those of its labels, and else none."""
    above = sp.csr_array(ancestors > sp.eye_array(sets.shape[1], dtype=bool))
    return sp.csr_array(above.shape, dtype=bool) if (sets @ above > sets).nnz else above


def _evident_ancestors(sets: Sparse) -> Sparse:
    """Return "every set with a also has b" for all a and b, if the sets show that they are closed.

    These implications hold the true ancestors. In closed sets they tie each label to another of
    its set. But a rare label implies its companions by chance, so either every label must be tied,
    or most must be by well-supported implications. A repeated set is no further support.
    """
    sets = incidence(list(set(as_tuples(sets.indices, sets.indptr))), sets.shape[1])
    sizes, shape, (below, above) = sets.sum(axis=0), (sets.shape[1],) * 2, _implications(sets)
    # A label of every set is implied in any case, and one that stands alone shows nothing.
    is_root = sizes == sets.shape[0]
    shown = sp.csr_array(sets * ~is_root > 0)
    shown = shown[np.diff(shown.indptr) > 1]

    def n_tied(kept: Array) -> int:
        links = relation(below[kept], above[kept], shape)
        return (shown * (shown @ (links + links.T))).count_nonzero()

    n_untied = shown.nnz - n_tied(np.ones(len(below), bool))
    is_supported = (sizes[below] >= _WELL_SUPPORTED) & (sizes[above] > sizes[below])
    is_closed = not n_untied or 2 * n_tied(is_supported) > shown.nnz
    kept = is_root[above] | is_closed
    return relation(below[kept], above[kept], shape)


def _implications(sets: Sparse) -> Array:
    """Return in two rows the labels a and b for which every set with a has b."""
    by_label, sizes, found = sets.T.tocsr(), sets.sum(axis=0), []
    # Far more labels meet than imply each other, so the counts are never all held at once.
    for batch in batches(len(sizes), len(sizes), _BATCH_PAIRS):
        together = (by_label[batch] @ sets).tocoo()
        pairs = np.array([together.row + batch.start, together.col])
        found.append(pairs[:, (together.data == sizes[pairs[0]]) & (pairs[0] != pairs[1])])
    return np.hstack(found)
