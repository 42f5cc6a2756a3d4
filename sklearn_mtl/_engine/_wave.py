"""Dual coordinate ascent on a wave of blocks at once, on the schedule of the engine's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._cuda import (
    LANES,
    MAX_WARPS,
    DeviceArray,
    empty,
    groups,
    launch,
    upload,
    upload_csr,
    warps_for,
    zeros,
)
from .._runtime import Array, Sparse, offsets, squared
from ._design import Design
from ._dual import CATCH_UP, measured_gaps, relevance
from ._schedule import FOCUS_SHARE, OPENING_SHARE, Schedule, Step, opening_visits
from ._sweeps import MAX_VISITS
from ._tasks import Tasks

#: A warp for this many of the mean row's entries. It holds 28, so most rows are held whole.
_ENTRIES_PER_WARP = 16
#: The most thread blocks that share the rows of one block of tasks.
_MAX_SHARERS = 256


def sharers(n_rows: int) -> int:
    """Return how many full thread blocks should share rows that need no order."""
    return min(groups(n_rows, 16 * MAX_WARPS), _MAX_SHARERS)


def effect_sharers(design: Design) -> int:
    """Return `sharers` for a block's weights. Few, since each one's sums are copied back."""
    return min(sharers(len(design.used)), 32)


def block_bytes(design: Design, has_prior: bool) -> int:
    """Return the memory that each block adds to a `Wave`."""
    n_rows, n_coordinates = design.shape
    totals = max(4 * sharers(n_rows), 2 * effect_sharers(design))
    by_lane = (2 + has_prior) * n_rows + n_coordinates + totals + 8 + len(design.split.support)
    return 4 * (LANES * by_lane + 3 * n_rows + _capacity(n_rows))


def _capacity(n_rows: int) -> int:
    """Return the most visits in a sweep. Each thread may round its own up."""
    return 2 * n_rows + LANES * MAX_WARPS


class Wave:
    """The state of the solver for many blocks. Only the last may have fewer than 32 tasks.

    Methods take the numbers of the blocks to work on. No block's result depends on the others.

    Attributes
    ----------
    coordinates : device array of shape (n_blocks, n_coordinates, 32)
    gaps : ndarray of shape (n_blocks, 32)
        Relative duality gaps after each block's last iteration.
    passes : ndarray of shape (n_blocks,)
        The work so far, in passes over the rows.
    """

    def __init__(
        self,
        design: Design,
        rows: tuple[DeviceArray, ...],
        blocks: Sequence[Tasks],
        loss: int,
        tol: float,
        seeds: Array,
    ) -> None:
        """``rows`` holds the design's CSR arrays, squared norms and heavy values, on the card."""
        n_blocks, (n_rows, n_coordinates) = len(blocks), design.shape
        self._design, self._n_rows, n_heavy = design, n_rows, len(design.split.support)
        self._randoms = [np.random.default_rng(seed) for seed in seeds]
        self._schedules = [Schedule(tol) for _ in blocks]
        self._row_warps = warps_for(design.matrix.nnz, _ENTRIES_PER_WARP * n_rows)
        self._plan_warps = warps_for(n_rows, 8 * LANES)
        self.gaps, self.passes = np.full((n_blocks, LANES), np.inf), np.zeros(n_blocks)
        self._relevance, self._n_responsive = np.zeros((2, n_blocks, LANES))

        costs = _signed_costs(blocks)
        self.coordinates, duals = zeros((n_blocks, n_coordinates, LANES)), zeros(costs.shape)
        prior_scores = None if blocks[0].prior is None else empty(costs.shape)
        self._shares = zeros((n_blocks, n_rows)), zeros((n_blocks, n_rows))  # Gaps and stiffness.
        self._visits, self._lags = empty((n_blocks, n_rows)), zeros((n_blocks, n_heavy, LANES))
        self._order = empty((n_blocks, _capacity(n_rows)), np.int32)
        self._counts = zeros(n_blocks, np.int64)
        arrays = costs, prior_scores, duals, self.coordinates, self._lags, *self._shares
        self._state = *rows, n_heavy, n_rows, n_coordinates, loss, *arrays

        everyone, prior = np.arange(n_blocks), None
        if prior_scores is not None:
            prior = self._project([tasks.prior for tasks in blocks])
            self._score(everyone, prior, prior_scores)
        if blocks[0].start is None:
            self._open(everyone, blocks)
        else:
            start = self._project([tasks.start for tasks in blocks])
            self._resume(everyone, start, prior, duals)

    def iterate(self, active: Array) -> None:
        """Follow each block's schedule up to its next measurement."""
        # Blocks that are due wait for the others, and are then measured in one launch.
        while len(busy := active[self._steps(active) != Step.MEASURE]):
            is_full = self._steps(busy) == Step.FULL
            if not is_full.all():
                self._plan(busy[~is_full])
            for block in busy[is_full]:
                self._visits[block].fill(1)
            gaps, primals, self._n_responsive[busy] = self._sweep(busy)
            self._relevance[busy[is_full]] = relevance(primals[is_full])
            self._advance(busy, gaps)
        self._advance(active, self._measure(active))

    def finish(self) -> None:
        """Make `coordinates` the primal point. The solver cannot go on after this."""
        heavy = upload(self._design.split.support, np.int32)
        self._launch("subtract_lags", np.arange(len(self.gaps)), 1, 1, heavy)

    def _steps(self, active: Array) -> Array:
        return np.array([self._schedules[block].step for block in active])

    def _advance(self, active: Array, gaps: Array) -> None:
        for block, gap in zip(active, gaps * self._relevance[active], strict=True):
            self._schedules[block].advance(gap, self._n_responsive[block], self.passes[block])

    def _open(self, everyone: Array, blocks: Sequence[Tasks]) -> None:
        """Fit the positive rows against a sample of the others."""
        positives = [np.unique(tasks.positives.indices) for tasks in blocks]
        sizes = np.array([len(rows) for rows in positives])
        visits = opening_visits(self._n_rows, sizes)
        entries = visits.repeat(sizes), np.concatenate(positives), offsets(sizes)
        self._visits.fill(OPENING_SHARE)
        _scatter(sp.csr_array(entries, self._visits.shape), self._visits, width=1)
        _, primals, n_responsive = self._sweep(everyone)
        self._relevance[:] = relevance(primals)
        for schedule, own in zip(self._schedules, n_responsive, strict=True):
            schedule.adapt(own)

    def _resume(
        self, everyone: Array, start: Sparse, prior: Sparse | None, duals: DeviceArray
    ) -> None:
        """Start from these coordinates, as `DualAscent` does."""
        has_start = start.count_nonzero(axis=1) > 0
        start = start if prior is None else start - prior
        lengths = upload(_in_lanes(has_start * squared(start).sum(axis=1)), np.float64)
        self._score(everyone, start, duals)
        self._launch("resume", everyone, 1, self._row_warps, lengths)
        self._measure(everyone)

    def _project(self, weights: Sequence[Sparse]) -> Sparse:
        """Return `Design.coordinates` of all blocks, as CSR tasks x coordinates."""
        return sp.vstack(weights, "csr")[:, self._design.used] @ self._design.readin

    def _score(self, everyone: Array, coordinates: Sparse, out: DeviceArray) -> None:
        """Set ``out`` to the scores of CSR tasks x coordinates, before the solver has its own."""
        _scatter(coordinates, self.coordinates)
        self._launch("multiply", everyone, sharers(self._n_rows), MAX_WARPS, out)
        self.coordinates.fill(0)

    def _plan(self, active: Array) -> None:
        limits = FOCUS_SHARE * self._n_rows, MAX_VISITS
        self._launch_planner("plan_visits", active, *self._shares, *limits, self._visits)

    def _sweep(self, active: Array) -> Array:
        """Make the planned visits; return the three totals that they saw, as blocks x lanes."""
        keys = upload([self._randoms[block].integers(2**32) for block in active], np.uint32)
        order = self._order, _capacity(self._n_rows), self._counts
        self._launch_planner("draw_order", active, self._visits, keys, *order)
        totals = empty((len(active), 3, LANES), np.float64)
        arguments = *self._steering(), *order, CATCH_UP, totals
        self._launch("sweep", active, 1, self._row_warps, *arguments)
        self.passes[active] += self._counts.get()[active] / self._n_rows
        return totals.get().swapaxes(0, 1)

    def _measure(self, active: Array) -> Array:
        """Refresh `gaps`; return the absolute gaps."""
        n_sharers = sharers(self._n_rows)
        totals = empty((len(active), n_sharers, 2, LANES), np.float64)
        self._launch("measure", active, n_sharers, MAX_WARPS, *self._steering(), totals)
        gaps, primals = totals.get().sum(axis=1).swapaxes(0, 1)
        self.gaps[active] = measured_gaps(gaps, primals, self._lags.get()[active])
        self.passes[active] += 1
        self._relevance[active] = relevance(primals)
        return gaps

    def _steering(self) -> tuple[DeviceArray, DeviceArray]:
        damping = [schedule.damping for schedule in self._schedules]
        return upload(self._relevance, np.float32), upload(damping, np.float32)

    def _launch(self, kernel: str, active: Array, n_sharers: int, n_warps: int, *more: Any) -> None:
        grid = n_sharers, len(active)
        launch("dual", kernel, grid, n_warps, upload(active, np.int32), *self._state, *more)

    def _launch_planner(self, kernel: str, active: Array, *more: Any) -> None:
        arguments = upload(active, np.int32), self._n_rows, *more
        launch("dual", kernel, (1, len(active)), self._plan_warps, *arguments)


def _signed_costs(blocks: Sequence[Tasks]) -> DeviceArray:
    """Return what `Tasks.signed_costs` would for each block, expanded on the card."""
    negative_costs = blocks[0].negative_costs
    n_rows, penalty = len(negative_costs), np.concatenate([tasks.penalty for tasks in blocks])
    costs = empty((len(blocks), n_rows, LANES))
    # Scaled in float64 first, since weights and penalties may be out of float32's range.
    largest = negative_costs.max() or 1.0
    row_costs = upload(negative_costs / largest, np.float32)
    shares = upload(_in_lanes(-largest / penalty), np.float32)
    grid = sharers(n_rows), len(blocks)
    launch("layout", "fill_costs", grid, MAX_WARPS, row_costs, n_rows, shares, costs)

    positives = sp.vstack([tasks.positives for tasks in blocks], "csr")
    scaled = positives.data / np.repeat(penalty, np.diff(positives.indptr))
    _scatter(sp.csr_array((scaled, positives.indices, positives.indptr), positives.shape), costs)

    row_groups = None
    for number, tasks in enumerate(blocks):
        if tasks.factors is not None:
            if row_groups is None:
                row_groups = upload(tasks.factors.row_groups, np.int32)
            table = upload(_in_lanes(tasks.factors.table()), np.float32)
            arguments = row_groups, n_rows, table, costs[number]
            launch("layout", "scale_costs", grid[:1], MAX_WARPS, *arguments)
    return costs


def _scatter(matrix: Sparse, out: DeviceArray, width: int = LANES) -> None:
    grid = (groups(matrix.shape[0], MAX_WARPS),)
    launch("layout", "scatter", grid, MAX_WARPS, *upload_csr(matrix), *matrix.shape, width, out)


def _in_lanes(by_task: Array) -> Array:
    """Pad the last axis with zeros, to whole blocks."""
    return np.pad(by_task, [(0, 0)] * (by_task.ndim - 1) + [(0, -by_task.shape[-1] % LANES)])
