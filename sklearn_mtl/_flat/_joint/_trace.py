"""The trace norm, by accelerated proximal gradient on dense weights.

A step follows the gradient of the loss, and then shrinks the singular values of W. The step size
adapts to the curvature met, and the momentum restarts when it points uphill (Beck and Teboulle
2009; O'Donoghue and Candes 2015). With ``l = coupling / 2``, and ``u_k`` the singular values of the
rows' pull (see `Problem`) on the features, the dual is::

    D(a) = sum_ti |c_ti| gain(a_ti) - sum_k max(u_k - l, 0)^2 / 2 - |pull on the intercepts|^2 / 2

The mean row has far more curvature than any other direction. So the solver centres the rows, and
its last variable is not the intercept but the score of the mean row.
"""

import numpy as np
import scipy.sparse as sp

from ..._base import at_stake
from ..._engine import LOSSES, gain, make_design, relative_gaps
from ..._runtime import Array, Sparse, move_columns, squared
from ._problem import Problem

_STEPS_A_ROUND = 10
_GROWTH = 1.25
#: The most float64 arrays that are alive at once, with a row for each feature and for each row.
_WEIGHT_ARRAYS, _SCORE_ARRAYS = 7, 10


def memory_needed(problem: Problem) -> int:
    """Estimate the solver's peak memory, in bytes."""
    n_used, n_tasks = len(np.unique(problem.X.indices)), len(problem.tasks)
    arrays = n_tasks * (_WEIGHT_ARRAYS * n_used + _SCORE_ARRAYS * problem.X.shape[0])
    return 8 * (arrays + 4 * min(n_used, n_tasks) ** 2)


class TraceSolver:
    """The `Solver` for ``Omega(W)`` the sum of W's singular values."""

    is_stuck = False

    def __init__(self, problem: Problem) -> None:
        self._problem, self._threshold = problem, problem.coupling / 2
        self._design = design = make_design([problem.X], 0.0)
        self._X, tasks = design.precise_rows, problem.tasks
        self._costs = tasks.signed_costs(len(tasks)).astype(np.float64)

        weights = np.abs(self._costs).sum(axis=1) + 1e-300
        self._mean = weights @ self._X / weights.sum() * bool(problem.constant)
        variances = weights @ squared(self._X) / weights.sum() - self._mean**2
        # The mean's score is scaled to have no more curvature than the features and the penalty.
        spread = variances.max(initial=0) + len(tasks) / max(weights.sum(), 1)
        self._scale = np.sqrt(spread) * bool(problem.constant)
        self._step = 1 / (spread * max(weights.sum() / len(tasks), 1))

        self._point = np.zeros((self._X.shape[1] + 1, len(tasks)))
        if problem.start is not None:
            self._point[:-1] = design.coordinates(problem.start)
            if problem.constant:
                intercepts = problem.constant * problem.start[:, -1].toarray()
                self._point[-1] = (intercepts + self._mean @ self._point[:-1]) / self._scale
        self._scores = self._score(self._point)
        self._last_point, self._last_scores, self._streak = self._point, self._scores, 0

    def iterate(self) -> float:
        for _ in range(_STEPS_A_ROUND):
            trace_norm = self._descend()
        problem, W, constants = self._problem, self._point[:-1], self._constants(self._point)
        ridge = np.vdot(W, W) + constants @ constants
        primal = problem.total_loss(self._costs, self._scores)
        primal += ridge / 2 + self._threshold * trace_norm

        duals = self._balanced_duals(constants)
        forces = self._costs * duals
        squares = np.maximum(np.linalg.eigvalsh(_gram(self._X.T @ forces)), 0)
        excess = np.maximum(np.sqrt(squares) - self._threshold, 0)
        pulls = np.append(excess, problem.constant * forces.sum(axis=0))
        dual = np.vdot(np.abs(self._costs), gain(LOSSES[problem.options.loss], duals))
        stake = at_stake(self._design, W, problem.options.loss, problem.options.tol)
        return float(relative_gaps(primal - dual + pulls @ pulls / 2, primal)) / stake

    def _balanced_duals(self, constants: Array) -> Array:
        """Return the duals after Newton steps on the intercepts, whose pull would swamp the gap."""
        problem, costs, constant = self._problem, self._costs, self._problem.constant
        duals, shifts = problem.duals(costs, self._scores), np.zeros(len(constants))
        for _ in range(2):
            slopes = constant * np.vecdot(costs.T, duals.T) - constants - shifts
            shifts += slopes / (1 + constant**2 * problem.curvature(costs, duals).sum(axis=0))
            duals = problem.duals(costs, self._scores + constant * shifts)
        return duals

    def _descend(self) -> float:
        """Take one step, and return the trace norm after it."""
        problem, costs = self._problem, self._costs
        momentum = self._streak / (self._streak + 3)
        ahead = self._point + momentum * (self._point - self._last_point)
        scores = self._scores + momentum * (self._scores - self._last_scores)
        self._last_point, self._last_scores = self._point, self._scores
        forces = costs * problem.duals(costs, scores)
        # The intercepts' penalty is no part of the proximal step, since it mixes the variables.
        push = forces.sum(axis=0) - self._constants(ahead) / (problem.constant or 1)
        descent = np.vstack([self._X.T @ forces - np.outer(self._mean, push), self._scale * push])

        self._step *= _GROWTH
        while True:
            self._point = ahead + self._step * descent
            trace_norm = _shrink(self._point[:-1], self._step * self._threshold, 1 + self._step)
            self._scores, move = self._score(self._point), self._point - ahead
            change = forces - costs * problem.duals(costs, self._scores)
            bend = np.vdot(change, self._scores - scores) + np.sum(self._constants(move) ** 2)
            if not self._step * bend > (length := np.vdot(move, move)) > 0:
                break
            self._step = min(self._step / 2, length / bend)
        is_uphill = np.vdot(move, self._point - self._last_point) < 0
        self._streak = 0 if is_uphill else self._streak + 1
        self._step = min(self._step, 1e3)
        return trace_norm

    def _intercepts(self, point: Array) -> Array:
        return self._scale * point[-1] - self._mean @ point[:-1]

    def _constants(self, point: Array) -> Array:
        """Return the weights of the constant feature."""
        return self._intercepts(point) / (self._problem.constant or 1)

    def _score(self, point: Array) -> Array:
        return self._X @ point[:-1] + self._intercepts(point)

    def weights(self) -> Sparse:
        """Nothing is pruned, since that would raise the rank again."""
        design = self._design
        values = np.vstack([design.readout @ self._point[:-1], self._constants(self._point)])
        used = sp.csr_array(values.T.astype(np.float32))
        return move_columns(used, np.append(design.used, design.n_weights - 1), design.n_weights)


def _gram(matrix: Array) -> Array:
    """Return the smaller Gram matrix, whose eigenvalues are the squared singular values."""
    return matrix.T @ matrix if len(matrix) >= matrix.shape[1] else matrix @ matrix.T


def _shrink(matrix: Array, amount: float, divisor: float) -> float:
    """Set each singular value s to ``max(s - amount, 0) / divisor`` in place; return their sum."""
    tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    squares, vectors = np.linalg.eigh(_gram(tall))
    kept = squares > amount**2
    values, vectors = np.sqrt(squares[kept]), vectors[:, kept]
    shrunk = (values - amount) / divisor
    tall[:] = np.linalg.multi_dot([tall, vectors * (shrunk / values), vectors.T])
    return float(shrunk.sum())
