"""The outer loop of the classifiers that train all their tasks as one problem."""

import time
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from .._engine import LOSSES, Design, stake
from .._runtime import Matrix, squared, warn
from ._training import Training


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
    tol, began = training.options.tol, time.perf_counter()
    with training.log.task(stage, None) as rounds:
        for n_iter in range(1, training.options.max_iter + 1):
            with rounds.task("round"):
                gap = iterate(n_iter)
            rounds.say(f"round {n_iter}, gap {gap:.1e}, {time.perf_counter() - began:.1f} s")
            if gap <= tol or is_stuck():
                break
    training.log.record(n_iter, gap)
    if not gap <= tol:
        remedy = stuck_remedy if is_stuck() else "Raise max_iter, tol or alpha"
        warn(
            f"After {n_iter} rounds the relative duality gap is {gap:.1g}, above "
            f"tol={tol:g}. {remedy}, or scale the features.",
            ConvergenceWarning,
        )
