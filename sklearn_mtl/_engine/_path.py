"""The same tasks under a series of penalties, solved only as closely as comparing them needs.

A search needs no certificate, so no pass measures the gap. A step ends after the first round whose
full sweep *saw* a small gap, on average over the block; the round itself closes most of that.
Whatever is slow to get there is solved and certified as usual.

A step therefore needs a good start. Under a weak penalty, each row's force ``|c| a`` is nearly
linear in the penalty's logarithm, as the logistic margins are, so the step starts on the line
through the last two solutions. Other logistic steps start from `uniform_duals`.
"""

import itertools
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from joblib import delayed

from .._runtime import Array, Matrix, Sparse, run_jobs
from ._batch import Tracker, check_costs, check_memory, running, warn_of_unsolved
from ._block import Cancellation, Settings, ascend, block_width, lay_out
from ._design import Design, make_design
from ._dual import FINEST_TOL, DualAscent, State
from ._grouping import blocks_by_size
from ._joining import join_rows
from ._lanes import zeros
from ._pruning import pruned_weights
from ._signal import Signal
from ._tasks import Tasks
from ._uniform import uniform_duals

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

#: The logarithm of a step's penalty, and its `DualAscent.state`.
type _Point = tuple[float, Array, Array]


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
    track: Tracker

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
        width = block_width(design, len(tasks))
        guesses = np.full((len(candidates), len(tasks), 2), np.nan)
        if settings.loss == "log_loss" and not design.split.is_unscaled:
            guesses = uniform_duals(design, tasks, np.array([own.penalty for own in candidates]))

        def walk(number: int, seed: int, stop: Cancellation) -> _Walk:
            block = blocks[number]
            own = [Candidate(p[block], s, f if f is None else f[block]) for p, s, f in candidates]
            return _Walk(design, tasks[block], own, guesses[:, block], seed, stop, width)

        def run(numbers: Sequence[int], seeds: Array, stop: Cancellation) -> Generator[Steps]:
            design.split  # noqa: B018  Made once here, and not by every worker.
            walks = map(partial(walk, stop=stop), numbers, seeds, strict=True)
            shared = [design, *filter(None, more), *tasks.shared_parts()]
            yield from run_jobs((delayed(job)(own, *more) for own in walks), self.n_jobs, shared)

        gaps, n_iter = np.empty((len(candidates), len(tasks))), 0
        order, inputs = range(len(blocks)), (design, tasks, candidates, more)
        with running(run, order, Steps, inputs, self.random_state, self.track) as results:
            for number, steps in results:
                gaps[:, blocks[number]], n_iter = steps.gaps, max(n_iter, steps.n_iter)
                yield blocks[number], steps
        for own, candidate in zip(gaps, candidates, strict=True):
            warn_of_unsolved(own, n_iter, candidate.settings)


@dataclass(eq=False)
class _Walk:
    """One block's way along the path."""

    design: Design
    tasks: Tasks
    candidates: list[Candidate]
    #: From `uniform_duals`.
    guesses: Array
    seed: int
    cancellation: Cancellation
    width: int

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        """Yield each candidate's number and its coordinates, which last until the next."""
        design, candidates, alone = self.design, self.candidates, replace(self.tasks, prior=None)
        self.n_iter, self.gaps = 0, np.zeros((len(candidates), len(alone)))
        # One block serves all candidates, with its costs and offsets scaled in place.
        weakest = np.min([own.penalty for own in candidates], axis=0)
        block = lay_out(design, replace(alone, penalty=weakest), candidates[0].settings, self.width)
        costs, signal = block.costs.copy(), Signal(design, alone, block.loss)
        if (prior := self.tasks.prior) is not None:
            centres = design.coordinates(prior, self.width)
            offsets = design.scores(centres)
            block = replace(block, offsets=zeros(*offsets.shape))
        penalties = np.array([own.penalty.max() for own in candidates])
        order = np.argsort(-penalties, kind="stable")
        is_warm = [False, *itertools.starmap(self._leads_to, itertools.pairwise(order))]
        trail: list[_Point] = []
        for position, k in enumerate(order):
            (penalty, settings, shares), centre, level = candidates[k], None, math.log(penalties[k])
            np.multiply(costs, self.in_lanes(weakest / penalty), out=block.costs)
            if shares is not None:
                centre = centres * self.in_lanes(shares)
                np.multiply(offsets, self.in_lanes(shares), out=block.offsets)
            state = self._start(k, trail if is_warm[position] else [], level)
            if not position:
                dual = DualAscent(design, block, settings.tol, self.seed, state)
            else:
                dual.restart(settings.tol, state)

            if not self._sketch(dual, signal, centre, settings):
                tasks = replace(alone, penalty=penalty)
                if shares is not None:
                    tasks = replace(tasks, prior=sp.diags_array(shares) @ prior)
                n_iter, self.gaps[k] = ascend(
                    design, tasks, block, settings, dual, self.cancellation
                )
                self.n_iter, trail = max(self.n_iter, n_iter), []
            elif any(is_warm[position + 1 : position + (3 if prior is None else 2)]):
                trail = [*trail[-1:] * (prior is None), (level, *dual.state())]
            yield k, dual.sums

    def _start(self, k: int, trail: list[_Point], level: float) -> State | None:
        """Return the best state that is known for candidate k."""
        guess, shares, positives = self.guesses[k], self.candidates[k].shares, self.tasks.positives
        has_guess = (shares is None or not shares.any()) and np.isfinite(guess).all()
        if len(trail) > has_guess:  # One point gives no line, and is worse than a guess.
            return _extrapolate(trail, level)
        if not has_guess:
            return None
        lanes = np.arange(len(guess)).repeat(np.diff(positives.indptr))
        duals = self.in_lanes(guess[:, 1])[None].repeat(positives.shape[1], axis=0)
        duals[positives.indices, lanes] = guess[lanes, 0]
        return duals, None

    def _leads_to(self, last: int, k: int) -> bool:
        """Tell whether the last solution is a better start for candidate k than none."""
        old, new = self.candidates[last], self.candidates[k]
        if old.shares is None or new.shares is None:
            return bool(self._stiffness >= _WEAK * new.penalty.max())
        change = np.maximum(old.penalty / new.penalty - 1, abs(old.shares - new.shares))
        return bool(change.max() <= _NEAR)

    @cached_property
    def _stiffness(self) -> float:
        return np.mean(self.tasks.negative_costs * self.design.squared_norms)

    def in_lanes(self, values: Array) -> Array:
        """Pad a value for each task with zeros."""
        lanes = np.zeros(self.width, np.float32)
        lanes[: len(values)] = values
        return lanes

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
            seen = float(dual.survey()[: len(self.tasks)].sum()) / len(self.tasks)
            goal = max(min(_SLACK * settings.tol, largest), settings.tol)
            if seen <= max(goal, FINEST_TOL):
                point = dual.sums if centre is None else dual.sums + centre
                goal *= signal.stake(signal.measure(point), settings.tol)
            if seen > goal / _SLACK:
                dual.focus()
            if goal < FINEST_TOL or seen <= goal:
                return goal >= FINEST_TOL
        return False


def _extrapolate(trail: list[_Point], level: float) -> State:
    """Return the state whose forces the trail points to, at most one stride on."""
    (before, old_duals, old_heavy), (last, duals, heavy) = trail[0], trail[-1]
    duals = duals * math.exp(level - last)  # The same forces, at the new costs.
    if before == last:
        return duals, heavy
    stride = min((level - last) / (last - before), 1)
    growth = old_duals * (-stride * math.exp(level - before))
    growth += stride * duals
    duals += np.maximum(growth, np.abs(duals) * -0.5, out=growth)
    return duals, heavy + stride * (heavy - old_heavy)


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
        if (shares := walk.candidates[k].shares) is not None:
            scores += offsets * walk.in_lanes(shares)
        scores[:, len(walk.tasks) :] = -np.inf
        lanes[k] = scores.argmax(axis=1)
        values[k] = scores[rows, lanes[k]]
    return Steps(walk.n_iter, walk.gaps, values, lanes)
