"""The kernels of dual coordinate ascent. Each visit to a row serves every lane of a block."""

import math
from typing import Any

import numpy as np

from .._runtime import Array, Rows, inlined, kernel
from . import _losses
from ._lanes import CACHE_LINE, load, prefetch, select, store, zero_like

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
def _row_add(rows: Rows, i: int, step: Any, weights: Array) -> None:
    """Add ``step`` times ``rows[i]`` to ``weights``."""
    indptr, indices, data = rows
    start, stop = _span(indptr, i)
    for p in range(start, stop):
        store(weights, indices[p], load(weights, indices[p]) + step * data[p])


@kernel
def multiply(rows: Rows, weights: Array, out: Array) -> None:
    """Set ``out = rows @ weights``."""
    for i in range(len(out)):
        store(out, i, row_dot(rows, i, weights, min(i + 1, len(out) - 1)))


@kernel
def sweep(
    rows: Rows,
    squared_norms: Array,
    heavy_values: Array,
    loss: int,
    costs: Array,
    offsets: Array,
    duals: Array,
    weights: Array,
    lags: Array,
    relevance: Array,
    totals: Array,
    order: Array,
    update: bool,
    damping: float,
    catch_up: float,
    row_gaps: Array,
    row_stiffness: Array,
) -> None:
    """Visit the rows in ``order`` and, if ``update``, take a dual step at each.

    A row's share of the duality gap is ``|c| (loss(m) - gain(a) + a m)``. Its largest share in any
    lane, times the lane's ``relevance``, goes to ``row_gaps``. ``totals`` gets the sums of the
    shares, of the primal objective, and of the stiffness capped at 1. After one pass over all rows
    with no update, the first two are exact but for ``|lag|^2 / 2``.

    ``lags`` gain ``damping`` times each step, and lose the fraction ``catch_up`` at each visit.
    """
    indptr, indices, data = rows
    gap = primal = n_responsive = zero_like(weights)
    last = len(order) - 1
    for k in range(len(order)):
        # A row's place is fetched first, then its entries, then (in row_dot) their weights.
        far, near = order[min(k + 6, last)], order[min(k + 3, last)]
        prefetch(indptr, far)
        prefetch(squared_norms, far)
        prefetch(heavy_values, far * len(lags))
        prefetch(costs, near)
        prefetch(duals, near)
        for p in range(indptr[near], indptr[near + 1] + _ENTRIES_PER_LINE - 1, _ENTRIES_PER_LINE):
            prefetch(indices, p)
            prefetch(data, p)

        i = order[k]
        signed_cost, dual = load(costs, i), load(duals, i)
        cost = abs(signed_cost)
        if not np.any(cost > 0.0):
            continue
        score = unlagged = row_dot(rows, i, weights, order[min(k + 1, last)])
        squared_norm = squared_norms[i]
        for h in range(len(lags)):
            score = score - load(lags, h) * heavy_values[i, h]
            squared_norm -= damping * heavy_values[i, h] * heavy_values[i, h]
        # Over all rows this is (|u|^2 - |lag|^2) / 2, which saves a pass over the weights.
        primal = primal + signed_cost * dual * (score - 0.5 * unlagged)
        if len(offsets):
            score = score + load(offsets, i)
        margin = select(signed_cost > 0.0, score, -score)

        share = cost * _losses.gap(loss, dual, margin)
        gap, primal = gap + share, primal + cost * _losses.value(loss, margin)
        row_gaps[i] = np.max(share * load(relevance, 0))

        stiffness = cost * squared_norm
        new_dual = _losses.ascend(loss, dual, margin, stiffness)
        response = stiffness * _losses.curvature(loss, new_dual)
        row_stiffness[i], n_responsive = np.max(response), n_responsive + np.minimum(response, 1.0)
        step = signed_cost * (new_dual - dual)
        if not update:
            continue
        for h in range(len(lags)):
            lag = load(lags, h)
            store(lags, h, lag - lag * catch_up + step * (damping * heavy_values[i, h]))
        if np.any(abs(step) > 0.0):
            store(duals, i, new_dual)
            _row_add(rows, i, step, weights)
    store(totals, 0, gap)
    store(totals, 1, primal)
    store(totals, 2, n_responsive)


@kernel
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


@kernel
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
