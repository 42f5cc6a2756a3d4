"""What the structured classifiers share: the solver's loop, and a model kept node by node."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import Tags

from ..._base import (
    BatchScorer,
    HierarchyMixin,
    Options,
    Training,
    by_feature,
    run_rounds,
    scores,
)
from ..._data import Labels
from ..._engine import Design, check_costs, make_design, pruned
from ..._runtime import Array, Matrix, MatrixLike, Sparse, check_real, move_columns, require
from ._ascent import Contests, StructuredAscent, count_frequent

#: Bytes for each entry of the solver's table: two dense arrays, and the weights that come of them.
_TABLE_BYTES = 20


class StructuredClassifier(HierarchyMixin):
    """Base class. Subclasses set ``_factor``, the F of `StructuredAscent`, in `_train`.

    The model is V. ``F V`` repeats the dense weights of the upper nodes in every row below them.
    """

    max_memory: float
    _factor: Sparse

    @property
    def coef_(self) -> Matrix:
        return self._reported() @ self._node_coef

    @property
    def intercept_(self) -> Array:
        return self._reported() @ self._node_intercept

    def _reported(self) -> Sparse:
        """Return the rows of F that ``coef_`` shows."""
        return self._factor

    def _class_scores(self, outputs: Array) -> Array:
        """Turn the scores of the outputs into those of the classes, both with a column a row."""
        return outputs

    def _options(self, **fixed: Any) -> Options:
        return super()._options(loss="hinge", **fixed)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_real("max_memory", self.max_memory)

    def _encode(self, y: MatrixLike) -> Labels:
        labels = super()._encode(y)
        if labels.indicator_format is not None:
            raise ValueError(
                f"{type(self).__name__} takes one label a row, and y has sets of labels. For "
                "multi-label data, use RecursiveRegularizationClassifier or TopDownClassifier."
            )
        return labels

    def _design(self, training: Training, n_outputs: int, more_bytes: float = 0) -> Design:
        """Return the rows for the solver, or refuse a problem that is out of its range."""
        check_costs(training.row_weights.max(), training.alpha)
        design = make_design([training.X], training.constant)
        n_frequent = count_frequent(design.rows, n_outputs)
        gigabytes = (_TABLE_BYTES * n_frequent * n_outputs + more_bytes) / 1e9
        if gigabytes > self.max_memory:
            raise MemoryError(
                f"{type(self).__name__} would need about {gigabytes:.3g} GB for "
                f"{len(training.labels.classes)} classes and {n_frequent} frequent features, which "
                f"is over max_memory={self.max_memory:g}. Raise it, or use TopDownClassifier."
            )
        require(1e9 * gigabytes, "the weights of all nodes", "Use TopDownClassifier.")
        return design

    def _solve(
        self,
        training: Training,
        design: Design,
        contests: Contests,
        refine: Callable[[StructuredAscent], float] = lambda solver: 0.0,
    ) -> None:
        """Set V. ``refine`` may improve F, and returns its gap."""
        coordinates = self._ascend(training, design, contests, refine)
        # Scaled so that a weight moves no score by more than its own value, as pruning assumes.
        sizes = abs(self._factor).max(axis=0).toarray()
        self._factor = (self._factor / sizes).tocsr()
        coordinates.data *= sizes[coordinates.indices]
        weights = (design.readout @ coordinates).T.tocsr()
        del coordinates
        weights = move_columns(weights, design.used, design.n_weights)
        weights = pruned(weights, design, training.options.prune, is_one_task=True)
        self._node_coef, self._node_intercept = by_feature(weights, training.constant)

    def _ascend(
        self,
        training: Training,
        design: Design,
        contests: Contests,
        refine: Callable[[StructuredAscent], float],
    ) -> Sparse:
        """Set the final F, and return V as coordinates x nodes. The solver's tables go with it."""
        costs, options = training.row_weights / training.alpha, training.options
        seed = training.random_state.randint(2**31 - 1)
        solver = StructuredAscent(design.rows, costs, contests, self._factor, seed)

        def iterate(n_iter: int) -> float:
            solver.iterate()
            return solver.gap(refine(solver), options.tol if n_iter < options.max_iter else np.inf)

        run_rounds(training, "nodes", iterate)
        self._factor = solver.factor
        return solver.coordinates()

    def _score(self, X: Matrix) -> BatchScorer:
        def score(batch: Matrix, _: slice) -> Array:
            nodes = scores(batch, self._node_coef, self._node_intercept)
            return np.ascontiguousarray(self._class_scores(self._factor @ nodes.T).T)

        return score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = False
        return tags
