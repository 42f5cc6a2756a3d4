"""liblinear as a peer: its time to get as close to the optimum as our default ``tol`` promises."""

import warnings
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from .common import best_time

TOL = 1e-3
LOSSES = {
    "log_loss": lambda margins: np.logaddexp(0, -margins),
    "squared_hinge": lambda margins: np.maximum(0, 1 - margins) ** 2,
}
_LADDER = [3, 1, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4]


def speedup(model, data, seconds, n_samples):
    """Divide liblinear's time for a fitted STL or MTL model's objectives by our ``seconds``."""
    classes = sample_classes(data.y, n_samples)
    if hasattr(model, "neighbors_"):
        X, C, signs = _stacked_rows(model, data), 1, partial(_stacked_signs, model, data)
    else:
        X, C, signs = data.X, 1 / model.alpha_, lambda t: data.y == model.classes_[t]
    each = [seconds_for_one_class(X, signs(t), model.loss, C, X is data.X) for t in classes]
    theirs = np.mean(each) * len(model.classes_)
    print(f"{seconds:.2f} s against {theirs:.1f} s")
    return theirs / seconds


def _n_tasks(model):
    return 1 if model.pooling == "npa" else model.k


def _stacked_rows(model, data):
    """MTL's objective is that of one liblinear model on these, with C = 1 and no intercept."""
    (alpha, alpha_star, _), m = model._penalties(model.alpha_), _n_tasks(model)
    r = alpha_star / (alpha_star + alpha)
    shared, private = (alpha + m * alpha * r) ** -0.5, (alpha_star + alpha) ** -0.5
    own, external = (
        sp.hstack([X, sp.csr_array(np.ones((X.shape[0], 1)))], "csr")
        for X in (data.X, data.external.X)
    )
    blocks = [[shared * own] + [None] * m]
    for task in range(m):
        blocks += [[r * shared * external] + [None] * m]
        blocks[-1][1 + task] = private * external
    return sp.bmat(blocks, "csr")


def _stacked_signs(model, data, t):
    pools = [set(pool) for pool in np.split(model.neighbors_[t], _n_tasks(model))]
    borrowed = [not pool.isdisjoint(np.ravel(own)) for pool in pools for own in data.external.y]
    return np.r_[data.y == model.classes_[t], borrowed]


def sample_classes(y, n_samples):
    """Return the positions of classes evenly spread over the ranking by size."""
    by_size = np.argsort(np.unique(y, return_counts=True)[1], kind="stable")
    return by_size[((np.arange(n_samples) + 0.5) * len(by_size) / n_samples).astype(int)]


def seconds_for_one_class(X, is_positive, loss, C, fit_intercept=True):
    """Time the faster of the primal and dual solvers, each at its loosest sufficient ``tol``.

    The time to copy X into liblinear's format is taken off, since a multi-class fit pays it once.
    """
    options = {"fit_intercept": fit_intercept, "random_state": 0}
    peer = LogisticRegression(alpha=1 / C, solver="liblinear")
    peer = peer if loss == "log_loss" else LinearSVC(C=C)

    def fit(**more):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return clone(peer).set_params(**options, **more).fit(X, is_positive)

    def objective(model):
        margins = np.where(is_positive, 1, -1) * model.decision_function(X)
        penalty = (np.sum(model.coef_**2) + np.sum(np.square(model.intercept_))) / 2
        return C * LOSSES[loss](margins).sum() + penalty

    goal = (1 + TOL) * objective(fit(dual=False, tol=1e-5))
    best = np.inf
    for dual in (False, True):
        for tol in _LADDER:
            fits = []
            seconds = best_time(lambda: fits.append(fit(dual=dual, tol=tol)), 1)  # noqa: B023
            if seconds < best and objective(fits[0]) > goal:
                continue
            best = min(best, seconds)
            break
    return best - best_time(lambda: fit(dual=False, tol=1e10, max_iter=0), 2)
