"""The flat models inside a recommended estimator."""

from typing import Any

from .._base import Training
from .._flat import STLClassifier
from .._runtime import Array, Matrix, Sparse

#: Models that only feed or tune others gain nothing from a closer solution.
ROUGH_TOL = 0.05


def fit_part(
    training: Training,
    X: Matrix,
    members: Sparse,
    weights: Array | None = None,
    **parameters: Any,
) -> STLClassifier:
    """Fit a model with a score for every row of ``members``, which is classes x rows."""
    owner = training.options
    model = STLClassifier(
        alpha=training.alpha,
        tol=max(owner.tol, ROUGH_TOL),
        prune=owner.prune,
        fit_intercept=training.constant > 0,
        intercept_scaling=training.constant or 1.0,
        n_jobs=owner.n_jobs,
        device=owner.device,
        random_state=training.random_state.randint(2**31 - 1),
        verbose=owner.verbose,
    )
    model.set_params(**parameters)
    with training.log.task("part"):
        model.fit(X, members.T, weights)
    training.log.record(model.n_iter_, model.dual_gap_)
    return model
