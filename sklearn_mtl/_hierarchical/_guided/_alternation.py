"""The solver of recursive regularisation, which alternates between classes and inner nodes.

A round solves every class for the current weights Z of the inner nodes, and then steps all of Z at
once. With the classes eliminated, that is preconditioned gradient descent on Z: see `GraphPenalty`.

The gap is the classes' worst, plus that of Z relative to the penalty on the features alone. That
penalty is less than the objective, and by strong convexity the ratio bounds the weights' relative
error as well, even where the intercepts hold nearly all of the objective.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import delayed
from scipy.sparse.csgraph import depth_first_order

from ..._base import TARGET, Training
from ..._engine import WIDE, Design, in_blocks, join_rows, make_design
from ..._runtime import Array, Sparse, run_jobs, squared, undirected
from ..._saving import resume
from ._class_step import ClassStep, Outcome, intercept_coordinates, solve_classes
from ._inner_step import InnerNodes, substitute
from ._smoothing import GraphPenalty

#: Takes the links' mean squared lengths and the classes' variances; returns the edges' weights.
EdgeRule = Callable[[GraphPenalty, Array, Array], Array]

#: Up to this many weights in all classes, a round starts from the last one's solution.
_SMALL_MODEL = 2**21
#: Beyond this many, the result is pruned harder.
_LARGE_MODEL = 2**26
#: The fewest rounds without progress after which rounding errors have won.
_PATIENCE = 30
#: The classes are solved this much closer than the whole, but at least to `_ROUGH`.
_CLOSER, _ROUGH = 0.1, 0.05
#: After this many rounds without progress they are solved closer still, up to a limit.
_SETBACK, _CLOSEST = 4, 1e-6
#: A rougher solution is found as quickly from nothing.
_WORTH_A_START = 0.005
_MAX_CLASS_ITERATIONS = 1000


class Alternation:
    """The state of the solver. With ``learn_edges``, each round also reweights the graph."""

    def __init__(
        self,
        training: Training,
        graph: GraphPenalty,
        learn_edges: EdgeRule | None = None,
        is_softmax: bool = False,
    ) -> None:
        self._training, self._graph = training, graph
        self._design = design = make_design([training.X], training.constant)
        n_classes, n_coordinates = len(graph.leaves), design.shape[1]
        self._is_softmax = is_softmax and n_coordinates > 0
        self._learn_edges = learn_edges if n_coordinates else None
        order = _family_order(graph)
        self._blocks = [order] if is_softmax else in_blocks(order)
        self._parents = [np.unique(graph.pulls[block].indices) for block in self._blocks]
        self._starts: list[Sparse | None] = [None] * len(self._blocks)
        self._is_small = n_classes * len(design.used) <= _SMALL_MODEL

        stiffness = _stiffness(training, design)
        self._inner, self._gap = InnerNodes(graph.n_inner, stiffness, graph.depth()), np.inf
        self._Z = self._inner.weights
        self._history: list[float] = []
        self._closer = _CLOSER
        names = training.labels.classes.tolist()
        if (start := training.start(TARGET, names, design.n_weights)) is not None:
            self._resume(start)

    def iterate(self) -> float:
        """Run a round, and return the relative duality gap."""
        graph, inner, n_classes = self._graph, self._inner, len(self._graph.leaves)
        inner.coast()
        squares, variances, class_gap = np.zeros(n_classes), np.zeros(n_classes), 0.0
        lengths, open_pulls = graph.pulls.astype(np.float64), dict[int, Array]()
        n_waiting = np.bincount(np.concatenate(self._parents), minlength=graph.n_inner)
        for node in np.flatnonzero(n_waiting == 0).tolist():
            inner.pull(node, np.zeros_like(self._Z[node]), graph.unloaded)
        for block, parents, outcome in self._solve_classes(is_last=False):
            n_waiting[parents] -= 1
            for node, pull in zip(parents.tolist(), outcome.pulls, strict=True):
                open_pulls[node] = pull + open_pulls.get(node, 0)
                if not n_waiting[node]:
                    inner.pull(node, open_pulls.pop(node), graph.unloaded)
            squares[block], class_gap = outcome.squares, max(class_gap, outcome.gaps.max())
            if self._learn_edges:
                variances[block] = outcome.variances
                rows, columns = graph.pulls[block].nonzero()
                lengths[block[rows], columns] = outcome.lengths
        weights = self._edge_weights(lengths, variances)

        gap, penalties = inner.step(*graph.factors)
        penalty = np.delete(penalties, intercept_coordinates(self._design)).sum()
        penalty += graph.degrees @ squares / 2
        self._gap = class_gap + gap / (penalty or 1)
        # A relative error in the edges costs the objective about its square.
        if drift := (np.log(weights / graph.weights) ** 2).max(initial=0):
            graph.set_weights(weights)
        self._history.append(float(max(self._gap, drift)))
        # Under a long chain the bound magnifies the classes' own errors, which then hold it up.
        if len(self._history) > np.argmin(self._history) + _SETBACK:
            self._closer = max(self._closer / 2, _CLOSEST)
        return self._history[-1]

    @property
    def is_stuck(self) -> bool:
        """Whether the later half of the rounds found no smaller gap."""
        best = int(np.argmin(self._history))
        return len(self._history) > best + max(best, _PATIENCE)

    def weights(self) -> Sparse:
        """Solve the classes once more, and return their pruned CSR weights. This ends the fit."""
        del self._inner
        parts = (outcome.weights for *_, outcome in self._solve_classes(is_last=True))
        return join_rows(parts, np.concatenate(self._blocks))

    def _resume(self, start: Sparse) -> None:
        pulls = self._graph.pulls.T.tocsr()
        for first in range(0, len(self._Z), WIDE):
            nodes = slice(first, first + WIDE)
            self._Z[nodes] = self._design.coordinates(pulls[nodes] @ start).T
        substitute(self._graph.factors[0], self._Z)
        self._gap = 0.0

    def _solve_classes(self, is_last: bool) -> Iterator[tuple[Array, Array, Outcome]]:
        """Yield the classes of each block, their parents, and what came of them."""
        training, design, graph, Z = self._training, self._design, self._graph, self._Z
        options = training.options
        tol = min(self._closer * max(self._gap, options.tol), _ROUGH)
        step = ClassStep(
            settings=replace(options.settings, tol=tol, max_iter=_MAX_CLASS_ITERATIONS),
            is_softmax=self._is_softmax,
            is_last=is_last,
            budget=_LARGE_MODEL / len(graph.leaves),
            keeps_start=self._is_softmax or (self._is_small and tol < _WORTH_A_START),
            learns_edges=self._learn_edges is not None,
        )
        tasks = training.one_vs_rest(training.alpha * graph.degrees)
        precisions = training.alpha * graph.node_degrees[graph.leaves]
        seeds = training.random_state.randint(2**31 - 1, size=len(self._blocks))

        def job(number: int) -> Any:
            block, own = self._blocks[number], self._parents[number]
            part = replace(tasks[block], start=self._starts[number])
            links = graph.pulls[block][:, own], graph.degrees[block], Z[own], precisions[block]
            return delayed(solve_classes)(design, part, *links, step, seeds[number])

        def run(numbers: Sequence[int]) -> Generator[Outcome]:
            return run_jobs(map(job, numbers), options.n_jobs, [design, *tasks.shared_parts()])

        inputs = design, tasks, self._blocks, graph.pulls, Z, precisions, self._starts, step, seeds
        arriving: Any = resume(run, range(len(seeds)), Outcome, inputs)
        for number, outcome in enumerate(training.log.track(TARGET, arriving, len(seeds))):
            assert isinstance(outcome, Outcome)
            self._starts[number] = outcome.weights if step.keeps_start else None
            yield self._blocks[number], self._parents[number], outcome

    def _edge_weights(self, class_lengths: Sparse, variances: Array) -> Array:
        """Return the weights for the next round. ``class_lengths`` has the shape of B."""
        graph, Z, n_classes = self._graph, self._Z, len(variances)
        if self._learn_edges is None:
            return graph.weights
        lengths = np.zeros(len(graph.links))
        for link, (low, high) in enumerate(graph.links - n_classes):
            if high < len(Z):
                is_class = low < 0
                lengths[link] = (
                    class_lengths[low + n_classes, high]
                    if is_class
                    else np.square(Z[low] - Z[high]).sum()
                )
        return self._learn_edges(graph, lengths / Z.shape[1], variances)


def _stiffness(training: Training, design: Design) -> Array:
    """Return how strongly a class that has a stake in a row resists a move of each coordinate.

    That is at most 1 for each row, and a coordinate answers for its share of all rows and one more.
    """
    weights = training.row_weights
    masses = weights @ squared(design.rows)
    typical = masses.sum() / np.count_nonzero(weights)
    return (typical + 2 * masses) / (typical + training.alpha)


def _family_order(graph: GraphPenalty) -> Array:
    """Order the classes depth first, so that a block has few parents."""
    zero = len(graph.leaves) + graph.n_inner
    links = undirected(graph.links, graph.link_weights, zero + 1)
    order = depth_first_order(links, zero, return_predecessors=False)
    return order[order < len(graph.leaves)]
