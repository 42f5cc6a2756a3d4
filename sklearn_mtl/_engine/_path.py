"""The same tasks under a series of penalties, solved only as closely as comparing them needs.

A search needs no certificate, so no pass measures the gap. A step ends after the first round whose
full sweep *saw* a small gap, on average over the block; the round itself closes most of that.
Whatever is slow to get there is solved and certified as usual.

Under a weak penalty, each row's force ``|c| a`` is nearly linear in the penalty's logarithm, as the
logistic margins are. Such a step starts on the line through the last two solutions.
"""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from joblib import delayed

from .._runtime import Array, Matrix, Sparse, run_jobs, serial_blas
from .._saving import resume
from ._batch import check_costs, check_memory, warn_of_unsolved
from ._block import Cancellation, Settings, ascend, block_width, lay_out
from ._design import Design, make_design
from ._dual import FINEST_TOL, DualAscent
from ._grouping import blocks_by_size
from ._joining import join_rows
from ._losses import LOSSES
from ._pruning import pruned_weights
from ._signal import Signal
from ._tasks import Tasks

#: The gap that a sweep sees may be this many times ``tol``, up to a limit for each loss. Little of
#: the squared error is at stake in the ranking of the classes.
_SLACK = 20.0
_LARGEST_SEEN = {"log_loss": 0.25, "hinge": 0.1, "squared_hinge": 0.1, "squared_error": 0.0}
#: Dense rows are seldom separable, so that no weights could remove most of their objective.
_DENSE_SHARE = 0.2
_MAX_ROUNDS = 8
#: A penalty is weak if a typical row's ``|c| |x|^2`` is at least this.
_WEAK = 100.0
#: Candidates with priors are near if their penalties and shares differ by at most this part.
_NEAR = 0.1


class Candidate(NamedTuple):
    """One step of a path. The arrays have a value for each task."""

    penalty: Array
    settings: Settings
    #: The factors on the tasks' priors, if they have any.
    shares: Array | None = None


class Steps(NamedTuple):
    """What is kept of one block."""

    n_iter: int
    #: Candidates x tasks. They are 0 where no gap was measured.
    gaps: Array
    #: CSR weights with the candidates one below the other or, as candidates x held-out rows, the
    #: best score of any task.
    values: Matrix
    #: The lanes that have those scores.
    lanes: Array


@dataclass(frozen=True, eq=False)
class Path:
    """A batch of tasks, whose own penalty is ignored, and its candidates. It runs on the CPU."""

    design: Design
    tasks: Tasks
    candidates: list[Candidate]
    random_state: np.random.RandomState
    n_jobs: int | None
    track: Callable[[Iterator[Any], int], Iterable[Any]]

    def weights(self, is_wanted: Array) -> Iterator[Sparse]:
        """Yield the wanted weights under each candidate, for tasks with no prior."""
        wanted = self.design.reporting(is_wanted)
        parts: list[list[Sparse]] = [[] for _ in self.candidates]
        order = []
        for block, steps in self._run(_weights, wanted):
            order.append(block)
            for k, own in enumerate(parts):
                own.append(steps.values[k * len(block) : (k + 1) * len(block)])
        while parts:
            yield join_rows(parts.pop(0), np.concatenate(order))

    def best_tasks(self, X: Matrix, constant: float) -> Array:
        """Return the task that scores highest, as candidates x rows of ``X``."""
        # A prior has weights that the training rows do not reach.
        whole = None if self.tasks.prior is None else make_design([X], constant)
        shape = len(self.candidates), X.shape[0]
        best, highest = np.zeros(shape, np.intp), np.full(shape, -np.inf, np.float32)
        for block, steps in self._run(_best, self.design.with_rows(X, constant), whole):
            best = np.where(steps.values > highest, block[steps.lanes], best)
            highest = np.maximum(highest, steps.values)
        return best

    def _run(
        self, job: Callable[..., Steps], *more: Design | None
    ) -> Iterator[tuple[Array, Steps]]:
        """Yield the tasks of each block, and what ``job`` keeps of them."""
        design, tasks, candidates = self.design, self.tasks, self.candidates
        heaviest = max(tasks.positives.data.max(initial=0), tasks.negative_costs.max())
        check_costs(heaviest, min(own.penalty.min() for own in candidates))
        blocks, settings = blocks_by_size(tasks), candidates[0].settings
        check_memory(design, tasks, blocks, settings, self.n_jobs, "cpu", None)
        seeds = self.random_state.randint(2**31 - 1, size=len(blocks))
        cancellation, width = Cancellation(), block_width(design, len(tasks))

        def walk(number: int) -> _Walk:
            block = blocks[number]
            own = [Candidate(p[block], s, f if f is None else f[block]) for p, s, f in candidates]
            return _Walk(design, tasks[block], own, seeds[number], cancellation, width)

        def run(numbers: Sequence[int]) -> Generator[Steps]:
            design.split  # noqa: B018  Made once here, and not by every worker.
            jobs = (delayed(job)(walk(number), *more) for number in numbers)
            shared = [design, *filter(None, more), *tasks.shared_parts()]
            yield from run_jobs(jobs, self.n_jobs, shared)

        arriving = resume(run, range(len(blocks)), Steps, (design, tasks, candidates, seeds, more))
        gaps, n_iter = np.empty((len(candidates), len(tasks))), 0
        with serial_blas():
            try:
                for block, steps in zip(blocks, self.track(arriving, len(blocks)), strict=True):
                    gaps[:, block], n_iter = steps.gaps, max(n_iter, steps.n_iter)
                    yield block, steps
            except BaseException as error:
                cancellation.requested = True
                arriving.throw(error)  # Drops the waiting jobs, and raises the error again.
        for own, candidate in zip(gaps, candidates, strict=True):
            warn_of_unsolved(own, n_iter, candidate.settings)


@dataclass(eq=False)
class _Walk:
    """One block's way along the path."""

    design: Design
    tasks: Tasks
    candidates: list[Candidate]
    seed: int
    cancellation: Cancellation
    width: int

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        """Yield each candidate's number and its coordinates, which last until the next."""
        design, candidates, alone = self.design, self.candidates, replace(self.tasks, prior=None)
        self.n_iter, self.gaps = 0, np.zeros((len(candidates), len(alone)))
        signal = Signal(design, alone, LOSSES[candidates[0].settings.loss])
        if (prior := self.tasks.prior) is not None:
            centres = design.coordinates(prior, self.width)
            offsets = design.scores(centres)
        penalties = np.array([own.penalty.max() for own in candidates])
        order = np.argsort(-penalties, kind="stable")
        is_warm = [False, *itertools.starmap(self._leads_to, itertools.pairwise(order))]
        # For each of the last two steps: the penalty's logarithm, and `DualAscent.state`.
        trail: list[tuple[float, Array, Array]] = []
        for position, k in enumerate(order):
            penalty, settings, shares = candidates[k]
            tasks, level = replace(alone, penalty=penalty), np.log(penalties[k])
            block, centre = lay_out(design, tasks, settings, self.width), None
            if shares is not None:
                block = replace(block, offsets=offsets * self.shares(k))
                centre = centres * self.shares(k)
            if not (trail and is_warm[position]):
                dual = DualAscent(design, block, settings.tol, self.seed)
            else:
                dual.restart(block, settings.tol, *_extrapolate(trail, level))

            if not self._sketch(dual, signal, centre, settings):
                if shares is not None:
                    tasks = replace(tasks, prior=sp.diags_array(shares) @ prior)
                n_iter, self.gaps[k] = ascend(
                    design, tasks, block, settings, dual, self.cancellation
                )
                self.n_iter, trail = max(self.n_iter, n_iter), []
            elif any(is_warm[position + 1 : position + 3]):
                trail = [*trail[-1:] * (prior is None), (level, *dual.state())]
            yield k, dual.sums

    def _leads_to(self, last: int, k: int) -> bool:
        """Tell whether the last solution is a better start for candidate k than none."""
        old, new = self.candidates[last], self.candidates[k]
        if old.shares is None or new.shares is None:
            stiffness = np.mean(self.tasks.negative_costs * self.design.squared_norms)
            return bool(stiffness >= _WEAK * new.penalty.max())
        change = np.maximum(old.penalty / new.penalty - 1, abs(old.shares - new.shares))
        return bool(change.max() <= _NEAR)

    def shares(self, k: int) -> Array:
        """Return candidate k's factor on the prior in each lane."""
        shares = np.zeros(self.width, np.float32)
        shares[: len(self.tasks)] = self.candidates[k].shares
        return shares

    def _sketch(
        self, dual: DualAscent, signal: Signal, centre: Array | None, settings: Settings
    ) -> bool:
        """Take rounds until one sees a small gap. Return whether one did."""
        if self.design.split.is_unscaled:  # Their lags hide the gap.
            return False
        is_dense = isinstance(self.design.split.rows, np.ndarray)
        largest = _LARGEST_SEEN[settings.loss] * (_DENSE_SHARE if is_dense else 1)
        for _ in range(min(_MAX_ROUNDS, settings.max_iter)):
            self.cancellation.poll()
            seen = dual.sketch()[: len(self.tasks)].mean()
            goal = max(min(_SLACK * settings.tol, largest), settings.tol)
            if seen <= max(goal, FINEST_TOL):
                point = dual.sums if centre is None else dual.sums + centre
                goal *= signal.stake(signal.measure(point), settings.tol)
            if goal < FINEST_TOL or seen <= goal:
                return goal >= FINEST_TOL
        return False


def _extrapolate(trail: list[tuple[float, Array, Array]], level: float) -> tuple[Array, Array]:
    """Return the forces and heavy weights that the trail points to, at most one stride on."""
    (before, old_forces, old_heavy), (last, forces, heavy) = trail[0], trail[-1]
    if before == last:
        return forces, heavy
    stride = np.float32(min((level - last) / (last - before), 1))
    growth = np.maximum(stride * (forces - old_forces), np.abs(forces) * np.float32(-0.5))
    return forces + growth, heavy + stride * (heavy - old_heavy)


def _weights(walk: _Walk, wanted: Design) -> Steps:
    parts = {
        k: pruned_weights(wanted, coordinates, len(walk.tasks), walk.candidates[k].settings.prune)
        for k, coordinates in walk
    }
    stack = sp.vstack([parts[k] for k in sorted(parts)], "csr")
    return Steps(walk.n_iter, walk.gaps, stack, np.empty(0))


def _best(walk: _Walk, held_out: Design, whole: Design | None) -> Steps:
    shape, rows = (len(walk.candidates), held_out.shape[0]), np.arange(held_out.shape[0])
    values, lanes = np.empty(shape, np.float32), np.empty(shape, np.uint8)
    if whole is not None:
        offsets = whole.scores(whole.coordinates(walk.tasks.prior, walk.width))
    for k, coordinates in walk:
        scores = held_out.scores(coordinates)
        if whole is not None:
            scores += offsets * walk.shares(k)
        scores[:, len(walk.tasks) :] = -np.inf
        lanes[k] = scores.argmax(axis=1)
        values[k] = scores[rows, lanes[k]]
    return Steps(walk.n_iter, walk.gaps, values, lanes)
