"""Dual ascent for max-margin problems with one slack a row.

Each node has weights, the rows of V, and the *outputs* have ``W = F V`` for a sparse matrix F. The
label of a row names some outputs as winners, and each winner has a range of rivals::

    minimise  |V|^2 / 2 + sum_i cost_i * slack_i
    where     scale * (w_winner - w_rival).x_i >= target - slack_i,     slack_i >= 0

Each constraint has a dual variable, and those of row i sum to ``cost_i``. Write B for the rows x
outputs matrix that adds each dual, times its scale, at the winner and subtracts it at the rival.
Then ``V = F' U`` with ``U = B' X``. A visit to a row scores every output, takes up the worst
violated constraints, and maximises the dual over the few that the row holds.

U is a dense table for the frequent features only. A rare feature costs less if it is summed afresh
from the duals of the rows that have it.

Rows that share a strong direction undo each other's steps. So each iteration solves a proximal
problem, which ties the strong features to their last weights: their table T takes only a share of
each step, and moves towards U between iterations. Dense rows are first rotated to make their strong
directions features. The duality gap is the sum of the rows' shares and ``|F' (T - U)|^2 / 2``, and
the tie adapts to balance the two.

Where the features add little to the margins, any weights have nearly the best objective. The gap is
then measured against as small a share of it. The hinge grows linearly, and so does that share.
Where rows cost so much that they are separated, the least slack would swamp the gap. V is then
stretched until no slack is left.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._runtime import Array, Sparse, batches, index_dtype, kernel_arrays, offsets, squared
from ._sweeps import CONSTRAINT, NEW_CONSTRAINTS, sweep

#: A feature is rare if it has fewer rows than this, and than this share of the outputs.
_RARE_ROWS, _RARE_SHARE = 32, 1 / 256
_MOST_ROTATED = 2048
#: Entries of the table in one batch of features.
_BATCH = 2**20
#: After a full sweep, rows with over this share of the mean gap get as many visits again.
_FOCUS = 0.3
_MAX_SWEEPS = 20
#: Fewer visits than this take less time than the rest of an iteration.
_FEWEST_VISITS = 2000
#: Sparse rows are nearly orthogonal, and hardly need one.
_FIRST_DENSE_TIE, _FIRST_SPARSE_TIE = 0.1, 1e-3
#: What the features must add to a score for the whole objective to be at stake.
_AMPLE_SIGNAL = 0.3
#: float32 cannot certify a much smaller relative gap.
_FINEST_GAP = 1e-6


@dataclass(frozen=True, eq=False)
class Contests:
    """Which outputs must beat which."""

    #: CSR, rows x outputs: marks the winners.
    winners: Sparse
    #: Outputs x 2: the rivals of a winner are the other outputs in this range.
    rivals: Array
    #: Unless UNIT, a target is half the squared distance between two rows of F.
    rescaling: int


def count_frequent(rows: Sparse, n_outputs: int) -> int:
    """Return how many of a `Design`'s first coordinates go into the table."""
    uses = np.bincount(rows.indices, minlength=rows.shape[1])
    return int(np.count_nonzero(uses > min(n_outputs * _RARE_SHARE, _RARE_ROWS)))


def _is_constant(rows: Sparse) -> Array:
    """Return whether each column has one value in all rows."""
    is_alike = rows.data == rows[:1].toarray()[0, rows.indices]
    return np.bincount(rows.indices[is_alike], minlength=rows.shape[1]) == rows.shape[0]


class StructuredAscent:
    """The state of the solver. ``factor`` is F, as CSR, and may be replaced between iterations."""

    def __init__(
        self, rows: Sparse, costs: Array, contests: Contests, factor: Sparse, seed: int
    ) -> None:
        self.factor, self._costs, self._contests = factor, costs, contests
        self._random = np.random.default_rng(seed)
        n_rows, n_outputs = contests.winners.shape
        n_frequent = count_frequent(rows, n_outputs)
        frequent, self._rare, self._rotation = rows[:, :n_frequent], rows[:, n_frequent:], None
        if n_frequent <= min(n_rows, _MOST_ROTATED) and 2 * frequent.nnz > n_rows * n_frequent:
            dense = frequent.toarray().astype(np.float64)
            self._rotation = np.linalg.eigh(dense.T @ (costs[:, None] * dense))[1]
            frequent = sp.csr_array((dense @ self._rotation).astype(np.float32))
        self._frequent, self._rare_products = frequent, self._rare @ self._rare.T
        self._squares = squared(frequent)
        self._strengths = costs @ self._squares * min(1, n_frequent / n_rows)

        self._table, self._sums = np.zeros((2, n_frequent, n_outputs), np.float32)
        self._constraints = np.zeros((n_rows, 2 * NEW_CONSTRAINTS), CONSTRAINT)
        self._constraints["dual"][:, 0] = costs
        self._counts, self._row_gaps = np.ones(n_rows, np.int64), np.zeros(n_rows)
        self._tie = _FIRST_SPARSE_TIE if self._rotation is None else _FIRST_DENSE_TIE
        self._lag, self._rows_gap, self._stake, self._stretch = 0.0, 0.0, 1.0, 1.0
        # The intercept, like any feature that every row has alike, tells no rows apart.
        is_constant = _is_constant(rows)
        self._constants = np.flatnonzero(is_constant[:n_frequent])
        #: Times ``|V|^2``, the square of the most that a typical output scores on a typical row.
        self._reach = (costs @ squared(rows))[~is_constant].sum() / costs.sum() / n_outputs
        matrices = frequent, self._rare_products, contests.winners
        self._arrays = [kernel_arrays(matrix, np.float32) for matrix in matrices]

    def iterate(self) -> None:
        """Solve the next proximal problem roughly, in about two visits a row."""
        if self._lag:
            imbalance = np.clip(self._rows_gap / self._lag, 1 / 16, 4)
            self._tie = min(self._tie * imbalance**0.5, 1)
        shares = (1 / (1 + self._tie * self._strengths)).astype(np.float32)
        self._sums -= self._table
        self._sums *= shares[:, None]
        self._table += self._sums
        self._steps = self._frequent.data * shares[self._frequent.indices]
        self._norms = self._squares @ shares + self._rare_products.diagonal()

        live = np.flatnonzero(self._costs)
        orders = np.tile(live, (1 + _FEWEST_VISITS // len(live), 1))
        self._sweep(self._random.permuted(orders, axis=1).ravel(), update=True)
        budget = len(live)
        for _ in range(_MAX_SWEEPS):
            chosen = np.flatnonzero(self._row_gaps > _FOCUS * abs(self._row_gaps.mean()))
            self._sweep(self._random.permutation(chosen), update=True)
            if (budget := budget - len(chosen)) <= 0:
                break

    def gap(self, more: float, tol: float) -> float:
        """Return the relative duality gap, or only an estimate if that is over ``tol``.

        Call this after every iteration. ``more`` is the gap in the choice of F.
        """
        duals, gain = self._duals()
        by_feature, self._lag, cross = self._frequent.T.tocsr(), 0.0, 0.0
        for batch in self._batches():
            self._sums[batch] = (by_feature[batch] @ duals).toarray()
            away = (self._table[batch] - self._sums[batch]) @ self.factor
            self._lag += float(np.square(away).sum(dtype=float)) / 2
            cross += float(np.sum(away * (self._sums[batch] @ self.factor), dtype=float))
        self._rows_gap = min(self._row_gaps.sum(), (gain or 1) * (self._least_stretch() - 1))
        if (estimate := (self._rows_gap + self._lag + more) / (gain or 1) / self._stake) > tol:
            return estimate
        squares = self._sweep(np.flatnonzero(self._costs), update=False) - cross
        if (dual := gain - squares / 2) <= 0:
            return np.inf
        signal = np.sqrt(max(squares - self._constant_squares(), 0) * self._reach)
        stake = max(signal / 2, (signal / _AMPLE_SIGNAL) ** 2, _FINEST_GAP / min(tol, 1))
        self._stake, stretch = min(stake, 1), self._least_stretch()
        gap = self._row_gaps.sum() + self._lag + more
        penalty = max(squares / 2 + cross + self._lag + more, 1e-300)
        self._stretch = stretch if stretch**2 * penalty - dual < gap else 1.0
        return max(min(gap, stretch**2 * penalty - dual), 0) / dual / self._stake

    def _least_stretch(self) -> float:
        """Return a factor on V that leaves no slack, or infinity. No target is under 1.

        A row's share of the gap is at least its slack times the dual of ``slack >= 0``.
        """
        live = self._costs > 0
        if not (spare := self._constraints["dual"][live, 0]).all():
            return np.inf
        slack = (self._row_gaps[live] / spare).max(initial=0)
        return 1 / (1 - slack) if slack < 1 else np.inf

    def _constant_squares(self) -> float:
        """Return the part of ``|V|^2`` that belongs to constant features."""
        rotation, constants = self._rotation, self._constants
        sums = self._sums[constants] if rotation is None else rotation[constants] @ self._sums
        return float(np.square(sums @ self.factor, dtype=float).sum())

    def grams(self, groups: list[Array]) -> list[Array]:
        """Return ``U U'`` within each group of outputs, with T for the frequent features."""
        duals, grams = self._duals()[0].tocsc(), []
        for group in groups:
            own = duals[:, group].astype(np.float64)
            grams.append((own.T @ (self._rare_products @ own)).toarray())
            for batch in self._batches():
                part = self._table[batch, group].astype(np.float64)
                grams[-1] += part.T @ part
        return grams

    def coordinates(self) -> Sparse:
        """Return V as CSR coordinates x nodes."""
        table = self._table if self._rotation is None else self._rotation @ self._table
        parts = [sp.csr_array(table[batch] @ self.factor) for batch in self._batches()]
        parts.append(self._rare.T.tocsr() @ (self._duals()[0] @ self.factor))
        coordinates = sp.vstack(parts, "csr", np.float32)
        coordinates.data *= np.float32(self._stretch)
        return coordinates

    def _batches(self) -> list[slice]:
        n_features, n_outputs = self._table.shape
        return list(batches(n_features, n_outputs, _BATCH + n_outputs))

    def _duals(self) -> tuple[Sparse, float]:
        """Return B, and the sum of the duals times their targets."""
        held = self._constraints[np.arange(self._constraints.shape[1]) < self._counts[:, None]]
        pulls = (held["scale"] * held["dual"]).astype(np.float32)
        shape, indptr = self._contests.winners.shape, offsets(self._counts)
        indptr = indptr.astype(index_dtype(len(held)))
        up, down = (
            sp.csr_array((pulls, held[end].copy(), indptr), shape) for end in ("winner", "loser")
        )
        return up - down, float(held["dual"] @ held["target"])

    def _sweep(self, order: Array, update: bool) -> float:
        if self._counts.max() + NEW_CONSTRAINTS > self._constraints.shape[1]:
            room = np.zeros((len(self._counts), 2 * NEW_CONSTRAINTS), CONSTRAINT)
            self._constraints = np.hstack([self._constraints, room])
        return sweep(
            *self._arrays,
            self._steps,
            self._norms,
            self._costs,
            self._contests.rivals,
            self._contests.rescaling,
            kernel_arrays(self.factor, np.float32),
            self.factor.shape[1],
            self._table,
            self._constraints,
            self._counts,
            order,
            update,
            self._row_gaps,
        )
