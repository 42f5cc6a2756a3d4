"""Orthogonal transfer: a top-down SVM whose nodes avoid the directions of their ancestors."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve_triangular

from ..._base import Training
from ..._data import Hierarchy, Labels
from ..._runtime import Array, Matrix, MatrixLike, Seed, check_share
from .._top_down import make_tree
from ._ascent import Contests
from ._base import StructuredClassifier
from ._orthogonality import OrthogonalityPenalty
from ._sweeps import UNIT


class OrthogonalTransferClassifier(StructuredClassifier):
    """Top-down SVM that keeps each node's weights nearly orthogonal to its ancestors'.

    A node's *lead* is its score ``w_v.x`` minus the best of its siblings'. A class scores the
    smallest lead on its path, so only the class at the end of the greedy descent scores above 0.
    With ``size_v`` the number of nodes in v's subtree, the weights minimise::

        sum_i weight_i * max(0, 1 - score(x_i, y_i))
        + alpha / 2 * (sum_v size_v |w_v|^2 + 2 * coupling_ * sum_v sum_(u above v) |w_u.w_v|)

    Each row has one label. A class on an inner node gets an extra leaf below it. Only children,
    and nodes with no class below them, have no weights.

    Parameters
    ----------
    hierarchy : Hierarchy, default=None
        A tree or forest that holds every class, on a leaf or an inner node. With None, a tree is
        learned by clustering the classes.
    orthogonality : float, default=0.9
        ``coupling_``, as a share of the largest that is sure to keep the objective convex. At
        least 0 and under 1.
    alpha : float or "auto", default=0.01
        Strength of the penalty. The default suits TF-IDF; for standardised features, start from 3.
        "auto" is the default.
    classes, tol, max_iter, max_memory, prune, n_jobs
        As in `HierarchicalSVC`.
    fit_intercept, intercept_scaling, class_weight, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    hierarchy_ : Hierarchy
        The given or learned hierarchy.
    coupling_ : float
        The weight of the products in the penalty.
    edges_ : ndarray of shape (n_branches, 2)
        The labels of the parent and of the node that has weights. An extra leaf has its parent's.
    coef_, intercept_
        The weights, with a row for each of ``edges_``. They are computed on each access.
    classes_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    References
    ----------
    After D. Zhou, L. Xiao and M. Wu, "Hierarchical classification via orthogonal transfer", ICML
    2011.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy, OrthogonalTransferClassifier
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    >>> X, y = [[1, 1, 0], [1, 0, 0], [0, 0, 1]], ["oak", "elm", "cat"]
    >>> OrthogonalTransferClassifier(hierarchy).fit(X, y).predict([[1, 2, 0]]).tolist()
    ['oak']
    """

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        classes: MatrixLike = None,
        orthogonality: float = 0.9,
        alpha: float | str = 0.01,
        tol: float = 0.05,
        max_iter: int = 1000,
        max_memory: float = 8.0,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hierarchy = hierarchy
        self.classes = classes
        self.orthogonality = orthogonality
        self.max_memory = max_memory
        self._keep_options(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_share("orthogonality", self.orthogonality, allow_zero=True, allow_one=False)

    def _automatic(self, X: Matrix, labels: Labels, weights: Array) -> tuple[float, float]:
        return 0.01, 1.0

    def _train(self, training: Training, **data: Any) -> None:
        nodes = self._place_classes(training)
        if not self.hierarchy_.is_forest:
            raise ValueError(
                "Orthogonal transfer needs a tree or forest, but a node has several parents. "
                "HierarchicalSVC and TopDownClassifier take such hierarchies."
            )
        tree = make_tree(self.hierarchy_, nodes, np.ones(len(nodes), bool), multi_label=False)
        self.edges_, self._starts = tree.edges(), tree.starts
        self._paths = tree.classes_beneath()[tree.heads].T.tocsr()

        # The extra leaves follow the hierarchy's nodes. Only those of inner nodes count in sizes.
        sizes = np.r_[_subtree_sizes(tree.hierarchy, tree.class_nodes), np.ones(len(nodes))]
        places = np.r_[np.arange(tree.hierarchy.n_nodes), tree.class_nodes]
        ancestors = tree.hierarchy.ancestors(places[tree.heads])
        ancestors.resize(len(tree.heads), len(places))
        sizes, above = sizes[tree.heads], ancestors[:, tree.heads]
        penalty = OrthogonalityPenalty((sp.triu(above, 1) + sp.tril(above, -1)).tocsr(), sizes)

        design = self._design(training, len(sizes), penalty.memory())
        self.coupling_ = float(self.orthogonality * penalty.largest_coupling())
        self._factor = penalty.factor()
        rivals = np.c_[tree.starts[:-1], tree.starts[1:]].repeat(np.diff(tree.starts), axis=0)
        contests = Contests((training.labels.members.T @ self._paths).tocsr(), rivals, UNIT)
        self._solve(training, design, contests, partial(penalty.refine, self.coupling_))

    def _class_scores(self, outputs: Array) -> Array:
        firsts, n_siblings = self._starts[:-1], np.diff(self._starts)

        def of_siblings(reduce: np.ufunc, values: Array) -> Array:
            return reduce.reduceat(values, firsts).repeat(n_siblings, axis=0)

        best = of_siblings(np.maximum, outputs)
        is_best = outputs == best
        second = of_siblings(np.maximum, np.where(is_best, -np.inf, outputs))
        leads = outputs - np.where(is_best & (of_siblings(np.add, is_best) == 1), second, best)
        return np.minimum.reduceat(leads[self._paths.indices], self._paths.indptr[:-1])


def _subtree_sizes(hierarchy: Hierarchy, class_nodes: Array) -> Array:
    """Count the nodes at or below each node, with an extra leaf for each class on an inner node."""
    own, order = np.ones(hierarchy.n_nodes), np.argsort(hierarchy.depths)
    own[class_nodes] += ~hierarchy.is_leaf[class_nodes]
    sums = sp.eye_array(len(own), format="csr") - hierarchy.children[order][:, order]
    return spsolve_triangular(sums, own[order], lower=False)[np.argsort(order)]
