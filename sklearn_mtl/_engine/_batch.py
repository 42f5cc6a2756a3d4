"""A whole batch of tasks: cut it into blocks, run them through joblib, join the results."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from joblib import delayed
from sklearn.exceptions import ConvergenceWarning

from .._runtime import (
    LESS_DATA,
    Array,
    Sparse,
    dask_backend,
    local_workers,
    readable,
    require,
    run_jobs,
    serial_blas,
    worker_memory,
)
from .._saving import resume
from . import _footprint
from ._block import Cancellation, Settings, Solution, block_width, solve_block
from ._card import gains_from_card, solve_on_card
from ._design import Design
from ._grouping import blocks_by_size
from ._joining import join_rows
from ._tasks import Tasks

#: Wraps the blocks' results, whose number it is given, to report on them as they arrive.
Tracker = Callable[[Iterator[Any], int], Iterable[Any]]

#: Solvers hold a row's weight divided by the penalty, and its products, in float32.
MAX_COST = 1e15


def check_costs(heaviest: float, penalty: float) -> None:
    """Refuse a row's weight that the solvers could not hold."""
    if heaviest / MAX_COST > penalty:
        raise ValueError(
            f"A row's weight, {heaviest:g}, is over {MAX_COST:g} times the penalty, {penalty:g}. "
            "Raise alpha, or scale the weights down."
        )


def solve(
    design: Design,
    tasks: Tasks,
    settings: Settings,
    random_state: np.random.RandomState,
    n_jobs: int | None,
    track: Tracker,
    device: str = "cpu",
    report: Callable[[str], None] | None = None,
) -> Solution:
    """Solve every task, and warn if some stop short of ``tol``. ``report`` hears of memory."""
    check_costs(
        max(tasks.positives.data.max(initial=0), tasks.negative_costs.max()), tasks.penalty.min()
    )
    blocks = blocks_by_size(tasks)
    if device == "cuda" and not gains_from_card(design, len(blocks)):
        device = "cpu"
    watch = check_memory(design, tasks, blocks, settings, n_jobs, device, report)
    width = block_width(design, len(tasks))

    def run(numbers: Sequence[int], seeds: Array, stop: Cancellation) -> Generator[Solution]:
        parts = (tasks[blocks[number]] for number in numbers)
        if device == "cpu":
            design.split  # noqa: B018  Made once here, and not by every worker.
            jobs = (
                delayed(solve_block)(design, part, settings, seed, stop, width)
                for part, seed in zip(parts, seeds, strict=True)
            )
            yield from run_jobs(jobs, n_jobs, [design, *tasks.shared_parts()])
        elif numbers:
            yield from solve_on_card(design, [*parts], settings, seeds, stop, local_workers(n_jobs))

    n_iters, gaps = [], np.empty(len(tasks))

    def weights(solutions: Iterable[tuple[int, Solution]]) -> Iterator[Sparse]:
        for number, block in solutions:
            watch.record(number, block.weights.nnz)
            n_iters.append(block.n_iter)
            gaps[blocks[number]] = block.gaps
            yield block.weights

    inputs = design, tasks, blocks, settings, device
    with running(run, watch.order, Solution, inputs, random_state, track) as solutions:
        joined = join_rows(weights(solutions), np.concatenate([blocks[n] for n in watch.order]))
    warn_of_unsolved(gaps, max(n_iters), settings)
    return Solution(joined, max(n_iters), gaps)


@contextmanager
def running[T](
    run: Callable[[Sequence[int], Array, Cancellation], Generator[T]],
    order: Sequence[int],
    kind: type[T],
    inputs: object,
    random_state: np.random.RandomState,
    track: Tracker,
) -> Iterator[Iterable[tuple[int, T]]]:
    """Give the blocks' numbers and results, in ``order``, and stop their threads on any error.

    ``run`` gets the blocks that have no checkpoint, and their seeds. See `resume` for the rest.
    """
    # Neither the blocks nor their seeds depend on n_jobs, so neither does the result.
    seeds, cancellation = random_state.randint(2**31 - 1, size=len(order)), Cancellation()
    arriving = resume(
        lambda numbers: run(numbers, seeds[[*numbers]], cancellation), order, kind, (inputs, seeds)
    )
    with serial_blas():
        try:
            yield zip(order, track(arriving, len(order)), strict=True)
        except BaseException as error:
            cancellation.requested = True
            arriving.throw(error)  # Drops the waiting jobs, and raises the error again.


def warn_of_unsolved(gaps: Array, n_iter: int, settings: Settings) -> None:
    if n_unsolved := np.count_nonzero(gaps > settings.tol):
        remedy = "Raise max_iter" if n_iter >= settings.max_iter else "Raise tol"
        warnings.warn(
            f"{n_unsolved} of {len(gaps)} tasks stopped with a relative duality gap above "
            f"tol={settings.tol:g}, at worst {gaps.max():.1g}, after {n_iter} "
            f"iterations. {remedy} or alpha, or scale the features.",
            ConvergenceWarning,
            stacklevel=3,
        )


def check_memory(
    design: Design,
    tasks: Tasks,
    blocks: list[Array],
    settings: Settings,
    n_jobs: int | None,
    device: str,
    report: Callable[[str], None] | None,
) -> _footprint.WeightsWatch:
    """Refuse what is known not to fit, and return a watch on the rest."""
    rows, n_used, has_prior = design.matrix, len(design.used), tasks.prior is not None
    width = block_width(design, len(tasks))
    data = _footprint.note("design", _footprint.design_bytes(rows, n_used))
    block = _footprint.note("block", _footprint.block_bytes(rows, n_used, width, has_prior))
    _footprint.note("priors", has_prior)
    most = _footprint.ENTRY_BYTES * len(tasks) * n_used
    if report:
        report(
            f"memory: {readable(data)} for X, {readable(block)} for each thread, and twice the "
            f"weights, which are {readable(most)} unpruned"
        )
    if device == "cpu" and (cluster := dask_backend(n_jobs)) is not None:
        needed = data + max(data, block)  # X is held twice while it is unpacked.
        remedy = "Start fewer workers, with more memory each."
        require(needed, "X and a block on each worker", remedy, worker_memory(cluster))
    elif device == "cpu":
        n_threads = min(local_workers(n_jobs), len(blocks))
        remedy = "Lower n_jobs." if n_threads > 1 else LESS_DATA
        require(n_threads * block, f"training {n_threads} block(s) of classes at a time", remedy)

    # The hinges, and rows that take no part, leave weights at exactly zero.
    is_smooth = settings.loss in ("log_loss", "squared_error")
    if not settings.prune and is_smooth and tasks.factors is None and tasks.negative_costs.all():
        _footprint.require_unpruned(most)
    if tasks.prior is not None:
        most += _footprint.ENTRY_BYTES * tasks.prior.nnz
    return _footprint.WeightsWatch(blocks, np.diff(tasks.positives.indptr), most, report)
