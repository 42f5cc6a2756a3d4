"""One block of tasks from start to finish: choose the solvers, run them, prune the result."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._runtime import Array, Sparse
from . import _lanes
from ._design import Design
from ._dual import FINEST_TOL, DualAscent
from ._hessian import can_factorise
from ._losses import LOSSES
from ._newton import Newton
from ._pruning import pruned_weights
from ._signal import Signal
from ._tasks import Block, Tasks

#: Tasks a block. Fewer lanes cost less where there are only a few tasks.
WIDE, NARROW = 32, 8
#: With fewer entries than this, they save less than compiling the kernels for them costs.
NARROW_ENTRIES = 500_000

#: A gap that closes ever more slowly must not use up the iterations that Newton's method needs.
_MAX_DUAL_ITERATIONS = 500
#: Unscaled columns make the gap erratic for about this many passes.
_UNSCALED_GRACE = 40


@dataclass(frozen=True)
class Settings:
    """What to solve for and how closely. The fields are the estimators' parameters."""

    loss: str
    tol: float
    max_iter: int
    prune: float


class Solution(NamedTuple):
    #: CSR, tasks x weights, with the prior added.
    weights: Sparse
    #: The most iterations that any task took.
    n_iter: int
    #: Each task's duality gap, relative to the part of the objective that is at stake.
    gaps: Array


class Cancellation:
    """Lets a caller stop the threads that it no longer waits for. Unlike an Event, it pickles."""

    requested = False

    def poll(self) -> None:
        if self.requested:
            raise InterruptedError("The fit was cancelled.")


class Progress:
    """Follows dual ascent on one block, on either device, and says when it should stop.

    Attributes
    ----------
    stake : float
        The share of the objective that the gaps are measured against: see `Signal`.
    gaps : ndarray of shape (width,)
        The relative duality gaps after the last iteration, divided by ``stake``.
    grace : float
        The passes that dual ascent is given before its rate of progress is judged.
    """

    def __init__(self, design: Design, tasks: Tasks, settings: Settings) -> None:
        self._settings, self.signal = settings, Signal(design, tasks, LOSSES[settings.loss])
        #: The gap that dual ascent aims for.
        self.tol = max(settings.tol, FINEST_TOL)
        # Roughly what Newton's method would cost, in passes of dual ascent.
        self._patience = 100 if can_factorise(*design.shape, design.matrix.size) else 1000
        self.grace = self._patience / 10
        # The first rate of progress is judged as if the gap had started at 1.
        self._history = [(0.0, 1.0)]

    @property
    def n_iter(self) -> int:
        return len(self._history) - 1

    @property
    def is_solved(self) -> bool:
        return bool(self.gaps.max() <= self._settings.tol)

    def goes_on(self, passes: float, gaps: Array, signal: float) -> bool:
        """Record the work so far, and what an iteration reached. Is another worth while?"""
        self.stake = self.signal.stake(signal, self._settings.tol)
        wanted = self.stake * self._settings.tol
        self.gaps = np.maximum(gaps, FINEST_TOL if wanted < FINEST_TOL else 0) / self.stake
        self._history.append((passes, gaps.max()))
        goal = max(wanted, FINEST_TOL)
        if gaps.max() <= goal or self.n_iter >= min(self._settings.max_iter, _MAX_DUAL_ITERATIONS):
            return False
        return passes <= self.grace or _passes_to_go(self._history, goal) <= self._patience


def block_width(design: Design, n_tasks: int) -> int:
    """Return the number of lanes for every block of a batch of tasks."""
    return NARROW if n_tasks <= NARROW and design.matrix.size >= NARROW_ENTRIES else WIDE


def solve_block(
    design: Design,
    tasks: Tasks,
    settings: Settings,
    seed: int,
    cancellation: Cancellation,
    width: int = WIDE,
) -> Solution:
    """Solve at most `WIDE` tasks, and prune their weights."""
    block = lay_out(design, tasks, settings, width)
    dual = DualAscent(design, block, settings.tol, seed)
    n_iter, gaps = ascend(design, tasks, block, settings, dual, cancellation)
    return Solution(_weights(design, tasks, dual.sums, settings), n_iter, gaps)


def ascend(
    design: Design,
    tasks: Tasks,
    block: Block,
    settings: Settings,
    dual: DualAscent,
    cancellation: Cancellation,
) -> tuple[int, Array]:
    """Bring ``dual.sums`` to the solution, by Newton's method where dual ascent is slow.

    Return the iterations and the gaps.
    """
    progress = Progress(design, tasks, settings)
    if design.split.is_unscaled:
        progress.grace = _UNSCALED_GRACE
    while True:
        cancellation.poll()
        dual.iterate()
        if not progress.goes_on(dual.passes, dual.gaps, progress.signal.measure(dual.sums)):
            return _polish(design, len(tasks), block, settings, dual.sums, progress, cancellation)


def finish_block(
    design: Design,
    tasks: Tasks,
    block: Block,
    settings: Settings,
    coordinates: Array,
    progress: Progress,
    cancellation: Cancellation,
) -> Solution:
    """Take over from dual ascent on a card: run Newton's method where it is needed, and prune."""
    n_iter, gaps = _polish(design, len(tasks), block, settings, coordinates, progress, cancellation)
    return Solution(_weights(design, tasks, coordinates, settings), n_iter, gaps)


def _polish(
    design: Design,
    n_tasks: int,
    block: Block,
    settings: Settings,
    coordinates: Array,
    progress: Progress,
    cancellation: Cancellation,
) -> tuple[int, Array]:
    """Run Newton's method on the unsolved lanes of ``coordinates``, in place."""
    gaps, n_iter = progress.gaps[:n_tasks].copy(), progress.n_iter
    if len(unsolved := np.flatnonzero(gaps > settings.tol)):
        guesses = [coordinates] if block.start is None else [coordinates, block.start]
        newton = Newton(design, block, unsolved, guesses, cancellation.poll)
        tol = settings.tol * progress.stake
        while n_iter < settings.max_iter and ((newton.gaps > tol) & ~newton.stuck).any():
            newton.iterate(tol)
            n_iter += 1
        coordinates[:, unsolved] = newton.coordinates.T
        gaps[unsolved] = newton.gaps / progress.stake
    return n_iter, gaps


def _weights(design: Design, tasks: Tasks, coordinates: Array, settings: Settings) -> Sparse:
    weights = pruned_weights(design, coordinates, len(tasks), settings.prune)
    return weights if tasks.prior is None else weights + tasks.prior


def lay_out(design: Design, tasks: Tasks, settings: Settings, width: int | None = None) -> Block:
    """Expand the tasks into ``width`` lanes, by default as few as they need."""
    width = width or (WIDE if len(tasks) > NARROW else NARROW)
    offsets = _lanes.zeros(0, width)
    start = None if tasks.start is None else design.coordinates(tasks.start, width)
    if tasks.prior is not None:
        prior = design.coordinates(tasks.prior, width)
        offsets = design.scores(prior)
        if start is not None:
            start -= prior * start.any(axis=0)
    return Block(
        loss=LOSSES[settings.loss],
        costs=tasks.signed_costs(width),
        offsets=offsets,
        positive_rows=np.unique(tasks.positives.indices),
        start=start,
    )


def _passes_to_go(history: list[tuple[float, float]], tol: float) -> float:
    """Extrapolate the later half of ``history``: the passes so far and the gap, by iteration."""
    (then, old_gap), (now, gap) = history[(len(history) - 1) // 2], history[-1]
    if not gap < old_gap < math.inf:
        return math.inf
    return (now - then) * math.log(gap / tol) / math.log(old_gap / gap)
