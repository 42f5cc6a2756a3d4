"""Newton directions: solutions of ``(I + X' diag(h) X) p = b``, one for each task of a block.

Arrays have one row a task. Where X is narrow, or few of its rows have any curvature ``h``, each
system is factorised, which no scaling of the features can slow down. Otherwise all systems are
solved together by conjugate gradients, with a diagonal preconditioner.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg import LinAlgError, cho_factor, cho_solve, pinvh

from .._runtime import Array, Matrix

_MAX_CG_STEPS = 250
#: Rows may be left out while their part of the Hessian's trace is at most this.
_NEGLIGIBLE_TRACE = 10.0
#: Beyond this trace, solving through the rows' Gram matrix cancels nearly every digit.
_HUGE_TRACE = 1e12
#: Under this one, the rounding errors of a float32 Gram matrix are small beside the identity.
_SMALL_TRACE = 1e6


def can_factorise(n_rows: int, n_columns: int, n_entries: int) -> bool:
    """Tell whether a factorisation costs less than a long run of conjugate gradients."""
    return min(n_rows, n_columns) * n_rows * n_columns <= 1000 * n_entries + 1e8


def newton_directions(
    X: Matrix, squared_norms: Array, curvature: Array, targets: Array, poll: Callable[[], None]
) -> Array:
    """Solve the systems approximately. ``poll`` is called often, and may raise to cancel."""
    matters = [_rows_that_matter(own * squared_norms) for own in curvature]
    directions = np.empty_like(targets)
    if (curvature == curvature[0]).all():  # As with the squared error: one Hessian serves all.
        groups = [np.arange(len(targets))]
    else:
        groups = list(np.arange(len(targets))[:, None])

    iterative: list[int] = []
    for tasks in groups:
        poll()
        rows, trace = matters[tasks[0]], curvature[tasks[0]] @ squared_norms
        width = min(X.shape[1], len(rows) * X.size // X.shape[0] + 1)
        by_rows = len(rows) < X.shape[1] and trace < _HUGE_TRACE
        shape = (len(rows), width) if by_rows else (max(len(rows), X.shape[1]), X.shape[1])
        if can_factorise(*shape, X.size * len(tasks)):
            scaled = X[rows] * np.sqrt(curvature[tasks[0], rows, None])
            if trace < _SMALL_TRACE and not by_rows:
                scaled = scaled.astype(np.float32)
            directions[tasks] = _factorised(scaled, targets[tasks].T, by_rows).T
        else:
            iterative.extend(tasks)
    if iterative:
        rows = np.flatnonzero(np.bincount(np.concatenate([matters[t] for t in iterative])))
        directions[iterative] = _conjugate_gradients(
            X[rows], curvature[iterative][:, rows].T, targets[iterative].T, poll
        ).T
    return directions


def _rows_that_matter(traces: Array) -> Array:
    """Return the rows that are left when those that add least to the Hessian are dropped."""
    rows = np.flatnonzero(traces > 0)
    rising = np.sort(traces[rows])
    n_dropped = rising.cumsum().searchsorted(_NEGLIGIBLE_TRACE)
    return rows[traces[rows] >= rising[n_dropped]] if n_dropped < len(rows) else rows[:0]


def _factorised(B: Matrix, targets: Array, by_rows: bool) -> Array:
    """Solve ``(I + B'B) p = targets`` through ``B'B`` or, ``by_rows``, through ``BB'``."""
    if B.shape[0] == 0:
        return targets
    if by_rows:
        return targets - B.T @ _solve_shifted(B @ B.T, B @ targets)
    if sp.issparse(B) and 20 * B.nnz > B.shape[0] * B.shape[1]:
        B = B.toarray()
    return _solve_shifted(B.T @ B, targets)


def _solve_shifted(gram: Matrix, targets: Array) -> Array:
    """Solve ``(I + gram) x = targets``."""
    gram = gram.toarray() if sp.issparse(gram) else gram
    gram.flat[:: len(gram) + 1] += 1
    try:
        return cho_solve(cho_factor(gram, check_finite=False), targets, check_finite=False)
    except LinAlgError:  # Collinear features so large that rounding swallowed the identity.
        scale = gram.diagonal()[:, None] ** -0.5
        return scale * (pinvh(scale * gram * scale.T) @ (scale * targets))


def _conjugate_gradients(
    X: Matrix, curvature: Array, targets: Array, poll: Callable[[], None]
) -> Array:
    """Cut each column's residual to a tenth. Unlike above, arrays have one column a task."""
    solution = targets.copy()  # Right as it is for the coordinates that no row touches.
    touched = np.flatnonzero(abs(X).sum(axis=0))
    X, curvature = X[:, touched], np.ascontiguousarray(curvature)
    # A hundredth of the diagonal, as in liblinear: all of it would spread the eigenvalues near 1.
    inverse_diagonal = 1 / (1 + 0.01 * ((X * X).T @ curvature))

    residual = np.ascontiguousarray(targets[touched])
    found, search = np.zeros_like(residual), inverse_diagonal * residual
    size = np.einsum("jt,jt->t", residual, search)
    goal = 0.01 * size
    for _ in range(_MAX_CG_STEPS):
        poll()
        if not (busy := size > goal).any():
            break
        image = X.T @ (curvature * (X @ search))
        image += search
        step = _ratio(size, np.einsum("jt,jt->t", search, image), busy)
        found += step * search
        residual -= step * image
        np.multiply(inverse_diagonal, residual, out=image)
        size, previous = np.einsum("jt,jt->t", residual, image), size
        search *= _ratio(size, previous, busy)
        search += image
    solution[touched] = found
    return solution


def _ratio(above: Array, below: Array, where: Array) -> Array:
    return np.divide(above, below, out=np.zeros_like(above), where=where)
