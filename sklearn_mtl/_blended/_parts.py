"""The flat models inside a recommended estimator."""

from typing import Any

from .._base import Training
from .._flat import STLClassifier
from .._runtime import Array, Matrix, Sparse
from ._shortlists import Draft, ShortlistedClassifier

#: Models that only feed or tune others gain nothing from a closer solution.
ROUGH_TOL = 0.05
#: Rough models differ by chance, as does one prediction in twenty among many rare classes.
#: Closer ones are worth their time up to this many stored values times classes.
_STEADY_TOL, _STEADY_WORK = 0.0005, 2e9


def steady_tol(X: Matrix, members: Sparse, rough: float) -> float:
    """Return a close tolerance where that is cheap, and else the ``rough`` one."""
    return _STEADY_TOL if X.size * members.shape[0] <= _STEADY_WORK else rough


def fit_part(
    training: Training,
    X: Matrix,
    members: Sparse,
    weights: Array | None = None,
    kinship: Array | None = None,
    draft: Draft | None = None,
    **parameters: Any,
) -> STLClassifier:
    """Fit a model with a score for every row of ``members``, which is classes x rows.

    Classes whose ``kinship`` is close are taken to be alike; by default, those that are neighbours.
    """
    owner = training.options
    model = ShortlistedClassifier(
        alpha=training.alpha,
        tol=steady_tol(X, members, max(owner.tol, ROUGH_TOL)),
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
        model._fit(X, members.T, weights, kinship=kinship, draft=draft)
    training.log.record(model.n_iter_, model.dual_gap_)
    plain = STLClassifier()  # How it was trained is no concern of a stored model.
    plain.__dict__ = model.__dict__
    return plain
