"""The top-down classifier: its parameters, and the steps of its fit."""

from functools import partial
from typing import Any

import numpy as np

from ..._base import Training, brevity, in_units
from ..._data import Hierarchy, Labels
from ..._runtime import (
    Array,
    Matrix,
    MatrixLike,
    Seed,
    Sparse,
    check_choice,
    check_integer,
    check_share,
)
from ._model import Model
from ._policies import POLICIES, STRATEGIES, choose_examples
from ._prediction import TopDownPredictor
from ._ranking import FILTERS
from ._training import BranchTrainer
from ._tree import Tree, make_tree
from ._tuning import Tuner

#: Log-odds for each unit of score, under the losses that do not estimate probabilities.
_SHARPNESS = 5.0


class TopDownClassifier(TopDownPredictor):
    """Linear models at the nodes of a hierarchy, applied from the root downwards.

    Each child of a node with several children has a binary model, with the objective of
    `STLClassifier`. Its score becomes the probability of taking that branch, and a class has the
    product P along its likeliest path. `decision_function` rises with P and is 0 where P is a half.
    The classes that the search does not reach score -1e6.

    Parameters
    ----------
    hierarchy : Hierarchy, default=None
        A tree, forest or DAG that has every label of ``y``, as a leaf or as an inner node. With
        None, a tree is learned by clustering the classes.
    classes : array-like of shape (n_classes,), default=None
        The labels that stand behind the columns, or the numbers, of an encoded ``y``:
        ``MultiLabelBinarizer.classes_``, or ``np.unique(y)`` inside a wrapper that renumbers.
    strategy : {"per_parent", "per_node", "per_level"}, default="per_parent"
        What a node's model learns to tell it from: the other children of a parent, the rows that
        ``policy`` names, or the other nodes of its depth. Predictions always follow a path.
    policy : str, default="siblings"
        Only for "per_node". One of "siblings", "exclusive_siblings", "exclusive",
        "less_exclusive", "less_inclusive" and "inclusive", as in Silla and Freitas (2011).
    beam_width : int or None, default=10
        The most nodes to open at each depth. 1 is the greedy search and None the exact one. With
        several labels a row, nodes with P above a half are always opened.
    branching : int, default=32
        The most clusters under a node of a learned tree.
    max_leaves : int, default=320
        The most classes that a node of a learned tree holds without splitting them.
    feature_selection : {"gini", "kruskal_wallis", "mrmr", "mrmr_quotient"}, default=None
        The filter that ranks the features at each parent. Only for "per_parent".
    max_features : {"adaptive", "global"}, int or float, default="adaptive"
        How many features a parent keeps under ``feature_selection``: its own number or one for
        all, chosen on held-out rows; a given number; or a share of all features.
    orphan_rate : float, default=None
        Enables `predict_orphans`. The share of a node's held-out rows that are flagged there, such
        as 0.05. Only for "per_parent".
    alpha : float or "auto", default="auto"
        Strength of the penalty. "auto" is 0.003 for the logistic loss, and else 0.2. With one label
        a row, that rises as rows shrink from 100 terms to 10: to 0.5, or to 1 with a learned tree.
        It is times the square of the rows' mean length, and times the mean weight if that is below
        1. Rows that all sum to 1 are first given unit length, and ``coef_`` is then for such rows.
    loss : {"squared_hinge", "log_loss", "hinge", "squared_error"}, default="squared_hinge"
        Only "log_loss" gives `predict_proba`.
    tol : float, default=0.1
        The relative duality gap at which to stop. Small nodes are solved several at a time, and
        it then applies to the sum of their objectives.
    prune : float, default=0.03
        Drop the weights that add no more than this to the score of any training row.
    intercept_scaling : float or "auto", default="auto"
        The constant feature. "auto" is half the rows' mean length, or 1 if ``alpha`` is given.
    max_iter, fit_intercept, class_weight, n_jobs, verbose
        As in `STLClassifier`.
    random_state : int or RandomState, default=None
        Seeds the clustering, the held-out rows and the order in which rows are visited.

    Attributes
    ----------
    hierarchy_ : Hierarchy
        The given or the learned hierarchy.
    empty_nodes_ : ndarray of shape (n_empty_nodes,)
        The nodes with no training row at or beneath them. They are never predicted.
    branches_ : ndarray of shape (n_branches, 2)
        The parent and the child of each model. ``(v, v)`` is the choice to stop at inner node v.
    coef_ : CSC array of shape (n_branches, n_features)
        float32 weights.
    intercept_ : ndarray of shape (n_branches,)
        The branches' scores are ``X @ coef_.T + intercept_``.
    selected_features_ : dict or None
        Under ``feature_selection``, the columns that each parent uses, best first.
    orphan_thresholds_ : dict or None
        Under ``orphan_rate``, the score that the best child of each parent has to reach.
    classes_, alpha_, intercept_scaling_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        As in `STLClassifier`, with a model for each branch.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy, TopDownClassifier
    >>> hierarchy = Hierarchy.from_paths(["pet/cat", "pet/dog", "plant/oak"])
    >>> X = [[1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]]
    >>> model = TopDownClassifier(hierarchy, random_state=0).fit(X, ["cat", "dog", "oak"])
    >>> model.predict([[1, 0, 2, 0]]).tolist()
    ['dog']
    >>> model.predict_node([[1, 0, 2, 0], [1, 0, 0, 0]], min_probability=0.8).tolist()
    ['dog', 'pet']
    """

    loss: str

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        classes: MatrixLike = None,
        strategy: str = "per_parent",
        policy: str = "siblings",
        beam_width: int | None = 10,
        branching: int = 32,
        max_leaves: int = 320,
        feature_selection: str | None = None,
        max_features: float | str = "adaptive",
        orphan_rate: float | None = None,
        alpha: float | str = "auto",
        loss: str = "squared_hinge",
        tol: float = 0.1,
        max_iter: int = 1000,
        prune: float = 0.03,
        fit_intercept: bool = True,
        intercept_scaling: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hierarchy = hierarchy
        self.classes = classes
        self.strategy = strategy
        self.policy = policy
        self.beam_width = beam_width
        self.branching = branching
        self.max_leaves = max_leaves
        self.feature_selection = feature_selection
        self.max_features = max_features
        self.orphan_rate = orphan_rate
        self._keep_options(locals())

    @property
    def coef_(self) -> Sparse:
        return self._model.coef

    @property
    def intercept_(self) -> Array:
        return self._model.intercept

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("strategy", self.strategy, STRATEGIES)
        check_choice("policy", self.policy, POLICIES)
        if self.policy != "siblings" and self.strategy != "per_node":
            raise ValueError(f"policy={self.policy!r} needs strategy='per_node'.")
        self._beam_width()
        check_integer("branching", self.branching, low=2)
        check_integer("max_leaves", self.max_leaves, low=2)
        check_choice("feature_selection", self.feature_selection, (None, *FILTERS))
        if isinstance(self.max_features, str):
            check_choice("max_features", self.max_features, ("adaptive", "global"))
        elif isinstance(self.max_features, float | np.floating):
            check_share("max_features", self.max_features)
        else:
            check_integer("max_features", self.max_features)
        if self.orphan_rate is not None:
            check_share("orphan_rate", self.orphan_rate)
        if self.strategy != "per_parent" and (self.feature_selection or self.orphan_rate):
            raise ValueError("feature_selection and orphan_rate need strategy='per_parent'.")

    def _automatic(self, X: Matrix, labels: Labels, weights: Array) -> tuple[float, float]:
        if self.loss == "log_loss":
            return in_units(X, weights, 0.003, 0.5)
        if labels.indicator_format is not None:  # A stronger penalty would leave sets too small.
            return in_units(X, weights, 0.2, 0.5)
        # The few terms of a phrase are soon overfitted, and sooner at a learned tree's wide forks.
        for_phrases = 5.0 if self.hierarchy is None else 2.5
        return in_units(X, weights, 0.2 * for_phrases ** brevity(X, weights), 0.5)

    def _train(self, training: Training, **data: Any) -> None:
        members = training.positives
        members.eliminate_zeros()
        multi_label = training.labels.indicator_format is not None
        nodes = self._place_classes(training)
        has_rows = np.diff(members.indptr) > 0
        tree = make_tree(self.hierarchy_, nodes, has_rows, multi_label)
        self.branches_ = tree.edges()
        is_empty = self.hierarchy_.ancestors(nodes[has_rows]).sum(axis=0) == 0
        self.empty_nodes_ = self.hierarchy_.nodes[is_empty]

        sharpness = 1.0 if self.loss == "log_loss" else _SHARPNESS
        make_model = partial(Model.from_weights, tree, training.constant, sharpness, multi_label)
        trainer = BranchTrainer(
            training, choose_examples(tree, members, self.strategy, self.policy)
        )
        tuner = Tuner(trainer, tree, make_model, self.feature_selection)
        sizes = tuner.choose_sizes(self.max_features)
        self._detector = (
            tuner.orphan_detector(sizes, self.orphan_rate) if self.orphan_rate else None
        )
        self.orphan_thresholds_ = _by_fork(tree, self._detector and self._detector[1].tolist())
        features = tuner.select(sizes)
        self.selected_features_ = _by_fork(tree, features)
        self._model = make_model(trainer.fit("branches", training.row_weights, features))

    def _tree_shape(self) -> dict[str, int]:
        return {"branching": self.branching, "max_leaves": self.max_leaves}


def _by_fork(tree: Tree, values: Any) -> dict[Any, Any] | None:
    labels = tree.hierarchy.nodes[tree.forks].tolist()
    return None if values is None else dict(zip(labels, values, strict=True))
