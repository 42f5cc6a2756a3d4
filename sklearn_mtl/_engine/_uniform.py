"""The best logistic duals with one value on a task's positive rows and one on its negative rows.

Let the two sides have total costs ``C_s`` and signed mean rows ``x_s``. Then
``u = sum_s C_s a_s x_s``, and the dual (see `Block`) is highest where::

    logit(a_s) + sum_r (x_s.x_r) C_r a_r = 0

This settles the balance between the sides through the intercept and the common words, which takes
dual ascent a whole round. Under a strong penalty it is nearly the solution.
"""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from .._runtime import Array, squared
from ._design import Design
from ._tasks import Tasks

_MAX_STEPS = 30
_TINY = 1e-12


def uniform_duals(design: Design, tasks: Tasks, penalties: Array) -> Array:
    """Take candidates x tasks, and return those x (positive, negative); NaN where none was found.

    The tasks have no prior, and a row costs the same on either side.
    """
    total = tasks.negative_costs.sum()
    share = tasks.positives.sum(axis=1) / total
    everything = (tasks.negative_costs / total) @ design.matrix
    own = sp.csr_array(tasks.positives / total @ design.matrix)
    # The products of the sides' signed sums, since the negative rows are all but the positive ones.
    both, across = squared(own).sum(axis=1), own @ everything
    mixed, rest = both - across, everything @ everything - 2 * across + both
    products = np.array([[both, mixed], [mixed, rest]]).transpose(2, 0, 1)
    sides = np.maximum(np.c_[share, 1 - share], _TINY)
    coupling = (total / penalties)[..., None, None] * (products / sides[..., None])

    with np.errstate(all="ignore"):
        logits = logit(_solve(coupling + 2 * np.eye(2), np.ones(2)).clip(_TINY, 0.9))
        for _ in range(_MAX_STEPS):
            duals = expit(logits)
            slopes = np.eye(2) + coupling * (duals * (1 - duals))[..., None, :]
            step = _solve(slopes, logits + np.matvec(coupling, duals))
            size = np.abs(step).max(axis=-1, keepdims=True)
            logits -= step / np.maximum(size, 1)
            if not (size > 1e-4).any():
                break
    return np.where(size <= 1e-4, expit(logits), np.nan).astype(np.float32)


def _solve(matrices: Array, right: Array) -> Array:
    """Solve 2 x 2 systems. Unlike NumPy's solver, this passes over singular ones."""
    a, b, c, d = (matrices[..., i, j] for i in range(2) for j in range(2))
    x, y = right[..., 0], right[..., 1]
    return np.stack([d * x - b * y, a * y - c * x], axis=-1) / (a * d - b * c)[..., None]
