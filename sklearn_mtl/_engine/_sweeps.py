"""The kernels of dual coordinate ascent. Each visit to a row serves every lane of a block."""

import math
from typing import Any

import numpy as np

from .._runtime import Array, Rows, inlined, lean_kernel
from . import _losses
from ._lanes import CACHE_LINE, load, prefetch, select, store, zero_like

#: A block's costs, offsets, duals, weights, lags, relevance and totals, from `as_lanes`.
Lanes = tuple[Array, ...]

MAX_VISITS = 30.0
_ENTRIES_PER_LINE = CACHE_LINE // 4


@inlined
def _span(indptr: Array, i: int) -> tuple[Any, Any]:
    # Unsigned positions spare numba's test for negative indices.
    return np.uint64(indptr[i]), np.uint64(indptr[i + 1])


@inlined
def row_dot(rows: Rows, i: int, weights: Array, next_i: int) -> Any:
    """Return ``rows[i] @ weights``, and start fetching the weights of ``rows[next_i]``."""
    indptr, indices, data = rows
    start, stop = _span(indptr, i)
    ahead, last = _span(indptr, next_i)
    total = zero_like(weights)
    for p in range(start, stop):
        if ahead < last:
            prefetch(weights, indices[ahead])
            ahead += np.uint64(1)
        total = total + load(weights, indices[p]) * data[p]
    for p in range(ahead, last):
        prefetch(weights, indices[p])
    return total


@inlined
def row_add(rows: Rows, i: int, step: Any, weights: Array) -> None:
    """Add ``step`` times ``rows[i]`` to ``weights``."""
    indptr, indices, data = rows
    start, stop = _span(indptr, i)
    for p in range(start, stop):
        store(weights, indices[p], load(weights, indices[p]) + step * data[p])


@lean_kernel
def multiply(rows: Rows, weights: Array, out: Array) -> None:
    """Set ``out = rows @ weights``."""
    for i in range(len(out)):
        store(out, i, row_dot(rows, i, weights, min(i + 1, len(out) - 1)))


@lean_kernel
def multiply_transposed(rows: Rows, factors: Array, out: Array) -> None:
    """Add ``rows.T @ factors`` to ``out``."""
    for i in range(len(factors)):
        row_add(rows, i, load(factors, i), out)


@inlined
def visit(
    loss: int, lanes: Lanes, i: int, score: Any, squared_norm: float, update: bool, notes: Array
) -> Any:
    """Account for row i and return its step, ``c`` times the change of its dual if ``update``.

    A row's share of the duality gap is ``|c| (loss(m) - gain(a) + a m)``. Its largest share in any
    lane, times the lane's relevance, goes to ``notes[0]``, and its largest stiffness to
    ``notes[1]``. The totals gain the share, the row's part of the primal objective, and the
    stiffness capped at 1.
    """
    costs, offsets, duals, _, _, relevance, totals = lanes
    signed_cost, dual = load(costs, i), load(duals, i)
    cost = abs(signed_cost)
    # Over all rows this is u(a).u / 2, which saves a pass over the weights.
    penalty = signed_cost * dual * score * 0.5
    if len(offsets):
        score = score + load(offsets, i)
    margin = select(signed_cost > 0.0, score, -score)
    value = _losses.value(loss, margin)
    share = cost * (value - _losses.gain(loss, dual) + dual * margin)

    stiffness = cost * squared_norm
    new_dual = _losses.ascend(loss, dual, margin, stiffness)
    response = stiffness * _losses.curvature(loss, new_dual)
    notes[0, i], notes[1, i] = np.max(share * load(relevance, 0)), np.max(response)
    store(totals, 0, load(totals, 0) + share)
    store(totals, 1, load(totals, 1) + (cost * value + penalty))
    store(totals, 2, load(totals, 2) + np.minimum(response, 1.0))
    if update:
        store(duals, i, new_dual)
    return signed_cost * (new_dual - dual)


@inlined
def move_heavy(
    weights: Array, lags: Array, h: int, push: Any, mobility: float, catch_up: float
) -> None:
    """Share ``push`` between heavy weight h, which is among the last, and its lag."""
    place, lag = len(weights) - len(lags) + h, load(lags, h)
    move = push * mobility + lag * catch_up
    store(weights, place, load(weights, place) + move)
    store(lags, h, lag + (push - move))


@lean_kernel
def sweep(
    rows: Rows,
    light_norms: Array,
    support: Array,
    heavy_values: Array,
    loss: int,
    lanes: Lanes,
    order: Array,
    update: bool,
    mobility: Array,
    catch_up: Array,
    notes: Array,
) -> None:
    """`visit` the rows of a `Split` in ``order`` and, if ``update``, take a dual step at each.

    A heavy weight takes the part ``mobility`` of a step at once, and ``catch_up`` of its lag at
    each visit. The light weights at ``support`` stay zero.
    """
    indptr, indices, data = rows
    costs, _, duals, weights, lags, _, _ = lanes
    last, n_light = len(order) - 1, len(weights) - len(lags)
    for k in range(len(order)):
        # A row's place is fetched first, then its entries, then (in row_dot) their weights.
        far, near = order[min(k + 6, last)], order[min(k + 3, last)]
        prefetch(indptr, far)
        prefetch(light_norms, far)
        prefetch(heavy_values, far * len(lags))
        prefetch(costs, near)
        prefetch(duals, near)
        for p in range(indptr[near], indptr[near + 1] + _ENTRIES_PER_LINE - 1, _ENTRIES_PER_LINE):
            prefetch(indices, p)
            prefetch(data, p)

        i = order[k]
        if not np.any(abs(load(costs, i)) > 0.0):
            continue
        score, squared_norm = row_dot(rows, i, weights, order[min(k + 1, last)]), light_norms[i]
        for h in range(len(lags)):
            score = score + load(weights, n_light + h) * heavy_values[i, h]
            squared_norm += mobility[h] * heavy_values[i, h] * heavy_values[i, h]
        step = visit(loss, lanes, i, score, squared_norm, update, notes)
        if not update:
            continue
        if np.any(abs(step) > 0.0):
            row_add(rows, i, step, weights)
        for h in range(len(lags)):
            move_heavy(weights, lags, h, step * heavy_values[i, h], mobility[h], catch_up[h])
            store(weights, support[h], zero_like(weights))


@lean_kernel
def plan_visits(row_gaps: Array, row_stiffness: Array, budget: float, visits: Array) -> None:
    """Fill ``visits`` with how often each row deserves a visit.

    ``budget`` visits go to rows by their share of the gap. A stiff row, whose margin reacts
    strongly to its neighbours' steps, gets one even while its own gap is closed.
    """
    total = np.float64(0)
    for i in range(len(visits)):
        gap = max(row_gaps[i], np.float32(0))
        visits[i] = math.sqrt(gap * (np.float32(1) + row_stiffness[i]))
        total += visits[i]
    scale = budget / total if total > 0 else 0.0
    for i in range(len(visits)):
        visits[i] = max(min(visits[i] * scale, MAX_VISITS), min(2 * row_stiffness[i], 1.0))


@lean_kernel
def draw_order(visits: Array, seed: int, order: Array) -> int:
    """Fill ``order`` with about ``visits[i]`` copies of each i, shuffled; return their number."""
    state = np.uint64(seed)
    owed, count = (seed % 1024) / 1024, 0
    for i in range(len(visits)):
        owed += visits[i]
        while count + 1 <= owed and count < len(order):
            # Knuth's 64-bit congruential generator drives an inside-out Fisher-Yates shuffle.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            place = ((state >> np.uint64(32)) * np.uint64(count + 1)) >> np.uint64(32)
            order[count] = order[place]
            order[place] = i
            count += 1
    return count
