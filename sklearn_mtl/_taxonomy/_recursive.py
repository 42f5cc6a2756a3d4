"""Recursive regularisation: each node's weights stay close to its neighbours' in the taxonomy.

A round solves every class for the current weights Z of the inner nodes, and then all of Z at once
for those classes (see `GraphPenalty`). With the classes eliminated, that is a preconditioned
gradient step on Z, so Nesterov's momentum speeds it up. The momentum restarts when it points uphill
(O'Donoghue and Candes 2015).
"""

from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from .._engine import Design, Settings, Tasks, make_design
from .._flat import TARGET, Training
from .._hierarchy import Hierarchy
from .._rounds import warn_unconverged
from .._typing import Array, MatrixLike, Seed, Sparse
from ._base import TaxonomyGuidedClassifier
from ._smoothing import GraphPenalty

#: Up to this many weights in all nodes, only the last round prunes.
_SMALL_MODEL = 2**21
#: Without ``max_iter``, rounds go on for about this many multiplications.
_WORK_BUDGET = 2e9
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 300
#: Nesterov's own first steps are timid, and large problems take no others.
_FIRST_MOMENTUM = 0.6
#: The classes are solved a hundred times closer than the whole, but at least this close, which
#: takes one round of dual ascent. The weights that the model keeps get a second.
_ROUGH, _LAST_TOL = 0.05, 0.005
_MAX_CLASS_ITERATIONS = 1000


class RecursiveRegularizationClassifier(TaxonomyGuidedClassifier):
    """One-vs-rest linear classifier whose weights vary smoothly over a taxonomy.

    Every node has weights, and together they minimise::

        sum_t sum_i weight_i * loss(y_it * w_t.x_i) + alpha / 2 * sum_(a, b) |w_a - w_b|^2

    over the classes t and the edges (a, b). Each root is also tied to zero, and a class on an inner
    node gets an extra leaf below it. ``loss="log_loss"`` is HR-LR and ``loss="hinge"`` is HR-SVM.

    Parameters
    ----------
    hierarchy : Hierarchy, default=None
        Any graph that holds every class, on a leaf or an inner node; cycles are allowed. With
        None, a tree is learned by clustering the classes.
    classes : array-like, default=None
        The node of each column of an indicator ``y``, such as ``MultiLabelBinarizer.classes_``.
        Ignored for one label a row.
    alpha : float, default=1.0
        Strength of the penalty. For the logistic loss on TF-IDF, start from 0.01.
    loss : {"log_loss", "hinge", "squared_hinge", "squared_error"}, default="squared_hinge"
        As in `STLClassifier`.
    tol : float, default=1e-3
        Stop when the objective is known to be within this fraction of its minimum.
    max_iter : int, default=None
        The most rounds, each of which solves every class once. With None, small problems run to
        ``tol``, and large ones stop without a warning after as few as 4 rounds: the objective is
        then well short of ``tol``, but more rounds barely change the accuracy.
    prune, fit_intercept, intercept_scaling, class_weight
        As in `STLClassifier`.
    warm_start, n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    hierarchy_ : Hierarchy
        The given or learned hierarchy.
    n_iter_ : int
        The number of rounds.
    dual_gap_ : float
        A bound on the objective's relative distance from its minimum.
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    References
    ----------
    After S. Gopal and Y. Yang, "Recursive regularization", KDD 2013.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy, RecursiveRegularizationClassifier
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    >>> X, y = [[1, 1, 0], [1, 0, 0], [0, 0, 1]], ["oak", "elm", "cat"]
    >>> RecursiveRegularizationClassifier(hierarchy).fit(X, y).predict([[0, 2, 0]]).tolist()
    ['oak']
    """

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        classes: MatrixLike = None,
        alpha: float = 1.0,
        loss: str = "squared_hinge",
        tol: float = 1e-3,
        max_iter: int | None = None,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            alpha=alpha,
            loss=loss,
            tol=tol,
            max_iter=cast(int, max_iter),
            prune=prune,
            fit_intercept=fit_intercept,
            intercept_scaling=intercept_scaling,
            class_weight=class_weight,
            warm_start=warm_start,
            n_jobs=n_jobs,
            device=device,
            random_state=random_state,
            verbose=verbose,
        )
        self.hierarchy = hierarchy
        self.classes = classes

    def _check_max_iter(self) -> None:
        if self.max_iter is not None:
            super()._check_max_iter()

    def _train(self, training: Training, **data: Any) -> Sparse:
        nodes = self._place_classes(training, allow_cycles=True)
        return self._run_rounds(training, GraphPenalty(self.hierarchy_, nodes))

    def _solve_classes(
        self, training: Training, design: Design, tasks: Tasks, settings: Settings
    ) -> Sparse:
        names = training.labels.classes.tolist()
        W = training.solve(TARGET, design, tasks, names, settings)
        if settings.tol < _LAST_TOL:  # A rough solution is found as quickly from nothing.
            training.previous[TARGET] = names, W
        return W

    def _learn_edges(
        self, training: Training, design: Design, graph: GraphPenalty, W: Sparse, Z: Sparse
    ) -> Array:
        """Return the edges' weights for the next round. Here they are fixed."""
        return graph.weights

    def _run_rounds(self, training: Training, graph: GraphPenalty) -> Sparse:
        design, n_classes = make_design([training.X], training.constant), len(graph.degrees)
        n_weights = (n_classes + graph.n_inner) * len(design.used)
        work = n_classes * design.rows.nnz + 50 * n_weights
        budget = int(np.clip(_WORK_BUDGET / (1 + work), _FEWEST_ROUNDS, _MOST_ROUNDS))
        n_rounds = self.max_iter or budget
        # Pruning's noise would keep the gap from closing.
        prune = 0 if n_weights <= _SMALL_MODEL else self.prune

        names = training.labels.classes.tolist()

        def solve_classes(Z: Sparse, tol: float, prune: float) -> Sparse:
            tasks = training.one_vs_rest(self.alpha * graph.degrees, graph.priors(Z))
            settings = Settings(self.loss, tol, _MAX_CLASS_ITERATIONS, prune)
            return self._solve_classes(training, design, tasks, settings)

        Z = sp.csr_array((graph.n_inner, design.n_weights), dtype=np.float32)
        if (start := training.start(TARGET, names, design.n_weights)) is not None:
            Z = graph.smooth(start, pruning_floors(design, start, prune))[0]
        previous, gap, drift, streak = Z, np.inf, 0.0, 0
        for n_iter in range(1, n_rounds + 1):
            class_tol = min(max(gap, self.tol) / 100, _ROUGH if n_iter < n_rounds else _LAST_TOL)
            W = solve_classes(Z, class_tol, prune)
            best, penalty = graph.smooth(W, pruning_floors(design, W, prune))
            if n_rounds > _FEWEST_ROUNDS or n_iter == n_rounds or not prune:
                # The penalty stands in for the objective, which is larger.
                gap = class_tol + graph.gap(W, Z) / max(penalty, 1e-30)
            if n_iter == n_rounds:
                break
            edge_weights = self._learn_edges(training, design, graph, W, best)
            # A relative error in the edges costs the objective about its square.
            drift = (np.log(edge_weights / graph.weights) ** 2).max(initial=0)
            if max(gap, drift) <= self.tol:
                break
            if drift:
                graph.set_weights(edge_weights)
            step = best - previous
            streak = 0 if (best - Z).multiply(step).sum() < 0 else streak + 1
            momentum = max(_FIRST_MOMENTUM, (streak - 1) / (streak + 2)) if streak > 1 else 0
            Z, previous = best + np.float32(momentum) * step, best
        if prune != self.prune:
            Z = graph.smooth(W, pruning_floors(design, W, self.prune))[0]
            W = solve_classes(Z, class_tol, self.prune)

        gap = max(gap, drift)
        training.n_iter, training.worst_gap = n_iter, gap
        if gap > self.tol and self.max_iter is not None:
            warn_unconverged(
                f"After max_iter={n_iter} rounds the relative duality gap is {gap:.1g}, above "
                f"tol={self.tol:g}. Raise max_iter or tol, or lower prune."
            )
        return W


def pruning_floors(design: Design, W: Sparse, prune: float) -> Array:
    """Return the size up to which ``prune`` drops each of the inner nodes' weights."""
    reach = np.full(design.n_weights, np.inf, np.float32)
    reach[design.used] = design.reach
    effects = np.abs(W.data) * reach[W.indices]
    return prune * min(1, effects.max(initial=0, where=np.isfinite(effects))) / reach
