"""The kernels of Newton's method: the smoothed loss of one task, summed over its rows.

``costs`` are signed, and ``scores`` include any offsets. With ``smoothing`` s above 0, the loss is
``max_a [gain(a) - a m - s / 2 (a - centre)^2]``.
"""

import math

from .._runtime import Array, inlined, lean_kernel
from . import _losses

_MAX_SEARCH_STEPS = 60
_SLOPE_CUT = 0.05


@inlined
def _derivatives(loss: int, margin: float, centre: float, smoothing: float) -> tuple[float, float]:
    """Return ``-loss'`` and ``loss''``."""
    if smoothing == 0:
        dual = _losses.best_dual(loss, margin)
        return dual, _losses.curvature(loss, dual)
    dual = _losses.ascend(loss, centre, margin, smoothing)
    return dual, (_losses.curvature(loss, dual) > 0) / (smoothing + _losses.bend(loss))


@lean_kernel
def total_loss(loss: int, costs: Array, scores: Array) -> float:
    """Return the true loss."""
    total = 0.0
    for i in range(len(costs)):
        total += abs(costs[i]) * _losses.value(loss, scores[i] if costs[i] > 0 else -scores[i])
    return total


@lean_kernel
def differentiate(
    loss: int,
    costs: Array,
    scores: Array,
    centres: Array,
    smoothing: float,
    duals: Array,
    curvature: Array,
) -> float:
    """Fill ``duals`` and the rows' ``curvature``; return the duality gap that smoothing causes."""
    gap = 0.0
    for i in range(len(costs)):
        margin = scores[i] if costs[i] > 0 else -scores[i]
        duals[i], bend = _derivatives(loss, margin, centres[i], smoothing)
        curvature[i] = abs(costs[i]) * bend
        if smoothing:
            gap += abs(costs[i]) * _losses.gap(loss, duals[i], margin)
    return gap


@lean_kernel
def line_search(
    loss: int,
    costs: Array,
    scores: Array,
    centres: Array,
    smoothing: float,
    shifts: Array,
    first_slope: float,
    inner: float,
    length: float,
) -> float:
    """Nearly minimise the objective along p: Newton's method on the slope, or bisection.

    ``shifts`` are p's scores, ``inner`` is ``u.p`` and ``length`` is ``p.p``.
    """
    step, low, high = 1.0, 0.0, math.inf
    for _ in range(_MAX_SEARCH_STEPS if first_slope < 0 else 0):
        slope, bend = inner + step * length, length
        for i in range(len(costs)):
            score = scores[i] + step * shifts[i]
            margin = score if costs[i] > 0 else -score
            dual, curvature = _derivatives(loss, margin, centres[i], smoothing)
            slope -= costs[i] * shifts[i] * dual
            bend += abs(costs[i]) * shifts[i] ** 2 * curvature
        if abs(slope) <= -_SLOPE_CUT * first_slope:
            return step
        low, high = (step, high) if slope < 0 else (low, step)
        guess = step - slope / bend
        step = guess if low < guess < high else (low + high) / 2
    return low
