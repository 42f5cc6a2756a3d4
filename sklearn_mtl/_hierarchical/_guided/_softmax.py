"""The classes' step of hierarchical Bayes, where one softmax joins them. It holds dense arrays.

With ``w_t = prior_t + u_t``, L-BFGS minimises::

    P = sum_i weight_i (log sum_t exp(w_t.x_i) - w_(y_i).x_i) + sum_t penalty_t / 2 |u_t|^2

Its variables are scaled by the Hessian's diagonal at the start, after dense rows have been rotated
to their principal axes. The duality gap is ``sum_t |gradient_t|^2 / (2 penalty_t)``, and is
measured against the share of P that the features have at stake.
"""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import OptimizeResult, minimize
from scipy.special import log_softmax, softmax

from ..._base import at_stake
from ..._engine import Design, Settings, Tasks
from ..._runtime import Array, squared

#: The gradient is hardly better than its rounding beyond this.
_FINEST_TOL = 1e-13
_STEPS_A_SCALING = 50


def solve_softmax(
    design: Design, tasks: Tasks, prior: Array, settings: Settings
) -> tuple[Array, float]:
    """Return u, as coordinates x classes like ``prior``, and the relative duality gap."""
    X, axes = design.precise_rows, sp.eye_array(design.shape[1], format="csr")
    weights, penalty = tasks.negative_costs[:, None], tasks.penalty
    prior = prior.astype(np.float64)
    u = 0 * prior if tasks.start is None else design.coordinates(tasks.start)
    if not sp.issparse(X):
        axes = np.linalg.svd(X, full_matrices=False)[2].T
        X, prior, u = X @ axes, axes.T @ prior, axes.T @ u
    squares = squared(X)
    positives, tol, gap = tasks.positives.tocoo(), max(settings.tol, _FINEST_TOL), np.inf

    def objective(scaled: Array) -> tuple[float, Array]:
        nonlocal gap
        u = scaled.reshape(scales.shape) / scales
        logs = log_softmax(X @ (prior + u), axis=1)
        value = np.sum(penalty * u**2) / 2 - positives.data @ logs[positives.col, positives.row]
        slopes = weights * np.exp(logs)
        slopes[positives.col, positives.row] -= positives.data
        gradient = X.T @ slopes + penalty * u
        gap = np.sum(gradient**2 / penalty) / (2 * max(value, 1e-300))
        return value, (gradient / scales).ravel()

    def stop_within_tol(intermediate_result: OptimizeResult) -> None:
        if gap <= tol:
            raise StopIteration

    options = {"maxiter": _STEPS_A_SCALING, "ftol": 0, "gtol": 0}
    for _ in range(settings.max_iter // _STEPS_A_SCALING):
        p = softmax(X @ (prior + u), axis=1)
        scales = np.sqrt(squares.T @ (weights * p * (1 - p)) + penalty)
        start = (u * scales).ravel()
        result = minimize(
            objective, start, jac=True, method="L-BFGS-B", callback=stop_within_tol, options=options
        )
        u = result.x.reshape(scales.shape) / scales
        stake = at_stake(design, axes @ (prior + u), settings.loss, settings.tol)
        tol = max(settings.tol * stake, _FINEST_TOL)
        if gap <= tol or not result.nit:
            break
    return axes @ u, gap / stake
