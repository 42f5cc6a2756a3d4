"""Cost-sensitive learning: a mistake costs more the farther it is in the taxonomy."""

from dataclasses import replace
from typing import Any

from ..._base import CoefMixin, HierarchyMixin, Training
from ..._data import Hierarchy, Labels
from ..._runtime import (
    Array,
    Matrix,
    MatrixLike,
    Seed,
    Sparse,
    check_choice,
    check_flag,
    check_real,
)
from ._costs import COSTS, TaxonomyCosts, imbalance_costs


class HierCostClassifier(HierarchyMixin, CoefMixin):
    """One-vs-rest linear classifier that is lenient about classes nearby in a taxonomy.

    The weights of each class minimise::

        sum_i cost_i * weight_i * loss(y_i * w.x_i) + alpha / 2 * |w|^2

    A negative row costs less the closer its label is to the class. A positive row costs the most.

    Parameters
    ----------
    hierarchy : Hierarchy, default=None
        A tree, forest or DAG that holds every class, on a leaf or an inner node. With None, a tree
        is learned by clustering the classes.
    classes : array-like, default=None
        The labels behind the columns, or the numbers, of an encoded ``y``, such as
        ``MultiLabelBinarizer.classes_``.
    cost : {"trd", "etrd", "nca"} or None, default="trd"
        The tree distance between the class and the row's label, ``base`` to that power, or one plus
        the number of the class's ancestors that the label does not share. None gives every row 1.
    base : float, default=1.25
        For ``cost="etrd"``. At least 1.
    imbalance : bool, default=True
        Multiply each row's cost by ``1 + 20 / (1 + exp(max(n - 10, 0)))``, where n is the total
        weight of its own class: 11 for classes of up to 10 rows, and nearly 1 from 15 on.
    alpha : float or "auto", default=10.0
        Strength of the penalty. Costs are not normalised, so larger ones call for a larger
        ``alpha``. For the logistic loss on TF-IDF, start from 0.1. "auto" is 10 times
        `STLClassifier`'s.
    loss : {"log_loss", "hinge", "squared_hinge", "squared_error"}, default="squared_hinge"
        As in `STLClassifier`. The paper's is the logistic loss.
    tol, max_iter, prune, fit_intercept, intercept_scaling, class_weight
        As in `STLClassifier`.
    warm_start, n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    hierarchy_ : Hierarchy
        The given or learned hierarchy.
    classes_, coef_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    References
    ----------
    After A. Charuvaka and H. Rangwala, "HierCost", ECML PKDD 2015.

    Examples
    --------
    >>> from sklearn_mtl import HierCostClassifier, Hierarchy
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    >>> X, y = [[1, 1, 0], [1, 0, 0], [0, 0, 1]], ["oak", "elm", "cat"]
    >>> HierCostClassifier(hierarchy).fit(X, y).predict([[0, 2, 0]]).tolist()
    ['oak']
    """

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        classes: MatrixLike = None,
        cost: str | None = "trd",
        base: float = 1.25,
        imbalance: bool = True,
        alpha: float | str = 10.0,
        loss: str = "squared_hinge",
        tol: float = 1e-3,
        max_iter: int = 1000,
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
        self.hierarchy = hierarchy
        self.classes = classes
        self.cost = cost
        self.base = base
        self.imbalance = imbalance
        self._keep_options(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("cost", self.cost, (*COSTS, None))
        check_real("base", self.base)
        if self.base < 1:
            raise ValueError(f"base must be at least 1; got {self.base}.")
        check_flag("imbalance", self.imbalance)

    def _automatic(self, X: Matrix, labels: Labels, weights: Array) -> tuple[float, float]:
        alpha, constant = super()._automatic(X, labels, weights)
        return 10 * alpha, constant

    def _learn_weights(self, training: Training, **data: Any) -> Sparse:
        nodes, members = self._place_classes(training), training.labels.members
        if self.imbalance:
            factors = imbalance_costs(members, training.row_weights)
            training = replace(training, row_weights=training.row_weights * factors)
        tasks = training.one_vs_rest(training.alpha)
        if self.cost is not None:
            # Rows of no weight lose their labels, so that they do not count in the maxima.
            counted = training.positives
            counted.eliminate_zeros()
            costs = TaxonomyCosts.build(self.cost, self.base, self.hierarchy_, nodes, counted)
            tasks = replace(tasks, factors=costs)
        return training.solve_target(tasks)
