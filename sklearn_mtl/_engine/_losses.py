"""The losses, as functions of the margin ``m = y * score``, and their duals.

Each loss is written as ``loss(m) = max_a [gain(a) - a m]``, and the best ``a`` is ``-loss'(m)``:

=================  ================  ==============================  ============
loss               loss(m)           gain(a)                         range of a
=================  ================  ==============================  ============
``log_loss``       log(1 + exp(-m))  -a log(a) - (1 - a) log(1 - a)  0 to 1
``hinge``          max(0, 1 - m)     a                               0 to 1
``squared_hinge``  max(0, 1 - m)^2   a - a^2 / 4                     0 and up
``squared_error``  (1 - m)^2         a - a^2 / 4                     any
=================  ================  ==============================  ============

The same functions run on arrays when Python calls them, and on lanes or scalars in kernels. The
loss is an integer code because numba cannot cache a kernel that takes a function.
"""

from typing import Any

import numpy as np

from .._runtime import Array, inlined
from ._lanes import select

LOG_LOSS, HINGE, SQUARED_HINGE, SQUARED_ERROR = range(4)
LOSSES = {
    "log_loss": LOG_LOSS,
    "hinge": HINGE,
    "squared_hinge": SQUARED_HINGE,
    "squared_error": SQUARED_ERROR,
}

# Far smaller numbers would become subnormal in float32 products, which is very slow.
_LOWEST_EXPONENT = -46.0
_TINY = 1e-20


@inlined
def _decay(margin: Any) -> Any:
    return np.exp(np.maximum(-abs(margin), _LOWEST_EXPONENT))


@inlined
def _clip(loss: int, dual: Any) -> Any:
    if loss == SQUARED_ERROR:
        return dual
    return np.minimum(np.maximum(dual, 0.0), 1.0 if loss == HINGE else np.inf)


@inlined
def value(loss: int, margin: Any) -> Any:
    """Return ``loss(m)``."""
    if loss == LOG_LOSS:
        return np.maximum(-margin, 0.0) + np.log1p(_decay(margin))
    shortfall = 1.0 - margin if loss == SQUARED_ERROR else np.maximum(1.0 - margin, 0.0)
    return shortfall if loss == HINGE else shortfall * shortfall


@inlined
def gain(loss: int, dual: Any) -> Any:
    """Return ``gain(a)``."""
    if loss == LOG_LOSS:
        small = np.maximum(np.minimum(dual, 1.0 - dual), _TINY)
        return -small * np.log(small) - (1.0 - small) * np.log1p(-small)
    return dual if loss == HINGE else dual - 0.25 * dual * dual


@inlined
def bend(loss: int) -> float:
    """Return ``-gain''``, which is constant for all but the logistic loss."""
    return _TINY if loss == HINGE else 0.5


@inlined
def gap(loss: int, dual: Any, margin: Any) -> Any:
    """Return how far ``dual`` is from the maximum in ``loss(m)``: a row's share of the gap."""
    return value(loss, margin) - gain(loss, dual) + dual * margin


@inlined
def best_dual(loss: int, margin: Any) -> Any:
    """Return ``-loss'(m)``, the dual variable that suits a margin."""
    if loss == LOG_LOSS:
        decay = _decay(margin)
        return select(margin > 0.0, decay, 1.0) / (1.0 + decay)
    if loss == HINGE:
        return select(margin > 1.0, 0.0, 1.0)
    return _clip(loss, 2.0 - 2.0 * margin)


@inlined
def curvature(loss: int, dual: Any) -> Any:
    """Return ``loss''(m)`` at the margin that suits ``dual``; for the hinge, 1 on its corner."""
    if loss == LOG_LOSS:
        return dual * (1.0 - dual)
    if loss == HINGE:
        return select(dual * (1.0 - dual) > 0.0, 1.0, 0.0)
    if loss == SQUARED_HINGE:
        return select(dual > 0.0, 2.0, 0.0)
    return 0.0 * dual + 2.0


def feasible(loss: int, dual: Array, out: Array | None = None) -> Array:
    """Return the nearest duals within their range."""
    low, high = -np.inf if loss == SQUARED_ERROR else 0, 1 if loss in (LOG_LOSS, HINGE) else np.inf
    return dual.clip(low, high, out)


def room(loss: int, dual: Any) -> Any:
    """Return how far ``dual`` may move either way within its range, or somewhat less."""
    if loss == SQUARED_ERROR:
        return np.ones_like(dual)
    return dual if loss == SQUARED_HINGE else dual * (1 - dual)


@inlined
def ascend(loss: int, dual: Any, margin: Any, stiffness: Any) -> Any:
    """Return the ``b`` that maximises ``gain(b) - b m - stiffness / 2 (b - dual)^2``.

    For the logistic loss there is no closed form. The step then maximises a quadratic lower bound,
    valid between ``dual`` and the best dual, so it always ascends and needs no inner iteration.
    """
    if loss == LOG_LOSS:
        best = best_dual(loss, margin)
        steepest = np.minimum(np.maximum(np.minimum(dual, best), 0.5), np.maximum(dual, best))
        return dual + (best - dual) / (1.0 + stiffness * curvature(loss, steepest))
    return _clip(loss, dual + (1.0 - margin - bend(loss) * dual) / (bend(loss) + stiffness))
