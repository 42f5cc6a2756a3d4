"""Hierarchical Bayesian logistic regression: recursive regularisation that learns its edges.

The children of node p have the prior ``N(w_p, I / (alpha A_p))``. With D coordinates and n
children, ``A_p`` has a gamma prior of mean 1 and shape ``strength * n * D / 2``. In a mean-field
approximation, the means of the weights solve recursive regularisation with A on the edges, and::

    A_p = (strength + 1) / (strength + alpha * mean_c (|w_c - w_p|^2 / D + s_c + s_p))

where s is a node's variance, averaged over the coordinates. That of a class is the inverse diagonal
of its Hessian. That of another node is one over alpha times the sum of its edges.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from ..._base import Training
from ..._data import Hierarchy
from ..._runtime import Array, MatrixLike, Seed, Sparse, check_choice, check_real
from ._alternation import Alternation
from ._recursive import AlternatingClassifier
from ._smoothing import GraphPenalty

#: The most classes times the sum of rows and used features for which "auto" takes the softmax.
_SOFTMAX_SIZE = 2**20


class HierarchicalBayesClassifier(AlternatingClassifier):
    """Logistic regression that learns how closely each node's children follow it.

    Each node's weights have a Gaussian prior around its parent's. The children of a node share one
    precision, which is inferred with the weights. Given the precisions, the weights minimise::

        sum_i weight_i * -log P(y_i | x_i) + alpha / 2 * sum_(p, c) A_p |w_c - w_p|^2

    over the edges from a parent p to a child c. Each root is also tied to zero, and a class on an
    inner node gets an extra leaf below it. Branches that hold no class take no part.

    Parameters
    ----------
    hierarchy, classes
        As in `HierCostClassifier`.
    multi_class : {"auto", "multinomial", "ovr"}, default="auto"
        P is one softmax over the classes, or a logistic model for each. The softmax needs one label
        a row, and holds dense arrays on the CPU. "auto" takes it while the classes times the sum
        of the rows and the used features is at most 2**20.
    alpha : float or "auto", default=0.01
        The prior mean of every precision ``alpha * A_p``. The default suits TF-IDF; for
        standardised features, start from 1. "auto" is as in `STLClassifier`.
    prior_strength : float, default=1.0
        How much that prior counts, relative to the children's weights. ``A_p`` stays under
        ``1 + 1 / prior_strength``, and large values give `RecursiveRegularizationClassifier`.
    tol : float, default=0.01
        As in `RecursiveRegularizationClassifier`. The last round also changes no precision by more
        than the square root of this fraction.
    max_iter
        As in `RecursiveRegularizationClassifier`.
    prune, fit_intercept, intercept_scaling, class_weight
        As in `STLClassifier`.
    n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    multi_class_ : str
        "multinomial" or "ovr".
    precisions_ : ndarray of shape (n_nodes,)
        ``alpha * A_p`` for each of ``hierarchy_.nodes``; ``alpha`` for those that lead to no class.
    hierarchy_, n_iter_, dual_gap_
        As in `RecursiveRegularizationClassifier`.
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    References
    ----------
    After S. Gopal, Y. Yang, B. Bai and A. Niculescu-Mizil, "Bayesian models for large-scale
    hierarchical classification", NIPS 2012.

    Examples
    --------
    >>> from sklearn_mtl import HierarchicalBayesClassifier, Hierarchy
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    >>> X, y = [[1, 1, 0], [1, 0, 0], [0, 0, 1]], ["oak", "elm", "cat"]
    >>> HierarchicalBayesClassifier(hierarchy).fit(X, y).predict([[0, 2, 0]]).tolist()
    ['oak']
    """

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        classes: MatrixLike = None,
        multi_class: str = "auto",
        alpha: float | str = 0.01,
        prior_strength: float = 1.0,
        tol: float = 0.01,
        max_iter: int | None = None,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hierarchy = hierarchy
        self.classes = classes
        self.multi_class = multi_class
        self.prior_strength = prior_strength
        self._keep_options(locals())

    def _probabilities(self, scores: Array) -> Array:
        is_softmax = self.multi_class_ == "multinomial"
        return softmax(scores, axis=1) if is_softmax else super()._probabilities(scores)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("multi_class", self.multi_class, ("auto", "multinomial", "ovr"))
        check_real("prior_strength", self.prior_strength)

    def _learn_weights(self, training: Training, **data: Any) -> Sparse:
        nodes = self._place_classes(training)
        self.multi_class_ = self._choose_likelihood(training)
        graph = GraphPenalty(self.hierarchy_, nodes)
        is_softmax = self.multi_class_ == "multinomial"
        W = self._solve(training, Alternation(training, graph, self._learn_edges, is_softmax))
        self.precisions_ = np.full(self.hierarchy_.n_nodes, training.alpha)
        self.precisions_[graph.edges[~graph.is_tie, 0]] *= graph.weights[~graph.is_tie]
        return W

    def _choose_likelihood(self, training: Training) -> str:
        X, labels = training.X, training.labels
        if labels.indicator_format is not None:
            if self.multi_class == "multinomial":
                raise ValueError("multi_class='multinomial' needs one label a row.")
            return "ovr"
        if self.multi_class != "auto":
            return self.multi_class
        n_used = np.count_nonzero(np.bincount(X.indices)) if sp.issparse(X) else X.any(0).sum()
        is_small = len(labels.classes) * (X.shape[0] + n_used) <= _SOFTMAX_SIZE
        return "multinomial" if is_small else "ovr"

    def _learn_edges(self, graph: GraphPenalty, lengths: Array, class_variances: Array) -> Array:
        """Return A by edge. ``lengths`` are the links' mean squared differences of weights."""
        alpha = self.alpha_
        with np.errstate(divide="ignore"):  # Unused nodes have no edges, and are not looked up.
            variances = 1 / (alpha * graph.node_degrees)
        variances[graph.leaves] = class_variances
        # The edges of a chain share its length as springs do.
        shares = graph.link_weights[graph.chains] / graph.weights
        spreads = shares**2 * lengths[graph.chains] + variances[graph.edges].sum(axis=1)
        parents = graph.edges[:, 0]
        means = np.bincount(parents, spreads)[parents] / np.bincount(parents)[parents]
        learned = (self.prior_strength + 1) / (self.prior_strength + alpha * means)
        return np.where(graph.is_tie, 1, learned)
