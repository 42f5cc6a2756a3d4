"""What dual ascent does next on a block of tasks, on either device.

With rare classes, a few percent of the rows hold nearly all of the duality gap, but which ones
keeps changing. So the solver works in rounds: one *full* sweep finds them, and several short
*focused* sweeps, over rows drawn by their last known share of the gap, settle them. A sweep sees
only the gap that it is closing. When that promises success, a read-only pass *measures* the gap.
"""

from enum import Enum, auto

import numpy as np

from .._typing import Array

# Chosen by counting visits on text; the optimum is broad.
OPENING_SHARE = 0.15  # Of the negative rows, in the sweep before the first round.
FOCUS_SHARE = 0.07  # Visits by gap in a focused sweep, as a share of the rows.
_OPENING_VISITS = 8.0  # To each positive row.
_STALE = 0.03  # Once focused sweeps shrink the gap this much, the other rows hold most of it.
_MAX_FOCUSED_SWEEPS = 20  # In one round.
_MAX_FOCUSED_PASSES = 2.0  # The same limit, in visits for each row.
_MAX_ROUNDS = 3  # Between measurements.
_SLACK = 2.5  # A gap that sweeps see, or promise, may be this many times tol and still do.


class Step(Enum):
    FULL = auto()
    FOCUSED = auto()
    MEASURE = auto()


def opening_visits(n_rows: int, n_positives: int | Array) -> Array:
    """Return how often the opening sweep visits each row that is positive in some task."""
    return 1 + np.minimum(_OPENING_VISITS, 0.2 * n_rows / (1 + n_positives))


class Schedule:
    """Proposes a `step`, and is told in `advance` what came of it."""

    def __init__(self, tol: float) -> None:
        self.step, self._tol = Step.FULL, tol
        self._full_gap, self._n_rounds = np.inf, 0

    def advance(self, gap: float, passes: float) -> None:
        """Take the largest relative gap that the step saw, and the work so far."""
        if self.step is Step.MEASURE:
            self.step, self._n_rounds = Step.FULL, 0
        elif self.step is Step.FULL:
            # This round will probably shrink the gap as much as the last one did.
            shrinkage = max(gap / self._full_gap, _STALE) if gap < self._full_gap else 1.0
            self._is_promising = gap * shrinkage < _SLACK * self._tol
            self._full_gap, self._deadline = gap, passes + _MAX_FOCUSED_PASSES
            self._n_rounds, self._n_focused = self._n_rounds + 1, 0
            self.step = Step.FOCUSED
        else:
            self._n_focused += 1
            is_settled = gap < max(_SLACK * self._tol, _STALE * self._full_gap)
            if is_settled or passes > self._deadline or self._n_focused == _MAX_FOCUSED_SWEEPS:
                is_due = self._is_promising or self._n_rounds == _MAX_ROUNDS
                self.step = Step.MEASURE if is_due else Step.FULL
