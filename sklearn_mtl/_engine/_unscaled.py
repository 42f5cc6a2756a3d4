"""Two corrections that dual ascent needs along unscaled directions (see `Split`).

Such a direction is all but free of the penalty. Its weight may have far to go, and its lag is
magnified too much to vanish from the duality gap. Both corrections solve, in each lane, a small
system ``(I + sum_i w_i x_i x_i') b = lag`` in the rows' heavy values ``x``.
"""

import numpy as np

from .._runtime import Array
from . import _losses
from ._heavy import MAX_HEAVY, Split
from ._tasks import Block

#: Rows with under this share of a lane's largest weight keep their duals.
_SLIGHT = 1e-3
#: The factors on a lane's share of the Newton step, after it has overshot and after it has not.
_CUT, _GROW = 0.25, 1.5
#: The most that a leap moves the scores of the rows that matter, in the root mean square.
_MAX_LEAP = 2.0


class Leaps:
    """Newton steps for the heaviest weights, whose gradient is minus their lag.

    The light weights will give way to a step, which softens each row's curvature ``h`` to
    ``h / (1 + h |light part|^2)``. A lane that has overshot takes shorter steps from then on.
    """

    def __init__(self, block: Block, split: Split) -> None:
        self._block, self._light_norms = block, split.light_norms[:, None]
        self._values = split.values[:, : np.count_nonzero(split.scales < 1) + MAX_HEAVY]
        self._steps = np.zeros((self._values.shape[1], block.costs.shape[1]))
        self._shares = np.ones(block.costs.shape[1])

    def take(self, duals: Array, heavy: Array, lags: Array, is_open: Array) -> None:
        """Move a part of ``lags`` to the ``heavy`` weights, in the lanes that are open."""
        block, heavy, lags = self._block, heavy[: len(self._steps)], lags[: len(self._steps)]
        has_overshot = (self._steps * lags).sum(axis=0) < 0
        self._shares = np.minimum(self._shares * np.where(has_overshot, _CUT, _GROW), 1)
        weights = np.abs(block.costs) * _losses.curvature(block.loss, duals).astype(np.float32)
        weights /= 1 + weights * self._light_norms
        steps = _solve(_products(weights, self._values, self._values), lags)
        squares = np.abs((steps * lags).sum(axis=0)) / np.maximum(weights.sum(axis=0), 1e-30)
        shares = np.minimum(self._shares, _MAX_LEAP / np.maximum(np.sqrt(squares), _MAX_LEAP))
        self._steps = steps * (shares * is_open)
        heavy += self._steps
        lags -= self._steps


def balance(block: Block, split: Split, duals: Array, lags: Array) -> tuple[Array, Array]:
    """Return a change of the duals that cancels the unscaled lags, and the lags after it.

    A dual moves by ``-y room (x.b)``. With ``w = |c| room``, that leaves a lag of ``b``, which is
    tiny. Lanes in which a dual would leave its range stay as they are.
    """
    room, unscaled = _losses.room(block.loss, duals), np.flatnonzero(split.scales < 1)
    weights = np.abs(block.costs) * room
    takes_part = weights > _SLIGHT * weights.max(axis=0)
    weights *= takes_part
    products = _products(weights, split.values, split.values[:, unscaled])
    shifts = _solve(products[:, unscaled], lags[unscaled])
    moves = np.dot(split.values[:, unscaled], shifts.astype(np.float32))
    moves *= takes_part
    is_within = np.abs(moves).max(axis=0) <= 1
    moves *= room
    moves *= np.sign(block.costs)
    moves *= -is_within.astype(np.float32)
    return moves, lags - is_within * np.einsum("thg,gt->ht", products, shifts)


def _products(weights: Array, left: Array, right: Array) -> Array:
    """Return ``left.T @ diag(w) @ right`` for each column ``w``, in float64."""
    rows = np.flatnonzero(weights.any(axis=1))
    by_lane, left = weights[rows].T.astype(np.float64), left[rows].astype(np.float64)
    return np.stack([by_lane @ (left * column[:, None]) for column in right[rows].T], axis=2)


def _solve(products: Array, targets: Array) -> Array:
    """Solve ``(I + products[t]) b = targets[:, t]``, whatever the units of its rows."""
    systems = products + np.eye(len(targets))
    units = np.einsum("thh->th", systems)[:, :, None] ** -0.5
    inverses = np.linalg.pinv(units * systems * units.transpose(0, 2, 1), hermitian=True)
    return (units * (inverses @ (units * targets.T[:, :, None])))[:, :, 0].T
