"""One call of ``fit``: its validated data, and the batches of tasks that it has solved."""

import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data import Labels
from .._engine import Design, Settings, Solution, Tasks, make_design, solve
from .._runtime import Array, Matrix, MatrixLike, Sparse

#: The weights of each stage of a fit, and a name for each of their rows.
Stages = dict[str, tuple[Sequence[Hashable], Sparse]]

#: The stage whose weights are the model's.
TARGET = "target classes"


@dataclass(eq=False)
class Training:
    """What estimators need to describe their tasks, and `solve` to run them."""

    estimator: Any
    X: Matrix
    labels: Labels
    #: As the user gave them.
    sample_weight: MatrixLike
    #: Times the class weights.
    row_weights: Array
    #: The strength of the penalty, as a number.
    alpha: float
    #: The value of the constant feature; 0 for no intercept.
    constant: float
    random_state: np.random.RandomState
    callback_context: Any
    #: The weights to start from.
    previous: Stages
    #: Kept only under ``warm_start``.
    solved: Stages = field(default_factory=dict)
    n_iter: int = 0
    worst_gap: float = 0.0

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
        estimator = self.estimator
        if settings is None:
            settings = Settings(estimator.loss, estimator.tol, estimator.max_iter, estimator.prune)
        tasks = replace(tasks, start=self.start(stage, names, design.n_weights))
        track = partial(self.track, stage)
        report = partial(self.say, stage) if estimator.verbose else None
        how = self.random_state, estimator.n_jobs, track, estimator.device, report
        solution = solve(design, tasks, settings, *how)
        self.n_iter = max(self.n_iter, solution.n_iter)
        self.worst_gap = max(self.worst_gap, float(solution.gaps.max()))
        if estimator.warm_start and stage != TARGET:
            self.solved[stage] = names, solution.weights
        return solution.weights

    def start(self, stage: str, names: Sequence[Hashable], n_weights: int) -> Sparse | None:
        """Return the previous weights of the named tasks, with empty rows for new ones."""
        if stage not in self.previous or self.previous[stage][1].shape[1] != n_weights:
            return None
        old_names, weights = self.previous[stage]
        position = {name: row for row, name in enumerate(old_names)}
        padded = sp.vstack([weights, sp.csr_array((1, n_weights), dtype=weights.dtype)], "csr")
        return padded[[position.get(name, -1) for name in names]]

    def track(self, stage: str, blocks: Iterator[Solution], n_blocks: int) -> Iterator[Solution]:
        """Report each block to the callbacks and, if verbose, on standard output."""
        estimator, began = self.estimator, time.perf_counter()
        context = self.callback_context.subcontext(stage, max_subtasks=n_blocks)
        context.call_on_fit_task_begin(estimator=estimator)
        for number in range(1, n_blocks + 1):
            step = context.subcontext("block").call_on_fit_task_begin(estimator=estimator)
            block = next(blocks)
            step.call_on_fit_task_end(estimator=estimator)
            crossed_a_tenth = 10 * number // n_blocks > 10 * (number - 1) // n_blocks
            if estimator.verbose > 1 or (estimator.verbose and crossed_a_tenth):
                self.say(
                    stage,
                    f"block {number} of {n_blocks}, {block.n_iter} iterations, "
                    f"gap {block.gaps.max():.1e}, {time.perf_counter() - began:.1f} s",
                )
            yield block
        yield from blocks  # Nothing is left, but joblib releases its workers at the end.
        context.call_on_fit_task_end(estimator=estimator)

    def say(self, stage: str, message: str) -> None:
        print(f"[{type(self.estimator).__name__}] {stage}: {message}", flush=True)
