"""The kernels of dual coordinate ascent. Each visit to a row serves every lane of a block."""

import math
from typing import Any

import numpy as np

from .._jit import inlined, kernel
from .._typing import Array, Rows
from . import _losses
from ._lanes import CACHE_LINE, load, prefetch, store, zero_like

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
    loss: int,
    costs: Array,
    offsets: Array,
    duals: Array,
    weights: Array,
    order: Array,
    update: bool,
    relevance: Array,
    row_gaps: Array,
    row_stiffness: Array,
    totals: Array,
) -> None:
    """Visit the rows in ``order`` and, if ``update``, take a dual step at each.

    A row's share of the duality gap is ``|c| (loss(m) - gain(a) + a m)``. Its largest share in any
    lane, times the lane's ``relevance``, goes to ``row_gaps``. ``totals`` gets the sums of the
    shares and of the primal objective, which are exact for one pass over all rows with no update.
    """
    indptr, indices, data = rows
    gap = primal = zero_like(weights)
    last = len(order) - 1
    for k in range(len(order)):
        # A row's place is fetched first, then its entries, then (in row_dot) their weights.
        far, near = order[min(k + 6, last)], order[min(k + 3, last)]
        prefetch(indptr, far)
        prefetch(squared_norms, far)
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
        score = row_dot(rows, i, weights, order[min(k + 1, last)])
        # |u|^2 is the sum of c a u.x over the rows, which saves a pass over the weights.
        primal = primal + 0.5 * signed_cost * dual * score
        if len(offsets):
            score = score + load(offsets, i)
        margin = np.where(signed_cost > 0.0, score, -score)

        share = cost * _losses.gap(loss, dual, margin)
        gap, primal = gap + share, primal + cost * _losses.value(loss, margin)
        row_gaps[i] = np.max(share * load(relevance, 0))

        stiffness = cost * squared_norms[i]
        new_dual = _losses.ascend(loss, dual, margin, stiffness)
        row_stiffness[i] = np.max(stiffness * _losses.curvature(loss, new_dual))
        step = signed_cost * (new_dual - dual)
        if update and np.any(abs(step) > 0.0):
            store(duals, i, new_dual)
            _row_add(rows, i, step, weights)
    store(totals, 0, gap)
    store(totals, 1, primal)


@kernel
def plan_visits(row_gaps: Array, row_stiffness: Array, budget: float, visits: Array) -> float:
    """Fill ``visits`` with how often each row deserves a visit; return the sum of the gaps.

    ``budget`` visits go to rows by their share of the gap. A stiff row, whose margin reacts
    strongly to its neighbours' steps, gets one even while its own gap is closed.
    """
    total_gap = total = np.float64(0)
    for i in range(len(visits)):
        gap = max(row_gaps[i], np.float32(0))
        visits[i] = math.sqrt(gap * (np.float32(1) + row_stiffness[i]))
        total_gap += gap
        total += visits[i]
    scale = budget / total if total > 0 else 0.0
    for i in range(len(visits)):
        visits[i] = max(min(visits[i] * scale, MAX_VISITS), min(2 * row_stiffness[i], 1.0))
    return total_gap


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
