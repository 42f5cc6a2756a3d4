"""Dual coordinate ascent on a block of tasks, with visits aimed at the rows that need them.

The solver keeps ``u = u(a)`` (see `Block`). A visit to row i maximises ``D`` over ``a_i`` alone,
in every lane at once (Hsieh et al. 2008; Shalev-Shwartz and Zhang 2013). The duality gap is then a
sum over rows, ``P - D = sum_i |c_i| (loss(m_i) - gain(a_i) + a_i m_i)``.

With rare classes, a few percent of the rows hold nearly all of the gap. So an iteration is several
short sweeps over rows drawn by their last known share of it, then one read-only pass that measures
the gap exactly and refreshes every share. Busy and quiet rows are shuffled together: in separate
phases they would push the intercept back and forth.
"""

import numpy as np

from .._typing import Array
from . import _lanes, _losses
from ._design import Design
from ._lanes import as_lanes
from ._sweeps import draw_order, plan_visits, sweep
from ._tasks import Block, relative_gaps

#: float32 cannot certify a much smaller relative gap.
FINEST_TOL = 1e-5

# The schedule. Chosen by counting visits on text; the optimum is broad.
OPENING_SHARE = 0.1  # Of the negative rows, in the first sweep.
OPENING_VISITS = 8.0  # To each positive row, in the first sweep.
SWEEP_SHARE = 0.2  # Visits by gap in a later sweep, as a share of the rows.
MAX_SWEEPS = 20  # In one iteration.
MAX_PASSES = 2.0  # The same limit, in visits for each row.
STALE = 0.01  # Once the known gaps shrink this much, rows not visited hold most of the gap.


class DualAscent:
    """The state of the solver for one block.

    Attributes
    ----------
    coordinates : ndarray of shape (n_coordinates, width)
    duals : ndarray of shape (n_rows, width)
    gaps : ndarray of shape (width,)
        Relative duality gaps after the last iteration.
    passes : float
        The work so far, in passes over the rows.
    """

    def __init__(self, design: Design, block: Block, seed: int) -> None:
        self._design, self._block = design, block
        self._random = np.random.default_rng(seed)
        n_rows, width = block.costs.shape
        self.coordinates = _lanes.zeros(design.rows.shape[1], width)
        self.duals = _lanes.zeros(n_rows, width)
        self.gaps = np.full(width, np.inf)
        self.passes = 0.0
        self._relevance, self._totals = _lanes.zeros(1, width), _lanes.zeros(2, width)
        self._row_gaps, self._row_stiffness, self._visits = np.zeros((3, n_rows), np.float32)
        self._order = np.empty(2 * n_rows, np.int64)
        self._lanes = tuple(
            map(as_lanes, (block.costs, block.offsets, self.duals, self.coordinates))
        )
        if block.start is None:
            self._open()
        else:
            self._resume(block.start)
        self._measure()

    def iterate(self, tol: float) -> None:
        """Sweep until the gap is probably under ``tol`` or the shares are stale, then measure."""
        budget = SWEEP_SHARE * len(self._visits)
        known_gap = plan_visits(self._row_gaps, self._row_stiffness, budget, self._visits)
        # The known gap adds up each row's worst lane, so it overstates that of any one lane.
        goal, deadline = max(3 * tol, STALE * known_gap), self.passes + MAX_PASSES
        for _ in range(MAX_SWEEPS):
            self._visit()
            known_gap = plan_visits(self._row_gaps, self._row_stiffness, budget, self._visits)
            if known_gap < goal or self.passes > deadline:
                break
        self._measure()

    def _open(self) -> None:
        """Fit the positive rows against a sample of the others."""
        positives, n_rows = self._block.positive_rows, len(self._visits)
        self._visits[:] = OPENING_SHARE
        self._visits[positives] = 1 + min(
            OPENING_VISITS, SWEEP_SHARE * n_rows / (1 + len(positives))
        )
        self._visit()
        self._weigh_lanes()

    def _resume(self, start: Array) -> None:
        """Take the duals that suit the margins of ``start``, in the lanes that have one."""
        rows, block = self._design.rows, self._block
        scores = self._design.scores(start) + (block.offsets if len(block.offsets) else 0)
        duals = _losses.best_dual(block.loss, np.sign(block.costs) * scores)
        self.duals[:] = duals * start.any(axis=0)
        self.coordinates[:] = rows.T @ (block.costs * self.duals)
        self._measure()

    def _visit(self) -> None:
        count = draw_order(self._visits, int(self._random.integers(2**63)), self._order)
        self._sweep(self._order[:count], update=True)

    def _measure(self) -> None:
        self._sweep(np.arange(len(self._visits)), update=False)
        self.gaps = relative_gaps(*self._totals)
        self._weigh_lanes()

    def _weigh_lanes(self) -> None:
        self._relevance[0] = 1 / np.maximum(np.abs(self._totals[1]), 1e-30)

    def _sweep(self, order: Array, update: bool) -> None:
        rows = self._design.rows
        sweep(
            (rows.indptr, rows.indices, rows.data),
            self._design.squared_norms,
            self._block.loss,
            *self._lanes,
            order,
            update,
            as_lanes(self._relevance),
            self._row_gaps,
            self._row_stiffness,
            as_lanes(self._totals),
        )
        self.passes += len(order) / len(self._visits)
