"""A tree with the weights of its branches, and the ways down it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

from ..._base import by_feature
from ..._base import scores as all_scores
from ..._runtime import Array, Matrix, Rows, Sparse, as_rows, index_dtype
from . import _search
from ._search import UNREACHED
from ._tree import Tree

# For a batch of rows, or for every class, scoring all the branches of a small tree is faster than
# finding the weights of those that the search opens. A wider beam opens more of them.
_MIN_BATCH, _BRANCHES_PER_BEAM, _MOST_BRANCHES = 8, 400, 4000


@dataclass(frozen=True, eq=False)
class Model:
    tree: Tree
    #: CSC, branches x features: a row reads only the weights of its own words.
    coef: Sparse
    intercept: Array
    #: Turns a branch's score into log-odds.
    sharpness: float
    multi_label: bool

    @classmethod
    def from_weights(
        cls, tree: Tree, constant: float, sharpness: float, multi_label: bool, weights: Sparse
    ) -> Self:
        """Take CSR weights with a row a branch, whose last column is the constant feature's."""
        if not weights.shape[0]:
            return cls(tree, weights.tocsc()[:, :-1], np.zeros(0), sharpness, multi_label)
        coef, intercept = by_feature(weights, constant)
        if isinstance(coef, np.ndarray):  # The search reads CSC, and is fastest on full columns.
            (n_branches, n_features), values = coef.shape, coef.ravel("F")
            index = index_dtype(coef.size, *coef.shape)
            branches = np.tile(np.arange(n_branches, dtype=index), n_features)
            starts = np.arange(n_features + 1, dtype=index) * n_branches
            coef = sp.csc_array((values, branches, starts), coef.shape)
        return cls(tree, coef, intercept, sharpness, multi_label)

    def search(
        self, X: Matrix, beam: int | None, k: int = 0, only_likely: bool = False
    ) -> tuple[Array, Array, int]:
        """Return the k best classes, their scores, and the number of forks opened.

        With ``k=0``, return the scores of all classes. With ``only_likely``, those below 0 may be
        left unreached, except the best.
        """
        tree, coef, n_rows = self.tree, self.coef, X.shape[0]
        beam = len(tree.starts) if beam is None else int(min(beam, len(tree.starts)))
        scores_all = (n_rows >= _MIN_BATCH or not k) and len(self.intercept) <= min(
            _BRANCHES_PER_BEAM * beam,
            _MOST_BRANCHES,
            get_config()["working_memory"] * 2**20 / (X.dtype.itemsize * n_rows),
        )
        known = all_scores(X, coef, self.intercept) if scores_all else None
        classes = np.empty((n_rows, k), np.int64)
        if known is not None and not k and tree.is_flat and known.min(initial=0) > UNREACHED:
            return classes, known, n_rows
        scores = np.empty((n_rows, k or len(tree.class_nodes)))
        n_opened = _search.search(
            known,
            None if scores_all else as_rows(X),
            (coef.indptr, coef.indices, coef.data),
            self.intercept,
            tree.starts,
            tree.targets,
            self.sharpness,
            beam,
            self.multi_label,
            only_likely,
            classes,
            scores,
            _search.room_to_search(len(tree.targets), len(tree.starts) - 1),
        )
        return classes, scores, n_opened

    def best_branches(self, rows: Rows, chosen: Array, forks: Array) -> tuple[Array, Array]:
        """Return the best branch of ``forks[j]`` for row ``chosen[j]``, and its score."""
        coef, branches, scores = self.coef, np.empty(len(forks), np.int64), np.empty(len(forks))
        _search.best_branches(
            rows,
            (coef.indptr, coef.indices, coef.data),
            self.intercept,
            self.tree.starts,
            chosen.astype(np.int64),
            forks.astype(np.int64),
            branches,
            scores,
            _search.room_to_score(len(self.intercept)),
        )
        return branches, scores

    def descend(self, X: Matrix, thresholds: Array) -> tuple[Array, Array]:
        """Take the best branch while it reaches its fork's threshold.

        Return the label of the node where each row ends, and whether it was stopped there.
        """
        tree, rows, places = self.tree, as_rows(X), np.zeros(X.shape[0], np.int64)
        moving = np.arange(len(places))
        while len(moving):
            branches, scores = self.best_branches(rows, moving, places[moving])
            passes = scores >= thresholds[places[moving]]
            moving = moving[passes]
            places[moving] = tree.targets[branches[passes]]
            moving = moving[places[moving] >= 0]
        nodes = np.r_[tree.forks, tree.class_nodes[::-1]][places]  # Class c is at place ~c.
        return tree.hierarchy.nodes[nodes], places >= 0
