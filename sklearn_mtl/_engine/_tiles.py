"""The sweep of dual coordinate ascent over dense rows, four at a time.

A visit to one dense row is bound by reading and writing all weights. A *tile* of rows shares that
traffic, as in a matrix product. Its steps are still taken one after another: each moves the scores
of the later rows by their inner product with its own.

Rows may also have sparse entries, which are visited as `sweep` does. The weights are then those of
the dense coordinates, the sparse ones and the heavy directions, in that order.
"""

from functools import cache

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba.extending import register_jitable

from .._runtime import Array, Rows, inlined, lean_kernel
from ._lanes import CACHE_LINE, as_lanes, load, prefetch, store, zero_like
from ._sweeps import Lanes, move_heavy, row_add, row_dot, visit

TILE = 4


def in_strips(array: Array) -> Array:
    """View float32 rows as records of as many lanes as the registers can hold for a whole tile."""
    return as_lanes(array.reshape(-1, min(array.shape[1], _strip_width())))


@cache
def _strip_width() -> int:
    return 32 if get_host_cpu_features().get("avx512f") else 16


@inlined
def _score(rows: Array, tile: Array, weights: Array, n_heavy: int, out: Array) -> None:
    """Set ``out = rows[tile] @ weights``, both `in_strips`, without the sparse coordinates."""
    x0, x1, x2, x3 = rows[tile[0]], rows[tile[1]], rows[tile[2]], rows[tile[3]]
    n_strips = len(out) // TILE
    n_light, n_sparse = len(x0) - n_heavy, len(weights) // n_strips - len(x0)
    for strip in range(n_strips):
        s0 = s1 = s2 = s3 = zero_like(weights)
        for start, stop, skip in (0, n_light, 0), (n_light, len(x0), n_sparse):
            place = (start + skip) * n_strips + strip
            for j in range(np.uint64(start), np.uint64(stop)):
                w = load(weights, place)
                s0, s1, s2, s3 = s0 + w * x0[j], s1 + w * x1[j], s2 + w * x2[j], s3 + w * x3[j]
                place += n_strips
        store(out, strip, s0)
        store(out, strip + n_strips, s1)
        store(out, strip + 2 * n_strips, s2)
        store(out, strip + 3 * n_strips, s3)


# Sums in any order, so that LLVM can use vector instructions.
@register_jitable(fastmath={"reassoc", "contract"}, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _couple(rows: Array, tile: Array, mobility: Array, out: Array) -> None:
    """Set the lower triangle of ``out`` to ``rows[tile] @ diag(mobility) @ rows[tile].T``."""
    x0, x1, x2, x3 = rows[tile[0]], rows[tile[1]], rows[tile[2]], rows[tile[3]]
    g00 = g10 = g11 = g20 = g21 = g22 = g30 = g31 = g32 = g33 = np.float32(0)
    for j in range(len(mobility)):
        a, b, c, d, m = x0[j], x1[j], x2[j], x3[j], mobility[j]
        g00, g10, g20, g30 = g00 + m * a * a, g10 + m * a * b, g20 + m * a * c, g30 + m * a * d
        g11, g21, g31 = g11 + m * b * b, g21 + m * b * c, g31 + m * b * d
        g22, g32, g33 = g22 + m * c * c, g32 + m * c * d, g33 + m * d * d
    out[0, 0], out[1, 0], out[2, 0], out[3, 0] = g00, g10, g20, g30
    out[1, 1], out[2, 1], out[3, 1] = g11, g21, g31
    out[2, 2], out[3, 2], out[3, 3] = g22, g32, g33


@inlined
def _add_light(rows: Array, tile: Array, steps: Array, weights: Array, n_light: int) -> None:
    """Add ``rows[tile, :n_light].T @ steps`` to the weights, both `in_strips`."""
    x0, x1, x2, x3 = rows[tile[0]], rows[tile[1]], rows[tile[2]], rows[tile[3]]
    n_strips = len(steps) // TILE
    for strip in range(n_strips):
        s0, s1 = load(steps, strip), load(steps, strip + n_strips)
        s2, s3 = load(steps, strip + 2 * n_strips), load(steps, strip + 3 * n_strips)
        place = strip
        for j in range(np.uint64(n_light)):
            w = load(weights, place)
            store(weights, place, w + s0 * x0[j] + s1 * x1[j] + s2 * x2[j] + s3 * x3[j])
            place += n_strips


@inlined
def _add_heavy(
    rows: Array,
    tile: Array,
    steps: Array,
    weights: Array,
    lags: Array,
    mobility: Array,
    catch_up: Array,
) -> None:
    """Add the rest of ``rows[tile].T @ steps`` to the heavy weights and their lags."""
    x0, x1, x2, x3 = rows[tile[0]], rows[tile[1]], rows[tile[2]], rows[tile[3]]
    s0, s1, s2, s3 = load(steps, 0), load(steps, 1), load(steps, 2), load(steps, 3)
    for h in range(len(lags)):
        k = np.uint64(len(x0) - len(lags) + h)
        push = s0 * x0[k] + s1 * x1[k] + s2 * x2[k] + s3 * x3[k]
        move_heavy(weights, lags, h, push, mobility[k], np.float32(TILE) * catch_up[h])


@lean_kernel
def sweep_tiles(
    rows: Array,
    rest: Rows,
    rest_norms: Array,
    tile: Array,
    coupling: Array,
    scratch: Array,
    strips: tuple[Array, Array],
    loss: int,
    lanes: Lanes,
    order: Array,
    update: bool,
    mobility: Array,
    catch_up: Array,
    notes: Array,
) -> None:
    """Do as `sweep` does. ``tile``, ``coupling`` and ``scratch`` are room for `TILE` rows.

    ``rest`` has the rows' sparse entries, unless their ``rest_norms`` are empty. ``strips`` are
    the weights and ``scratch`` again, `in_strips`.
    """
    costs, _, duals, weights, lags, _, _ = lanes
    width, k = rows.shape[1], 0
    while k < len(order):
        n_found = 0
        while k < len(order) and n_found < TILE:
            tile[n_found] = order[k]
            n_found += 1 if np.any(abs(load(costs, order[k])) > 0.0) else 0
            k += 1
        _score(rows, tile, strips[0], len(lags), strips[1])
        if update:
            _couple(rows, tile, mobility, coupling)

        # A row's score in scratch gives way to its step.
        for r in range(TILE):
            ahead = order[min(k + r, len(order) - 1)]
            prefetch(costs, ahead)
            prefetch(duals, ahead)
            for p in range(ahead * width, (ahead + 1) * width, CACHE_LINE // 4):
                prefetch(rows, p)
            step = zero_like(weights)
            if r < n_found:
                i, score, squared_norm = tile[r], load(scratch, r), coupling[r, r]
                if len(rest_norms):
                    upcoming = tile[r + 1] if r + 1 < n_found else order[min(k, len(order) - 1)]
                    score = score + row_dot(rest, i, weights, upcoming)
                    squared_norm += rest_norms[i]
                for earlier in range(r if update else 0):
                    score = score + load(scratch, earlier) * coupling[r, earlier]
                step = visit(loss, lanes, i, score, squared_norm, update, notes)
                if update and len(rest_norms):
                    row_add(rest, i, step, weights)
            store(scratch, r, step)
        if update:
            _add_light(rows, tile, strips[1], strips[0], width - len(lags))
            _add_heavy(rows, tile, scratch, weights, lags, mobility, catch_up)
