"""Dual coordinate ascent on a block of tasks.

The solver keeps ``u(a)`` (see `Block`). A visit to row i maximises ``D`` over ``a_i`` alone, in
every lane at once (Hsieh et al. 2008; Shalev-Shwartz and Zhang 2013). `Schedule` picks the rows.

A *heavy* coordinate, such as the intercept, lets every step jolt the scores of all other rows. So
the primal point ``u = u(a) - lag`` takes only a small part of a step there at once, and the rest
over the following visits. This is the proximal point method with a steadily moving centre, and it
saves about a third of the visits. The duality gap is::

    P(u) - D(a) = |lag|^2 / 2 + sum_i |c_i| (loss(m_i) - gain(a_i) + a_i m_i)
"""

import numpy as np

from .._runtime import Array
from . import _lanes, _losses
from ._design import Design
from ._lanes import as_lanes
from ._schedule import FOCUS_SHARE, OPENING_SHARE, Schedule, Step, opening_visits
from ._sweeps import draw_order, plan_visits, sweep
from ._tasks import Block, relative_gaps

#: float32 cannot certify a much smaller relative gap.
FINEST_TOL = 1e-5

#: The part of the lag that one sweep makes up.
CATCH_UP = 0.5

#: A full sweep shuffles runs of up to this many rows, which memory delivers faster.
_RUN = 32
_MIN_RUNS = 1000


class DualAscent:
    """The state of the solver for one block.

    Attributes
    ----------
    gaps : ndarray of shape (width,)
        Relative duality gaps after the last iteration.
    sums : ndarray of shape (n_coordinates, width)
        ``u(a)``.
    passes : float
        The work so far, in passes over the rows.
    """

    def __init__(self, design: Design, block: Block, tol: float, seed: int) -> None:
        self._design, self._block, self._schedule = design, block, Schedule(tol)
        self._random = np.random.default_rng(seed)
        n_rows, width = block.costs.shape
        self.gaps, self.passes = np.full(width, np.inf), 0.0
        self.sums = _lanes.zeros(design.rows.shape[1], width)
        self._duals = _lanes.zeros(n_rows, width)
        self._lags = _lanes.zeros(len(design.heavy), width)
        self._relevance, self._totals = _lanes.zeros(1, width), _lanes.zeros(3, width)
        self._row_gaps, self._row_stiffness, self._visits = np.zeros((3, n_rows), np.float32)
        self._order = np.empty(2 * n_rows, np.int64)
        arrays = block.costs, block.offsets, self._duals, self.sums, self._lags, self._relevance
        self._lanes = tuple(map(as_lanes, (*arrays, self._totals)))
        if block.start is None:
            self._open()
        else:
            self._resume(block.start)
        self._relevance[0] = relevance(self._totals[1])

    def iterate(self) -> None:
        """Follow the schedule up to its next measurement."""
        step = None
        while step is not Step.MEASURE:
            step = self._schedule.step
            self._sweep(self._rows_for(step), step)
            gap, primal, n_responsive = self._totals
            if step is Step.MEASURE:
                self.gaps = measured_gaps(gap, primal, self._lags)
            if step is not Step.FOCUSED:
                self._relevance[0] = relevance(primal)
            self._schedule.advance(gap * self._relevance[0], n_responsive, self.passes)

    def finish(self) -> Array:
        """Return the coordinates, as coordinates x lanes. The solver cannot go on after this."""
        self.sums[self._design.heavy] -= self._lags
        return self.sums

    def _open(self) -> None:
        """Fit the positive rows against a sample of the others."""
        positives = self._block.positive_rows
        self._visits[:] = OPENING_SHARE
        self._visits[positives] = opening_visits(len(self._visits), len(positives))
        self._sweep(self._draw(), Step.FOCUSED)
        self._schedule.adapt(self._totals[2])

    def _resume(self, start: Array) -> None:
        """Take the duals that suit the margins of ``start``, in the lanes that have one.

        Under a weaker penalty than its own they would overshoot it, so they shrink until
        ``u(a).start`` is at most ``|start|^2``.
        """
        block, scores = self._block, self._design.scores(start)
        margins = np.sign(block.costs) * (scores + block.offsets if len(block.offsets) else scores)
        duals = _losses.best_dual(block.loss, margins)
        pull = np.einsum("it,it,it->t", block.costs, duals, scores, dtype=np.float64)
        length = np.square(start, dtype=np.float64).sum(axis=0)
        self._duals[:] = duals * (length / np.maximum(np.maximum(pull, length), 1e-300))
        self.sums[:] = self._design.rows.T @ (block.costs * self._duals)
        self._sweep(self._rows_for(Step.MEASURE), Step.MEASURE)

    def _rows_for(self, step: Step) -> Array:
        n_rows = len(self._visits)
        if step is Step.MEASURE:
            return np.arange(n_rows)
        if step is Step.FOCUSED:
            plan_visits(self._row_gaps, self._row_stiffness, FOCUS_SHARE * n_rows, self._visits)
            return self._draw()
        run = min(_RUN, 1 + n_rows // _MIN_RUNS)
        starts = self._random.permutation(np.arange(0, n_rows, run))
        order = (starts[:, None] + np.arange(run)).ravel()
        return order[order < n_rows]

    def _draw(self) -> Array:
        count = draw_order(self._visits, int(self._random.integers(2**63)), self._order)
        return self._order[:count]

    def _sweep(self, order: Array, step: Step) -> None:
        design, rows = self._design, self._design.rows
        sweep(
            (rows.indptr, rows.indices, rows.data),
            design.squared_norms,
            design.heavy_values,
            self._block.loss,
            *self._lanes,
            order,
            step is not Step.MEASURE,
            np.float32(self._schedule.damping),
            np.float32(CATCH_UP / max(len(order), 1)),
            self._row_gaps,
            self._row_stiffness,
        )
        self.passes += len(order) / len(self._visits)


def measured_gaps(gap: Array, primal: Array, lags: Array) -> Array:
    """Return the relative gaps, from a measurement's totals and heavy coordinates x lanes."""
    behind = np.square(lags, dtype=np.float64).sum(axis=-2) / 2
    return relative_gaps(gap + behind, primal + behind)


def relevance(primal: Array) -> Array:
    """Return the factors that make each lane's gap a relative one."""
    return 1 / np.maximum(np.abs(primal), 1e-30)
