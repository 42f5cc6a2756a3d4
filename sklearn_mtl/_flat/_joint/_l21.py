"""The L2,1 penalty, by rescaling the features between solves of the separate tasks.

With ``w_j`` the norm of feature j's weights over all tasks, and ``l = coupling / 2``::

    w_j^2 / 2 + l w_j  =  min over 0 <= s_j < 1 of  w_j^2 / (2 s_j) + l^2 s_j / (2 (1 - s_j))

For fixed *shares* s the tasks are thus independent, on features scaled by ``sqrt(s)``, and features
with no share are left out. A round solves the tasks a block at a time, and keeps only the pruned
weights and a few sums for each feature. With ``u_j`` the norm of the rows' pull (see `Problem`),
``w_j = s_j u_j``, and the duality gap exceeds that of the separate tasks by::

    sum_j  w_j^2 / 2 + l w_j - w_j u_j + max(u_j - l, 0)^2 / 2

The pulls on the features left out come from one pass over the rows, at each block's solution.

The best share for given weights is ``w_j / (w_j + l)``. Used alone, it never reaches or leaves
zero. So each ``w_j`` first takes a proximal gradient step, by its own estimate of the curvature.
"""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from joblib import delayed

from ..._base import at_stake
from ..._engine import Design, blocks_by_size, make_design, pruned, relative_gaps
from ..._runtime import Array, Sparse, move_columns, run_jobs, squared
from ..._saving import resume
from ._problem import Problem, costs_and_scores

#: A typical dual variable of a positive row, for the first guess at the pulls.
_TYPICAL_DUAL = 0.25
#: What the curvature is multiplied by when a step turns back, and when it goes on.
_BRAKE, _SPUR = 3.0, 0.6


class _Block(NamedTuple):
    """What is kept of a block's solution."""

    weights: Sparse
    loss: float
    #: The squared weights, summed over the tasks, for each feature and the constant.
    squares: Array
    #: The same of the pulls, for the features that were left out.
    squared_pulls: Array
    #: Each row's largest ``|c| loss''``.
    curvature: Array


class L21Solver:
    """The `Solver` for ``Omega(W) = sum_j w_j``."""

    is_stuck = False

    def __init__(self, problem: Problem) -> None:
        self._used = np.unique(problem.X.indices)
        self._problem = problem
        self._X = X = problem.X[:, self._used].astype(np.float64)
        self._threshold, tasks = problem.coupling / 2, problem.tasks
        if problem.start is None:
            pulls = _TYPICAL_DUAL * (tasks.positives / tasks.penalty[:, None]).tocsr() @ X
            self._norms = np.maximum(np.sqrt(squared(pulls).sum(axis=0)) - self._threshold, 0)
        else:
            self._norms = np.sqrt(squared(problem.start[:, self._used]).sum(axis=0))
        self._caution, self._residuals = np.ones(X.shape[1]), np.zeros(X.shape[1])
        self._gap, self._tol, self._blocks = np.inf, problem.task_tol(None), blocks_by_size(tasks)

    def iterate(self) -> float:
        problem, threshold, tol = self._problem, self._threshold, self._tol
        shares = self._norms / (self._norms + threshold)
        self._active = active = np.flatnonzero(shares)
        self._scales = np.sqrt(shares[active])
        design = make_design([self._X[:, active] @ sp.diags_array(self._scales)], problem.constant)
        left_out = self._X[:, shares == 0].astype(np.float32)

        seeds = problem.random_state.randint(2**31 - 1, size=len(self._blocks))

        def run(numbers: Sequence[int]) -> Generator[_Block]:
            parts = (_part(problem, self._blocks[number], seeds[number]) for number in numbers)
            jobs = (delayed(_solve_block)(part, design, left_out, tol) for part in parts)
            shared = design, left_out, problem.X, *problem.tasks.shared_parts()
            return run_jobs(jobs, problem.options.n_jobs, shared)

        inputs = design, left_out, problem.tasks, problem.options.settings, tol, seeds
        self._parts: list[Sparse] = []
        loss, squares, curvature = 0.0, np.zeros(len(active) + 1), np.zeros(self._X.shape[0])
        pulls = np.zeros(len(shares))
        for block in resume(run, range(len(seeds)), _Block, inputs):
            self._parts.append(block.weights)
            loss, squares = loss + block.loss, squares + block.squares
            pulls[shares == 0] += block.squared_pulls
            np.maximum(curvature, block.curvature, out=curvature)
        pulls[active] = squares[:-1] / shares[active]
        pulls = np.sqrt(pulls)
        norms = shares * pulls

        penalty = norms @ norms / 2 + threshold * norms.sum()
        excess = np.maximum(pulls - threshold, 0)
        stake = max(
            at_stake(design, part, problem.options.loss, problem.options.tol)
            for part in self._parts
        )
        gap = penalty - norms @ pulls + excess @ excess / 2
        gap += tol * stake * (loss + squares.sum() / 2)
        gap = float(relative_gaps(gap, loss + penalty + squares[-1] / 2)) / stake
        # The tasks' own errors blur the pulls, so a gap that rises calls for closer solves.
        closer = max(tol / 2, problem.options.tol / 100) if gap > self._gap else tol
        self._gap, self._tol = gap, min(closer, problem.task_tol(gap))
        self._step(norms, pulls, squared(self._X).T @ curvature)
        return gap

    def _step(self, norms: Array, pulls: Array, curvature: Array) -> None:
        residuals = pulls - self._threshold - norms
        # Features that occur together overshoot together, and others have less curvature than this.
        turn = residuals * self._residuals
        self._caution *= np.where(turn < 0, _BRAKE, np.where(turn > 0, _SPUR, 1))
        self._norms = np.maximum(norms + residuals / (1 + self._caution * curvature), 0)
        self._residuals = np.where(norms + self._norms > 0, residuals, 0)

    def weights(self) -> Sparse:
        scaled = sp.vstack(self._parts, "csr")[np.argsort(np.concatenate(self._blocks))]
        scaled.data *= np.append(self._scales, 1).astype(np.float32)[scaled.indices]
        n_features = self._problem.X.shape[1]
        return move_columns(scaled, np.append(self._used[self._active], n_features), n_features + 1)


def _part(problem: Problem, block: Array, seed: int) -> Problem:
    """Return one job's share of the problem. A single block would not fill a GPU."""
    tasks, random_state = problem.tasks[block], np.random.RandomState(seed)
    options = replace(problem.options, n_jobs=1, device="cpu")
    return replace(problem, tasks=tasks, options=options, random_state=random_state, start=None)


def _solve_block(problem: Problem, design: Design, left_out: Sparse, tol: float) -> _Block:
    weights = problem.solve_apart(design, problem.tasks, tol, prune=0)
    costs, scores = costs_and_scores(design, problem.tasks, weights)
    duals = problem.duals(costs, scores)
    pulls = left_out.T @ (costs * duals)
    return _Block(
        weights=pruned(weights, design, problem.options.prune),
        loss=problem.total_loss(costs, scores),
        squares=squared(weights).sum(axis=0),
        squared_pulls=np.einsum("jt,jt->j", pulls, pulls, dtype=float),
        curvature=problem.curvature(costs, duals).max(axis=1),
    )
