"""Recursive regularisation: each node's weights stay close to its neighbours' in the taxonomy."""

from dataclasses import replace
from typing import Any

from ..._base import CoefMixin, HierarchyMixin, Options, Training, run_rounds
from ..._data import Hierarchy
from ..._engine import check_costs
from ..._runtime import MatrixLike, Seed, Sparse, serial_blas
from ._alternation import Alternation
from ._smoothing import GraphPenalty


class AlternatingClassifier(HierarchyMixin, CoefMixin):
    """Base class of the classifiers that `Alternation` solves."""

    def _options(self, **fixed: Any) -> Options:
        options = super()._options(**fixed)
        return replace(options, max_iter=Options.max_iter) if options.max_iter is None else options

    def _solve(self, training: Training, solver: Alternation) -> Sparse:
        check_costs(training.row_weights.max(), training.alpha)
        with serial_blas():
            run_rounds(
                training, "nodes", lambda _: solver.iterate(), lambda: solver.is_stuck, "Raise tol"
            )
            return solver.weights()


class RecursiveRegularizationClassifier(AlternatingClassifier):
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
    classes
        As in `HierCostClassifier`.
    alpha : float or "auto", default=1.0
        Strength of the penalty. For the logistic loss on TF-IDF, start from 0.01. "auto" is as in
        `STLClassifier`.
    loss : {"log_loss", "hinge", "squared_hinge", "squared_error"}, default="squared_hinge"
        As in `STLClassifier`.
    tol : float, default=0.01
        Stop when the objective is known to be within this fraction of its minimum, and closer
        where the features hold little of it.
    max_iter : int, default=None
        The most rounds, each of which solves every class once. None allows 1000.
    prune : float, default=0.002
        As in `STLClassifier`, but lower, since all classes share the small weights of the upper
        nodes. Unless it is 0, it rises as needed to keep the model under 2**26 weights.
    fit_intercept, intercept_scaling, class_weight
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
        A bound on the objective's relative distance from its minimum, before pruning.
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
        alpha: float | str = 1.0,
        loss: str = "squared_hinge",
        tol: float = 0.01,
        max_iter: int | None = None,
        prune: float = 0.002,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hierarchy = hierarchy
        self.classes = classes
        self._keep_options(locals())

    def _learn_weights(self, training: Training, **data: Any) -> Sparse:
        nodes = self._place_classes(training, allow_cycles=True)
        return self._solve(training, Alternation(training, GraphPenalty(self.hierarchy_, nodes)))
