"""The description of a joint problem, and what its three solvers share.

Divided by ``alpha``, and with a column of W for each task, the objective is::

    P(W) = sum_ti |c_ti| loss(sign(c_ti) w_t.x_i) + |W|^2 / 2 + coupling / 2 * Omega(W)

Given dual variables ``a``, one for each task and row, the rows *pull* on the weights with
``U = X' (c a)``. At the optimum ``a = -loss'``, and U is a subgradient of the penalty.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import scipy.sparse as sp

from ..._engine import LOSSES, NARROW, WIDE, Design, Settings, Tasks, _lanes, _losses, solve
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
    """Tasks and the strength of their coupling. The other fields are the estimators' parameters."""

    #: float32 CSR.
    X: Sparse
    #: The value of the constant feature; 0 for no intercept.
    constant: float
    tasks: Tasks
    coupling: float
    loss: str
    tol: float
    prune: float
    n_jobs: int | None
    device: str
    random_state: np.random.RandomState
    #: CSR, tasks x weights: a guess at the solution.
    start: Sparse | None

    def task_tol(self, gap: float | None) -> float:
        """Return how closely to solve the separate tasks, given the last joint gap if any."""
        if gap is None:
            gap = np.inf if self.start is None else 0
        return min(max(gap / 40, self.tol / 4), _ROUGHEST_TOL)

    def blocks(self) -> list[Array]:
        """Cut the tasks into blocks for the engine, with those of like size together."""
        order = np.argsort(-np.diff(self.tasks.positives.indptr), kind="stable")
        return np.split(order, range(WIDE, len(order), WIDE))

    def solve_apart(self, design: Design, tasks: Tasks, tol: float, prune: float) -> Sparse:
        """Return the CSR weights of tasks that are not coupled."""
        settings = Settings(self.loss, tol, _MAX_TASK_ITERATIONS, prune)
        how = self.random_state, self.n_jobs, lambda blocks, _: blocks, self.device
        return solve(design, tasks, settings, *how).weights

    def total_loss(self, costs: Array, scores: Array) -> float:
        """Return the first term of P. The arrays are rows x tasks."""
        losses = _losses.value(LOSSES[self.loss], np.sign(costs) * scores)
        return float((np.abs(costs) * losses).sum(dtype=np.float64))

    def duals(self, costs: Array, scores: Array) -> Array:
        """Return the dual variables that suit the scores."""
        return _losses.best_dual(LOSSES[self.loss], np.sign(costs) * scores)

    def curvature(self, costs: Array, duals: Array) -> Array:
        """Return ``|c| loss''`` at the scores that the duals suit."""
        return np.abs(costs) * _losses.curvature(LOSSES[self.loss], duals)


class Solver(Protocol):
    #: Whether more rounds would be of no use.
    is_stuck: bool

    def iterate(self) -> float:
        """Take a step, and return the relative duality gap."""

    def weights(self) -> Sparse:
        """Return the current solution as pruned CSR tasks x weights."""


def pruned(weights: Sparse, design: Design, prune: float) -> Sparse:
    """Prune CSR tasks x weights by the engine's rule: see `pruned_weights`."""
    if not (prune and weights.nnz):
        return weights
    reach = np.zeros(design.n_weights, np.float32)
    reach[design.used] = design.reach
    with np.errstate(invalid="ignore"):  # An intercept's reach is infinite, and it may be 0.
        effects = np.abs(weights.data) * reach[weights.indices]
    lengths = np.diff(weights.indptr)
    starts = weights.indptr[:-1][lengths > 0]
    largest = np.maximum.reduceat(np.where(effects < np.inf, effects, 0), starts)
    kept = np.flatnonzero(effects > np.repeat(prune * np.minimum(largest, 1), lengths[lengths > 0]))
    indptr = kept.searchsorted(weights.indptr).astype(weights.indptr.dtype)
    return sp.csr_array((weights.data[kept], weights.indices[kept], indptr), weights.shape)


def costs_and_scores(design: Design, tasks: Tasks, weights: Sparse) -> tuple[Array, Array]:
    """Return the signed costs and the scores of a block of tasks, as rows x lanes."""
    coordinates = _lanes.zeros(design.rows.shape[1], WIDE if len(tasks) > NARROW else NARROW)
    coordinates[:, : len(tasks)] = design.readin.T @ weights.toarray("F").T[design.used]
    return tasks.signed_costs(coordinates.shape[1]), design.scores(coordinates)
