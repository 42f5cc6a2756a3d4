"""Training the model of every branch.

A taxonomy has thousands of tiny scopes, which would each cost more in Python than in the solver.
So small scopes with equally many branches form a *pack*. Each keeps its own copy of the features,
and the pack's task t is the t-th branch of all of them at once. They do not interact, except that
the solver stops on their summed duality gap.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import scipy.sparse as sp
from joblib import delayed, effective_n_jobs

from ..._base import Training
from ..._engine import (
    WIDE,
    Settings,
    Solution,
    Tasks,
    join_rows,
    make_local_design,
    single_precision,
    solve,
)
from ..._runtime import Array, Sparse, index_dtype, offsets, run_jobs, serial_blas
from ..._saving import resume
from ._policies import Examples

#: Non-zeros in a pack: enough to hide Python, and few enough for the weights to stay in cache.
_PACK_SIZE = 30_000
#: The stage of trial fits, which stay out of ``n_iter_`` and ``dual_gap_``.
VALIDATION = "validation"


@dataclass(frozen=True, eq=False)
class Pack:
    scopes: Array
    #: Of shape (tasks, scopes).
    branches: Array
    #: Proportional to the time that it takes.
    work: int


@dataclass(eq=False)
class BranchTrainer:
    """Fits all branches, as often as validation needs."""

    training: Training
    examples: Examples

    @cached_property
    def X(self) -> Sparse:
        return single_precision([self.training.X], self.training.constant)

    def fit(self, stage: str, row_weights: Array, features: Sequence[Array] | None) -> Sparse:
        """Return CSR branches x weights. ``features`` lists those that each scope may use."""
        training, n_jobs = self.training, self.training.options.n_jobs
        packs = sorted(self._packs(), key=lambda pack: -pack.work)
        if not packs:
            return sp.csr_array((0, self.X.shape[1] + 1), dtype=np.float32)
        settings = training.options.settings
        common = self.X, self.examples, row_weights, training.constant, training.alpha, settings
        # Neither the packs nor their seeds depend on n_jobs, so neither does the result.
        seeds = dict(zip(packs, training.random_state.randint(2**31, size=len(packs)), strict=True))

        def arguments(pack: Pack, n_jobs: int | None) -> tuple[object, ...]:
            allowed = None if features is None else [features[scope] for scope in pack.scopes]
            return *common, pack, allowed, seeds[pack], n_jobs

        # A pack that would keep one thread busy for too long shares out its blocks instead.
        fair_share = sum(pack.work for pack in packs) / effective_n_jobs(n_jobs)
        wide = [pack for pack in packs if len(pack.branches) > WIDE and pack.work > fair_share / 2]
        narrow = [number for number, pack in enumerate(packs) if pack not in wide]

        def run(numbers: Sequence[int]) -> Generator[Solution]:
            jobs = (delayed(_solve_pack)(*arguments(packs[number], 1)) for number in numbers)
            return run_jobs(jobs, n_jobs, common)

        def solutions() -> Iterator[Solution]:
            for pack in wide:
                yield _solve_pack(*arguments(pack, n_jobs))  # type: ignore[arg-type]
            yield from resume(run, narrow, Solution, (common, packs, features, [*seeds.values()]))

        with serial_blas():
            weights, n_iters, gaps = zip(
                *training.log.track(stage, solutions(), len(packs)), strict=True
            )
        if stage != VALIDATION:
            training.log.record(max(n_iters), max(chain(*gaps)))
        solved = wide + [packs[number] for number in narrow]
        return join_rows(weights, np.concatenate([pack.branches.ravel() for pack in solved]))

    def _packs(self) -> Iterator[Pack]:
        scopes, numbers = self.examples.scopes, self.examples.scope_numbers
        sizes = scopes @ (np.diff(self.X.indptr).astype(np.int64) + 1)
        widths = np.bincount(numbers, minlength=len(sizes))
        branches, starts = np.argsort(numbers, kind="stable"), offsets(widths)
        for width in np.unique(widths[widths > 0]):
            # By size, so that no scope's duality gap hides behind a far larger one's.
            alike = np.flatnonzero(widths == width)
            alike = alike[np.argsort(sizes[alike], kind="stable")]
            cuts = np.flatnonzero(np.diff(np.cumsum(sizes[alike]) // _PACK_SIZE)) + 1
            for part in np.split(alike, cuts):
                work = sizes[part].sum() * -(-width // WIDE)
                yield Pack(part, branches[starts[part] + np.arange(width)[:, None]], work)


def _solve_pack(
    X: Sparse,
    examples: Examples,
    row_weights: Array,
    constant: float,
    alpha: float,
    settings: Settings,
    pack: Pack,
    allowed: list[Array] | None,
    seed: int,
    n_jobs: int | None,
) -> Solution:
    """Return the weights of ``pack.branches.ravel()``."""
    (n_tasks, n_scopes), (n_rows, n_features) = pack.branches.shape, X.shape
    scopes, positives = examples.scopes[pack.scopes], examples.positives[pack.branches.ravel()]
    rows, bounds = scopes.indices, scopes.indptr
    keys = np.repeat(np.arange(n_scopes), np.diff(bounds)) * n_rows + rows
    owners = np.repeat(np.arange(pack.branches.size) % n_scopes, np.diff(positives.indptr))
    places = keys.searchsorted(owners * n_rows + positives.indices)
    costs = positives.data * row_weights[positives.indices]
    tasks = Tasks(
        sp.csr_array((costs, places, positives.indptr[::n_scopes]), (n_tasks, len(rows))),
        row_weights[rows],
        np.full(n_tasks, alpha, np.float64),
    )
    if allowed is None:
        design = make_local_design(X, constant, rows, bounds)
    else:
        design = make_local_design(_masked(X[rows], bounds, allowed), constant, None, bounds)
    solution = solve(design, tasks, settings, np.random.RandomState(seed), n_jobs, lambda s, _: s)

    # Within a task, the weights come scope by scope.
    weights = solution.weights
    owners, features = np.divmod(weights.indices, n_features + 1)
    owners += np.repeat(np.arange(n_tasks, dtype=owners.dtype) * n_scopes, np.diff(weights.indptr))
    index = index_dtype(n_features + 1, weights.nnz)
    starts = owners.searchsorted(np.arange(pack.branches.size + 1, dtype=owners.dtype))
    arrays = weights.data, features.astype(index, copy=False), starts.astype(index)
    return solution._replace(weights=sp.csr_array(arrays, (pack.branches.size, n_features + 1)))


def _masked(X: Sparse, bounds: Array, allowed: list[Array]) -> Sparse:
    """Zero the features of each group of rows that are not allowed to it."""
    is_allowed, starts = np.zeros(X.shape[1], bool), X.indptr[bounds]
    for features, start, stop in zip(allowed, starts, starts[1:], strict=False):
        is_allowed[features] = True
        X.data[start:stop] *= is_allowed[X.indices[start:stop]]
        is_allowed[features] = False
    return single_precision([X], 0.0)
