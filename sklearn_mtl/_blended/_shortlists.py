"""One-vs-rest training in which each block of classes sees only the rows that matter to it.

A class's loss is a sum over all rows, nearly all of which are far from it and add next to nothing.
So each block gets a *shortlist*, a sample whose weighted loss is an unbiased estimate of that sum:

- The block's own rows are all in it.
- A class's *probe* is the few terms that best tell its rows from the others. A row is drawn with a
  chance that rises as a power of its product with the probes. These are the hard negatives.
- Any row may also be drawn by its weight alone.

A row that had the chance p counts 1 / p times (Horvitz and Thompson 1952), so the scores keep their
level. Alike classes share a block, and so their hard negatives. The work grows with the rows plus
the classes, not with their product. Small problems, and dense ones, are trained in full.

A `Draft`, which was fitted to be tried on a few held-out rows, is not wasted: a class that has none
of those rows has missed only a few negatives, and keeps its weights.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from joblib import delayed

from .._base import TARGET, Training
from .._data import LabelSets
from .._engine import (
    WIDE,
    Settings,
    Solution,
    Tasks,
    join_rows,
    make_local_design,
    running,
    single_precision,
    solve,
)
from .._flat import STLClassifier
from .._runtime import Array, Rows, Sparse, kernel, kernel_arrays, run_jobs, squared

# Chosen on validation data; the optimum is broad.
#: The rows that a block draws, and how many more for each of its own: hard ones, and any.
_HARD, _ANY = (1000, 1.0), (700, 0.25)
#: Up to this many stored values times classes, training in full takes about a second.
_SMALL_WORK = 4e9
#: Shortlists must be built, so they pay only if they hold less than this share of the rows.
_LONGEST_SHARE = 0.2
#: The probes together may meet this many times X's values, and each at least this many values.
_PROBE_PASSES, _FEWEST_MEETINGS = 4, 3000
#: The most rows of a class from which its probe is made.
_PROBE_ROWS = 64
#: If a draft missed no more than this share of the rows, only those rows' classes are trained anew.
_MOST_UNSEEN = 0.06
#: Classes share a block only with those of their tier of size, which these bound.
_TIERS = 240, 2000, 16_000


class Draft(NamedTuple):
    """A model of the same classes, fitted without some of the rows."""

    model: STLClassifier
    is_unseen: Array


class ShortlistedClassifier(STLClassifier):
    """`STLClassifier` on shortlists. `fit_part` says what further data it takes."""

    def _learn_label_sets(self, training: Training, **data: Any) -> LabelSets:
        return LabelSets()  # Only its scores are used.

    def _learn_weights(self, training: Training, **data: Any) -> Sparse:
        tasks, kinship, draft = training.one_vs_rest(training.alpha), data["kinship"], data["draft"]
        sampler = Sampler.if_worthwhile(training, tasks) if self.device == "cpu" else None
        if sampler is None:
            return training.solve_target(tasks)
        is_due = np.ones(len(tasks), bool)
        if draft is not None and draft.is_unseen.mean() <= _MOST_UNSEEN:
            is_due = tasks.positives @ draft.is_unseen > 0
        # The largest go first, so that no thread is left alone with them at the end.
        tiers = np.digitize(np.diff(tasks.positives.indptr), _TIERS)
        order = np.lexsort([-tiers] if kinship is None else [kinship, -tiers])
        order, kept = order[is_due[order]], np.flatnonzero(~is_due)
        blocks = [order[first : first + WIDE] for first in range(0, len(order), WIDE)]
        common = sampler, tasks, training.constant, training.options.settings

        def run(numbers: Sequence[int], seeds: Array, _: object) -> Generator[Solution]:
            pairs = zip(numbers, seeds, strict=True)
            jobs = (delayed(_solve_block)(*common, blocks[n], seed) for n, seed in pairs)
            return run_jobs(jobs, self.n_jobs, common)

        def weights(solutions: Iterable[tuple[int, Solution]]) -> Iterator[Sparse]:
            if len(kept):
                yield _weights_of(draft.model, kept)
            for _, block in solutions:
                training.log.record(block.n_iter, block.gaps.max())
                yield block.weights

        numbers, inputs = range(len(blocks)), (common, blocks)
        track = partial(training.log.track, TARGET)
        with running(run, numbers, Solution, inputs, training.random_state, track) as solutions:
            return join_rows(weights(solutions), np.concatenate([kept, order]))


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws the shortlists."""

    #: From `single_precision`.
    X: Sparse
    #: The arrays of its CSC form.
    columns: Rows
    #: The rows' weighted mean.
    mean: Array
    #: Each row's share of the weight, and their running sum.
    shares: Array
    bounds: Array
    #: The most values of X that a probe may meet.
    reach: int

    @classmethod
    def if_worthwhile(cls, training: Training, tasks: Tasks) -> Self | None:
        """Return None where shortlists would save little, or probes could not find the rows."""
        n_rows, n_blocks = training.X.shape[0], -(-len(tasks) // WIDE)
        n_own = tasks.positives.nnz / n_blocks
        length = n_own + _count(_HARD, n_own) + _count(_ANY, n_own)
        is_small = training.X.size * len(tasks) <= _SMALL_WORK
        if is_small or not sp.issparse(training.X) or length > _LONGEST_SHARE * n_rows:
            return None
        X = single_precision([training.X], training.constant)
        columns, reach = X.tocsc(), max(_PROBE_PASSES * X.nnz // len(tasks), _FEWEST_MEETINGS)
        masses = squared(columns.T).sum(axis=1)
        if masses[np.diff(columns.indptr) < min(reach, n_rows / 4)].sum() <= masses.sum() / 2:
            return None
        shares = tasks.negative_costs / tasks.negative_costs.sum()
        arrays = columns.indptr, columns.indices, columns.data
        return cls(X, arrays, shares.astype(np.float32) @ X, shares, shares.cumsum(), reach)

    def draw(self, positives: Sparse, random: np.random.Generator) -> tuple[Array, Array]:
        """Return the rising rows for CSR classes x rows, and the chance that each had."""
        X, own = self.X, np.unique(positives.indices)
        n_hard, n_any = _count(_HARD, len(own)), _count(_ANY, len(own))
        chances = np.zeros(X.shape[0], np.float32)
        rows, members = (X.indptr, X.indices, X.data), kernel_arrays(positives, np.float64)
        _add_hardness(rows, self.columns, self.mean, self.shares, members, self.reach, chances)
        chances[own] = 0
        near = np.flatnonzero(chances > 0)
        hard = chances[near].astype(np.float64)
        # What the cap of 1 takes from some rows goes to the others.
        for _ in range(4 if len(near) else 0):
            hard = np.minimum(hard * (n_hard / hard.sum()), 1)
        chances[near], chances[own] = hard, 1

        # With a Poisson number of draws, a row is missed with the chance exp(-n_any * share).
        places = np.sort(random.random(random.poisson(n_any)))
        others = self.bounds[:-1].searchsorted(places, "right")
        drawn = np.unique(np.concatenate([own, near[random.random(len(near)) < hard], others]))
        chance = chances[drawn].astype(np.float64)
        return drawn, chance - (1 - chance) * np.expm1(-n_any * self.shares[drawn])


def _weights_of(model: STLClassifier, classes: Array) -> Sparse:
    """Return ``model._get_weights(constant)[classes]``, in a third of the time and memory."""
    last = sp.csc_array(model.intercept_[:, None] / (model.intercept_scaling_ or np.inf), dtype="f")
    weights = sp.hstack([sp.csc_array(model.coef_), last], "csc").tocsr()
    weights.eliminate_zeros()
    return weights[classes]


def _count(rule: tuple[int, float], n_own: float) -> float:
    return rule[0] + rule[1] * n_own


def _solve_block(
    sampler: Sampler, tasks: Tasks, constant: float, settings: Settings, block: Array, seed: int
) -> Solution:
    tasks = tasks[block]
    own = tasks.positives
    rows, chances = sampler.draw(own, np.random.default_rng(seed))
    arrays = own.data, rows.searchsorted(own.indices), own.indptr
    tasks = replace(
        tasks,
        positives=sp.csr_array(arrays, (len(tasks), len(rows))),
        negative_costs=tasks.negative_costs[rows] / chances,
    )
    design = make_local_design(sampler.X, constant, rows)
    return solve(design, tasks, settings, np.random.RandomState(seed), 1, lambda s, _: s)


@kernel
def _add_hardness(
    rows: Rows, columns: Rows, mean: Array, shares: Array, members: Rows, reach: int, out: Array
) -> None:
    """Share out the root of each class's size over the other rows, by ``share * (x.probe)^5``.

    The probe is the class's mean row less the mean of all, on the terms that give the most of that
    for the number of rows that they meet.
    """
    (indptr, features, values), (starts, posted, entries) = rows, columns
    probe, terms = np.zeros(len(mean), np.float32), np.empty(len(mean) + 1, np.uint32)
    dots, met = np.zeros(len(out), np.float32), np.empty(len(out) + 1, np.uint32)
    worth, counts = np.empty(len(mean), np.float32), np.empty(len(mean), np.int64)
    has_term, has_row = np.zeros(len(mean), np.bool_), np.zeros(len(out), np.bool_)
    for c in range(len(members[0]) - 1):
        own = members[1][members[0][c] : members[0][c + 1]]
        sample, n_terms = own[:: 1 + len(own) // _PROBE_ROWS], 0
        for i in sample:
            for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                j = np.uint32(features[p])
                terms[n_terms], n_terms = j, n_terms + (not has_term[j])
                probe[j], has_term[j] = probe[j] + values[p] / len(sample), True

        bar = 0.0
        for t in range(n_terms):
            j = terms[t]
            probe[j], counts[t] = probe[j] - mean[j], starts[j + 1] - starts[j]
            worth[t] = abs(probe[j]) / np.sqrt(np.sqrt(counts[t])) * (counts[t] <= reach)
            bar = max(bar, worth[t])
        for _ in range(20):
            n_meetings = 0
            for t in range(n_terms):
                n_meetings += counts[t] * (worth[t] > 0.8 * bar)
            if n_meetings > reach:
                break
            bar *= 0.8

        n_met, left = 0, 2 * reach  # Terms of equal worth may be too many.
        for t in range(n_terms):
            j = terms[t]
            if worth[t] > 0.8 * bar and counts[t] <= left:
                weight, left = probe[j], left - counts[t]
                for p in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                    i = np.uint32(posted[p])
                    met[n_met], n_met = i, n_met + (not has_row[i])
                    dots[i], has_row[i] = dots[i] + weight * entries[p], True
            probe[j], has_term[j] = 0, False

        for i in own:
            dots[i] = 0
        total = 0.0
        for i in met[:n_met]:
            total += shares[i] * max(np.float64(dots[i]), 0.0) ** 5
        scale = np.sqrt(len(own)) / total if total > 0 else 0.0
        for i in met[:n_met]:
            out[i] += scale * shares[i] * max(np.float64(dots[i]), 0.0) ** 5
            dots[i], has_row[i] = 0, False
