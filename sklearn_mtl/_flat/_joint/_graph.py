"""The graph penalty, by successive over-relaxation of the tasks.

With A the edges' weights times ``coupling``, and ``D = 1 + diag(A 1)``, the penalty is
``tr(W (D - A) W') / 2``. Given the others, task t pays ``D_t / 2`` times its squared distance from
its *prior*, ``sum_s A_ts w_s / D_t``. Tasks of one colour share no edge, so they are solved as one
batch, and a round solves each colour in turn.

By the end of a round the priors have moved. That leaves task t the gradient ``D_t`` times the move.
The penalty is at least ``|W|^2 / 2``, so the duality gap exceeds that of the separate tasks by at
most half the squared norm of those gradients.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..._base import at_stake
from ..._engine import in_blocks, make_design, pruned, relative_gaps
from ..._runtime import Array, Sparse, like_weights, squared
from ._problem import Problem, costs_and_scores

#: Up to this many weights, only the result is pruned: pruning's noise holds the gap open.
_SMALL_MODEL = 2**22
#: Rounds without progress, after which the rounds prune less, unless they hold this many weights.
_PATIENCE, _LARGE_MODEL = 4, 2**26


class GraphSolver:
    """The `Solver` for ``Omega(W) = sum_(s, t) links_st |w_s - w_t|^2``, over edges."""

    def __init__(self, problem: Problem, links: Sparse) -> None:
        """``links`` is symmetric CSR, with an empty diagonal."""
        self._problem, self._design = problem, make_design([problem.X], problem.constant)
        tasks, links = problem.tasks, problem.coupling * links
        links.eliminate_zeros()
        self._degrees = 1 + links.sum(axis=1)
        self._means = like_weights(links / self._degrees[:, None])
        self._tasks = replace(tasks, penalty=tasks.penalty * self._degrees)
        colours = _colour(links)
        self._batches = [np.flatnonzero(colours == colour) for colour in range(colours.max() + 1)]

        shape = len(tasks), self._design.n_weights
        start = sp.csr_array(shape, dtype=np.float32) if problem.start is None else problem.start
        #: For each colour: the last solution, and the point beyond it that its neighbours see.
        self._solved = [start[batch] for batch in self._batches]
        self._shown = self._solved.copy()
        # Young's factor, which is the best for the penalty alone on a graph of two colours.
        radius = 1 - len(tasks) / self._degrees.sum()
        self._relaxation = 2 / (1 + np.sqrt(1 - radius**2))
        is_small = len(tasks) * len(self._design.used) <= _SMALL_MODEL
        self._prune = 0 if is_small else problem.options.prune
        self._tol = problem.task_tol(None if links.nnz else 0)
        self._gaps: list[float] = []
        self.is_stuck = False

    def iterate(self) -> float:
        problem, design = self._problem, self._design
        priors = []
        for colour, batch in enumerate(self._batches):
            priors.append(pruned(self._prior(batch, self._shown), design, self._prune))
            tasks = replace(self._tasks[batch], prior=priors[-1])
            solved = problem.solve_apart(design, tasks, self._tol, self._prune)
            self._solved[colour] = solved = pruned(solved, design, self._prune)
            if self._gaps:
                beyond = np.float32(self._relaxation - 1) * (solved - self._shown[colour])
                solved = pruned(solved + beyond, design, self._prune)
            self._shown[colour] = solved

        primal = gap = 0.0
        for batch, solved, old_prior in zip(self._batches, self._solved, priors, strict=True):
            degrees, prior = self._degrees[batch], self._prior(batch, self._solved)
            move = pruned(prior, design, self._prune) - old_prior
            gap += degrees**2 @ squared(move).sum(axis=1) / 2
            primal += degrees @ solved.multiply(solved - prior).sum(axis=1) / 2
            primal += self._loss(batch, solved)
        loss, tol = problem.options.loss, problem.options.tol
        stake = max(at_stake(design, part, loss, tol) for part in self._solved)
        gap += self._tol * stake * primal
        self._adapt(gap / (stake * primal) if primal else 0.0)
        return float(relative_gaps(np.array(gap), np.array(primal))) / stake

    def _adapt(self, gap: float) -> None:
        """Choose how closely the next round solves the tasks, whose errors move the priors too."""
        problem, gaps = self._problem, self._gaps
        gaps.append(gap)
        self._tol = min(self._tol, problem.task_tol(gap))
        if len(gaps) > 1 and gap > gaps[-2]:
            self._tol = max(self._tol / 2, problem.options.tol / 4 / self._degrees.mean())
            self._relaxation = 1 + 0.9 * (self._relaxation - 1)
        recent, earlier = gaps[-_PATIENCE:], gaps[:-_PATIENCE]
        if self._prune and earlier and min(recent) > 0.9 * min(earlier):
            self.is_stuck = sum(part.nnz for part in self._solved) > _LARGE_MODEL
            self._prune, self._gaps = self._prune / 4, [np.inf]

    def _prior(self, batch: Array, parts: list[Sparse]) -> Sparse:
        means = self._means[batch]
        terms = [means[:, others] @ part for others, part in zip(self._batches, parts, strict=True)]
        return sum(terms[1:], terms[0])

    def _loss(self, batch: Array, weights: Sparse) -> float:
        problem = self._problem
        return sum(
            problem.total_loss(*costs_and_scores(self._design, problem.tasks[batch[b]], weights[b]))
            for b in in_blocks(np.arange(len(batch)))
        )

    def weights(self) -> Sparse:
        weights = sp.vstack(self._solved, "csr")[np.argsort(np.concatenate(self._batches))]
        return pruned(weights, self._design, self._problem.options.prune)


def _colour(links: Sparse) -> Array:
    """Give each task the lowest colour that no neighbour has, those with most neighbours first."""
    colours = np.full(links.shape[0], -1)
    for task in np.argsort(-np.diff(links.indptr), kind="stable"):
        taken = set(colours[links.indices[links.indptr[task] : links.indptr[task + 1]]].tolist())
        colours[task] = min(set(range(len(taken) + 1)) - taken)
    return colours
