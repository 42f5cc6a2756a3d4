"""The outer loop of the classifiers that train all their tasks as one problem."""

import time
import warnings
from collections.abc import Callable
from inspect import currentframe
from traceback import walk_stack

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from .._engine import LOSSES, MAX_COST, Design, stake
from .._runtime import Matrix, squared
from ._training import Training

#: For ``max_iter=None``.
_MOST_ROUNDS = 1000


def check_costs(training: Training) -> None:
    """Refuse row weights that the solvers could not hold in float32."""
    if (heaviest := training.row_weights.max()) > MAX_COST * training.estimator.alpha:
        raise ValueError(
            f"A row's weight, {heaviest:g}, is over {MAX_COST:g} times alpha. Raise alpha, or "
            "scale the weights down."
        )


def at_stake(design: Design, weights: Matrix, loss: str, tol: float) -> float:
    """Return the share of the objective to measure a gap against, as the engine's `Signal` does.

    ``weights`` is tasks x weights if it is sparse, and otherwise coordinates x tasks.
    """
    used = weights[:, design.used] if sp.issparse(weights) else (design.readout @ weights).T
    reach = np.nan_to_num(design.reach.astype(np.float64), posinf=0)
    return float(stake((squared(used) @ reach**2).max(), LOSSES[loss], tol))


def run_rounds(
    training: Training,
    stage: str,
    iterate: Callable[[int], float],
    is_stuck: Callable[[], bool] = lambda: False,
    stuck_remedy: str = "Raise tol or lower prune",
) -> None:
    """Call ``iterate(round)`` until the relative duality gap that it returns is within ``tol``."""
    estimator, began = training.estimator, time.perf_counter()
    context = training.callback_context.subcontext(stage, max_subtasks=None)
    context.call_on_fit_task_begin(estimator=estimator)
    for n_iter in range(1, (estimator.max_iter or _MOST_ROUNDS) + 1):
        step = context.subcontext("round").call_on_fit_task_begin(estimator=estimator)
        gap = iterate(n_iter)
        step.call_on_fit_task_end(estimator=estimator)
        if estimator.verbose:
            print(
                f"[{type(estimator).__name__}] round {n_iter}, gap {gap:.1e}, "
                f"{time.perf_counter() - began:.1f} s",
                flush=True,
            )
        if gap <= estimator.tol or is_stuck():
            break
    context.call_on_fit_task_end(estimator=estimator)
    training.n_iter = max(training.n_iter, n_iter)
    training.worst_gap = max(training.worst_gap, gap)
    if not gap <= estimator.tol:
        remedy = stuck_remedy if is_stuck() else "Raise max_iter, tol or alpha"
        warn_unconverged(
            f"After {n_iter} rounds the relative duality gap is {gap:.1g}, above "
            f"tol={estimator.tol:g}. {remedy}, or scale the features."
        )


def warn_unconverged(message: str) -> None:
    """Warn, pointing to the line that called into the package."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe())]
    ours = [depth for depth, name in enumerate(modules) if name.startswith("sklearn_mtl.")]
    warnings.warn(message, ConvergenceWarning, stacklevel=ours[-1] + 2)
