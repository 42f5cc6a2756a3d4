"""Slow, independent solutions of the classifiers' objectives, and small problems to solve."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.preprocessing import normalize

from sklearn_mtl import Corpus
from sklearn_mtl.datasets import make_transfer_corpora

LOSSES = {
    "log_loss": lambda m: np.logaddexp(0, -m),
    "hinge": lambda m: np.maximum(0, 1 - m),
    "squared_hinge": lambda m: np.maximum(0, 1 - m) ** 2,
    "squared_error": lambda m: (1 - m) ** 2,
}
SLOPES = {
    "log_loss": lambda m: -expit(-m),
    "squared_hinge": lambda m: -2 * np.maximum(0, 1 - m),
    "squared_error": lambda m: -2 * (1 - m),
}
TIGHT = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 50_000, "maxfun": 100_000, "maxcor": 30}


def small_corpora(n_classes=4, n_samples=40, n_features=150, seed=0):
    """Return X, y and an external corpus, with rows of unit length."""
    data = make_transfer_corpora(
        n_samples,
        n_classes=n_classes,
        n_test_samples=n_classes,
        n_external_samples=n_samples + 21,
        n_external_classes=n_classes + 2,
        n_features=n_features,
        document_length=12,
        random_state=seed,
    )
    external = Corpus(sp.csr_array(normalize(data.X_external)), data.y_external)
    return sp.csr_array(normalize(data.X_train)), data.y_train, external


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def with_constant(X, constant=1.0):
    return np.c_[dense(X), np.full(X.shape[0], constant)]


def weights_of(model):
    """Return each class's weights, with the constant feature's last."""
    scaling = 1 if model.intercept_scaling == "deprecated" else model.intercept_scaling
    return np.c_[dense(model.coef_), model.intercept_ / scaling]


def signs(is_positive):
    return np.where(is_positive, 1.0, -1.0)


class Objective:
    """``sum_i costs_i loss(signed_rows_i . w) + (w - centre)' penalty (w - centre) / 2``."""

    def __init__(self, loss, signed_rows, penalty, costs=1.0, centre=0.0):
        n_rows, n_weights = signed_rows.shape
        self.loss, self.rows = loss, signed_rows
        self.penalty = sp.csc_array(
            penalty * np.eye(n_weights) if np.isscalar(penalty) else penalty
        )
        self.costs, self.centre = np.full(n_rows, costs), np.full(n_weights, centre)

    def __call__(self, w):
        away = w - self.centre
        return self.costs @ LOSSES[self.loss](self.rows @ w) + away @ self.penalty @ away / 2

    def minimiser(self):
        if self.loss == "hinge":
            return self._minimise_hinge()

        def gradient(w):
            slopes = self.costs * SLOPES[self.loss](self.rows @ w)
            return slopes @ self.rows + self.penalty @ (w - self.centre)

        return minimize(self, self.centre, jac=gradient, method="L-BFGS-B", options=TIGHT).x

    def _minimise_hinge(self):
        """The hinge has no gradient, but its dual is a smooth problem in a box."""
        pulls = np.linalg.solve(self.penalty.toarray(), self.rows.T)
        gram, shortfall = self.rows @ pulls, 1 - self.rows @ self.centre

        def dual(a):
            return a @ gram @ a / 2 - a @ shortfall, gram @ a - shortfall

        bounds = [(0, cost) for cost in self.costs]
        a = minimize(dual, 0 * shortfall, jac=True, bounds=bounds, method="L-BFGS-B", options=TIGHT)
        return self.centre + pulls @ a.x

    def excess(self, w):
        """Return how far ``w`` is above the minimum, relatively."""
        return self(w) / self(self.minimiser()) - 1
