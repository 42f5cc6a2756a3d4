"""One block of tasks from start to finish: choose the solvers, run them, prune the result."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._typing import Array, Sparse
from . import _lanes
from ._design import Design
from ._dual import FINEST_TOL, DualAscent
from ._hessian import can_factorise
from ._losses import LOSSES
from ._newton import Newton
from ._pruning import pruned_weights
from ._tasks import Block, Tasks

#: Tasks a block. Fewer lanes cost less where there are only a few tasks.
WIDE, NARROW = 32, 8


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
    #: Each task's relative duality gap.
    gaps: Array


class Cancellation:
    """Lets a caller stop the threads that it no longer waits for. Unlike an Event, it pickles."""

    requested = False

    def poll(self) -> None:
        if self.requested:
            raise InterruptedError("The fit was cancelled.")


def solve_block(
    design: Design, tasks: Tasks, settings: Settings, seed: int, cancellation: Cancellation
) -> Solution:
    """Solve at most `WIDE` tasks by dual ascent, and those that it leaves by Newton's method."""
    block, tol = _lay_out(design, tasks, settings), settings.tol
    dual = DualAscent(design, block, seed)
    dual_tol = max(tol, FINEST_TOL)
    # Roughly what Newton's method would cost, in passes of dual ascent.
    patience = (
        100 if can_factorise(len(block.costs), len(dual.coordinates), design.rows.nnz) else 1000
    )
    history: list[tuple[float, float]] = []
    while len(history) < settings.max_iter:
        cancellation.poll()
        dual.iterate(dual_tol)
        history.append((dual.passes, dual.gaps.max()))
        if dual.gaps.max() <= dual_tol:
            break
        if dual.passes > patience / 10 and _passes_to_go(history, dual_tol) > patience:
            break
    coordinates, gaps, n_iter = dual.coordinates, dual.gaps[: len(tasks)], len(history)

    if tol < FINEST_TOL:
        gaps = np.maximum(gaps, FINEST_TOL)
    if len(unsolved := np.flatnonzero(gaps > tol)):
        guesses = [coordinates] if block.start is None else [coordinates, block.start]
        newton = Newton(design, block, unsolved, guesses, cancellation.poll)
        while n_iter < settings.max_iter and ((newton.gaps > tol) & ~newton.stuck).any():
            newton.iterate(tol)
            n_iter += 1
        coordinates[:, unsolved], gaps[unsolved] = newton.coordinates.T, newton.gaps

    weights = pruned_weights(design, coordinates, len(tasks), settings.prune)
    return Solution(weights if tasks.prior is None else weights + tasks.prior, n_iter, gaps)


def _lay_out(design: Design, tasks: Tasks, settings: Settings) -> Block:
    width = WIDE if len(tasks) > NARROW else NARROW

    def in_lanes(weights: Sparse) -> Array:
        coordinates = _lanes.zeros(design.rows.shape[1], width)
        coordinates[:, : len(tasks)] = design.coordinates(weights)
        return coordinates

    offsets = _lanes.zeros(0, width)
    start = None if tasks.start is None else in_lanes(tasks.start)
    if tasks.prior is not None:
        prior = in_lanes(tasks.prior)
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
    (then, old_gap), (now, gap) = history[len(history) // 2 - 1], history[-1]
    if not gap < old_gap < math.inf:
        return math.inf
    return (now - then) * math.log(gap / tol) / math.log(old_gap / gap)
