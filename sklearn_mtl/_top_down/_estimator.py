"""The top-down classifier: its parameters, the steps of its fit, and its predictions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from joblib import Parallel, delayed, effective_n_jobs
from scipy.special import logit
from sklearn import get_config
from sklearn.utils import gen_batches
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._flat import Training
from .._hierarchy import Hierarchy, class_nodes, learn_hierarchy
from .._linear._classifier import BATCH_MEBIBYTES
from .._parameters import check_choice, check_integer, check_real
from .._taxonomy._base import TaxonomyGuidedClassifier
from .._typing import Array, Matrix, MatrixLike, Rows, Seed, Sparse
from .._validation import check_features, is_ready
from ._model import Model
from ._policies import POLICIES, STRATEGIES, choose_examples
from ._ranking import FILTERS
from ._training import BranchTrainer
from ._tree import Tree, make_tree
from ._tuning import Tuner

#: Log-odds for each unit of score, under the losses that do not estimate probabilities.
_SHARPNESS = 5.0
#: Beyond this, ranking all classes is faster than keeping the best in order.
_LARGEST_RUNNING_K = 64
_ROWS_PER_JOB = 512


def _has_orphan_rate(classifier: "TopDownClassifier") -> bool:
    if classifier.orphan_rate is None:
        raise AttributeError("Orphan detection needs orphan_rate to be set before fit.")
    return True


class TopDownClassifier(TaxonomyGuidedClassifier):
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
        The label of each column of an indicator matrix ``y``, such as
        ``MultiLabelBinarizer.classes_``. By default, the column numbers.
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
    alpha : float, default=1.0
        Strength of the penalty. For the logistic loss on TF-IDF, start from 0.01.
    loss : {"squared_hinge", "log_loss", "hinge", "squared_error"}, default="squared_hinge"
        Only "log_loss" gives `predict_proba`.
    tol : float, default=0.1
        The relative duality gap at which to stop. Small nodes are solved several at a time, and
        it then applies to the sum of their objectives.
    max_iter : int, default=1000
        The most iterations for each model.
    prune : float, default=0.03
        Drop the weights that add no more than this to the score of any training row.
    fit_intercept : bool, default=True
        Add a constant feature. Its weight is penalised like the others.
    intercept_scaling : float, default=1.0
        The value of that feature.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each row by that of its own class, or by the mean over its classes.
    n_jobs : int, default=None
        Number of threads, as in joblib. It does not change the result.
    random_state : int or RandomState, default=None
        Seeds the clustering, the held-out rows and the order in which rows are visited.
    verbose : int, default=0
        With 1, print progress about ten times; with 2, after every block of nodes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, or those of the columns of an indicator matrix.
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
    n_iter_ : int
        The most iterations that any model took.
    dual_gap_ : float
        The largest relative duality gap.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Names of the features, if ``X`` had string column names.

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

    # The base class's options that do not apply.
    warm_start, device = False, "cpu"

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
        alpha: float = 1.0,
        loss: str = "squared_hinge",
        tol: float = 0.1,
        max_iter: int = 1000,
        prune: float = 0.03,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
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
        self.alpha = alpha
        self.loss = loss
        self.tol = tol
        self.max_iter = max_iter
        self.prune = prune
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: MatrixLike) -> Any:
        """Predict the best class or, after a multi-label fit, every class that scores above 0.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.

        Returns
        -------
        y : ndarray of shape (n_samples,), or indicator matrix of shape (n_samples, n_classes)
            An indicator matrix has the container and dtype that ``y`` had in `fit`.
        """
        if self._fitted_model().multi_label:
            return super().predict(X)
        return self.classes_[self._best(X, 1)[0].ravel()]

    def predict_top_k(self, X: MatrixLike, k: int = 5) -> tuple[Array, Array]:
        """Rank the best classes, without holding the scores of all.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.
        k : int, default=5
            Classes to return for each document; all of them if there are fewer.

        Returns
        -------
        labels : ndarray of shape (n_samples, k)
            Best first. Of equal scores, the one earlier in ``classes_`` comes first.
        scores : ndarray of shape (n_samples, k)
            Their scores, as from `decision_function`.
        """
        check_integer("k", k)
        self._fitted_model()
        if k > _LARGEST_RUNNING_K or self._is_binary():
            return super().predict_top_k(X, k)
        columns, scores = self._best(X, min(k, len(self.classes_)))
        return self.classes_[columns], scores

    def predict_node(self, X: MatrixLike, min_probability: float = 0.5) -> Array:
        """Descend greedily, and stop at an inner node where no child is likely enough.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.
        min_probability : float, default=0.5
            What the best child needs. The root always passes a document on. Only the logistic
            loss gives real probabilities; with the others, 0.5 is still a score of 0.

        Returns
        -------
        nodes : ndarray of shape (n_samples,)
            Labels of ``hierarchy_``, which need not be in ``classes_``.
        """
        _check_share("min_probability", min_probability, allow_zero=True)
        model = self._fitted_model()
        at_root = model.tree.hierarchy.is_root[model.tree.forks]
        thresholds = np.where(at_root, -np.inf, logit(min_probability) / model.sharpness)
        return self._descend(X, model, thresholds)[0]

    @available_if(_has_orphan_rate)
    def predict_orphans(self, X: MatrixLike) -> tuple[Array, Array]:
        """Descend greedily, and flag documents that belong under a node but to no child of it.

        This uses second models, fitted without the rows on which their thresholds were measured.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.

        Returns
        -------
        nodes : ndarray of shape (n_samples,)
            The node where each orphan was flagged, or else the class reached. The roots of a
            forest lie under ``"<root>"``.
        is_orphan : ndarray of shape (n_samples,)
            Whether the best child of that node scored under its threshold.
        """
        self._fitted_model()
        if self._detector is None:
            raise ValueError("orphan_rate was set after fit. Fit again.")
        return self._descend(X, *self._detector)

    @property
    def coef_(self) -> Sparse:
        return self._model.coef

    @property
    def intercept_(self) -> Array:
        return self._model.intercept

    # Fitting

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
            _check_share("max_features", self.max_features)
        else:
            check_integer("max_features", self.max_features)
        if self.orphan_rate is not None:
            _check_share("orphan_rate", self.orphan_rate)
        if self.strategy != "per_parent" and (self.feature_selection or self.orphan_rate):
            raise ValueError("feature_selection and orphan_rate need strategy='per_parent'.")

    def _train(self, training: Training, **data: Any) -> Sparse:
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
        tuner = Tuner(trainer, tree, make_model)
        sizes = tuner.choose_sizes(self.max_features)
        self._detector = (
            tuner.orphan_detector(sizes, self.orphan_rate) if self.orphan_rate else None
        )
        self.orphan_thresholds_ = _by_fork(tree, self._detector and self._detector[1].tolist())
        features = tuner.select(sizes)
        self.selected_features_ = _by_fork(tree, features)
        self._model = make_model(trainer.fit("branches", training.row_weights, features))
        return self._model.coef

    def _place_classes(self, training: Training) -> Array:
        if self.hierarchy is not None:
            self.hierarchy.check_acyclic()
            return super()._place_classes(training)
        self.hierarchy_ = learn_hierarchy(
            training.X,
            training.positives,
            training.labels.classes,
            branching=self.branching,
            max_leaves=self.max_leaves,
            random_state=training.random_state,
        )
        return class_nodes(self.hierarchy_, training.labels.classes)

    def _set_model(self, classes: Array, indicator_format: Any, *_: Any) -> None:
        self.classes_, self._indicator_format = classes, indicator_format

    # Prediction

    def _fitted_model(self) -> Model:
        if not hasattr(self, "_model"):  # The full check takes as long as a prediction.
            check_is_fitted(self, "hierarchy_")
        return self._model

    def _beam_width(self) -> int | None:
        if self.beam_width is not None:
            check_integer("beam_width", self.beam_width)
        return self.beam_width

    def _check_input(self, X: MatrixLike) -> Matrix:
        self._fitted_model()
        X = X if is_ready(self, X) else check_features(self, X, reset=False)
        # Rounding to float32 would make ties of scores that the search tells apart.
        return X if X.dtype == np.float64 else X.astype(np.float64)

    def _map(self, X: Matrix, size: int, function: Callable[[Rows, slice], Any]) -> list[Any]:
        """Call ``function(rows as CSR arrays, their slice)`` on batches of ``size`` rows."""

        def run(batch: slice) -> Any:
            if not isinstance(X, np.ndarray):
                return function((X.indptr[batch.start : batch.stop + 1], X.indices, X.data), batch)
            rows = sp.csr_array(X[batch])
            return function((rows.indptr, rows.indices, rows.data), batch)

        if X.shape[0] <= size:
            return [run(slice(0, X.shape[0]))]
        batches = gen_batches(X.shape[0], size)
        if effective_n_jobs(self.n_jobs) == 1:
            return list(map(run, batches))
        return Parallel(self.n_jobs, require="sharedmem")(map(delayed(run), batches))

    def _in_batches(self, X: Matrix, reduce: Callable[[Array, slice], Any]) -> list[Any]:
        beam = self._beam_width()

        def run(rows: Rows, batch: slice) -> Any:
            _, scores, _ = self._model.search(rows, beam)
            return reduce((scores - scores[:, ::-1]) / 2 if self._is_binary() else scores, batch)

        memory = min(BATCH_MEBIBYTES, get_config()["working_memory"]) * 2**20
        return self._map(X, max(1, int(memory) // (8 * len(self.classes_))), run)

    def _best(self, X: MatrixLike, k: int) -> tuple[Array, ...]:
        beam = self._beam_width()
        return self._gather(X, lambda rows, _: self._model.search(rows, beam, k)[:2])

    def _descend(self, X: MatrixLike, model: Model, thresholds: Array) -> tuple[Array, Array]:
        if model.multi_label:
            raise ValueError("A descent ends at one node, so it needs a fit with one label a row.")
        nodes, stopped = self._gather(X, lambda rows, _: model.descend(rows, thresholds))
        return nodes, stopped

    def _gather(self, X: MatrixLike, function: Callable[..., Any]) -> tuple[Array, ...]:
        parts = self._map(self._check_input(X), _ROWS_PER_JOB, function)
        return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def _check_share(name: str, value: Any, allow_zero: bool = False) -> None:
    check_real(name, value, allow_zero=allow_zero)
    if value > 1:
        raise ValueError(f"{name} must be at most 1; got {value!r}.")


def _by_fork(tree: Tree, values: Any) -> dict[Any, Any] | None:
    labels = tree.hierarchy.nodes[tree.forks].tolist()
    return None if values is None else dict(zip(labels, values, strict=True))
