"""A whole batch of tasks: cut it into blocks, run them through joblib, join the results."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import numpy as np
import scipy.sparse as sp
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from .._cuda._training import solve_on_card
from ._block import Cancellation, Settings, Solution, solve_block
from ._design import Design
from ._grouping import group_tasks
from ._tasks import Tasks

#: Wraps the blocks' solutions, whose number it is given, to report on them as they arrive.
Tracker = Callable[[Iterator[Solution], int], Iterable[Solution]]

#: Solvers hold a row's weight divided by the penalty, and its products, in float32.
MAX_COST = 1e15

_thread_pools = cache(ThreadpoolController)


def solve(
    design: Design,
    tasks: Tasks,
    settings: Settings,
    random_state: np.random.RandomState,
    n_jobs: int | None,
    track: Tracker,
    device: str = "cpu",
) -> Solution:
    """Solve every task, and warn if some stop short of ``settings.tol``."""
    largest_cost = max(tasks.positives.data.max(initial=0), tasks.negative_costs.max())
    if largest_cost / MAX_COST > tasks.penalty.min():
        raise ValueError(
            f"A row's weight, {largest_cost:g}, is over {MAX_COST:g} times the penalty, "
            f"{tasks.penalty.min():g}. Raise alpha, or scale the weights down."
        )
    blocks = group_tasks(design, tasks)
    # Neither the blocks nor their seeds depend on n_jobs, so neither does the result.
    seeds = random_state.randint(2**31 - 1, size=len(blocks))
    cancellation = Cancellation()
    jobs = (
        delayed(solve_block)(design, tasks[block], settings, seed, cancellation)
        for block, seed in zip(blocks, seeds, strict=True)
    )
    with _thread_pools().limit(limits=1, user_api="blas"):
        try:
            if device == "cuda":
                parts = [tasks[block] for block in blocks]
                arriving = solve_on_card(design, parts, settings, seeds, cancellation, n_jobs)
            else:
                arriving = Parallel(n_jobs, prefer="threads", return_as="generator")(jobs)
            solutions = list(track(arriving, len(blocks)))
        finally:
            cancellation.requested = True

    weights, n_iters, gaps = zip(*solutions, strict=True)
    rank = np.argsort(np.concatenate(blocks))
    solution = Solution(sp.vstack(weights, "csr")[rank], max(n_iters), np.concatenate(gaps)[rank])
    if n_unsolved := np.count_nonzero(solution.gaps > settings.tol):
        remedy = "Raise max_iter" if solution.n_iter >= settings.max_iter else "Raise tol"
        warnings.warn(
            f"{n_unsolved} of {len(tasks)} tasks stopped with a relative duality gap above "
            f"tol={settings.tol:g}, at worst {solution.gaps.max():.1g}, after {solution.n_iter} "
            f"iterations. {remedy} or alpha, or scale the features.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return solution
