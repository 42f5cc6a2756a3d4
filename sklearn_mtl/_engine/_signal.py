"""How much of the objective is at stake in the features' weights.

A relative duality gap g leaves the scores uncertain by about ``sqrt(g)``. That is harmless while
the features move the scores by about 1. On small features, or under a strong penalty, they move
them by some s << 1, the intercept holds nearly all of the objective, and its error alone can decide
which class wins. The gap must then fall to ``tol * s^2``.

The *signal* s of a task is the length of its weights' effects, ``|w_j| reach_j``, without the
intercept's. Tasks are compared with each other, so a block goes by its strongest.
"""

from functools import cached_property
from typing import Any

import numpy as np

from .._runtime import Array, Rows, lean_kernel, squared
from ._design import Design
from ._lanes import as_lanes, zero_like
from ._losses import LOG_LOSS
from ._sweeps import row_dot
from ._tasks import Tasks

#: A smaller relative gap would not show in float32 weights.
_FINEST_GAP = 1e-12
_LOOK_AHEAD = 24


def stake(squared_signal: Any, loss: int, tol: float) -> Any:
    """Return the factor, at most 1, by which a relative gap must be smaller than ``tol``."""
    return np.clip(squared_signal / _ample(loss), min(_FINEST_GAP / tol, 1), 1)


def _ample(loss: int) -> float:
    """Return the squared signal that needs no smaller gap. Logistic scores have a wider range."""
    return 1.0 if loss == LOG_LOSS else 0.04


class Signal:
    """The squared signal of one block of tasks."""

    def __init__(self, design: Design, tasks: Tasks, loss: int) -> None:
        self._design, self._tasks, self._loss = design, tasks, loss

    def measure(self, coordinates: Array) -> float:
        """Return that of coordinates x lanes, or less if that is ample already."""
        readout, ample = self._design.readout, np.float32(_ample(self._loss))
        rows = readout.indptr, readout.indices, readout.data
        return _squared_signal(rows, self._design.reach, as_lanes(coordinates), ample)

    def stake(self, measured: float, tol: float) -> float:
        """Return `stake` for the ``measured`` coordinates with the prior."""
        if measured >= _ample(self._loss) or not self._tasks.positives.data.any():
            return 1.0  # With no positive row, there is nothing for the features to tell.
        return float(stake(measured + self._of_prior, self._loss, tol))

    @cached_property
    def _of_prior(self) -> float:
        if self._tasks.prior is None:
            return 0.0
        reach = np.nan_to_num(self._design.reach.astype(np.float64), posinf=0)
        return float((squared(self._tasks.prior[:, self._design.used]) @ reach**2).max())


@lean_kernel
def _squared_signal(readout: Rows, reach: Array, coordinates: Array, ample: float) -> float:
    total = zero_like(coordinates)
    for j in range(len(reach)):
        if reach[j] < np.inf:
            weight = row_dot(readout, j, coordinates, min(j + _LOOK_AHEAD, len(reach) - 1))
            effect = weight * reach[j]
            total = total + effect * effect
            if np.any(total > ample):
                break
    return np.max(total)
