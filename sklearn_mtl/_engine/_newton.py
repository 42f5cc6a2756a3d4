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

from .._typing import Array
from . import _losses
from ._design import Design
from ._footprint import require_newton
from ._hessian import newton_directions
from ._losses import HINGE, SQUARED_HINGE
from ._tasks import Block, relative_gaps

_MAX_SEARCH_STEPS = 60
_SLOPE_CUT = 0.05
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
        require_newton(design.rows, len(tasks))
        self._X, self._squared_norms = design.precise_rows, design.squared_norms
        self._loss, self._poll = block.loss, poll
        costs = block.costs.T[tasks].astype(np.float64)
        self._costs, self._signs = np.abs(costs), np.sign(costs)
        self._is_smoothed = block.loss in (HINGE, SQUARED_HINGE)
        stiffness = (self._costs * self._squared_norms).mean(axis=1, keepdims=True)
        self._smoothing = stiffness / _FIRST_STIFFNESS + (block.loss == HINGE)
        self._centres = np.zeros_like(costs)

        self.coordinates = np.zeros((len(tasks), self._X.shape[1]))
        offsets = self._signs * (block.offsets.T[tasks] if len(block.offsets) else 0)
        self._margins = offsets.copy()
        for guess in guesses:
            coordinates = np.nan_to_num(guess.T[tasks]).astype(np.float64)
            margins = offsets + self._signs * (coordinates @ self._X.T)
            everyone = np.arange(len(tasks))
            current = self._primal(everyone, self.coordinates, self._margins)
            better = self._primal(everyone, coordinates, margins) < current
            self.coordinates[better], self._margins[better] = coordinates[better], margins[better]

        self.gaps, self.stuck = np.full(len(tasks), np.inf), np.zeros(len(tasks), bool)
        self._gradients, self._curvature = np.empty_like(self.coordinates), np.empty_like(costs)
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
        shifts = self._signs[tasks] * (directions @ self._X.T)
        steps = self._line_search(tasks, directions, shifts)[:, None]
        self.coordinates[tasks] += steps * directions
        self._margins[tasks] += steps * shifts
        self.stuck[tasks] = np.abs(steps * shifts).max(axis=1) < 1e-15
        self._measure(tasks)

    def _primal(self, tasks: Array, coordinates: Array, margins: Array) -> Array:
        losses = np.vecdot(self._costs[tasks], _losses.value(self._loss, margins))
        return losses + np.vecdot(coordinates, coordinates) / 2

    def _derivatives(self, tasks: Array, margins: Array) -> tuple[Array, Array]:
        """Return ``-loss'`` and ``loss''``, after any smoothing."""
        if not self._is_smoothed:
            duals = _losses.best_dual(self._loss, margins)
            return duals, _losses.curvature(self._loss, duals)
        smoothing = self._smoothing[tasks]
        duals = _losses.ascend(self._loss, self._centres[tasks], margins, smoothing)
        free = _losses.curvature(self._loss, duals) > 0
        return duals, free / (smoothing + _losses.bend(self._loss))

    def _differentiate(self, tasks: Array) -> Array:
        """Refresh the gradients and the curvature; return the duals."""
        duals, curvature = self._derivatives(tasks, self._margins[tasks])
        costs = self._costs[tasks]
        pull = (costs * self._signs[tasks] * duals) @ self._X
        self._gradients[tasks] = self.coordinates[tasks] - pull
        self._curvature[tasks] = costs * curvature
        return duals

    def _measure(self, tasks: Array) -> None:
        duals = self._differentiate(tasks)
        margins, gradients = self._margins[tasks], self._gradients[tasks]
        gap = np.vecdot(gradients, gradients) / 2
        if self._is_smoothed:
            shares = _losses.gap(self._loss, duals, margins)
            smoothing_gap = np.vecdot(self._costs[tasks], shares)
            solved = gap < smoothing_gap
            self._recentre(tasks[solved], duals[solved])
            gap += smoothing_gap
        primal = self._primal(tasks, self.coordinates[tasks], margins)
        self.gaps[tasks] = relative_gaps(gap, primal)

    def _recentre(self, tasks: Array, duals: Array) -> None:
        self._centres[tasks] = duals
        self._smoothing[tasks] = np.maximum(self._smoothing[tasks] / 3, _MIN_SMOOTHING)
        self.stuck[tasks] = False
        self._differentiate(tasks)

    def _line_search(self, tasks: Array, directions: Array, shifts: Array) -> Array:
        """Nearly minimise P along each direction: Newton's method on the slope, or bisection."""
        first_slope = np.vecdot(self._gradients[tasks], directions)
        inner, length = (
            np.vecdot(self.coordinates[tasks], directions),
            np.vecdot(directions, directions),
        )
        steps, low, high = np.ones(len(tasks)), np.zeros(len(tasks)), np.full(len(tasks), np.inf)
        steps[first_slope >= 0] = 0
        busy = np.flatnonzero(steps)
        for _ in range(_MAX_SEARCH_STEPS):
            if not len(busy):
                break
            step, shift = steps[busy], shifts[busy]
            margins = self._margins[tasks[busy]] + step[:, None] * shift
            duals, curvature = self._derivatives(tasks[busy], margins)
            weighted = self._costs[tasks[busy]] * shift
            slope = inner[busy] + step * length[busy] - np.vecdot(weighted, duals)
            bend = length[busy] + np.vecdot(weighted, curvature * shift)

            low[busy], high[busy] = np.where(slope < 0, [step, high[busy]], [low[busy], step])
            guess = step - slope / bend
            inside = (low[busy] < guess) & (guess < high[busy])
            unsettled = np.abs(slope) > -_SLOPE_CUT * first_slope[busy]
            steps[busy[unsettled]] = np.where(inside, guess, (low + high)[busy] / 2)[unsettled]
            busy = busy[unsettled]
        steps[busy] = low[busy]
        return steps
