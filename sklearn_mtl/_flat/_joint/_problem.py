"""The description of a joint problem, and what its three solvers share.

Divided by ``alpha``, and with a column of W for each task, the objective is::

    P(W) = sum_ti |c_ti| loss(sign(c_ti) w_t.x_i) + |W|^2 / 2 + coupling / 2 * Omega(W)

Given dual variables ``a``, one for each task and row, the rows *pull* on the weights with
``U = X' (c a)``. At the optimum ``a = -loss'``, and U is a subgradient of the penalty.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from ..._base import Options
from ..._engine import (
    LOSSES,
    Design,
    Settings,
    Tasks,
    best_dual,
    curvature,
    fewest_lanes,
    solve,
    value,
    zero_lanes,
)
from ..._runtime import Array, Sparse

_MAX_TASK_ITERATIONS = 1000
_ROUGHEST_TOL = 0.03


@dataclass(frozen=True, eq=False)
class Coverage:
    """The engine's `CostFactors` for tasks that cover only some rows."""

    row_groups: Array
    #: CSR, tasks x groups: 1 where the task covers the group's rows.
    covered: Sparse

    def __getitem__(self, tasks: Array) -> Self:
        return replace(self, covered=self.covered[tasks])

    def table(self) -> Array:
        return self.covered.toarray().T


@dataclass(frozen=True, eq=False)
class Problem:
    """Tasks and the strength of their coupling."""

    #: float32 CSR.
    X: Sparse
    #: The value of the constant feature; 0 for no intercept.
    constant: float
    tasks: Tasks
    coupling: float
    options: Options
    random_state: np.random.RandomState
    #: CSR, tasks x weights: a guess at the solution.
    start: Sparse | None

    def task_tol(self, gap: float | None) -> float:
        """Return how closely to solve the separate tasks, given the last joint gap if any."""
        if gap is None:
            gap = np.inf if self.start is None else 0
        return min(max(gap / 40, self.options.tol / 4), _ROUGHEST_TOL)

    def solve_apart(self, design: Design, tasks: Tasks, tol: float, prune: float) -> Sparse:
        """Return the CSR weights of tasks that are not coupled."""
        settings = Settings(self.options.loss, tol, _MAX_TASK_ITERATIONS, prune)
        how = self.random_state, self.options.n_jobs, lambda blocks, _: blocks, self.options.device
        return solve(design, tasks, settings, *how).weights

    def total_loss(self, costs: Array, scores: Array) -> float:
        """Return the first term of P. The arrays are rows x tasks."""
        losses = value(LOSSES[self.options.loss], np.sign(costs) * scores)
        return float((np.abs(costs) * losses).sum(dtype=np.float64))

    def duals(self, costs: Array, scores: Array) -> Array:
        """Return the dual variables that suit the scores."""
        return best_dual(LOSSES[self.options.loss], np.sign(costs) * scores)

    def curvature(self, costs: Array, duals: Array) -> Array:
        """Return ``|c| loss''`` at the scores that the duals suit."""
        return np.abs(costs) * curvature(LOSSES[self.options.loss], duals)


class Solver(Protocol):
    #: Whether more rounds would be of no use.
    is_stuck: bool

    def iterate(self) -> float:
        """Take a step, and return the relative duality gap."""

    def weights(self) -> Sparse:
        """Return the current solution as pruned CSR tasks x weights."""


def costs_and_scores(design: Design, tasks: Tasks, weights: Sparse) -> tuple[Array, Array]:
    """Return the signed costs and the scores of a block of tasks, as rows x lanes."""
    coordinates = zero_lanes(design.shape[1], fewest_lanes(len(tasks)))
    coordinates[:, : len(tasks)] = design.readin.T @ weights.toarray("F").T[design.used]
    return tasks.signed_costs(coordinates.shape[1]), design.scores(coordinates)
