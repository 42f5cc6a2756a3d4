"""Dual coordinate ascent on a block of tasks.

A visit to row i maximises ``D`` (see `Block`) over ``a_i`` alone, in every lane at once (Hsieh et
al. 2008; Shalev-Shwartz and Zhang 2013). `Schedule` picks the rows.

A *heavy* direction (see `Split`) lets every step jolt the scores of all other rows. So the primal
point ``u = u(a) - lag`` takes only a small part of a step there at once, and the rest over the
following visits. This is the proximal point method with a steadily moving centre. It saves about a
third of the visits on text, and makes an unscaled column behave like a scaled one. The gap is::

    P(u) - D(a) = |lag|^2 / 2 + sum_i |c_i| (loss(m_i) - gain(a_i) + a_i m_i)

An unscaled column magnifies its lag too much for that to become small. But any duals bound the
optimum, so the gap is then measured at nearby ones that have next to no lag: see `balance`.
"""

from functools import cached_property, partial

import numpy as np

from .._runtime import Array, Rows
from . import _lanes, _losses
from ._design import Design
from ._heavy import Split
from ._lanes import as_lanes
from ._schedule import FOCUS_SHARE, MAX_DAMPING, OPENING_SHARE, Schedule, Step, opening_visits
from ._sweeps import draw_order, multiply_transposed, plan_visits, sweep
from ._tasks import Block, relative_gaps
from ._tiles import TILE, in_strips, sweep_tiles
from ._unscaled import Leaps, balance

#: float32 cannot certify a much smaller relative gap.
FINEST_TOL = 1e-5

#: The part of the lag that one sweep makes up.
CATCH_UP = 0.5
#: Unscaled directions have further to go, and oscillate unless they lag less than the others.
_UNSCALED_MOBILITY, _UNSCALED_CATCH_UP = 4.0, 0.8

#: A full sweep shuffles runs of up to this many rows, which memory delivers faster.
_RUN = 32
_MIN_RUNS = 1000
#: In `DualAscent.focus`.
_FOCUSED_SWEEPS = 2

#: Duals, and the heavy weights unless they are just those that the duals give.
type State = tuple[Array, Array | None]


class DualAscent:
    """The state of the solver for one block.

    Attributes
    ----------
    gaps : ndarray of shape (width,)
        Relative duality gaps after the last iteration.
    sums : ndarray of shape (n_coordinates, width)
        The primal point after the last iteration.
    passes : float
        The work so far, in passes over the rows.
    """

    def __init__(
        self, design: Design, block: Block, tol: float, seed: int, state: State | None = None
    ) -> None:
        self._design, self._block = design, block
        self._random = np.random.default_rng(seed)
        n_rows, width = block.costs.shape
        self.gaps, self.passes = np.full(width, np.inf), 0.0
        self._split = split = design.split
        n_coordinates, n_heavy = design.shape[1], len(split.scales)
        # During sweeps `sums` is the light part of the point, and the heavy part follows it.
        weights = _lanes.zeros(n_coordinates + n_heavy, width)
        self.sums, self._heavy = weights[:n_coordinates], weights[n_coordinates:]
        self._duals, self._lags = _lanes.zeros(n_rows, width), _lanes.zeros(n_heavy, width)
        self._relevance, self._totals = _lanes.zeros(1, width), _lanes.zeros(3, width)
        self._notes, self._visits = np.zeros((2, n_rows), np.float32), np.zeros(n_rows, np.float32)
        self._order = np.empty(2 * n_rows, np.int64)
        arrays = block.costs, block.offsets, self._duals, weights, self._lags, self._relevance
        self._lanes = tuple(map(as_lanes, (*arrays, self._totals)))
        if is_tiled := isinstance(split.rows, np.ndarray):
            room = np.zeros(TILE, np.int64), np.zeros((TILE, TILE), np.float32)
            scratch = _lanes.zeros(TILE, width)
            views = as_lanes(scratch), (in_strips(weights), in_strips(scratch))
            self._kernel = partial(sweep_tiles, split.rows, *_rest(split), *room, *views)
        else:
            rows = split.rows.indptr, split.rows.indices, split.rows.data
            self._kernel = partial(sweep, rows, split.light_norms, split.support, split.values)
        self._mobility = np.ones(split.rows.shape[1] if is_tiled else n_heavy, np.float32)
        self._catch_up = np.where(split.scales < 1, _UNSCALED_CATCH_UP * split.scales, CATCH_UP)
        self._damping = -1.0  # That which the mobility was last set for.
        self.restart(tol, state)

    def iterate(self) -> None:
        """Follow the schedule up to its next measurement."""
        self.sums[self._split.support], step = self._light, None
        if self._split.is_unscaled and self._is_measured:
            self._leaps.take(self._duals, self._heavy, self._lags, self.gaps > self._tol)
        while step is not Step.MEASURE:
            step = self._schedule.step
            if step is Step.MEASURE:
                self._measure()
            else:
                self._sweep(self._rows_for(step), step)
            gap, primal, n_responsive = self._totals
            if step is not Step.FOCUSED:
                self._relevance[0] = relevance(primal)
            self._schedule.advance(gap * self._relevance[0], n_responsive, self.passes)
        self._gather()

    def survey(self) -> Array:
        """Take a full sweep, and no measurement. Return the relative gaps that it started from."""
        self.sums[self._split.support] = self._light
        self._sweep(self._survey_order, Step.FULL)
        gap, primal, n_responsive = self._totals
        self._relevance[0] = relevance(primal)
        self._schedule.adapt(n_responsive)
        self._gather()
        return (gap + _inner(self._lags, self._lags) / 2) * self._relevance[0]

    @cached_property
    def _survey_order(self) -> Array:
        return self._rows_for(Step.FULL)

    def focus(self) -> None:
        """Settle the rows in which `survey` found the gap."""
        self.sums[self._split.support] = self._light
        for _ in range(_FOCUSED_SWEEPS):
            self._sweep(self._rows_for(Step.FOCUSED), Step.FOCUSED)
        self._gather()

    def state(self) -> tuple[Array, Array]:
        """Return copies of the duals and the heavy weights."""
        return self._duals.copy(), self._heavy.copy()

    def restart(self, tol: float, state: State | None = None) -> None:
        """Begin from a `State` or afresh, as after a change to the block's costs or offsets."""
        block, split, is_used = self._block, self._split, self.passes > 0
        self._tol, self.passes, self._is_measured = max(tol, FINEST_TOL), 0.0, False
        self._schedule, self._leaps = Schedule(self._tol), Leaps(block, split)
        if state is not None:
            duals, heavy = state
            _losses.feasible(block.loss, duals, self._duals)
            factors = block.costs * self._duals
            self.sums[:], sums = self._light_sums(factors), split.values.T @ factors
            self._heavy[:] = sums if heavy is None else heavy
            self._lags[:] = sums - self._heavy
            self._schedule.damping = MAX_DAMPING if heavy is None else self._damping
        else:
            if is_used:
                self.sums[:] = self._heavy[:] = self._lags[:] = self._duals[:] = 0
            if block.start is None:
                self._open()
            else:
                self._resume(block.start)
            self._relevance[0] = relevance(self._totals[1])
        self._light = self.sums[split.support]

    def _gather(self) -> None:
        """Add the heavy part of the point to `sums`."""
        support, directions = self._split.support, self._split.directions
        self._light = self.sums[support]
        # Rounding leaves a trace of the heavy directions in the light part of dense rows.
        self.sums[support] += directions @ (self._heavy - directions.T @ self._light)

    def _measure(self) -> None:
        """Set the gaps by a pass that takes no steps."""
        duals, lags, light_lags = self._duals, self._lags, np.zeros_like(self.sums[:0])
        if self._split.is_unscaled:
            duals = self._duals.copy()
            change, lags = balance(self._block, self._split, duals, lags)
            self._duals += change
            light_lags = self._light_sums(self._block.costs * change)
        self._sweep(self._rows_for(Step.MEASURE), Step.MEASURE)
        # The sweep took u(a).u for |u|^2.
        gap, primal, _ = self._totals
        primal -= _inner(lags, self._heavy) / 2
        primal -= _inner(light_lags, self.sums[: len(light_lags)]) / 2
        behind = (_inner(lags, lags) + _inner(light_lags, light_lags)) / 2
        self.gaps, self._is_measured = relative_gaps(gap + behind, primal), True
        if duals is not self._duals:
            self._duals[:] = duals

    def _light_sums(self, factors: Array) -> Array:
        """Return the light part of ``rows.T @ factors``."""
        split, sums = self._split, _lanes.zeros(*self.sums.shape)
        is_tiled = isinstance(split.rows, np.ndarray)
        if split.rest or not is_tiled:
            rows = split.rest[0] if split.rest else split.rows
            arrays = rows.indptr, rows.indices, rows.data
            multiply_transposed(arrays, as_lanes(factors), as_lanes(sums))
        sums[split.support] = split.rows[:, : len(split.support)].T @ factors if is_tiled else 0
        return sums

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
        split, factors = self._split, block.costs * self._duals
        self.sums[:], sums = self._light_sums(factors), split.values.T @ factors
        guess = split.directions.T @ start[split.support]
        self._heavy[:] = guess + split.scales[:, None] * (sums - guess)
        self._lags[:] = sums - self._heavy
        self._sweep(self._rows_for(Step.MEASURE), Step.MEASURE)

    def _rows_for(self, step: Step) -> Array:
        n_rows = len(self._visits)
        if step is Step.MEASURE:
            return np.arange(n_rows)
        if step is Step.FOCUSED:
            # Dense rows all overlap, which spreads the gap over more of them.
            share = FOCUS_SHARE * (4 if isinstance(self._split.rows, np.ndarray) else 1)
            plan_visits(*self._notes, share * n_rows, self._visits)
            return self._draw()
        if (run := min(_RUN, 1 + n_rows // _MIN_RUNS)) == 1:
            return self._random.permutation(n_rows)
        starts = self._random.permutation(np.arange(0, n_rows, run))
        order = (starts[:, None] + np.arange(run)).ravel()
        return order[order < n_rows]

    def _draw(self) -> Array:
        count = draw_order(self._visits, self._random.bit_generator.random_raw() >> 1, self._order)
        return self._order[:count]

    def _sweep(self, order: Array, step: Step) -> None:
        if (damping := self._schedule.damping) != self._damping:
            scales, prompt, self._damping = self._split.scales, 1 - damping, damping
            mobility = np.where(scales < 1, min(_UNSCALED_MOBILITY * prompt, 1) * scales, prompt)
            self._mobility[len(self._mobility) - len(scales) :] = mobility
        update = step is not Step.MEASURE
        catch_up = (self._catch_up / max(len(order), 1)).astype(np.float32)
        self._totals[:] = 0
        self._kernel(
            self._block.loss, self._lanes, order, update, self._mobility, catch_up, self._notes
        )
        self.passes += len(order) / len(self._visits)


def _rest(split: Split) -> tuple[Rows, Array]:
    """Return the sparse entries beside dense rows, and their norms, as `sweep_tiles` takes them."""
    if split.rest is None:
        nothing = np.empty(0, np.int32), np.empty(0, np.float32)
        return (nothing[0], *nothing), nothing[1]
    rows, norms = split.rest
    return (rows.indptr, rows.indices, rows.data), norms


def _inner(left: Array, right: Array) -> Array:
    return np.einsum("jt,jt->t", left, right, dtype=np.float64)


def measured_gaps(gap: Array, primal: Array, lags: Array) -> Array:
    """Return the relative gaps, from a measurement's totals and heavy coordinates x lanes."""
    behind = np.square(lags, dtype=np.float64).sum(axis=-2) / 2
    return relative_gaps(gap + behind, primal + behind)


def relevance(primal: Array) -> Array:
    """Return the factors that make each lane's gap a relative one."""
    return 1 / np.maximum(np.abs(primal), 1e-30)
