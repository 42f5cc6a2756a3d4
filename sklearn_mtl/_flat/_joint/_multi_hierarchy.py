"""Multi-task learning over several hierarchies that label the same documents."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np
import scipy.sparse as sp

from ..._base import Training
from ..._data import (
    NARROW_BRANCHING,
    Hierarchy,
    LabelSets,
    class_ancestors,
    class_nodes,
    empty_rows,
    implied_labels,
    label_nodes,
    learn_hierarchy,
)
from ..._runtime import MatrixLike, Seed, Sparse, check_choice, offsets
from . import _links
from ._label_tables import StackedLabels, encode_stacked
from ._node_tasks import AllTasks
from ._prediction import MultiHierarchyPredictor

_NODES = "nodes"


class MultiHierarchyClassifier(MultiHierarchyPredictor):
    """Linear classifier for documents that are labelled in several hierarchies, some only in one.

    Every node is a binary task: the documents at or below it, against the others that have a label
    in its hierarchy. The tasks are trained as in `MultiTaskClassifier`.

    Parameters
    ----------
    hierarchies : list of Hierarchy, default=None
        One for each set of labels. For an entry that is None, a tree is learned by clustering the
        classes. The default is one such tree.
    classes : list of array-like, default=None
        For each hierarchy, the labels behind the columns, or the numbers, of an encoded ``y``.
    setting : {"stl", "shmtl", "mhmtl"}, default="mhmtl"
        Which tasks are coupled: none, those of a single hierarchy, or all.
    regularizer : {"l21", "trace", "graph"}, default="graph"
        As in `MultiTaskClassifier`. The graph links parents with their children and, under "mhmtl",
        nodes of different hierarchies.
    cross_edges : list of pairs, default=None
        The edges between hierarchies. A node is named ``(hierarchy's position, label)``. With None,
        each node is linked to the nodes of each other hierarchy that have the best Jaccard index
        with it, over the documents that are labelled in both.
    n_neighbors : int, default=1
        How many those are.
    coupling, alpha, loss, tol, max_iter, max_memory, prune, fit_intercept, intercept_scaling
        As in `MultiTaskClassifier`.
    class_weight, warm_start, n_jobs, device, random_state, verbose
        As in `MultiTaskClassifier`.

    Attributes
    ----------
    hierarchies_ : list of Hierarchy
        The given or learned hierarchies.
    classes_ : ndarray of shape (n_classes,)
        The classes of all hierarchies, one hierarchy after another. Scores have this order.
    class_hierarchies_ : ndarray of shape (n_classes,)
        The position of each class's hierarchy.
    inner_nodes_ : list of (int, label)
        The nodes above the classes, except a single root.
    inner_coef_ : CSR array of shape (n_inner_nodes, n_features)
    inner_intercept_ : ndarray of shape (n_inner_nodes,)
        Their scores are ``X @ inner_coef_.T + inner_intercept_``.
    cross_edges_ : list of pairs
        The edges between hierarchies that the fit used.
    coef_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        As in `MultiTaskClassifier`.

    References
    ----------
    After A. Charuvaka and H. Rangwala, "Multi-task learning for classifying proteins using dual
    hierarchies", ICDM 2012.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy, MultiHierarchyClassifier
    >>> kinds = Hierarchy.from_paths(["plant/oak", "plant/kelp", "animal/cod"])
    >>> homes = Hierarchy.from_paths(["land/forest", "water/sea"])
    >>> X = [[1, 0, 0], [0, 1, 0], [0, 0.2, 1], [0, 0, 1]]
    >>> y = [["oak", "forest"], ["kelp", "sea"], ["cod", "sea"], ["cod", None]]
    >>> MultiHierarchyClassifier([kinds, homes]).fit(X, y).predict([[0, 0, 2]]).tolist()
    [['cod', 'sea']]
    """

    def __init__(
        self,
        hierarchies: Sequence[Hierarchy | None] | None = None,
        *,
        classes: MatrixLike = None,
        setting: str = "mhmtl",
        regularizer: str = "graph",
        coupling: float | None = None,
        cross_edges: MatrixLike = None,
        n_neighbors: int = 1,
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
        self.hierarchies = hierarchies
        self.classes = classes
        self.setting = setting
        self.cross_edges = cross_edges
        self._keep_options(locals())

    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None) -> Self:
        """Train every node. A row with no label in a hierarchy takes no part in its tasks.

        Parameters
        ----------
        X, sample_weight
            As in `STLClassifier.fit`.
        y : array-like of shape (n_samples, n_hierarchies), or indicator matrix
            A table with a label in each hierarchy, or None, NaN or "". Or, with ``classes``, the
            hierarchies' indicator matrices side by side. For one hierarchy, as in `STLClassifier`.

        Returns
        -------
        self : MultiHierarchyClassifier
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight)

    def _given_hierarchies(self) -> list[Hierarchy | None]:
        given: Any = self.hierarchies
        given = given if isinstance(given, list | tuple) else [given]
        if not given or not all(isinstance(entry, Hierarchy | None) for entry in given):
            raise ValueError(
                f"hierarchies must be a list of Hierarchy objects; got {self.hierarchies!r:.80}. "
                "Build them with Hierarchy.from_edges or Hierarchy.from_paths."
            )
        return list(given)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("setting", self.setting, ("stl", "shmtl", "mhmtl"))

    def _encode(self, y: MatrixLike) -> StackedLabels:
        labels = encode_stacked(y, len(self._given_hierarchies()), self.classes)
        for number, given in enumerate(self._given_hierarchies()):
            if given is not None:
                label_nodes(given, labels.of_hierarchy(number), are_named=self.classes is not None)
        return labels

    def _learn_label_sets(self, training: Training, **data: Any) -> LabelSets:
        """Learn each hierarchy's rules from the rows that are labelled in it."""
        labels, hierarchies = cast(StackedLabels, training.labels), self._given_hierarchies()
        weights, is_empty = training.row_weights, empty_rows(training.X, self.n_features_in_)
        runs = tuple(pairwise(offsets(np.bincount(labels.sources)).tolist()))
        blocks = []
        for hierarchy, (start, stop) in zip(hierarchies, runs, strict=True):
            names = labels.classes[start:stop]
            ancestors = hierarchy and class_ancestors(hierarchy, class_nodes(hierarchy, names))
            own = implied_labels(labels.members[start:stop], weights, ancestors)
            blocks.append(sp.csr_array((len(names),) * 2, dtype=bool) if own is None else own)
        whole = LabelSets.learn(labels.members, weights, is_empty, sp.block_diag(blocks, "csr"))
        # A row that lacks labels in one hierarchy is only unlabelled there, so each is required.
        return replace(whole, required=runs) if whole.required else whole

    def _learn_weights(self, training: Training, **data: Any) -> Sparse:
        labels = cast(StackedLabels, training.labels)
        self.class_hierarchies_ = labels.sources
        self.hierarchies_ = self._complete(training)
        nodes = AllTasks(self.hierarchies_, labels)
        tasks = nodes.describe(training.row_weights, training.alpha)
        links = self._link(training, nodes)
        keys = list(zip(nodes.names, nodes.is_class.tolist(), strict=True))
        start = training.start(_NODES, keys, training.X.shape[1] + 1)

        everything = np.arange(len(tasks))
        groups = [everything]
        if self.setting == "shmtl":
            groups = [
                everything[nodes.sources == number] for number in range(len(self.hierarchies_))
            ]
        problems = [
            self._describe(
                training,
                tasks[group],
                start if start is None else start[group],
                coupled=self.setting != "stl",
            )
            for group in groups
        ]
        solved = (
            self._solve(training, problem, links[group][:, group])
            for problem, group in zip(problems, groups, strict=True)
        )
        weights = sp.vstack(list(solved), "csr")
        if self.warm_start:
            training.log.solved[_NODES] = keys, weights

        inner = weights[~nodes.is_class]
        self.inner_nodes_ = [name for name, is_class in keys if not is_class]
        self.inner_coef_ = inner[:, :-1]
        self.inner_intercept_ = training.constant * inner[:, -1].toarray().astype(float)
        return weights[nodes.is_class]

    def _complete(self, training: Training) -> list[Hierarchy]:
        """Learn the hierarchies that were not given."""
        return [
            given
            or learn_hierarchy(
                training.X,
                training.positives[self.class_hierarchies_ == number],
                training.labels.classes[self.class_hierarchies_ == number],
                branching=NARROW_BRANCHING,
                random_state=training.random_state,
            )
            for number, given in enumerate(self._given_hierarchies())
        ]

    def _link(self, training: Training, nodes: AllTasks) -> Sparse:
        """Set ``cross_edges_``, and return the graph of the tasks."""
        if self.regularizer != "graph" or self.setting != "mhmtl":
            across = np.empty((0, 2), np.intp)
        elif self.cross_edges is None:
            across = nodes.pairs_across(training.row_weights, self.n_neighbors, self.n_jobs)
        else:
            across = _links.number_pairs(self.cross_edges, nodes.names, "cross_edges")
        across = np.unique(np.sort(across, axis=1), axis=0)
        self.cross_edges_ = [(nodes.names[one], nodes.names[other]) for one, other in across]
        return _links.from_pairs(np.r_[nodes.pairs_within(), across], len(nodes.names))
