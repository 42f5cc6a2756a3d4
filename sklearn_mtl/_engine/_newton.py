"""Newton's method on the primal, in float64, for the tasks on which dual ascent is slow.

With ``a_i = -loss'(m_i)`` the gradient of ``P`` (see `Block`) is ``g = u - u(a)``, its Hessian is
``I + X' diag(|c| loss'') X``, and the duality gap between u and that a is::

    P(u) - D(a) = |g|^2 / 2 + sum_i |c_i| (loss(m_i) - gain(a_i) + a_i m_i)

The hinge has no Hessian, and on large features the squared hinge's changes too abruptly. Both are
solved by the method of multipliers: the loss is replaced by the gentler
``max_a [gain(a) - a m - s / 2 (a - b)^2]``. Whenever that problem is nearly solved, the centre b
moves to the best a and the smoothing s shrinks. The gap is always that of the true loss.
"""

from collections.abc import Callable

import numpy as np

from .._runtime import Array
from ._design import Design
from ._footprint import require_newton
from ._hessian import newton_directions
from ._losses import HINGE, SQUARED_HINGE, bend
from ._smoothing import differentiate, line_search, total_loss
from ._tasks import Block, relative_gaps

_MIN_SMOOTHING = 1e-6
#: The smoothing starts large enough to bring a typical row's ``|c| |x|^2 loss''`` down to this.
_FIRST_STIFFNESS = 1e3


class Newton:
    """The state of the solver for some tasks of a block. Arrays have one row a task.

    Attributes
    ----------
    coordinates : ndarray of shape (n_tasks, n_coordinates)
    gaps : ndarray of shape (n_tasks,)
        Relative duality gaps after the last iteration.
    stuck : ndarray of shape (n_tasks,)
        Whether rounding errors have stopped a task's progress.
    """

    def __init__(
        self,
        design: Design,
        block: Block,
        tasks: Array,
        guesses: list[Array],
        poll: Callable[[], None],
    ) -> None:
        """Start each task at the best of zero and ``guesses``, which are coordinates x lanes."""
        require_newton(design.matrix, len(tasks))
        self._X, self._squared_norms = design.precise_rows, design.squared_norms
        self._loss, self._poll = block.loss, poll
        self._costs = block.costs.T[tasks].astype(np.float64)
        stiffness = np.abs(self._costs) @ self._squared_norms / len(self._squared_norms)
        self._smoothing = stiffness / _FIRST_STIFFNESS + (block.loss == HINGE)
        if block.loss == SQUARED_HINGE:  # Less than its own bend would only add steps.
            self._smoothing[self._smoothing < bend(SQUARED_HINGE)] = 0
        elif block.loss != HINGE:
            self._smoothing[:] = 0
        self._centres, self._duals, self._curvature = np.zeros((3, *self._costs.shape))

        self.coordinates = np.zeros((len(tasks), self._X.shape[1]))
        self._scores = np.zeros_like(self._costs)
        offsets = block.offsets.T[tasks] if len(block.offsets) else 0
        self._scores += offsets
        for guess in guesses:
            coordinates = np.nan_to_num(guess.T[tasks]).astype(np.float64)
            for t, scores in enumerate(offsets + coordinates @ self._X.T):
                current = self._primal(t, self.coordinates[t], self._scores[t])
                if self._primal(t, coordinates[t], scores) < current:
                    self.coordinates[t], self._scores[t] = coordinates[t], scores

        self.gaps, self.stuck = np.full(len(tasks), np.inf), np.zeros(len(tasks), bool)
        self._gradients = np.empty_like(self.coordinates)
        self._measure(np.arange(len(tasks)))

    def iterate(self, tol: float) -> None:
        """Take one step in each task whose gap is above ``tol``."""
        tasks = np.flatnonzero((self.gaps > tol) & ~self.stuck)
        directions = newton_directions(
            self._X,
            self._squared_norms,
            self._curvature[tasks],
            -self._gradients[tasks],
            self._poll,
        )
        all_shifts = np.ascontiguousarray(directions @ self._X.T)
        for t, p, shifts in zip(tasks.tolist(), directions, all_shifts, strict=True):
            products = self._gradients[t] @ p, self.coordinates[t] @ p, p @ p
            step = line_search(*self._smoothed_loss(t), shifts, *products)
            self.coordinates[t] += step * p
            self._scores[t] += step * shifts
            self.stuck[t] = step * np.abs(shifts).max() < 1e-15
        self._measure(tasks)

    def _smoothed_loss(self, t: int) -> tuple[int, Array, Array, Array, float]:
        return self._loss, self._costs[t], self._scores[t], self._centres[t], self._smoothing[t]

    def _primal(self, t: int, coordinates: Array, scores: Array) -> float:
        scores = np.ascontiguousarray(scores)
        return total_loss(self._loss, self._costs[t], scores) + coordinates @ coordinates / 2

    def _differentiate(self, tasks: Array) -> Array:
        """Refresh the duals, curvature and gradients; return the gaps that smoothing causes."""
        pulls, gaps = np.empty((len(tasks), self._costs.shape[1])), np.empty(len(tasks))
        for row, t in enumerate(tasks):
            gaps[row] = differentiate(*self._smoothed_loss(t), self._duals[t], self._curvature[t])
            np.multiply(self._costs[t], self._duals[t], out=pulls[row])
        self._gradients[tasks] = self.coordinates[tasks] - pulls @ self._X
        return gaps

    def _measure(self, tasks: Array) -> None:
        smoothing_gaps = self._differentiate(tasks)
        gaps = np.square(self._gradients[tasks]).sum(axis=1) / 2
        primals = np.array([self._primal(t, self.coordinates[t], self._scores[t]) for t in tasks])
        self.gaps[tasks] = relative_gaps(gaps + smoothing_gaps, primals)
        if len(solved := tasks[gaps < smoothing_gaps]):
            self._centres[solved] = self._duals[solved]
            self._smoothing[solved] = np.maximum(self._smoothing[solved] / 3, _MIN_SMOOTHING)
            self.stuck[solved] = False
            self._differentiate(solved)
