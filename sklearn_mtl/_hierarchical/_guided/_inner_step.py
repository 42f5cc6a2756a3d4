"""The second half of a round: a step on the inner nodes' weights Z (see `GraphPenalty`).

The step ``-inv(M) G`` is safe, since it takes every class to resist a move of its parent. But few
classes have a stake in a rare feature, and for the upper nodes that step is then far too short. So
each coordinate adds ``-gain * inv(H) G``, with a gain that grows until the coordinate overshoots.
Nesterov's momentum does the rest, and restarts when it points uphill (O'Donoghue and Candes 2015).

Z is dense. The gradient and the velocity need only two digits, so they keep just the upper half of
each float32.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from ..._runtime import Array, Rows, Sparse, inlined, kernel, kernel_arrays, require

#: For ``A = L diag(d) L'``: CSC of L under its diagonal, d, and the row of A for each pivot.
type Factors = tuple[Rows, Array, Array]

#: Coordinates side by side.
_WIDTH = 64
#: Nesterov's own first steps are timid.
_FIRST_MOMENTUM = 0.6
#: How a gain grows and shrinks in a round, and its limit.
_SPUR, _BRAKE, _MOST_GAIN = 0.25, 0.5, 0.3
#: Times the stiffness and the depth, about the largest factor by which ``inv(H) G`` is too long.
_OVERSHOOT = 25
#: A gap this many times the last one means that the gains are too large.
_DIVERGENCE = 4


class InnerNodes:
    """Z, as nodes x coordinates, and how it has been moving.

    ``stiffness`` is, by coordinate, the curvature of one class's loss over that of its penalty.
    ``depth`` is the most edges between a node and zero.
    """

    def __init__(self, n_nodes: int, stiffness: Array, depth: float) -> None:
        shape = n_nodes, len(stiffness)
        remedy = "Use fewer features or levels, or HierCostClassifier."
        require(8 * n_nodes * len(stiffness), f"the weights of {n_nodes} inner nodes", remedy)
        self.weights = np.zeros(shape, np.float32)
        self._descent, self._velocity = np.zeros((2, *shape), np.uint16)
        self._gains = _MOST_GAIN / (1 + _MOST_GAIN * _OVERSHOOT * max(depth, 4) * stiffness)
        self._penalties = np.zeros(len(stiffness))
        self._streak, self._n_setbacks, self._gap = 0, 0, np.inf

    def coast(self) -> None:
        """Begin a round, by carrying Z on in the direction of its last move."""
        streak = self._streak
        momentum = max(_FIRST_MOMENTUM, (streak - 1) / (streak + 2)) if streak > 1 else 0
        _coast(self.weights.ravel(), self._velocity.ravel(), np.float32(momentum))
        self._penalties[:] = 0

    def pull(self, node: int, pull: Array, unloaded: Rows) -> None:
        """Take a row of ``B' U``, once for each node in a round. ``unloaded`` is CSR of H."""
        _pull(unloaded, node, self.weights, pull, self._descent[node], self._penalties)

    def step(self, loaded: Factors, unloaded: Factors) -> tuple[float, Array]:
        """End the round. Return the gap before the step, and ``Z' H Z / 2`` by coordinate."""
        # Each rise of the gap slows the gains' growth, so that they settle at safe values.
        spur = 1 + _SPUR / 2**self._n_setbacks
        state = self.weights, self._velocity, self._descent, self._gains
        gap, slope = _step(loaded, unloaded, *state, spur)
        self._streak = 0 if slope < 0 else self._streak + 1
        if gap > _DIVERGENCE * self._gap > 0:
            self._gains /= gap / self._gap
        self._n_setbacks, self._gap = self._n_setbacks + (gap > self._gap), gap
        return gap, self._penalties


def factorise(matrix: Sparse) -> Factors:
    """Factorise a symmetric positive definite matrix, for `substitute`."""
    # This ordering adds no entries to the factors of a tree.
    factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    starts, below, entries = kernel_arrays(sp.tril(factors.L, -1, "csc"), np.float32)
    order = np.argsort(factors.perm_c)
    return (starts, order[below], entries), factors.U.diagonal().astype(np.float32), order


@kernel
def substitute(factors: Factors, x: Array) -> None:
    """Set ``x = inv(A) x``, for all columns side by side. SuperLU would take one at a time."""
    (starts, below, entries), pivots, order = factors
    for j in range(len(order)):
        own, inverse = x[order[j]], np.float32(1) / pivots[j]
        for p in range(starts[j], starts[j + 1]):
            other, entry = x[below[p]], entries[p]
            for c in range(len(own)):
                other[c] -= entry * own[c]
        for c in range(len(own)):
            own[c] *= inverse
    for j in range(len(order) - 1, -1, -1):
        own = x[order[j]]
        for p in range(starts[j], starts[j + 1]):
            other, entry = x[below[p]], entries[p]
            for c in range(len(own)):
                own[c] -= entry * other[c]


@inlined
def _narrow(value: float) -> np.uint16:
    return np.uint16((np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


@inlined
def _widen(half: np.uint16) -> np.float32:
    return np.uint32(np.uint32(half) << np.uint32(16)).view(np.float32)


@kernel
def _coast(Z: Array, velocity: Array, momentum: float) -> None:
    for i in range(len(Z)):
        move = momentum * _widen(velocity[i])
        Z[i] += move
        velocity[i] = _narrow(move)


@kernel
def _pull(H: Rows, node: int, Z: Array, pull: Array, descent: Array, penalties: Array) -> None:
    stress = np.zeros(len(pull))
    for p in range(H[0][node], H[0][node + 1]):
        other, entry = Z[H[1][p]], H[2][p]
        for j in range(len(pull)):
            stress[j] += entry * other[j]
    own = Z[node]
    for j in range(len(pull)):
        descent[j] = _narrow(pull[j] - stress[j])
        penalties[j] += own[j] * stress[j] / 2


@kernel
def _step(
    loaded: Factors,
    unloaded: Factors,
    Z: Array,
    velocity: Array,
    descent: Array,
    gains: Array,
    spur: float,
) -> tuple[float, float]:
    """Return the gap, and the product of the new velocity with ``-G``."""
    safe, bold = np.zeros((len(Z), _WIDTH), np.float32), np.zeros((len(Z), _WIDTH), np.float32)
    gaps, slopes, agreements = np.zeros(_WIDTH), np.zeros(_WIDTH), np.zeros(_WIDTH)
    for first in range(0, Z.shape[1], _WIDTH):
        batch = slice(first, first + _WIDTH)
        gain = gains[batch]
        agreements[:] = 0
        for node in range(len(Z)):
            down, moving = descent[node, batch], velocity[node, batch]
            for c in range(len(gain)):
                safe[node, c] = bold[node, c] = _widen(down[c])
                agreements[c] += np.float64(_widen(down[c])) * _widen(moving[c])
        substitute(loaded, safe)
        substitute(unloaded, bold)
        for c in range(len(gain)):
            if agreements[c]:
                gain[c] = min(gain[c] * (spur if agreements[c] > 0 else _BRAKE), _MOST_GAIN)
        for node in range(len(Z)):
            own, down, moving = Z[node, batch], descent[node, batch], velocity[node, batch]
            for c in range(len(gain)):
                step = safe[node, c] + gain[c] * bold[node, c]
                move = _widen(moving[c]) + step
                own[c] += step
                moving[c] = _narrow(move)
                gaps[c] += np.float64(_widen(down[c])) * bold[node, c]
                slopes[c] += _widen(down[c]) * move
    return gaps.sum() / 2, slopes.sum()
