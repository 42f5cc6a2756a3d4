"""Multi-task learning: every class under one penalty."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._base import TARGET, Training
from ..._data import Labels, centroids, check_task_mask, name_classes
from ..._runtime import MatrixLike, Seed, Sparse
from . import _links
from ._base import JointClassifier
from ._problem import Coverage


class MultiTaskClassifier(JointClassifier):
    """Linear classifier whose classes, or label columns, are trained jointly.

    Each class or column t is a binary task, and together they minimise::

        sum_t sum_i weight_i * loss(y_it * w_t.x_i) + alpha / 2 * (|W|^2 + coupling * Omega(W))

    Parameters
    ----------
    regularizer : {"l21", "trace", "graph"}, default="l21"
        The penalty Omega. "l21" sums, over the features, the norm of a feature's weights in all
        tasks, and so drops features from every task at once. "trace" sums the singular values of
        ``coef_``, and so lowers its rank. "graph" sums ``|w_a - w_b|^2`` over the edges of
        ``graph``. Only "graph" couples the intercepts.
    coupling : float, default=None
        The weight of Omega. With 0 the model is `STLClassifier`. None means 30 for "l21", 100 for
        "trace" and 0.3 for "graph", which suit the logistic loss on TF-IDF.
    graph : list of pairs, or matrix of shape (n_classes, n_classes), default=None
        For "graph": undirected edges between labels, or an array or sparse matrix of the edges'
        weights in the order of ``classes_``. An edge to a label that ``y`` lacks is left out. With
        None, each class is linked to those with the most Tanimoto-similar centroids.
    n_neighbors : int, default=1
        How many those are.
    classes : array-like, default=None
        The labels that stand behind the columns, or the numbers, of an encoded ``y``.
    alpha : float or "auto", default=0.01
        Strength of the whole penalty. "auto" is as in `STLClassifier`.
    loss : {"log_loss", "hinge", "squared_hinge", "squared_error"}, default="log_loss"
        As in `STLClassifier`. Only "graph" takes the hinge.
    tol : float, default=1e-2
        The relative duality gap of the joint objective at which to stop.
    max_iter : int, default=1000
        The most rounds. A round solves every task once or, for "trace", takes ten gradient steps.
    max_memory : float, default=8.0
        In gigabytes. If "trace" would need more, `fit` raises MemoryError at once.
    prune : float, default=0.01
        As in `STLClassifier`. "trace" prunes nothing, which would raise the rank again.
    fit_intercept, intercept_scaling, class_weight, warm_start, n_jobs, random_state
        As in `STLClassifier`.
    device : {"cpu", "cuda"}, default="cpu"
        Where to predict, and where "graph" solves its tasks. The other penalties train on the CPU.
    verbose : int, default=0
        If positive, print the gap after every round.

    Attributes
    ----------
    graph_ : CSR array of shape (n_classes, n_classes)
        The symmetric weights of the edges. It is empty unless ``regularizer="graph"``.
    n_iter_ : int
        The number of rounds.
    dual_gap_ : float
        The relative duality gap after the last round.
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    Examples
    --------
    >>> from sklearn_mtl import MultiTaskClassifier
    >>> X = [[1, 0, 0, 0.1], [1, 1, 0, 0], [0, 1, 0, 0.1], [0, 0, 1, 0.1]]
    >>> model = MultiTaskClassifier("l21").fit(X, ["cat", "cat", "dog", "fish"])
    >>> model.coef_.any(axis=0).tolist()
    [True, True, True, False]
    """

    def __init__(
        self,
        regularizer: str = "l21",
        *,
        coupling: float | None = None,
        graph: MatrixLike = None,
        n_neighbors: int = 1,
        classes: MatrixLike = None,
        alpha: float | str = 0.01,
        loss: str = "log_loss",
        tol: float = 1e-2,
        max_iter: int = 1000,
        max_memory: float = 8.0,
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
        self.regularizer = regularizer
        self.coupling = coupling
        self.n_neighbors = n_neighbors
        self.max_memory = max_memory
        self.graph = graph
        self.classes = classes
        self._keep_options(locals())

    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: MatrixLike = None,
        task_mask: MatrixLike = None,
    ) -> Self:
        """Train all tasks together.

        Parameters
        ----------
        X, y, sample_weight
            As in `STLClassifier.fit`. An indicator has a column for each task.
        task_mask : {array-like, sparse matrix} of shape (n_samples, n_classes), default=None
            True where a task covers a row. Elsewhere the row is neither positive nor negative for
            it. By default every task covers every row.

        Returns
        -------
        self : MultiTaskClassifier
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, task_mask=task_mask)

    def _encode(self, y: MatrixLike) -> Labels:
        return name_classes(super()._encode(y), self.classes)

    def _learn_weights(self, training: Training, **data: Any) -> Sparse:
        tasks, names = training.one_vs_rest(training.alpha), training.labels.classes.tolist()
        if data["task_mask"] is not None:
            covered = check_task_mask(data["task_mask"], tasks.positives.shape[::-1])
            coverage = Coverage(np.arange(covered.shape[1]), covered)
            tasks = replace(tasks, positives=tasks.positives * covered, factors=coverage)
        start = training.start(TARGET, names, training.X.shape[1] + 1)
        problem = self._describe(training, tasks, start)
        self.graph_ = self._link(problem.X, tasks.positives, names)
        return self._solve(training, problem, self.graph_)

    def _link(self, X: Sparse, positives: Sparse, names: list[Any]) -> Sparse:
        shape = len(names), len(names)
        if self.regularizer != "graph":
            return sp.csr_array(shape)
        if self.graph is None:
            points = centroids(X, positives, unit=True)
            pairs = _links.nearest_pairs(points, None, self.n_neighbors, self.n_jobs)
            return _links.from_pairs(pairs, len(names))
        return _links.from_user(self.graph, names)
