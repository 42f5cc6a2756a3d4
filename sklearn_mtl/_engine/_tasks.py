"""The description of a batch of binary tasks. Estimators build it and solvers read it.

Task t has weights ``w = prior_t + u`` and minimises, over the rows ``x_i`` of a `Design`::

    sum_i |cost_ti| loss(sign(cost_ti) w.x_i) + penalty_t / 2 |u|^2

One signed cost thus says whether a row takes part, on which side, and how much it matters.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from .._runtime import Array, Sparse
from . import _lanes


class CostFactors(Protocol):
    """Factors on the costs, by task and group of rows, computed for a few tasks at a time."""

    @property
    def row_groups(self) -> Array:
        """The group of each row."""

    def __getitem__(self, tasks: Array) -> Self: ...

    def table(self) -> Array:
        """Return the factors as groups x tasks."""


@dataclass(frozen=True, eq=False)
class Tasks:
    """A batch of tasks, in memory proportional to their positive rows."""

    #: CSR, tasks x rows: the cost of each task's positive rows. The other rows are negative.
    positives: Sparse
    #: The cost of each row where it is negative. Rows with 0 take part only as positives.
    negative_costs: Array
    #: The strength of each task's penalty.
    penalty: Array
    #: CSR, tasks x weights: the point that each task is pulled towards, if not the origin.
    prior: Sparse | None = None
    #: CSR, tasks x weights: a guess at the solution. An empty row is no guess.
    start: Sparse | None = None
    #: Multiplies the costs of positive and negative rows.
    factors: CostFactors | None = None

    def __len__(self) -> int:
        return len(self.penalty)

    def __getitem__(self, tasks: Array) -> Self:
        return replace(
            self,
            positives=self.positives[tasks],
            penalty=self.penalty[tasks],
            prior=None if self.prior is None else self.prior[tasks],
            start=None if self.start is None else self.start[tasks],
            factors=None if self.factors is None else self.factors[tasks],
        )

    def shared_parts(self) -> list[object]:
        """Return the parts that a selection of the tasks may hold too, as the same objects."""
        return [self.negative_costs, *getattr(self.factors, "__dict__", {}).values()]

    def signed_costs(self, width: int) -> Array:
        """Return ``cost / penalty`` as float32 rows x ``width``, with zeros in the spare lanes."""
        # Scaled in float64 first, since weights and penalties may be out of float32's range.
        weakest, shares = self.penalty.min(), np.zeros(width, np.float32)
        shares[: len(self)] = weakest / self.penalty
        costs = _lanes.zeros(len(self.negative_costs), width)
        np.outer((self.negative_costs / -weakest).astype(np.float32), shares, out=costs)
        positives = self.positives
        lanes = np.arange(len(self)).repeat(np.diff(positives.indptr))
        costs[positives.indices, lanes] = positives.data / self.penalty[lanes]
        if self.factors is not None:
            costs[:, : len(self)] *= self.factors.table().astype(np.float32)[
                self.factors.row_groups
            ]
        return costs


@dataclass(frozen=True, eq=False)
class Block:
    """A few tasks side by side, as solvers see them. All arrays have one column a task.

    Column t minimises ``P(u) = sum_i |c_i| loss(m_i) + |u|^2 / 2``, with signed costs ``c`` and
    margins ``m_i = sign(c_i) (u.x_i + offset_i)``. Its dual, over one variable a row, is::

        D(a) = sum_i |c_i| (gain(a_i) - a_i sign(c_i) offset_i) - |u(a)|^2 / 2
        u(a) = sum_i c_i a_i x_i

    ``D(a) <= min P <= P(u)`` for any a and u, so solvers stop when ``P(u) - D(a) <= tol D(a)``,
    or later where the features matter little (see `Signal`).
    """

    loss: int
    costs: Array
    #: The prior's scores. It has no rows if there is no prior.
    offsets: Array
    #: The rows that are positive in some task.
    positive_rows: Array
    #: A guess at the coordinates ``u``.
    start: Array | None


def relative_gaps(gap: Array, primal: Array) -> Array:
    """Return ``(P - D) / D``: a bound on the relative distance from the optimum, or infinity."""
    with np.errstate(all="ignore"):
        return np.where(gap <= 0, 0.0, np.where(primal > gap, gap / (primal - gap), np.inf))
