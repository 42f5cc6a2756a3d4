"""Which inner nodes to flatten, judged by the models of a top-down classifier.

The functions take a hierarchy with a single root, and give and take masks over its nodes.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from sklearn.utils import gen_batches

from ..._data import Hierarchy
from ..._engine import LOSSES, value
from ..._runtime import Array, Sparse
from .._top_down import TopDownClassifier
from ._problem import HoldOut

#: Nodes judged at once, so that a wide parent needs no children x children array.
_BATCH = 128


def objectives(
    model: TopDownClassifier, hierarchy: Hierarchy, classes: Array, held_out: HoldOut, wanted: Array
) -> Array:
    """Return the objective of each wanted node's model on held-out rows; NaN if it has no model.

    f(v) = sum_i weight_i loss(y_iv w_v.x_i) + alpha/2 ‖w_v‖², over the rows i under v's parent.
    """
    beneath = (held_out.truth @ hierarchy.ancestors(classes)).T.tocsr().astype(bool)
    coef, weights = sp.csr_array(model.coef_), _weights(model)
    penalties = model.alpha_ / 2 * (weights * weights).sum(axis=1)
    scores = np.full(hierarchy.n_nodes, np.nan)
    for parent, branches, children in _families(model, hierarchy, wanted):
        rows = beneath[[parent]].indices
        X = model._rescaled(held_out.X[rows])
        for batch in _batches(wanted[children]):
            chosen, nodes = branches[batch], children[batch]
            signs = np.where(beneath[nodes][:, rows].toarray().T, 1, -1)
            margins = signs * (X @ coef[chosen].T + model.intercept_[chosen])
            losses = held_out.weights[rows] @ value(LOSSES[model.loss], margins)
            scores[nodes] = np.fmax(scores[nodes], losses + penalties[chosen])
    return scores


def outliers(scores: Array, groups: Array, n_deviations: float) -> Array:
    """Mark the scores that lie this many standard deviations above the mean of their group."""
    marked, known = np.zeros(len(scores), bool), ~np.isnan(scores)
    for group in np.unique(groups[known]):
        members = known & (groups == group)
        threshold = scores[members].mean() + n_deviations * scores[members].std()
        # The higher of two scores lies exactly one deviation above, give or take rounding.
        marked[members] = scores[members] > threshold * (1 + 1e-9)
    return marked


def farthest_from_siblings(model: TopDownClassifier, hierarchy: Hierarchy, wanted: Array) -> Array:
    """Mark the wanted nodes that add most to the bound of Babbar et al.

    Under each parent, rank them by K(v) = sum_s ‖w_v - w_s‖ over the siblings s. Take the first
    two, and then more for as long as the steps in K keep shrinking.
    """
    weights, marked = _weights(model), np.zeros(hierarchy.n_nodes, bool)
    for _, branches, children in _families(model, hierarchy, wanted):
        family = weights[branches]
        squares, sums = (family * family).sum(axis=1), []
        for batch in _batches(wanted[children]):
            products = (family[batch] @ family.T).toarray()
            distances = np.sqrt(np.maximum(squares[batch, None] + squares - 2 * products, 0))
            sums += distances.sum(axis=1).tolist()
        order = np.argsort(np.negative(sums), kind="stable")
        steps = -np.diff(np.take(sums, order))
        n_chosen = 2 + np.logical_and.accumulate(np.diff(steps) < 0).sum()
        marked[children[wanted[children]][order[:n_chosen]]] = True
    return marked


def _weights(model: TopDownClassifier) -> Sparse:
    """Return CSR branches x features, with the weight of the constant feature."""
    constant = model.intercept_[:, None] / (model.intercept_scaling_ or 1)
    return sp.hstack([sp.csr_array(model.coef_), sp.csr_array(constant)], "csr", np.float64)


def _families(
    model: TopDownClassifier, hierarchy: Hierarchy, wanted: Array
) -> Iterator[tuple[int, Array, Array]]:
    """Yield each parent of a wanted node that has a model, its branches, and their children."""
    parents, children = hierarchy.index(model.branches_.ravel()).reshape(-1, 2).T
    # The choice to stop at a node is not that node's model, so it gets the root, which none wants.
    children = np.where(children == parents, hierarchy.is_root.argmax(), children)
    order = np.argsort(parents, kind="stable")
    for branches in np.split(order, np.flatnonzero(np.diff(parents[order])) + 1):
        if wanted[children[branches]].any():
            yield parents[branches[0]], branches, children[branches]


def _batches(mask: Array) -> Iterator[Array]:
    positions = np.flatnonzero(mask)
    return (positions[batch] for batch in gen_batches(len(positions), _BATCH))
