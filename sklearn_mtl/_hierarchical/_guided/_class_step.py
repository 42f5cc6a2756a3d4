"""The first half of a round: a block of classes, for given weights of the inner nodes.

The small weights that pruning drops add up over the classes, so the second half needs them all.
A block therefore works on dense coordinates, and keeps only their sums for each parent.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax

from ..._engine import (
    WIDE,
    Cancellation,
    Design,
    DualAscent,
    Settings,
    Tasks,
    ascend,
    fewest_lanes,
    lay_out,
    pruned_weights,
    zero_lanes,
)
from ..._runtime import Array, Sparse, squared
from ._softmax import solve_softmax

#: The threshold rises by this factor until a block is within its budget.
_HARDER = 1.5


@dataclass(frozen=True)
class ClassStep:
    """How to solve the blocks of one round, and what to report of them."""

    settings: Settings
    is_softmax: bool
    #: Whether to report the classes' weights, pruned as ``settings`` say.
    is_last: bool
    #: How many weights a class may keep before it is pruned harder.
    budget: float
    #: Whether to report the offsets, as the next round's start.
    keeps_start: bool
    #: Whether to report what hierarchical Bayes learns its edges from.
    learns_edges: bool


class Outcome(NamedTuple):
    """What is kept of a block. Parts that were not asked for are empty."""

    n_iter: int
    gaps: Array
    #: Parents x coordinates: the block's part of ``B' U``.
    pulls: Array
    #: The squared norm of each class's offset, without the intercept.
    squares: Array
    #: CSR, classes x weights: the weights in the last round, and otherwise the offsets.
    weights: Sparse
    #: The squared distance of each class from each of its parents, in the order of B's entries.
    lengths: Array
    #: The mean inverse diagonal of each class's Hessian.
    variances: Array


def solve_classes(
    design: Design,
    tasks: Tasks,
    pulls: Sparse,
    degrees: Array,
    parents: Array,
    precisions: Array,
    step: ClassStep,
    seed: int,
) -> Outcome:
    """Solve one block.

    ``parents`` are the rows of Z that the tasks are linked to, and ``pulls`` and ``degrees`` their
    parts of B and D. ``precisions`` are the penalty's part of the classes' Hessians.
    """
    links = pulls.toarray()
    width = max(fewest_lanes(len(tasks)), len(tasks))  # Only the softmax has more tasks.
    means = np.zeros((len(parents), width), np.float32)
    means[:, : len(tasks)] = links.T / degrees
    weights = zero_lanes(parents.shape[1], means.shape[1])
    np.matmul(parents.T, means, out=weights)
    offsets, n_iter, gaps = _solve(design, tasks, weights, step, seed)

    own, nothing = offsets[:, : len(tasks)], np.empty(0)
    kept, lengths, variances = sp.csr_array((0, design.n_weights)), nothing, nothing
    if step.is_last or step.learns_edges:
        weights += offsets
    if step.is_last:
        kept = _within_budget(design, weights, len(tasks), step)
        return Outcome(n_iter, gaps, nothing, nothing, kept, lengths, variances)
    if step.keeps_start:
        kept = _pruned(design, offsets, len(tasks), 0)
    if step.learns_edges:
        by_class, pairs = np.ascontiguousarray(weights.T), zip(*pulls.nonzero(), strict=True)
        lengths = np.array([np.square(by_class[t] - parents[p]).sum() for t, p in pairs])
        variances = _variances(design, tasks, weights, precisions, step.is_softmax)
    sums = links.T @ own.T
    own[intercept_coordinates(design)] = 0
    return Outcome(n_iter, gaps, sums, np.einsum("jt,jt->t", own, own), kept, lengths, variances)


def intercept_coordinates(design: Design) -> Array:
    """Return the coordinate of the intercept, or none."""
    return design.readout.indices[design.readout.indptr[:-1][np.isinf(design.reach)]]


def _solve(
    design: Design, tasks: Tasks, priors: Array, step: ClassStep, seed: int
) -> tuple[Array, int, Array]:
    """Return the offsets from ``priors``, both coordinates x lanes, the iterations and the gaps."""
    n_tasks = len(tasks)
    if step.is_softmax:
        offsets = zero_lanes(*priors.shape)
        offsets[:, :n_tasks], gap = solve_softmax(design, tasks, priors[:, :n_tasks], step.settings)
        return offsets, 1, np.array([gap])
    block = replace(lay_out(design, tasks, step.settings), offsets=design.scores(priors))
    dual = DualAscent(design, block, step.settings.tol, seed)
    return dual.sums, *ascend(design, tasks, block, step.settings, dual, Cancellation())


def _in_lanes(coordinates: Array) -> list[Array]:
    """Cut coordinates x lanes into the widths that the engine's kernels are compiled for."""
    if coordinates.shape[1] <= WIDE:
        return [coordinates]
    parts = []
    for part in np.split(coordinates, range(WIDE, coordinates.shape[1], WIDE), axis=1):
        parts.append(zero_lanes(len(coordinates), WIDE))
        parts[-1][:, : part.shape[1]] = part
    return parts


def _pruned(design: Design, coordinates: Array, n_tasks: int, prune: float) -> Sparse:
    parts = [pruned_weights(design, part, part.shape[1], prune) for part in _in_lanes(coordinates)]
    return sp.vstack(parts, "csr")[:n_tasks]


def _within_budget(design: Design, weights: Array, n_tasks: int, step: ClassStep) -> Sparse:
    prune = step.settings.prune
    kept = _pruned(design, weights, n_tasks, prune)
    while 0 < prune < 1 and kept.nnz > n_tasks * step.budget:
        prune = _HARDER * prune
        kept = _pruned(design, weights, n_tasks, prune)
    return kept


def _variances(
    design: Design, tasks: Tasks, weights: Array, precisions: Array, is_softmax: bool
) -> Array:
    scores = np.hstack([design.scores(part) for part in _in_lanes(weights)])[:, : len(tasks)]
    p = softmax(scores, axis=1) if is_softmax else expit(scores)
    curvature = tasks.negative_costs.astype(np.float32)[:, None] * p * (1 - p)
    diagonal = squared(design.rows, np.float32).T @ curvature
    return (1 / (diagonal + precisions)).mean(axis=0)
