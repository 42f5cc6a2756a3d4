"""What the repairers share: the steps of a fit, and handing predictions to the classifier."""

from dataclasses import replace
from typing import Any, Self

import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if

from ..._base import DelegatingClassifier, estimator_has
from ..._data import (
    Hierarchy,
    Labels,
    NumberedLabels,
    check_hierarchy,
    check_matrix,
    class_ancestors,
    encode_labels,
    implied_labels,
    label_nodes,
    learn_hierarchy,
    name_classes,
    row_weights,
)
from ..._runtime import Array, MatrixLike, Seed, check_integer, check_n_jobs
from ..._saving import repeatable
from .._top_down import TopDownClassifier
from ._draft import Draft
from ._problem import Problem


class TaxonomyRepairer(DelegatingClassifier):
    """Base class. Subclasses edit a draft of the hierarchy in `_repair`."""

    estimator: Any
    hierarchy: Hierarchy | None
    classes: MatrixLike
    max_refits: int
    n_jobs: int | None
    random_state: Seed

    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None) -> Self:
        """Repair the hierarchy, and then fit the estimator on it with all rows.

        Parameters
        ----------
        X, y, sample_weight
            As in `STLClassifier.fit`. The weights serve both the repair and the estimator.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_parameters()
        problem = self._describe(X, y, sample_weight)
        draft = self._repair(problem, Draft(problem.hierarchy, problem.classes))
        hierarchy, weights = draft.to_hierarchy(), problem.sample_weight
        # The caller's X, since only that has the names of the columns.
        self.estimator_ = problem.fit(problem.estimator, hierarchy, X, problem.y, weights)
        if problem.labels.indicator_format and hasattr(self.estimator_, "_label_sets"):
            self._keep_sets_closed(problem)
        self.hierarchy_, self.edits_ = hierarchy, draft.edits
        self.original_hierarchy_ = problem.hierarchy
        return self

    @available_if(estimator_has("predict_node"))
    def predict_node(self, X: MatrixLike, min_probability: float = 0.5) -> Array:
        """Return the nodes of ``hierarchy_`` at which ``estimator_`` stops."""
        return self._fitted().predict_node(X, min_probability)

    @available_if(estimator_has("predict_orphans"))
    def predict_orphans(self, X: MatrixLike) -> tuple[Array, Array]:
        """Return the nodes of ``hierarchy_`` that ``estimator_`` reaches, and its orphan flags."""
        return self._fitted().predict_orphans(X)

    def _repair(self, problem: Problem, draft: Draft) -> Draft:
        raise NotImplementedError

    def _keep_sets_closed(self, problem: Problem) -> None:
        """Have the estimator close its sets as the labels were, which a repair does not change."""
        given = self._own_or_wrapped("hierarchy")
        ancestors = given and class_ancestors(given, given.index(problem.classes))
        implied = implied_labels(problem.labels.members, problem.weights, ancestors)
        self.estimator_._label_sets = replace(self.estimator_._label_sets, implied=implied)

    def _check_parameters(self) -> None:
        estimator = self._unfitted()
        if not (isinstance(estimator, BaseEstimator) and "hierarchy" in estimator.get_params()):
            raise ValueError(
                "estimator must be a classifier with a hierarchy parameter, such as "
                f"TopDownClassifier(); got {estimator!r}. In a pipeline, wrap the last step alone."
            )
        check_hierarchy(self._own_or_wrapped("hierarchy"))
        check_integer("max_refits", self.max_refits)
        check_n_jobs(self.n_jobs)

    def _describe(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike) -> Problem:
        estimator = self._unfitted()
        random_state = check_random_state(repeatable(self.random_state))
        names, hierarchy = self._own_or_wrapped("classes"), self._own_or_wrapped("hierarchy")
        labels, X = self._encode(y, names), check_matrix(X, "X", self)
        check_consistent_length(X, labels.members.T)
        weights = None if sample_weight is None else row_weights(labels, sample_weight, None)
        if hierarchy is None:
            members = labels.members if weights is None else sp.csr_array(labels.members * weights)
            params = estimator.get_params()
            shape = {name: params[name] for name in ("branching", "max_leaves") if name in params}
            for name, value in shape.items():
                check_integer(name, value, low=2)
            hierarchy = learn_hierarchy(
                X, members, labels.classes, random_state=random_state, **shape
            )
        hierarchy.check_acyclic()
        nodes = label_nodes(hierarchy, labels, are_named=names is not None)
        classes = hierarchy.nodes[nodes].tolist()
        return Problem(X, labels, weights, hierarchy, classes, estimator, random_state, names)

    def _encode(self, y: MatrixLike, names: MatrixLike) -> Labels:
        labels = name_classes(encode_labels(y), names)
        if labels.has_columns and names is None and self._own_or_wrapped("hierarchy") is not None:
            raise ValueError(
                "y is an indicator matrix, so classes must name each of its "
                f"{len(labels.classes)} columns once, as MultiLabelBinarizer.classes_ does."
            )
        if isinstance(labels, NumberedLabels) and "classes" not in self._unfitted().get_params():
            raise ValueError("y is numbered, so the estimator needs a classes parameter too.")
        return labels

    def _own_or_wrapped(self, name: str) -> Any:
        own = getattr(self, name)
        return getattr(self.estimator, name, None) if own is None else own

    def _top_down(self) -> TopDownClassifier:
        return TopDownClassifier(n_jobs=self.n_jobs, random_state=self.random_state)

    def _unfitted(self) -> Any:
        return self._top_down() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags, wrapped = super().__sklearn_tags__(), get_tags(self._unfitted())
        tags.input_tags.sparse = wrapped.input_tags.sparse
        tags.classifier_tags = wrapped.classifier_tags or tags.classifier_tags
        return tags
