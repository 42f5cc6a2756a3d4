"""What dual ascent does next on a block of tasks, on either device.

With rare classes, a few percent of the rows hold nearly all of the duality gap, but which ones
keeps changing. So the solver works in rounds: one *full* sweep finds them, and several short
*focused* sweeps, over rows drawn by their last known share of the gap, settle them. A sweep sees
only the gap that it is closing. When that promises success, a read-only pass *measures* the gap.
"""

from enum import Enum, auto

import numpy as np

from .._runtime import Array

# Chosen by counting visits on text; the optimum is broad.
OPENING_SHARE = 0.15  # Of the negative rows, in the sweep before the first round.
FOCUS_SHARE = 0.07  # Visits by gap in a focused sweep, as a share of the rows.
_OPENING_VISITS = 8.0  # To each positive row.
_STALE = 0.03  # Once focused sweeps shrink the gap this much, the other rows hold most of it.
_MAX_FOCUSED_SWEEPS = 20  # In one round.
_MAX_FOCUSED_PASSES = 2.0  # The same limit, in visits for each row.
_MAX_ROUNDS = 3  # Between measurements.
_SLACK = 2.5  # A gap that sweeps see, or promise, may be this many times tol and still do.
MAX_DAMPING = 0.9
_UNDAMPED_ROWS = 12.0  # With no more responsive rows than this, a lag only makes scores oscillate.


class Step(Enum):
    FULL = auto()
    FOCUSED = auto()
    MEASURE = auto()


def opening_visits(n_rows: int, n_positives: int | Array) -> Array:
    """Return how often the opening sweep visits each row that is positive in some task."""
    return 1 + np.minimum(_OPENING_VISITS, 0.2 * n_rows / (1 + n_positives))


class Schedule:
    """Proposes a `step`, and the part of it that lags, and is told what came of them."""

    def __init__(self, tol: float) -> None:
        self.step, self.damping, self._tol = Step.FULL, 0.0, tol
        self._full_gap, self._n_rounds = np.inf, 0

    def adapt(self, n_responsive: Array) -> None:
        """Set the damping by the number of rows in each lane that react to a change of scores."""
        typical = n_responsive.sum() / max(np.count_nonzero(n_responsive), 1)
        self.damping = min(1 - _UNDAMPED_ROWS / max(typical, _UNDAMPED_ROWS), MAX_DAMPING)

    def advance(self, gaps: Array, n_responsive: Array, passes: float) -> None:
        """Take each lane's relative gap and responsive rows, and the work so far."""
        gap = float(gaps.max())
        if self.step is Step.MEASURE:
            self.step, self._n_rounds = Step.FULL, 0
        elif self.step is Step.FULL:
            # This round will probably shrink the gap as much as the last one did.
            shrinkage = max(gap / self._full_gap, _STALE) if gap < self._full_gap else 1.0
            # The first has nothing to go by, and a measurement that fails wastes a pass.
            slack = _SLACK if self._full_gap < np.inf else 1.0
            self._is_promising = gap * shrinkage < slack * self._tol
            self._full_gap, self._deadline = gap, passes + _MAX_FOCUSED_PASSES
            self._n_rounds, self._n_focused = self._n_rounds + 1, 0
            self.adapt(n_responsive)
            self.step = Step.FOCUSED
        else:
            self._n_focused += 1
            is_settled = gap < max(_SLACK * self._tol, _STALE * self._full_gap)
            if is_settled or passes > self._deadline or self._n_focused == _MAX_FOCUSED_SWEEPS:
                is_due = self._is_promising or self._n_rounds == _MAX_ROUNDS
                self.step = Step.MEASURE if is_due else Step.FULL
