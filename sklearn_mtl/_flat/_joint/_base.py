"""What the jointly trained classifiers share: their penalty's parameters, and its solver."""

from threadpoolctl import threadpool_limits

from ..._base import CoefMixin, Training, run_rounds
from ..._engine import Tasks, check_costs, single_precision
from ..._runtime import (
    Sparse,
    check_choice,
    check_integer,
    check_real,
    local_workers,
    require,
    serial_blas,
)
from ._graph import GraphSolver
from ._l21 import L21Solver
from ._problem import Problem, Solver
from ._trace import TraceSolver, memory_needed

#: The coupling that ``None`` stands for, chosen on held-out training rows of TF-IDF text.
DEFAULT_COUPLINGS = {"l21": 30.0, "trace": 100.0, "graph": 0.3}


class JointClassifier(CoefMixin):
    """Base class. `_learn_weights` describes the tasks, and passes them to `_solve`."""

    loss: str
    n_jobs: int | None
    regularizer: str
    coupling: float | None
    n_neighbors: int
    max_memory: float

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("regularizer", self.regularizer, DEFAULT_COUPLINGS)
        if self.coupling is not None:
            check_real("coupling", self.coupling, allow_zero=True)
        check_integer("n_neighbors", self.n_neighbors)
        check_real("max_memory", self.max_memory)
        if self.loss == "hinge" and self.regularizer != "graph":
            raise ValueError(
                f"regularizer={self.regularizer!r} needs a smooth loss. Use loss='squared_hinge'."
            )

    def _describe(
        self, training: Training, tasks: Tasks, start: Sparse | None, *, coupled: bool = True
    ) -> Problem:
        """Return the problem of ``tasks``, or refuse one that is too large."""
        coupling = DEFAULT_COUPLINGS[self.regularizer] if self.coupling is None else self.coupling
        problem = Problem(
            X=single_precision([training.X], training.constant),
            constant=training.constant,
            tasks=tasks,
            coupling=coupling * coupled,
            options=training.options,
            random_state=training.random_state,
            start=start,
        )
        check_costs(training.row_weights.max(), training.alpha)
        is_dense = self.regularizer == "trace" and problem.coupling
        if is_dense and (gigabytes := memory_needed(problem) / 1e9) > self.max_memory:
            raise MemoryError(
                f"The trace norm keeps dense arrays, and would need about {gigabytes:.3g} GB for "
                f"these {len(tasks)} tasks, which is over max_memory={self.max_memory:g}. Use "
                "fewer features or another regularizer, or raise max_memory."
            )
        if is_dense:
            require(1e9 * gigabytes, "the trace norm", "Use fewer features or another regularizer.")
        return problem

    def _solve(self, training: Training, problem: Problem, links: Sparse) -> Sparse:
        """Return CSR weights with a row for each task. ``links`` is the graph of the tasks."""
        if self.regularizer == "trace" and problem.coupling:
            with threadpool_limits(local_workers(self.n_jobs), "blas"):
                return _run(training, TraceSolver(problem))
        with serial_blas():
            if self.regularizer == "l21" and problem.coupling:
                return _run(training, L21Solver(problem))
            return _run(training, GraphSolver(problem, links))


def _run(training: Training, solver: Solver) -> Sparse:
    run_rounds(training, "joint tasks", lambda _: solver.iterate(), lambda: solver.is_stuck)
    return solver.weights()
