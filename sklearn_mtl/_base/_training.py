"""One call of ``fit``: its validated data, and the batches of tasks that it has solved."""

import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackContext

from .._data import Hierarchy, Labels
from .._engine import Candidate, Design, Path, Settings, Solution, Tasks, make_design, solve
from .._runtime import Array, Matrix, MatrixLike, Sparse
from ._options import Options

#: The weights of each stage of a fit, and a name for each of their rows.
Stages = dict[str, tuple[Sequence[Hashable], Sparse]]

#: The stage whose weights are the model's.
TARGET = "target classes"


@dataclass(eq=False)
class Log:
    """Tells callbacks and standard output how a fit goes, and keeps what its solvers leave."""

    #: Whom the reports are from.
    owner: BaseEstimator
    context: CallbackContext
    verbose: int
    n_iter: int = 0
    worst_gap: float = 0.0
    #: Kept only under ``warm_start``.
    solved: Stages = field(default_factory=dict)

    def record(self, n_iter: int, gap: float) -> None:
        self.n_iter, self.worst_gap = max(self.n_iter, n_iter), max(self.worst_gap, float(gap))

    @contextmanager
    def task(self, name: str, n_subtasks: int | None = 0) -> Iterator[Self]:
        """Report the start and the end of a task, and yield the log of its subtasks."""
        context = self.context.subcontext(name, max_subtasks=n_subtasks)
        context.call_on_fit_task_begin(estimator=self.owner)
        yield type(self)(self.owner, context, self.verbose)
        context.call_on_fit_task_end(estimator=self.owner)

    def track(self, stage: str, blocks: Iterator[Solution], n_blocks: int) -> Iterator[Solution]:
        """Report each block as it arrives."""
        began = time.perf_counter()
        with self.task(stage, n_blocks) as steps:
            for number in range(1, n_blocks + 1):
                with steps.task("block"):
                    block = next(blocks)
                if self.verbose > 1 or 10 * number // n_blocks > 10 * (number - 1) // n_blocks:
                    self.say(
                        f"{stage}: block {number} of {n_blocks}, {block.n_iter} iterations, "
                        f"gap {block.gaps.max():.1e}, {time.perf_counter() - began:.1f} s",
                    )
                yield block
            yield from blocks  # Nothing is left, but joblib releases its workers at the end.

    def say(self, message: str) -> None:
        if self.verbose:
            print(f"[{type(self.owner).__name__}] {message}", flush=True)


@dataclass(frozen=True, eq=False)
class Training:
    """What estimators need to describe their tasks, and `solve` to run them."""

    X: Matrix
    labels: Labels
    #: As the user gave them.
    sample_weight: MatrixLike
    #: Times the class weights.
    row_weights: Array
    options: Options
    #: The strength of the penalty, as a number.
    alpha: float
    #: The value of the constant feature; 0 for no intercept.
    constant: float
    random_state: np.random.RandomState
    #: The weights to start from.
    previous: Stages
    log: Log
    #: The given or learned hierarchy, for the parts of an estimator that need it.
    hierarchy: Hierarchy | None = None

    def aside(self) -> Self:
        """Return a copy for trial fits, which stay out of ``n_iter_`` and ``dual_gap_``."""
        return replace(self, log=replace(self.log, solved={}))

    @property
    def positives(self) -> Sparse:
        """CSR, classes x rows: the weights of each class's own rows."""
        return (self.labels.members * self.row_weights).tocsr()

    def one_vs_rest(self, penalty: float | Array, prior: Sparse | None = None) -> Tasks:
        """Describe a task for each class, on the target's rows."""
        penalty = np.full(len(self.labels.classes), penalty, np.float64)
        return Tasks(self.positives, self.row_weights, penalty, prior)

    def solve_target(self, tasks: Tasks, *more_rows: Matrix) -> Sparse:
        """Solve a task for each class, on the target's rows and any others below them."""
        design = make_design([self.X, *more_rows], self.constant)
        return self.solve(TARGET, design, tasks, self.labels.classes.tolist())

    def solve(
        self,
        stage: str,
        design: Design,
        tasks: Tasks,
        names: Sequence[Hashable],
        settings: Settings | None = None,
    ) -> Sparse:
        """Return the weights of ``tasks``. A warm start finds each again by its stage and name."""
        options, log = self.options, self.log
        tasks = replace(tasks, start=self.start(stage, names, design.n_weights))
        report = (lambda message: log.say(f"{stage}: {message}")) if log.verbose else None
        how = self.random_state, options.n_jobs, partial(log.track, stage), options.device, report
        solution = solve(design, tasks, settings or options.settings, *how)
        log.record(solution.n_iter, solution.gaps.max())
        if options.warm_start and stage != TARGET:
            log.solved[stage] = names, solution.weights
        return solution.weights

    def path(self, stage: str, design: Design, tasks: Tasks, candidates: list[Candidate]) -> Path:
        """Describe a search over the penalties of ``tasks``."""
        track = partial(self.log.track, stage)
        return Path(design, tasks, candidates, self.random_state, self.options.n_jobs, track)

    def start(self, stage: str, names: Sequence[Hashable], n_weights: int) -> Sparse | None:
        """Return the previous weights of the named tasks, with empty rows for new ones."""
        if stage not in self.previous or self.previous[stage][1].shape[1] != n_weights:
            return None
        old_names, weights = self.previous[stage]
        position = {name: row for row, name in enumerate(old_names)}
        padded = sp.vstack([weights, sp.csr_array((1, n_weights), dtype=weights.dtype)], "csr")
        return padded[[position.get(name, -1) for name in names]]
