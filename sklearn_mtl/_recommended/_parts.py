"""The flat models inside a recommended estimator, and the held-out rows that tune them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._flat import STLClassifier, Training
from .._typing import Array, Matrix, Sparse
from ..model_selection import RareClassKFold

#: Models that only feed or tune others gain nothing from a closer solution.
ROUGH_TOL = 0.05

_ENOUGH_HELD_OUT = 3000
_FEWEST_HELD_OUT = 30


def fit_part(
    training: Training,
    X: Matrix,
    members: Sparse,
    weights: Array | None = None,
    **parameters: Any,
) -> STLClassifier:
    """Fit a model with a score for every row of ``members``, which is classes x rows."""
    owner = training.estimator
    model = STLClassifier(
        tol=max(owner.tol, ROUGH_TOL),
        prune=owner.prune,
        n_jobs=owner.n_jobs,
        device=owner.device,
        random_state=training.random_state.randint(2**31 - 1),
        verbose=owner.verbose,
    )
    model.set_params(**parameters)
    context = training.callback_context.subcontext("part").call_on_fit_task_begin(estimator=owner)
    model.fit(X, members.T, weights)
    training.n_iter = max(training.n_iter, model.n_iter_)
    context.call_on_fit_task_end(estimator=owner)
    return model


def held_out_folds(training: Training, rows: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the training and test parts of ``rows``: enough folds to tune on, or none."""
    rows = rows[training.row_weights[rows] > 0]
    members = training.labels.members[:, rows]
    # Each class keeps at least one row to train on.
    if len(rows) - np.count_nonzero(members.sum(axis=1) == 1) < 2 * _FEWEST_HELD_OUT:
        return
    n_splits = max(3, len(rows) // _ENOUGH_HELD_OUT)
    splitter = RareClassKFold(n_splits, shuffle=True, random_state=training.random_state)
    n_held_out = 0
    for train, test in splitter.split(rows, members.T.tocsr()):
        yield rows[train], rows[test]
        if (n_held_out := n_held_out + len(test)) >= _ENOUGH_HELD_OUT * 2 / 3:
            return
