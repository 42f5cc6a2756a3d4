"""The memory that each part of a fit takes, and the refusal of parts that would not fit.

The factors count the arrays of each part. ``tests/engine/test_memory.py`` measures them.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar

import numpy as np
import scipy.sparse as sp

from .._runtime import (
    FEWER_WEIGHTS,
    LESS_DATA,
    SURE,
    Array,
    Matrix,
    available_memory,
    is_negligible,
    readable,
    refusal,
    require,
)

#: A float32 and its index.
ENTRY_BYTES = 8

#: If set, it collects the largest need of each part.
ledger: ContextVar[dict[str, float] | None] = ContextVar("ledger", default=None)

#: Blocks, evenly spread from the largest classes to the smallest, that are solved first.
_N_PILOTS = 8
#: The share of a projection that is taken to be certain.
_SURE_PROJECTION = 0.9


def note(part: str, amount: float) -> float:
    if (needs := ledger.get()) is not None:
        needs[part] = max(needs.get(part, 0), amount)
    return amount


def require_design(corpora: Sequence[Matrix], mixing: Array | None, is_dense: bool) -> None:
    """Check the peak of `make_design`."""
    if is_dense:
        needed = ENTRY_BYTES * sum(X.size for X in corpora)
        return require(note("building", needed), "the solver's copies of X", LESS_DATA)
    needed, copies = 0, [1] * len(corpora) if mixing is None else np.count_nonzero(mixing, axis=1)
    for X, n_copies in zip(corpora, copies, strict=True):
        is_sparse = sp.issparse(X)
        is_stacked = mixing is None and len(corpora) > 1
        converted = ENTRY_BYTES if is_stacked else 4 * (X.dtype != np.float32)
        each = n_copies * ENTRY_BYTES + (converted if is_sparse else 20)
        needed += each * (X.shape[0] + (X.nnz if is_sparse else np.count_nonzero(X)))
    require(note("building", needed), "the solver's copy of X", LESS_DATA)


def require_mixed(rows: Matrix, width: int) -> None:
    """Check the copy of sparse rows in which ``width`` columns are dense."""
    needed = 6 * width * rows.shape[0] + 3 * ENTRY_BYTES * max(rows.size - width * rows.shape[0], 0)
    require(needed, "the solver's copy of X's dense columns", LESS_DATA)


def require_newton(rows: Matrix, n_tasks: int) -> None:
    """Check the float64 arrays of Newton's method."""
    needed = 8 * n_tasks * (13 * rows.shape[0] + 9 * rows.shape[1])
    remedy = "Lower n_jobs. Rows of unit length, or a higher alpha or tol, may avoid this method."
    note("newton", needed + 8 * rows.size)  # The rows in float64, which another block may have made
    require(needed, f"Newton's method on {n_tasks} classes", remedy)


def design_bytes(rows: Matrix, n_used: int) -> int:
    return ENTRY_BYTES * (rows.size + rows.shape[0]) + 24 * n_used


def block_bytes(rows: Matrix, n_used: int, width: int, has_prior: bool) -> int:
    """Return what a thread holds while dual ascent runs on ``width`` lanes."""
    n_rows, n_coordinates = rows.shape
    return 4 * width * ((2 + has_prior) * n_rows + n_coordinates) + 64 * n_rows + 8 * n_used


class WeightsWatch:
    """Projects the size of a batch's weights from its finished blocks, to stop it if hopeless.

    Larger classes keep more weights. So an unfinished block is taken to have as few for each task
    as the sparsest among the finished blocks of larger classes and the next of smaller ones. That
    errs low, and ends at the true size.

    Parameters
    ----------
    blocks : list of ndarray
        The tasks of each block.
    sizes : ndarray
        The number of positive rows of each task.
    most : float
        The bytes of the weights if none is dropped.
    report : callable or None
        Is told the first projection.
    """

    def __init__(
        self, blocks: list[Array], sizes: Array, most: float, report: Callable[[str], None] | None
    ) -> None:
        #: The order in which to solve the blocks.
        self.order = list(range(len(blocks)))
        self._is_on = not is_negligible(2 * most)
        if not self._is_on:
            return
        self._room, self._report = available_memory(), report
        self._by_size = np.argsort([-sizes[block].mean() for block in blocks], kind="stable")
        self._n_tasks = np.array([len(block) for block in blocks])
        self._bytes, self._held, self._next_look = np.full(len(blocks), np.inf), 0, 0.0
        spread = np.linspace(0, len(blocks) - 1, _N_PILOTS).round().astype(int)
        self._pilots = set(self._by_size[spread].tolist())
        self.order.sort(key=lambda number: number not in self._pilots)

    def record(self, number: int, n_weights: int) -> None:
        """Take in a finished block, and raise MemoryError if the rest cannot fit."""
        if not self._is_on:
            return
        self._bytes[number] = ENTRY_BYTES * n_weights
        self._held += ENTRY_BYTES * n_weights
        self._pilots.discard(number)
        if self._pilots or self._held < self._next_look:
            return
        self._next_look = 1.05 * self._held
        total = self._held + _SURE_PROJECTION * self._still_to_come()
        if self._report:
            self._report(f"the weights will take at least {readable(total)}")
            self._report = None
        # Memory may have been freed since the start, and running blocks will free theirs.
        if 2 * total > self._room:
            _require_weights(total, available_memory() + self._held)

    def _still_to_come(self) -> float:
        each = (self._bytes / self._n_tasks)[self._by_size]
        finished, waiting = np.flatnonzero(each < np.inf), np.flatnonzero(each == np.inf)
        fewest = np.minimum.accumulate(each[finished])[finished.searchsorted(waiting)]
        return float(fewest @ self._n_tasks[self._by_size[waiting]])


def require_unpruned(most: float) -> None:
    """Check weights that are known to be all, or nearly all, non-zero."""
    if not is_negligible(2 * most) and 2 * SURE * most > (available := available_memory()):
        need = f"about {readable(2 * most)} to hold and sort {readable(most)} of unpruned weights"
        raise refusal(need, available, FEWER_WEIGHTS)


def require_sorted_copy(n_bytes: float) -> None:
    if not is_negligible(n_bytes):
        _require_weights(n_bytes, available_memory() + n_bytes)


def _require_weights(total: float, room: float) -> None:
    if 2 * total > room and not is_negligible(2 * total):
        need = f"at least {readable(2 * total)} to hold and sort {readable(total)} of weights"
        raise refusal(need, room, FEWER_WEIGHTS)
